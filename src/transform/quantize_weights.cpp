// Rounds a float model's weights, and writes what is left as a quantised model would have it. The passes after this one
// do the rest, as they do for a model that came quantised.

#include <numeric>

#include "ops/common.h"
#include "support/codes.h"
#include "transform/graph_rewriter.h"
#include "transform/passes.h"
#include "transform/quantized.h"
#include "transform/rounding.h"

namespace relaxc {
namespace {

/// Quantising an activation has to be paid for by this many products with it, and scaling a sum by this many terms.
constexpr int64_t kFewestProducts = 32;
/// An image is read three times to quantise it.
constexpr int64_t kFewestProductsWithPixel = 128;

/// The weights that `expr` is, or is a widening of, if there are enough of them to narrow. Otherwise null.
const Tensor* weights_of(const Graph& graph, const Expr& expr) {
  const CallNode* widening = as_float_widening(graph, expr);
  const auto* constant = (widening ? widening->args[0] : expr)->as<ConstantNode>();
  const bool suits = constant && accumulator_dtype(dtype_of(expr)) == kFloat32 && constant->value.shape.size() >= 2 &&
                     constant->value.size() > kFewWeights;
  return suits ? &constant->value : nullptr;
}

class Quantizer {
 public:
  explicit Quantizer(Quantization quantization) : quantization_(quantization) {}

  Expr rewrite(const Graph& graph, const CallNode& call) {
    const bool is_table = call.is_op("take") && call.attrs["axis"].as_int() == 0;
    const bool is_convolution = call.op() && call.op()->is(Trait::kConvolution);
    if (!is_table && !is_convolution && !call.is_op("matmul")) return {};
    const size_t position = is_table ? 0 : 1;
    // Folding leaves the transposition of a widening, so as to keep the weights narrow.
    const CallNode* turn = call.is_op("matmul") ? graph.call(call.args[1], "permute_dims") : nullptr;
    if (turn && permutation_of(*turn) != Ints{1, 0}) return {};
    const Tensor* weights = weights_of(graph, turn ? turn->args[0] : call.args[position]);
    const TensorType* data = as_known_tensor(call.args[0]);
    if (!weights || !data || (!is_table && data->dtype != kFloat32)) return {};
    Exprs args = call.args;
    if (quantization_ == Quantization::kFloat16) {
      args[position] = halved(*weights);
      if (turn && args[position]) args[position] = call_op("permute_dims", {args[position]});
    } else if (is_convolution) {
      args = convolution(graph, call, *weights);
    } else if (weights->shape.size() != 2) {
      return {};
    } else if (is_table) {
      args[0] = coded({*weights, false}, has_blocks(weights->shape[1]));
    } else {
      args = product(graph, call.args[0], {*weights, !turn});
    }
    if (args.empty() || !args[position]) return {};
    const Expr result = graph.emit(call_op(call.op()->name, args, call.attrs));
    return dtype_of(result) == dtype_of(&call) ? result : call_op("astype", {result}, {{"dtype", dtype_of(&call)}});
  }

 private:
  bool has_blocks(int64_t depth) const { return quantization_ != Quantization::kInt8 && depth % kRoundedBlock == 0; }

  /// Weights that are used twice are narrowed once.
  Expr once(const Tensor& weights, bool is_transposed, FunctionRef<Expr()> narrow) {
    for (const Narrowed& known : narrowed_) {
      if (known.weights.bytes.data() == weights.bytes.data() && known.weights.shape == weights.shape &&
          known.is_transposed == is_transposed)
        return known.expr;
    }
    return narrowed_.emplace_back(Narrowed{weights, is_transposed, narrow()}).expr;
  }

  Expr halved(const Tensor& weights) {
    if (weights.dtype != kFloat32) return {};
    return once(weights, false, [&] { return in_halves(weights); });
  }

  Expr coded(const Channels& channels, bool in_blocks) {
    return once(channels.weights, channels.is_transposed, [&] {
      return in_blocks ? in_scaled_blocks(channels, quantization_ == Quantization::kQ4 ? 4 : 8)
                       : in_scaled_channels(channels);
    });
  }

  Exprs product(const Graph& graph, const Expr& x, const Channels& channels) {
    const bool in_blocks = has_blocks(channels.depth);
    const Expr right =
        std::min(channels.count, channels.depth) >= kFewestProducts ? coded(channels, in_blocks) : Expr();
    if (!right) return {};
    const Expr parts = graph.emit(in_blocks ? call_op("builtin.quantize_blocks", {x}, {{"block_size", kRoundedBlock}})
                                            : call_op("builtin.quantize_rows", {x}));
    const Exprs left = {make_tuple_item(parts, 0), make_tuple_item(parts, 1),
                        in_blocks ? scalar_constant(kInt8, 0.0) : make_tuple_item(parts, 2)};
    return {call_op("dequantize", left, {{"block_size", in_blocks ? kRoundedBlock : channels.depth}}),
            call_op("permute_dims", {right})};
  }

  /// Each image of the batch gets a scale and a zero point.
  Exprs convolution(const Graph& graph, const CallNode& call, const Tensor& weights) {
    const int64_t inputs = weights.shape[1];
    const bool pays = inputs >= kFewestProducts && weights.size() / inputs >= kFewestProductsWithPixel;
    if (!pays || !is_plain_convolution(call) || call.attrs["groups"].as_int() != 1) return {};
    const Expr right = coded({weights, false}, false);
    if (!right) return {};
    const Expr& x = call.args[0];
    Ints image(weights.shape.size() - 1);
    std::iota(image.begin(), image.end(), 1);
    const auto op = [&](std::string_view name, Exprs args, Attrs attrs = {}) {
      return graph.emit(call_op(name, std::move(args), std::move(attrs)));
    };
    const Expr none = scalar_constant(kFloat32, 0.0);
    const Expr below = op("negative", {op("minimum", {op("min", {x}, {{"axis", image}}), none})});
    const Expr range = op("add", {op("maximum", {op("max", {x}, {{"axis", image}}), none}), below});
    const Expr scale = op("maximum", {op("divide", {range, scalar_constant(kFloat32, 255.0)}),
                                      scalar_constant(kFloat32, double{std::numeric_limits<float>::min()})});
    const Expr zero = op("astype", {op("round", {op("divide", {below, scale})})}, {{"dtype", kUInt8}});
    const Expr codes = op("quantize", {x, scale, zero}, {{"axis", 0}, {"out_dtype", kUInt8}});
    return {call_op("dequantize", {codes, scale, zero}, {{"axis", 0}}), right};
  }

  struct Narrowed {
    Tensor weights;
    bool is_transposed;
    Expr expr;
  };

  Quantization quantization_;
  std::vector<Narrowed> narrowed_;
};

}  // namespace

Quantization quantization_named(std::string_view name) {
  static const std::vector<std::string> names = {"float16", "int8", "q8", "q4"};
  if (contains(names, name)) return static_cast<Quantization>(index_of(names, name) + 1);
  throw Error(codes::kInvalidArgument, {}, "there is no quantisation `{}`", name)
      .help("the choices are: {}", join(names));
}

Module quantize_weights(const Module& module, Quantization quantization) {
  if (quantization == Quantization::kNone) return module;
  Quantizer quantizer(quantization);
  return rewrite_graphs(
      module, [&](const Graph& graph, const Expr& value) { return quantizer.rewrite(graph, value->to<CallNode>()); });
}

}  // namespace relaxc
