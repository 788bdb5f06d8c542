#include "schedule/plan/codes.h"

#include <bit>

#include "analysis/stages/stage.h"
#include "arith/build.h"

namespace relaxc {
namespace {

using enum PrimKind;

constexpr int kMostBits = 16;

int bits_of(const PrimExpr& expr) {
  const int64_t mask = expr->kind == kBitAnd ? expr->operands[1].as_int().value_or(0) : 0;
  const int masked = mask > 0 ? std::bit_width(static_cast<uint64_t>(mask)) : INT_MAX;
  return expr->dtype.is_bool() ? INT_MAX : std::min<int>(expr->dtype.bits, masked);
}

/// What is known of a value on the way from a code to its factor.
struct Decoding {
  Affine affine;
  /// While it is an integer.
  int64_t least;
  int64_t greatest;
};

std::optional<Decoding> decoding_of(const PrimExpr& expr, const CodedFactor& factor) {
  const auto spanning = [](DType dtype) {
    return Decoding{{}, Scalar::lowest(dtype).integer, Scalar::highest(dtype).integer};
  };
  if (expr == factor.hole) {
    if (!expr->dtype.is_integer()) return std::nullopt;
    return factor.bits < expr->dtype.bits ? Decoding{{}, 0, (1 << factor.bits) - 1} : spanning(expr->dtype);
  }
  const PrimKind kind = plain_form(expr->kind);
  if (kind != kCast && kind != kSub && kind != kMul && (kind != kAdd || expr->dtype != kFloat32)) return std::nullopt;
  const size_t side = uses_var(expr->operands[0], factor.hole) ? 0 : 1;
  std::optional<Decoding> found = decoding_of(expr->operands[side], factor);
  if (!found || found->affine.offset) return std::nullopt;
  auto& [zero, scale, offset] = found->affine;
  const PrimExpr other = kind == kCast ? PrimExpr() : expr->operands[1 - side];
  if (kind == kAdd) offset = other;
  if (kind == kMul) scale = scale ? scale * other : other;
  if (kind == kSub) {
    if (side == 1 || scale) return std::nullopt;
    const PrimExpr narrow = unwidened(other);
    if (narrow->kind != kConst || !narrow->value.is_zero())
      zero = zero ? zero + cast(kFloat32, other) : cast(kFloat32, other);
    if (expr->dtype.is_integer()) {
      const std::optional<int64_t> known = narrow.as_int();
      if (known ? std::bit_width(static_cast<uint64_t>(*known)) > kMostBits : narrow->dtype.bits > kMostBits)
        return std::nullopt;
      found->least -= known.value_or(spanning(narrow->dtype).greatest);
      found->greatest -= known.value_or(spanning(narrow->dtype).least);
    }
  }
  if (expr->dtype == kFloat32) return found;
  const bool is_exact = expr->dtype.is_integer() && kind != kMul && expr->operands[side]->dtype.is_integer() &&
                        found->least >= spanning(expr->dtype).least &&
                        found->greatest <= spanning(expr->dtype).greatest;
  return is_exact ? found : std::nullopt;
}

}  // namespace

std::optional<CodedFactor> find_code(const PrimExpr& factor, const PrimVar& term) {
  const auto varies = [&](const PrimExpr& e) { return uses_var(e, term); };
  PrimExpr code;
  // A code may be looked up in a table, so this goes on into an index that is data.
  const auto search = [&](const auto& self, const PrimExpr& e) -> void {
    if (!has_load(e)) return;
    if (bits_of(e) <= (code ? bits_of(code) : kMostBits)) {
      const PrimVar hole = prim_var("code", e->dtype);
      if (!varies(rewrite(factor, [&](const PrimExpr& part) { return same_tree(part, e) ? hole : part; }))) code = e;
    }
    const auto next = std::ranges::find_if(e->operands, varies);
    if (next != e->operands.end()) self(self, *next);
  };
  if (varies(factor)) search(search, factor);
  if (!code) return std::nullopt;
  const PrimVar hole = prim_var("code", code->dtype);
  return CodedFactor{code, bits_of(code), hole,
                     rewrite(factor, [&](const PrimExpr& part) { return same_tree(part, code) ? hole : part; })};
}

Planes planes_of(const CodedFactor& factor) {
  constexpr int kLowBits = 4;
  const Planes whole{factor.code, factor.bits};
  const int high_bits = factor.bits - kLowBits;
  if ((high_bits != 1 && high_bits != 2) || factor.code->kind != kBitAnd ||
      !factor.code->operands[1].is_int((1 << factor.bits) - 1) || factor.code->operands[0]->kind != kBitOr)
    return whole;
  const PrimExpr& low = factor.code->operands[0]->operands[0];
  const PrimExpr& raised = factor.code->operands[0]->operands[1];
  const bool is_split = bits_of(low->kind == kCast ? low->operands[0] : low) <= kLowBits &&
                        raised->kind == kShiftLeft && raised->operands[1].is_int(kLowBits);
  return is_split ? Planes{low, kLowBits, raised->operands[0], high_bits} : whole;
}

std::optional<Affine> as_affine(const CodedFactor& factor) {
  const std::optional<Decoding> found = decoding_of(factor.decoded, factor);
  return found && factor.decoded->dtype == kFloat32 ? std::optional(found->affine) : std::nullopt;
}

PrimExpr unwidened(const PrimExpr& expr) {
  if (expr->kind != kCast) return expr;
  const PrimExpr inner = unwidened(expr->operands[0]);
  const DType from = inner->dtype;
  const DType to = expr->dtype;
  const bool keeps_value =
      to.is_float() ? !from.is_bool() : from.is_integer() && (to.is_signed() || from.is_unsigned());
  return from.bits < to.bits && keeps_value ? inner : expr;
}

PrimExpr as_byte(const PrimExpr& factor) {
  PrimExpr narrow = unwidened(factor);
  if (narrow->dtype == kInt8 || narrow->dtype == kUInt8) return narrow;
  const PrimExpr inside =
      narrow->kind == kIfThenElse && narrow->operands[2].is_int(0) ? as_byte(narrow->operands[1]) : PrimExpr();
  return inside ? if_then_else(narrow->operands[0], inside, 0) : inside;
}

}  // namespace relaxc
