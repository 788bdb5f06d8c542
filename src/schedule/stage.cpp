#include "schedule/stage.h"

#include "arith/analyzer.h"
#include "arith/build.h"
#include "support/containers.h"

namespace relaxc {

Stage map_exprs(Stage stage, FunctionRef<PrimExpr(const PrimExpr&)> fn) {
  stage.indices = mapped(stage.indices, fn);
  stage.value = fn(stage.value);
  if (stage.reduction) stage.reduction->term = fn(stage.reduction->term);
  return stage;
}

PrimExprs loads_of(const Stage& stage, const Buffer& buffer) {
  PrimExprs loads;
  const auto collect = [&](const PrimExpr& node) {
    if (node->kind == PrimKind::kLoad && (!buffer || node->buffer == buffer)) loads.push_back(node);
  };
  if (stage.reduction) walk(stage.reduction->term, collect);
  walk(stage.value, collect);
  return loads;
}

bool has_load(const PrimExpr& expr) {
  return any_node(expr, [](const PrimExpr& e) { return e->kind == PrimKind::kLoad; });
}

PrimExprs vars_of(const Axes& axes) {
  return mapped(axes, [](const Axis& axis) { return axis.var; });
}

PrimExprs extents_of(const Axes& axes) {
  return mapped(axes, [](const Axis& axis) { return axis.extent; });
}

const PrimExpr& work_of(const Stage& stage) { return stage.reduction ? stage.reduction->term : stage.value; }

int64_t cost_of(const PrimExpr& expr) {
  constexpr int64_t kAccessCost = 10;
  constexpr int64_t kFunctionCost = 100;
  if (expr->kind == PrimKind::kLoad && std::ranges::none_of(expr->operands, has_load)) return kAccessCost;
  if (is_index_dtype(expr->dtype) && !has_load(expr)) return 1;
  int64_t cost = is_transcendental(expr->kind) ? kFunctionCost : 1;
  for (const PrimExpr& operand : expr->operands) cost += cost_of(operand);
  return cost;
}

PrimExpr operations_of(const Stage& stage) {
  const auto count = [](const PrimExpr& expr) {
    int64_t operations = 0;
    walk(expr, [&](const PrimExpr& e) {
      operations += e->dtype.is_float() && e->kind != PrimKind::kLoad && !e->operands.empty() ? 1 : 0;
    });
    return operations;
  };
  const std::optional<Reduction>& sum = stage.reduction;
  // The operands of a contraction are prepared apart from its steps.
  const PrimExpr steps = sum ? product(extents_of(sum->axes)) * (as_contraction(stage) ? 2 : count(sum->term) + 1) : 0;
  return product(extents_of(stage.axes)) * (count(stage.value) + steps);
}

std::optional<Contraction> as_contraction(const Stage& stage) {
  if (!stage.reduction || stage.reduction->combiner != PrimKind::kAdd || stage.axes.empty()) return std::nullopt;
  const PrimExpr& term = stage.reduction->term;
  if (plain_form(term->kind) != PrimKind::kMul || term->dtype.is_bool()) return std::nullopt;
  const PrimVar& column = stage.axes.back().var;
  Contraction result{term->operands[0], term->operands[1]};
  if (uses_var(result.left, column)) std::swap(result.left, result.right);
  const auto is_reduced = [&](const PrimExpr& factor) {
    return std::ranges::any_of(stage.reduction->axes, [&](const Axis& axis) { return uses_var(factor, axis.var); });
  };
  if (uses_var(result.left, column) || !uses_var(result.right, column) || !is_reduced(result.left) ||
      !is_reduced(result.right)) {
    return std::nullopt;
  }
  for (const Axis& axis : stage.axes) {
    if (axis.var != column) (uses_var(result.right, axis.var) ? result.batch : result.rows).push_back(axis);
  }
  return result;
}

}  // namespace relaxc
