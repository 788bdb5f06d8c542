#pragma once

#include "arith/analyzer.h"
#include "ir/stmt.h"

namespace relaxc {

/// Evaluates scalar expressions at `lanes` consecutive values of one variable at once.
///
/// An access whose last index is linear in the variable becomes a ramp, one whose lanes lie at constant offsets a
/// *pattern*, which is a scalar plus those, and any other a gather. Lanes that are masked
/// off, or that a condition leaves out, neither read memory nor fail.
class Vectorizer {
 public:
  /// `var` takes the values from `first` on. Only the first `active` lanes count, unless that is null; at least one
  /// does.
  Vectorizer(Analyzer& analyzer, const PrimVar& var, const PrimExpr& first, int lanes, const PrimExpr& active = {});

  /// A vector, unless there is one lane.
  PrimExpr operator()(const PrimExpr& expr);
  /// Only in the lanes where `condition` holds, if there is one.
  Stmt store(const Buffer& buffer, const PrimExprs& indices, const PrimExpr& value, const PrimExpr& condition = {});
  /// Stands for the number of the lane, in expressions that are handed to this.
  const PrimExpr& lane() const { return lane_; }
  int lanes() const { return lanes_; }
  /// Null if every lane counts.
  const PrimExpr& mask() const { return mask_; }

 private:
  /// Stays scalar if it is the same in every lane. `mask` is null, `mask_`, or narrowed by conditions.
  PrimExpr widen(const PrimExpr& expr, const PrimExpr& mask);
  PrimExprs widen_indices(const PrimExprs& indices, const PrimExpr& mask);
  /// Each is null if it does not apply.
  PrimExpr as_pattern(const PrimExpr& index, const PrimExpr& mask);
  /// A comparison of positions in int32, of which a vector holds as many as it does floats.
  PrimExpr as_narrow_comparison(const PrimExpr& expr, const PrimExpr& mask);
  bool is_uniform(const PrimExpr& expr, const PrimExpr& mask) const;

  Analyzer& analyzer_;
  PrimVar lane_;
  Substitution position_;
  int lanes_;
  PrimExpr mask_;
};

}  // namespace relaxc
