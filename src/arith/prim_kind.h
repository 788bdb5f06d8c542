#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "support/dtype.h"

namespace relaxc {

// clang-format off
enum class PrimKind : uint8_t {
  // Forms with a payload or a layout of their own; `PrimExprNode` describes them.
  kConst, kString, kVar, kLoad, kCall, kLet, kRamp, kBroadcast, kCast, kReinterpret, kSelect, kIfThenElse, kCheck,
  kPrefetch,
  // `kDiv` and `kMod` truncate on integers. On int32 and int64 these are index arithmetic, which does not overflow.
  kAdd, kSub, kMul, kDiv, kMod, kFloorDiv, kFloorMod, kMin, kMax, kAbs,
  kEq, kNe, kLt, kLe, kGt, kGe, kAnd, kOr, kNot,
  kBitAnd, kBitOr, kBitXor, kBitNot, kShiftLeft, kShiftRight, kPopcount, kClz,
  // Arithmetic on integer data, which may overflow. The analyzer does not look into it.
  kWrappingAdd, kWrappingSub, kWrappingMul,
  // Each int32 operand is a *word* of narrower integers, the first lowest. The result is the sum of their products.
  // `kDotS16High` takes the high byte of each half of its second operand, and `kDotS16Low` both bytes of its low half. `kDotPairs` gives a word of two int16: the
  // sums of each pair of the products of `kDotU8S8`, saturated. `kAddHalves` adds two such words, and each half wraps.
  kDotU8S8, kDotS8S8, kDotU8U8, kDotS16S16, kDotS16High, kDotS16Low, kDotPairs, kAddHalves,
  // `kRound` sends ties away from zero, `kNearbyint` to even.
  kFloor, kCeil, kTrunc, kRound, kNearbyint,
  kExp, kExp2, kExp10, kLog, kLog2, kLog10, kLog1p, kSqrt, kRsqrt, kErf, kSigmoid,
  kSin, kCos, kTan, kAsin, kAcos, kAtan, kSinh, kCosh, kTanh, kAsinh, kAcosh, kAtanh,
  kPow, kAtan2, kFmod, kHypot, kCopysign, kNextafter,
  kIsNan, kIsInf, kIsFinite,
  // Combine the lanes of a vector, in any order.
  kReduceAdd, kReduceMul, kReduceMin, kReduceMax,
};
// clang-format on

/// What parsers, printers and builders need to know about an operation that is applied to operands alone.
struct PrimOp {
  /// The dtypes that the operands, which all have the same one, may have.
  enum class Domain : uint8_t { kAny, kFloat, kBits, kBool, kWord };
  enum class Result : uint8_t { kSame, kBool, kElement };

  PrimKind kind;
  /// As a function in a script: `exp` is `T.exp`.
  std::string_view name;
  int arity;
  Domain domain;
  Result result = Result::kSame;
  /// The Python operator, if there is one, and how tightly it binds.
  std::string_view symbol = {};
  int precedence = 0;
};

/// The operations from `kAdd` on.
std::span<const PrimOp> prim_ops();
constexpr bool is_prim_op(PrimKind kind) { return kind >= PrimKind::kAdd; }
const PrimOp& prim_op(PrimKind kind);

constexpr bool is_comparison(PrimKind kind) { return kind >= PrimKind::kEq && kind <= PrimKind::kGe; }
/// Whether the operation costs many times an addition.
constexpr bool is_transcendental(PrimKind kind) { return kind >= PrimKind::kExp && kind <= PrimKind::kHypot; }
constexpr bool is_division(PrimKind kind) { return kind >= PrimKind::kDiv && kind <= PrimKind::kFloorMod; }
constexpr bool is_lane_reduction(PrimKind kind) { return kind >= PrimKind::kReduceAdd; }
constexpr bool is_wrapping(PrimKind kind) { return kind >= PrimKind::kWrappingAdd && kind <= PrimKind::kWrappingMul; }
constexpr bool is_dot(PrimKind kind) { return kind >= PrimKind::kDotU8S8 && kind <= PrimKind::kDotPairs; }
/// Whether scripts find the operation in the unstable namespace.
constexpr bool is_unstable(PrimKind kind) {
  return is_lane_reduction(kind) || is_wrapping(kind) || is_dot(kind) || kind == PrimKind::kAddHalves;
}

/// What the words of a dot product hold.
struct DotOperands {
  DType a;
  DType b;

  int depth() const { return kInt32.bits / a.bits; }
  bool operator==(const DotOperands&) const = default;
};
DotOperands operands_of_dot(PrimKind dot);

/// The form for data of a sum, a difference or a product, and back. Any other kind stays as it is.
PrimKind wrapping_form(PrimKind kind);
PrimKind plain_form(PrimKind kind);

}  // namespace relaxc
