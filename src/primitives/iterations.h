#pragma once

#include <unordered_map>

#include "arith/analyzer.h"
#include "ir/stmt.h"

namespace relaxc::primitives {

/// Answers questions about indices while some variables run over their ranges, and all others stay fixed.
class Iterations {
 public:
  /// Says what is known of a variable that stays fixed.
  void fix(const ForStmt& loop);
  /// Outer ones come first.
  void vary(const PrimVar& var, const IndexRange& range);
  void vary(const ForStmt& loop) { vary(loop.var, {loop.min, loop.extent}); }
  Analyzer& analyzer() { return analyzer_; }

  bool varies(const PrimExpr& expr) const;
  /// Inclusive, and in terms of what stays fixed. Both are null if nothing is known.
  struct Ends {
    PrimExpr low;
    PrimExpr high;
  };
  Ends ends_of(const PrimExpr& index);
  /// The variables that are equal in any two iterations that agree on `indices`. From `f // 4` and `f % 4 * 8 + j`,
  /// where `j` is below 8, those are `f` and `j`.
  PrimVarSet determined_by(const PrimExprs& indices);

 private:
  Ends ends_of_division(const PrimExpr& index);
  bool is_among(const PrimExpr& expr, const PrimExprs& known) const;
  /// The atom of `sum` that counts for more than all others that are not `known` together. Null if there is none.
  PrimExpr leading_digit(const PrimExpr& sum, const PrimExprs& known);
  /// The dividend of `part`, if the other part of that division is `known`. Else null.
  PrimExpr dividend(const PrimExpr& part, const PrimExprs& known);

  Analyzer analyzer_;
  std::unordered_map<PrimVar, IndexRange> ranges_;
};

}  // namespace relaxc::primitives
