// ONNX operators that scale a tensor by its own statistics, and losses.

#include "frontend/checks.h"
#include "onnx/translators.h"
#include "ops/common.h"

namespace relaxc::onnx {
namespace {

/// `x` with mean 0 and variance 1 over `axes`.
Term standardized(const Term& x, const Ints& axes, double epsilon) {
  const Term centered = x - x.reduce("mean", axes);
  return centered / (centered.op("square").reduce("mean", axes) + epsilon).op("sqrt");
}

/// Input `i`, with the dtype of `x` and lined up with its channels.
Term per_channel(NodeContext& c, size_t i, const Term& x) { return c.term(i).astype(x.dtype()).along(1, x.rank()); }

/// `x` in a dtype that is at least float32, and that holds `parameter`.
Term beside(const Term& x, const Term& parameter) {
  return parameter.dtype() == kFloat64 ? x.astype(kFloat64) : x.widened();
}

/// The data, at the precision that the node asks its statistics to have, or a higher one.
Term stashed(NodeContext& c) {
  return dtype_of(c.get<int64_t>("stash_type", 1)) == kFloat64 ? c.term(0).astype(kFloat64) : c.term(0).widened();
}

Exprs batch_normalization(NodeContext& c) {
  const Term given = c.term(0);
  const bool is_double = std::ranges::any_of(c.inputs(), [](const Expr& input) { return dtype_of(input) == kFloat64; });
  // A vector is a batch of one channel.
  const Term x = (given.rank() == 1 ? given.unsqueeze(1) : given).astype(is_double ? kFloat64 : kFloat32);
  const double momentum = c.get("momentum", 0.9);
  const bool is_training = c.opset() >= 14 && c.flag("training_mode");
  // Without `spatial`, the parameters have an axis for each of the data's, and line up in the same way.
  if (c.opset() < 9) c.ignore("spatial");
  const Ints others = concatenated({0}, axes_from(2, x.rank()));
  const Term mean = is_training ? x.reduce("mean", others) : per_channel(c, 3, x);
  const Term variance = is_training ? x.reduce("variance", others) : per_channel(c, 4, x);
  const Term factor = per_channel(c, 1, x) / (variance + c.get("epsilon", 1e-5)).op("sqrt");
  const Term y = ((x - mean) * factor + per_channel(c, 2, x)).astype(given.dtype()).reshape(given.shape());
  if (!is_training) return {y};
  const auto moved = [&](const Term& old, const Term& seen) {
    return (old.astype(x.dtype()) * momentum + seen.reshape(old.shape()) * (1 - momentum)).astype(old.dtype());
  };
  return {y, moved(c.term(3), mean), moved(c.term(4), variance)};
}

Exprs instance_normalization(NodeContext& c) {
  const Term x = c.term(0).widened();
  const Term plain = standardized(x, axes_from(2, x.rank()), c.get("epsilon", 1e-5));
  return {(plain * per_channel(c, 1, x) + per_channel(c, 2, x)).astype(c.term(0).dtype())};
}

/// Before opset 21, the scale and the bias have an element for each group, not for each channel.
Exprs group_normalization(NodeContext& c) {
  const Term x = stashed(c);
  const auto groups = c.get<int64_t>("num_groups");
  if (groups < 1) throw Error(codes::kInvalidModel, {}, "`num_groups` must be positive, but is {}", groups);
  const PrimExpr channels = floordiv(x.extent(1), groups);
  const Term grouped = x.reshape(concatenated({x.extent(0), groups, channels}, subrange(x.shape(), 2)));
  Term y = standardized(grouped, axes_from(2, grouped.rank()), c.get("epsilon", 1e-5));
  if (c.opset() >= 21) y = y.reshape(x.shape());
  return {(y * per_channel(c, 1, y) + per_channel(c, 2, y)).reshape(x.shape()).astype(c.term(0).dtype())};
}

Exprs rms_normalization(NodeContext& c) {
  const Term x = stashed(c);
  const int first = axis_of(c.get<int64_t>("axis", -1), x.rank());
  return {rms_normalized(x, first, c.term(1), c.get("epsilon", 1e-5)).astype(c.term(1).dtype())};
}

Exprs layer_normalization(NodeContext& c) {
  const Term x = c.term(0);
  const int first = axis_of(c.get<int64_t>("axis", -1), x.rank());
  const double epsilon = c.get("epsilon", 1e-5);
  const DType statistics = dtype_of(c.get<int64_t>("stash_type", 1));
  const Expr shift = c.has_input(2) ? c.input(2) : Expr();
  const Term wide = stashed(c);
  const Term y =
      layer_normalized(statistics == kFloat64 ? wide : x, first, c.term(1), shift, epsilon).astype(x.dtype());
  if (c.output_count() == 1) return {y};
  const Ints axes = axes_from(first, x.rank());
  return {y, wide.reduce("mean", axes).astype(statistics),
          (wide.reduce("variance", axes) + epsilon).op("rsqrt").astype(statistics)};
}

Exprs mean_variance_normalization(NodeContext& c) {
  const Term x = c.term(0).widened();
  Ints axes = c.get("axes", Ints{0, 2, 3});
  if (axes.empty()) axes = axes_from(0, x.rank());
  const Term centered = x - x.reduce("mean", axes);
  const Term deviation = centered.op("square").reduce("mean", axes).op("sqrt");
  return {(centered / (deviation + c.get("epsilon", 1e-9))).astype(c.term(0).dtype())};
}

Exprs lp_normalization(NodeContext& c) {
  const Term x = c.term(0).widened();
  const Ints axes = {c.get<int64_t>("axis", -1)};
  const auto p = c.get<int64_t>("p", 2);
  if (p != 1 && p != 2) throw Error(codes::kInvalidModel, {}, "`p` must be 1 or 2, but is {}", p);
  const Term norm = p == 1 ? x.op("abs").reduce("sum", axes) : x.op("square").reduce("sum", axes).op("sqrt");
  return {(x / norm).where(norm.with("not_equal", 0.0), 0.0).astype(c.term(0).dtype())};
}

Exprs local_response_normalization(NodeContext& c) {
  const Term x = c.term(0).widened();
  const auto size = c.get<int64_t>("size");
  const PrimExpr channels = x.extent(1);
  const Term squares = x.op("square").reshape({x.extent(0), 1, channels, product(subrange(x.shape(), 2))});
  const Term mean = squares.op(
      "nn.avg_pool2d",
      {{"pool_size", Ints{size, 1}}, {"padding", Ints{(size - 1) / 2, 0, size / 2, 0}}, {"count_include_pad", true}});
  const Term base = mean.reshape(x.shape()) * c.get("alpha", 1e-4) + c.get("bias", 1.0);
  return {(x / base.with("power", c.get("beta", 0.75))).astype(c.term(0).dtype())};
}

Term likelihood_loss(NodeContext& c, const Term& logarithms) {
  const std::string reduction = c.choice("reduction", {"mean", "sum", "none"});
  Term targets = c.term(1).astype(kInt64);
  Term counts = targets.with("equal", targets);
  if (const std::optional<int64_t> ignored = c.find<int64_t>("ignore_index")) {
    counts = targets.with("not_equal", Term::scalar(c.graph(), *ignored));
    targets = targets.where(counts, 0.0);
  }
  targets = checked_between(targets, 0, logarithms.extent(1) - 1, "target");
  const Ints classes = {1};
  const Term chosen =
      logarithms.call("gather_elements", {targets.op("expand_dims", {{"axis", classes}})}, {{"axis", 1}})
          .reshape(targets.shape());
  const Term weights = c.has_input(2) ? c.term(2).widened().call("take", {targets}, {{"axis", 0}}) : chosen.like(1);
  Term loss = (chosen.op("negative") * weights).where(counts, 0.0);
  if (reduction != "none") loss = loss.op("sum");
  if (reduction == "mean") loss = loss / weights.where(counts, 0.0).op("sum");
  return loss.astype(c.term(0).dtype());
}

Exprs softmax_cross_entropy_loss(NodeContext& c) {
  const Term logarithms = c.term(0).widened().op("nn.log_softmax", {{"axis", 1}});
  return {likelihood_loss(c, logarithms), logarithms.astype(c.term(0).dtype())};
}

}  // namespace

Term layer_normalized(const Term& x, int first, const Term& scale, const Expr& shift, double epsilon) {
  const PrimExprs row = subrange(x.shape(), first);
  const Attrs attrs = {{"axes", axes_from(first, x.rank())}, {"epsilon", epsilon}};
  const Term offset = shift ? Term(x.graph(), shift) : scale.like(0).broadcast_to(row);
  const bool is_one_operator = same_trees(scale.shape(), row) && same_trees(offset.shape(), row);
  if (is_one_operator && scale.dtype() == x.dtype()) return x.call("nn.layer_norm", {scale, offset}, attrs);
  const Term wide = beside(x, scale);
  const Term factor = scale.astype(wide.dtype());
  const Term term = offset.astype(wide.dtype());
  if (is_one_operator) return wide.call("nn.layer_norm", {factor, term}, attrs);
  const auto filled = [&](double value) { return wide.like(value).broadcast_to(row); };
  return wide.call("nn.layer_norm", {filled(1), filled(0)}, attrs) * factor + term;
}

Term rms_normalized(const Term& x, int first, const Term& scale, double epsilon) {
  const Term wide = beside(x, scale);
  const Term root = (wide.op("square").reduce("mean", axes_from(first, x.rank())) + epsilon).op("sqrt");
  return wide / root * scale.astype(wide.dtype());
}

std::span<const Translator> normalization_translators() {
  static const Translator translators[] = {
      {"BatchNormalization", 7, batch_normalization},
      {"InstanceNormalization", 6, instance_normalization},
      {"GroupNormalization", 18, group_normalization},
      {"RMSNormalization", 23, rms_normalization},
      // ONNX Runtime has these two in every opset of the default domain.
      {"LayerNormalization", 1, layer_normalization},
      {"SimplifiedLayerNormalization", 1, rms_normalization},
      {"MeanVarianceNormalization", 9, mean_variance_normalization},
      {"LpNormalization", 1, lp_normalization},
      {"LRN", 1, local_response_normalization},
      {"NegativeLogLikelihoodLoss", 12,
       [](NodeContext& c) -> Exprs { return {likelihood_loss(c, c.term(0).widened())}; }},
      {"SoftmaxCrossEntropyLoss", 12, softmax_cross_entropy_loss},
  };
  return translators;
}

}  // namespace relaxc::onnx
