#pragma once

#include <string>

#include "codegen/bytecode/program_writer.h"

namespace relaxc {

/// Makes a PrimFunc a function like any other, which checks its arguments and launches the native code. That is the
/// only way into native code, so no mistake elsewhere can hand it a tensor of the wrong size.
void define_kernel_entry(ProgramWriter& program, const std::string& name, const PrimFunc& func);

}  // namespace relaxc
