#pragma once

#include <optional>

#include "frontend/term.h"

// Each of these differs from call to call, and from step to step of a loop. With a `seed`, the values follow from that
// and from the number of calls before. Without one, they follow from the executable's seed in its place.

namespace relaxc::frontend {

/// In [0, 1), as float64 if `dtype` is that, and otherwise as float32.
Term random_uniform(GraphBuilder& graph, const PrimExprs& shape, DType dtype, std::optional<int64_t> seed);
/// With a mean of 0 and a variance of 1, in the same dtype.
Term random_normal(GraphBuilder& graph, const PrimExprs& shape, DType dtype, std::optional<int64_t> seed);

}  // namespace relaxc::frontend
