#include "schedule/plan/panels.h"

#include <bit>

#include "arith/build.h"
#include "schedule/plan/leaves.h"
#include "schedule/plan/packed_table.h"
#include "support/bytes.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// More rows would need more address registers than x86-64 has.
constexpr int kMaxTileRows = 8;
/// So few weights are not worth prefetching.
constexpr int64_t kFewWeights = 20000;

int rows_that_fit(const Target& target, int vectors, const TileNeeds& needs) {
  const int free = target.vector_registers - vectors * needs.for_each_vector - needs.spare;
  return std::clamp(free / (vectors * needs.for_each_sum), 1, kMaxTileRows);
}

Axes axes_of(PlanBuilder& builder, const PanelLayout& layout) {
  const Axis panel{prim_var("panel"), builder.analyzer.simplify(ceildiv(layout.columns.extent, layout.width))};
  Axes depth = layout.depth;
  if (const int group = layout.packing.group(); group > 1)
    depth.back() = {prim_var("word"), builder.analyzer.simplify(ceildiv(depth.back().extent, group))};
  return concatenated(concatenated(layout.batch, {panel}), concatenated(depth, {{prim_var("column"), layout.width}}));
}

/// The word at `position` of the codes along `terms`, with zeros past the last.
PrimExpr word_of(PlanBuilder& builder, const PrimExpr& code, const Axis& terms, const PrimExpr& position,
                 Packing packing) {
  PrimExpr word;
  for (int i = 0; i < packing.group(); ++i) {
    const PrimExpr term = position * packing.group() + i;
    const PrimExpr exists = builder.analyzer.simplify(term < terms.extent);
    const PrimExpr own = cast(kInt32, if_then_else(exists, builder.at(code, {{terms.var, term}}), 0));
    const PrimExpr placed =
        binary(PrimKind::kShiftLeft, binary(PrimKind::kBitAnd, own, (1 << packing.bits) - 1), packing.place(i));
    word = word ? binary(PrimKind::kBitOr, word, placed) : placed;
  }
  return cast(packing.word, word);
}

Product reading_panels(PlanBuilder& builder, Product product, const Buffer& flat, Product::Source source) {
  product.roles.right = layout_of(product).reading(builder, flat);
  product.source = source;
  return product;
}

}  // namespace

Stage PanelLayout::making(PlanBuilder& builder, const PrimExpr& factor) const {
  const Axes axes = axes_of(builder, *this);
  for (const Axis& axis : axes) builder.analyzer.bind_range(axis.var, 0, axis.extent);
  const PrimExpr column = axes[batch.size()].var * width + axes.back().var;
  const PrimExpr element =
      packing.bits == 0 ? factor : word_of(builder, factor, depth.back(), axes.end()[-2].var, packing);
  const PrimExpr value = substitute(element, {{columns.var, column}});
  return {make_buffer("panels", value->dtype, extents_of(axes)), vars_of(axes), axes, std::nullopt,
          builder.analyzer.can_prove_divisible(columns.extent, width)
              ? value
              : if_then_else(column < columns.extent, value, 0)};
}

Buffer PanelLayout::pack(PlanBuilder& builder, const PrimExpr& factor) const {
  const Buffer flat = builder.buffers.precompute(making(builder, factor));
  const std::optional<PackedTable> table = flat ? as_packed_table(builder, *this, factor, flat) : std::nullopt;
  if (table) builder.buffers.tables.push_back(*table);
  return flat;
}

PrimExpr PanelLayout::reading(PlanBuilder& builder, const Buffer& flat) const {
  const Axes axes = axes_of(builder, *this);
  PrimExprs indices = vars_of(axes);
  indices[batch.size()] = floordiv(columns.var, width);
  if (packing.bits > 0) indices.end()[-2] = floordiv(depth.back().var, packing.group());
  indices.back() = floormod(columns.var, width);
  return load(flat, {flatten(indices, extents_of(axes))});
}

PanelLayout layout_of(const Product& product) {
  return {product.roles.batch, product.stage.axes.back(), product.stage.reduction.value().axes,
          product.tile.panel_width(), product.multiplication ? product.multiplication->packing : Packing()};
}

