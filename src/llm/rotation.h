#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace relaxc::llm {

/// Rotary position embedding. Element `i` of a head and the one `frequencies.size()` after it are a pair, which is
/// turned by the position times `frequencies[i]`, and lengthened by `magnitude`. The methods are the ways to stretch it
/// to longer texts.
struct Rotation {
  /// For the first `width` elements of a head.
  Rotation(int64_t width, double base);

  void slow_down(double factor);
  /// There is a factor for each pair.
  void slow_down(std::span<const double> factors);
  /// Llama 3's: pairs that turn fewer than `few` times in `length` are slowed, those that turn `many` times are not,
  /// and the rest are in between.
  void slow_down_by_turns(double factor, double length, double few, double many);
  /// YaRN's: the same, but in between it is linear in the number of the pair. With `rounds`, the ends are whole
  /// numbers.
  void slow_down_by_ramp(double factor, double length, double few, double many, bool rounds);
  /// LongRoPE's: one set of factors up to `length`, and another for the whole of a sequence that is longer.
  void slow_down_by_length(int64_t length, std::span<const double> short_factors, std::span<const double> long_factors);

  /// Raises an `Error` if it does not fit such a head, or if its settings have given it numbers that are not finite.
  void check(int64_t head_width) const;
  bool operator==(const Rotation&) const = default;

  double base;
  std::vector<float> frequencies;
  double magnitude = 1;
  /// Empty unless sequences that are longer than `short_length` have frequencies of their own.
  std::vector<float> long_frequencies;
  int64_t short_length = 0;
};

/// The `magnitude` that YaRN gives a `factor`.
double yarn_magnitude(double factor, double weight = 1);

}  // namespace relaxc::llm
