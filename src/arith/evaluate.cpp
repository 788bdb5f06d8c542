#include "arith/evaluate.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "support/error.h"

namespace relaxc {
namespace {

using enum PrimKind;

template <class T>
bool holds(PrimKind comparison, T a, T b) {
  switch (comparison) {
    case kEq: return a == b;
    case kNe: return a != b;
    case kLt: return a < b;
    case kLe: return a <= b;
    case kGt: return a > b;
    default: return a >= b;
  }
}

bool test(PrimKind kind, const Scalar& a, const Scalar& b) {
  if (kind == kIsNan) return std::isnan(a.real);
  if (kind == kIsInf) return std::isinf(a.real);
  if (kind == kIsFinite) return std::isfinite(a.real);
  if (a.dtype.is_float()) return holds(kind, a.real, b.real);
  return a.dtype.is_signed() ? holds(kind, a.integer, b.integer) : holds<uint64_t>(kind, a.integer, b.integer);
}

double next_after(const Scalar& from, double towards) {
  if (std::isnan(from.real)) return from.real;
  if (std::isnan(towards) || from.real == towards) return towards;
  if (from.real == 0) return std::copysign(Scalar::from_bits(from.dtype, 1).real, towards);
  const bool outwards = (towards > from.real) == (from.real > 0);
  return Scalar::from_bits(from.dtype, outwards ? from.to_bits() + 1 : from.to_bits() - 1).real;
}

double on_floats(PrimKind kind, DType dtype, double a, double b) {
  switch (kind) {
    case kAdd: return a + b;
    case kSub: return a - b;
    case kMul: return a * b;
    case kDiv: return a / b;
    case kMod:
    case kFmod: return std::fmod(a, b);
    case kFloorDiv: return std::floor(Scalar::of(dtype, a / b).real);
    case kFloorMod: {
      const double rest = std::fmod(a, b);
      return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
    }
    case kMin: return a < b || std::isnan(a) ? a : b;
    case kMax: return a > b || std::isnan(a) ? a : b;
    case kAbs: return std::fabs(a);
    case kFloor: return std::floor(a);
    case kCeil: return std::ceil(a);
    case kTrunc: return std::trunc(a);
    case kRound: return std::round(a);
    case kNearbyint: return std::nearbyint(a);
    case kExp: return std::exp(a);
    case kExp2: return std::exp2(a);
    case kExp10: return std::pow(10.0, a);
    case kLog: return std::log(a);
    case kLog2: return std::log2(a);
    case kLog10: return std::log10(a);
    case kLog1p: return std::log1p(a);
    case kSqrt: return std::sqrt(a);
    case kRsqrt: return 1 / std::sqrt(a);
    case kErf: return std::erf(a);
    case kSigmoid: return 1 / (1 + std::exp(-a));
    case kSin: return std::sin(a);
    case kCos: return std::cos(a);
    case kTan: return std::tan(a);
    case kAsin: return std::asin(a);
    case kAcos: return std::acos(a);
    case kAtan: return std::atan(a);
    case kSinh: return std::sinh(a);
    case kCosh: return std::cosh(a);
    case kTanh: return std::tanh(a);
    case kAsinh: return std::asinh(a);
    case kAcosh: return std::acosh(a);
    case kAtanh: return std::atanh(a);
    case kPow: return std::pow(a, b);
    case kAtan2: return std::atan2(a, b);
    case kHypot: return std::hypot(a, b);
    case kCopysign: return std::copysign(a, b);
    case kNextafter: return next_after({dtype, 0, a}, b);
    default: RELAXC_UNREACHABLE();
  }
}

uint64_t divide(PrimKind kind, const Scalar& a, const Scalar& b) {
  const bool wants_quotient = kind == kDiv || kind == kFloorDiv;
  const auto x = static_cast<uint64_t>(a.integer);
  const auto y = static_cast<uint64_t>(b.integer);
  if (!a.dtype.is_signed()) return wants_quotient ? x / y : x % y;
  if (b.integer == -1) return wants_quotient ? -x : 0;
  const int64_t quotient = a.integer / b.integer;
  const int64_t rest = a.integer % b.integer;
  const bool adjusts = (kind == kFloorDiv || kind == kFloorMod) && rest != 0 && (rest < 0) != (b.integer < 0);
  return wants_quotient ? quotient - (adjusts ? 1 : 0) : rest + (adjusts ? b.integer : 0);
}

uint64_t word_of_halves(uint64_t low, uint64_t high) { return (low & UINT16_MAX) | high << 16; }

uint64_t dot(PrimKind kind, uint64_t x, uint64_t y) {
  const DotOperands narrow = operands_of_dot(kind);
  const auto product = [&](int i) {
    const auto part = [&](DType dtype, uint64_t word) {
      return Scalar::of(dtype, static_cast<int64_t>(word >> (i * dtype.bits))).integer;
    };
    return part(narrow.a, x) * (part(narrow.b, y) >> (kind == kDotS16High ? 8 : 0));
  };
  const auto pair = [&](int i) { return std::clamp<int64_t>(product(i) + product(i + 1), INT16_MIN, INT16_MAX); };
  if (kind == kDotPairs) return word_of_halves(pair(0), pair(2));
  int64_t sum = 0;
  for (int i = 0; i < narrow.depth(); ++i) sum += product(i);
  return sum;
}

/// The result before it is wrapped to the dtype.
uint64_t on_integers(PrimKind kind, const Scalar& a, const Scalar& b) {
  const auto x = static_cast<uint64_t>(a.integer);
  const auto y = static_cast<uint64_t>(b.integer);
  if (is_division(kind)) return divide(kind, a, b);
  if (is_dot(kind)) return dot(kind, x, y);
  switch (kind) {
    case kAdd: return x + y;
    case kAddHalves: return word_of_halves(x + y, (x >> 16) + (y >> 16));
    case kSub: return x - y;
    case kMul: return x * y;
    case kMin: return test(kLt, a, b) ? x : y;
    case kMax: return test(kGt, a, b) ? x : y;
    case kAbs: return a.dtype.is_signed() && a.integer < 0 ? -x : x;
    case kAnd:
    case kBitAnd: return x & y;
    case kOr:
    case kBitOr: return x | y;
    case kBitXor: return x ^ y;
    case kNot:
    case kBitNot: return a.dtype.is_bool() ? x ^ 1 : ~x;
    case kShiftLeft: return y < a.dtype.bits ? x << y : 0;
    case kShiftRight:
      if (a.dtype.is_signed()) return a.integer >> std::min<uint64_t>(y, 63);
      return y < a.dtype.bits ? x >> y : 0;
    case kPopcount: return std::popcount(a.to_bits());
    case kClz: return a.dtype.bits - std::bit_width(a.to_bits());
    default: RELAXC_UNREACHABLE();
  }
}

}  // namespace

std::optional<Scalar> evaluate_op(PrimKind kind, const Scalar& a, const Scalar& b) {
  if (prim_op(kind).result == PrimOp::Result::kBool) return Scalar{kBool, test(kind, a, b) ? 1 : 0};
  if (a.dtype.is_float()) return Scalar::of(a.dtype, on_floats(kind, a.dtype, a.real, b.real));
  if (is_division(kind) && b.integer == 0) return std::nullopt;
  return Scalar::of(a.dtype, static_cast<int64_t>(on_integers(plain_form(kind), a, b)));
}

PrimKind combiner_of(PrimKind lane_reduction) {
  switch (lane_reduction) {
    case kReduceAdd: return kAdd;
    case kReduceMul: return kMul;
    case kReduceMin: return kMin;
    case kReduceMax: return kMax;
    default: RELAXC_UNREACHABLE();
  }
}

PrimKind lane_reduction_of(PrimKind combiner) {
  for (const PrimKind kind : {kReduceAdd, kReduceMul, kReduceMin, kReduceMax}) {
    if (combiner_of(kind) == combiner) return kind;
  }
  RELAXC_UNREACHABLE();
}

Scalar identity_of(PrimKind combiner, DType dtype) {
  if (combiner == kAdd || combiner == kMul) return Scalar::of(dtype, int64_t{combiner == kAdd ? 0 : 1});
  if (dtype.is_float()) return Scalar::of(dtype, combiner == kMin ? HUGE_VAL : -HUGE_VAL);
  return combiner == kMin ? Scalar::highest(dtype) : Scalar::lowest(dtype);
}

}  // namespace relaxc
