#pragma once

#include <vector>

#include "ir/stmt.h"

namespace relaxc {

struct Regions {
  std::vector<Region> reads;
  std::vector<Region> writes;
  /// A use of some buffer's `data`, which hides accesses; null if there is none.
  PrimExpr raw_access;
};

/// What one instance of `block` reads and writes, in terms of its own axes: one bounding box for each buffer from
/// outside it, in order of first access. Its own `reads` and `writes` are ignored; those of inner blocks are trusted.
Regions infer_regions(const BlockStmt& block);

/// Finishes `block` with its inferred regions.
Stmt with_inferred_regions(BlockStmt block);

/// The whole of `buffer`.
Region full_region(const Buffer& buffer);

}  // namespace relaxc
