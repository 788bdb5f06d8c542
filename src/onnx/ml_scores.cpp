#include "onnx/ml_scores.h"

#include <numbers>

#include "ops/common.h"

namespace relaxc::onnx {
namespace {

/// By Winitzki's approximation of the inverse error function, which is what ONNX's reference computes.
Term probit(const Term& probability) {
  constexpr double kShape = 0.147;
  const Term x = probability * 2.0 - 1.0;
  const Term logarithm = ((x.like(1) - x) * (x + 1.0)).op("log");
  const Term middle = logarithm * 0.5 + 2 / (std::numbers::pi * kShape);
  const Term size =
      (((middle * middle - logarithm / kShape).op("sqrt") - middle).with("maximum", 0.0) * 2.0).op("sqrt");
  return size.op("negative").where(x.with("less", 0.0), size);
}

/// Scores of zero stay zero, and the others share the probability.
Term softmax_of_nonzero(const Term& scores) {
  const Term powers = (scores - scores.reduce("max", {1})).op("exp");
  const Term kept = powers.where(scores.op("abs").with("greater", 1e-7), 0.0);
  return kept / kept.reduce("sum", {1});
}

Term labels_of(NodeContext& c, std::string_view integers) {
  const auto strings = c.get<std::vector<std::string>>("classlabels_strings", {});
  const auto numbers = c.get<Ints>(integers, {});
  if (strings.empty() == numbers.empty())
    throw Error(codes::kInvalidModel, {}, "exactly one of `classlabels_strings` and `{}` must list the classes",
                integers);
  if (strings.empty()) return {c.graph(), constant_vector(kInt64, numbers)};
  c.give_strings();
  return c.codes_of(strings);
}

}  // namespace

void require_length(std::string_view name, size_t count, size_t expected, std::string_view reason) {
  if (count == expected) return;
  throw Error(codes::kInvalidModel, {}, "`{}` has a length of {}, but must have {}: {}", name, count, expected, reason);
}

Term as_features(const Term& x) { return x.dtype() == kFloat64 ? x : x.astype(kFloat32); }

Term as_samples(const Term& x) {
  if (x.rank() == 1 || x.rank() == 2) return x.rank() == 1 ? x.unsqueeze(0) : x;
  throw Error(codes::kRankMismatch, {}, "the input must be a matrix or a vector, but has rank {}", x.rank());
}

Term float_samples(NodeContext& c, size_t features) {
  const Term x = as_samples(c.term(0)).astype(kFloat32);
  const auto expected = static_cast<int64_t>(features);
  if (x.extent(1).as_int().value_or(expected) != expected)
    throw Error(codes::kShapeMismatch, {}, "the model takes {}, but the input has {}", counted(features, "feature"),
                x.extent(1));
  return {c.graph(), c.graph().cast(x, {x.extent(0), expected})};
}

Term float_matrix(NodeContext& c, const Reals& values, size_t rows) {
  const auto height = static_cast<int64_t>(rows);
  const Expr flat = constant_vector(kFloat32, values);
  return {c.graph(), make_constant(flat->to<ConstantNode>().value.reshaped({height, std::ssize(values) / height}))};
}

PostTransform post_transform_of(NodeContext& c) {
  const std::vector<std::string> names = {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"};
  return static_cast<PostTransform>(index_of(names, c.choice("post_transform", names)));
}

Term transformed(const Term& scores, PostTransform transform) {
  if (scores.extent(1).is_int(1) && transform != PostTransform::kProbit) return scores;
  switch (transform) {
    case PostTransform::kNone: return scores;
    case PostTransform::kSoftmax: return scores.op("nn.softmax");
    case PostTransform::kLogistic: return scores.op("sigmoid");
    case PostTransform::kSoftmaxZero: return softmax_of_nonzero(scores);
    case PostTransform::kProbit: return probit(scores);
  }
  RELAXC_UNREACHABLE();
}

Term for_both_classes(const Term& second, bool is_probability, PostTransform transform) {
  const bool is_logistic = transform == PostTransform::kLogistic;
  const Term first = is_probability && !is_logistic ? second.like(1) - second : second.op("negative");
  const Term both = first.concat(second, 1);
  return is_logistic || transform == PostTransform::kProbit ? transformed(both, transform) : both;
}

Classes::Classes(NodeContext& c, std::string_view integers) : labels_(labels_of(c, integers)) {}

Term Classes::best(const Term& scores) const { return labels_.take(scores.op("argmax", {{"axis", 1}}), 0, "clip"); }

Term Classes::second_above(const Term& score, double threshold) const {
  return labels_.at(0, 1).where(score.flat().with("greater", threshold), labels_.at(0, 0));
}

}  // namespace relaxc::onnx
