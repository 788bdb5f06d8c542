#pragma once

#include <optional>
#include <vector>

#include "arith/prim_expr.h"

namespace relaxc {

/// A sum of products of *atoms* with integer coefficients, in one canonical order. An atom is any integer expression
/// that is not itself a sum or a product: a variable, a quotient, a minimum, a load.
class Polynomial {
 public:
  struct Term {
    int64_t coefficient;
    /// Sorted. Empty for the constant term.
    PrimExprs atoms;
  };

  /// Thrown when a coefficient overflows or the terms grow too many. Callers then give up on simplifying.
  struct TooLarge {};

  Polynomial(int64_t constant = 0);
  explicit Polynomial(Term term);
  static Polynomial atom(PrimExpr atom) { return Polynomial(Term{1, {std::move(atom)}}); }

  /// Highest degree first, so the constant comes last. No coefficient is zero.
  const std::vector<Term>& terms() const { return terms_; }
  bool is_zero() const { return terms_.empty(); }
  std::optional<int64_t> as_constant() const;
  int64_t constant_term() const;
  /// The atom, if this is exactly one.
  PrimExpr as_atom() const;
  /// The greatest common divisor of the coefficients.
  int64_t content() const;

  /// The terms that `divisor` divides exactly, each divided by it.
  Polynomial quotient_by(const Term& divisor) const;

  PrimExpr to_expr(DType dtype) const;

  friend Polynomial operator+(const Polynomial& a, const Polynomial& b);
  friend Polynomial operator*(const Polynomial& a, const Polynomial& b);
  friend Polynomial operator-(const Polynomial& a, const Polynomial& b) { return a + b * Polynomial(-1); }

 private:
  void canonicalize();

  std::vector<Term> terms_;
};

}  // namespace relaxc
