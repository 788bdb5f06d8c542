#include "ops/common.h"
#include "transform/integer_products.h"
#include "transform/passes.h"
#include "transform/quantized.h"

namespace relaxc {
namespace {

/// A constant of rank 0 as a vector, which a kernel takes as an argument and not into its code.
Expr as_argument(const Expr& constant) { return make_constant(constant->to<ConstantNode>().value.reshaped({1})); }

class Multiplier {
 public:
  Multiplier(const Graph& graph, const CallNode& call, DType data_dtype)
      : graph_(graph), call_(call), data_dtype_(data_dtype) {}

  Expr rewrite() const {
    if (call_.is_op("quantize") || call_.is_op("dequantize")) return with_arguments();
    if (!call_.is_op("matmul") && !call_.op()->is(Trait::kConvolution)) return {};
    return dtype_of(&call_) == kInt32 ? product_of_integers() : product_of_reals();
  }

 private:
  /// `x` times a positive number, if the scales and biases from which it is made can take that in. Otherwise null.
  Expr scaled(const Expr& x, const Expr& factor) const {
    const auto times = [&](const Expr& y) { return call_op("multiply", {y, factor}); };
    if (x->is<ConstantNode>()) return times(x);
    if (const CallNode* real = graph_.call(x, "dequantize"); real && dtype_of(real->args[1]) == dtype_of(factor))
      return call_op("dequantize", {real->args[0], times(real->args[1]), real->args[2]}, real->attrs);
    if (const CallNode* product = graph_.sole_use(x, "multiply")) {
      const CallNode* sum = graph_.call(product->args[0], "astype");
      return sum && dtype_of(sum->args[0]) == kInt32 ? call_op("multiply", {product->args[0], times(product->args[1])})
                                                     : Expr();
    }
    const CallNode* inner = graph_.sole_use(x, "add");
    if (!inner) inner = graph_.sole_use(x, "nn.relu");
    const Exprs parts = inner ? mapped(inner->args, [&](const Expr& part) { return scaled(part, factor); }) : Exprs(1);
    return contains(parts, Expr()) ? Expr() : call_op(inner->op()->name, parts);
  }

  /// A scale of 1 and a zero point of 0 are better known, since they then cost nothing.
  Expr with_arguments() const {
    if (call_.args[0]->is<ConstantNode>() || known_extents(&call_).empty()) return {};
    Exprs args = call_.args;
    const CallNode* steps = call_.is_op("quantize") ? graph_.sole_use(args[0], "multiply") : nullptr;
    if (steps && as_scalar(steps->args[1], 0) > 0 && as_scalar(args[1], 0) == 1) {
      if (const Expr absorbed = scaled(steps->args[0], steps->args[1])) args[0] = absorbed;
    }
    if (as_scalar(args[1], 0).value_or(1) != 1) args[1] = as_argument(args[1]);
    if (as_scalar(args[2], 0).value_or(0) != 0) args[2] = as_argument(args[2]);
    return args == call_.args ? Expr() : call_op(call_.op()->name, args, call_.attrs);
  }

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
    if (!data || !weights || dtype_of(&call_) != kFloat32) return {};
    if (!weights->args[0]->is<ConstantNode>() && !data->args[0]->is<ConstantNode>()) return {};
    const Exprs own = {lined_up(*data, 1), lined_up(*data, 2), lined_up(*weights, 1), lined_up(*weights, 2)};
    if (contains(own, Expr())) return {};
    const bool is_matmul = call_.is_op("matmul");
    if (!is_same_in_sum(call_, own[0], false) || !is_same_in_sum(call_, own[2], true) || !is_sum_in_range(call_))
      return {};
    const Expr sum = integer_product(graph_, call_, {data->args[0], own[1]}, {weights->args[0], own[3]}, data_dtype_);
    if (!sum) return {};
    const auto real = [](const Expr& x) { return call_op("astype", {x}, {{"dtype", kFloat32}}); };
    // One scale for all the channels is repeated, so that it too is an argument.
    const PrimExprs kernel = known_extents(weights);
    PrimExprs channels(is_matmul ? 1 : kernel.size() - 1, 1);
    channels[0] = is_matmul ? kernel.back() : kernel[0];
    const bool repeats = product(known_extents(own[2])).is_int(1) && channels[0].as_int();
    const Expr by_channel =
        repeats ? call_op("broadcast_to", {call_op("reshape", {own[2], make_shape({})}), make_shape(channels)})
                : (is_matmul || known_extents(own[2]).empty() ? own[2]
                                                              : call_op("reshape", {own[2], make_shape(channels)}));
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
