#pragma once

#include "ir/stmt.h"
#include "target/target.h"

namespace relaxc {

/// The body of `func`, which is in loop form and is not made of stages, with its loops in the order written.
///
/// `T.vectorized` loops become vector code. If the function marks no loop, and `buffers_are_distinct`, outermost loops
/// run in parallel and innermost ones in vectors wherever their iterations are provably independent.
Body plain_nest(const PrimFuncNode& func, const Target& target, bool buffers_are_distinct);

}  // namespace relaxc
