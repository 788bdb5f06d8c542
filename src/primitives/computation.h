#pragma once

#include <optional>

#include "primitives/dependence.h"

namespace relaxc::primitives {

/// A block that gives each element of one buffer a value, perhaps by a reduction: what can be moved, and run in
/// another order.
///
///     with T.block("Y"):
///         vi, vk = T.axis.remap("SR", [i, k])
///         with T.init():
///             Y[vi] = 0
///         Y[vi] = Y[vi] + A[vi, vk]
struct Computation {
  /// Raises an `Error` that says why, if the block at `path` is not one.
  explicit Computation(Path at);
  /// The same, and its loops must serve only to run through its axes.
  static Computation regular(const Draft& draft, const std::string& block);

  const BlockStmt& block() const { return path.back()->to<BlockStmt>(); }
  bool reduces() const { return static_cast<bool>(term); }
  /// Whether `loop` is part of the value of an axis of that kind.
  bool feeds(const ForStmt& loop, AxisKind kind) const;
  /// The elements that it writes.
  std::vector<IndexRange> domain() const;

  Path path;
  /// Each index of this is an axis of its own, or a constant.
  Ref<StoreStmt> write;
  /// If it reduces, the store is of `combiner(old element, term)`.
  PrimKind combiner = PrimKind::kAdd;
  PrimExpr term;
};

/// Raises an `Error` if anything but `computation` writes its output, or sees it under another name.
void require_sole_writer(const Accesses& all, const Computation& computation);
/// Raises an `Error` unless the function allocates the output of `computation`, and reads it only afterwards.
void require_intermediate(const Draft& draft, const Accesses& all, const Computation& computation);
/// Raises an `Error` unless `computation` would read the same values if it were put off until `later`.
void require_lasting_inputs(const Draft& draft, const Accesses& all, const Computation& computation, const Path& later);

/// `block` in new loops inside `around`. Where `box` and `indices` give an axis a range it runs over that, and else
/// over its domain.
Stmt nest_over(const Draft& draft, BlockStmt block, const PrimExprs& indices, const std::vector<IndexRange>& box,
               const Path& around);

}  // namespace relaxc::primitives
