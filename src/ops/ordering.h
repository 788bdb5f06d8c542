#pragma once

#include "ops/procedure.h"

// Sorting and selecting, for kernels that are written as procedures.

namespace relaxc {

/// The order of elements, in which NaN is above every number.
PrimExpr is_below(const PrimExpr& a, const PrimExpr& b);

/// Whether the item at one position goes before that at another. It may write statements to find out.
using Precedes = FunctionRef<PrimExpr(const PrimExpr& a, const PrimExpr& b)>;
/// The element at a position.
using Elements = FunctionRef<PrimExpr(const PrimExpr& position)>;

/// Whether a stable sort puts the element at `a` before that at `b`.
PrimExpr sorts_before(Procedure& p, Elements elements, bool descending, const PrimExpr& a, const PrimExpr& b);

/// The positions from 0 up to a count, in the order of their items.
class Order {
 public:
  /// Writes a merge sort, which doubles the width of the sorted runs as it moves them between two rows.
  Order(Procedure& p, const PrimExpr& count, Precedes precedes);

  PrimExpr operator[](const PrimExpr& rank) const { return load(rows_, {row_, rank}); }

 private:
  Buffer rows_;
  PrimExpr row_;
};

/// A binary heap of positions, whose top precedes all the others. It must not outlive `precedes`.
class Heap {
 public:
  /// Arranges the first `size` of `positions`.
  Heap(Procedure& p, Buffer positions, const PrimExpr& size, Precedes precedes);

  PrimExpr size() const { return value_of(size_); }
  PrimExpr top() const { return load(positions_, {0}); }
  void replace_top(const PrimExpr& position) { sink(position, 0); }
  /// Removes the top, and returns it.
  PrimExpr pop();

 private:
  /// Puts `position` at `start` or below it.
  void sink(const PrimExpr& position, const PrimExpr& start);

  Procedure& p_;
  Buffer positions_;
  Buffer size_;
  Precedes precedes_;
};

/// Fills `values` and `positions` with the start of each row of `x` along `axis`, as a stable sort would have it. They
/// have one shape, and either may be null. For k of n, that takes about n + k log n log k steps, or a few passes over
/// the row if that is less.
void write_sorted(KernelBuilder& kernel, const Array& x, int axis, bool descending, const Buffer& values,
                  const Buffer& positions);

}  // namespace relaxc
