#pragma once

#include <cstddef>

#include "support/tensor.h"

// The memory that calls work in and return. All of this is safe to use from many threads, and after a fork.

namespace relaxc {

/// Uninitialised memory. It is kept for reuse when its last user lets go of it, so calls at similar shapes neither
/// allocate nor touch new pages. At most 512 MB is kept, and what goes unused for long is freed.
Bytes allocate_storage(size_t size);

/// A tensor in such memory.
Tensor allocate_tensor(DType dtype, const Extents& shape);

/// Gives back to the system all that is kept for reuse, and the scratch memory of every thread that is not using it.
void release_cached_memory();

}  // namespace relaxc
