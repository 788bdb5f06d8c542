#include "onnx/small_types.h"

#include <cmath>
#include <limits>

#include "ops/common.h"

namespace relaxc::onnx {
namespace {

using frontend::Term;
using enum SmallType::Kind;

constexpr SmallType kSmallTypes[] = {
    {17, 8, kNanOnTop, 3, 7},          // float8e4m3fn
    {18, 8, kNanForMinusZero, 3, 8},   // float8e4m3fnuz
    {19, 8, kIeee, 2, 15},             // float8e5m2
    {20, 8, kNanForMinusZero, 2, 16},  // float8e5m2fnuz
    {21, 4, kUnsigned},
    {22, 4, kSigned},
    {23, 4, kFinite, 1, 1},        // float4e2m1
    {24, 8, kPowerOfTwo, 0, 127},  // float8e8m0
    {25, 2, kUnsigned},
    {26, 2, kSigned},
};

int top_bit(const SmallType& type) { return 1 << (type.bits - 1); }

int least_integer(const SmallType& type) { return type.kind == kSigned ? -top_bit(type) : 0; }

/// The code of the largest finite number.
int largest_code(const SmallType& type) {
  switch (type.kind) {
    case kPowerOfTwo: return 2 * top_bit(type) - 2;
    case kNanOnTop: return top_bit(type) - 2;
    case kIeee: return top_bit(type) - (1 << type.mantissa_bits) - 1;
    default: return top_bit(type) - 1;
  }
}

double number_of(int code, const SmallType& type) {
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  if (type.kind == kPowerOfTwo) return code > largest_code(type) ? kNan : std::ldexp(1, code - type.exponent_bias);
  if (type.kind == kNanForMinusZero && code == top_bit(type)) return kNan;
  const double sign = code < top_bit(type) ? 1 : -1;
  const int magnitude = code % top_bit(type);
  if (type.kind == kIeee && magnitude == largest_code(type) + 1) return sign * std::numeric_limits<double>::infinity();
  if (magnitude > largest_code(type)) return kNan;
  const int exponent = std::max(magnitude >> type.mantissa_bits, 1);
  const int significand = magnitude - ((exponent - 1) << type.mantissa_bits);
  return sign * std::ldexp(significand, exponent - type.exponent_bias - type.mantissa_bits);
}

/// The fields of a float32 or a float64.
struct WideFloat {
  explicit WideFloat(const PrimExpr& x)
      : dtype(x->dtype),
        mantissa_bits(dtype == kFloat64 ? 52 : 23),
        bias(dtype == kFloat64 ? 1023 : 127),
        bits(reinterpret(dtype == kFloat64 ? kInt64 : kInt32, x)) {}

  PrimExpr exponent() const {
    return binary(PrimKind::kBitAnd, binary(PrimKind::kShiftRight, bits, mantissa_bits), 2 * bias + 1) - bias;
  }
  PrimExpr power_of_two(const PrimExpr& exponent) const {
    return reinterpret(dtype, binary(PrimKind::kShiftLeft, exponent + bias, mantissa_bits));
  }

  DType dtype;
  int mantissa_bits;
  int bias;
  PrimExpr bits;
};

PrimExpr float_code(const PrimExpr& x, const SmallType& type, bool saturates) {
  const int largest = largest_code(type);
  const int least_exponent = 1 - type.exponent_bias;
  const PrimExpr size = minimum(unary(PrimKind::kAbs, x), 2 * number_of(largest, type));
  const WideFloat wide(size);
  const PrimExpr exponent = maximum(wide.exponent(), least_exponent);
  // A significand that rounds up to the next power of two carries into the exponent.
  const PrimExpr significand = unary(PrimKind::kNearbyint, size * wide.power_of_two(type.mantissa_bits - exponent));
  const PrimExpr unbounded =
      cast(kInt32, exponent - least_exponent) * (1 << type.mantissa_bits) + cast(kInt32, significand);
  // The code after the largest is the infinity or NaN. A type that has no NaN takes it as -0.
  const PrimExpr magnitude = minimum(unbounded, saturates || type.kind == kFinite ? largest : largest + 1);
  const int nan = type.kind == kNanOnTop || type.kind == kIeee ? top_bit(type) - 1 : top_bit(type);
  PrimExpr is_negative = WideFloat(x).bits < 0;
  if (type.kind == kNanForMinusZero) is_negative = logical_and(is_negative, magnitude > 0);
  const PrimExpr code = select(is_negative, binary(PrimKind::kBitOr, magnitude, top_bit(type)), magnitude);
  return select(unary(PrimKind::kIsNan, x), nan, code);
}

PrimExpr power_code(const PrimExpr& x, const SmallType& type, bool saturates, std::string_view rounding) {
  const int nan = largest_code(type) + 1;
  // In float64 the least of these powers is a normal number.
  const PrimExpr size = maximum(unary(PrimKind::kAbs, cast(kFloat64, x)), number_of(0, type));
  const WideFloat wide(size);
  const PrimExpr below = wide.power_of_two(wide.exponent());
  PrimExpr code = cast(kInt32, wide.exponent()) + type.exponent_bias;
  if (rounding != "down") code = code + cast(kInt32, rounding == "up" ? size > below : size >= below * 1.5);
  return select(unary(PrimKind::kIsFinite, x), minimum(code, saturates ? nan - 1 : nan), nan);
}

}  // namespace

const SmallType* find_small_type(int64_t data_type) {
  const auto* found = std::ranges::find(kSmallTypes, data_type, &SmallType::data_type);
  return found == std::end(kSmallTypes) ? nullptr : found;
}

Term unpacked(const Term& bytes, int64_t bits) { return bits == 8 ? bytes : bytes.op("unpack_bits", {{"bits", bits}}); }

Term looked_up(const std::vector<double>& table, const Term& codes) {
  return Term(codes.graph(), frontend::constant_vector(kFloat32, table)).take(codes.astype(kInt32), 0);
}

Term decoded(const Term& codes, const SmallType& type) {
  if (!type.is_float()) return codes;
  std::vector<double> table(size_t{1} << type.bits);
  for (int code = 0; code < std::ssize(table); ++code) table[code] = number_of(code, type);
  return looked_up(table, codes);
}

Term encoded(const Term& x, const SmallType& type, bool saturates, std::string_view rounding) {
  if (!type.is_float()) {
    const double least = least_integer(type);
    const Term whole = (x.dtype().is_float() ? x.op("round") : x).astype(kInt64);
    const Term wrapped = (whole - least).with("bitwise_and", (1 << type.bits) - 1.0) + least;
    // ONNX leaves a float out of range undefined, but its tests expect 0.
    return (x.dtype().is_float() ? whole.where(whole.with("equal", wrapped), 0.0) : wrapped).astype(type.code_dtype());
  }
  KernelBuilder k;
  const Array numbers = k.read("x", x.as_real());
  const Array codes = k.compute("encode", x.shape(), [&](Indices i) {
    return cast(kUInt8, type.kind == kPowerOfTwo ? power_code(numbers[i], type, saturates, rounding)
                                                 : float_code(numbers[i], type, saturates));
  });
  return {x.graph(), x.graph().run(k, "encode", {codes.buffer()})[0]};
}

Term saturated(const Term& x, const SmallType& type) {
  const int least = least_integer(type);
  return x.call("clip", {make_prim_value(least), make_prim_value(least + (1 << type.bits) - 1)});
}

}  // namespace relaxc::onnx
