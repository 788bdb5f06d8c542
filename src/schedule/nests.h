#pragma once

#include "schedule/nest_builder.h"

// The loop nest for each kind of flat stage.

namespace relaxc {

enum class Threads : uint8_t { kOne, kAll };

/// Vectors along the last axis.
Body map_nest(NestBuilder& builder, const Stage& stage, Threads threads);

/// The axis that a map reads memory along, if that is not the last one, which it writes along.
std::optional<size_t> axis_to_transpose(NestBuilder& builder, const Stage& stage);
/// Square tiles of that axis and the last, transposed in registers. `map_nest` chooses it.
Body transposing_nest(NestBuilder& builder, const Stage& stage, size_t axis, Threads threads);

/// Vectors along the last reduced axis or the last spatial one, whichever memory is contiguous in.
Body reduction_nest(NestBuilder& builder, const Stage& stage, Threads threads);

/// How a contraction finds its right operand.
enum class Operand : uint8_t {
  /// As the kernel was given it, so each task makes the panels that it needs.
  kPlain,
  /// In panels that are likely to be in cache, because they are small or the kernel has just made them.
  kPanels,
  /// In panels made at compile time, which have to be fetched from memory.
  kWeights,
};

/// A tile of accumulators in registers, swept over panels of the right operand.
Body contraction_nest(NestBuilder& builder, const Stage& stage, Threads threads, Operand operand);

/// Whichever of the above suits `stage`.
Body stage_nest(NestBuilder& builder, const Stage& stage, Threads threads);

// For the nests themselves.

int lanes_for(const NestBuilder& builder, const Stage& stage);
/// Whether most of a vector along `axis` would be wasted.
bool is_short(const Axis& axis, int lanes);
Axes all_but_last(const Axes& axes);
/// Runs `nest` on parts of `stage` in parallel. A part is some whole rows, or a stretch of one long row.
Body in_tasks(NestBuilder& builder, const Stage& stage, Threads threads, FunctionRef<Body(const Stage&)> nest);

}  // namespace relaxc
