#include "schedule/row_groups.h"

#include <algorithm>

#include "arith/analyzer.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// The first axis is usually a batch, which may well be 1.
constexpr size_t kEnoughAxes = 2;

bool is_contraction(const Stage& stage) { return as_contraction(stage).has_value(); }

/// A contraction does if its rows are among `shared`, and it is one of a batch: weights are better swept over alone.
bool suits_tiles_of(const Stage& stage, const Axes& shared) {
  const std::optional<Contraction> product = as_contraction(stage);
  return !product ||
         (!product->batch.empty() && !product->rows.empty() && contains(vars_of(shared), product->rows.back().var));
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

bool try_to_prepend(RowGroup& group, const Stage& producer) {
  // A contraction is quickest alone, which maps that merely follow it do not make up for.
  if (is_contraction(producer) &&
      std::ranges::none_of(group.stages, [](const Stage& s) { return s.reduction.has_value(); }))
    return false;
  std::vector<Axes> shared(group.stages.size() + 1);
  for (size_t i = 0; i < group.shared[0].size(); ++i) {
    const std::optional<Axis> axis = counterpart(group, i, producer);
    if (!axis) continue;
    shared[0].push_back(*axis);
    for (size_t s = 0; s < group.stages.size(); ++s) shared[s + 1].push_back(group.shared[s][i]);
  }
  // Axes are worth giving up for a reduction. For a map that costs parallelism, and rows that a contraction needs.
  bool can_spare = shared[0].size() >= kEnoughAxes;
  for (size_t s = 0; s < group.stages.size(); ++s) can_spare &= suits_tiles_of(group.stages[s], shared[s + 1]);
  const bool keeps_enough = can_spare || shared[0].size() == group.shared[0].size();
  if (shared[0].empty() || !(producer.reduction || keeps_enough)) return false;
  group.stages.insert(group.stages.begin(), producer);
  group.shared = std::move(shared);
  return true;
}

}  // namespace

std::vector<RowGroup> group_by_rows(const std::vector<Stage>& stages) {
  std::vector<RowGroup> groups;
  for (const Stage& stage : reversed(stages)) {
    if (groups.empty() || !try_to_prepend(groups.back(), stage)) groups.push_back({{stage}, {stage.axes}});
  }
  for (RowGroup& group : groups) {
    if (group.stages.size() == 1) {
      group.shared.clear();
    } else if (const Axes& last = group.shared.back();
               last.size() > kEnoughAxes && last.back().var == group.stages.back().axes.back().var) {
      // Vectors run along this axis, so it is better left whole.
      for (Axes& axes : group.shared) axes.pop_back();
    }
  }
  std::ranges::reverse(groups);
  return groups;
}

}  // namespace relaxc
