#pragma once

#include "ir/builder.h"

namespace relaxc {

/// Copies the body of `callee` to where the builder stands, and gives its result. What the call would have checked is
/// still checked. Finish with `settle_dataflow_scopes`.
Expr inline_call(Builder& builder, const FunctionNode& callee, const Exprs& args);

/// `function` with its calls of the Relax functions in `callees` inlined. Raises an `Error` if one of those calls
/// itself.
Function inline_functions(const Function& function, const Module& callees);

}  // namespace relaxc
