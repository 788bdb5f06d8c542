#pragma once

#include "schedule/plan/plan_builder.h"

// A factor of a sum of products is cut into *panels* a few vectors wide, each laid out so that the reduction reads it
// from start to end.

namespace relaxc {

/// As [batch..., panel, depth..., column in the panel].
struct PanelLayout {
  Axes batch;
  Axis columns;
  Axes depth;
  int width;
  /// Along the last of `depth`.
  Packing packing = {};

  /// A map that makes the panels of `factor`, with zeros past its last column. Its output is not flat.
  Stage making(PlanBuilder& builder, const PrimExpr& factor) const;
  /// Has that run while compiling, and returns its flat output. Null if it cannot be.
  Buffer pack(PlanBuilder& builder, const PrimExpr& factor) const;
  /// The element with the factor, from `flat`, which holds what `making` gives.
  PrimExpr reading(PlanBuilder& builder, const Buffer& flat) const;
};

/// A flat contraction, and how it is to be tiled.
struct Product {
  /// How it finds its right factor.
  enum class Source : uint8_t {
    /// As the kernel was given it, so each task makes the panels that it needs.
    kPlain,
    /// In panels that are likely to be in cache, because they are small or the kernel has just made them.
    kPanels,
    /// In panels made at compile time, which have to be fetched from memory.
    kWeights,
  };

  Stage stage;
  Contraction roles;
  TileShape tile;
  Source source;
  std::optional<Multiplication> multiplication = {};
};

/// The vector registers that a tile takes. For floats, LLVM wants two spare ones for broadcasts, or it spills a sum.
struct TileNeeds {
  int for_each_sum = 1;
  int for_each_vector = 1;
  int spare = 2;
};

TileShape choose_tile(PlanBuilder& builder, const Stage& stage, const TileNeeds& needs = {});
PanelLayout layout_of(const Product& product);

/// `stage` with its reduced axes in the order in which the operand that most outputs depend on lies in memory.
Stage in_memory_order(PlanBuilder& builder, Stage stage);

/// `plain`, reading panels that are made at compile time. Missing unless its right factor allows that.
std::optional<Product> with_packed_weights(PlanBuilder& builder, const Product& plain);
/// `plain`, reading panels that all threads make in `steps`.
Product with_shared_panels(PlanBuilder& builder, const Product& plain, Steps& steps);
/// The plan for the part of `PanelLayout::making` that makes one panel, with a flat output.
Steps plan_panel(PlanBuilder& builder, const Stage& copy);

}  // namespace relaxc
