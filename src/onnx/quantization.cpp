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
  const DType precision = dtype_attribute(c, "precision", scale.dtype().is_float() ? scale.dtype() : kFloat32);
  const DType dtype = dtype_attribute(c, "output_dtype", kUInt8);
  return {quantized(x.astype(precision) / scale.astype(precision),
                    c.has_input(2) ? parameter(c, 2, x) : Term::scalar(c.graph(), 0, dtype))};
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
  };
  return translators;
}

}  // namespace relaxc::onnx
