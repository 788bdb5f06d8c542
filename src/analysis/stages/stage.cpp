#include "analysis/stages/stage.h"

#include "arith/analyzer.h"
#include "arith/build.h"
#include "arith/evaluate.h"
#include "ir/type.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// Whether `expr` uses `var` other than to find an element.
bool counts_with(const PrimExpr& expr, const PrimVar& var) {
  return expr == var ||
         (!expr->buffer && std::ranges::any_of(expr->operands, [&](const PrimExpr& e) { return counts_with(e, var); }));
}

/// Whether the matrix of a contraction's rows by `length` is worth making in parts, when the third extent is `other`.
bool is_streamed(const Contraction& contraction, const PrimExpr& length, const PrimExpr& other) {
  constexpr int64_t kFarLarger = 4;
  if (!contraction.batch.empty()) return true;
  const PrimExpr rows = product(extents_of(contraction.rows));
  const std::optional<Extents> known = constant_extents({rows, length, other});
  return known ? std::min((*known)[0], (*known)[1]) >= kFarLarger * (*known)[2] : !length.as_int() && !rows.is_int(1);
}

/// How much `expr` grows when `row` and `column` both grow by 1, modulo 2^64. Missing if that is no constant.
std::optional<uint64_t> diagonal_step(const PrimExpr& expr, const PrimVar& row, const PrimVar& column) {
  if (expr == row || expr == column) return 1;
  std::vector<uint64_t> steps;
  for (const PrimExpr& operand : expr->operands) {
    const std::optional<uint64_t> step = diagonal_step(operand, row, column);
    if (!step) return std::nullopt;
    steps.push_back(*step);
  }
  if (std::ranges::all_of(steps, [](uint64_t step) { return step == 0; })) return 0;
  if (!is_index_dtype(expr->dtype)) return std::nullopt;
  const PrimExprs& parts = expr->operands;
  switch (plain_form(expr->kind)) {
    case PrimKind::kAdd: return steps[0] + steps[1];
    case PrimKind::kSub: return steps[0] - steps[1];
    case PrimKind::kMul:
      for (const int side : {0, 1}) {
        if (const std::optional<int64_t> factor = parts[side].as_int())
          return static_cast<uint64_t>(*factor) * steps[1 - side];
      }
      return std::nullopt;
    // A narrower value may have wrapped, and widening it would show that.
    case PrimKind::kCast: return parts[0]->dtype == kInt64 ? std::optional(steps[0]) : std::nullopt;
    default: return std::nullopt;
  }
}

}  // namespace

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

bool only_moves(const PrimExpr& value) {
  if (value->kind == PrimKind::kCast) {
    const bool saturates = value->operands[0]->dtype.is_float() && !value->dtype.is_float();
    return !saturates && only_moves(value->operands[0]);
  }
  const auto is_costly = [&](const PrimExpr& e) {
    return e != value && (e->kind == PrimKind::kLoad || e->kind == PrimKind::kCheck || is_division(e->kind));
  };
  return value->kind == PrimKind::kConst || (value->kind == PrimKind::kLoad && !any_node(value, is_costly));
}

bool is_cheap(const PrimExpr& value) {
  constexpr int64_t kMostCost = 90;
  return cost_of(value) <= kMostCost && !any_node(value, [](const PrimExpr& e) {
           return e->kind == PrimKind::kCheck || is_division(e->kind) ||
                  (e->kind == PrimKind::kLoad && std::ranges::any_of(e->operands, has_load));
         });
}

bool is_square(const PrimExprs& shape) {
  constexpr int64_t kLong = 256;
  return shape.size() >= 2 && std::all_of(shape.end() - 2, shape.end(), [&](const PrimExpr& extent) {
           return extent.as_int().value_or(kLong) >= kLong;
         });
}

bool follows_diagonals(const PrimExpr& value, const PrimVar& row, const PrimVar& column) {
  return uses_var(value, row) && uses_var(value, column) && diagonal_step(value, row, column) == 0U;
}

