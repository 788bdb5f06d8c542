// A quantised model is written in floats, between `dequantize` and `quantize`. Each `dequantize` is moved down past
// what only moves elements, until it meets arithmetic, or a `quantize` that undoes it.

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

class Sinker {
 public:
  Sinker(const Graph& graph, const CallNode& call, DType data_dtype)
      : graph_(graph), call_(call), data_dtype_(data_dtype) {}

  Expr rewrite() const {
    if (call_.is_op("quantize")) return quantization();
    if (call_.is_op("dequantize")) return dequantization();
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
      attrs.set("axis", index_of(permutation_of(call_), converted_axis(*source)));
    }
    Exprs args = call_.args;
    args[0] = source->args[0];
    return call_op("dequantize", {with_operands(call_, args), source->args[1], source->args[2]}, attrs);
  }

  Expr dequantization() const {
    const Expr source = is_in_bytes({call_.args[0], call_.args[2]}) ? unflipped(graph_, call_.args[0]) : Expr();
    return source ? with_operands(call_, {source, call_.args[1], flipped(graph_, call_.args[2])}) : Expr();
  }

  /// Whether `x` has lately been computed from codes, so that it is rounded already.
  bool comes_from_codes(const Expr& x, int depth) const {
    const Expr value = graph_.value(x);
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

  const Graph& graph_;
  const CallNode& call_;
  DType data_dtype_;
};

}  // namespace

Module sink_dequantize(const Module& module, const Target& target) {
  return rewrite_graphs(module, [&](const Graph& graph, const Expr& value) {
    const auto& call = value->to<CallNode>();
    return call.op() && as_known_tensor(value) ? Sinker(graph, call, data_dtype_for(target)).rewrite() : Expr();
  });
}

}  // namespace relaxc
