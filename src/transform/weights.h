#pragma once

#include <optional>
#include <string>

#include "ir/builder.h"

namespace relaxc {

struct SplitParams {
  Vars inputs;
  Vars weights;
};

/// The parameters before and after the function's `num_input`; missing if it has no such attribute.
std::optional<SplitParams> split_params(const FunctionNode& function);

/// `function` taking `params.inputs`, and then `params.weights` as one tuple called `name`.
Function with_bundled_weights(Builder& builder, const FunctionNode& function, const SplitParams& params,
                              const std::string& name);

}  // namespace relaxc
