// Models that are linear in the features, or in a kernel of them.

#include <numeric>

#include "frontend/contests.h"
#include "frontend/coupling.h"
#include "frontend/distances.h"
#include "onnx/ml_scores.h"

namespace relaxc::onnx {
namespace {

/// The attribute `name`, as that many rows.
Term rows_of(NodeContext& c, std::string_view name, size_t rows) {
  const auto values = c.get<Reals>(name);
  if (!values.empty() && values.size() % rows == 0) return float_matrix(c, values, rows);
  throw Error(codes::kInvalidModel, {}, "`{}` has a length of {}, which does not make {}", name, values.size(),
              counted(rows, "row"));
}

/// The first input, to go with the matrix `rows`.
Term samples_for(NodeContext& c, const Term& rows) { return float_samples(c, rows.extent(1).as_int().value()); }

Term products_with(NodeContext& c, const Term& rows) { return samples_for(c, rows).matmul(rows.permute({1, 0})); }

Term linear_scores(NodeContext& c, size_t count) {
  const Term products = products_with(c, rows_of(c, "coefficients", count));
  const auto intercepts = c.get<Reals>("intercepts", {});
  if (intercepts.empty()) return products;
  require_length("intercepts", intercepts.size(), count, "one for each score");
  return products + constant_vector(kFloat32, intercepts);
}

Exprs linear_regressor(NodeContext& c) {
  return {transformed(linear_scores(c, c.find<int64_t>("targets") ? c.positive("targets") : 1), post_transform_of(c))};
}

Exprs linear_classifier(NodeContext& c) {
  c.ignore("multi_class");
  const Classes classes(c, "classlabels_ints");
  if (classes.count() == 2 && c.get<Reals>("intercepts", {}).size() == 1) {
    const Term score = linear_scores(c, 1);
    return {classes.second_above(score, 0), for_both_classes(score, true, post_transform_of(c))};
  }
  const Term scores = linear_scores(c, classes.count());
  return {classes.best(scores), transformed(scores, post_transform_of(c))};
}

/// Of each sample, with each of `count` support vectors.
Term kernel_values(NodeContext& c, size_t count) {
  const std::string kind = c.choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  Reals parameters = c.get<Reals>("kernel_params", {});
  if (parameters.empty()) parameters = {0, 0, 0};
  require_length("kernel_params", parameters.size(), 3, "gamma, coef0 and the degree");
  const Term vectors = rows_of(c, "support_vectors", count);
  if (kind == "RBF") return (squared_distances(samples_for(c, vectors), vectors) * -parameters[0]).op("exp");
  const Term products = products_with(c, vectors);
  if (kind == "LINEAR") return products;
  const Term scaled = products * parameters[0] + parameters[1];
  if (kind == "SIGMOID") return scaled.op("tanh");
  if (parameters[2] == 2 || parameters[2] == 3) return parameters[2] == 2 ? scaled * scaled : scaled * scaled * scaled;
  return scaled.with("power", parameters[2]);
}

/// Of a machine with no support vectors, whose coefficients are for the features.
Term primal_scores(NodeContext& c, size_t count) {
  for (const char* name : {"kernel_type", "kernel_params", "support_vectors", "prob_a", "prob_b"}) c.ignore(name);
  const auto rho = c.get<Reals>("rho");
  if (rho.empty()) throw Error(codes::kInvalidModel, {}, "`rho` is empty");
  return products_with(c, rows_of(c, "coefficients", count)) + rho[0];
}

Reals list_of_length(NodeContext& c, std::string_view name, size_t count, std::string_view reason) {
  Reals values = c.get<Reals>(name, {});
  require_length(name, values.size(), count, reason);
  return values;
}

Term dual_score(NodeContext& c, size_t vectors) {
  const Reals coefficients = list_of_length(c, "coefficients", vectors, "one for each support vector");
  return kernel_values(c, vectors).matmul(float_matrix(c, coefficients, vectors)) +
         list_of_length(c, "rho", 1, "there is one score")[0];
}

Exprs svm_regressor(NodeContext& c) {
  c.ignore("post_transform");  // As ONNX Runtime does.
  const auto vectors = c.get<int64_t>("n_supports", 0);
  const Term score = vectors > 0 ? dual_score(c, vectors) : primal_scores(c, 1);
  return {c.flag("one_class") ? score.like(1).where(score.with("greater", 0.0), -1.0) : score};
}

Term for_each_pair(NodeContext& c, std::string_view name, size_t classes) {
  const Reals values = list_of_length(c, name, classes * (classes - 1) / 2, "one for each pair of classes");
  return {c.graph(), constant_vector(kFloat32, values)};
}

Contests contests_of(NodeContext& c, const Ints& counts) {
  const size_t vectors = std::reduce(counts.begin(), counts.end());
  const size_t others = counts.size() - 1;
  const Reals coefficients = list_of_length(c, "coefficients", others * vectors, "one for each vector and other class");
  const Term biases = for_each_pair(c, "rho", counts.size());
  return one_against_one(kernel_values(c, vectors), counts, float_matrix(c, coefficients, others), biases);
}

/// By Platt's scaling of the score of each contest.
Term class_probabilities(NodeContext& c, const Term& scores, size_t classes) {
  constexpr double kLeast = 1e-7;
  const Term scaled = scores * for_each_pair(c, "prob_a", classes);
  const Term wins = (scaled + for_each_pair(c, "prob_b", classes)).op("negative").op("sigmoid");
  return coupled_probabilities(wins.with("maximum", kLeast).with("minimum", 1 - kLeast), static_cast<int64_t>(classes));
}

Exprs svm_classifier(NodeContext& c) {
  const Classes classes(c, "classlabels_ints");
  const PostTransform transform = post_transform_of(c);
  const auto counts = c.get<Ints>("vectors_per_class", {});
  if (std::ranges::any_of(counts, [](int64_t count) { return count < 0 || count > INT32_MAX; }))
    throw Error(codes::kInvalidModel, {}, "`vectors_per_class` must be counts, but is {}", join(counts));
  if (std::reduce(counts.begin(), counts.end()) == 0) {
    const Term scores = primal_scores(c, classes.count());
    return {classes.best(scores), transformed(scores, transform)};
  }
  require_length("vectors_per_class", counts.size(), classes.count(), "one for each class");
  if (classes.count() < 2) throw Error(codes::kInvalidModel, {}, "support vectors need at least two classes");
  const auto [scores, votes] = contests_of(c, counts);
  const Term label = classes.best(votes);
  if (!c.get<Reals>("prob_a", {}).empty() || !c.get<Reals>("prob_b", {}).empty())
    return {label, transformed(class_probabilities(c, scores, classes.count()), transform)};
  if (classes.count() > 2) return {label, transformed(scores, transform)};
  return {label, for_both_classes(scores, transform != PostTransform::kNone, transform)};
}

}  // namespace

std::span<const Translator> ml_linear_translators() {
  static const Translator translators[] = {
      {"LinearClassifier", 1, linear_classifier, kMl},
      {"LinearRegressor", 1, linear_regressor, kMl},
      {"SVMClassifier", 1, svm_classifier, kMl},
      {"SVMRegressor", 1, svm_regressor, kMl},
  };
  return translators;
}

}  // namespace relaxc::onnx
