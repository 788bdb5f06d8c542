#pragma once

#include <cstdint>

#include "analysis/stages/stage.h"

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

/// The stages of any kernel, whatever its loops are marked as, and without checks of its bounds.
std::optional<Stages> stages_as_written(const PrimFuncNode& func);

/// Whether some stage reads an intermediate at several places, as the second pass of a separable filter does.
bool is_stencil(const Stages& stages);

/// Found by comparing the indices of each load with those of its stage.
OpPattern pattern_of(const Stages& stages);
/// A kernel that is not made of stages is opaque.
OpPattern infer_op_pattern(const PrimFuncNode& func);

/// Whether `func` provably does nothing but copy its first buffer to its last in row-major order.
bool has_reshape_pattern(const PrimFuncNode& func);

}  // namespace relaxc
