#include "ops/common.h"
#include "transform/integer_products.h"
#include "transform/passes.h"
#include "transform/quantized.h"

namespace relaxc {
namespace {

class Multiplier {
 public:
  Multiplier(const Graph& graph, const CallNode& call, DType data_dtype) : graph_(graph), call_(call), data_dtype_(data_dtype) {}

  Expr rewrite() const {
    if (!call_.is_op("matmul") && !call_.op()->is(Trait::kConvolution)) return {};
    return dtype_of(&call_) == kInt32 ? product_of_integers() : product_of_reals();
  }

 private:
  Expr product_of_integers() const {
    const CallNode* data = graph_.call(call_.args[0], "builtin.subtract_zero_point");
    const CallNode* weights = graph_.call(call_.args[1], "builtin.subtract_zero_point");
    if (!data || !weights) return {};
    return integer_product(graph_, call_, {data->args[0], data->args[1]}, {weights->args[0], weights->args[1]},
                           data_dtype_);
  }

  /// A parameter of `conversion` as it broadcasts to the codes. Null if it is for one of several blocks.
  Expr lined_up(const CallNode& conversion, size_t parameter) const {
    const Expr& values = conversion.args[parameter];
    const PrimExprs shape = known_extents(&conversion);
    if (!as_known_tensor(values) || shape.empty()) return {};
    if (known_extents(values).empty()) return values;
    const int64_t axis = converted_axis(conversion);
    if (const int64_t block = conversion.attrs["block_size"].as_int().value_or(0); block > 0)
      return shape[axis].as_int().value_or(INT64_MAX) <= block ? values : Expr();
    const PrimExprs own = replaced(PrimExprs(shape.size() - axis, 1), 0, known_extents(values)[0]);
    const auto* constant = values->as<ConstantNode>();
    return constant ? make_constant(constant->value.reshaped(constant_extents(own).value()))
                    : graph_.emit(call_op("reshape", {values, make_shape(own)}));
  }

  /// Only for weights: two activations are multiplied in floats, as attention does it.
  Expr product_of_reals() const {
    const CallNode* data = graph_.call(call_.args[0], "dequantize");
    const CallNode* weights = graph_.call(call_.args[1], "dequantize");
    if (!data || !weights || !weights->args[0]->is<ConstantNode>() || dtype_of(&call_) != kFloat32) return {};
    const Exprs own = {lined_up(*data, 1), lined_up(*data, 2), lined_up(*weights, 1), lined_up(*weights, 2)};
    if (contains(own, Expr())) return {};
    const bool is_matmul = call_.is_op("matmul");
    if (!is_same_in_sum(call_, own[0], false) || !is_same_in_sum(call_, own[2], true) || !is_sum_in_range(call_))
      return {};
    const Expr sum = integer_product(graph_, call_, {data->args[0], own[1]}, {weights->args[0], own[3]}, data_dtype_);
    if (!sum) return {};
    const auto real = [](const Expr& x) { return call_op("astype", {x}, {{"dtype", kFloat32}}); };
    const PrimExprs channels = known_extents(own[2]);
    const Expr by_channel = is_matmul || channels.empty()
                                ? own[2]
                                : call_op("reshape", {own[2], make_shape(subrange(channels, 0, channels.size() - 1))});
    return call_op("multiply", {real(sum), call_op("multiply", {real(own[0]), real(by_channel)})});
  }

  /// Whether no sum of the product of two centred bytes can leave int32.
  static bool is_sum_in_range(const CallNode& call) {
    const PrimExprs shape = known_extents(call.args[1]);
    const PrimExpr terms =
        call.is_op("matmul") ? shape[std::max<size_t>(shape.size(), 2) - 2] : product(subrange(shape, 1));
    return terms.as_int().value_or(INT64_MAX) <= INT32_MAX / (UINT8_MAX * UINT8_MAX);
  }

  const Graph& graph_;
  const CallNode& call_;
  DType data_dtype_;
};

}  // namespace

Module use_integer_products(const Module& module, const Target& target) {
  return rewrite_graphs(module, [&](const Graph& graph, const Expr& value) {
    const auto& call = value->to<CallNode>();
    return call.op() && as_known_tensor(value) ? Multiplier(graph, call, data_dtype_for(target)).rewrite() : Expr();
  });
}

}  // namespace relaxc
