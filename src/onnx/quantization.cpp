// ONNX operators that convert between numbers and their codes, and those that run a float operator between the two.

#include "onnx/quantized.h"
#include "onnx/translators.h"
#include "ops/common.h"

namespace relaxc::onnx {
namespace {

Granularity granularity_of(NodeContext& c) { return {c.get<int64_t>("axis", 1), c.get<int64_t>("block_size", 0)}; }

DType dtype_attribute(NodeContext& c, std::string_view name, DType fallback) {
  const auto type = c.get<int64_t>(name, 0);
  return type == 0 ? fallback : dtype_of(type);
}

/// The zero point of a QuantizeLinear, in the dtype in which its result is first made.
Term output_zero(NodeContext& c, const SmallType* small) {
  if (!c.has_input(2) && small) return Term::scalar(c.graph(), 0, small->is_float() ? kFloat32 : small->code_dtype());
  Term zero = c.has_input(2) ? squeezed_if_single(numbers_in(c, 2))
                             : Term::scalar(c.graph(), 0, dtype_attribute(c, "output_dtype", kUInt8));
  if (small || zero.dtype().is_integer()) return zero;
  throw Error(codes::kDTypeMismatch, {}, "codes cannot be {}", zero.dtype());
}

Exprs quantize_linear(NodeContext& c) {
  const bool saturates = c.flag("saturate", true);
  const SmallType* declared = find_small_type(c.get<int64_t>("output_dtype", 0));
  const SmallType* small = c.has_input(2) ? c.small_type(2) : declared;
  const Granularity granularity = granularity_of(c);
  const Term given_scale = squeezed_if_single(numbers_in(c, 1));
  // Only a precision that is asked for is below float32, in which `quantize` divides narrower floats.
  const DType precision = dtype_attribute(c, "precision", given_scale.dtype() == kFloat64 ? kFloat64 : kFloat32);
  const auto precise = [&](const Term& t) {
    return t.dtype().is_float() && accumulator_dtype(t.dtype()) == precision ? t : t.astype(precision);
  };
  Term x = precise(c.term(0));
  Term scale = precise(given_scale);
  if (precision.bits < 32) {
    x = quantize(x, scale, x.like(0), granularity);
    scale = scale.like(1);
  }
  const Term y = quantize(x, scale, output_zero(c, small), granularity);
  if (!small) return {y};
  c.give_small_type(small);
  return {small->is_float() ? encoded(y, *small, saturates) : saturated(y, *small)};
}

Exprs dequantize_linear(NodeContext& c) {
  const Term x = numbers_in(c, 0);
  const Term scale = squeezed_if_single(numbers_in(c, 1));
  const Term zero = c.has_input(2) ? squeezed_if_single(numbers_in(c, 2)) : x.like(0);
  return {dequantize(x, scale, zero, granularity_of(c), dtype_attribute(c, "output_dtype", scale.dtype()))};
}

Exprs dynamic_quantize_linear(NodeContext& c) {
  const Quantized y = Quantized::dynamically(c.term(0));
  return {y.codes, y.scale, y.zero};
}

/// The real numbers that input `i` stands for. The two inputs after it are its scale and its zero point.
Term real_input(NodeContext& c, size_t i) { return Quantized::of_inputs(c, i, i + 1, i + 2).real(); }

/// `y` in the dtype of input `like`, at the scale of input `i` and the zero point after it.
Exprs requantized(NodeContext& c, const Term& y, size_t i, size_t like = 0) {
  return {quantize(y, c.term(i).reshape({}), zero_point(c, i + 1, c.term(like)))};
}

Translator linear_unary(std::string_view op_type, Term (*of)(NodeContext&, const Term&)) {
  return {op_type, 1, [of](NodeContext& c) { return requantized(c, of(c, real_input(c, 0)), 3); }, kMicrosoft};
}

Translator linear_binary(std::string_view op_type, std::string_view name) {
  return {op_type, 1,
          [name](NodeContext& c) { return requantized(c, real_input(c, 0).with(name, real_input(c, 3)), 6); },
          kMicrosoft};
}

Term global_mean(NodeContext& c, const Term& x) {
  return x.reduce("mean", c.flag("channels_last") ? axes_from(1, x.rank() - 1) : axes_from(2, x.rank()));
}

Term window_mean(NodeContext& c, const Term& x) {
  return c.flag("channels_last") ? average_pool(c, x.moved(-1, 1)).moved(1, -1) : average_pool(c, x);
}

Term mean(NodeContext& c, const Term& x) {
  const auto axes = c.get<Ints>("axes", {});
  return x.reduce("mean", axes.empty() ? axes_from(0, x.rank()) : axes, c.flag("keepdims", true));
}

Term softmax(NodeContext& c, const Term& x) { return softmax_in_opset(c, x, "nn.softmax", c.get<int64_t>("opset")); }

Exprs linear_concat(NodeContext& c) {
  Exprs parts = {real_input(c, 2)};
  for (size_t i = 5; i < c.input_count(); i += 3) parts.push_back(real_input(c, i));
  return requantized(c, concatenation(c.graph(), parts, c.get<int64_t>("axis")), 0, 2);
}

Exprs linear_where(NodeContext& c) {
  const Term chosen = real_input(c, 1);
  return requantized(c, chosen.where(c.input(0), real_input(c, 4)), 7, 1);
}

}  // namespace

std::span<const Translator> quantization_translators() {
  using C = NodeContext;
  static const Translator translators[] = {
      {"QuantizeLinear", 10, quantize_linear},
      {"DequantizeLinear", 10, dequantize_linear},
      {"DynamicQuantizeLinear", 11, dynamic_quantize_linear},
      {"QuantizeLinear", 1, quantize_linear, kMicrosoft},
      {"DequantizeLinear", 1, dequantize_linear, kMicrosoft},
      linear_binary("QLinearAdd", "add"),
      linear_binary("QLinearMul", "multiply"),
      linear_unary("QLinearSigmoid", [](C&, const Term& x) { return x.op("sigmoid"); }),
      linear_unary("QLinearLeakyRelu",
                   [](C& c, const Term& x) { return x.op("nn.leakyrelu", {{"alpha", c.get("alpha", 0.01)}}); }),
      linear_unary("QLinearSoftmax", softmax),
      linear_unary("QLinearAveragePool", window_mean),
      linear_unary("QLinearGlobalAveragePool", global_mean),
      linear_unary("QLinearReduceMean", mean),
      {"QLinearConcat", 1, linear_concat, kMicrosoft},
      {"QLinearWhere", 1, linear_where, kMicrosoft},
  };
  return translators;
}

}  // namespace relaxc::onnx
