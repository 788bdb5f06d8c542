#pragma once

#include "frontend/graph_builder.h"

namespace relaxc::frontend {

/// No loop runs for this many steps, and it is still an extent.
inline constexpr int64_t kEndless = int64_t{1} << 47;

/// What one step of a loop gives. All are tensors.
struct Step {
  /// For the next step. Extents may change, ranks only in the first steps, and dtypes not at all.
  Exprs state;
  /// Each is joined to those of the other steps along its first axis.
  Exprs pieces = {};
  /// A bool of rank 0 that says whether to take another step. Null stands for true.
  Expr goes_on = {};
};

/// Runs `body` for each index below `limit`, which must not be negative. Gives the last state, and then the joined
/// pieces. `body` is translated again for as long as it shows further extents of the state to change.
Exprs repeat(GraphBuilder& graph, const PrimExpr& limit, const Exprs& state,
             FunctionRef<Step(const PrimExpr& index, const Exprs& state)> body);

}  // namespace relaxc::frontend
