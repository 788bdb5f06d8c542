// Explicit memory: storage, tensors placed in it, and views.

#include "ir/type_context.h"
#include "ops/families.h"

namespace relaxc {
namespace {

using Kind = Param::Kind;

const Param kShape("shape", Kind::kShape);
const Param kDType("dtype", Kind::kDType);

DType dtype_argument(TypeContext& c, size_t i) {
  const auto* dtype = c.arg(i)->as<DTypeNode>();
  return dtype ? dtype->value : kVoid;
}

Type infer_storage(TypeContext& /*c*/) { return object_type(); }
Type infer_placed_tensor(TypeContext& c) { return c.result_shaped_by(2, dtype_argument(c, 3)); }
Type infer_nothing(TypeContext& /*c*/) { return void_type(); }

}  // namespace

OpFamily memory_ops() {
  static const OpDef ops[] = {
      {.name = "builtin.alloc_tensor",
       .doc = "A new tensor, uninitialised.",
       .params = {kShape, kDType, {"runtime_device_index", Kind::kLeaf}, {"storage_scope", Kind::kLeaf, "global"}},
       .effect = Effect::kAllocating,
       .infer = [](TypeContext& c) -> Type { return c.result_shaped_by(0, dtype_argument(c, 1)); }},
      {.name = "memory.alloc_storage",
       .doc = "New storage of `size` bytes, uninitialised.",
       .params =
           {{"size", Kind::kShape}, {"virtual_device_index", Kind::kLeaf}, {"storage_scope", Kind::kLeaf}, kDType},
       .effect = Effect::kAllocating,
       .infer = infer_storage},
      {.name = "memory.alloc_tensor",
       .doc = "A tensor that lies `offset` bytes into `storage`.",
       .params = {"storage", {"offset", Kind::kLeaf}, kShape, kDType, {"runtime_device_ind", Kind::kLeaf, 0}},
       .effect = Effect::kAllocating,
       .infer = infer_placed_tensor},
      {.name = "memory.kill_storage",
       .doc = "Says that `storage` is not used again.",
       .params = {"storage"},
       .effect = Effect::kImpure,
       .infer = infer_nothing},
      {.name = "memory.kill_tensor",
       .doc = "Says that `tensor` is not used again.",
       .params = {"tensor"},
       .effect = Effect::kImpure,
       .infer = infer_nothing},
  };
  return ops;
}

}  // namespace relaxc
