// The operators that ONNX Runtime's optimisers fuse others into. They are taken apart again, as relaxc fuses for
// itself.

#include "frontend/checks.h"
#include "onnx/quantized.h"
#include "onnx/translators.h"
#include "ops/common.h"

namespace relaxc::onnx {
namespace {

/// `x`, plus input `i` if it is given, in at least float32.
Term plus(NodeContext& c, const Term& x, size_t i) {
  return c.has_input(i) ? x.widened() + c.term(i).widened() : x.widened();
}

/// As `plus`, for an input that must be given.
Term plus_required(NodeContext& c, const Term& x, size_t i) { return x.widened() + c.term(i).widened(); }

/// `x` in the dtype of the first input.
Term rounded(NodeContext& c, const Term& x) { return x.astype(c.term(0).dtype()); }

Term bias_split_gelu(NodeContext& c, const Term& data) {
  const Term x = plus_required(c, data, 1);
  const PrimExpr half = floordiv(x.extent(-1), 2);
  return x.slice(x.rank() - 1, 0, half) * x.slice(x.rank() - 1, half, half * 2).op("nn.gelu");
}

Exprs gemm_fast_gelu(NodeContext& c) {
  return {rounded(c, plus(c, c.term(0).wide_matmul(c.input(1)), 2).op("nn.gelu_tanh"))};
}

/// The outputs between the result and the sum are for training.
Exprs with_sum(NodeContext& c, const Term& result, const Term& sum) {
  if (c.wants_output(1) || c.wants_output(2)) return {rounded(c, result)};
  return {rounded(c, result), {}, {}, rounded(c, sum)};
}

Exprs skip_layer_normalization(NodeContext& c) {
  const Term sum = plus_required(c, plus(c, c.term(0), 4), 1);
  const Expr shift = c.has_input(3) ? c.input(3) : Expr();
  return with_sum(c, layer_normalized(sum, axis_of(-1, sum.rank()), c.term(2), shift, c.get("epsilon", 1e-12)), sum);
}

Exprs skip_simplified_layer_normalization(NodeContext& c) {
  const Term sum = plus_required(c, plus(c, c.term(0), 3), 1);
  return with_sum(c, rms_normalized(sum, axis_of(-1, sum.rank()), c.term(2), c.get("epsilon", 1e-12)), sum);
}

/// `weights` gives the three tables, the scale and the shift, by their positions among the inputs.
Exprs normalized_embeddings(NodeContext& c, const Term& positions, FunctionRef<Term(size_t)> weights) {
  const Term ids = c.term(0);
  const Term words = weights(2);
  Term sum = rows_at(words, ids, "input_ids").widened() + rows_at(weights(3), positions, "position_ids").widened();
  c.ignore_input(4);
  if (c.has_input(1)) sum = sum + rows_at(weights(4), c.term(1), "segment_ids").widened();
  const Term lengths = c.has_input(7) ? c.term(7).with("equal", 1.0).astype(kInt32).reduce("sum", {1}, false)
                                      : Term::scalar(c.graph(), 0, kInt32).broadcast_to({ids.extent(0)});
  const Term scale = weights(5);
  return {layer_normalized(sum, 2, scale, weights(6), c.get("epsilon", 1e-12)).astype(words.dtype()), lengths,
          sum.astype(words.dtype())};
}

Exprs embed_layer_normalization(NodeContext& c) {
  // It says only whether the second output is there.
  c.ignore("mask_index_type");
  const Term positions = c.has_input(8) ? c.term(8) : Term::iota(c.graph(), c.term(0).extent(1));
  return normalized_embeddings(c, positions, [&](size_t i) { return c.term(i); });
}

Exprs quantized_embed_layer_normalization(NodeContext& c) {
  // These belong to the table of segments, which may go unused.
  for (const size_t i : {10, 15}) c.ignore_input(i);
  return normalized_embeddings(c, Term::iota(c.graph(), c.term(0).extent(1)),
                               [&](size_t i) { return Quantized::of_inputs(c, i, i + 6, i + 11).real(); });
}

Exprs fused_matmul(NodeContext& c) {
  const auto operand = [&](size_t i, std::string_view transposes, std::string_view transposes_batch) {
    const Term x = c.flag(transposes_batch) ? c.term(i).moved(0, -2) : c.term(i);
    return c.flag(transposes) && x.rank() > 1 ? x.moved(-1, -2) : x;
  };
  const Term product = operand(0, "transA", "transBatchA").wide_matmul(operand(1, "transB", "transBatchB"));
  const double alpha = c.get("alpha", 1.0);
  return {rounded(c, alpha == 1 ? product : product.as_real() * alpha)};
}

Term activated(NodeContext& c, const Term& x, std::span<const double> alphas, std::span<const double> betas) {
  const auto name = c.get<std::string>("activation", "");
  return rounded(c, name.empty() ? x : activation_named(name, alphas, betas)(x));
}

Exprs fused_gemm(NodeContext& c) {
  const auto listed = [&](std::string_view name) {
    const std::optional<double> value = c.find<double>(name);
    return value ? std::vector{*value} : std::vector<double>();
  };
  return {activated(c, unrounded_gemm(c), listed("activation_alpha"), listed("activation_beta"))};
}

Exprs fused_conv(NodeContext& c) {
  const auto given = c.get<std::vector<double>>("activation_params", {});
  const size_t alphas = std::min<size_t>(given.size(), 1);
  const Term x = convolve(c, c.term(0).widened(), c.term(1).widened());
  const Term biased = c.has_input(2) ? x + c.term(2).widened().along(1, x.rank()) : x;
  return {activated(c, plus(c, biased, 3), std::span(given).first(alphas), std::span(given).subspan(alphas))};
}

}  // namespace

std::span<const Translator> microsoft_translators() {
  using C = NodeContext;
  static const Translator translators[] = {
      {"Gelu", 1, [](C& c) -> Exprs { return {c.term(0).op("nn.gelu")}; }, kMicrosoft},
      formula(
          "BiasGelu", 1, [](C& c, const Term& x) { return plus_required(c, x, 1).op("nn.gelu"); }, kMicrosoft),
      formula(
          "FastGelu", 1, [](C& c, const Term& x) { return plus(c, x, 1).op("nn.gelu_tanh"); }, kMicrosoft),
      formula(
          "QuickGelu", 1, [](C& c, const Term& x) { return x * (x * c.get("alpha", 1.702)).op("sigmoid"); },
          kMicrosoft),
      formula("BiasSplitGelu", 1, bias_split_gelu, kMicrosoft),
      formula(
          "BiasAdd", 1, [](C& c, const Term& x) { return plus_required(c, plus_required(c, x, 1), 2); }, kMicrosoft),
      {"GemmFastGelu", 1, gemm_fast_gelu, kMicrosoft},
      {"SkipLayerNormalization", 1, skip_layer_normalization, kMicrosoft},
      {"SkipSimplifiedLayerNormalization", 1, skip_simplified_layer_normalization, kMicrosoft},
      {"EmbedLayerNormalization", 1, embed_layer_normalization, kMicrosoft},
      {"QEmbedLayerNormalization", 1, quantized_embed_layer_normalization, kMicrosoft},
      {"FusedMatMul", 1, fused_matmul, kMicrosoft},
      {"FusedGemm", 1, fused_gemm, kMicrosoft},
      {"FusedConv", 1, fused_conv, kMicrosoft},
  };
  return translators;
}

}  // namespace relaxc::onnx
