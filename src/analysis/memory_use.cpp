#include "analysis/memory_use.h"

#include "ir/traverse.h"

namespace relaxc {
namespace {

/// The product of the extents of a tensor or shape type, times its element size; 0 unless they are constant.
int64_t size_of(const Type& type) {
  const std::optional<PrimExprs> extents = type ? extents_of(type) : std::nullopt;
  const std::optional<Extents> shape = extents ? constant_extents(*extents) : std::nullopt;
  return shape ? static_cast<int64_t>(
                     Tensor::size_in_bytes(type->is<TensorType>() ? type->to<TensorType>().dtype : kUInt8, *shape))
               : 0;
}

}  // namespace

MemoryUse estimate_memory_use(const Expr& function) {
  MemoryUse use;
  walk(function, [&](const Expr& expr) {
    if (const CallNode* storage = as_op_call(expr, "memory.alloc_storage"); storage && !storage->args.empty()) {
      ++use.allocations;
      use.allocated_bytes += size_of(storage->args[0]->type);
    }
    const bool is_placed = as_op_call(expr, "memory.alloc_tensor") != nullptr;
    const bool allocates =
        as_op_call(expr, "builtin.alloc_tensor") || as_op_call(expr, "call_tir") || as_op_call(expr, "call_dps_packed");
    for (const Type& tensor : expr->type && (is_placed || allocates) ? flatten_once(expr->type) : Types()) {
      ++use.tensors;
      use.tensor_bytes += size_of(tensor);
      use.allocations += allocates ? 1 : 0;
      use.allocated_bytes += allocates ? size_of(tensor) : 0;
    }
  });
  return use;
}

}  // namespace relaxc
