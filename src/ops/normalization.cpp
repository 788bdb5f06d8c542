// Operators that rescale a tensor by statistics of its own.

#include "ops/common.h"
#include "ops/families.h"
#include "ops/gradient.h"

namespace relaxc {
namespace {

const Attr<int64_t> kAxis("axis", -1);
const Attr<Ints> kAxes("axes");
const Attr<Ints> kLastAxes("axes", {-1});
const Attr<double> kEpsilon("epsilon", 1e-5);
const Attr<int64_t> kChannelAxis("channel_axis");
const Attr<int64_t> kBatchAxis("axis");
const Attr<int64_t> kGroups("num_groups");
const Attr<double> kMomentum("momentum", 0.1);
const Attr<bool> kTraining("training", true);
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
  c.output([&](Indices i) { return weight[i] * (1 / total[without_axes(i, axes)]); });
}

void log_softmax_loops(LoopContext& c) {
  const Array& x = c.input(0);
  const std::vector<int> axes = {c.types().axis(c.attr(kAxis), x.rank())};
  const Array peak = reduce_over(c, "peak", x.shape(), axes, Reducer::kMax, [&](Indices i) { return widened(x[i]); });
  const auto shifted = [&](Indices i) { return widened(x[i]) - peak[without_axes(i, axes)]; };
  // A peak's weight of 1 is kept out of the sum, where it would swamp the tiny ones that its own result is made of.
  const Array peaks = reduce_over(c, "peaks", x.shape(), axes, Reducer::kSum,
                                  [&](Indices i) { return cast(peak.dtype(), eq(shifted(i), 0)); });
  const Array rest = reduce_over(c, "rest", x.shape(), axes, Reducer::kSum, [&](Indices i) {
    return select(eq(shifted(i), 0), 0, unary(PrimKind::kExp, shifted(i)));
  });
  const Array offset =
      c.compute("offset", rest.shape(), [&](Indices i) { return unary(PrimKind::kLog1p, rest[i] + (peaks[i] - 1)); });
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

/// The statistics of `value` over `axes` of `shape`. Each lacks those axes.
struct Moments {
  Moments(LoopContext& c, const PrimExprs& shape, const std::vector<int>& axes, FunctionRef<PrimExpr(Indices)> value)
      : count(cast(accumulator_dtype(c.input(0).dtype()), product(at_axes(shape, axes)))) {
    // Two passes, since the mean of the squares minus the square of the mean cancels badly.
    const Array sum = reduce_over(c, "sum", shape, axes, Reducer::kSum, value);
    mean = c.compute("mean", sum.shape(), [&](Indices i) { return sum[i] / count; });
    squares = reduce_over(c, "squares", shape, axes, Reducer::kSum, [&](Indices i) {
      const PrimExpr centred = value(i) - mean[without_axes(i, axes)];
      return centred * centred;
    });
    factor = c.compute("factor", sum.shape(),
                       [&](Indices i) { return unary(PrimKind::kRsqrt, variance(i) + c.attr(kEpsilon)); });
  }

  PrimExpr variance(Indices i) const { return squares[i] / count; }
  PrimExpr standardized(const PrimExpr& value, Indices i) const { return (value - mean[i]) * factor[i]; }

  PrimExpr count;
  Array mean;
  Array squares;
  Array factor;
};

/// `value` times gamma plus beta, each if the call asks for it.
PrimExpr rescaled(LoopContext& c, PrimExpr value, Indices parameter) {
  if (c.attr(kScale)) value = value * widened(c.input(1)[parameter]);
  return c.attr(kCenter) ? value + widened(c.input(2)[parameter]) : value;
}

/// Makes the result, with gamma and beta along `parameter_axes`.
Moments normalize(LoopContext& c, const std::vector<int>& axes, const std::vector<int>& parameter_axes) {
  const Array& x = c.input(0);
  const Moments moments(c, x.shape(), axes, [&](Indices i) { return widened(x[i]); });
  c.output([&](Indices i) {
    return rescaled(c, moments.standardized(widened(x[i]), without_axes(i, axes)), at_axes(i, parameter_axes));
  });
  return moments;
}

void layer_norm_loops(LoopContext& c) {
  const std::vector<int> axes = c.types().axes(c.attr(kAxes), c.input(0).rank());
  normalize(c, axes, axes);
}

Type infer_instance_norm(TypeContext& c) {
  const TensorType& x = c.float_tensor(0);
  require_parameters(c, {1, 2}, {c.attr(kChannelAxis)});
  if (is_ranked(x)) c.axes(c.attr(kAxes), x.rank);
  return &x;
}

void instance_norm_loops(LoopContext& c) {
  const int rank = c.input(0).rank();
  normalize(c, c.types().axes(c.attr(kAxes), rank), {c.types().axis(c.attr(kChannelAxis), rank)});
}

Type infer_group_norm(TypeContext& c) {
  const TensorType& x = c.float_tensor(0);
  const int64_t groups = at_least(c, kGroups, 1);
  require_parameters(c, {1, 2}, {c.attr(kChannelAxis)});
  if (!is_ranked(x)) return &x;
  const PrimExpr channels = c.extents(x)[c.axes(concatenated(c.attr(kAxes), {c.attr(kChannelAxis)}), x.rank).back()];
  c.require(eq(floormod(channels, groups), 0), "nn.group_norm cannot make {} groups of {} channels",
            {groups, channels});
  return &x;
}

void group_norm_loops(LoopContext& c) {
  const Array& x = c.input(0);
  const int channel = c.types().axis(c.attr(kChannelAxis), x.rank());
  const PrimExpr size = c.types().analyzer().simplify(floordiv(x.shape()[channel], c.attr(kGroups)));
  // The channel axis counts the groups, and a new last axis the channels of each.
  const PrimExprs grouped = concatenated(replaced(x.shape(), channel, c.attr(kGroups)), {size});
  const std::vector<int> axes = c.types().axes(c.attr(kAxes), x.rank());
  const Moments moments(c, grouped, concatenated({x.rank()}, axes), [&](Indices i) {
    return widened(x[replaced(subrange(i, 0, x.rank()), channel, i[channel] * size + i.back())]);
  });
  c.output([&](Indices i) {
    const PrimExprs group = without_axes(replaced(i, channel, floordiv(i[channel], maximum(size, 1))), axes);
    return rescaled(c, moments.standardized(widened(x[i]), group), {i[channel]});
  });
}

Type infer_batch_norm(TypeContext& c) {
  const TensorType& x = c.float_tensor(0);
  require_parameters(c, {1, 2, 3, 4}, {c.attr(kBatchAxis)});
  return tuple_type({&x, &c.tensor(3), &c.tensor(4)});
}

void batch_norm_loops(LoopContext& c) {
  const Array& x = c.input(0);
  const Array& mean = c.input(3);
  const Array& variance = c.input(4);
  const int channel = c.types().axis(c.attr(kBatchAxis), x.rank());
  if (c.attr(kTraining)) {
    std::vector<int> others = all_axes(x.rank());
    std::erase(others, channel);
    const Moments moments = normalize(c, others, {channel});
    const double momentum = c.attr(kMomentum);
    c.output([&](Indices i) { return widened(mean[i]) * (1 - momentum) + moments.mean[i] * momentum; });
    c.output([&](Indices i) { return widened(variance[i]) * (1 - momentum) + moments.variance(i) * momentum; });
    return;
  }
  const Array factor = c.compute("factor", variance.shape(), [&](Indices i) {
    return unary(PrimKind::kRsqrt, widened(variance[i]) + c.attr(kEpsilon));
  });
  c.output([&](Indices i) {
    const PrimExprs at = {i[channel]};
    return rescaled(c, (widened(x[i]) - widened(mean[at])) * factor[at], at);
  });
  c.output(mean);
  c.output(variance);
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

Exprs softmax_gradient(GradientContext& g) {
  return {(g.dy() - (g.dy() * g.y()).reduce("sum", g.axes("axis"))) * g.y()};
}

Exprs log_softmax_gradient(GradientContext& g) {
  return {g.dy() - g.dy().reduce("sum", {g.call().attrs["axis"].as_int().value_or(-1)}) * g.y().op("exp")};
}

/// Of layer norm, and of RMS norm, which does not centre.
template <bool Centres>
Exprs norm_gradient(GradientContext& g) {
  const Attrs& attrs = g.call().attrs;
  const Ints axes = g.axes("axes");
  if (!std::ranges::is_sorted(axes)) throw g.needs("its axes in order");
  PrimExprs along(g.shape().size(), 1);
  for (const int64_t axis : axes) along[axis] = g.shape()[axis];
  const auto centred = [&](const Formula& x) { return Centres ? g.bound(x - x.reduce("mean", axes)) : x; };
  const auto summed = [&](const Formula& each, size_t i) -> Expr {
    return g.fit(each, g.shape(), along).reshape(g.shape(i));
  };
  const bool scales = !Centres || attrs.flag("scale");
  const Formula x = centred(g.x());
  const Formula scale = g.bound(((x * x).reduce("mean", axes) + *attrs["epsilon"].as<double>()).op("rsqrt"));
  const Formula normal = g.bound(x * scale);
  const Formula inner = scales ? g.bound(g.dy() * g.x(1).reshape(along)) : g.dy();
  Exprs gradients = {(centred(inner) - normal * (inner * normal).reduce("mean", axes)) * scale,
                     scales ? summed(g.dy() * normal, 1) : Expr()};
  if (Centres && attrs.flag("center")) gradients.push_back(summed(g.dy(), 2));
  return gradients;
}

}  // namespace

OpFamily normalization_ops() {
  static const OpDef ops[] = {
      {.name = "nn.softmax",
       .doc = "Exponentials, scaled to sum to 1 along `axis`.",
       .params = {"data", kAxis},
       .trait = Trait::kAlongAxis,
       .infer = infer_softmax,
       .loops = softmax_loops,
       .gradient = softmax_gradient},
      {.name = "nn.log_softmax",
       .doc = "The logarithm of `nn.softmax`, without underflow.",
       .params = {"data", kAxis},
       .trait = Trait::kAlongAxis,
       .infer = infer_softmax,
       .loops = log_softmax_loops,
       .gradient = log_softmax_gradient},
      {.name = "nn.layer_norm",
       .doc = "Gives `data` mean 0 and variance 1 over `axes`, then multiplies by `gamma` and adds `beta`.",
       .params = {"data", "gamma", "beta", kAxes, kEpsilon, kCenter, kScale},
       .infer = infer_layer_norm,
       .loops = layer_norm_loops,
       .gradient = norm_gradient<true>},
      {.name = "nn.instance_norm",
       .doc = "As `nn.layer_norm`, but `gamma` and `beta` run along `channel_axis`.",
       .params = {"data", "gamma", "beta", kChannelAxis, kAxes, kEpsilon, kCenter, kScale},
       .infer = infer_instance_norm,
       .loops = instance_norm_loops},
      {.name = "nn.group_norm",
       .doc = "As `nn.instance_norm`, but the channels of a group share their statistics.",
       .params = {"data", "gamma", "beta", kGroups, kChannelAxis, kAxes, kEpsilon, kCenter, kScale},
       .infer = infer_group_norm,
       .loops = group_norm_loops},
      {.name = "nn.batch_norm",
       .doc = "Normalises each channel along `axis`, and gives the moving statistics too. In `training` it uses the "
              "batch's own and moves them by `momentum`; otherwise it uses them as they are.",
       .params = {"data", "gamma", "beta", "moving_mean", "moving_var", kBatchAxis, kEpsilon, kCenter, kScale,
                  kMomentum, kTraining},
       .infer = infer_batch_norm,
       .loops = batch_norm_loops},
      {.name = "nn.rms_norm",
       .doc = "Divides `data` by its root mean square over `axes`, then multiplies by `weight`.",
       .params = {"data", "weight", kLastAxes, kEpsilon},
       .infer = infer_rms_norm,
       .loops = rms_norm_loops,
       .gradient = norm_gradient<false>},
  };
  return ops;
}

}  // namespace relaxc
