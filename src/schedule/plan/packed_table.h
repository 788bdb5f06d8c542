#pragma once

#include "schedule/plan/panels.h"

namespace relaxc {

/// The way back from `flat`, which holds `factor` in `layout`. Missing unless `factor` runs through every bit of one
/// matrix, and that `is_table`.
std::optional<PackedTable> as_packed_table(PlanBuilder& builder, const PanelLayout& layout, const PrimExpr& factor,
                                           const Buffer& flat);

}  // namespace relaxc
