#pragma once

#include <string_view>
#include <vector>

#include "onnx/translators.h"

// What the classifiers and regressors of `ai.onnx.ml` share. Where ONNX leaves a case open, they do as ONNX Runtime.

namespace relaxc::onnx {

using Reals = std::vector<double>;

/// Raises an `Error` unless the attribute `name`, which has `count` entries, has `expected`, for that `reason`.
void require_length(std::string_view name, size_t count, size_t expected, std::string_view reason);

/// `x` as float32, unless it is float64.
Term as_features(const Term& x);
/// `x` with a row for each sample. A vector is one sample.
Term as_samples(const Term& x);
/// The first input, as samples of `features` numbers in float32.
Term float_samples(NodeContext& c, size_t features);
/// `values` in float32, as that many rows.
Term float_matrix(NodeContext& c, const Reals& values, size_t rows);

/// Numbered as in TreeEnsemble.
enum class PostTransform : uint8_t { kNone, kSoftmax, kLogistic, kSoftmaxZero, kProbit };

PostTransform post_transform_of(NodeContext& c);
/// Along the rows of `scores`. Only the probit does anything to a single column.
Term transformed(const Term& scores, PostTransform transform);
/// The scores of two classes, from the column of those of the second. They add up to 1 if that `is_probability`, and
/// otherwise to 0.
Term for_both_classes(const Term& second, bool is_probability, PostTransform transform);

/// The labels of a classifier, which are strings or the attribute `integers`.
class Classes {
 public:
  Classes(NodeContext& c, std::string_view integers);

  size_t count() const { return static_cast<size_t>(labels_.extent(0).as_int().value()); }
  /// For each row of `scores`, the label of the first that is greatest.
  Term best(const Term& scores) const;
  /// The second label where the column `score` is above `threshold`, and the first elsewhere.
  Term second_above(const Term& score, double threshold) const;

 private:
  Term labels_;
};

}  // namespace relaxc::onnx
