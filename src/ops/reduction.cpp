// Operators that combine the elements along some axes.

#include "ops/common.h"
#include "ops/families.h"
#include "ops/gradient.h"

namespace relaxc {
namespace {

const Attr<std::optional<Ints>> kAxes("axis");
const Attr<std::optional<int64_t>> kAxis("axis");
const Attr<bool> kKeepDims("keepdims", false);

/// The attribute `axis`, be it a list or a single one.
std::optional<Ints> given_axes(TypeContext& c) {
  const std::optional<int64_t> single = c.call().attrs[kAxis.name].as_int();
  return single ? Ints{*single} : c.attr(kAxes);
}

std::vector<int> reduced_axes(TypeContext& c, int rank) {
  const std::optional<Ints> given = given_axes(c);
  std::vector<int> axes = given ? c.axes(*given, rank) : all_axes(rank);
  std::ranges::sort(axes);
  return axes;
}

Type reduced_type(TypeContext& c, DType dtype) {
  const TensorType& x = c.tensor(0);
  if (!is_ranked(x)) return c.result_of_rank(given_axes(c) || c.attr(kKeepDims) ? kUnknownRank : 0, dtype);
  const std::vector<int> axes = reduced_axes(c, x.rank);
  const PrimExprs kept = without_axes(c.extents(x), axes);
  return c.result(c.attr(kKeepDims) ? merge_axes(kept, PrimExprs(axes.size(), 1), axes) : kept, dtype);
}

Type infer_reduction(TypeContext& c) { return reduced_type(c, c.tensor(0).dtype); }

Type infer_position(TypeContext& c) {
  const TensorType& x = c.tensor(0);
  if (x.shape) {
    const std::vector<int> axes = reduced_axes(c, x.rank);
    c.require(logical_or(product(at_axes(*x.shape, axes)) > 0, eq(product(without_axes(*x.shape, axes)), 0)),
              strf("{} has no element to choose, as an axis is empty", c.op_name()));
  }
  return reduced_type(c, kInt64);
}

/// The stages of a reduction of the first argument. Those that it makes lack the reduced axes.
struct Reduction {
  explicit Reduction(LoopContext& context) : c(context), x(c.input(0)), axes(reduced_axes(c.types(), x.rank())) {}

  Array over(const std::string& name, Reducer reducer, FunctionRef<PrimExpr(Indices)> term) const {
    return reduce_over(c, name, x.shape(), axes, reducer, term);
  }
  PrimExpr count(DType dtype) const { return cast(dtype, product(at_axes(x.shape(), axes))); }
  void output(FunctionRef<PrimExpr(Indices)> element) const {
    c.output([&](Indices i) { return element(c.attr(kKeepDims) ? without_axes(i, axes) : i); });
  }
  void output(const Array& array) const {
    if (!c.attr(kKeepDims)) return c.output(array);
    output([&](Indices i) { return array[i]; });
  }

