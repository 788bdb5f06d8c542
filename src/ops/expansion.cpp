#include "ops/expansion.h"

#include "ops/registry.h"
#include "support/containers.h"

namespace relaxc {

Body requirements_of(const CallNode& call) {
  TypeContext context(call, TypeContext::Precision::kExact);
  call.op()->infer(context);
  return mapped(context.requirements(), evaluate);
}

PrimExprs bind_extents(Builder& builder, const Expr& counts) {
  const Var shape = builder.emit(call_op("tensor_to_shape", {counts}));
  PrimExprs symbols(shape->type->to<ShapeType>().rank);
  for (PrimExpr& symbol : symbols) symbol = prim_var("count");
  builder.match_cast(shape, shape_type(symbols));
  return symbols;
}

}  // namespace relaxc
