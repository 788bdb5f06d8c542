// The coefficients are minimax fits of the relative error over the stated ranges, rounded to float32.

#include "codegen/llvm/formulas.h"

#include <array>
#include <limits>
#include <numbers>

#include "arith/build.h"
#include "support/containers.h"

namespace relaxc {
namespace {

using enum PrimKind;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
/// ln 2 in two parts, the first short enough that its product with an exponent is exact.
constexpr double kLn2High = 0.693145751953125;
constexpr double kLn2Low = std::numbers::ln2 - kLn2High;

/// Names intermediate values, so that each is computed once.
class Lets {
 public:
  PrimExpr operator()(const PrimExpr& value) {
    return bindings_.emplace_back(prim_var("t", value->dtype), value).first;
  }

  PrimExpr around(PrimExpr result) const {
    for (const auto& [var, value] : reversed(bindings_)) result = let(var, value, result);
    return result;
  }

 private:
  std::vector<std::pair<PrimVar, PrimExpr>> bindings_;
};

PrimExpr as(DType element, const PrimExpr& x) { return reinterpret(element.with_lanes(x->dtype.lanes), x); }
PrimExpr to(DType element, const PrimExpr& x) { return cast(element.with_lanes(x->dtype.lanes), x); }
PrimExpr shl(const PrimExpr& x, int bits) { return binary(kShiftLeft, x, bits); }
PrimExpr shr(const PrimExpr& x, int bits) { return binary(kShiftRight, x, bits); }
PrimExpr bit_and(const PrimExpr& x, int64_t bits) { return binary(kBitAnd, x, bits); }
PrimExpr bit_or(const PrimExpr& x, const PrimOperand& y) { return binary(kBitOr, x, y); }
PrimExpr clamp(const PrimExpr& x, double limit) { return minimum(maximum(x, -limit), limit); }

/// Coefficients go from the constant up.
PrimExpr polynomial(const PrimExpr& x, const std::vector<double>& coefficients) {
  PrimExpr sum;
  for (const double coefficient : reversed(coefficients))
    sum = sum ? sum * x + coefficient : prim_const(x->dtype, coefficient);
  return sum;
}

/// Of e^r, for |r| <= ln(2) / 2.
constexpr std::array kExpTerms = {1.0, 1.0, 0.49999994, 0.166665211, 0.041668389, 0.00836871564, 0.00138146023};

/// e^x = 2^n * e^r, or 0 where it vanishes.
struct ExpParts {
  explicit ExpParts(const PrimExpr& x) : vanishes(name(x < -103.98)) {
    constexpr double kRoundingShift = 12582912;  // 1.5 * 2^23: adding it leaves an integer in the low bits.
    // Lanes that underflow compute e^0 instead, since arithmetic on subnormals is very slow on some processors.
    const PrimExpr safe = name(select(vanishes, 0, minimum(x, 89)));
    shifted = name(safe * std::numbers::log2e + kRoundingShift);
    n = name(shifted - kRoundingShift);
    r = name(safe - n * kLn2High - n * kLn2Low);
  }

