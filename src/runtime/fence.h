#pragma once

#include <cstdint>

#include "support/bytes.h"

// For tests. Generated code is not instrumented, so only the processor can tell that it strays from its memory.

namespace relaxc {

/// Which side of a block touches a page that may not be used. The other has one too, less than a page away.
enum class Fence : uint8_t { kNone, kBefore, kAfter };

/// Applies to the results, arenas and scratch memory of all calls from now on.
void set_fence(Fence side);
bool is_fencing();

/// Memory of its own, which is unmapped as soon as it is let go.
Bytes allocate_fenced(size_t size);

}  // namespace relaxc
