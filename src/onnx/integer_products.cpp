// ONNX operators that multiply codes exactly, in int32, and scale the sums afterwards.

#include "onnx/quantized.h"
#include "onnx/translators.h"
#include "ops/common.h"

namespace relaxc::onnx {
namespace {

/// The codes of `sum * scale`.
Term rescaled(const Term& sum, const Term& scale, const Term& zero) {
  const Term steps = sum.astype(kFloat32) * scale;
  if (zero.rank() == 0) return quantize(steps, steps.like(1), zero);
  const Term whole = steps.op("round") + zero.astype(kFloat32);
  return quantize(whole, whole.like(1), zero.like(0));
}

Exprs matmul_integer(NodeContext& c) {
  return {exact_product(c.term(0), zero_point(c, 2, c.term(0)), c.term(1), zero_point(c, 3, c.term(1)))};
}

Exprs linear_matmul(NodeContext& c) {
  const Quantized a = Quantized::of_inputs(c, 0, 1, 2);
  const Quantized b = Quantized::of_inputs(c, 3, 4, 5);
  const Term sum = exact_product(a.codes, a.zero, b.codes, b.zero);
  const auto by_row = [&](const Term& values) { return lined_up(squeezed_if_single(values), -2, sum.rank()); };
  const Term scale = by_row(a.scale).widened() * b.scale.widened() / by_row(c.term(6)).widened();
  return {rescaled(sum, scale, by_row(c.term(7)))};
}

Term exact_convolution(NodeContext& c, const Term& x, const Term& x_zero, const Term& weight, const Term& weight_zero) {
  return convolve(c, x, centered(weight, lined_up(weight_zero, 0, weight.rank())), lined_up(x_zero, 1, x.rank()));
}

Exprs conv_integer(NodeContext& c) {
  return {exact_convolution(c, c.term(0), zero_point(c, 2, c.term(0)), c.term(1), zero_point(c, 3, c.term(1)))};
}

Term linear_conv(NodeContext& c, bool has_channels_last) {
  const Quantized x = Quantized::of_inputs(c, 0, 1, 2);
  const Quantized weight = Quantized::of_inputs(c, 3, 4, 5);
  Term sum =
      exact_convolution(c, has_channels_last ? x.codes.moved(-1, 1) : x.codes, x.zero, weight.codes, weight.zero);
  const auto by_channel = [&](const Term& values) { return lined_up(squeezed_if_single(values), 1, sum.rank()); };
  if (c.has_input(8)) sum = sum + by_channel(c.term(8));
  const Term scale = by_channel(x.scale) * by_channel(weight.scale) / by_channel(c.term(6));
  const Term y = rescaled(sum, scale, by_channel(c.term(7)));
  return has_channels_last ? y.moved(1, -1) : y;
}

Exprs linear_gemm(NodeContext& c) {
  const Quantized a = Quantized::of_inputs(c, 0, 1, 2);
  const Quantized b = Quantized::of_inputs(c, 3, 4, 5);
  const auto matrix = [&](const Term& x, std::string_view flag) { return c.flag(flag) ? x.permute({1, 0}) : x; };
  Term sum = exact_product(matrix(a.codes, "transA"), a.zero, matrix(b.codes, "transB"), b.zero);
  if (c.has_input(6)) sum = sum + c.input(6);
  const Term scale = a.scale * c.get("alpha", 1.0) * b.scale;
  if (!c.has_input(7)) return {sum.astype(kFloat32) * scale};
  return {rescaled(sum, scale / c.term(7).reshape({}), zero_point(c, 8, a.codes))};
}

/// The product of `a` and `b` plus input `bias`, in the dtype of the scale of `a`.
Exprs biased_product(NodeContext& c, const Quantized& a, const Quantized& b, size_t bias) {
  const Term y = real_product(a, b);
  return {(c.has_input(bias) ? y + c.term(bias).widened() : y).astype(a.scale.dtype())};
}

Exprs dynamic_quantize_matmul(NodeContext& c) {
  const Quantized a = Quantized::dynamically(c.term(0));
  return biased_product(c, a, Quantized::of_inputs(c, 1, 2, 3), 4);
}

Exprs matmul_integer_to_float(NodeContext& c) {
  const Quantized a = Quantized::of_inputs(c, 0, 2, 4);
  return biased_product(c, a, Quantized::of_inputs(c, 1, 3, 5), 6);
}

}  // namespace

std::span<const Translator> integer_product_translators() {
  using C = NodeContext;
  static const Translator translators[] = {
      {"MatMulInteger", 10, matmul_integer},
      {"ConvInteger", 10, conv_integer},
      {"QLinearMatMul", 10, linear_matmul},
      {"QLinearConv", 10, [](C& c) -> Exprs { return {linear_conv(c, false)}; }},
      {"QLinearConv", 1, [](C& c) -> Exprs { return {linear_conv(c, c.flag("channels_last"))}; }, kMicrosoft},
      {"QGemm", 1, linear_gemm, kMicrosoft},
      {"DynamicQuantizeMatMul", 1, dynamic_quantize_matmul, kMicrosoft},
      {"MatMulIntegerToFloat", 1, matmul_integer_to_float, kMicrosoft},
  };
  return translators;
}

}  // namespace relaxc::onnx
