#pragma once

#include <functional>

#include "schedule/nest_builder.h"

// The loop nest for each kind of flat stage.

namespace relaxc {

enum class Threads : uint8_t { kOne, kAll };

/// Vectors along the last axis.
Body map_nest(NestBuilder& builder, const Stage& stage, Threads threads);

/// Vectors along the last reduced axis or the last spatial one, whichever memory is contiguous in.
Body reduction_nest(NestBuilder& builder, const Stage& stage, Threads threads);

/// Lets a contraction have an operand rearranged before the kernel runs.
struct Packer {
  /// Whether `operand` reads nothing but constants.
  std::function<bool(const PrimExpr& operand)> is_constant;
  /// Takes a stage that reads constants, and returns the flat buffer in which the kernel will find its output.
  std::function<Buffer(const Stage&)> precompute;
};

/// A tile of accumulators in registers, swept over panels of the right operand. `packer` may be null.
Body contraction_nest(NestBuilder& builder, const Stage& stage, const Contraction& contraction, Threads threads,
                      const Packer* packer);

/// Whichever of the above suits `stage`.
Body stage_nest(NestBuilder& builder, const Stage& stage, Threads threads, const Packer* packer = nullptr);

}  // namespace relaxc
