#pragma once

#include <cstdint>
#include <string>

#include "support/dtype.h"

namespace relaxc {

/// One number, exactly representable in its dtype.
struct Scalar {
  DType dtype;
  /// The value of a bool or an integer. A uint64 keeps its bits here.
  int64_t integer = 0;
  /// The value of a float.
  double real = 0;

  /// Converts as a cast does: integers wrap; floats round to nearest, or saturate to an integer with NaN as 0.
  static Scalar of(DType dtype, int64_t value);
  static Scalar of(DType dtype, double value);
  /// The finite extremes of `dtype`.
  static Scalar lowest(DType dtype);
  static Scalar highest(DType dtype);
  static Scalar from_bits(DType dtype, uint64_t bits);
  /// `address` needs no alignment.
  static Scalar load(DType dtype, const void* address);

  void store(void* address) const;
  uint64_t to_bits() const;
  Scalar cast(DType to) const;
  double as_double() const;
  bool is_zero() const { return dtype.is_float() ? real == 0 : integer == 0; }
};

/// As Python would print the value, with the fewest digits that identify it within its dtype.
std::string to_string(const Scalar& scalar);

}  // namespace relaxc
