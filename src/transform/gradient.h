#pragma once

#include <functional>
#include <optional>

#include "ir/builder.h"

namespace relaxc {

/// The gradients with respect to the arguments of a call, given its variable and the gradient with respect to that.
/// Those that are null or left out are none. Missing if the call has no rule.
using GradientRule = std::function<std::optional<Exprs>(const Var& result, const Call& call, const Expr& gradient)>;

/// By the operator's own rule. A result that holds no floats needs none.
std::optional<Exprs> gradients_of(Builder& builder, const Var& result, const Call& call, const Expr& gradient);

/// A function with the parameters of `function`, that gives its result and a tuple of gradients: those of one scalar in
/// the result with respect to `sources`. `custom` is asked for a rule before the operator is.
Function differentiate(Builder& builder, const Function& function, const Vars& sources, int64_t target_index,
                       const GradientRule& custom);

}  // namespace relaxc
