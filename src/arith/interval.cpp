#include "arith/interval.h"

#include <algorithm>

namespace relaxc {
namespace {

constexpr int64_t kInfinity = Interval::kInfinity;

/// Wide enough for any product of two ends, with infinity as a value beyond all of them.
using Wide = __int128;
constexpr Wide kWideInfinity = Wide{1} << 126;

bool is_infinite(int64_t end) { return end == kInfinity || end == -kInfinity; }
Wide widen(int64_t end) { return is_infinite(end) ? (end > 0 ? kWideInfinity / 2 : -kWideInfinity / 2) : end; }

/// Rounds outwards: a lower end never becomes plus infinity, nor an upper end minus infinity.
Interval narrow(Wide low, Wide high) {
  return {static_cast<int64_t>(std::clamp<Wide>(low, -kInfinity, kInfinity - 1)),
          static_cast<int64_t>(std::clamp<Wide>(high, -kInfinity + 1, kInfinity))};
}

Wide times(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return 0;
  if (is_infinite(a) || is_infinite(b)) return (a > 0) == (b > 0) ? kWideInfinity : -kWideInfinity;
  return Wide{a} * b;
}

}  // namespace

Interval Interval::point(int64_t value) { return narrow(value, value); }

Interval operator+(Interval a, Interval b) { return narrow(widen(a.min) + widen(b.min), widen(a.max) + widen(b.max)); }

Interval operator*(Interval a, Interval b) {
  const auto [low, high] =
      std::minmax({times(a.min, b.min), times(a.min, b.max), times(a.max, b.min), times(a.max, b.max)});
  return narrow(low, high);
}

Interval hull(Interval a, Interval b) { return {std::min(a.min, b.min), std::max(a.max, b.max)}; }

Interval intersect(Interval a, Interval b) { return {std::max(a.min, b.min), std::min(a.max, b.max)}; }

Interval floordiv(Interval a, Interval divisor) {
  if (divisor.min < 0 || divisor.max < 1) return {};
  const int64_t least = std::max<int64_t>(divisor.min, 1);
  const auto quotient = [](int64_t end, int64_t by) { return is_infinite(end) ? end : floor_quotient(end, by); };
  return {quotient(a.min, a.min < 0 ? least : divisor.max), quotient(a.max, a.max < 0 ? divisor.max : least)};
}

Interval floormod(Interval a, Interval divisor) {
  if (divisor.min < 0 || divisor.max < 1) return {};
  const int64_t largest = is_infinite(divisor.max) ? kInfinity : divisor.max - 1;
  return {0, a.min >= 0 ? std::min(a.max, largest) : largest};
}

}  // namespace relaxc
