#include "transform/quantized.h"

#include "ops/layout.h"

namespace relaxc {
namespace {

bool is_conversion(const CallNode& call) { return call.is_op("astype") || call.is_op("builtin.change_precision"); }

}  // namespace

bool decodes_weights(const CallNode& call) {
  const auto* constant = call.args.empty() ? nullptr : call.args[0]->as<ConstantNode>();
  if (!constant || constant->value.dtype.is_bool() || constant->value.dtype.bits > 16) return false;
  const Tensor& weights = constant->value;
  if (call.is_op("dequantize") || call.is_op("builtin.subtract_zero_point")) return weights.shape.size() >= 2;
  const bool widens = call.is_op("unpack_bits") || (is_conversion(call) && dtype_of(&call).bits > weights.dtype.bits);
  return widens && weights.size() > kFewWeights;
}

const CallNode* as_float_widening(const Graph& graph, const Expr& expr) {
  const CallNode* cast = graph.call(expr, "astype");
  if (!cast) cast = graph.call(expr, "builtin.change_precision");
  const DType from = cast ? dtype_of(cast->args[0]) : kVoid;
  return from.is_float() && from.bits == 16 && dtype_of(expr) == kFloat32 ? cast : nullptr;
}

int64_t converted_axis(const CallNode& conversion) {
  const int64_t axis = conversion.attrs["axis"].as_int().value_or(0);
  return axis < 0 ? axis + conversion.type->to<TensorType>().rank : axis;
}

DType data_dtype_for(const Target& target) {
  return target.dot_unit(kInt8, kInt8) && !target.dot_unit(kUInt8, kInt8) ? kInt8 : kUInt8;
}

bool is_plain_convolution(const CallNode& call) {
  if (!call.op() || !call.op()->is(Trait::kConvolution) || call.attrs.contains("output_padding")) return false;
  const int dimensions = static_cast<int>(AttrTraits<Ints>::read(call.attrs["strides"]).size());
  const auto has = [&](std::string_view layout, std::string_view leading) {
    return structural_equal(call.attrs[layout], AttrValue(logical_axes(leading, dimensions)));
  };
  return has("data_layout", "NC") && has("out_layout", "NC") && has("kernel_layout", "OI");
}

}  // namespace relaxc
