#pragma once

#include "schedule/plan/plan_builder.h"

namespace relaxc {

/// The plan for stages that have been merged.
Steps plan_stages(PlanBuilder& builder, const Stages& found);

}  // namespace relaxc
