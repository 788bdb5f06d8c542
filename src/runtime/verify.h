#pragma once

#include "runtime/program.h"

namespace relaxc {

/// Raises an `Error` unless the virtual machine can trust every instruction: each has the operands that its opcode
/// takes, each index is within its table, and no function runs off its end. What only values can show, the machine
/// checks as it goes. Native code, and what is passed to it, is trusted.
void verify_bytecode(const Program& program);

}  // namespace relaxc
