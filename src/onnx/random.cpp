// ONNX operators that draw random numbers.

#include "frontend/random.h"

#include <bit>

#include "onnx/translators.h"
#include "ops/common.h"

namespace relaxc::onnx {
namespace {

std::optional<int64_t> seed_of(NodeContext& c) {
  const std::optional<double> seed = c.find<double>("seed");
  return seed ? std::optional(std::bit_cast<int64_t>(*seed)) : std::nullopt;
}

DType result_dtype(NodeContext& c, DType fallback) {
  const std::optional<int64_t> given = c.find<int64_t>("dtype");
  return given ? dtype_of(*given) : fallback;
}

/// That of the input, if the node has one, and otherwise what its attributes say.
Form form_of(NodeContext& c, bool is_like_input) {
  Form form;
  if (is_like_input) {
    form = {result_dtype(c, c.term(0).dtype()), c.term(0).shape()};
  } else {
    const auto shape = c.get<Ints>("shape");
    if (std::ranges::any_of(shape, [](int64_t extent) { return extent < 0; }))
      throw Error(codes::kInvalidModel, {}, "the shape [{}] has a negative extent", join(shape));
    form = {result_dtype(c, kFloat32), {shape.begin(), shape.end()}};
  }
  if (!form.dtype.is_float()) throw Error(codes::kInvalidModel, {}, "it gives floats, not {}", form.dtype);
  return form;
}

template <bool IsLikeInput>
Exprs uniform(NodeContext& c) {
  const Form form = form_of(c, IsLikeInput);
  const double low = c.get("low", 0.0);
  const Term unit = random_uniform(c.graph(), form.shape, form.dtype, seed_of(c));
  return {(unit * (c.get("high", 1.0) - low) + low).astype(form.dtype)};
}

template <bool IsLikeInput>
Exprs normal(NodeContext& c) {
  const Form form = form_of(c, IsLikeInput);
  const Term unit = random_normal(c.graph(), form.shape, form.dtype, seed_of(c));
  return {(unit * c.get("scale", 1.0) + c.get("mean", 0.0)).astype(form.dtype)};
}

Exprs bernoulli(NodeContext& c) {
  const Term chance = c.term(0).as_real();
  const Term drawn = random_uniform(c.graph(), chance.shape(), chance.dtype(), seed_of(c));
  return {drawn.with("less", chance).astype(result_dtype(c, c.term(0).dtype()))};
}

/// A sample is the number of classes whose running total of chances does not pass a uniform draw.
Exprs multinomial(NodeContext& c) {
  const Term logits = c.term(0).as_real();
  if (logits.rank() != 2) throw Error(codes::kInvalidModel, {}, "its input must have rank 2, not {}", logits.rank());
  const DType dtype = result_dtype(c, kInt32);
  if (dtype != kInt32 && dtype != kInt64)
    throw Error(codes::kInvalidModel, {}, "it gives int32 or int64, not {}", dtype);
  const int64_t samples = c.find<int64_t>("sample_size") ? c.positive("sample_size") : 1;
  const PrimExpr classes = logits.extent(1);
  c.graph().require_equal(classes, maximum(classes, 1));
  const Term totals = (logits - logits.reduce("max", {1})).op("exp").astype(kFloat64).op("cumsum", {{"axis", 1}});
  const Term drawn =
      random_uniform(c.graph(), {logits.extent(0), samples}, kFloat64, seed_of(c)) * totals.reduce("max", {1});
  return {totals.unsqueeze(1).with("less_equal", drawn.unsqueeze(2)).astype(dtype).reduce("sum", {2}, false)};
}

Exprs dropout(NodeContext& c) {
  c.ignore("ratio");  // Before opset 12, which has no way to ask for training.
  const std::optional<int64_t> seed = c.find<int64_t>("seed");
  const Term x = c.term(0);
  const std::optional<PrimExprs> mode = c.has_input(2) ? c.graph().elements_of(c.term(2).reshape({})) : PrimExprs{0};
  if (mode && mode->at(0).is_int(0)) {
    c.ignore_input(1);
    return {x, x.like(1).astype(c.opset() < 10 ? x.dtype() : kBool).broadcast_to(x.shape())};
  }
  const Term wide = x.as_real();
  const Term asked = c.has_input(1) ? c.term(1).reshape({}).astype(wide.dtype()) : wide.like(0.5);
  const Term ratio = asked.where(c.term(2).reshape({}), 0.0);
  const Term is_kept = random_uniform(c.graph(), x.shape(), wide.dtype(), seed).with("greater_equal", ratio);
  return {(wide * is_kept.astype(wide.dtype()) / (ratio.like(1) - ratio)).astype(x.dtype()), is_kept};
}

}  // namespace

std::span<const Translator> random_translators() {
  static const Translator translators[] = {
      {"RandomUniform", 1, uniform<false>},
      {"RandomUniformLike", 1, uniform<true>},
      {"RandomNormal", 1, normal<false>},
      {"RandomNormalLike", 1, normal<true>},
      {"Bernoulli", 15, bernoulli},
      {"Multinomial", 7, multinomial},
      {"Dropout", 7, dropout},
  };
  return translators;
}

}  // namespace relaxc::onnx
