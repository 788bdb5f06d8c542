#include "support/scalar.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>

namespace relaxc {
namespace {

static_assert(std::endian::native == std::endian::little);

/// A 16-bit float format.
struct HalfFormat {
  explicit HalfFormat(DType dtype) : mantissa(dtype.kind == DType::Kind::kBFloat ? 7 : 10) {}

  int bias() const { return (1 << (14 - mantissa)) - 1; }
  uint64_t infinity() const { return static_cast<uint64_t>(2 * bias() + 1) << mantissa; }

  uint64_t encode(double value) const {
    const uint64_t sign = std::signbit(value) ? 0x8000 : 0;
    if (std::isnan(value)) return sign | infinity() | (uint64_t{1} << (mantissa - 1));
    if (std::isinf(value)) return sign | infinity();
    const int exponent = value == 0 ? 1 - bias() : std::max(std::ilogb(value), 1 - bias());
    // The leading one of the significand carries into the exponent field, which also covers subnormals.
    const auto significand = static_cast<uint64_t>(std::nearbyint(std::ldexp(std::fabs(value), mantissa - exponent)));
    return sign | std::min((static_cast<uint64_t>(exponent + bias() - 1) << mantissa) + significand, infinity());
  }

  double decode(uint64_t bits) const {
    const double sign = (bits & 0x8000) != 0 ? -1 : 1;
    bits &= 0x7FFF;
    if (bits > infinity()) return std::copysign(std::numeric_limits<double>::quiet_NaN(), sign);
    if (bits == infinity()) return sign * std::numeric_limits<double>::infinity();
    const int field = std::max(static_cast<int>(bits >> mantissa), 1);
    const uint64_t significand = bits - (static_cast<uint64_t>(field - 1) << mantissa);
    return sign * std::ldexp(static_cast<double>(significand), field - bias() - mantissa);
  }

  int mantissa;
};

template <class Integer>
Scalar integer_to_float(DType dtype, Integer value) {
  return Scalar::of(dtype, dtype.bits == 64 ? static_cast<double>(value) : static_cast<float>(value));
}

}  // namespace

Scalar Scalar::of(DType dtype, int64_t value) {
  if (dtype.is_float()) return integer_to_float(dtype, value);
  if (dtype.is_bool()) return {dtype, value != 0 ? 1 : 0};
  const int unused = 64 - dtype.bits;
  const uint64_t high = static_cast<uint64_t>(value) << unused;
  return {dtype, dtype.is_signed() ? static_cast<int64_t>(high) >> unused : static_cast<int64_t>(high >> unused)};
}

Scalar Scalar::of(DType dtype, double value) {
  if (dtype.is_float()) {
    if (dtype.bits == 16) return from_bits(dtype, HalfFormat(dtype).encode(value));
    return {dtype, 0, dtype.bits == 32 ? static_cast<float>(value) : value};
  }
  if (dtype.is_bool()) return {dtype, value != 0 ? 1 : 0};
  if (std::isnan(value)) return {dtype};
  if (value <= lowest(dtype).as_double()) return lowest(dtype);
  if (value >= highest(dtype).as_double()) return highest(dtype);
  return {dtype, dtype.is_signed() ? static_cast<int64_t>(value) : static_cast<int64_t>(static_cast<uint64_t>(value))};
}

Scalar Scalar::lowest(DType dtype) {
  if (dtype.is_float()) return {dtype, 0, -highest(dtype).real};
  return {dtype, dtype.is_signed() ? -highest(dtype).integer - 1 : 0};
}

Scalar Scalar::highest(DType dtype) {
  if (!dtype.is_float()) return of(dtype, dtype.is_signed() ? INT64_MAX >> (64 - dtype.bits) : int64_t{-1});
  if (dtype.bits == 16) return from_bits(dtype, HalfFormat(dtype).infinity() - 1);
  return {dtype, 0, dtype.bits == 32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max()};
}

Scalar Scalar::from_bits(DType dtype, uint64_t bits) {
  if (!dtype.is_float()) return of(dtype, static_cast<int64_t>(bits));
  if (dtype.bits == 16) return {dtype, 0, HalfFormat(dtype).decode(bits)};
  return {dtype, 0, dtype.bits == 32 ? std::bit_cast<float>(static_cast<uint32_t>(bits)) : std::bit_cast<double>(bits)};
}

uint64_t Scalar::to_bits() const {
  if (!dtype.is_float()) return static_cast<uint64_t>(integer) & (UINT64_MAX >> (64 - dtype.bits));
  if (dtype.bits == 16) return HalfFormat(dtype).encode(real);
  return dtype.bits == 32 ? std::bit_cast<uint32_t>(static_cast<float>(real)) : std::bit_cast<uint64_t>(real);
}

Scalar Scalar::load(DType dtype, const void* address) {
  uint64_t bits = 0;
  std::memcpy(&bits, address, dtype.size());
  return from_bits(dtype, bits);
}

void Scalar::store(void* address) const {
  const uint64_t bits = to_bits();
  std::memcpy(address, &bits, dtype.size());
}

Scalar Scalar::cast(DType to) const {
  if (dtype.is_float()) return of(to, real);
  if (dtype.is_unsigned() && to.is_float()) return integer_to_float(to, static_cast<uint64_t>(integer));
  return of(to, integer);
}

double Scalar::as_double() const { return dtype.is_float() ? real : cast(kFloat64).real; }

std::string to_string(const Scalar& scalar) {
  if (scalar.dtype.is_bool()) return scalar.integer != 0 ? "True" : "False";
  if (scalar.dtype.is_unsigned()) return std::to_string(static_cast<uint64_t>(scalar.integer));
  if (!scalar.dtype.is_float()) return std::to_string(scalar.integer);
  if (std::isnan(scalar.real)) return "nan";
  char digits[32];
  char* const end = scalar.dtype.bits == 64
                        ? std::to_chars(std::begin(digits), std::end(digits), scalar.real).ptr
                        : std::to_chars(std::begin(digits), std::end(digits), static_cast<float>(scalar.real)).ptr;
  std::string text(digits, end);
  if (text.find_first_of(".ei") == std::string::npos) text += ".0";
  return text;
}

}  // namespace relaxc
