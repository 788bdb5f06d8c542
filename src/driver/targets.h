#pragma once

#include <string_view>
#include <vector>

#include "support/cpu.h"
#include "target/target.h"

namespace relaxc {

/// The targets in a list such as `x86-64,x86-64-v3`, each once, with the one that `is_more_portable` first. Raises an
/// `Error` for a name that none has.
std::vector<Target> targets_named(std::string_view list);

/// The order of the targets in an artifact. Within an architecture, wider vectors come later, and then more extensions.
bool is_more_portable(const CpuNeeds& a, const CpuNeeds& b);

}  // namespace relaxc
