#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "arith/interval.h"
#include "arith/polynomial.h"
#include "arith/prim_expr.h"

namespace relaxc {

/// Simplifies, bounds and proves things about index and shape arithmetic, given what it was told about variables.
///
/// Sums and products of signed integers of 32 and 64 bits are taken to be exact. Their wrapping forms, and every other
/// dtype, are left as they are. "Cannot prove" never means "false".
class Analyzer {
 public:
  /// `var` takes values from `min` up to, but not including, `min + extent`.
  void bind_range(const PrimVar& var, const PrimExpr& min, const PrimExpr& extent);
  /// `var` equals `value`. It is not replaced, but proofs see through it.
  void bind(const PrimVar& var, const PrimExpr& value);
  /// `condition` holds from now on.
  void assume(const PrimExpr& condition);
  /// These are extents of something that exists, so none is negative.
  void assume_extents(const PrimExprs& extents);

  /// Assumes a condition for as long as it lives.
  class Assumption {
   public:
    Assumption(Analyzer& analyzer, const PrimExpr& condition);
    Assumption(const Assumption&) = delete;
    Assumption& operator=(const Assumption&) = delete;
    ~Assumption() { analyzer_.facts_.resize(facts_before_); }

   private:
    Analyzer& analyzer_;
    size_t facts_before_;
  };

  /// The canonical form: expressions that are equal as polynomials give the same tree.
  PrimExpr simplify(const PrimExpr& expr);
  PrimExprs simplify(const PrimExprs& exprs);
  bool can_prove(const PrimExpr& condition);
  bool can_prove_equal(const PrimExpr& a, const PrimExpr& b);
  bool can_prove_equal(const PrimExprs& a, const PrimExprs& b);
  bool can_prove_different(const PrimExpr& a, const PrimExpr& b);
  bool can_prove_divisible(const PrimExpr& a, const PrimExpr& divisor);
  Interval bounds(const PrimExpr& expr);

  /// `base + var * stride`, where neither part mentions `var`.
  struct Linear {
    PrimExpr base;
    PrimExpr stride;
  };
  std::optional<Linear> as_linear(const PrimExpr& expr, const PrimVar& var);

 private:
  /// Inclusive ends; either may be missing.
  struct Range {
    std::optional<Polynomial> min;
    std::optional<Polynomial> max;
    Interval constant;
    /// A range mentions only variables of a lower order.
    size_t order = 0;
  };

  // simplify.cpp
  PrimExpr simplify_node(const PrimExpr& expr);
  PrimExpr simplify_comparison(const PrimExpr& expr);
  PrimExpr simplify_logical(const PrimExpr& expr);
  PrimExpr simplify_conditional(const PrimExpr& expr);
  Polynomial expand(const PrimExpr& expr);
  Polynomial expand_extremum(const PrimExpr& expr);
  Polynomial expand_division(const PrimExpr& expr);
  Polynomial quotient(const Polynomial& a, const Polynomial& divisor, DType dtype);
  Polynomial remainder(const Polynomial& a, const Polynomial& divisor, DType dtype);
  Polynomial recombine(Polynomial sum);

  // prove.cpp
  Interval interval_of(const Polynomial& polynomial);
  Interval interval_of_atom(const PrimExpr& atom);
  bool is_nonnegative(const Polynomial& polynomial);
  bool search(const Polynomial& polynomial, size_t first_fact);
  bool eliminate(const Polynomial& polynomial, const PrimExpr& atom, size_t first_fact);
  bool is_below(const Polynomial& a, const Polynomial& limit);

  std::unordered_map<PrimVar, Range> ranges_;
  size_t next_order_ = 0;
  /// Each is at least zero.
  std::vector<Polynomial> facts_;
  /// Steps left to the proof under way, and how deep it is.
  int budget_ = 0;
  int proof_depth_ = 0;
};

/// Whether the analyzer treats `dtype` as exact integers.
constexpr bool is_index_dtype(DType dtype) { return dtype == kInt64 || dtype == kInt32; }

/// `expr` as a polynomial, with no simplification of its atoms. May throw `Polynomial::TooLarge`.
Polynomial as_polynomial(const PrimExpr& expr);

}  // namespace relaxc
