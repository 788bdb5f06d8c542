#include "schedule/emit/vectorize.h"

#include "arith/build.h"
#include "schedule/flat.h"
#include "support/containers.h"

namespace relaxc {
namespace {

using enum PrimKind;

bool may_divide_by_zero(const PrimExpr& e) {
  return is_division(e->kind) && !e->dtype.is_float() && e->operands[1].as_int().value_or(0) == 0;
}

PrimExpr both(const PrimExpr& mask, const PrimExpr& condition) {
  return mask ? logical_and(mask, condition) : condition;
}

/// `use` of `condition`. Each access that a condition masks has a copy of it, so a large one is named first: a chain of
/// them would otherwise grow exponentially.
PrimExpr shared(const PrimExpr& condition, FunctionRef<PrimExpr(const PrimExpr&)> use) {
  constexpr uint32_t kLargestCopied = 64;
  if (condition->size <= kLargestCopied) return use(condition);
  const PrimVar name = prim_var("mask", condition->dtype);
  return let(name, condition, use(name));
}

}  // namespace

Vectorizer::Vectorizer(Analyzer& analyzer, const PrimVar& var, const PrimExpr& first, int lanes, const PrimExpr& active)
    : analyzer_(analyzer),
      lane_(lanes == 1 ? prim_const(var->dtype, 0) : prim_var("lane", var->dtype)),
      position_{{var, cast(var->dtype, first) + lane_}},
      lanes_(lanes) {
  if (lanes == 1) return;
  analyzer.bind_range(lane_, 0, lanes);
  if (active) mask_ = ramp(prim_const(kInt32, 0), 1, lanes) < cast(kInt32, analyzer.simplify(minimum(active, lanes)));
}

PrimExpr Vectorizer::operator()(const PrimExpr& expr) {
  if (lanes_ == 1) return at(analyzer_, expr, position_);
  return broadcast(widen(substitute(expr, position_), mask_), lanes_);
}

Stmt Vectorizer::store(const Buffer& buffer, const PrimExprs& indices, const PrimExpr& value,
                       const PrimExpr& condition) {
  if (lanes_ == 1) {
    const Stmt write = relaxc::store(buffer, analyzer_.simplify(substitute(indices, position_)), (*this)(value));
    return condition ? if_stmt((*this)(condition), {write}) : write;
  }
  const PrimExpr mask = condition ? both(mask_, (*this)(condition)) : mask_;
  PrimExprs wide = widen_indices(substitute(indices, position_), mask);
  if (!access_dtype(buffer, wide, {}).is_vector()) wide.back() = ramp(wide.back(), 0, lanes_);
  return relaxc::store(buffer, std::move(wide), widen(substitute(value, position_), mask), mask);
}

bool Vectorizer::is_uniform(const PrimExpr& expr, const PrimExpr& mask) const {
  // Under a condition every lane may be off, and then even a uniform load or check must not happen.
  const bool is_guarded = mask != mask_;
  return !any_node(expr, [&](const PrimExpr& e) {
    return e == lane_ ||
           (is_guarded && ((e->buffer && !e->operands.empty()) || e->kind == kCheck || may_divide_by_zero(e)));
  });
}

PrimExprs Vectorizer::widen_indices(const PrimExprs& indices, const PrimExpr& mask) {
  return mapped(indices, [&](const PrimExpr& given) {
    const PrimExpr index = analyzer_.simplify(given);
    const std::optional<Analyzer::Linear> linear = analyzer_.as_linear(index, lane_);
    if (const PrimExpr pattern = linear ? PrimExpr() : as_pattern(index, mask)) return pattern;
    if (!linear || !is_uniform(linear->base, mask) || !is_uniform(linear->stride, mask)) return widen(index, mask);
    return linear->stride.is_int(0) ? linear->base : ramp(linear->base, linear->stride, lanes_);
  });
}

PrimExpr Vectorizer::as_pattern(const PrimExpr& index, const PrimExpr& mask) {
  if (index->dtype != kInt64) return {};
  const PrimExpr base = analyzer_.simplify(substitute(index, {{lane_, 0}}));
  const PrimExpr offsets = analyzer_.simplify(index - base);
  const auto varies = [&](const PrimExpr& e) { return e->buffer || e->kind == kCheck || (e.is_var() && e != lane_); };
  if (any_node(offsets, varies) || !is_speculable(offsets) || !is_uniform(base, mask)) return {};
  return exact_op(kAdd, {broadcast(base, lanes_), broadcast(widen(offsets, {}), lanes_)});
}

PrimExpr Vectorizer::as_narrow_comparison(const PrimExpr& expr, const PrimExpr& mask) {
  constexpr int64_t kFar = 1 << 24;
  const PrimExprs& sides = expr->operands;
  const size_t moving = uses_var(sides[0], lane_) ? 0 : 1;
  if (sides[0]->dtype != kInt64 || !is_uniform(sides[1 - moving], mask) || !is_speculable(sides[moving])) return {};
  const std::optional<Analyzer::Linear> linear = analyzer_.as_linear(sides[moving], lane_);
  const int64_t stride = linear ? linear->stride.as_int().value_or(0) : 0;
  if (!linear || stride == 0 || std::abs(stride) >= kFar / lanes_) return {};
  const PrimExpr& base = linear->base;
  const PrimExpr limit = minimum(maximum(sides[1 - moving], base - kFar), base + kFar) - base;
  PrimExprs narrow(2, ramp(prim_const(kInt32, 0), stride, lanes_));
  narrow[1 - moving] = cast(kInt32, limit);
  return binary(expr->kind, narrow[0], narrow[1]);
}

PrimExpr Vectorizer::widen(const PrimExpr& expr, const PrimExpr& mask) {
  if (expr == lane_) return ramp(prim_const(lane_->dtype, 0), 1, lanes_);
  if (is_uniform(expr, mask)) return expr;
  const PrimExprs& operands = expr->operands;
  switch (expr->kind) {
    case kLoad: {
      PrimExprs indices = widen_indices(operands, mask);
      if (access_dtype(expr->buffer, indices, {}).is_vector()) return load(expr->buffer, std::move(indices), mask);
      if (mask == mask_) return load(expr->buffer, std::move(indices));
      indices.back() = ramp(indices.back(), 0, lanes_);
      return load(expr->buffer, std::move(indices), mask);
    }
    case kIfThenElse: {
      const PrimExpr condition = widen(operands[0], mask);
      if (!condition->dtype.is_vector())
        return if_then_else(condition, widen(operands[1], mask), widen(operands[2], mask));
      return shared(condition, [&](const PrimExpr& holds) {
        return select(holds, widen(operands[1], both(mask, holds)), widen(operands[2], both(mask, logical_not(holds))));
      });
    }
    case kAnd:
    case kOr:
      return shared(broadcast(widen(operands[0], mask), lanes_), [&](const PrimExpr& first) {
        return binary(expr->kind, first,
                      widen(operands[1], both(mask, expr->kind == kAnd ? first : logical_not(first))));
      });
    default: break;
  }
  if (const PrimExpr narrow = is_comparison(expr->kind) ? as_narrow_comparison(expr, mask) : PrimExpr()) return narrow;
  PrimExprs wide = mapped(operands, [&](const PrimExpr& operand) { return widen(operand, mask); });
  if (mask && expr->kind == kCheck) wide[0] = logical_or(wide[0], logical_not(mask));
  if (mask && may_divide_by_zero(expr)) wide[1] = select(mask, wide[1], 1);
  return rebuild(expr, std::move(wide));
}

}  // namespace relaxc
