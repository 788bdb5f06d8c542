#include "codegen/llvm/index_facts.h"

#include <map>

#include "arith/analyzer.h"
#include "arith/build.h"
#include "support/containers.h"

namespace relaxc {

using enum PrimKind;

void IndexFacts::define(const PrimVar& var, const PrimExpr& value) {
  if (var->dtype != kInt64) return;
  Fact fact = variation_of(value);
  fact.bounds = bounds(value);
  facts_[var] = fact;
}

void IndexFacts::define_counter(const PrimVar& var, const PrimExpr& first, size_t depth) {
  facts_[var] = {.bounds = {bounds(first).min}, .depth = depth + 1};
}

void IndexFacts::define_unrolled(const PrimVar& var) { facts_[var] = {.is_unrolled = true, .is_constant = true}; }

Interval IndexFacts::bounds(const PrimExpr& expr) const {
  if (expr->dtype != kInt64) return {};
  const auto of = [&](size_t i) { return bounds(expr->operands[i]); };
  const auto unless_it_wraps = [](Interval exact) {
    return exact.min > -Interval::kInfinity && exact.max < Interval::kInfinity ? exact : Interval();
  };
  switch (expr->kind) {
    case kConst: return Interval::point(expr->value.integer);
    case kVar: {
      const Fact* const fact = find_in(facts_, expr);
      return fact ? fact->bounds : Interval();
    }
    case kAdd: return unless_it_wraps(of(0) + of(1));
    case kMul: return unless_it_wraps(of(0) * of(1));
    case kFloorDiv:
    case kFloorMod: {
      const Interval divisor = of(1);
      if (divisor.min <= 0) return {};
      return expr->kind == kFloorDiv ? floordiv(of(0), divisor) : floormod(Interval(), divisor);
    }
    case kMin:
    case kMax: {
      const Interval a = of(0);
      const Interval b = of(1);
      if (expr->kind == kMin) return {std::min(a.min, b.min), std::min(a.max, b.max)};
      return {std::max(a.min, b.min), std::max(a.max, b.max)};
    }
    default: return {};
  }
}

IndexFacts::Fact IndexFacts::variation_of(const PrimExpr& expr) const {
  Fact all{.is_constant = true};
  walk(expr, [&](const PrimExpr& e) {
    if (!e.is_var() && !e->buffer && e->kind != kCall) return;
    const Fact* const known = find_in(facts_, e);
    const Fact own = known ? *known : Fact{.depth = e.is_var() ? 0 : SIZE_MAX};
    all.depth = std::max(all.depth, own.depth);
    all.is_unrolled |= own.is_unrolled;
    all.is_constant &= own.is_constant;
  });
  return all;
}

PrimExprs IndexFacts::parts_of(const PrimExpr& offset) const {
  // A term that cancels would take its check with it, and one in int32 might have wrapped.
  const auto must_stay = [](const PrimExpr& e) { return e->kind == kCheck || e->kind == kCall || e->dtype == kInt32; };
  if (offset->dtype != kInt64 || offset->operands.empty() || any_node(offset, must_stay)) return {offset};
  const auto turn_of = [&](const PrimExpr& e) {
    const Fact fact = variation_of(e);
    return std::tuple(fact.is_constant, fact.is_unrolled && !fact.is_constant, fact.depth);
  };
  std::map<std::tuple<bool, bool, size_t>, PrimExpr> parts;
  try {
    const Polynomial polynomial = as_polynomial(offset);
    for (Polynomial::Term term : polynomial.terms()) {
      std::ranges::sort(term.atoms, {}, [&](const PrimExpr& atom) { return variation_of(atom).depth; });
      PrimExpr product = term.coefficient;
      for (const PrimExpr& atom : term.atoms) product = atom * product;
      PrimExpr& part = parts[turn_of(product)];
      part = part ? part + product : product;
    }
  } catch (const Polynomial::TooLarge&) {
    return {offset};
  }
  return mapped(parts, [](const auto& entry) { return entry.second; });
}

}  // namespace relaxc
