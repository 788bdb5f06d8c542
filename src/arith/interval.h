#pragma once

#include <cstdint>

namespace relaxc {

/// A closed range of integers. The extremes of int64 stand for infinity, and arithmetic saturates towards them.
struct Interval {
  static constexpr int64_t kInfinity = INT64_MAX;

  int64_t min = -kInfinity;
  int64_t max = kInfinity;

  static Interval point(int64_t value);
  bool is_point() const { return min == max && min != kInfinity && min != -kInfinity; }
};

Interval operator+(Interval a, Interval b);
Interval operator*(Interval a, Interval b);
Interval hull(Interval a, Interval b);
Interval intersect(Interval a, Interval b);
/// A division by zero gives no value, so zero is left out of `divisor`.
Interval floordiv(Interval a, Interval divisor);
Interval floormod(Interval a, Interval divisor);

/// For any `b` but 0, unless the quotient overflows.
constexpr int64_t floor_quotient(int64_t a, int64_t b) { return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0); }

}  // namespace relaxc