  LoopContext& c;
  const Array& x;
  std::vector<int> axes;
};

/// `value` in a dtype that can be added and ordered without losing what the result needs.
PrimExpr accumulated(const PrimExpr& value) { return value->dtype.is_bool() ? cast(kInt64, value) : widened(value); }

template <Reducer R>
void plain_loops(LoopContext& c) {
  const Reduction r(c);
  const bool is_bool = r.x.dtype().is_bool();
  // A sum of truths is their maximum, and a product their minimum; unsigned, so that an empty maximum is false.
  const Reducer on_bools = R == Reducer::kSum ? Reducer::kMax : (R == Reducer::kProduct ? Reducer::kMin : R);
  r.output(r.over("total", is_bool ? on_bools : R,
                  [&](Indices i) { return is_bool ? cast(kUInt8, r.x[i]) : widened(r.x[i]); }));
}

void mean_loops(LoopContext& c) {
  const Reduction r(c);
  const DType dtype = r.x.dtype().is_float()   ? accumulator_dtype(r.x.dtype())
                      : r.x.dtype() == kUInt64 ? kUInt64
                                               : kInt64;
  const Array sum = r.over("sum", Reducer::kSum, [&](Indices i) { return cast(dtype, r.x[i]); });
  r.output([&](Indices i) { return sum[i] / (dtype.is_float() ? r.count(dtype) : maximum(r.count(dtype), 1)); });
}

template <bool TakesRoot>
void variance_loops(LoopContext& c) {
  const Reduction r(c);
  const DType dtype = r.x.dtype().is_float() ? accumulator_dtype(r.x.dtype()) : kFloat64;
  const Array sum = r.over("sum", Reducer::kSum, [&](Indices i) { return cast(dtype, r.x[i]); });
  const Array mean = c.compute("mean", sum.shape(), [&](Indices i) { return sum[i] / r.count(dtype); });
  const Array squares = r.over("squares", Reducer::kSum, [&](Indices i) {
    const PrimExpr centred = cast(dtype, r.x[i]) - mean[without_axes(i, r.axes)];
    return centred * centred;
  });
  r.output([&](Indices i) {
    const PrimExpr variance = squares[i] / r.count(dtype);
    return TakesRoot ? unary(PrimKind::kSqrt, variance) : variance;
  });
}

template <Reducer R>
void position_loops(LoopContext& c) {
  const Reduction r(c);
  const PrimExprs extents = at_axes(r.x.shape(), r.axes);
  const Array best = r.over("best", R, [&](Indices i) { return accumulated(r.x[i]); });
  r.output(r.over("position", Reducer::kMin, [&](Indices i) {
    const PrimExpr value = accumulated(r.x[i]);
    const PrimExpr is_best = logical_or(eq(value, best[without_axes(i, r.axes)]), unary(PrimKind::kIsNan, value));
    // Vectors hold twice as many of the narrower positions.
    const DType dtype = product(extents).as_int().value_or(INT64_MAX) <= INT32_MAX ? kInt32 : kInt64;
    return select(is_best, cast(dtype, flatten(at_axes(i, r.axes), extents)), cast(dtype, product(extents)));
  }));
}

/// The result of a reduction, or its gradient, with the axes that it needs to be broadcast to the argument.
Formula with_axes(const GradientContext& g, const Formula& reduced) {
  return g.attr(kKeepDims) || !g.attr(kAxes) ? reduced : reduced.op("expand_dims", {{"axis", g.axes(kAxes.name)}});
}

Formula count_of(const GradientContext& g) {
  return g.number(product(mapped(g.axes(kAxes.name), [&](int64_t axis) { return g.shape()[axis]; })));
}

Exprs sum_gradient(GradientContext& g) { return {with_axes(g, g.dy()).broadcast_to(g.shape())}; }
Exprs mean_gradient(GradientContext& g) { return {with_axes(g, g.dy() / count_of(g)).broadcast_to(g.shape())}; }

/// An element's is the product of the others, which a division cannot give where it is 0.
Exprs product_gradient(GradientContext& g) {
  const Ints axes = g.axes(kAxes.name);
  const Formula one = g.dy().like(1);
  const Formula is_zero = g.bound(g.x().call("equal", {one.like(0)}));
  const Formula factor = g.bound(one.where(is_zero, g.x()));
  const Formula zero = g.bound(one.where(is_zero));
  const Formula others = factor.reduce("prod", axes) / factor;
  return {with_axes(g, g.dy()) * others.where(zero.reduce("sum", axes).call("equal", {zero}))};
}

/// Equal elements share it.
Exprs extremum_gradient(GradientContext& g) {
  const Formula is_it = g.bound(g.dy().like(1).where(g.x().call("equal", {with_axes(g, g.y())})));
  return {with_axes(g, g.dy()) * is_it / is_it.reduce("sum", g.axes(kAxes.name))};
}

template <bool TakesRoot>
Exprs variance_gradient(GradientContext& g) {
  const Formula outer = (TakesRoot ? g.dy() / g.y() : g.dy() * 2) / count_of(g);
  return {with_axes(g, outer) * (g.x() - g.x().reduce("mean", g.axes(kAxes.name)))};
}

OpDef reduction(std::string_view name, std::string_view doc, decltype(OpDef::loops) loops,
                decltype(OpDef::gradient) gradient) {
  return {.name = name,
          .doc = doc,
          .params = {"x", kAxes, kKeepDims},
          .infer = infer_reduction,
          .loops = loops,
          .gradient = gradient};
}

OpDef position(std::string_view name, std::string_view doc, decltype(OpDef::loops) loops) {
  return {.name = name, .doc = doc, .params = {"x", kAxis, kKeepDims}, .infer = infer_position, .loops = loops};
}

Type collapsed_type(TypeContext& c, const Ref<TensorType>& target) {
  const TensorType& x = c.tensor(0);
  if (x.shape && target->shape && target->rank <= x.rank) require_broadcasts_to(c, 1, *target->shape, *x.shape);
  if (is_ranked(x) && target->rank > x.rank) {
    throw c.wrong_argument(1, codes::kRankMismatch, strf("a shape of rank {} or less", x.rank));
  }
  return target;
}

void collapse_loops(LoopContext& c) {
  const Array& x = c.input(0);
  const PrimExprs& shape = c.result_shape();
  const int added = x.rank() - static_cast<int>(shape.size());
  std::vector<int> axes = all_axes(added);
  PrimExprs extents = at_axes(x.shape(), axes);
  for (int axis = added; axis < x.rank(); ++axis) {
    if (c.types().analyzer().can_prove_equal(shape[axis - added], x.shape()[axis])) continue;
    axes.push_back(axis);
    extents.push_back(select(eq(shape[axis - added], 1), x.shape()[axis], 1));
  }
  c.output(c.reduce("sum", shape, extents, Reducer::kSum, [&](Indices at, Indices over) {
    // Along each axis, either the result's index or the sum's is always 0.
    PrimExprs indices = concatenated(PrimExprs(added, 0), at);
    for (size_t i = 0; i < axes.size(); ++i) indices[axes[i]] = indices[axes[i]] + over[i];
    return accumulated(x[indices]);
  }));
}

}  // namespace

OpFamily reduction_ops() {
  static const OpDef ops[] = {
      reduction("sum", "The sum over `axis`, or over all axes.", plain_loops<Reducer::kSum>, sum_gradient),
      reduction("prod", "The product over `axis`, or over all axes.", plain_loops<Reducer::kProduct>, product_gradient),
      reduction("min", "The least element, or NaN if any is. Of none, the dtype's highest.", plain_loops<Reducer::kMin>,
                extremum_gradient),
      reduction("max", "The greatest element, or NaN if any is. Of none, the dtype's lowest.",
                plain_loops<Reducer::kMax>, extremum_gradient),
      reduction("mean", "The arithmetic mean. On integers it rounds towards zero, and is 0 of none.", mean_loops,
                mean_gradient),
      reduction("variance", "The mean of the squared differences from the mean.", variance_loops<false>,
                variance_gradient<false>),
      reduction("std", "The square root of the variance.", variance_loops<true>, variance_gradient<true>),
      position("argmin", "The position of the first least element or NaN.", position_loops<Reducer::kMin>),
      position("argmax", "The position of the first greatest element or NaN.", position_loops<Reducer::kMax>),
      {.name = "collapse_sum_to",
       .doc = "Sums `data` over the axes along which `shape` would be broadcast to it.",
       .params = {"data", {"shape", Param::Kind::kShape}},
       .infer = [](TypeContext& c) { return collapsed_type(c, c.result_shaped_by(1, c.tensor(0).dtype)); },
       .loops = collapse_loops,
       .gradient = [](GradientContext& g) -> Exprs { return {g.dy().broadcast_to(g.shape())}; }},
      {.name = "collapse_sum_like",
       .doc = "`collapse_sum_to` the shape of `collapse_target`.",
       .params = {"data", "collapse_target"},
       .infer = [](TypeContext& c) { return collapsed_type(c, c.result_like(c.tensor(1), c.tensor(0).dtype)); },
       .loops = collapse_loops,
       .gradient = [](GradientContext& g) -> Exprs { return {g.dy().broadcast_to(g.shape())}; }},
  };
  return ops;
}

}  // namespace relaxc
