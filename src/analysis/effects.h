#pragma once

#include "ir/op.h"

namespace relaxc {

/// Visits the calls that evaluating `expr` makes, in order: not those inside the functions that it defines.
void for_each_call_made(const Expr& expr, FunctionRef<void(const CallNode&)> visit);

/// The effect of making `call`: its operator's, or what the callee's type declares.
Effect effect_of(const CallNode& call);

/// The strongest effect of evaluating `expr`. Defining a function has none, whatever its body does.
Effect effect_of(const Expr& expr);

/// The first impure call that evaluating `expr` makes, or null. For a function, the first in its body.
const CallNode* find_impure_call(const Expr& expr);

}  // namespace relaxc
