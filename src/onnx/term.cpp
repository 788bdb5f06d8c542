#include "onnx/term.h"

#include "onnx/codes.h"
#include "ops/common.h"

namespace relaxc::onnx {

Term Term::scalar(GraphBuilder& graph, const PrimExpr& value, DType dtype) {
  return Term(graph, graph.op("full", {make_shape({}), make_prim_value(value)}, {{"dtype", kInt64}})).astype(dtype);
}

Term Term::iota(GraphBuilder& graph, const PrimExpr& count, DType dtype) {
  const Exprs bounds = {make_prim_value(0), make_prim_value(graph.named({count})[0]), make_prim_value(1)};
  return {graph, graph.op("arange", bounds, {{"dtype", dtype}})};
}

PrimExpr Term::extent(int64_t axis) const { return shape_of(tensor_)[axis_of(axis, rank())]; }

PrimExpr Term::as_extent() const {
  PrimExpr value = graph_->extents_in(reshape({1}).astype(kInt64))[0];
  if (value.as_int().value_or(0) < 0) throw Error(codes::kInvalidModel, {}, "{} cannot be an extent", value);
  return value;
}

Term Term::call(std::string_view name, const Exprs& others, Attrs attrs) const {
  return {*graph_, graph_->op(name, concatenated({tensor_}, others), std::move(attrs))};
}

Expr Term::tensor_of(const Operand& operand) const {
  const double* number = std::get_if<double>(&operand);
  return number ? scalar_like(tensor_, *number) : std::get<Expr>(operand);
}

Term Term::with(std::string_view name, const Operand& other) const {
  return {*graph_, graph_->elementwise(name, {tensor_, tensor_of(other)})};
}

Term Term::where(const Expr& condition, const Operand& other) const {
  return {*graph_, graph_->elementwise("where", {condition, tensor_, tensor_of(other)})};
}

Term Term::reduce(std::string_view name, const Ints& axes, bool keeps_axes) const {
  return op(name, {{"axis", axes}, {"keepdims", keeps_axes}});
}

Term Term::broadcast_to(const PrimExprs& shape) const { return call("broadcast_to", {make_shape(shape)}); }

Term Term::along(int axis, int rank) const {
  const int missing = rank - axis - this->rank();
  if (missing < 0) throw Error(codes::kRankMismatch, {}, "{} has too many axes: {}", describe(tensor_), tensor_->type);
  return reshape(concatenated(shape(), PrimExprs(missing, 1)));
}

Term Term::slice(int axis, const PrimExpr& begin, const PrimExpr& end) const {
  if (begin.is_int(0) && graph_->analyzer().can_prove_equal(end, extent(axis))) return *this;
  const PrimExprs bounds = graph_->named({begin, end});
  return call("strided_slice", {tuple_of({axis}), tuple_of({bounds[0]}), tuple_of({bounds[1]})},
              {{"assume_inbound", true}});
}

Term Term::concat(const Expr& other, int axis) const {
  return {*graph_, graph_->op("concat", {make_tuple({tensor_, other})}, {{"axis", axis}})};
}

Term Term::pad(const PrimExprs& before, const PrimExprs& after, const Term& fill) const {
  Term result = *this;
  for (int axis = 0; axis < rank(); ++axis) {
    const PrimExprs widths = graph_->named({before[axis], after[axis]});
    const auto margin = [&](int side) { return fill.broadcast_to(replaced(result.shape(), axis, widths[side])); };
    if (!widths[0].is_int(0)) result = margin(0).concat(result, axis);
    if (!widths[1].is_int(0)) result = result.concat(margin(1), axis);
  }
  return result;
}

int axis_of(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank)
    throw Error(codes::kInvalidAxis, {}, "axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Ints axes_from(int first, int rank) {
  Ints axes;
  for (int axis = first; axis < rank; ++axis) axes.push_back(axis);
  return axes;
}

Expr tuple_of(const PrimExprs& values) {
  return make_tuple(mapped(values, [](const PrimExpr& value) { return make_prim_value(value); }));
}

}  // namespace relaxc::onnx
