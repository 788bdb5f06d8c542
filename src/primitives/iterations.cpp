#include "primitives/iterations.h"

#include "arith/build.h"
#include "support/containers.h"

namespace relaxc::primitives {
namespace {

using enum PrimKind;

bool is_widening(const PrimExpr& expr) {
  return expr->kind == kCast && is_index_dtype(expr->dtype) && is_index_dtype(expr->operands[0]->dtype);
}

}  // namespace

void Iterations::fix(const ForStmt& loop) {
  analyzer_.bind_range(loop.var, loop.min, loop.extent);
  analyzer_.assume(loop.extent > 0);
}

void Iterations::vary(const PrimVar& var, const IndexRange& range) {
  ranges_[var] = range;
  analyzer_.bind_range(var, range.min, range.extent);
  analyzer_.assume(range.extent > 0);
}

bool Iterations::varies(const PrimExpr& expr) const {
  return any_node(expr, [&](const PrimExpr& e) { return e->kind == kLoad || ranges_.contains(e); });
}

Iterations::Ends Iterations::ends_of(const PrimExpr& index) {
  if (index->dtype.is_vector()) return {};
  if (!varies(index)) return {index, index};
  if (const IndexRange* range = find_in(ranges_, index)) {
    const Ends ends{ends_of(range->min).low, ends_of(range->min + range->extent - 1).high};
    return ends.low && ends.high ? ends : Ends();
  }
  if (is_widening(index)) {
    const Ends inner = ends_of(index->operands[0]);
    return inner.low ? Ends{cast(index->dtype, inner.low), cast(index->dtype, inner.high)} : inner;
  }
  if (index->kind == kFloorDiv || index->kind == kFloorMod) return ends_of_division(index);
  if (!contains(std::array{kAdd, kSub, kMul, kMin, kMax}, index->kind)) return {};
  const Ends a = ends_of(index->operands[0]);
  const Ends b = ends_of(index->operands[1]);
  if (!a.low || !b.low) return {};
  if (index->kind == kSub) return {a.low - b.high, a.high - b.low};
  if (index->kind != kMul) return {binary(index->kind, a.low, b.low), binary(index->kind, a.high, b.high)};
  if (varies(index->operands[0]) && varies(index->operands[1])) return {};
  const auto& [factor, other] = varies(index->operands[0]) ? std::pair(b.low, a) : std::pair(a.low, b);
  if (analyzer_.can_prove(factor >= 0)) return {other.low * factor, other.high * factor};
  return analyzer_.can_prove(factor <= 0) ? Ends{other.high * factor, other.low * factor} : Ends();
}

Iterations::Ends Iterations::ends_of_division(const PrimExpr& index) {
  const PrimExpr& divisor = index->operands[1];
  if (varies(divisor) || !analyzer_.can_prove(divisor > 0)) return {};
  const Ends a = ends_of(index->operands[0]);
  if (index->kind == kFloorDiv) return a.low ? Ends{floordiv(a.low, divisor), floordiv(a.high, divisor)} : a;
  if (a.low && analyzer_.can_prove_equal(floordiv(a.low, divisor), floordiv(a.high, divisor)))
    return {floormod(a.low, divisor), floormod(a.high, divisor)};
  return {prim_const(index->dtype, 0), divisor - 1};
}

bool Iterations::is_among(const PrimExpr& expr, const PrimExprs& known) const {
  if (!varies(expr) || std::ranges::any_of(known, [&](const PrimExpr& each) { return same_tree(each, expr); }))
    return true;
  return !expr.is_var() && expr->kind != kLoad &&
         std::ranges::all_of(expr->operands, [&](const PrimExpr& operand) { return is_among(operand, known); });
}

PrimExpr Iterations::leading_digit(const PrimExpr& sum, const PrimExprs& known) {
  struct Digit {
    PrimExpr atom;
    PrimExpr weight;
  };
  std::vector<Digit> digits;
  const Polynomial polynomial = as_polynomial(sum);
  for (const Polynomial::Term& term : polynomial.terms()) {
    Digit digit{{}, prim_const(sum->dtype, term.coefficient)};
    for (const PrimExpr& atom : term.atoms) {
      if (is_among(atom, known)) {
        digit.weight = digit.weight * atom;
      } else if (std::exchange(digit.atom, atom)) {
        return {};
      }
    }
    if (digit.atom) digits.push_back(digit);
  }
  for (const Digit& digit : digits) {
    PrimExpr rest = prim_const(sum->dtype, 0);
    for (const Digit& other : digits) rest = &other == &digit ? rest : rest + other.atom * other.weight;
    const PrimExpr step = analyzer_.can_prove(digit.weight < 0) ? -digit.weight : digit.weight;
    const Ends ends = ends_of(rest);
    // The second way sees what the predicate of an uneven split says.
    if ((ends.low && analyzer_.can_prove(ends.high - ends.low < step)) ||
        (analyzer_.can_prove(rest >= 0) && analyzer_.can_prove(rest < step))) {
      return digit.atom;
    }
  }
  return {};
}

PrimExpr Iterations::dividend(const PrimExpr& part, const PrimExprs& known) {
  if (is_widening(part)) return part->operands[0];
  if ((part->kind != kFloorDiv && part->kind != kFloorMod) || varies(part->operands[1])) return {};
  const PrimExpr other = binary(part->kind == kFloorDiv ? kFloorMod : kFloorDiv, part->operands[0], part->operands[1]);
  const auto is_other = [&](const PrimExpr& each) {
    return each->dtype == other->dtype && analyzer_.can_prove_equal(each, other);
  };
  const bool is_known =
      is_among(other, known) || is_among(analyzer_.simplify(other), known) || std::ranges::any_of(known, is_other);
  return is_known ? part->operands[0] : PrimExpr();
}

PrimVarSet Iterations::determined_by(const PrimExprs& indices) {
  PrimExprs known = indices;
  std::erase_if(known, [](const PrimExpr& index) {
    return !is_index_dtype(index->dtype) || any_node(index, [](const PrimExpr& e) { return e->kind == kLoad; });
  });
  for (const auto& [var, range] : ranges_) {
    if (range.extent.is_int(1)) known.push_back(var);
  }
  const auto learn_from = [&](const PrimExpr& fact) -> PrimExpr {
    if (fact->kind != kAdd && fact->kind != kSub && fact->kind != kMul) return dividend(fact, known);
    try {
      return leading_digit(fact, known);
    } catch (const Polynomial::TooLarge&) {
      return {};
    }
  };
  for (bool has_learnt = true; std::exchange(has_learnt, false);) {
    for (size_t i = 0; i < known.size(); ++i) {
      const PrimExpr fact = learn_from(PrimExpr(known[i]));
      if (!fact || is_among(fact, known)) continue;
      known.push_back(fact);
      has_learnt = true;
    }
  }
  std::erase_if(known, [&](const PrimExpr& fact) { return !ranges_.contains(fact); });
  return {known.begin(), known.end()};
}

}  // namespace relaxc::primitives
