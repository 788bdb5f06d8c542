// Operators that rescale a tensor by statistics of its own.

#include "ops/common.h"
#include "ops/families.h"

namespace relaxc {
namespace {

const Attr<int64_t> kAxis("axis", -1);
const Attr<Ints> kAxes("axes");
const Attr<Ints> kLastAxes("axes", {-1});
const Attr<double> kEpsilon("epsilon", 1e-5);
const Attr<bool> kCenter("center", true);
const Attr<bool> kScale("scale", true);

Type infer_softmax(TypeContext& c) {
  const TensorType& x = c.float_tensor(0);
  if (x.rank != kUnknownRank) c.axis(c.attr(kAxis), x.rank);
  return &x;
}

void softmax_loops(LoopContext& c) {
  const Array& x = c.input(0);
  const std::vector<int> axes = {c.types().axis(c.attr(kAxis), x.rank())};
  const Array peak = reduce_over(c, "peak", x.shape(), axes, Reducer::kMax, [&](Indices i) { return widened(x[i]); });
  const Array weight = c.compute("weight", x.shape(), [&](Indices i) {
    return unary(PrimKind::kExp, widened(x[i]) - peak[without_axes(i, axes)]);
  });
  const Array total = reduce_over(c, "total", x.shape(), axes, Reducer::kSum, [&](Indices i) { return weight[i]; });
  c.output([&](Indices i) { return weight[i] / total[without_axes(i, axes)]; });
}

void log_softmax_loops(LoopContext& c) {
  const Array& x = c.input(0);
  const std::vector<int> axes = {c.types().axis(c.attr(kAxis), x.rank())};
  const Array peak = reduce_over(c, "peak", x.shape(), axes, Reducer::kMax, [&](Indices i) { return widened(x[i]); });
  const auto shifted = [&](Indices i) { return widened(x[i]) - peak[without_axes(i, axes)]; };
  const Array total = reduce_over(c, "total", x.shape(), axes, Reducer::kSum,
                                  [&](Indices i) { return unary(PrimKind::kExp, shifted(i)); });
  const Array offset = c.compute("offset", total.shape(), [&](Indices i) { return unary(PrimKind::kLog, total[i]); });
  c.output([&](Indices i) { return shifted(i) - offset[without_axes(i, axes)]; });
}

/// Each of `args` has the dtype of the data, and its extents at `given`.
void require_parameters(TypeContext& c, std::initializer_list<size_t> args, const Ints& given) {
  const TensorType& x = c.tensor(0);
  const PrimExprs extents = is_ranked(x) ? at_axes(c.extents(x), c.axes(given, x.rank)) : PrimExprs();
  for (const size_t arg : args) {
    c.common_dtype(0, arg);
    const TensorType& parameter = c.tensor_of_rank(arg, static_cast<int>(given.size()));
    for (size_t i = 0; parameter.shape && i < extents.size(); ++i) {
      require_equal(c, extents[i], (*parameter.shape)[i],
                    "normalises an axis of extent {}, but its scale or shift has {}");
    }
  }
}

Type infer_layer_norm(TypeContext& c) {
  const TensorType& x = c.float_tensor(0);
  require_parameters(c, {1, 2}, c.attr(kAxes));
  return &x;
}

void layer_norm_loops(LoopContext& c) {
  const Array& x = c.input(0);
  const std::vector<int> axes = c.types().axes(c.attr(kAxes), x.rank());
  const PrimExprs rows = without_axes(x.shape(), axes);
  const PrimExpr count = cast(accumulator_dtype(x.dtype()), product(at_axes(x.shape(), axes)));

  // Two passes, since the mean of the squares minus the square of the mean cancels badly.
  const Array sum = reduce_over(c, "sum", x.shape(), axes, Reducer::kSum, [&](Indices i) { return widened(x[i]); });
  const Array mean = c.compute("mean", rows, [&](Indices i) { return sum[i] / count; });
  const auto centred = [&](Indices i) { return widened(x[i]) - mean[without_axes(i, axes)]; };
  const Array squares =
      reduce_over(c, "squares", x.shape(), axes, Reducer::kSum, [&](Indices i) { return centred(i) * centred(i); });
  const Array factor = c.compute(
      "factor", rows, [&](Indices i) { return unary(PrimKind::kRsqrt, squares[i] / count + c.attr(kEpsilon)); });
  c.output([&](Indices i) {
    PrimExpr value = centred(i) * factor[without_axes(i, axes)];
    if (c.attr(kScale)) value = value * widened(c.input(1)[at_axes(i, axes)]);
    return c.attr(kCenter) ? value + widened(c.input(2)[at_axes(i, axes)]) : value;
  });
}

Type infer_rms_norm(TypeContext& c) {
  const TensorType& x = c.float_tensor(0);
  require_parameters(c, {1}, c.attr(kLastAxes));
  return &x;
}

void rms_norm_loops(LoopContext& c) {
  const Array& x = c.input(0);
  const std::vector<int> axes = c.types().axes(c.attr(kLastAxes), x.rank());
  const PrimExpr count = cast(accumulator_dtype(x.dtype()), product(at_axes(x.shape(), axes)));
  const Array squares = reduce_over(c, "squares", x.shape(), axes, Reducer::kSum,
                                    [&](Indices i) { return widened(x[i]) * widened(x[i]); });
  const Array factor = c.compute("factor", squares.shape(), [&](Indices i) {
    return unary(PrimKind::kRsqrt, squares[i] / count + c.attr(kEpsilon));
  });
  c.output(
      [&](Indices i) { return widened(x[i]) * factor[without_axes(i, axes)] * widened(c.input(1)[at_axes(i, axes)]); });
}

}  // namespace

OpFamily normalization_ops() {
  static const OpDef ops[] = {
      {.name = "nn.softmax",
       .doc = "Exponentials, scaled to sum to 1 along `axis`.",
       .params = {"data", kAxis},
       .infer = infer_softmax,
       .loops = softmax_loops},
      {.name = "nn.log_softmax",
       .doc = "The logarithm of `nn.softmax`, without underflow.",
       .params = {"data", kAxis},
       .infer = infer_softmax,
       .loops = log_softmax_loops},
      {.name = "nn.layer_norm",
       .doc = "Gives `data` mean 0 and variance 1 over `axes`, then multiplies by `gamma` and adds `beta`.",
       .params = {"data", "gamma", "beta", kAxes, kEpsilon, kCenter, kScale},
       .infer = infer_layer_norm,
       .loops = layer_norm_loops},
      {.name = "nn.rms_norm",
       .doc = "Divides `data` by its root mean square over `axes`, then multiplies by `weight`.",
       .params = {"data", "weight", kLastAxes, kEpsilon},
       .infer = infer_rms_norm,
       .loops = rms_norm_loops},
  };
  return ops;
}

}  // namespace relaxc
