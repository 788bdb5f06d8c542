#pragma once

#include <cstddef>

#include "support/bytes.h"

namespace relaxc {

/// Uninitialised memory for one call to work in. A few of the blocks that calls have finished with are kept and handed
/// out again, so repeated calls neither allocate nor touch new pages. Safe to use from many threads.
Bytes allocate_storage(size_t size);

/// Gives the blocks that are being kept back to the system.
void release_cached_memory();

}  // namespace relaxc
