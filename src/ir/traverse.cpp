#include "ir/traverse.h"

#include <algorithm>
#include "support/cancellation.h"

namespace relaxc {

void for_each_child(const Expr& expr, FunctionRef<void(const Expr&)> visit) {
  switch (expr->kind) {
    case ExprKind::kTuple: std::ranges::for_each(expr->to<TupleNode>().fields, visit); return;
    case ExprKind::kTupleItem: return visit(expr->to<TupleItemNode>().tuple);
    case ExprKind::kFunction: return visit(expr->to<FunctionNode>().body);
    case ExprKind::kCall:
      visit(expr->to<CallNode>().callee);
      std::ranges::for_each(expr->to<CallNode>().args, visit);
      return;
    case ExprKind::kIf:
      visit(expr->to<IfNode>().condition);
      visit(expr->to<IfNode>().then_branch);
      return visit(expr->to<IfNode>().else_branch);
    case ExprKind::kSeq:
      for (const BindingBlock& block : expr->to<SeqNode>().blocks) {
        for (const Binding& binding : block.bindings) visit(binding.value);
      }
      return visit(expr->to<SeqNode>().result);
    default: return;
  }
}

void walk(const Expr& expr, FunctionRef<void(const Expr&)> visit) {
  for_each_child(expr, [&](const Expr& child) { walk(child, visit); });
  visit(expr);
}

void for_each_binding(const Expr& expr, FunctionRef<void(const Binding&)> visit) {
  const auto* sequence = expr->as<SeqNode>();
  if (!sequence) return for_each_child(expr, [&](const Expr& child) { for_each_binding(child, visit); });
  for (const BindingBlock& block : sequence->blocks) {
    for (const Binding& binding : block.bindings) {
      for_each_binding(binding.value, visit);
      stop_if_asked();
      visit(binding);
    }
  }
  for_each_binding(sequence->result, visit);
}

}  // namespace relaxc
