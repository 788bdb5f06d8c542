#include "arith/analyzer.h"

#include "arith/build.h"
#include "support/containers.h"

namespace relaxc {
namespace {

using enum PrimKind;

/// The comparison that holds exactly when `kind` does not, on integers.
PrimKind opposite(PrimKind kind) {
  switch (kind) {
    case kEq: return kNe;
    case kNe: return kEq;
    case kLt: return kGe;
    case kLe: return kGt;
    case kGt: return kLe;
    default: return kLt;
  }
}

/// Adds what follows from `condition` being `truth`, as polynomials that are at least zero.
void gather_facts(const PrimExpr& condition, bool truth, std::vector<Polynomial>& facts) {
  const PrimExprs& operands = condition->operands;
  if (condition->kind == kNot) return gather_facts(operands[0], !truth, facts);
  if (condition->kind == (truth ? kAnd : kOr)) {
    gather_facts(operands[0], truth, facts);
    return gather_facts(operands[1], truth, facts);
  }
  if (!is_comparison(condition->kind) || !is_index_dtype(operands[0]->dtype)) return;
  const Polynomial excess = as_polynomial(operands[0]) - as_polynomial(operands[1]);
  const PrimKind kind = truth ? condition->kind : opposite(condition->kind);
  if (kind == kGe || kind == kEq) facts.push_back(excess);
  if (kind == kLe || kind == kEq) facts.push_back(Polynomial() - excess);
  if (kind == kGt) facts.push_back(excess - Polynomial(1));
  if (kind == kLt) facts.push_back(Polynomial(-1) - excess);
}

/// Runs an analysis that may meet numbers too large for it.
template <class Fn, class Result>
Result or_give_up(Fn&& analysis, Result fallback) {
  try {
    return analysis();
  } catch (const Polynomial::TooLarge&) {
    return fallback;
  }
}

}  // namespace

Polynomial as_polynomial(const PrimExpr& expr) {
  if (const std::optional<int64_t> value = expr.as_int()) return *value;
  if (!is_index_dtype(expr->dtype)) return Polynomial::atom(expr);
  const PrimExprs& operands = expr->operands;
  switch (expr->kind) {
    case kAdd: return as_polynomial(operands[0]) + as_polynomial(operands[1]);
    case kSub: return as_polynomial(operands[0]) - as_polynomial(operands[1]);
    case kMul: return as_polynomial(operands[0]) * as_polynomial(operands[1]);
    case kCast: return operands[0]->dtype == kInt32 ? as_polynomial(operands[0]) : Polynomial::atom(expr);
    default: return Polynomial::atom(expr);
  }
}

void Analyzer::bind_range(const PrimVar& var, const PrimExpr& min, const PrimExpr& extent) {
  ranges_.erase(var);
  if (!is_index_dtype(min->dtype) || !is_index_dtype(extent->dtype)) return;
  ranges_[var] = or_give_up(
      [&] {
        const Polynomial low = expand(min);
        const Polynomial high = low + expand(extent) - Polynomial(1);
        return Range{low, high, {interval_of(low).min, interval_of(high).max}, ++next_order_};
      },
      Range{});
}

void Analyzer::bind(const PrimVar& var, const PrimExpr& value) { bind_range(var, value, 1); }

void Analyzer::assume(const PrimExpr& condition) {
  try {
    gather_facts(simplify(condition), true, facts_);
  } catch (const Polynomial::TooLarge&) {  // NOLINT(bugprone-empty-catch): knowing less is always safe.
  }
}

void Analyzer::assume_extents(const PrimExprs& extents) {
  for (const PrimExpr& extent : extents) {
    if (!extent.is_var()) continue;
    Range& range = ranges_[extent];
    range.constant = intersect(range.constant, {0, Interval::kInfinity});
    if (!range.min) range.min = Polynomial();
  }
  for (const PrimExpr& extent : extents) {
    if (extent->operands.empty()) continue;
    // As `assume`, but with no attempt to prove it first.
    const Polynomial fact = or_give_up([&] { return recombine(expand(extent)); }, Polynomial());
    if (!fact.as_constant() && or_give_up([&] { return interval_of(fact).min < 0; }, false)) facts_.push_back(fact);
  }
}

Analyzer::Assumption::Assumption(Analyzer& analyzer, const PrimExpr& condition)
    : analyzer_(analyzer), facts_before_(analyzer.facts_.size()) {
  analyzer.assume(condition);
}

PrimExpr Analyzer::simplify(const PrimExpr& expr) {
  if (expr->kind == kConst || (expr.is_var() && facts_.empty() && !ranges_.contains(expr))) return expr;
  // Multiplying out a product of sums can make far more of it.
  constexpr uint32_t kLargestExpansion = 400;
  const PrimExpr simple = or_give_up([&] { return simplify_node(expr); }, expr);
  return simple->size > std::max(expr->size, kLargestExpansion) ? expr : simple;
}

PrimExprs Analyzer::simplify(const PrimExprs& exprs) {
  return mapped(exprs, [&](const PrimExpr& expr) { return simplify(expr); });
}

bool Analyzer::can_prove(const PrimExpr& condition) {
  const PrimKind kind = condition->kind;
  if (!is_comparison(kind) || kind == kNe || !is_index_dtype(condition->operands[0]->dtype))
    return simplify(condition).is_int(1);
  // `simplify` would first try to refute it, and a proof that fails takes long.
  const auto holds = [&] {
    const auto side = [&](size_t i) { return recombine(expand(condition->operands[i])); };
    const Polynomial excess = recombine(side(0) - side(1));
    const Polynomial margin(kind == kLt || kind == kGt ? 1 : 0);
    return (kind == kLt || kind == kLe || is_nonnegative(excess - margin)) &&
           (kind == kGt || kind == kGe || is_nonnegative(Polynomial() - excess - margin));
  };
  return or_give_up(holds, false);
}

bool Analyzer::can_prove_equal(const PrimExpr& a, const PrimExpr& b) {
  if (same_tree(a, b)) return true;
  if (a.as_int() && b.as_int()) return a.as_int() == b.as_int();
  return is_index_dtype(a->dtype) && is_index_dtype(b->dtype) && can_prove(eq(a, b));
}

bool Analyzer::can_prove_equal(const PrimExprs& a, const PrimExprs& b) {
  return std::ranges::equal(a, b, [&](const PrimExpr& x, const PrimExpr& y) { return can_prove_equal(x, y); });
}

bool Analyzer::can_prove_different(const PrimExpr& a, const PrimExpr& b) { return a != b && can_prove(ne(a, b)); }

bool Analyzer::can_prove_divisible(const PrimExpr& a, const PrimExpr& divisor) {
  return simplify(floormod(a, divisor)).is_int(0);
}

Interval Analyzer::bounds(const PrimExpr& expr) {
  return or_give_up([&] { return interval_of(expand(expr)); }, Interval{});
}

std::optional<Analyzer::Linear> Analyzer::as_linear(const PrimExpr& expr, const PrimVar& var) {
  if (!uses_var(expr, var)) return Linear{expr, prim_const(expr->dtype, 0)};
  if (!is_index_dtype(expr->dtype)) return std::nullopt;
  return or_give_up(
      [&]() -> std::optional<Linear> {
        const Polynomial whole = expand(expr);
        const Polynomial stride = whole.quotient_by({1, {var}});
        Linear parts{(whole - stride * Polynomial::atom(var)).to_expr(expr->dtype), stride.to_expr(expr->dtype)};
        if (uses_var(parts.base, var) || uses_var(parts.stride, var)) return std::nullopt;
        return parts;
      },
      std::optional<Linear>());
}

}  // namespace relaxc
