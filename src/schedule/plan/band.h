#pragma once

#include "schedule/plan/plan_builder.h"
#include "schedule/plan/row_groups.h"

namespace relaxc {

/// The part of an axis that matters to a tile of rows, such as the keys that causal attention lets them see.
struct Band {
  /// For each stage of the group, the axis, reduced or its own, of which it needs only that part. Some have none.
  std::vector<std::optional<Axis>> axes;
  PrimExpr begin;
  PrimExpr end;
};

/// A reduction ignores the points where the stage that it reads is guarded to give nothing, and a stage that only such
/// reductions read need not compute those. `tiles` are of the group's shared axes, and `is_private` tells which
/// outputs nothing outside the group reads.
std::optional<Band> find_band(Analyzer& analyzer, const RowGroup& group, const Stretches& tiles,
                              FunctionRef<bool(const Buffer&)> is_private);

}  // namespace relaxc
