#include "schedule/plan/leaves.h"

#include "arith/build.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// With no more rows or terms than this, making panels would be most of the work.
constexpr int64_t kFewRows = 4;

/// A factor that differs within a group, as weights that are packed several to a byte do, makes none.
int64_t group_size_along(const Reduction& reduction, const Axis& axis) {
  const PrimExpr& term = reduction.term;
  int64_t size = 0;
  for (const PrimExpr& factor : plain_form(term->kind) == PrimKind::kMul ? term->operands : PrimExprs{term}) {
    int64_t own = 0;
    const PrimExpr rest = rewrite(factor, [&](const PrimExpr& e) {
      if (e->kind != PrimKind::kFloorDiv || e->operands[0] != axis.var) return e;
      own = std::max<int64_t>(e->operands[1].as_int().value_or(0), 0);
      return PrimExpr(0);
    });
    if (own > 0 && !uses_var(rest, axis.var)) size = own;
  }
  return size;
}

/// `stage` with each axis that has groups split into those, and the outputs of each.
Stage with_groups_split(PlanBuilder& builder, Stage stage) {
  for (size_t i = stage.axes.size(); i-- > 0;) {
    const Axis whole = stage.axes[i];
    const int64_t size = group_size_along(stage.reduction.value(), whole);
    if (size == 0 || !builder.analyzer.can_prove_divisible(whole.extent, size)) continue;
    const Axes parts = {{prim_var("group"), builder.analyzer.simplify(floordiv(whole.extent, size))},
                        {fresh_copy(whole.var), size}};
    for (const Axis& part : parts) builder.analyzer.bind_range(part.var, 0, part.extent);
    stage = builder.at(stage, {{whole.var, parts[0].var * size + parts[1].var}});
    stage.axes[i] = parts[1];
    stage.axes.insert(stage.axes.begin() + static_cast<ptrdiff_t>(i), parts[0]);
  }
  return stage;
}

/// Whether most of each vector of a tile would be idle, though the terms could fill vectors.
bool is_skinny(PlanBuilder& builder, const Stage& stage, const Contraction& roles) {
  const int lanes = builder.lanes_for(stage);
  const Axis& depth = stage.reduction.value().axes.back();
  return stage.axes.back().extent.as_int().value_or(lanes) <= std::min(lanes / 2, 4) &&
         depth.extent.as_int().value_or(INT64_MAX) >= int64_t{4} * lanes &&
         is_contiguous(builder, roles.left, depth.var) &&
         (builder.buffers.reads_only_constants(roles.right) || is_contiguous(builder, roles.right, depth.var));
}

/// Whether the work is mostly writing the result, which goes fastest along whole rows.
bool is_shallow(PlanBuilder& builder, const Stage& stage, const Contraction& roles) {
  const int lanes = builder.lanes_for(stage);
  return product(extents_of(stage.reduction.value().axes)).as_int().value_or(INT64_MAX) <= kFewRows &&
         (builder.buffers.reads_only_constants(roles.right) ||
          loading_cost(builder, roles.right, stage.axes.back().var, lanes) <= lanes);
}

}  // namespace

int loading_cost(PlanBuilder& builder, const PrimExpr& expr, const PrimVar& var, int lanes) {
  int cost = 0;
  walk(expr, [&](const PrimExpr& e) {
    if (e->kind != PrimKind::kLoad) return;
    const PrimExpr& index = e->operands[0];
    const int gather = 2 * lanes;
    if (const std::optional<Analyzer::Linear> linear = builder.analyzer.as_linear(index, var)) {
      // A short stride takes that many loads, and shuffles between them.
      const Interval stride = builder.analyzer.bounds(linear->stride);
      const int64_t longest = std::abs(stride.max);
      cost += stride.min >= 0 && stride.max <= 1          ? 1
              : stride.is_point() && longest <= lanes / 2 ? 2 * static_cast<int>(longest)
                                                          : gather;
      return;
    }
    const bool repeats = !has_load(index) && any_node(index, [&](const PrimExpr& part) {
      return part->kind == PrimKind::kFloorDiv && part->operands[0] == var &&
             lanes % part->operands[1].as_int().value_or(lanes + 1) == 0;
    });
    cost += repeats ? 1 : gather;
  });
  return cost;
}

bool is_contiguous(PlanBuilder& builder, const PrimExpr& expr, const PrimVar& var) {
  return !any_node(expr, [&](const PrimExpr& node) {
    if (node->kind != PrimKind::kLoad) return false;
    const std::optional<Analyzer::Linear> linear = builder.analyzer.as_linear(node->operands[0], var);
    if (!linear) return true;
    const Interval stride = builder.analyzer.bounds(linear->stride);
    return stride.min < 0 || stride.max > 1;
  });
}

int64_t group_size(const Stage& stage) {
  return stage.reduction && !stage.axes.empty() ? group_size_along(*stage.reduction, stage.axes.back()) : 0;
}

bool has_narrow_groups(const Stage& stage, int lanes) {
  return group_size(stage) > 0 && lanes % group_size(stage) == 0;
}

Steps plan_stage(PlanBuilder& builder, const Stage& given, Threads threads) {
  if (!given.reduction) return plan_map(builder, given, threads);
  // A group that is no wider than a vector gives a tile of registers too little to reuse.
  if (builder.choose.whether(has_narrow_groups(given, builder.lanes_for(given))))
    return plan_reduction(builder, given, threads);
  const Stage stage = in_memory_order(builder, builder.coalesced(with_groups_split(builder, given)));
  const std::optional<Contraction> roles = as_contraction(stage);
  if (!roles || builder.choose.whether(is_skinny(builder, stage, *roles) || is_shallow(builder, stage, *roles)))
    return plan_reduction(builder, stage, threads);

  if (multiplies_bytes(*roles)) return plan_byte_product(builder, stage, *roles, threads);
  const bool is_narrow = has_narrow_weights(builder, *roles);
  if (const std::optional<Steps> coded = is_narrow ? plan_coded_product(builder, stage, *roles, threads) : std::nullopt)
    return *coded;
  Product plain{stage, *roles, choose_tile(builder, stage), Product::Source::kPlain};
  const std::optional<Product> packed = is_narrow ? std::nullopt : with_packed_weights(builder, plain);
  if (packed) return plan_product(builder, *packed, threads);
  const PrimExpr rows = builder.analyzer.simplify(product(extents_of(roles->rows)));
  // A task would make the panels for these rows alone.
  if (rows.as_int() && builder.choose.whether(rows.as_int() <= (threads == Threads::kOne ? 2 : 1) * kFewRows))
    return plan_reduction(builder, stage, threads);
  const auto one_row = [&] {
    const Stretches first(roles->rows.size(), {0, 1});
    return plan_reduction(builder, builder.restricted(stage, roles->rows, first), threads);
  };
  return builder.either(rows.as_int() ? prim_bool(false) : eq(rows, 1), one_row,
                        [&] { return plan_product(builder, plain, threads); });
}

}  // namespace relaxc
