#pragma once

#include "schedule/plan/plan_builder.h"

namespace relaxc {

/// Computes maps where they are used, wherever that repeats no real work, and makes a map that is the only user of a
/// reduction part of that reduction's stage.
void merge_stages(PlanBuilder& builder, Stages& found);

}  // namespace relaxc
