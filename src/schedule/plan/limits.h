#pragma once

#include "schedule/plan/plan_builder.h"

// A *limit* is data that a stage compares positions with, such as the length of one sequence of a batch. Once it has a
// name, the condition is index arithmetic, and loops can be narrowed to where it holds.

namespace relaxc {

/// The limit in the condition of the value of `stage`. Null if there is none.
PrimExpr limit_of(const Stage& stage);

/// Names the limits of `stages`, which are not flat, in `steps`. Those stay that vary within a tile of `axes`, which
/// has some for each stage, or that the stages compute themselves.
void name_limits(PlanBuilder& builder, std::vector<Stage>& stages, const std::vector<Axes>& axes,
                 const Stretches& tiles, Steps& steps);

/// Whether `stage` changes a slice of its output, and leaves the rest as it is.
bool updates_in_place(const Stage& stage);
/// The plan for one that does, which visits only the slice.
Steps plan_update(PlanBuilder& builder, const Stage& stage);

}  // namespace relaxc
