#pragma once

#include <cstdint>

#include "ir/stmt.h"

namespace relaxc {

/// How a kernel's results depend on its inputs, which decides what it can be fused with. Stored as `op_pattern`.
enum class OpPattern : uint8_t {
  kElemWise = 0,
  kBroadcast = 1,
  kInjective = 2,
  kCommReduce = 3,
  kOutEWiseFusable = 4,
  kTuple = 7,
  kOpaque = 8,
};

/// Worked out from the blocks of `func`, by comparing the indices of each load with those of the store.
OpPattern infer_op_pattern(const PrimFuncNode& func);

/// What else fusion wants to know of a kernel.
enum class KernelRole : uint8_t {
  kOther,
  /// Picks or reorders whole rows of one tensor, so that another kernel can read them in place.
  kView,
  /// Picks or reorders elements of one tensor, with no division, but does not keep its rows.
  kTransposition,
  kProduct,
  /// A product whose right operand is a batch of matrices.
  kBatchedProduct,
  /// Reduces, and then uses the result on what it reduced, as softmax and the norms do.
  kRowwise,
};
KernelRole role_of(const PrimFuncNode& func);

/// Whether `func` provably does nothing but copy its first buffer to its last in row-major order.
bool has_reshape_pattern(const PrimFuncNode& func);

}  // namespace relaxc
