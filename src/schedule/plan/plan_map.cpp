#include <bit>

#include "arith/build.h"
#include "schedule/plan/leaves.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// A row, or a square, is unrolled if that leaves it with at most this many nodes.
constexpr int64_t kUnrolledSize = 400;
/// Of a task that transposes, in each of the two directions: both sides of it fit the L1 cache.
constexpr int64_t kTaskSide = 64;

struct Transposition {
  size_t read;
  int side;
};

/// Missing unless `stage` reads memory along another axis than the last, which it writes along, and both are long
/// enough for squares to beat shuffling each vector together.
std::optional<Transposition> find_transposition(PlanBuilder& builder, const Stage& stage, int lanes) {
  const Axis& written = stage.axes.back();
  if (!loads_of(stage, stage.output).empty() || is_contiguous(builder, stage.value, written.var)) return std::nullopt;
  for (size_t i = stage.axes.size() - 1; i-- > 0;) {
    const Axis& axis = stage.axes[i];
    const bool is_read = any_node(stage.value, [&](const PrimExpr& e) { return e->buffer && uses_var(e, axis.var); });
    if (!is_read || !is_contiguous(builder, stage.value, axis.var)) continue;
    const int64_t shortest =
        std::min({axis.extent.as_int().value_or(lanes), written.extent.as_int().value_or(lanes), int64_t{lanes}});
    const int side = static_cast<int>(std::bit_floor(static_cast<uint64_t>(shortest)));
    if (side >= 2 && builder.choose.whether(side >= std::min(lanes, 4))) return Transposition{i, side};
  }
  return std::nullopt;
}

/// `stage` with its last axis cut where an index starts again, as in tiling, so that the pieces are read in order.
Stage with_repeats_split(PlanBuilder& builder, Stage stage) {
  const Axis whole = stage.axes.back();
  PrimExpr period;
  walk(stage.value, [&](const PrimExpr& e) {
    if (e->kind == PrimKind::kFloorMod && e->operands[0] == whole.var) period = e->operands[1];
  });
  const int lanes = builder.lanes_for(stage);
  if (!period || has_load(period) || uses_any(period, vars_of(stage.axes)) ||
      period.as_int().value_or(lanes) < lanes / 2)
    return stage;
  const PrimExpr repeats = builder.analyzer.simplify(floordiv(whole.extent, period));
  if (!is_speculable(repeats) || !is_speculable(period) || !builder.analyzer.can_prove(period >= 0) ||
      !builder.analyzer.can_prove_equal(repeats * period, whole.extent))
    return stage;
  const Axes parts = {{prim_var("repeat"), repeats}, {fresh_copy(whole.var), period}};
  for (const Axis& part : parts) builder.analyzer.bind_range(part.var, 0, part.extent);
  stage = map_exprs(stage, [&](const PrimExpr& expr) {
    return rewrite(expr, [&](const PrimExpr& e) {
      if ((e->kind != PrimKind::kFloorMod && e->kind != PrimKind::kFloorDiv) || e->operands[0] != whole.var ||
          !same_tree(e->operands[1], period))
        return e;
      return parts[e->kind == PrimKind::kFloorMod ? 1 : 0].var;
    });
  });
  stage = builder.at(stage, {{whole.var, parts[0].var * period + parts[1].var}});
  stage.axes = concatenated(all_but_last(stage.axes), parts);
  return stage;
}

/// How many of the last axes are so short that they should share vectors with the one before them.
int axes_to_fold(PlanBuilder& builder, const Stage& stage, int lanes) {
  int folded = 0;
  int64_t size = 1;
  for (size_t i = stage.axes.size() - 1; i > 0; --i, ++folded) {
    const int64_t extent = stage.axes[i].extent.as_int().value_or(0);
    if (extent < 1 || extent > lanes) break;
    size *= extent;
    const bool is_dense = stride_of(builder.analyzer, load(stage.output, stage.indices), stage.axes[i - 1].var) == size;
    if (size > lanes || !builder.choose.whether(is_dense && size <= lanes / 2)) break;
  }
  return folded;
}

Steps plan_rows(PlanBuilder& builder, const Stage& stage, int lanes, Threads threads) {
  const int folded = axes_to_fold(builder, stage, lanes);
  Ints units(stage.axes.size(), 1);
  for (size_t i = stage.axes.size() - 1 - folded; i < units.size(); ++i) units[i] = lanes;
  // Costly elements make a task sooner.
  const int64_t cost = cost_of(stage.value);
  const int64_t points = cost > kUnrolledSize / 4 ? kTaskPoints / 4 : kTaskPoints;
  return builder.in_tasks(stage, threads, points, units, [&](const Stage& part) -> Steps {
    const bool is_small = part.axes.back().extent.as_int().value_or(INT32_MAX) / lanes <= kUnrolledSize / cost;
    return {{MapNest{part, lanes, builder.tail_for(stage), folded, builder.choose.among(kSplits, {0, 1}),
                     builder.choose.whether(is_small)}}};
  });
}

Steps plan_squares(PlanBuilder& builder, const Stage& stage, const Transposition& how, Threads threads) {
  const auto nest = [&](const Stage& part) -> Steps {
    const bool unrolls = builder.choose.whether(cost_of(stage.value) * how.side <= kUnrolledSize);
    return {{TransposingNest{part, how.read, how.side, unrolls}}};
  };
  if (threads == Threads::kOne) return nest(stage);
  // Where one side is short, a task goes further along the other, and then along the remaining axes.
  std::vector<Cut> cuts = mapped(stage.axes, [](const Axis& axis) { return Cut{axis, 1}; });
  const auto within_task = [&](size_t i) {
    return std::clamp<int64_t>(stage.axes[i].extent.as_int().value_or(kTaskSide), 1, kTaskSide);
  };
  const size_t last = cuts.size() - 1;
  int64_t left = kTaskPoints;
  for (const auto& [own, other] : {std::pair(how.read, last), std::pair(last, how.read)}) {
    const int64_t size = builder.choose.among(kTaskSide * kTaskSide / within_task(other), {int64_t{1}});
    cuts[own] = {stage.axes[own], size, how.side};
    left /= std::clamp<int64_t>(stage.axes[own].extent.as_int().value_or(size), 1, size);
  }
  for (size_t i = last; i-- > 0 && left > 1;) {
    if (i == how.read) continue;
    cuts[i].size = left;
    left /= std::max<int64_t>(stage.axes[i].extent.as_int().value_or(left), 1);
  }
  return builder.in_parts(
      cuts, threads, [&](const Stretches& parts) { return nest(builder.restricted(stage, stage.axes, parts, true)); });
}

}  // namespace

Steps plan_map(PlanBuilder& builder, const Stage& given, Threads threads) {
  const Stage stage = builder.coalesced(given.axes.empty() ? given : with_repeats_split(builder, given));
  if (stage.axes.empty()) return {{MapNest{stage}}};
  const int lanes = builder.choose.among(builder.lanes_for(stage), {1, 2, 4});
  const std::optional<Transposition> how = find_transposition(builder, stage, lanes);
  if (!how)
    return plan_rows(builder, stage, lanes * builder.vectors_at_once(stage.value, stage.axes.back(), lanes), threads);
  const PrimExpr fits = logical_and(stage.axes[how->read].extent >= how->side, stage.axes.back().extent >= how->side);
  return builder.either(
      fits, [&] { return plan_squares(builder, stage, *how, threads); },
      [&] { return plan_rows(builder, stage, 1, threads); });
}

}  // namespace relaxc
