#include "schedule/flat.h"

#include "arith/build.h"
#include "support/containers.h"

namespace relaxc {

using enum PrimKind;

PrimExpr at(Analyzer& analyzer, const PrimExpr& expr, const Substitution& values) {
  return rewrite(expr, [&](const PrimExpr& node) {
    if (const PrimExpr* value = find_in(values, node)) return *value;
    return node->kind == kLoad ? load(node->buffer, analyzer.simplify(node->indices())) : node;
  });
}

Stage at(Analyzer& analyzer, const Stage& stage, const Substitution& values) {
  Stage result = map_exprs(stage, [&](const PrimExpr& expr) { return at(analyzer, expr, values); });
  result.indices = analyzer.simplify(result.indices);
  return result;
}

Substitution axes_at(const Stage& producer, const PrimExpr& load) {
  Substitution values;
  for (size_t i = 0; i < producer.indices.size(); ++i) {
    if (producer.indices[i].is_var()) values[producer.indices[i]] = load->operands[i];
  }
  return values;
}

PrimExpr assuming(const PrimExpr& expr, const PrimExpr& condition, bool holds) {
  return rewrite(expr, [&](const PrimExpr& e) {
    if (e->size == condition->size && same_tree(e, condition)) return prim_bool(holds);
    const bool is_logic = e->kind == kIfThenElse || (e->kind >= kAnd && e->kind <= kNot);
    if (!is_logic) return e;
    const PrimExprs& parts = e->operands;
    if (e->kind != kIfThenElse) return rebuild(e, parts);
    return parts[0]->kind == kConst ? parts[parts[0].is_int(0) ? 2 : 1] : e;
  });
}

bool is_speculable(const PrimExpr& expr) {
  return !any_node(expr, [](const PrimExpr& e) {
    return e->buffer || e->kind == kCheck || e->dtype.is_float() ||
           (is_division(e->kind) && e->operands[1].as_int().value_or(0) == 0);
  });
}

std::optional<Threshold> as_threshold(Analyzer& analyzer, const PrimExpr& condition, const PrimVar& var) {
  const PrimKind kind = condition->kind;
  const auto may_overflow = [](const PrimExpr& e) {
    constexpr int64_t kHuge = int64_t{1} << 56;
    return e.as_int().value_or(0) > kHuge || e.as_int().value_or(0) < -kHuge;
  };
  if (kind < kLt || kind > kGe || condition->operands[0]->dtype != kInt64 || !is_speculable(condition) ||
      any_node(condition, may_overflow))
    return std::nullopt;
  // The condition is that this is at least 0.
  const PrimExprs& sides = condition->operands;
  const PrimExpr room =
      (kind <= kLe ? sides[1] - sides[0] : sides[0] - sides[1]) - (kind == kLt || kind == kGt ? 1 : 0);
  const std::optional<Analyzer::Linear> linear = analyzer.as_linear(room, var);
  const int64_t stride = linear ? linear->stride.as_int().value_or(0) : 0;
  if (!linear || stride == 0) return std::nullopt;
  const PrimExpr cut = stride > 0 ? ceildiv(0 - linear->base, stride) : floordiv(linear->base, -stride) + 1;
  return Threshold{analyzer.simplify(cut), stride > 0};
}

std::optional<int64_t> stride_of(Analyzer& analyzer, const PrimExpr& load, const PrimVar& var) {
  const std::optional<Analyzer::Linear> linear = analyzer.as_linear(load->operands[0], var);
  return linear ? linear->stride.as_int() : std::nullopt;
}

bool uses_any(const PrimExpr& expr, const PrimExprs& vars) {
  return any_node(expr, [&](const PrimExpr& e) { return e.is_var() && contains(vars, e); });
}

Axes all_but_last(const Axes& axes, size_t count) {
  return {axes.begin(), axes.end() - static_cast<ptrdiff_t>(std::min(count, axes.size()))};
}

}  // namespace relaxc
