#pragma once

#include "ir/expr.h"
#include "support/function_ref.h"

namespace relaxc {

/// Visits the expressions directly inside `expr`, in the order in which they run. Definitions are not visited.
void for_each_child(const Expr& expr, FunctionRef<void(const Expr&)> visit);

/// Visits `expr` and every expression inside it, children first. Does not look inside types or PrimFuncs.
void walk(const Expr& expr, FunctionRef<void(const Expr&)> visit);

/// Visits every binding inside `expr`, those of branches and local functions before the binding that holds them.
void for_each_binding(const Expr& expr, FunctionRef<void(const Binding&)> visit);

}  // namespace relaxc
