#pragma once

#include <optional>
#include <vector>

#include "ir/stmt.h"
#include "support/function_ref.h"

// Schedules work on *stages*: what a kernel computes, with the order of its loops forgotten.

namespace relaxc {

/// An int64 variable that runs from 0 up to `extent`.
struct Axis {
  PrimVar var;
  PrimExpr extent;
};
using Axes = std::vector<Axis>;

/// `term` combined over all of `axes`, in any order, starting from the combiner's identity.
struct Reduction {
  Axes axes;
  PrimKind combiner;
  PrimExpr term;
  /// Stands for the outcome in the stage's value.
  PrimVar result;
};

/// `output[indices] = value` at every point of `axes`, in any order. A stage without a reduction is a *map*.
struct Stage {
  Buffer output;
  /// At first each is an axis or 0, and together they cover the buffer. In a *flat* stage every buffer has rank 1.
  PrimExprs indices;
  Axes axes;
  std::optional<Reduction> reduction;
  PrimExpr value;
};

/// A kernel as stages, each of which reads only what earlier ones wrote, and its own output only where it writes.
struct Pipeline {
  /// Conditions on the kernel's symbols.
  Body checks;
  std::vector<Stage> stages;
  /// The outputs that are not parameters.
  std::vector<Buffer> intermediates;
};

/// The stages of a function in loop form. Missing unless its loops can be proved to mean that.
std::optional<Pipeline> find_stages(const PrimFuncNode& func);

/// Computes maps where they are used, wherever that repeats no real work, and makes a map that is the only user of a
/// reduction part of that reduction's stage.
void merge_stages(Pipeline& pipeline);

/// `stage` with `fn` applied to its value, its term and its indices.
Stage map_exprs(Stage stage, FunctionRef<PrimExpr(const PrimExpr&)> fn);
/// The loads in `stage`, of `buffer` alone if one is given.
PrimExprs loads_of(const Stage& stage, const Buffer& buffer = {});
bool has_load(const PrimExpr& expr);
PrimExprs vars_of(const Axes& axes);
PrimExprs extents_of(const Axes& axes);
/// What `stage` evaluates most often: its term, or else its value.
const PrimExpr& work_of(const Stage& stage);
/// Roughly how much code `expr` makes. The arithmetic of an index is mostly hoisted, so it does not count.
int64_t cost_of(const PrimExpr& expr);
/// How much floating-point arithmetic `stage` does. A function such as `exp` counts as one operation.
PrimExpr operations_of(const Stage& stage);

/// A sum of products in which each factor has a role of its own, as in a matrix product.
struct Contraction {
  /// The same for a whole row of outputs.
  PrimExpr left;
  /// Varies along the last axis.
  PrimExpr right;
  /// The axes that only `left` depends on.
  Axes rows;
  /// The rest but the last.
  Axes batch;
};
std::optional<Contraction> as_contraction(const Stage& stage);

}  // namespace relaxc
