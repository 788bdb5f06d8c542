#include "schedule/panels.h"

#include <bit>

#include "arith/build.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// More rows would need more address registers than x86-64 has.
constexpr int kMaxTileRows = 8;

/// The axes of `panels_of`.
Axes panel_axes(NestBuilder& builder, const Stage& stage) {
  const int width = choose_tile(builder.target, stage).width();
  Axes axes = as_contraction(stage).value().batch;
  axes.push_back({prim_var("panel"), builder.analyzer.simplify(ceildiv(stage.axes.back().extent, width))});
  append(axes, stage.reduction.value().axes);
  axes.push_back({prim_var("column"), width});
  return axes;
}

}  // namespace

/// The tile that does the most useful arithmetic for each load, counting what its last panel wastes.
TileShape choose_tile(const Target& target, const Stage& stage) {
  // Nothing is known of a symbolic extent, but it may well be small.
  constexpr int64_t kAssumedColumns = 64;
  const std::optional<int64_t> known = stage.axes.back().extent.as_int();
  const int64_t columns = std::max<int64_t>(known.value_or(kAssumedColumns), 1);
  // Many processors do narrower vectors faster.
  const int lanes = static_cast<int>(std::min<uint64_t>(target.lanes(stage.reduction.value().result->dtype),
                                                        std::bit_ceil(std::max<uint64_t>(columns, 4))));
  TileShape best{};
  double best_merit = 0;
  for (int vectors = 1; vectors <= (known ? 4 : 2); ++vectors) {
    // Besides a row of the panel, LLVM wants two registers for broadcasts, or it spills an accumulator.
    const int rows = std::min((target.vector_registers - vectors - 2) / vectors, kMaxTileRows);
    const size_t padded = align_up(columns, size_t{1} * vectors * lanes);
    const double useful = static_cast<double>(columns) / static_cast<double>(padded);
    // With few rows, panels are all that threads can share out, so an odd one leaves a thread idle.
    const size_t panels = padded / vectors / lanes;
    const double even = panels == 1 ? 1 : static_cast<double>(panels) / static_cast<double>(align_up(panels, 2));
    const double merit =
        useful * useful * even * rows * vectors / (rows + vectors + 2.0 * rows * vectors / kMaxTileRows + 2);
    if (merit > best_merit) best = {rows, vectors, lanes};
    best_merit = std::max(best_merit, merit);
  }
  return best;
}

Stage in_memory_order(NestBuilder& builder, Stage stage) {
  PrimExpr index;
  walk(as_contraction(stage).value().left, [&](const PrimExpr& e) {
    if (e->kind == PrimKind::kLoad) index = e->operands[0];
  });
  if (!index) return stage;
  Axes& axes = stage.reduction.value().axes;
  std::ranges::sort(axes, std::greater(), [&, given = vars_of(axes)](const Axis& axis) {
    const std::optional<Analyzer::Linear> linear = builder.analyzer.as_linear(index, axis.var);
    return std::pair(linear ? linear->stride.as_int().value_or(INT64_MAX) : INT64_MAX, -index_of(given, axis.var));
  });
  return stage;
}

PrimExpr panel_element(NestBuilder& builder, const Stage& stage, const PrimExpr& right, const PrimExpr& column) {
  const Axis& columns = stage.axes.back();
  const PrimExpr value = substitute(right, {{columns.var, column}});
  return builder.analyzer.can_prove_divisible(columns.extent, choose_tile(builder.target, stage).width())
             ? value
             : if_then_else(column < columns.extent, value, 0);
}

Stage panels_of(NestBuilder& builder, const Stage& stage) {
  const Contraction contraction = as_contraction(stage).value();
  const Axes axes = panel_axes(builder, stage);
  const PrimExpr column = axes[contraction.batch.size()].var * axes.back().extent + axes.back().var;
  return {make_buffer("panels", contraction.right->dtype, extents_of(axes)), vars_of(axes), axes, std::nullopt,
          panel_element(builder, stage, contraction.right, column)};
}

Stage reading_panels(NestBuilder& builder, const Stage& stage, const Buffer& flat) {
  const Contraction contraction = as_contraction(stage).value();
  const Axes axes = panel_axes(builder, stage);
  PrimExprs indices = vars_of(axes);
  indices[contraction.batch.size()] = floordiv(stage.axes.back().var, axes.back().extent);
  indices.back() = floormod(stage.axes.back().var, axes.back().extent);
  Stage result = stage;
  result.reduction.value().term =
      exact_op(PrimKind::kMul, {contraction.left, load(flat, {flatten(indices, extents_of(axes))})});
  return result;
}

}  // namespace relaxc
