#pragma once

#include <span>
#include <vector>

#include "runtime/program.h"

// Between two products with large weights the calling thread interprets bytecode and runs small kernels, and memory
// lies idle. So the workers use that time to fetch the start of their shares of the next weights.

namespace relaxc {

/// For each instruction of `function`, the first large constant that a call after it takes. The list ends where
/// there is none.
std::vector<std::span<const std::byte>> upcoming_weights(const Program& program, const ProgramFunction& function);

}  // namespace relaxc
