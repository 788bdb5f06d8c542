#pragma once

#include <optional>

#include "analysis/stages/phases.h"
#include "schedule/plan/plan_builder.h"

namespace relaxc {

/// A plan in which each task takes a few rows through all the steps of `loop`, whose stages have been merged. Sharing
/// out each step would move the state between cores every few microseconds. Missing if the rows depend on each other,
/// or a step is large enough to be worth sharing.
std::optional<Steps> plan_rows_apart(PlanBuilder& builder, const Sequential& loop);

}  // namespace relaxc
