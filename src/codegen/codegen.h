#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "ir/module.h"
#include "runtime/program.h"
#include "target/target.h"

namespace relaxc {

/// Receives a by-product of compiling, under a file name such as `matmul.ll`. May be empty.
using Dump = std::function<void(const std::string& name, std::string_view content)>;

/// Compiles a well-formed module in which no operator is left that the runtime does not implement, and no function is
/// local. PrimFuncs are compiled as they stand, scheduled or not. Constants that only `module` holds are freed as they
/// are copied.
Program generate_program(Module module, const Target& target, const Dump& dump = {});

}  // namespace relaxc
