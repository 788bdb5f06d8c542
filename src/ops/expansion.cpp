#include "ops/expansion.h"

#include "ir/regions.h"
#include "ops/registry.h"
#include "support/containers.h"

namespace relaxc {

Buffer buffer_for(std::string name, const Expr& tensor) {
  return make_buffer(std::move(name), tensor->type->to<TensorType>().dtype, *extents_of(tensor->type));
}

Body requirements_of(const CallNode& call) {
  TypeContext context(call, TypeContext::Precision::kExact);
  call.op()->infer(context);
  return mapped(context.requirements(), evaluate);
}

Stmt spatial_nest(const std::string& name, const PrimExprs& shape, FunctionRef<Body(Indices)> body) {
  BlockStmt block;
  block.name = name;
  PrimExprs indices;
  for (const PrimExpr& extent : shape) {
    const std::string axis = strf("i{}", indices.size());
    block.axes.push_back({indices.emplace_back(prim_var("v" + axis)), AxisKind::kSpatial, {0, extent}, prim_var(axis)});
  }
  block.body = body(indices);
  Stmt nest = with_inferred_regions(block);
  for (const BlockAxis& axis : reversed(block.axes)) nest = loop(axis.value, axis.domain.extent, {nest});
  return nest;
}

Expr run_kernel(Builder& builder, const std::string& name, const std::vector<Buffer>& inputs, const Exprs& args,
                const std::vector<Buffer>& outputs, const Body& body) {
  const Types results = mapped(outputs, [](const Buffer& out) { return Type(tensor_type(out->shape, out->dtype)); });
  return call_kernel(builder, name, make_kernel(inputs, outputs, rooted({}, body)), args,
                     results.size() == 1 ? results[0] : tuple_type(results));
}

PrimExprs bind_extents(Builder& builder, const Expr& counts) {
  const Var shape = builder.emit(call_op("tensor_to_shape", {counts}));
  PrimExprs symbols(shape->type->to<ShapeType>().rank);
  for (PrimExpr& symbol : symbols) symbol = prim_var("count");
  builder.match_cast(shape, shape_type(symbols));
  return symbols;
}

}  // namespace relaxc
