#pragma once

#include "analysis/stages/stage.h"

// What fusion knows of a kernel beyond its pattern.

namespace relaxc {

struct KernelRole {
  enum class Kind : uint8_t {
    kOther,
    /// Picks or reorders whole rows of one tensor, so that another kernel can read them in place.
    kView,
    /// Picks or reorders elements of one tensor, with no division, but does not keep its rows.
    kTransposition,
    /// A cheap map that makes a large matrix of less, as a mask of attention is made.
    kExpansion,
    /// A contraction of two of its inputs.
    kProduct,
    /// Reduces, and goes on with the result, as a mean, softmax and the norms do.
    kRowwise,
  };

  Kind kind = Kind::kOther;
  /// Of a product: the positions of its factors among its inputs.
  int left = -1;
  int right = -1;
  /// Of a product: whether its result, or its left factor, is better made a few rows at a time than whole.
  bool streams_result = false;
  bool streams_left = false;
  /// Of a map: whether a row of its result needs only that row of each operand, or one that is broadcast.
  bool keeps_rows = false;
  /// Of a map: whether it is cheap, and makes each element from one of fewer bits, so that it belongs in its consumer.
  bool widens = false;
  /// Of a map: whether it only repeats the axes of a tensor that turn out to be 1, which any consumer can do as it
  /// reads.
  bool may_repeat = false;
};

KernelRole role_of(const PrimFuncNode& func);

/// Whether one kernel can compute or read just the part of its `operand` that it needs for a tile of its own.
bool can_share_tiles(const KernelRole& producer, const KernelRole& consumer, int operand);

/// Whether `func` is one map, which costs less to compute again than to store.
bool is_cheap_map(const PrimFuncNode& func);

}  // namespace relaxc
