#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "primitives/draft.h"

// What a user can do to the loops of a kernel. Each keeps its meaning, but for the order of a reduction's terms, or
// else raises an `Error` that names the dependence in the way. It may then have changed the draft, so work on a copy.

namespace relaxc::primitives {

// loops.cpp

/// Loops of the extents `factors`, outermost first. One may be null, for whatever is needed.
PrimExprs split(Draft& draft, const PrimVar& loop, const PrimExprs& factors);
/// One loop for several, each of which is the whole body of the one before.
PrimVar fuse(Draft& draft, const PrimExprs& loops);
/// Puts `loops` in this order, in the places that they take up.
void reorder(Draft& draft, const PrimExprs& loops);
void mark(Draft& draft, const PrimVar& loop, LoopKind kind);
/// Raises an `Error` if the iterations of a parallel or vectorised loop depend on each other. Any primitive may cause
/// that, so this follows each.
void require_marks_hold(const Draft& draft);

// placement.cpp

/// Computes in each iteration of `loop` the part of the block's output that the iteration reads.
void compute_at(Draft& draft, const std::string& block, const PrimVar& loop);
/// Runs in each iteration of `loop` the part of the block whose input the iteration has finished.
void reverse_compute_at(Draft& draft, const std::string& block, const PrimVar& loop);
/// Puts the block's expression in the place of each load of its output.
void compute_inline(Draft& draft, const std::string& block);
/// Makes the block part of the one that writes its input.
void reverse_compute_inline(Draft& draft, const std::string& block);

// reductions.cpp

/// Makes the block's init a block of its own, before `loop`. It gives that, and the new name of the rest.
std::pair<std::string, std::string> decompose_reduction(Draft& draft, const std::string& block, const PrimVar& loop);
/// Keeps a partial result for each iteration of `loop`, along a new axis, and gives the block that computes those.
std::string rfactor(Draft& draft, const PrimVar& loop, int64_t factor_axis);

// buffers.cpp

/// Makes the block read a copy of `buffer`, and gives the block that copies.
std::string cache_read(Draft& draft, const std::string& block, const Buffer& buffer, const std::string& scope);
/// Makes the block write a new buffer, and gives the block that copies that to its old one.
std::string cache_write(Draft& draft, const std::string& block, const std::string& scope);
/// Stores each element of `buffer` where `map` sends its indices. Gaps hold `padding`, unless that is null.
void transform_layout(Draft& draft, const Buffer& buffer, const IndexMap& map, const PrimExpr& padding);

}  // namespace relaxc::primitives