  Lets name;
  PrimExpr vanishes;
  PrimExpr shifted;
  PrimExpr n;
  PrimExpr r;
};

PrimExpr exp_formula(const PrimExpr& x) {
  auto [name, vanishes, shifted, n, r] = ExpParts(x);
  // A loop of these waits for the longest chain of steps, and pairs of terms make a shorter one than Horner's rule.
  const PrimExpr square = name(r * r);
  const auto pair = [&](size_t first) { return r * kExpTerms[first + 1] + kExpTerms[first]; };
  const PrimExpr above_one = ((square * kExpTerms[6] + pair(4)) * square + pair(2)) * square + r;
  // 2^n is applied in two halves, each of which is a normal number.
  const PrimExpr exponent = name(as(kInt32, shifted) - (0x4B400000 - 2 * 127));
  const PrimExpr half = name(shr(exponent, 1));
  const PrimExpr scale = name(as(kFloat32, shl(half, 23)));
  return name.around((above_one * scale + scale) * as(kFloat32, select(vanishes, 0, shl(exponent - half, 23))));
}

/// x * P(x^2) / Q(x^2), computed in `work`, for an odd function that tends to 1. At `limit` the ratio is just past 1.
PrimExpr saturating_formula(const PrimExpr& x, DType work, double limit, const std::vector<double>& p,
                            const std::vector<double>& q) {
  Lets name;
  const PrimExpr near = name(to(work, clamp(x, limit)));
  const PrimExpr square = name(near * near);
  return name.around(clamp(to(kFloat32, near * polynomial(square, p) / polynomial(square, q)), 1));
}

/// ln x = e * ln 2 + ln(1 + t), with 1 + t between sqrt(1/2) and sqrt(2).
PrimExpr log_formula(const PrimExpr& x) {
  constexpr int32_t kSqrtHalfBits = 0x3F3504F3;
  Lets name;
  const PrimExpr is_subnormal = name(x < std::numeric_limits<float>::min());
  const PrimExpr bits = name(as(kInt32, select(is_subnormal, x * 0x1p23, x)));
  const PrimExpr exponent = name(shr(bits - kSqrtHalfBits, 23));
  const PrimExpr t = name(as(kFloat32, bits - shl(exponent, 23)) - 1);
  const PrimExpr e = name(to(kFloat32, select(is_subnormal, exponent - 23, exponent)));
  const PrimExpr tail = polynomial(t, {-0.5, 0.333333313, -0.250008225, 0.200012207, -0.166233271, 0.142018825,
                                       -0.131606355, 0.127608582, -0.0763227642});
  const PrimExpr finite = e * kLn2High + (t + (t * t * tail + e * kLn2Low));
  const PrimExpr special = select(eq(x, 0), -kInfinity, select(x < 0, std::numeric_limits<double>::quiet_NaN(), x));
  return name.around(select(logical_and(x > 0, x < kInfinity), finite, special));
}

/// ln(1 + x), as ln u for the u that the sum rounds to, corrected for what the rounding lost.
PrimExpr log1p_formula(const PrimExpr& x) {
  Lets name;
  const PrimExpr u = name(x + 1);
  const PrimExpr lost = select(logical_and(u > 0, u < 0x1p24), (x - (u - 1)) / u, 0);
  return name.around(select(eq(u, 1), x, log_formula(u) + lost));
}

/// sin(x + turns * pi / 2), from x = n * pi / 2 + r, with |r| <= pi / 4. The remainder is found in float64.
PrimExpr sine_formula(const PrimExpr& x, int turns) {
  constexpr double kRoundingShift = 0x1.8p52;
  // pi / 2 in two parts, the first short enough that its product with n is exact.
  constexpr double kQuarterHigh = 0x1.921fb544p0;
  constexpr double kQuarterLow = 0x1.0b4611a626331p-34;
  Lets name;
  const PrimExpr wide = name(to(kFloat64, x));
  const PrimExpr shifted = name(wide * (2 * std::numbers::inv_pi) + kRoundingShift);
  const PrimExpr n = name(shifted - kRoundingShift);
  const PrimExpr r = name(to(kFloat32, wide - n * kQuarterHigh - n * kQuarterLow));
  const PrimExpr square = name(r * r);
  const PrimExpr sine = r + r * square * polynomial(square, {-0.166666552, 0.00833215564, -0.00019514632});
  const PrimExpr cosine = 1 + square * polynomial(square, {-0.5, 0.0416666456, -0.00138873095, 2.44324128e-05});
  const PrimExpr quadrant = name(to(kUInt32, as(kUInt64, shifted)) + turns);
  const PrimExpr bits = as(kUInt32, select(eq(bit_and(quadrant, 1), 0), sine, cosine));
  const PrimExpr result = as(kFloat32, binary(kBitXor, bits, shl(bit_and(quadrant, 2), 30)));
  return name.around(turns == 0 ? select(eq(x, 0), x, result) : result);
}

}  // namespace

Scaled exp_before_scaling(const PrimExpr& x) {
  const ExpParts parts(x);
  const PrimExpr power = polynomial(parts.r, {kExpTerms.begin(), kExpTerms.end()});
  return {parts.name.around(select(parts.vanishes, 0, power)), parts.name.around(parts.n)};
}

PrimExpr is_beyond_formula(PrimKind kind, const PrimExpr& x) {
  return kind == kSin || kind == kCos ? unary(kAbs, x) > 0x1p19 : PrimExpr();
}

PrimExpr float32_formula(PrimKind kind, const PrimExpr& x, bool fuses_multiply_add) {
  // Rounding twice in each step would take the ratios past their bound.
  const DType work = fuses_multiply_add ? kFloat32 : kFloat64;
  switch (kind) {
    case kExp: return exp_formula(x);
    case kLog: return log_formula(x);
    case kLog1p: return log1p_formula(x);
    case kSin: return sine_formula(x, 0);
    case kCos: return sine_formula(x, 1);
    case kErf:
      return saturating_formula(x, work, 4.04,
                                {1.12837911, 0.190406427, 0.0527487174, 0.00376561517, 0.00028488267, 2.05008723e-06},
                                {1, 0.50207603, 0.114109099, 0.0149692129, 0.00116253516, 3.80917118e-05});
    case kTanh:
      return saturating_formula(x, work, 9.34, {1, 0.133797139, 0.0034940301, 2.05834058e-05, 1.33189708e-08},
                                {1, 0.467130303, 0.0258710552, 0.000328308524, 7.76197737e-07});
    default: return {};
  }
}

PrimExpr narrow_float_bits(DType format, const PrimExpr& x) {
  Lets name;
  const PrimExpr bits = name(as(kUInt32, x));
  const PrimExpr is_nan = ne(x, x);
  // Adding just under half a unit, and the bit that is kept last, rounds to nearest even.
  const auto rounded = [](const PrimExpr& value, int dropped) {
    return shr(value + ((1 << (dropped - 1)) - 1) + bit_and(shr(value, dropped), 1), dropped);
  };
  if (format.kind == DType::Kind::kBFloat) {
    return name.around(to(kUInt16, select(is_nan, bit_or(shr(bits, 16), 0x40), rounded(bits, 16))));
  }
  const PrimExpr size = name(unary(kAbs, x));
  const PrimExpr normal = minimum(rounded(as(kUInt32, size) - ((127 - 15) << 23), 13), 0x7C00);
  const PrimExpr subnormal = as(kUInt32, size + 0.5) - 0x3F000000;  // A unit in the last place of 0.5 is 2^-24.
  const PrimExpr magnitude = select(is_nan, 0x7E00, select(size < 0x1p-14, subnormal, normal));
  return name.around(to(kUInt16, bit_or(magnitude, bit_and(shr(bits, 16), 0x8000))));
}

PrimExpr widen_float_bits(DType format, const PrimExpr& bits) {
  const PrimExpr wide = to(kUInt32, bits);
  if (format.kind == DType::Kind::kBFloat) return as(kFloat32, shl(wide, 16));
  Lets name;
  const PrimExpr size = name(shl(bit_and(wide, 0x7FFF), 13));
  const PrimExpr magnitude =
      select(size >= (0x7C00 << 13), bit_or(size, 0x7F800000), as(kUInt32, as(kFloat32, size) * 0x1p112));
  return name.around(as(kFloat32, bit_or(magnitude, shl(bit_and(wide, 0x8000), 16))));
}

PrimExpr round_to_odd(const PrimExpr& x) {
  Lets name;
  const PrimExpr nearest = name(to(kFloat32, x));
  const PrimExpr excess = name(unary(kAbs, to(kFloat64, nearest)) - unary(kAbs, x));
  const PrimExpr bits = as(kUInt32, nearest);
  return name.around(as(kFloat32, select(excess > 0, bit_or(bits - 1, 1), select(excess < 0, bit_or(bits, 1), bits))));
}

PrimExpr next_after(const PrimExpr& x, const PrimExpr& y) {
  const DType element = x->dtype.element();
  const PrimExpr bits = as(DType::unsigned_integer(element.bits), x);
  const PrimExpr step = as(element, select(eq(y > x, x > 0), bits + 1, bits - 1));
  const PrimExpr smallest = binary(kCopysign, prim_const(Scalar::from_bits(element, 1)), y);
  return select(ne(x, x), x, select(logical_or(ne(y, y), eq(x, y)), y, select(eq(x, 0), smallest, step)));
}

}  // namespace relaxc