/// A step of a tile of r rows by v vectors is r * v multiply-adds, r + v loads and two instructions for its loop, and a
/// core issues about twice as many of the others as it does multiply-adds. The panel's loads count half as much again,
/// since they come from the L2 cache. The best tile spends the largest share of its time on multiply-adds that are
/// needed.
TileShape choose_tile(PlanBuilder& builder, const Stage& stage, const TileNeeds& needs) {
  // Nothing is known of a symbolic extent, but it may well be small.
  constexpr int64_t kAssumedColumns = 64;
  const Target& target = builder.target;
  if (target.panel_width > 0) {
    const int lanes = target.lanes(stage.reduction.value().result->dtype);
    const int vectors = target.panel_width / lanes;
    return {rows_that_fit(target, vectors, needs), vectors, lanes};
  }
  const std::optional<int64_t> known = stage.axes.back().extent.as_int();
  const int64_t columns = std::max<int64_t>(known.value_or(kAssumedColumns), 1);
  // Many processors do narrower vectors faster.
  const int lanes = static_cast<int>(std::min<uint64_t>(target.lanes(stage.reduction.value().result->dtype),
                                                        std::bit_ceil(std::max<uint64_t>(columns, 4))));
  TileShape best{};
  double best_share = 0;
  // A tile wider than four vectors is worth its fewer rows only if it spans all the columns.
  const auto all = static_cast<int>(std::min<int64_t>((columns + lanes - 1) / lanes, INT16_MAX));
  for (const int vectors : {1, 2, 3, 4, all}) {
    if (vectors > (known ? std::max(target.vector_registers / 4, 4) : 2)) continue;
    const int rows = rows_that_fit(target, vectors, needs);
    const size_t padded = align_up(columns, size_t{1} * vectors * lanes);
    const double needed = static_cast<double>(columns) / static_cast<double>(padded);
    // With few rows, panels are all that threads can share out, so an odd one leaves a thread idle half of the time.
    const size_t panels = padded / vectors / lanes;
    const double busy =
        panels == 1 ? 1 : static_cast<double>(2 * panels) / static_cast<double>(panels + align_up(panels, 2));
    const double share = needed * busy * rows * vectors / (rows * vectors + (rows + 1.5 * vectors + 2) / 2);
    if (share > best_share) best = {rows, vectors, lanes};
    best_share = std::max(best_share, share);
  }
  Chooser& choose = builder.choose;
  return {choose.up_to(best.rows, kMaxTileRows), choose.up_to(best.vectors, 3), choose.among(best.lanes, {1, 2, 4})};
}

Stage in_memory_order(PlanBuilder& builder, Stage stage) {
  const std::optional<Contraction> roles = as_contraction(stage);
  Reduction& reduction = stage.reduction.value();
  const bool follows_left = roles && !builder.buffers.reads_only_constants(roles->left) && !roles->rows.empty();
  const PrimExprs loads = loads_of({.value = follows_left ? roles->left : reduction.term});
  if (loads.empty()) return stage;
  const PrimExpr index =
      (*std::ranges::max_element(loads, {}, [&](const PrimExpr& load) {
        return std::pair(!builder.buffers.reads_only_constants(load),
                         std::ranges::count_if(stage.axes, [&](const Axis& axis) { return uses_var(load, axis.var); }));
      }))->operands[0];
  // Taps that may lie in padding go first, so that they are tested outside the innermost loop.
  const PrimExprs guard = guard_of(reduction);
  std::ranges::sort(reduction.axes, std::greater(), [&, given = vars_of(reduction.axes)](const Axis& axis) {
    const bool is_guarded = std::ranges::any_of(guard, [&](const PrimExpr& test) { return uses_var(test, axis.var); });
    const std::optional<Analyzer::Linear> linear = builder.analyzer.as_linear(index, axis.var);
    return std::tuple(is_guarded, linear ? linear->stride.as_int().value_or(INT64_MAX) : INT64_MAX,
                      -index_of(given, axis.var));
  });
  return stage;
}

std::optional<Product> with_packed_weights(PlanBuilder& builder, const Product& plain) {
  if (!builder.buffers.reads_only_constants(plain.roles.right)) return std::nullopt;
  const Buffer packed = layout_of(plain).pack(builder, plain.roles.right);
  if (!packed) return std::nullopt;
  const bool is_cached = builder.is_repeated || packed->shape[0].as_int() <= kFewWeights;
  return reading_panels(builder, plain, packed,
                        builder.choose.whether(is_cached) ? Product::Source::kPanels : Product::Source::kWeights);
}

Product with_shared_panels(PlanBuilder& builder, const Product& plain, Steps& steps) {
  Stage panels = layout_of(plain).making(builder, plain.roles.right);
  const PrimExprs shape = panels.output->shape;
  panels.output = make_buffer("panels", panels.output->dtype, {builder.analyzer.simplify(product(shape))});
  panels.indices = {flatten(panels.indices, shape)};
  const Axes outer(panels.axes.begin(), panels.axes.begin() + std::ssize(plain.roles.batch) + 1);
  steps.push_back({allocate(panels.output)});
  append(steps, builder.in_parts(mapped(outer, [](const Axis& axis) { return Cut{axis, 1}; }), Threads::kAll,
                                 [&](const Stretches& parts) {
                                   return plan_panel(builder, builder.restricted(panels, outer, parts));
                                 }));
  return reading_panels(builder, plain, panels.output, Product::Source::kPanels);
}

Steps plan_panel(PlanBuilder& builder, const Stage& copy) {
  const auto plan = [&](const PrimExpr& value) {
    Stage own = copy;
    own.value = value;
    return plan_map(builder, own, Threads::kOne);
  };
  const PrimExpr& value = copy.value;
  const std::optional<Threshold> end = value->kind == PrimKind::kIfThenElse && !copy.axes.empty()
                                           ? as_threshold(builder.analyzer, value->operands[0], copy.axes.back().var)
                                           : std::nullopt;
  // Only the last panel has zeros in it, and masks slow a copy down.
  if (!end || end->holds_from_cut || uses_any(end->cut, vars_of(copy.axes))) return plan(value);
  return builder.either(
      end->cut >= copy.axes.back().extent, [&] { return plan(value->operands[1]); }, [&] { return plan(value); });
}

}  // namespace relaxc
