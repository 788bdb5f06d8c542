#include "schedule/plan/row_groups.h"

#include <algorithm>

#include "arith/analyzer.h"
#include "schedule/plan/limits.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// The first axis is usually a batch, which may well be 1.
constexpr size_t kEnoughAxes = 2;

/// The factors of `stage`, if it sums the products of two different things.
PrimExprs factors_of(const Stage& stage) {
  if (!stage.reduction || plain_form(stage.reduction->term->kind) != PrimKind::kMul) return {};
  const PrimExprs& factors = stage.reduction->term->operands;
  const auto serves_several = [&](const PrimExpr& factor) {
    return uses_any(factor, vars_of(stage.reduction->axes)) &&
           std::ranges::any_of(stage.axes, [&](const Axis& axis) { return !uses_var(factor, axis.var); });
  };
  return std::ranges::any_of(factors, serves_several) && !same_tree(factors[0], factors[1]) ? factors : PrimExprs();
}

bool is_rowwise(const Stage& stage) { return stage.reduction && factors_of(stage).empty(); }

/// Weights are packed, and swept over alone.
bool has_weights(const PlanBuilder& builder, const Stage& stage) {
  return std::ranges::any_of(factors_of(stage),
                             [&](const PrimExpr& f) { return builder.buffers.reads_only_constants(f); });
}

/// Whether `stage` is a contraction that does well on a tile of `shared` at a time.
bool streams(const Stage& stage, const Axes& shared) {
  const std::optional<Contraction> product = as_contraction(stage);
  return product && !product->rows.empty() && contains(vars_of(shared), product->rows.back().var) &&
         (streams_left(stage, *product) || streams_result(stage, *product));
}

/// The axis of `producer` that every read of it in `group` indexes by the group's axis `i`, if there is one.
std::optional<Axis> counterpart(const RowGroup& group, size_t i, const Stage& producer) {
  for (const Axis& axis : producer.axes) {
    const int position = index_of(producer.indices, axis.var);
    bool is_read = false;
    bool matches = Analyzer().can_prove_equal(axis.extent, group.shared[0][i].extent);
    for (size_t s = 0; s < group.stages.size(); ++s) {
      for (const PrimExpr& load : loads_of(group.stages[s], producer.output)) {
        is_read = true;
        matches &= load->operands[position] == group.shared[s][i].var;
      }
    }
    if (is_read && matches) return axis;
  }
  return std::nullopt;
}

bool try_to_prepend(PlanBuilder& builder, RowGroup& group, const Stage& producer) {
  if (updates_in_place(producer) || updates_in_place(group.stages.back())) return false;
  // A product is quickest alone, which maps that merely follow it do not make up for.
  const bool is_better_alone = has_weights(builder, producer) || has_weights(builder, group.stages.back()) ||
                               (!factors_of(producer).empty() && std::ranges::none_of(group.stages, is_rowwise));
  if (builder.choose.whether(is_better_alone)) return false;
  std::vector<Axes> shared(group.stages.size() + 1);
  for (size_t i = 0; i < group.shared[0].size(); ++i) {
    const std::optional<Axis> axis = counterpart(group, i, producer);
    if (!axis) continue;
    shared[0].push_back(*axis);
    for (size_t s = 0; s < group.stages.size(); ++s) shared[s + 1].push_back(group.shared[s][i]);
  }
  // Axes are worth giving up for a reduction. For a map that costs parallelism, as the matrices of a batch give, and
  // rows that a contraction needs.
  bool has_streams = false;
  bool suits_all = true;
  for (size_t s = 0; s < group.stages.size(); ++s) {
    const bool is_streamed = streams(group.stages[s], shared[s + 1]);
    has_streams |= is_streamed;
    const std::optional<Contraction> product = as_contraction(group.stages[s]);
    const auto is_given_up = [&](const Axis& axis) {
      return contains(vars_of(group.shared[s]), axis.var) && !contains(vars_of(shared[s + 1]), axis.var);
    };
    suits_all &= !product || (is_streamed && std::ranges::none_of(product->batch, is_given_up));
  }
  const bool can_spare = suits_all && (has_streams || shared[0].size() >= kEnoughAxes);
  const bool keeps_enough = can_spare || shared[0].size() == group.shared[0].size();
  if (shared[0].empty() || !builder.choose.whether(producer.reduction || keeps_enough)) return false;
  group.stages.insert(group.stages.begin(), producer);
  group.shared = std::move(shared);
  return true;
}

/// Whether tasks can be made of the shared axes of `group` without the last. A batch of 1 has no axis, but counts
/// if the rows are symbolic, since a tile of the last axis would then be chosen blindly.
bool can_spare_last(const RowGroup& group) {
  const bool is_maps =
      std::ranges::none_of(group.stages, [](const Stage& stage) { return stage.reduction.has_value(); });
  const PrimExprs& indices = group.stages.back().indices;
  const Axes& shared = group.shared.back();
  const bool is_one_image = is_maps && !indices.empty() && indices[0].is_int(0) && !shared[0].extent.as_int();
  return shared.size() + (is_one_image ? 1 : 0) > kEnoughAxes;
}

}  // namespace

std::vector<RowGroup> group_by_rows(PlanBuilder& builder, const std::vector<Stage>& stages) {
  std::vector<RowGroup> groups;
  for (const Stage& stage : reversed(stages)) {
    if (groups.empty() || !try_to_prepend(builder, groups.back(), stage)) groups.push_back({{stage}, {stage.axes}});
  }
  for (RowGroup& group : groups) {
    if (group.stages.size() == 1) {
      group.shared.clear();
    } else if (can_spare_last(group) && group.shared.back().back().var == group.stages.back().axes.back().var) {
      // Vectors run along this axis, so it is better left whole.
      for (Axes& axes : group.shared) axes.pop_back();
    }
  }
  std::ranges::reverse(groups);
  return groups;
}

}  // namespace relaxc
