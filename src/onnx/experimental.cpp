// Operators that ONNX withdrew in opset 10, and that ONNX Runtime still runs.

#include "onnx/translators.h"
#include "ops/common.h"

namespace relaxc::onnx {
namespace {

Term image_scaler(NodeContext& c, const Term& x) {
  const Term scaled = x * c.get("scale", 1.0);
  const auto bias = c.get<std::vector<double>>("bias", {});
  if (bias.empty()) return scaled;
  c.graph().require_equal(x.extent(1), bias.size());
  return scaled + Term(c.graph(), constant_vector(x.dtype(), bias)).along(1, x.rank());
}

Term parametric_softplus(NodeContext& c, const Term& x) {
  return (x * c.get<double>("beta")).op("nn.softplus") * c.get<double>("alpha");
}

Term scaled_tanh(NodeContext& c, const Term& x) {
  return (x * c.get<double>("beta")).op("tanh") * c.get<double>("alpha");
}

/// `border` is (left, top, right, bottom). `scale` is (height, width), and takes the place of the last two.
Exprs crop(NodeContext& c) {
  Term x = c.term(0);
  if (x.rank() != 4) throw Error(codes::kRankMismatch, {}, "the data must have rank 4, but is {}", c.input(0)->type);
  const Ints border = list_of(c, "border", 4, 0);
  const Ints sizes = c.get("scale", Ints()).empty() ? Ints() : list_of(c, "scale", 2, 0);
  for (const int axis : {0, 1}) {
    const PrimExpr extent = x.extent(2 + axis);
    const PrimExpr begin = border[1 - axis];
    const PrimExpr end = sizes.empty() ? extent - border[3 - axis] : begin + sizes[axis];
    c.graph().require_equal(extent, maximum(extent, sizes.empty() ? begin + border[3 - axis] : end));
    x = x.slice(2 + axis, begin, end);
  }
  return {x};
}

Exprs dynamic_slice(NodeContext& c) {
  GraphBuilder& graph = c.graph();
  const Term x = c.term(0);
  const PrimExprs starts = graph.integers_of(c.input(1));
  const PrimExprs ends = graph.integers_of(c.input(2));
  const Ints leading = axes_from(0, static_cast<int>(starts.size()));
  const PrimExprs axes = graph.axes_of(
      c.has_input(3) ? graph.integers_of(c.input(3)) : PrimExprs(leading.begin(), leading.end()), x.rank());
  if (ends.size() != starts.size() || axes.size() != starts.size())
    throw Error(codes::kInvalidModel, {}, "`starts`, `ends` and `axes` must have one length");
  const PrimExprs firsts = graph.per_axis(axes, starts, PrimExprs(x.rank(), 0));
  const PrimExprs lasts = graph.per_axis(axes, ends, x.shape());
  Term y = x;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const PrimExpr begin = graph.opaque({slice_bound(x.extent(axis), firsts[axis], 1)})[0];
    y = y.slice(axis, begin, maximum(slice_bound(x.extent(axis), lasts[axis], 1), begin));
  }
  return {y};
}

Term mean_variance_normalization(NodeContext& c, const Term& x) {
  const Ints axes = concatenated({0}, axes_from(c.flag("across_channels") ? 1 : 2, x.rank()));
  const Term centered = x - x.reduce("mean", axes);
  return c.flag("normalize_variance", true) ? centered / centered.op("square").reduce("mean", axes).op("sqrt")
                                            : centered;
}

}  // namespace

std::span<const Translator> experimental_translators() {
  using C = NodeContext;
  static const Translator translators[] = {
      formula("Affine", 1, [](C& c, const Term& x) { return x * c.get("alpha", 1.0) + c.get("beta", 0.0); }),
      formula("ImageScaler", 1, image_scaler),
      formula("MeanVarianceNormalization", 1, mean_variance_normalization),
      formula("ParametricSoftplus", 1, parametric_softplus),
      formula("Scale", 1, [](C& c, const Term& x) { return x * c.get("scale", 1.0); }),
      formula("ScaledTanh", 1, scaled_tanh),
      {"Crop", 1, crop},
      {"DynamicSlice", 1, dynamic_slice},
  };
  return translators;
}

}  // namespace relaxc::onnx
