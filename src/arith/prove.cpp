// Bounds and proofs. Everything is reduced to "this polynomial is at least zero", which is shown by intervals where
// they suffice, and otherwise by replacing one atom at a time with a symbolic bound of it.

#include <algorithm>

#include "arith/analyzer.h"
#include "support/cancellation.h"
#include "support/containers.h"

namespace relaxc {
namespace {

using enum PrimKind;

constexpr int kProofSteps = 120;
constexpr int kProofDepth = 16;

Interval interval_of_dtype(DType dtype) {
  if (dtype.is_float() || dtype.bits == 64 || dtype.is_void()) return {dtype.is_unsigned() ? 0 : -Interval::kInfinity};
  if (is_index_dtype(dtype)) return {};
  return {Scalar::lowest(dtype.element()).integer, Scalar::highest(dtype.element()).integer};
}

/// `same_tree`, but quick to say no. A model leaves a fact or two for each layer, and most are about other atoms.
bool are_same(const PrimExpr& a, const PrimExpr& b) {
  return a->size == b->size && a->serial == b->serial && same_tree(a, b);
}

bool mentions_any(const Polynomial& polynomial, const PrimExprs& atoms) {
  const auto is_among = [&](const PrimExpr& atom) {
    return std::ranges::any_of(atoms, [&](const PrimExpr& other) { return are_same(atom, other); });
  };
  return std::ranges::any_of(polynomial.terms(),
                             [&](const Polynomial::Term& term) { return std::ranges::any_of(term.atoms, is_among); });
}

/// What `fact >= 0` says about `atom`, if it has the form `k * atom + c`.
Interval implied_by(const Polynomial& fact, const PrimExpr& atom) {
  if (fact.is_zero() || fact.terms().size() > 2) return {};
  const Polynomial::Term& term = fact.terms().front();
  if (term.atoms.size() != 1 || !are_same(term.atoms[0], atom)) return {};
  const int64_t constant = fact.constant_term();
  if (fact.terms().size() != (constant == 0 ? 1 : 2)) return {};
  if (term.coefficient > 0) return {Interval::point(-floor_quotient(constant, term.coefficient)).min};
  return {-Interval::kInfinity, Interval::point(floor_quotient(constant, -term.coefficient)).max};
}

class DepthGuard {
 public:
  explicit DepthGuard(int& depth) : depth_(++depth) {}
  DepthGuard(const DepthGuard&) = delete;
  DepthGuard& operator=(const DepthGuard&) = delete;
  ~DepthGuard() { --depth_; }

