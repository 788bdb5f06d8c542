#pragma once

#include "codegen/bytecode/function_writer.h"

namespace relaxc {

/// The operands of a `builtin.scan`, each a register or a constant.
struct ScanOperands {
  int32_t count;
  std::vector<int32_t> state;
  std::vector<int32_t> joined;
  std::vector<int32_t> inputs;
  bool is_conditional;
};

/// Writes the loop, and returns the register of its result. `call_body` writes a call with the given arguments, and
/// returns a new register.
int32_t write_scan(ProgramWriter& program, FunctionWriter& out, const ScanOperands& scan,
                   FunctionRef<int32_t(std::vector<int32_t>)> call_body);

}  // namespace relaxc
