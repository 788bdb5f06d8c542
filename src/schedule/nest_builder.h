#pragma once

#include <string>

#include "arith/analyzer.h"
#include "schedule/stage.h"
#include "schedule/vectorize.h"
#include "target/target.h"

namespace relaxc {

/// The loop transformations that schedules are made of. They work on flat stages, and tell the analyzer about each loop
/// that they make, so that indices simplify.
class NestBuilder {
 public:
  explicit NestBuilder(const Target& target) : target(target) {}

  /// No loop is made for a constant extent of 0 or 1.
  Body loop(const std::string& name, const PrimExpr& extent, FunctionRef<Body(const PrimExpr& index)> body,
            LoopKind kind = LoopKind::kSerial);
  /// Nested loops over `axes`; `body` is given the value of each.
  Body loops(const Axes& axes, FunctionRef<Body(const Substitution&)> body, LoopKind kind = LoopKind::kSerial);
  /// Covers `axis` with whole vectors, and then a masked one if it may be needed.
  Body vector_loop(const Axis& axis, int lanes, FunctionRef<Body(Vectorizer&)> body, LoopKind kind = LoopKind::kSerial);
  /// An `if`, or only the side that `condition` is known to choose.
  Body choose(const PrimExpr& condition, FunctionRef<Body()> if_true, FunctionRef<Body()> if_false);
  /// Tests the conditions in `expr` that do not depend on `var` or on data, and gives `body` what is left of `expr` in
  /// each case. That takes padding and concatenation out of inner loops.
  Body branches(const PrimExpr& expr, const PrimVar& var, FunctionRef<Body(const PrimExpr&)> body);

  /// A stretch of an axis.
  struct Tile {
    PrimExpr first;
    PrimExpr count;
  };
  /// One parallel loop over all the tiles of `axes`, the last axis varying fastest.
  Body parallel_tiles(const Axes& axes, const PrimExprs& sizes, FunctionRef<Body(const std::vector<Tile>&)> body);

  /// `value` itself if it is a variable or a constant, else a variable that is bound to it at the end of `body`.
  PrimExpr name(const std::string& hint, const PrimExpr& value, Body& body);
  /// The same for `max(value, 1)`, but proofs know no more than that it is positive, which keeps them short.
  PrimExpr positive(const std::string& hint, const PrimExpr& value, Body& body);
  /// `expr` with `values` substituted, and its indices simplified.
  PrimExpr at(const PrimExpr& expr, const Substitution& values);
  Stage at(const Stage& stage, const Substitution& values);
  Stmt store_at(const Stage& stage, const Substitution& values);

  /// The part of `stage` in the given tiles of `axes`. An axis whose tile has one element disappears.
  Stage restricted(const Stage& stage, const Axes& axes, const std::vector<Tile>& tiles);
  /// One axis that runs through all of `axes`; their values are added to `values`.
  Axis fused(const Axes& axes, Substitution& values);
  /// `stage` with neighbouring axes fused wherever no index then needs a division.
  Stage coalesced(Stage stage);

  /// `stage` with each axis that its term divides by a constant split in two, as for the groups of a convolution.
  Stage with_groups_split(Stage stage);

  /// Whether every load in `expr` either ignores `var` or steps through consecutive elements with it.
  bool is_contiguous(const PrimExpr& expr, const PrimVar& var);

  const Target& target;
  Analyzer analyzer;
};

}  // namespace relaxc
