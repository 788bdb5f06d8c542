#pragma once

#include <cstdint>

#include "ir/expr.h"

namespace relaxc {

/// What a function allocates. Bytes count only sizes that are constant.
struct MemoryUse {
  /// As if each tensor had memory of its own.
  int64_t tensors = 0;
  int64_t tensor_bytes = 0;
  /// With the storage that planning has made them share.
  int64_t allocations = 0;
  int64_t allocated_bytes = 0;
};

MemoryUse estimate_memory_use(const Expr& function);

}  // namespace relaxc
