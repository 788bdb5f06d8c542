// What a pipeline does to numbers before and after its model.

#include <cmath>

#include "frontend/checks.h"
#include "frontend/distances.h"
#include "onnx/ml_scores.h"
#include "ops/common.h"

namespace relaxc::onnx {
namespace {

/// The attribute `name`, which has one value for all of `x`, or one for each position along its last axis.
template <class T>
Term per_feature(NodeContext& c, const Term& x, std::string_view name) {
  const auto values = c.get<std::vector<T>>(name);
  const Term vector(c.graph(), constant_vector(x.dtype(), values));
  if (values.size() == 1) return vector.reshape({});
  if (const std::optional<int64_t> features = x.extent(-1).as_int())
    require_length(name, values.size(), *features, "one for each feature");
  c.graph().require_equal(x.extent(-1), std::ssize(values));
  return vector;
}

Exprs scaler(NodeContext& c) {
  const Term x = as_features(c.term(0));
  const Term centred = c.find<Reals>("offset") ? x - per_feature<double>(c, x, "offset") : x;
  return {(c.find<Reals>("scale") ? centred * per_feature<double>(c, x, "scale") : centred).astype(kFloat32)};
}

Exprs normalizer(NodeContext& c) {
  const Term x = c.term(0).astype(kFloat32);
  const std::string norm = c.choice("norm", {"MAX", "L1", "L2"});
  const Ints last = {axis_of(-1, x.rank())};
  const Term size = norm == "MAX"  ? x.reduce("max", last)
                    : norm == "L1" ? x.op("abs").reduce("sum", last)
                                   : (x * x).reduce("sum", last).op("sqrt");
  return {x / size.where(size.with("not_equal", 0.0), 1.0)};
}

Exprs imputer(NodeContext& c) {
  const Term x = c.term(0);
  const auto real = c.get("replaced_value_float", 0.0);
  const auto integer = c.get<int64_t>("replaced_value_int64", 0);
  if (!x.dtype().is_float()) {
    const Term is_missing = x.with("equal", make_constant(Tensor::scalar(Scalar::of(x.dtype(), integer))));
    return {per_feature<int64_t>(c, x, "imputed_value_int64s").where(is_missing, x)};
  }
  const Term is_missing = std::isnan(real) ? x.op("isnan") : x.with("equal", real);
  return {per_feature<double>(c, x, "imputed_value_floats").where(is_missing, x)};
}

Exprs binarizer(NodeContext& c) {
  return {c.term(0).as_real().with("greater", c.get("threshold", 0.0)).astype(c.term(0).dtype())};
}

Exprs array_feature_extractor(NodeContext& c) {
  const Term x = c.term(0).rank() == 1 ? c.term(0).unsqueeze(0) : c.term(0);
  return {x.take(checked_between(c.term(1).flat(), 0, x.extent(-1) - 1, "Y"), x.rank() - 1)};
}

/// An input that is not as wide as it is said to be is cut, or padded with zeros.
Exprs feature_vectorizer(NodeContext& c) {
  const auto widths = c.get<Ints>("inputdimensions");
  require_length("inputdimensions", widths.size(), c.inputs().size(), "one for each input");
  Exprs parts;
  for (const int64_t width : widths) {
    if (width < 0 || width > INT32_MAX)
      throw Error(codes::kInvalidModel, {}, "`inputdimensions` cannot have {}", width);
    const Term given = c.term(parts.size()).astype(kFloat32);
    const Term x =
        given.rank() > 2 ? given.reshape({given.extent(0), product(subrange(given.shape(), 1))}) : as_samples(given);
    const PrimExpr kept = minimum(x.extent(1), width);
    const Term padded = x.slice(1, 0, kept).pad({0, 0}, {0, width - kept}, x.like(0));
    parts.push_back(c.graph().cast(padded, {x.extent(0), width}));
  }
  return {concatenation(c.graph(), parts, 1)};
}

/// The maps are held as the matrix of their values.
Exprs zip_map(NodeContext& c) {
  const size_t strings = c.get<std::vector<std::string>>("classlabels_strings", {}).size();
  const size_t integers = c.get<Ints>("classlabels_int64s", {}).size();
  if ((strings == 0) == (integers == 0))
    throw Error(codes::kInvalidModel, {},
                "exactly one of `classlabels_strings` and `classlabels_int64s` must list the keys");
  const Term x = as_samples(c.term(0)).astype(kFloat32);
  if (const std::optional<int64_t> columns = x.extent(1).as_int())
    require_length(strings > 0 ? "classlabels_strings" : "classlabels_int64s", strings + integers, *columns,
                   "one for each column");
  return {c.graph().cast(x, {x.extent(0), static_cast<int64_t>(strings + integers)})};
}

Exprs distances(NodeContext& c) {
  const Term a = c.term(0);
  const Term b = c.term(1);
  if (a.rank() != 2 || b.rank() != 2 || a.dtype() != b.dtype())
    throw Error(codes::kInvalidModel, {}, "the inputs must be matrices of one dtype, but are {} and {}",
                c.input(0)->type, c.input(1)->type);
  const Term others(c.graph(), c.graph().cast(b, {b.extent(0), a.extent(1)}));
  const Term squares = squared_distances(a.as_real(), others.as_real());
  const bool is_squared = c.choice("metric", {"sqeuclidean", "euclidean"}) == "sqeuclidean";
  return {(is_squared ? squares : squares.op("sqrt")).astype(a.dtype())};
}

}  // namespace

std::span<const Translator> ml_feature_translators() {
  static const Translator translators[] = {
      moving({"ArrayFeatureExtractor", 1, array_feature_extractor, kMl}),
      {"Binarizer", 1, binarizer, kMl},
      {"FeatureVectorizer", 1, feature_vectorizer, kMl},
      {"Imputer", 1, imputer, kMl},
      {"Normalizer", 1, normalizer, kMl},
      {"Scaler", 1, scaler, kMl},
      {"ZipMap", 1, zip_map, kMl},
      {"CDist", 1, distances, kMicrosoft},
  };
  return translators;
}

}  // namespace relaxc::onnx
