// A quantised model is written in floats, between `dequantize` and `quantize`. Each `dequantize` is moved down past
// what only moves elements, until it meets a product, which then takes the codes, or a `quantize` that undoes it.

#include <cmath>

#include "ops/common.h"
#include "transform/integer_products.h"
#include "transform/passes.h"
#include "transform/quantized.h"

namespace relaxc {
namespace {

/// Each element of their result is an element of their first argument, whatever its value.
constexpr std::string_view kMovers[] = {"broadcast_to",     "expand_dims",  "flatten", "flip",
                                        "nn.pixel_shuffle", "permute_dims", "repeat",  "reshape",
                                        "strided_slice",    "squeeze",      "take",    "tile"};

bool is_per_tensor(const CallNode& conversion) {
  return as_known_tensor(conversion.args[1]) && as_known_tensor(conversion.args[2]) &&
         known_extents(conversion.args[1]).empty() && known_extents(conversion.args[2]).empty();
}

/// The scale of a conversion, if it is one constant that is positive and not extreme.
std::optional<double> plain_scale(const CallNode& conversion) {
  constexpr double kExtreme = 1e30;
  const double scale = as_scalar(conversion.args[1], 0).value_or(0);
  return scale > 1 / kExtreme && scale < kExtreme ? std::optional(scale) : std::nullopt;
}

Expr with_operands(const CallNode& call, Exprs args) { return call_op(call.op()->name, std::move(args), call.attrs); }

class Rewriter {
 public:
  Rewriter(const Graph& graph, const CallNode& call, DType data_dtype)
      : graph_(graph), call_(call), data_dtype_(data_dtype) {}

  Expr rewrite() const {
    if (call_.is_op("quantize")) return quantization();
    if (call_.is_op("dequantize")) return dequantization();
    if (call_.is_op("matmul") || call_.op()->is(Trait::kConvolution))
      return dtype_of(&call_) == kInt32 ? product_of_integers() : product_of_reals();
    return call_.args.empty() ? Expr() : movement();
  }

 private:
  Expr movement() const {
    const std::string_view name = call_.op()->name;
    const CallNode* source = graph_.call(call_.args[0], "dequantize");
    if (!source || !as_known_tensor(source->args[0])) return {};
    const bool keeps_order = name.starts_with("nn.max_pool") && plain_scale(*source);
    const bool picks =
        name.starts_with("image.resize") && structural_equal(call_.attrs["method"], AttrValue("nearest_neighbor")) &&
        !structural_equal(call_.attrs["coordinate_transformation_mode"], AttrValue("tf_crop_and_resize")) &&
        structural_equal(call_.attrs["out_dtype"], AttrValue(kVoid));
    if (!contains(kMovers, name) && !keeps_order && !picks) return {};
    Attrs attrs = source->attrs;
    attrs.set("axis", -1);
    if (!is_per_tensor(*source)) {
      if (name != "permute_dims" || attrs["block_size"].as_int() != 0) return {};
      attrs.set("axis", index_of(permutation_of(call_), axis_of(*source)));
    }
    Exprs args = call_.args;
    args[0] = source->args[0];
    return call_op("dequantize", {with_operands(call_, args), source->args[1], source->args[2]}, attrs);
  }

  static int64_t axis_of(const CallNode& conversion) {
    const int64_t axis = conversion.attrs["axis"].as_int().value_or(0);
    return axis < 0 ? axis + conversion.type->to<TensorType>().rank : axis;
  }

  Expr dequantization() const {
    const Expr source = is_in_bytes({call_.args[0], call_.args[2]}) ? unflipped(graph_, call_.args[0]) : Expr();
    return source ? with_operands(call_, {source, call_.args[1], flipped(graph_, call_.args[2])}) : Expr();
  }

  /// Whether `x` has lately been computed from codes, so that it is rounded already.
  bool comes_from_codes(const Expr& x, int depth) const {
    const Expr value = x->is<VarNode>() ? graph_.builder().value_of(x) : x;
    if (!value || depth == 0) return false;
    const auto further = [&](const Expr& operand) { return comes_from_codes(operand, depth - 1); };
    if (const auto* tuple = value->as<TupleNode>()) return std::ranges::any_of(tuple->fields, further);
    const auto* call = value->as<CallNode>();
    if (!call || !call->op()) return false;
    const bool multiplies = call->is_op("matmul") || call->op()->is(Trait::kConvolution);
    return (multiplies && dtype_of(value) == kInt32) ||
           (call->is_op("dequantize") && !call->args[0]->is<ConstantNode>()) ||
           std::ranges::any_of(call->args, further);
  }

  Expr quantization() const {
    constexpr int kLately = 8;
    const std::optional<double> scale = plain_scale(call_);
    const std::optional<double> zero = as_scalar(call_.args[2], 0);
    if (!scale || !zero || !is_in_bytes({&call_, call_.args[2]}) || dtype_of(call_.args[0]) != kFloat32) return {};
    const CallNode* source = graph_.call(call_.args[0], "dequantize");
    if (source && plain_scale(*source) == scale && is_in_bytes({source->args[0], source->args[2]})) {
      const Centered same = with_dtype(graph_, {source->args[0], source->args[2]}, dtype_of(&call_));
      if (as_scalar(same.zero, 0) == zero) return same.codes;
    }
    Exprs args = call_.args;
    // A division would take as long as a short sum does.
    if (scale != 1 && dtype_of(args[1]) == kFloat32 && comes_from_codes(args[0], kLately)) {
      args[0] = call_op("multiply", {args[0], scalar_constant(kFloat32, 1 / *scale)});
      args[1] = scalar_constant(kFloat32, 1.0);
    }
    if (dtype_of(&call_) == data_dtype_) return args == call_.args ? Expr() : with_operands(call_, args);
    // Those that read the codes undo this, and find them as products want them.
    Attrs attrs = call_.attrs;
    attrs.set("out_dtype", data_dtype_);
    return flipped(graph_, graph_.emit(call_op("quantize", {args[0], args[1], flipped(graph_, args[2])}, attrs)));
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
    const int64_t axis = axis_of(conversion);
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
  const DType data_dtype = target.dot_unit(kInt8, kInt8) && !target.dot_unit(kUInt8, kInt8) ? kInt8 : kUInt8;
  return rewrite_graphs(module, [&](const Graph& graph, const Expr& value) {
    const auto& call = value->to<CallNode>();
    return call.op() && as_known_tensor(value) ? Rewriter(graph, call, data_dtype).rewrite() : Expr();
  });
}

}  // namespace relaxc
