#include "ops/kernel_builder.h"

#include <limits>

#include "ir/regions.h"
#include "support/containers.h"

namespace relaxc {
namespace {

PrimExpr identity_of(Reducer reducer, DType dtype) {
  if (reducer == Reducer::kSum || reducer == Reducer::kProduct)
    return prim_const(dtype, reducer == Reducer::kSum ? 0 : 1);
  const bool is_min = reducer == Reducer::kMin;
  if (dtype.is_float()) return prim_const(dtype, (is_min ? 1 : -1) * std::numeric_limits<double>::infinity());
  return prim_const(is_min ? Scalar::highest(dtype) : Scalar::lowest(dtype));
}

PrimKind combiner_of(Reducer reducer) {
  constexpr PrimKind kCombiners[] = {PrimKind::kAdd, PrimKind::kMul, PrimKind::kMin, PrimKind::kMax};
  return kCombiners[static_cast<size_t>(reducer)];
}

}  // namespace

Array KernelBuilder::read(const std::string& name, const Expr& tensor, const Type& type) {
  input_values_.push_back(tensor);
  const DType dtype = type->to<TensorType>().dtype;
  return Array(input_buffers_.emplace_back(make_buffer(name, dtype, extents_of(type).value())));
}

void KernelBuilder::add_block(const std::string& name, const PrimExprs& spatial, const PrimExprs& reduced,
                              FunctionRef<void(BlockStmt&, Indices, Indices)> fill) {
  BlockStmt block;
  block.name = name;
  const auto add_axes = [&](const PrimExprs& extents, AxisKind kind, std::string_view letter) {
    PrimExprs vars;
    for (const PrimExpr& extent : extents) {
      const std::string axis = strf("{}{}", letter, vars.size());
      vars.push_back(prim_var("v" + axis));
      block.axes.push_back({vars.back(), kind, {0, cast(kInt64, extent)}, prim_var(axis)});
    }
    return vars;
  };
  const PrimExprs at = add_axes(spatial, AxisKind::kSpatial, "i");
  const PrimExprs over = add_axes(reduced, AxisKind::kReduce, "k");
  fill(block, at, over);
  Stmt nest = with_inferred_regions(block);
  for (const BlockAxis& axis : reversed(block.axes)) nest = loop(axis.value, axis.domain.extent, {nest});
  body_.push_back(nest);
}

Array KernelBuilder::compute(const std::string& name, const PrimExprs& shape, FunctionRef<PrimExpr(Indices)> element) {
  Buffer buffer;
  emit(name, shape, [&](Indices at) -> Body {
    const PrimExpr value = element(at);
    buffer = scratch(name, value->dtype, shape);
    return {store(buffer, at, value)};
  });
  return Array(buffer);
}

Array KernelBuilder::reduce(const std::string& name, const PrimExprs& shape, const PrimExprs& extents, Reducer reducer,
                            FunctionRef<PrimExpr(Indices, Indices)> term) {
  if (extents.empty()) return compute(name, shape, [&](Indices at) { return term(at, {}); });
  Buffer buffer;
  // A block's init runs on the first step of the reduction, and an empty one has none.
  const bool may_be_empty = !can_prove(product(extents) > 0);
  add_block(name, shape, extents, [&](BlockStmt& block, Indices at, Indices over) {
    const PrimExpr value = term(at, over);
    buffer = scratch(name, value->dtype, shape);
    if (!may_be_empty) block.init = Body{store(buffer, at, identity_of(reducer, value->dtype))};
    block.body = {store(buffer, at, exact_op(combiner_of(reducer), {load(buffer, at), value}))};
  });
  if (may_be_empty) {
    emit(name + "_init", shape,
         [&](Indices at) { return Body{store(buffer, at, identity_of(reducer, buffer->dtype))}; });
    std::swap(body_[body_.size() - 2], body_.back());
  }
  return Array(buffer);
}

Buffer KernelBuilder::scratch(const std::string& name, DType dtype, const PrimExprs& shape) {
  return allocations_.emplace_back(make_buffer(name, dtype, shape));
}

void KernelBuilder::emit(const std::string& name, const PrimExprs& shape, FunctionRef<Body(Indices)> body) {
  add_block(name, shape, {}, [&](BlockStmt& block, Indices at, Indices) { block.body = body(at); });
}

void KernelBuilder::emit(const Body& body) { append(body_, body); }

Kernel KernelBuilder::finish(const std::vector<Buffer>& results) const {
  std::vector<Buffer> own = allocations_;
  std::erase_if(own, [&](const Buffer& buffer) { return contains(results, buffer); });
  return make_kernel(input_buffers_, results, rooted(own, body_));
}

Expr KernelBuilder::call(Builder& builder, const std::string& hint, const std::vector<Buffer>& results) const {
  const Types types = mapped(results, [](const Buffer& out) { return Type(tensor_type(out->shape, out->dtype)); });
  return call_kernel(builder, hint, finish(results), input_values_, types.size() == 1 ? types[0] : tuple_type(types));
}

}  // namespace relaxc