 private:
  int& depth_;
};

}  // namespace

Interval Analyzer::interval_of(const Polynomial& polynomial) {
  Interval sum = Interval::point(0);
  for (const Polynomial::Term& term : polynomial.terms()) {
    Interval product = Interval::point(term.coefficient);
    for (const PrimExpr& atom : term.atoms) product = product * interval_of_atom(atom);
    sum = sum + product;
  }
  return sum;
}

Interval Analyzer::interval_of_atom(const PrimExpr& atom) {
  const auto operand = [&](size_t i) { return interval_of(as_polynomial(atom->operands[i])); };
  const auto structural = [&]() -> Interval {
    if (atom.is_var()) {
      const Range* range = find_in(ranges_, atom);
      return range ? range->constant : Interval{};
    }
    if (!is_index_dtype(atom->dtype)) return {};
    switch (atom->kind) {
      case kFloorDiv: return floordiv(operand(0), operand(1));
      case kFloorMod: return floormod(operand(0), operand(1));
      case kMin:
      case kMax: {
        const Interval a = operand(0);
        const Interval b = operand(1);
        if (atom->kind == kMin) return {std::min(a.min, b.min), std::min(a.max, b.max)};
        return {std::max(a.min, b.min), std::max(a.max, b.max)};
      }
      case kSelect:
      case kIfThenElse: return hull(operand(1), operand(2));
      case kCheck: return operand(1);
      case kCast: {
        if (atom->operands[0]->dtype.is_float()) return {};
        const Interval source = operand(0);
        const bool fits =
            source.min > Scalar::lowest(atom->dtype).integer + 1 && source.max < Scalar::highest(atom->dtype).integer;
        return fits ? source : Interval{};
      }
      default: return {};
    }
  };
  Interval known = intersect(interval_of_dtype(atom->dtype), structural());
  for (const Polynomial& fact : facts_) known = intersect(known, implied_by(fact, atom));
  return known;
}

bool Analyzer::is_nonnegative(const Polynomial& polynomial) {
  if (proof_depth_ == 0) budget_ = kProofSteps;
  return search(polynomial, 0);
}

bool Analyzer::is_below(const Polynomial& a, const Polynomial& limit) {
  return is_nonnegative(a) && is_nonnegative(limit - a - Polynomial(1));
}

/// Facts before `first_fact` have been used or passed over on this path.
bool Analyzer::search(const Polynomial& polynomial, size_t first_fact) {
  if (const std::optional<int64_t> constant = polynomial.as_constant()) return *constant >= 0;
  const Interval known = interval_of(polynomial);
  if (known.min >= 0) return true;
  if (known.max < 0 || budget_-- <= 0 || proof_depth_ >= kProofDepth) return false;
  const DepthGuard guard(proof_depth_);
  stop_if_asked();

  // Dividing out the common factor rounds the constant down, which tightens the claim for free.
  const Polynomial variable_part = polynomial - Polynomial(polynomial.constant_term());
  if (const int64_t factor = variable_part.content(); factor > 1) {
    const Polynomial constant = floor_quotient(polynomial.constant_term(), factor);
    return search(variable_part.quotient_by({factor, {}}) + constant, first_fact);
  }

  // Outermost first: compound atoms, then the variables whose ranges may mention the others.
  PrimExprs atoms;
  for (const Polynomial::Term& term : polynomial.terms()) append(atoms, term.atoms);
  const auto priority = [&](const PrimExpr& atom) {
    const Range* range = find_in(ranges_, atom);
    PrimExprs vars;
    collect_vars(atom, vars);
    size_t order = range ? range->order : 0;
    for (const PrimVar& var : vars) order = std::max(order, ranges_.contains(var) ? ranges_.at(var).order : 0);
    return std::pair(order, atom->size);
  };
  const PrimExpr outermost = *std::ranges::max_element(atoms, {}, priority);

  std::vector<size_t> relevant;
  for (size_t i = first_fact; i < facts_.size(); ++i) {
    if (!mentions_any(facts_[i], atoms)) continue;
    relevant.push_back(i);
    if (interval_of(polynomial - facts_[i]).min >= 0) return true;
  }
  if (eliminate(polynomial, outermost, first_fact)) return true;
  return std::ranges::any_of(relevant, [&](size_t i) { return search(polynomial - facts_[i], i + 1); });
}

bool Analyzer::eliminate(const Polynomial& polynomial, const PrimExpr& atom, size_t first_fact) {
  const Polynomial factor = polynomial.quotient_by({1, {atom}});
  const Polynomial rest = polynomial - factor * Polynomial::atom(atom);
  const auto holds_at = [&](const Polynomial& value) { return search(factor * value + rest, first_fact); };
  const auto operand = [&](size_t i) { return as_polynomial(atom->operands[i]); };
  const bool is_exact = is_index_dtype(atom->dtype);

  if (is_exact && atom->kind == kCheck) return holds_at(operand(1));
  if (is_exact && (atom->kind == kSelect || atom->kind == kIfThenElse)) {
    return holds_at(operand(1)) && holds_at(operand(2));
  }
  const bool grows = search(factor, first_fact);
  const bool is_monotonic = grows || search(Polynomial() - factor, first_fact);
  if (is_exact && (atom->kind == kMin || atom->kind == kMax)) {
    const bool either_is_a_bound = is_monotonic && grows == (atom->kind == kMax);
    return either_is_a_bound ? holds_at(operand(0)) || holds_at(operand(1))
                             : holds_at(operand(0)) && holds_at(operand(1));
  }
  if (!is_monotonic) return false;

  if (const Range* range = find_in(ranges_, atom)) {
    const std::optional<Polynomial> end = grows ? range->min : range->max;
    if (end && holds_at(*end)) return true;
  }
  if (is_exact && (atom->kind == kFloorDiv || atom->kind == kFloorMod) && search(operand(1), first_fact)) {
    const Polynomial x = operand(0);
    const Polynomial d = operand(1);
    if (atom->kind == kFloorMod) {
      if (grows) return holds_at(0);
      return holds_at(d - Polynomial(1)) || (search(x, first_fact) && holds_at(x));
    }
    // d * (x // d) lies between x - (d - 1) and x. Scaled by d, an integer is at least zero once it is above -d.
    const Polynomial scaled = grows ? x - d + Polynomial(1) : x;
    if (search(factor * scaled + rest * d + d - Polynomial(1), first_fact)) return true;
  }
  const Interval known = interval_of_atom(atom);
  const int64_t end = grows ? known.min : known.max;
  return end != Interval::kInfinity && end != -Interval::kInfinity && holds_at(end);
}

}  // namespace relaxc
