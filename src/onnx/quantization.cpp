// ONNX operators on integers that stand for real numbers.

#include "onnx/translators.h"
#include "ops/common.h"

namespace relaxc::onnx {
namespace {

/// Input `i`, which is one number, a vector along the node's axis, or one number for each block, lined up with `x`.
Term parameter(NodeContext& c, size_t i, const Term& x) {
  const auto axis = c.get<int64_t>("axis", 1);
  const auto block = c.get<int64_t>("block_size", 0);
  const Term values = c.term(i);
  if (product(values.shape()).is_int(1)) return values.reshape({});
  if (block == 0) return values.along(axis_of(axis, x.rank()), x.rank());
  return values.call("take", {Term::iota(c.graph(), x.extent(axis)) / static_cast<double>(block)}, {{"axis", axis}});
}

DType dtype_attribute(NodeContext& c, std::string_view name, DType fallback) {
  const auto type = c.get<int64_t>(name, 0);
  return type == 0 ? fallback : dtype_of(type);
}

/// Rounds `steps`, counts them from `zero`, and saturates.
Term quantized(const Term& steps, const Term& zero) {
  const Term whole = steps.widened().op("round");
  return (whole + zero.astype(whole.dtype())).astype(zero.dtype());
}

Exprs quantize_linear(NodeContext& c) {
  // It is about 8-bit floats.
  c.ignore("saturate");
  const Term x = c.term(0);
  const Term scale = parameter(c, 1, x);
  // Only a precision that is asked for is below float32.
  const DType precision = dtype_attribute(c, "precision", scale.dtype() == kFloat64 ? kFloat64 : kFloat32);
  const DType dtype = dtype_attribute(c, "output_dtype", kUInt8);
  const Term steps = (x.astype(precision).widened() / scale.astype(precision).widened()).astype(precision);
  return {quantized(steps, c.has_input(2) ? parameter(c, 2, x) : Term::scalar(c.graph(), 0, dtype))};
}

Exprs dequantize_linear(NodeContext& c) {
  Term x = c.term(0).astype(kInt32);
  const Term scale = parameter(c, 1, x).widened();
  if (c.has_input(2)) x = x - parameter(c, 2, x).astype(kInt32);
  return {(x.astype(scale.dtype()) * scale).astype(dtype_attribute(c, "output_dtype", c.term(1).dtype()))};
}

Exprs dynamic_quantize_linear(NodeContext& c) {
  const Term x = c.term(0);
  const Term low = x.op("min").with("minimum", 0.0);
  const Term range = x.op("max").with("maximum", 0.0) - low;
  const Term scale = (range / 255.0).where(range.with("not_equal", 0.0), 1.0);
  const Term zero = (low.op("negative") / scale).op("round").astype(kUInt8);
  return {quantized(x / scale, zero), scale, zero};
}

/// Input `i`, lined up with `axis` of a tensor of that `rank` if it is a vector.
Term lined_up(NodeContext& c, size_t i, int axis, int rank) {
  const Term values = c.term(i);
  if (product(values.shape()).is_int(1)) return values.reshape({});
  return values.rank() == 1 ? values.along(axis_of(axis, rank), rank) : values;
}

/// Input `i` as int32, less the zero point that input `zero` gives along `axis`.
Term centered(NodeContext& c, size_t i, size_t zero, int axis) {
  const Term x = c.term(i).astype(kInt32);
  return c.has_input(zero) ? x - lined_up(c, zero, axis, x.rank()).astype(kInt32) : x;
}

Exprs linear_matmul(NodeContext& c) {
  const Term sum = centered(c, 0, 2, -2).call("matmul", {centered(c, 3, 5, -1)});
  const auto scale = [&](size_t i, int axis) { return lined_up(c, i, axis, sum.rank()).widened(); };
  return {
      quantized(sum.astype(kFloat32) * (scale(1, -2) * scale(4, -1) / scale(6, -2)), lined_up(c, 7, -2, sum.rank()))};
}

Exprs linear_conv(NodeContext& c) {
  Term sum = convolve(c, centered(c, 0, 2, 1), centered(c, 3, 5, 0));
  const auto per_channel = [&](size_t i) { return lined_up(c, i, 1, sum.rank()); };
  if (c.has_input(8)) sum = sum + per_channel(8);
  return {quantized(sum.astype(kFloat32) * (per_channel(1) * per_channel(4) / per_channel(6)), per_channel(7))};
}

/// The real numbers that input `i` stands for. The two inputs after it are its scale and its zero point.
Term real_input(NodeContext& c, size_t i) {
  return centered(c, i, i + 2, -1).astype(kFloat32) * c.term(i + 1).reshape({});
}

/// `y` in the dtype of the first input, at the scale of input `i` and the zero point after it.
Exprs requantized(NodeContext& c, const Term& y, size_t i) {
  return {quantized(y / c.term(i).reshape({}), c.has_input(i + 1) ? c.term(i + 1).reshape({}) : c.term(0).like(0))};
}

Exprs linear_global_average_pool(NodeContext& c) {
  const Term x = real_input(c, 0);
  const bool has_channels_last = c.flag("channels_last");
  return requantized(c, x.reduce("mean", has_channels_last ? axes_from(1, x.rank() - 1) : axes_from(2, x.rank())), 3);
}

Exprs linear_gemm(NodeContext& c) {
  const bool transposes = c.flag("transB");
  const Term a = centered(c, 0, 2, 0);
  const Term b = centered(c, 3, 5, transposes ? 0 : 1);
  Term sum = (c.flag("transA") ? a.permute({1, 0}) : a).matmul(transposes ? b.permute({1, 0}) : b);
  if (c.has_input(6)) sum = sum + c.input(6);
  const Term y = sum.astype(kFloat32) * (c.term(1) * c.input(4) * c.get("alpha", 1.0));
  return c.has_input(7) ? requantized(c, y, 7) : Exprs{y};
}

/// `sum` times `scale` and the scale of the columns, which is input `columns`, plus input `bias`.
Exprs scaled_product(NodeContext& c, const Term& sum, const Term& scale, size_t columns, size_t bias) {
  const Term y = sum.astype(kFloat32) * (scale.widened() * c.term(columns).widened());
  return {(c.has_input(bias) ? y + c.term(bias).widened() : y).astype(scale.dtype())};
}

Exprs dynamic_quantize_matmul(NodeContext& c) {
  const Exprs parts = dynamic_quantize_linear(c);
  const auto part = [&](size_t i) { return Term(c.graph(), parts[i]); };
  return scaled_product(c, (part(0).astype(kInt32) - part(2).astype(kInt32)).matmul(centered(c, 1, 3, -1)), part(1), 2,
                        4);
}

Exprs matmul_integer_to_float(NodeContext& c) {
  return scaled_product(c, centered(c, 0, 4, -2).matmul(centered(c, 1, 5, -1)), c.term(2), 3, 6);
}

}  // namespace

std::span<const Translator> quantization_translators() {
  using C = NodeContext;
  static const Translator translators[] = {
      {"QuantizeLinear", 10, quantize_linear},
      {"DequantizeLinear", 10, dequantize_linear},
      {"DynamicQuantizeLinear", 11, dynamic_quantize_linear},
      {"MatMulInteger", 10,
       [](C& c) -> Exprs { return {centered(c, 0, 2, -2).call("matmul", {centered(c, 1, 3, -1)})}; }},
      {"ConvInteger", 10, [](C& c) -> Exprs { return {convolve(c, centered(c, 0, 2, 1), centered(c, 1, 3, 0))}; }},
      {"QLinearMatMul", 10, linear_matmul},
      {"QLinearConv", 10, linear_conv},
      {"QuantizeLinear", 1, quantize_linear, kMicrosoft},
      {"DequantizeLinear", 1, dequantize_linear, kMicrosoft},
      {"QLinearAdd", 1, [](C& c) { return requantized(c, real_input(c, 0) + real_input(c, 3), 6); }, kMicrosoft},
      {"QLinearMul", 1, [](C& c) { return requantized(c, real_input(c, 0) * real_input(c, 3), 6); }, kMicrosoft},
      {"QLinearSigmoid", 1, [](C& c) { return requantized(c, real_input(c, 0).op("sigmoid"), 3); }, kMicrosoft},
      {"QLinearGlobalAveragePool", 1, linear_global_average_pool, kMicrosoft},
      {"QGemm", 1, linear_gemm, kMicrosoft},
      {"DynamicQuantizeMatMul", 1, dynamic_quantize_matmul, kMicrosoft},
      {"MatMulIntegerToFloat", 1, matmul_integer_to_float, kMicrosoft},
  };
  return translators;
}

}  // namespace relaxc::onnx
