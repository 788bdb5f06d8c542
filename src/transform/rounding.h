#pragma once

#include <span>

#include "ir/expr.h"

// Each of these rounds float weights, and gives the expression that decodes them to float32. That is null if they are
// not finite, or if float16 cannot hold what it would have to.

namespace relaxc {

inline constexpr int64_t kRoundedBlock = 32;

/// Weights as a matrix with a row for each output channel.
struct Channels {
  const Tensor& weights;
  /// Whether they are stored with a column for each.
  bool is_transposed;
  int64_t count = weights.shape[is_transposed ? 1 : 0];
  int64_t depth = weights.size() / count;

  /// Returns whether all of `row` is finite.
  bool read(int64_t channel, std::span<float> row) const;
  Extents shape() const { return is_transposed ? Extents(Ints{count, depth}) : weights.shape; }
};

Expr in_halves(const Tensor& weights);

/// int8, with a scale for each channel. Two weights that a dot unit may add in 16 bits together stay within 128, which
/// costs a third of a bit, so that the unit cannot saturate. Those are neighbours along the input channels.
Expr in_scaled_channels(const Channels& channels);

/// Codes of 4, 6 or 8 `bits`, with a float16 scale for each block of a channel.
Expr in_scaled_blocks(const Channels& channels, int bits);

}  // namespace relaxc
