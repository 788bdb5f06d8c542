// Elementwise operators on two operands, which broadcast as NumPy's do and never promote.

#include "ops/families.h"
#include "ops/loop_context.h"

namespace relaxc {
namespace {

/// Either operand may be a prim value, which acts as a tensor of rank 0.
Ref<TensorType> operand(TypeContext& c, size_t i) {
  const auto* prim = c.arg(i)->type->as<PrimType>();
  return prim ? tensor_type({}, prim->dtype) : &c.tensor(i);
}

Type infer_arithmetic(TypeContext& c) {
  const Ref<TensorType> a = operand(c, 0);
  const Ref<TensorType> b = operand(c, 1);
  const DType dtype = a->dtype.is_void() || b->dtype.is_void() ? kVoid : a->dtype;
  if (!dtype.is_void() && a->dtype != b->dtype) {
    throw c.error(codes::kDTypeMismatch, "{} needs operands of one dtype, but {} is {} and {} is {}", c.op_name(),
                  c.arg_name(0), a->dtype, c.arg_name(1), b->dtype);
  }
  if (a->shape_var && a->shape_var == b->shape_var) return c.result_like(*a, dtype);
  if (a->shape && b->shape) {
    if (const std::optional<PrimExprs> shape = c.broadcast(*a->shape, *b->shape)) return c.result(*shape, dtype);
  }
  const bool has_rank = a->rank != kUnknownRank && b->rank != kUnknownRank;
  return c.result_of_rank(has_rank ? std::max(a->rank, b->rank) : kUnknownRank, dtype);
}

template <PrimKind Kind>
PrimExpr apply(LoopContext& c, Indices i) {
  return binary(Kind, c.broadcast(c.input(0), i), c.broadcast(c.input(1), i));
}

OpDef arithmetic(std::string_view name, std::string_view doc, decltype(OpDef::element) element) {
  return {.name = name, .doc = doc, .params = {"x1", "x2"}, .infer = infer_arithmetic, .element = element};
}

}  // namespace

OpFamily binary_ops() {
  static const OpDef ops[] = {
      arithmetic("add", "The sum.", apply<PrimKind::kAdd>),
      arithmetic("subtract", "The difference.", apply<PrimKind::kSub>),
      arithmetic("multiply", "The product.", apply<PrimKind::kMul>),
      arithmetic("divide", "The quotient. On integers it rounds towards zero.", apply<PrimKind::kDiv>),
  };
  return ops;
}

}  // namespace relaxc
