#pragma once

#include <unordered_map>

#include "schedule/constant_facts.h"
#include "schedule/plan.h"
#include "schedule/plan/extent_names.h"

namespace relaxc {

/// A stretch of an axis.
struct Stretch {
  PrimExpr first;
  PrimExpr count;
};
using Stretches = std::vector<Stretch>;

/// The parameters whose contents are known when compiling.
using Constants = std::unordered_map<Buffer, ConstantFacts>;

/// Where the buffers of a kernel lie, as buffers of rank 1.
class FlatBuffers {
 public:
  /// The part of an intermediate that one task computes.
  struct Window {
    Buffer flat;
    PrimExprs origin;
    PrimExprs shape;
  };

  FlatBuffers(Analyzer& analyzer, Constants constants)
      : names(analyzer), analyzer_(analyzer), constants_(std::move(constants)) {}

  PrimExprs shape_of(const Buffer& buffer) const;
  /// `stage` as a flat one.
  Stage flattened(const Stage& stage);
  /// From now on, `buffer` is only the given stretches of some of its axes.
  const Window& open_window(const Buffer& buffer, const std::vector<int>& axes, const Stretches& parts);
  /// For the end of a task. The whole buffers are left undefined.
  void close_windows();
  /// Defines the flat buffers that have been used since the last call. Those of `intermediates` get memory.
  Steps take_definitions(const std::vector<Buffer>& intermediates);

  /// The buffer that `flat` is the whole of. Null for a window.
  Buffer original_of(const Buffer& flat) const;
  /// Whether `expr` loads something, and nothing but constants.
  bool reads_only_constants(const PrimExpr& expr) const;
  bool is_zero(const Buffer& buffer) const;
  bool is_table(const Buffer& flat) const;
  /// `expr` in 16 bits, if it is a flat load of floats that are known to lose nothing by that. Otherwise `expr`.
  PrimExpr exactly_narrowed(const PrimExpr& expr) const;
  /// Whether `weight` is a flat load whose values at 2i and 2i + 1 of `var` are known to be small pairs.
  bool has_small_pairs(const PrimExpr& weight, const PrimVar& var) const;
  /// Runs `map` while compiling, and returns its output as a flat buffer. Null unless its value, which is flat, follows
  /// from its axes and constants alone, and its extents are constant.
  Buffer precompute(const Stage& map);

  ExtentNames names;
  std::unordered_map<Buffer, Window> windows;
  std::vector<Stage> precomputed;
  std::vector<PackedTable> tables;

 private:
  Buffer flat_view(const Buffer& buffer);
  std::pair<Buffer, PrimExpr> locate(const Buffer& buffer, PrimExprs indices);

  Analyzer& analyzer_;
  Constants constants_;
  /// Each buffer that is kept whole, and its view.
  std::vector<std::pair<Buffer, Buffer>> whole_;
};

}  // namespace relaxc
