#pragma once

#include "ir/stmt.h"

namespace relaxc {

/// `stmt`, with outermost loops marked as parallel and innermost ones as vectorised wherever their iterations are
/// provably independent. No two buffers may overlap.
Stmt with_marked_loops(const Stmt& stmt);

}  // namespace relaxc
