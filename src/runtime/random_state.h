#pragma once

#include <cstdint>
#include <optional>

#include "runtime/value.h"

namespace relaxc {

/// The seed of the executables that are loaded from now on. With none, each takes its own from the system.
void set_random_seed(std::optional<uint64_t> seed);

/// `builtin.random_state` for one executable. It can be called from many threads.
Callable make_random_state();

}  // namespace relaxc
