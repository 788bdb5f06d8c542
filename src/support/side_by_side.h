#pragma once

#include <cstddef>

#include "support/function_ref.h"

namespace relaxc {

/// Calls `work` for each index below `count`, on this thread and on as many others, up to `threads` in all, as there is
/// room for. Once a call throws, the others are stopped, and that exception is passed on.
void run_side_by_side(size_t count, size_t threads, FunctionRef<void(size_t)> work);

}  // namespace relaxc
