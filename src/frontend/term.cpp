#include "frontend/term.h"

#include "frontend/codes.h"
#include "ops/common.h"

namespace relaxc::frontend {

Term Term::of(GraphBuilder& graph, const Expr& call) {
  const auto* given = call->as<CallNode>();
  if (!given) return {graph, call};
  const Exprs args = mapped(given->args, [&](const Expr& arg) { return Expr(of(graph, arg)); });
  return {graph, graph.op(given->op()->name, args, given->attrs)};
}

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

Term Term::broadcast_to(const PrimExprs& shape) const {
  return same_trees(shape, shape_of(tensor_)) ? *this : call("broadcast_to", {make_shape(shape)});
}

Term Term::along(int axis, int rank) const {
  const int missing = rank - axis - this->rank();
  if (missing < 0) throw Error(codes::kRankMismatch, {}, "{} has too many axes: {}", describe(tensor_), tensor_->type);
  return reshape(concatenated(shape(), PrimExprs(missing, 1)));
}

Term Term::moved(int axis, int to) const {
  const int from = axis_of(axis, rank());
  if (from == axis_of(to, rank())) return *this;
  Ints order = axes_from(0, rank());
  order.erase(order.begin() + from);
  order.insert(order.begin() + axis_of(to, rank()), from);
  return permute(order);
}

Term Term::flat() const { return reshape({product(shape())}); }

Term Term::wide_matmul(const Expr& other) const {
  return dtype().is_float() && dtype().bits < 32 ? call("matmul", {other}, {{"out_dtype", kFloat32}}) : matmul(other);
}

Term Term::at(int axis, const PrimExpr& index) const {
  const int position = axis_of(axis, rank());
  const PrimExprs rest = without_axes(shape(), {position});
  if (!extent(position).is_int(0) || index.as_int()) return slice(position, index, index + 1).reshape(rest);
  // The body of a loop over an empty axis is valid, as it never runs. If this does, it fails.
  graph_->require_equal(maximum(index, 0) + 1, minimum(index, 0));
  return like(0).broadcast_to(rest);
}

Term Term::slice(int axis, const PrimExpr& begin, const PrimExpr& end) const {
  if (begin.is_int(0) && graph_->analyzer().can_prove_equal(end, extent(axis))) return *this;
  const PrimExprs bounds = graph_->named({begin, end});
  return call("strided_slice", {tuple_of({axis}), tuple_of({bounds[0]}), tuple_of({bounds[1]})},
              {{"assume_inbound", true}});
}

Term Term::concat(const Expr& other, int axis) const { return concatenation(*graph_, {tensor_, other}, axis); }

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

Term concatenation(GraphBuilder& graph, const Exprs& parts, int64_t axis) {
  // PyTorch starts a cache from an empty vector, which it lets be joined to a tensor of any rank.
  Exprs kept = parts;
  std::erase_if(kept, [](const Expr& part) { return rank_of(part) == 1 && shape_of(part)[0].is_int(0); });
  if (kept.empty()) kept = parts;
  // The extent of the result is a sum. Joined in halves, each half gets a name before that grows too long.
  constexpr size_t kLargestSum = 256;
  size_t sum = 0;
  for (const Expr& part : kept) {
    const PrimExpr& extent = shape_of(part)[axis_of(axis, rank_of(part))];
    sum += extent.as_int() ? 0 : extent->size + 1;
  }
  if (sum > kLargestSum && kept.size() > 2) {
    const auto middle = kept.begin() + std::ssize(kept) / 2;
    const Term first = concatenation(graph, {kept.begin(), middle}, axis);
    kept = {first, concatenation(graph, {middle, kept.end()}, axis)};
  }
  if (kept.size() > 1) return {graph, graph.op("concat", {make_tuple(kept)}, {{"axis", axis}})};
  axis_of(axis, rank_of(kept.at(0)));
  return {graph, kept[0]};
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

}  // namespace relaxc::frontend
