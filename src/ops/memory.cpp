// Explicit memory: storage, tensors placed in it, views and devices.

#include "ops/common.h"
#include "ops/families.h"

namespace relaxc {
namespace {

using Kind = Param::Kind;

const Param kShape("shape", Kind::kShape);
const Param kDType("dtype", Kind::kDType);
const Attr<AttrValue> kDevice("dst_vdevice");
const Attr<std::string> kMemoryScope("memory_scope", "global");

DType dtype_argument(TypeContext& c, size_t i) {
  const auto* dtype = c.arg(i)->as<DTypeNode>();
  return dtype ? dtype->value : kVoid;
}

Type infer_object(TypeContext& /*c*/) { return object_type(); }
Type infer_placed_tensor(TypeContext& c) { return c.result_shaped_by(2, dtype_argument(c, 3)); }

/// A view always has four arguments, with an empty tuple for each that is left out.
Expr complete_view(TypeContext& c) {
  if (c.arg_count() == 4) return {};
  Exprs args = c.call().args;
  args.resize(4, make_tuple({}));
  return with_args(c, std::move(args));
}

/// Refuses, with as much as the types tell, a view that cannot lie within `data`.
void require_fit(TypeContext& c, const TensorType& data, const TensorType& view, const PrimExpr& offset) {
  const bool knows_sizes = !data.dtype.is_void() && !view.dtype.is_void();
  if (data.shape && view.shape && knows_sizes) {
    const PrimExpr held = product(*data.shape) * data.dtype.size();
    const PrimExpr viewed = product(*view.shape) * view.dtype.size();
    return c.require(logical_and(offset >= 0, offset + viewed <= held),
                     "a view of {} bytes at offset {} does not fit in {} bytes", {viewed, offset, held},
                     codes::kIndexOutOfRange);
  }
  const bool keeps_shape = is_left_out(c, 1);
  const bool keeps_size = is_left_out(c, 2) || (knows_sizes && view.dtype.size() == data.dtype.size());
  c.require(offset >= 0, "a view cannot start at the offset {}", {offset}, codes::kIndexOutOfRange);
  if (keeps_shape && knows_sizes && view.dtype.size() > data.dtype.size()) {
    throw c.error(codes::kIndexOutOfRange, "a view of {} as {} needs a shape with fewer elements", data.dtype,
                  view.dtype);
  }
  if (keeps_shape && keeps_size) {
    c.require(eq(offset, 0), "a view of all the elements does not fit at the offset {}", {offset},
              codes::kIndexOutOfRange);
  } else if (data.shape && view.shape && keeps_size) {
    const PrimExpr held = product(*data.shape);
    const PrimExpr viewed = product(*view.shape);
    c.require(viewed + minimum(offset, 1) <= held, "a view of {} elements at offset {} does not fit in {} elements",
              {viewed, offset, held}, codes::kIndexOutOfRange);
  }
}

Type infer_view(TypeContext& c) {
  const TensorType& data = c.tensor(0);
  DType dtype = data.dtype;
  if (!is_left_out(c, 2)) {
    if (!c.arg(2)->type->is<ObjectType>()) throw c.wrong_argument(2, codes::kTypeMismatch, "a dtype");
    dtype = dtype_argument(c, 2);
    if (dtype.is_void() && c.arg(2)->is<DTypeNode>())
      throw c.error(codes::kInvalidArgument, "a view cannot have the dtype void")
          .help("leave it out to keep the dtype");
  }
  if (!is_left_out(c, 1)) c.shape(1);
  const Ref<TensorType> view = is_left_out(c, 1) ? c.result_like(data, dtype) : c.result_shaped_by(1, dtype);
  require_fit(c, data, *view, is_left_out(c, 3) ? PrimExpr(0) : c.integer(3));
  return view;
}

/// The device is named by text that only the module can resolve, so the type does not say which it is.
Type infer_moved(TypeContext& c) {
  return edit(c.tensor(0), [](TensorType& type) { type.device = {}; });
}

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
       .infer = infer_object},
      {.name = "memory.alloc_tensor",
       .doc = "A tensor that lies `offset` bytes into `storage`.",
       .params = {"storage", {"offset", Kind::kLeaf}, kShape, kDType, {"runtime_device_ind", Kind::kLeaf, 0}},
       .effect = Effect::kAllocating,
       .infer = infer_placed_tensor},
      {.name = "memory.kill_storage",
       .doc = "Says that `storage` is not used again.",
       .params = {"storage"},
       .effect = Effect::kImpure,
       .infer = infer_void},
      {.name = "memory.kill_tensor",
       .doc = "Says that `tensor` is not used again.",
       .params = {"tensor"},
       .effect = Effect::kImpure,
       .infer = infer_void},
      {.name = "memory.view",
       .doc = "The memory of `data`, from a byte offset on, under another shape or dtype.",
       .params = {"data", optional_input("shape", Kind::kShape), optional_input("dtype", Kind::kDType),
                  optional_input("relative_byte_offset", Kind::kLeaf)},
       .canonical = complete_view,
       .infer = infer_view},
      {.name = "memory.ensure_zero_offset",
       .doc = "`data` itself, as no tensor has an offset.",
       .params = {"data"},
       .infer = infer_same},
      {.name = "builtin.stop_lift_params",
       .doc = "`x` itself, marked as not to be computed ahead with the weights.",
       .params = {"x"},
       .infer = infer_same},
      {.name = "builtin.unpack_sequence",
       .doc = "A tuple of views, one for each row of `shapes`, that lie end to end in the vector `elements`.",
       .params = {"elements", "shapes"},
       .infer =
           [](TypeContext& c) {
             c.tensor_of_rank(0, 1);
             c.tensor_of_rank(1, 2);
             c.integer_tensor(1);
             return object_type();
           }},
      {.name = "to_vdevice",
       .doc = "`data` on another virtual device. All of them are the one CPU.",
       .params = {"data", kDevice},
       .infer = infer_moved},
      {.name = "hint_on_device",
       .doc = "`data` itself, marked as being on a device.",
       .params = {"data", kDevice, kMemoryScope},
       .infer = infer_same},
      {.name = "null_value", .doc = "None.", .infer = infer_object},
      {.name = "vm.alloc_storage",
       .doc = "`memory.alloc_storage`, as TVM's virtual machine has it.",
       .params = {kShape, {"runtime_device_index", Kind::kLeaf}, kDType, {"storage_scope", Kind::kLeaf, "global"}},
       .effect = Effect::kAllocating,
       .infer = infer_object},
      {.name = "vm.alloc_tensor",
       .doc = "`memory.alloc_tensor`, as TVM's virtual machine has it.",
       .params = {"storage", {"offset", Kind::kLeaf}, kShape, kDType, {"runtime_device_ind", Kind::kLeaf, 0}},
       .effect = Effect::kAllocating,
       .infer = infer_placed_tensor},
      {.name = "vm.kill_object",
       .doc = "Says that `obj` is not used again.",
       .params = {"obj"},
       .effect = Effect::kImpure,
       .infer = infer_void},
      {.name = "vm.call_tir_dyn",
       .doc = "Calls a PrimFunc with tensors and then the extents of a shape.",
       .params = {{"func", Kind::kExtern}, {"args", Kind::kTuple}},
       .effect = Effect::kImpure,
       .infer = infer_void},
  };
  return ops;
}

}  // namespace relaxc
