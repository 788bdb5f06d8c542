// The canonical form. Sums and products become polynomials; what remains are rules for the atoms.

#include <numeric>

#include "arith/analyzer.h"
#include "arith/build.h"
#include "support/containers.h"

namespace relaxc {
namespace {

using enum PrimKind;

/// `a` as `whole * divisor + rest`, taking out the multiples that can be seen.
struct Split {
  Polynomial whole;
  Polynomial rest;
};

Split split(const Polynomial& a, const Polynomial& divisor) {
  Polynomial whole = a.quotient_by(divisor.terms().front());
  if (const std::optional<int64_t> step = divisor.as_constant(); step && *step > 0) {
    whole = whole + Polynomial(floor_quotient(a.constant_term(), *step) - whole.constant_term());
  }
  Polynomial rest = a - whole * divisor;
  if (!divisor.as_constant() && rest.terms().size() >= a.terms().size()) return {{}, a};
  return {std::move(whole), std::move(rest)};
}

/// The factors that a positive constant `divisor` shares with the coefficients of `a`, largest first.
std::vector<int64_t> shared_factors(const Polynomial& a, const Polynomial& divisor) {
  std::vector<int64_t> factors;
  const int64_t step = divisor.as_constant().value_or(0);
  if (step <= 0) return factors;
  for (const Polynomial::Term& term : a.terms()) {
    const int64_t factor = std::gcd(term.coefficient, step);
    if (factor > 1 && !term.atoms.empty() && !contains(factors, factor)) factors.push_back(factor);
  }
  std::sort(factors.rbegin(), factors.rend());
  return factors;
}

Polynomial operation(PrimKind kind, const Polynomial& a, const Polynomial& b, DType dtype) {
  return as_polynomial(binary(kind, a.to_expr(dtype), b.to_expr(dtype)));
}

size_t count_divisions(const Polynomial& polynomial) {
  size_t count = 0;
  for (const Polynomial::Term& term : polynomial.terms()) {
    for (const PrimExpr& atom : term.atoms) count += is_division(atom->kind) ? 1 : 0;
  }
  return count;
}

bool is_exact_comparison(const PrimExpr& e) { return is_comparison(e->kind) && is_index_dtype(e->operands[0]->dtype); }

}  // namespace

PrimExpr Analyzer::simplify_node(const PrimExpr& expr) {
  if (is_index_dtype(expr->dtype)) return recombine(expand(expr)).to_expr(expr->dtype);
  if (is_exact_comparison(expr)) return simplify_comparison(expr);
  if (expr->dtype == kBool && expr->kind >= kAnd && expr->kind <= kNot) return simplify_logical(expr);
  if (expr->kind == kSelect || expr->kind == kIfThenElse) return simplify_conditional(expr);
  if (expr->kind == kLet || expr->kind == kCall) return expr;
  return rebuild(expr, simplify(expr->operands));
}

PrimExpr Analyzer::simplify_comparison(const PrimExpr& expr) {
  const DType dtype = expr->operands[0]->dtype;
  const Polynomial a = recombine(expand(expr->operands[0]));
  const Polynomial b = recombine(expand(expr->operands[1]));
  const Polynomial excess = recombine(a - b);
  const auto at_least = [&](int64_t n) { return is_nonnegative(excess - Polynomial(n)); };
  const auto at_most = [&](int64_t n) { return is_nonnegative(Polynomial(n) - excess); };
  switch (expr->kind) {
    case kEq:
    case kNe: {
      const int64_t step = (excess - Polynomial(excess.constant_term())).content();
      const bool skips_zero = step > 1 && excess.constant_term() % step != 0;
      if (skips_zero || at_least(1) || at_most(-1)) return prim_bool(expr->kind == kNe);
      if (at_least(0) && at_most(0)) return prim_bool(expr->kind == kEq);
      break;
    }
    case kLt:
    case kGe:
      if (at_most(-1)) return prim_bool(expr->kind == kLt);
      if (at_least(0)) return prim_bool(expr->kind == kGe);
      break;
    default:
      if (at_most(0)) return prim_bool(expr->kind == kLe);
      if (at_least(1)) return prim_bool(expr->kind == kGt);
  }
  return binary(expr->kind, a.to_expr(dtype), b.to_expr(dtype));
}

PrimExpr Analyzer::simplify_logical(const PrimExpr& expr) {
  const PrimExpr first = simplify(expr->operands[0]);
  if (expr->kind == kNot) return first->kind == kNot ? first->operands[0] : logical_not(first);
  const Assumption undecided(*this, expr->kind == kAnd ? first : logical_not(first));
  const PrimExpr second = simplify(expr->operands[1]);
  return same_tree(first, second) ? first : binary(expr->kind, first, second);
}

PrimExpr Analyzer::simplify_conditional(const PrimExpr& expr) {
  const PrimExpr condition = simplify(expr->operands[0]);
  if (condition->kind == kConst) return simplify(expr->operands[condition.is_int(0) ? 2 : 1]);
  // Both sides of a select may be evaluated, so a load in one must stay in range whatever the condition is.
  const bool may_assume =
      expr->kind == kIfThenElse || !any_node(expr, [](const PrimExpr& e) { return e->buffer || is_division(e->kind); });
  const auto side = [&](const PrimExpr& known, const PrimExpr& value) {
    const Assumption assumption(*this, may_assume ? known : prim_bool(true));
    return simplify(value);
  };
  const PrimExpr then_value = side(condition, expr->operands[1]);
  PrimExpr else_value = side(logical_not(condition), expr->operands[2]);
  if (same_tree(then_value, else_value)) return else_value;
  if (condition->kind == kEq && is_exact_comparison(condition) && expr->kind == kSelect) {
    const PrimExprs& sides = condition->operands;
    if (same_trees(sides, {then_value, else_value}) || same_trees(sides, {else_value, then_value})) return else_value;
  }
  const bool else_side_covers_both =
      may_assume && expr->kind == kSelect && same_tree(then_value, side(condition, else_value));
  return else_side_covers_both ? else_value : rebuild(expr, {condition, then_value, else_value});
}

Polynomial Analyzer::expand(const PrimExpr& expr) {
  if (expr->kind == kConst || !is_index_dtype(expr->dtype)) return as_polynomial(expr);
  const PrimExprs& operands = expr->operands;
  switch (expr->kind) {
    case kVar: {
      const Interval known = interval_of_atom(expr);
      return known.is_point() ? Polynomial(known.min) : Polynomial::atom(expr);
    }
    case kAdd: return expand(operands[0]) + expand(operands[1]);
    case kSub: return expand(operands[0]) - expand(operands[1]);
    case kMul: return expand(operands[0]) * expand(operands[1]);
    case kDiv:
    case kMod:
    case kFloorDiv:
    case kFloorMod: return expand_division(expr);
    case kMin:
    case kMax: return expand_extremum(expr);
    case kAbs: {
      const Polynomial value = expand(operands[0]);
      return is_nonnegative(value) ? value : as_polynomial(rebuild(expr, {value.to_expr(expr->dtype)}));
    }
    case kSelect:
    case kIfThenElse: return as_polynomial(simplify_conditional(expr));
    case kCast:
      if (operands[0]->dtype == kInt32) return expand(operands[0]);
      return as_polynomial(rebuild(expr, simplify(operands)));
    case kLet:
    case kCall: return Polynomial::atom(expr);
    default: return as_polynomial(rebuild(expr, simplify(operands)));
  }
}

Polynomial Analyzer::expand_extremum(const PrimExpr& expr) {
  Polynomial a = recombine(expand(expr->operands[0]));
  Polynomial b = recombine(expand(expr->operands[1]));
  if (is_nonnegative(b - a)) return expr->kind == kMin ? a : b;
  if (is_nonnegative(a - b)) return expr->kind == kMin ? b : a;
  const bool in_order = b.as_constant() || (!a.as_constant() && compare(a.to_expr(kInt64), b.to_expr(kInt64)) < 0);
  if (!in_order) std::swap(a, b);
  // max(max(x, c) + k, d) is max(x + k, c + k, d), so that clamps in a row stay one.
  const Polynomial shift(a.constant_term());
  if (const PrimExpr inner = (a - shift).as_atom(); inner && inner->kind == expr->kind && b.as_constant()) {
    if (inner->dtype == expr->dtype && inner->operands[1].as_int()) {
      const auto shifted = [&](size_t i) { return (as_polynomial(inner->operands[i]) + shift).to_expr(expr->dtype); };
      return expand(binary(expr->kind, shifted(0), binary(expr->kind, shifted(1), b.to_expr(expr->dtype))));
    }
  }
  return operation(expr->kind, a, b, expr->dtype);
}

Polynomial Analyzer::expand_division(const PrimExpr& expr) {
  const Polynomial a = recombine(expand(expr->operands[0]));
  const Polynomial divisor = recombine(expand(expr->operands[1]));
  const bool floors = expr->kind == kFloorDiv || expr->kind == kFloorMod;
  if (divisor.is_zero() || !(floors || (is_nonnegative(a) && is_nonnegative(divisor)))) {
    return operation(expr->kind, a, divisor, expr->dtype);
  }
  const bool wants_quotient = expr->kind == kFloorDiv || expr->kind == kDiv;
  return wants_quotient ? quotient(a, divisor, expr->dtype) : remainder(a, divisor, expr->dtype);
}

Polynomial Analyzer::quotient(const Polynomial& a, const Polynomial& divisor, DType dtype) {
  const auto [whole, rest] = split(a, divisor);
  if (rest.is_zero() || is_below(rest, divisor)) return whole;
  // (g*x + y) // (g*d) is x // d when 0 <= y < g.
  for (const int64_t factor : shared_factors(rest, divisor)) {
    const auto [high, low] = split(rest, factor);
    if (is_below(low, factor)) return whole + quotient(high, divisor.constant_term() / factor, dtype);
  }
  // (x // c + k) // d is (x + k*c) // (c*d) for a positive d.
  const Polynomial shift(rest.constant_term());
  if (const PrimExpr inner = (rest - shift).as_atom(); inner && inner->kind == kFloorDiv && is_nonnegative(divisor)) {
    const Polynomial first = as_polynomial(inner->operands[1]);
    const Polynomial both = first * divisor;
    if (!both.is_zero() && (shift.is_zero() || first.as_constant()))
      return whole + quotient(as_polynomial(inner->operands[0]) + shift * first, both, dtype);
  }
  return whole + operation(kFloorDiv, rest, divisor, dtype);
}

Polynomial Analyzer::remainder(const Polynomial& a, const Polynomial& divisor, DType dtype) {
  Polynomial rest = split(a, divisor).rest;
  if (rest.is_zero() || is_below(rest, divisor)) return rest;
  // (g*x + y) % (g*d) is g * (x % d) + y when 0 <= y < g.
  for (const int64_t factor : shared_factors(rest, divisor)) {
    const auto [high, low] = split(rest, factor);
    if (is_below(low, factor)) return remainder(high, divisor.constant_term() / factor, dtype) * factor + low;
  }
  // (x % (c*d)) % d is x % d.
  if (const PrimExpr inner = rest.as_atom(); inner && inner->kind == kFloorMod) {
    const bool is_multiple = split(as_polynomial(inner->operands[1]), divisor).rest.is_zero();
    if (is_multiple) return remainder(as_polynomial(inner->operands[0]), divisor, dtype);
  }
  return operation(kFloorMod, rest, divisor, dtype);
}

/// Undoes splits such as `x // d * d + x % d`, by writing a remainder as `x - x // d * d` wherever that cancels.
Polynomial Analyzer::recombine(Polynomial sum) {
  const auto step = [&] {
    const size_t before = count_divisions(sum);
    if (before < 2) return false;
    for (const Polynomial::Term& term : sum.terms()) {
      for (const PrimExpr& atom : term.atoms) {
        if (atom->kind != kFloorMod || !is_index_dtype(atom->dtype) || atom->operands[1].is_int(0)) continue;
        const Polynomial x = as_polynomial(atom->operands[0]);
        const Polynomial d = as_polynomial(atom->operands[1]);
        if (d.is_zero()) continue;
        const Polynomial change = x - quotient(x, d, atom->dtype) * d - Polynomial::atom(atom);
        Polynomial candidate = sum + sum.quotient_by({1, {atom}}) * change;
        if (count_divisions(candidate) >= before) continue;
        sum = std::move(candidate);
        return true;
      }
    }
    return false;
  };
  while (step()) {
  }
  return sum;
}

}  // namespace relaxc
