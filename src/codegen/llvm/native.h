#pragma once

#include <string>
#include <vector>

#include "codegen/codegen.h"
#include "ir/stmt.h"

namespace relaxc {

struct NamedKernel {
  std::string name;
  PrimFunc func;
};

/// What a kernel's slots hold, in order: for each parameter its data or its value, then the variables that its buffers'
/// shapes, strides and offsets define.
PrimExprs kernel_inputs(const PrimFuncNode& func);

/// A shared object that exports kernel i as `Image::symbol_of(i)`. Kernels are compiled in parallel, and the result
/// does not depend on how many threads there are.
Bytes compile_kernels(const std::vector<NamedKernel>& kernels, const Target& target, const Dump& dump);

/// Links object files into a shared object.
Bytes link_shared_object(const std::vector<std::string>& objects);

}  // namespace relaxc
