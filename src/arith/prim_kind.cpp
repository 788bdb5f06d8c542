#include "arith/prim_kind.h"

#include "support/error.h"

namespace relaxc {
namespace {

using enum PrimKind;
using Domain = PrimOp::Domain;
using Result = PrimOp::Result;

constexpr PrimOp kPrimOps[] = {
    {kAdd, "add", 2, Domain::kAny, Result::kSame, "+", 9},
    {kSub, "subtract", 2, Domain::kAny, Result::kSame, "-", 9},
    {kMul, "multiply", 2, Domain::kAny, Result::kSame, "*", 10},
    {kDiv, "truncdiv", 2, Domain::kAny, Result::kSame, "/", 10},
    {kMod, "truncmod", 2, Domain::kAny},
    {kFloorDiv, "floordiv", 2, Domain::kAny, Result::kSame, "//", 10},
    {kFloorMod, "floormod", 2, Domain::kAny, Result::kSame, "%", 10},
    {kMin, "min", 2, Domain::kAny},
    {kMax, "max", 2, Domain::kAny},
    {kAbs, "abs", 1, Domain::kAny},
    {kEq, "EQ", 2, Domain::kAny, Result::kBool, "==", 4},
    {kNe, "NE", 2, Domain::kAny, Result::kBool, "!=", 4},
    {kLt, "LT", 2, Domain::kAny, Result::kBool, "<", 4},
    {kLe, "LE", 2, Domain::kAny, Result::kBool, "<=", 4},
    {kGt, "GT", 2, Domain::kAny, Result::kBool, ">", 4},
    {kGe, "GE", 2, Domain::kAny, Result::kBool, ">=", 4},
    {kAnd, "And", 2, Domain::kBool, Result::kSame, "and", 2},
    {kOr, "Or", 2, Domain::kBool, Result::kSame, "or", 1},
    {kNot, "Not", 1, Domain::kBool, Result::kSame, "not ", 3},
    {kBitAnd, "bitwise_and", 2, Domain::kBits, Result::kSame, "&", 7},
    {kBitOr, "bitwise_or", 2, Domain::kBits, Result::kSame, "|", 5},
    {kBitXor, "bitwise_xor", 2, Domain::kBits, Result::kSame, "^", 6},
    {kBitNot, "bitwise_not", 1, Domain::kBits, Result::kSame, "~", 11},
    {kShiftLeft, "shift_left", 2, Domain::kBits, Result::kSame, "<<", 8},
    {kShiftRight, "shift_right", 2, Domain::kBits, Result::kSame, ">>", 8},
    {kPopcount, "popcount", 1, Domain::kBits},
    {kClz, "clz", 1, Domain::kBits},
    {kWrappingAdd, "wrapping_add", 2, Domain::kBits},
    {kWrappingSub, "wrapping_subtract", 2, Domain::kBits},
    {kWrappingMul, "wrapping_multiply", 2, Domain::kBits},
    {kDotU8S8, "dot_u8s8", 2, Domain::kWord},
    {kDotS8S8, "dot_s8s8", 2, Domain::kWord},
    {kDotU8U8, "dot_u8u8", 2, Domain::kWord},
    {kDotS16S16, "dot_s16s16", 2, Domain::kWord},
    {kDotS16High, "dot_s16_high", 2, Domain::kWord},
    {kDotS16Low, "dot_s16_low", 2, Domain::kWord},
    {kDotPairs, "dot_pairs", 2, Domain::kWord},
    {kAddHalves, "add_halves", 2, Domain::kWord},
    {kFloor, "floor", 1, Domain::kFloat},
    {kCeil, "ceil", 1, Domain::kFloat},
    {kTrunc, "trunc", 1, Domain::kFloat},
    {kRound, "round", 1, Domain::kFloat},
    {kNearbyint, "nearbyint", 1, Domain::kFloat},
    {kExp, "exp", 1, Domain::kFloat},
    {kExp2, "exp2", 1, Domain::kFloat},
    {kExp10, "exp10", 1, Domain::kFloat},
    {kLog, "log", 1, Domain::kFloat},
    {kLog2, "log2", 1, Domain::kFloat},
    {kLog10, "log10", 1, Domain::kFloat},
    {kLog1p, "log1p", 1, Domain::kFloat},
    {kSqrt, "sqrt", 1, Domain::kFloat},
    {kRsqrt, "rsqrt", 1, Domain::kFloat},
    {kErf, "erf", 1, Domain::kFloat},
    {kSigmoid, "sigmoid", 1, Domain::kFloat},
    {kSin, "sin", 1, Domain::kFloat},
    {kCos, "cos", 1, Domain::kFloat},
    {kTan, "tan", 1, Domain::kFloat},
    {kAsin, "asin", 1, Domain::kFloat},
    {kAcos, "acos", 1, Domain::kFloat},
    {kAtan, "atan", 1, Domain::kFloat},
    {kSinh, "sinh", 1, Domain::kFloat},
    {kCosh, "cosh", 1, Domain::kFloat},
    {kTanh, "tanh", 1, Domain::kFloat},
    {kAsinh, "asinh", 1, Domain::kFloat},
    {kAcosh, "acosh", 1, Domain::kFloat},
    {kAtanh, "atanh", 1, Domain::kFloat},
    {kPow, "pow", 2, Domain::kFloat},
    {kAtan2, "atan2", 2, Domain::kFloat},
    {kFmod, "fmod", 2, Domain::kFloat},
    {kHypot, "hypot", 2, Domain::kFloat},
    {kCopysign, "copysign", 2, Domain::kFloat},
    {kNextafter, "nextafter", 2, Domain::kFloat},
    {kIsNan, "isnan", 1, Domain::kFloat, Result::kBool},
    {kIsInf, "isinf", 1, Domain::kFloat, Result::kBool},
    {kIsFinite, "isfinite", 1, Domain::kFloat, Result::kBool},
    {kReduceAdd, "reduce_add", 1, Domain::kAny, Result::kElement},
    {kReduceMul, "reduce_mul", 1, Domain::kAny, Result::kElement},
    {kReduceMin, "reduce_min", 1, Domain::kAny, Result::kElement},
    {kReduceMax, "reduce_max", 1, Domain::kAny, Result::kElement},
};

constexpr size_t position(PrimKind kind) { return static_cast<size_t>(kind) - static_cast<size_t>(kAdd); }

consteval bool follows_the_enum() {
  for (size_t i = 0; i < std::size(kPrimOps); ++i) {
    if (position(kPrimOps[i].kind) != i) return false;
  }
  return true;
}
static_assert(follows_the_enum());

}  // namespace

std::span<const PrimOp> prim_ops() { return kPrimOps; }

const PrimOp& prim_op(PrimKind kind) {
  RELAXC_ASSERT(is_prim_op(kind));
  return kPrimOps[position(kind)];
}

DotOperands operands_of_dot(PrimKind dot) {
  RELAXC_ASSERT(is_dot(dot));
  if (dot == kDotS16Low) return {kInt16, kInt8};
  if (dot == kDotS16S16 || dot == kDotS16High) return {kInt16, kInt16};
  return {dot == kDotS8S8 ? kInt8 : kUInt8, dot == kDotU8U8 ? kUInt8 : kInt8};
}

PrimKind wrapping_form(PrimKind kind) {
  return kind >= kAdd && kind <= kMul ? kPrimOps[position(kWrappingAdd) + position(kind)].kind : kind;
}

PrimKind plain_form(PrimKind kind) {
  return is_wrapping(kind) ? kPrimOps[position(kind) - position(kWrappingAdd)].kind : kind;
}

}  // namespace relaxc
