#include "arith/polynomial.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "arith/build.h"
#include "support/containers.h"

namespace relaxc {
namespace {

constexpr size_t kMaxTerms = 256;
constexpr size_t kMaxDegree = 32;

bool precedes(const PrimExpr& a, const PrimExpr& b) { return compare(a, b) < 0; }

bool term_precedes(const Polynomial::Term& a, const Polynomial::Term& b) {
  if (a.atoms.size() != b.atoms.size()) return a.atoms.size() > b.atoms.size();
  return std::lexicographical_compare(a.atoms.begin(), a.atoms.end(), b.atoms.begin(), b.atoms.end(), precedes);
}

/// Keeps coefficients where they can be negated.
int64_t narrowed(__int128 value) {
  if (value > INT64_MAX || value < -INT64_MAX) throw Polynomial::TooLarge();
  return static_cast<int64_t>(value);
}

}  // namespace

Polynomial::Polynomial(int64_t constant) : Polynomial(Term{constant, {}}) {}

Polynomial::Polynomial(Term term) {
  if (narrowed(term.coefficient) != 0) terms_.push_back(std::move(term));
}

std::optional<int64_t> Polynomial::as_constant() const {
  if (!is_zero() && !terms_.front().atoms.empty()) return std::nullopt;
  return constant_term();
}

int64_t Polynomial::constant_term() const {
  return !is_zero() && terms_.back().atoms.empty() ? terms_.back().coefficient : 0;
}

PrimExpr Polynomial::as_atom() const {
  const bool is_atom = terms_.size() == 1 && terms_[0].coefficient == 1 && terms_[0].atoms.size() == 1;
  return is_atom ? terms_[0].atoms[0] : PrimExpr();
}

int64_t Polynomial::content() const {
  int64_t divisor = 0;
  for (const Term& term : terms_) divisor = std::gcd(divisor, term.coefficient);
  return divisor;
}

Polynomial Polynomial::quotient_by(const Term& divisor) const {
  Polynomial quotient;
  for (const Term& term : terms_) {
    if (term.coefficient % divisor.coefficient != 0) continue;
    PrimExprs rest;
    std::set_difference(term.atoms.begin(), term.atoms.end(), divisor.atoms.begin(), divisor.atoms.end(),
                        std::back_inserter(rest), precedes);
    if (rest.size() + divisor.atoms.size() != term.atoms.size()) continue;
    quotient.terms_.push_back({term.coefficient / divisor.coefficient, std::move(rest)});
  }
  quotient.canonicalize();
  return quotient;
}

PrimExpr Polynomial::to_expr(DType dtype) const {
  const auto magnitude = [&](const Term& term, int64_t sign) {
    const int64_t coefficient = term.coefficient * sign;
    if (Scalar::of(dtype, coefficient).integer != coefficient) throw TooLarge();
    if (term.atoms.empty()) return prim_const(dtype, coefficient);
    PrimExpr result = cast(dtype, term.atoms.front());
    for (const PrimExpr& atom : term.atoms | std::views::drop(1)) result = result * cast(dtype, atom);
    return coefficient == 1 ? result : result * coefficient;
  };
  // Starting with a positive term gives `n - m` instead of `m * -1 + n`.
  const auto first = std::ranges::find_if(terms_, [](const Term& term) { return term.coefficient > 0; });
  PrimExpr sum = first == terms_.end() ? PrimExpr() : magnitude(*first, 1);
  for (auto term = terms_.begin(); term != terms_.end(); ++term) {
    if (term == first) continue;
    if (!sum) {
      sum = magnitude(*term, 1);
    } else {
      sum = term->coefficient > 0 ? sum + magnitude(*term, 1) : sum - magnitude(*term, -1);
    }
  }
  return sum ? sum : prim_const(dtype, 0);
}

void Polynomial::canonicalize() {
  if (terms_.size() < 2) return;
  std::sort(terms_.begin(), terms_.end(), term_precedes);
  std::vector<Term> merged;
  merged.reserve(terms_.size());
  for (Term& term : terms_) {
    if (!merged.empty() && same_trees(merged.back().atoms, term.atoms)) {
      merged.back().coefficient = narrowed(__int128{merged.back().coefficient} + term.coefficient);
    } else {
      merged.push_back(std::move(term));
    }
  }
  std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
  if (merged.size() > kMaxTerms) throw TooLarge();
  terms_ = std::move(merged);
}

Polynomial operator+(const Polynomial& a, const Polynomial& b) {
  Polynomial sum;
  sum.terms_.reserve(a.terms_.size() + b.terms_.size());
  auto x = a.terms_.begin();
  for (const Polynomial::Term& y : b.terms_) {
    for (; x != a.terms_.end() && term_precedes(*x, y); ++x) sum.terms_.push_back(*x);
    const int64_t own = x != a.terms_.end() && same_trees(x->atoms, y.atoms) ? (x++)->coefficient : 0;
    if (const int64_t total = narrowed(__int128{own} + y.coefficient)) sum.terms_.push_back({total, y.atoms});
  }
  sum.terms_.insert(sum.terms_.end(), x, a.terms_.end());
  if (sum.terms_.size() > kMaxTerms) throw Polynomial::TooLarge();
  return sum;
}

Polynomial operator*(const Polynomial& a, const Polynomial& b) {
  Polynomial result;
  if (const int64_t factor = b.as_constant().value_or(0)) {
    result = a;
    for (Polynomial::Term& term : result.terms_) term.coefficient = narrowed(__int128{term.coefficient} * factor);
    return result;
  }
  result.terms_.reserve(a.terms_.size() * b.terms_.size());
  for (const Polynomial::Term& x : a.terms_) {
    for (const Polynomial::Term& y : b.terms_) {
      PrimExprs atoms;
      std::merge(x.atoms.begin(), x.atoms.end(), y.atoms.begin(), y.atoms.end(), std::back_inserter(atoms), precedes);
      if (atoms.size() > kMaxDegree) throw Polynomial::TooLarge();
      result.terms_.push_back({narrowed(__int128{x.coefficient} * y.coefficient), std::move(atoms)});
    }
  }
  result.canonicalize();
  return result;
}

}  // namespace relaxc
