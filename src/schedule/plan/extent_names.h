#pragma once

#include "analysis/stages/stage.h"
#include "arith/analyzer.h"

namespace relaxc {

/// Gives a variable to each division in a kernel's extents. Strided convolutions leave those in heights and widths,
/// where they would swamp every index.
class ExtentNames {
 public:
  explicit ExtentNames(Analyzer& analyzer) : analyzer_(analyzer) {}

  /// Returns what binds the new variables.
  Body name_divisions_in(const PrimExprs& extents);
  size_t size() const { return names_.size(); }
  /// For the end of a scope, which began when there were `count`.
  void forget_from(size_t count) { names_.resize(count); }

  /// Lets proofs see what the variables stand for, which makes those that fail slower.
  void reveal();

  /// The same, in terms of the variables.
  PrimExpr operator()(const PrimExpr& expr) const;
  PrimExprs operator()(const PrimExprs& exprs) const;
  Axes operator()(Axes axes) const;
  Stage operator()(const Stage& stage) const;

 private:
  Analyzer& analyzer_;
  /// Each value is in terms of the variables before it.
  std::vector<std::pair<PrimVar, PrimExpr>> names_;
};

}  // namespace relaxc
