#include "analysis/effects.h"

#include <algorithm>

#include "ir/traverse.h"

namespace relaxc {

void for_each_call_made(const Expr& expr, FunctionRef<void(const CallNode&)> visit) {
  if (expr->is<FunctionNode>()) return;
  for_each_child(expr, [&](const Expr& child) { for_each_call_made(child, visit); });
  if (const auto* call = expr->as<CallNode>()) visit(*call);
}

Effect effect_of(const CallNode& call) {
  if (const OpDef* op = call.op()) return op->effect;
  const FuncType* callee = call.callee->type ? call.callee->type->as<FuncType>() : nullptr;
  return callee && callee->pure ? Effect::kPure : Effect::kImpure;
}

Effect effect_of(const Expr& expr) {
  Effect strongest = Effect::kPure;
  for_each_call_made(expr, [&](const CallNode& call) { strongest = std::max(strongest, effect_of(call)); });
  return strongest;
}

const CallNode* find_impure_call(const Expr& expr) {
  const CallNode* first = nullptr;
  for_each_call_made(expr->is<FunctionNode>() ? expr->to<FunctionNode>().body : expr, [&](const CallNode& call) {
    if (!first && effect_of(call) == Effect::kImpure) first = &call;
  });
  return first;
}

}  // namespace relaxc
