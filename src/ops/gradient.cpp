#include "ops/gradient.h"

#include "ops/common.h"

namespace relaxc {
namespace {

Expr tuple_of_values(const PrimExprs& values) {
  return make_tuple(mapped(values, [](const PrimExpr& value) { return make_prim_value(value); }));
}

/// Of the first tensor in it.
DType dtype_in(const Type& type) {
  if (const auto* tuple = type->as<TupleType>()) return tuple->fields.empty() ? kVoid : dtype_in(tuple->fields[0]);
  return type->is<TensorType>() ? type->to<TensorType>().dtype : kVoid;
}

Expr as_tensor(const PrimExpr& value, DType dtype) {
  if (value->kind == PrimKind::kConst) return make_constant(Tensor::scalar(value->value.cast(dtype)));
  return call_op("full", {make_shape({}), make_prim_value(cast(dtype, value))}, {{"dtype", dtype}});
}

}  // namespace

Formula Formula::call(std::string_view name, const Exprs& others, Attrs attrs) const {
  return {call_op(name, concatenated({expr_}, others), std::move(attrs)), dtype_};
}

Formula Formula::like(double value) const { return {make_constant(Tensor::scalar(Scalar::of(dtype_, value))), dtype_}; }

Formula Formula::where(const Expr& condition, const Expr& other) const {
  return {call_op("where", {condition, expr_, other}), dtype_};
}

Formula Formula::slice(const Ints& axes, const PrimExprs& begin, const PrimExprs& end) const {
  return call("strided_slice",
              {tuple_of_values({axes.begin(), axes.end()}), tuple_of_values(begin), tuple_of_values(end)},
              {{"assume_inbound", true}});
}

Ints GradientContext::axes(std::string_view name) const {
  const auto rank = std::ssize(shape());
  const AttrValue& given = call_.attrs[name];
  const std::vector<int> all = all_axes(static_cast<int>(rank));
  if (given.is_none()) return {all.begin(), all.end()};
  const std::optional<int64_t> single = given.as_int();
  return mapped(single ? Ints{*single} : AttrTraits<Ints>::read(given),
                [&](int64_t axis) { return axis < 0 ? axis + rank : axis; });
}

Formula GradientContext::x(size_t i) const {
  const Expr& arg = call_.args[i];
  const auto* prim = arg->type->as<PrimType>();
  if (prim && !prim->value) throw needs("to know the values of its scalars");
  return prim ? Formula(as_tensor(prim->value, dtype()), dtype()) : Formula(arg, dtype_in(arg->type));
}

PrimExprs GradientContext::shape_of(const Type& type) const {
  if (type->is<PrimType>()) return {};
  if (const std::optional<PrimExprs> extents = extents_of(type)) return *extents;
  throw needs("to know its shapes").help("give them with `R.match_cast`");
}

Formula GradientContext::number(const PrimExpr& count) const { return {as_tensor(count, dtype()), dtype()}; }

Formula GradientContext::bound(const Formula& formula) const {
  const Expr leaf = builder_.leaf(formula);
  return {leaf, dtype_in(leaf->type)};
}

Formula GradientContext::fit(const Formula& gradient, const PrimExprs& from, const PrimExprs& to) {
  const bool fits = from.size() == to.size() && Analyzer().can_prove_equal(from, to);
  return fits ? gradient : gradient.call("collapse_sum_to", {make_shape(to)});
}

Error GradientContext::needs(std::string_view what) const {
  return Error(codes::kUnsupported, call_.span, "the gradient of `{}` needs {}", call_.op()->name, what);
}

DType GradientContext::dtype() const {
  if (const DType known = dtype_in(result_->type); !known.is_void()) return known;
  throw needs("to know its dtype");
}

Exprs reshaped_gradient(GradientContext& g) { return {g.dy().reshape(g.shape())}; }

}  // namespace relaxc
