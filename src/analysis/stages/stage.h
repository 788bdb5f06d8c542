#pragma once

#include <optional>
#include <vector>

#include "ir/stmt.h"
#include "support/function_ref.h"

// Fusion and schedules work on *stages*: what a kernel computes, with the order of its loops forgotten.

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
  /// At first each is an axis or is the same at all points, and together they cover the buffer if it is an
  /// intermediate. In a *flat* stage every buffer has rank 1.
  PrimExprs indices;
  Axes axes;
  std::optional<Reduction> reduction;
  PrimExpr value;
};

/// Stages, each of which reads only what earlier ones wrote, and its own output only where it writes.
struct Stages {
  /// Conditions on the kernel's symbols.
  Body checks;
  std::vector<Stage> stages;
  /// The outputs that nothing else sees.
  std::vector<Buffer> intermediates;
};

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

/// Whether `value` only fetches an element or is a constant, so that repeating it costs no more than storing it would.
bool only_moves(const PrimExpr& value);
/// Whether `value` is a few simple operations on elements that are found without data or a division.
bool is_cheap(const PrimExpr& value);
/// Whether the last two extents of `shape` may both be long, as those of attention's scores are.
bool is_square(const PrimExprs& shape);
/// Whether `value` depends on `row` and `column`, and provably on their difference alone.
bool follows_diagonals(const PrimExpr& value, const PrimVar& row, const PrimVar& column);
/// Whether `stage` is a cheap map that makes a square of operands that are not, as a mask of attention is made.
bool expands(const Stage& stage);
/// Whether `stage` reduces a window, whose place depends on the output.
bool slides(const Stage& stage);

/// A map that copies `source` but for a stretch of one axis.
struct SliceUpdate {
  Buffer source;
  /// Its position among the indices.
  int axis;
};
std::optional<SliceUpdate> as_slice_update(const Stage& stage);

PrimExprs conjuncts_of(const PrimExpr& condition);

/// `value` wherever all of `conditions` hold. They do not depend on data.
struct Guarded {
  PrimExprs conditions;
  PrimExpr value;
};
/// Takes from `expr` the conditions outside which it is `otherwise`, as padding is.
Guarded split_guard(const PrimExpr& expr, const Scalar& otherwise);
/// The conditions outside which a term can be left out. A product with padding counts as nothing.
PrimExprs guard_of(const Reduction& reduction);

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

/// Whether the result of a contraction, or its left factor, is better made a few rows at a time: it is one of a batch,
/// or far larger than the other two matrices. Weights are better swept over alone.
bool streams_result(const Stage& stage, const Contraction& contraction);
bool streams_left(const Stage& stage, const Contraction& contraction);

}  // namespace relaxc
