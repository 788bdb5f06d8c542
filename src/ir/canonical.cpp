#include "ir/canonical.h"

#include <algorithm>

#include "ir/type_context.h"

namespace relaxc {

Expr untyped_unless_canonical(const Expr& expr) {
  const auto* call = expr->as<CallNode>();
  if (!call || !call->type || !call->op() || !call->op()->canonical) return expr;
  if (std::ranges::any_of(call->args, [](const Expr& arg) { return !arg->type; })) return expr;
  TypeContext context(*call);
  return call->op()->canonical(context) ? with_type(expr, {}) : expr;
}

}  // namespace relaxc