bool expands(const Stage& stage) {
  const auto spans_both = [&](const PrimExpr& load) {
    const PrimExpr& row = stage.indices.end()[-2];
    const PrimExpr& column = stage.indices.back();
    return uses_var(load, row) && uses_var(load, column) && !follows_diagonals(load, row, column);
  };
  return !stage.reduction && is_square(stage.output->shape) && is_cheap(stage.value) &&
         std::ranges::none_of(loads_of(stage), spans_both);
}

bool slides(const Stage& stage) {
  if (!stage.reduction) return false;
  const auto moves_with_terms = [&](const PrimExpr& index) {
    return !index.is_var() &&
           std::ranges::any_of(stage.reduction->axes, [&](const Axis& axis) { return uses_var(index, axis.var); });
  };
  return any_node(stage.reduction->term,
                  [&](const PrimExpr& e) { return e->buffer && std::ranges::any_of(e->operands, moves_with_terms); });
}

std::optional<SliceUpdate> as_slice_update(const Stage& stage) {
  if (stage.reduction || stage.value->kind != PrimKind::kIfThenElse) return std::nullopt;
  const PrimExpr& kept = stage.value->operands[2];
  if (kept->kind != PrimKind::kLoad || !same_trees(kept->operands, stage.indices)) return std::nullopt;
  const auto is_tested = [&](const PrimExpr& index) {
    return index.is_var() && counts_with(stage.value->operands[0], index);
  };
  if (std::ranges::count_if(stage.indices, is_tested) != 1) return std::nullopt;
  return SliceUpdate{kept->buffer,
                     static_cast<int>(std::ranges::find_if(stage.indices, is_tested) - stage.indices.begin())};
}

PrimExprs conjuncts_of(const PrimExpr& condition) {
  if (condition->kind != PrimKind::kAnd) return {condition};
  return concatenated(conjuncts_of(condition->operands[0]), conjuncts_of(condition->operands[1]));
}

Guarded split_guard(const PrimExpr& expr, const Scalar& otherwise) {
  const auto peel = [&](const auto& self, const PrimExpr& e, FunctionRef<PrimExpr(const PrimExpr&)> outer) -> Guarded {
    const PrimExprs& parts = e->operands;
    if (e->kind == PrimKind::kCast)
      return self(self, parts[0], [&](const PrimExpr& inner) { return outer(cast(e->dtype, inner)); });
    const auto may_fail = [](const PrimExpr& part) { return part->buffer || part->kind == PrimKind::kCheck; };
    if (e->kind != PrimKind::kIfThenElse || any_node(parts[0], may_fail) ||
        !same_tree(outer(parts[2]), prim_const(otherwise)))
      return {{}, outer(e)};
    Guarded guarded = self(self, parts[1], outer);
    guarded.conditions = concatenated(conjuncts_of(parts[0]), guarded.conditions);
    return guarded;
  };
  return peel(peel, expr, [](const PrimExpr& e) { return e; });
}

PrimExprs guard_of(const Reduction& reduction) {
  const PrimExpr& term = reduction.term;
  const bool is_product =
      reduction.combiner == PrimKind::kAdd && (plain_form(term->kind) == PrimKind::kMul || is_dot(term->kind));
  PrimExprs conditions;
  for (const PrimExpr& part : is_product ? term->operands : PrimExprs{term}) {
    for (const PrimExpr& condition : split_guard(part, identity_of(reduction.combiner, term->dtype)).conditions) {
      const auto is_same = [&](const PrimExpr& known) { return same_tree(known, condition); };
      if (std::ranges::none_of(conditions, is_same)) conditions.push_back(condition);
    }
  }
  return conditions;
}

bool streams_result(const Stage& stage, const Contraction& contraction) {
  return is_streamed(contraction, stage.axes.back().extent, product(extents_of(stage.reduction.value().axes)));
}

bool streams_left(const Stage& stage, const Contraction& contraction) {
  return is_streamed(contraction, product(extents_of(stage.reduction.value().axes)), stage.axes.back().extent);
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
