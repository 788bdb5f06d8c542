#pragma once

#include <vector>

#include "schedule/plan/plan_builder.h"

namespace relaxc {

/// Consecutive stages that can be computed together a few rows at a time, because each needs only the same rows of
/// those before it. That is what keeps a softmax in cache, and attention from storing all its scores.
struct RowGroup {
  std::vector<Stage> stages;
  /// `shared[s][i]` is the axis of stage `s` that plays the part of the group's axis `i`. Empty for a lone stage.
  std::vector<Axes> shared;
};

/// Cuts `stages` into groups, keeping their order.
std::vector<RowGroup> group_by_rows(PlanBuilder& builder, const std::vector<Stage>& stages);

}  // namespace relaxc
