// Models that are linear in the features, or in a kernel of them.

#include <numeric>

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

/// A contest between each two classes, in row-major order. The first wins if the score is positive.
class Contests {
 public:
  Contests(NodeContext& c, size_t classes) : c_(c), classes_(classes) {
    const size_t count = classes * (classes - 1) / 2;
    rho_ = list_of_length(c, "rho", count, kReason);
    for (size_t i = 0; i < classes; ++i) {
      for (size_t j = i + 1; j < classes; ++j) pairs_.push_back({i, j});
    }
  }

  /// A support vector has a coefficient against each class but its own.
  Term scores(const Ints& vectors_per_class) const {
    std::vector<size_t> starts = {0};
    for (const int64_t count : vectors_per_class) starts.push_back(starts.back() + count);
    const size_t vectors = starts.back();
    const Reals given =
        list_of_length(c_, "coefficients", (classes_ - 1) * vectors, "one for each vector and other class");
    Reals matrix(vectors * pairs_.size());
    for (size_t pair = 0; pair < pairs_.size(); ++pair) {
      const auto [i, j] = pairs_[pair];
      for (const auto& [own, row] : {std::pair(i, j - 1), std::pair(j, i)}) {
        for (size_t v = starts[own]; v < starts[own + 1]; ++v)
          matrix[v * pairs_.size() + pair] = given[row * vectors + v];
      }
    }
    return kernel_values(c_, vectors).matmul(float_matrix(c_, matrix, vectors)) + constant_vector(kFloat32, rho_);
  }

  /// How many each class wins. If no score is positive, that is its number.
  Term votes(const Term& scores) const {
    Reals changes(pairs_.size() * classes_);
    for (size_t pair = 0; pair < pairs_.size(); ++pair) {
      changes[pair * classes_ + pairs_[pair][0]] = 1;
      changes[pair * classes_ + pairs_[pair][1]] = -1;
    }
    const Term wins = scores.with("greater", 0.0).astype(kFloat32);
    return wins.matmul(float_matrix(c_, changes, pairs_.size())) +
           Term::iota(c_.graph(), static_cast<int64_t>(classes_), kFloat32);
  }

  /// By Platt's scaling of each score.
  Term probabilities(const Term& scores) const {
    constexpr double kLeast = 1e-7;
    const auto parameter = [&](const char* name) {
      return constant_vector(kFloat32, list_of_length(c_, name, pairs_.size(), kReason));
    };
    const Term wins = (scores * parameter("prob_a") + parameter("prob_b")).op("negative").op("sigmoid");
    return coupled_probabilities(wins.with("maximum", kLeast).with("minimum", 1 - kLeast),
                                 static_cast<int64_t>(classes_));
  }

 private:
  static constexpr const char* kReason = "one for each pair of classes";

  NodeContext& c_;
  size_t classes_;
  Reals rho_;
  std::vector<std::array<size_t, 2>> pairs_;
};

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
  const Contests contests(c, classes.count());
  const Term scores = contests.scores(counts);
  const Term label = classes.best(contests.votes(scores));
  if (!c.get<Reals>("prob_a", {}).empty() || !c.get<Reals>("prob_b", {}).empty())
    return {label, transformed(contests.probabilities(scores), transform)};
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
