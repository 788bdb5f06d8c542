#pragma once

#include "schedule/nest_builder.h"

// The right operand of a contraction is cut into *panels* a few vectors wide, each laid out so that the reduction reads
// it from start to end. Every stage here is flat, and a contraction.

namespace relaxc {

/// The accumulators that a contraction keeps in registers. A panel is as wide.
struct TileShape {
  int rows;
  int vectors;
  int lanes;

  int width() const { return vectors * lanes; }
};
TileShape choose_tile(const Target& target, const Stage& stage);

/// `stage` with its reduced axes in the order in which the left operand lies in memory.
Stage in_memory_order(NestBuilder& builder, Stage stage);

/// The element of a panel at `column`, which is zero past the end of the operand `right`.
PrimExpr panel_element(NestBuilder& builder, const Stage& stage, const PrimExpr& right, const PrimExpr& column);

/// A map that makes all the panels. Its axes are the batch, the panel, the reduced axes and the column in the panel.
Stage panels_of(NestBuilder& builder, const Stage& stage);

/// `stage`, taking its right operand from `flat`, which holds what `panels_of` gives.
Stage reading_panels(NestBuilder& builder, const Stage& stage, const Buffer& flat);

}  // namespace relaxc
