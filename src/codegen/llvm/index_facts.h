#pragma once

#include <unordered_map>

#include "arith/interval.h"
#include "arith/prim_expr.h"

namespace relaxc {

/// What is plain to see about a kernel's integer variables: their bounds, and in which loop they change. Index
/// arithmetic that is emitted with this in mind leaves LLVM much less to work out.
class IndexFacts {
 public:
  void define(const PrimVar& var, const PrimExpr& value);
  /// `var` counts up from `first`, in a loop inside `depth` others.
  void define_counter(const PrimVar& var, const PrimExpr& first, size_t depth);
  /// `var` is a constant in each copy of an unrolled loop.
  void define_unrolled(const PrimVar& var);

  /// They hold even if a sum or a product wraps.
  Interval bounds(const PrimExpr& expr) const;
  /// Parts that add up to `offset`, from the one that changes least often to the constant. Neighbouring accesses then
  /// share all but their last parts, and each part can be hoisted as it stands.
  PrimExprs parts_of(const PrimExpr& offset) const;

 private:
  struct Fact {
    Interval bounds;
    size_t depth = 0;
    bool is_unrolled = false;
    bool is_constant = false;
  };

  /// Without its bounds.
  Fact variation_of(const PrimExpr& expr) const;

  std::unordered_map<PrimVar, Fact> facts_;
};

}  // namespace relaxc
