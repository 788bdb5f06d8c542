#include <numeric>

#include "arith/analyzer.h"
#include "ir/op.h"
#include "ops/registry.h"
#include "transform/graph_rewriter.h"
#include "transform/passes.h"

namespace relaxc {
namespace {

/// Matches the parts of a norm over the last axes of a tensor, as many as its scale has.
class NormMatcher {
 public:
  NormMatcher(const Graph& graph, const TensorType& result, const Expr& scale) : graph_(graph), result_(result) {
    const TensorType* type = as_known_tensor(scale);
    if (!type || type->rank < 1 || type->rank > result.rank) return;
    axes.resize(type->rank);
    std::iota(axes.begin(), axes.end(), result.rank - type->rank);
    if (!is_per_feature(scale)) axes.clear();
  }

  bool is_per_feature(const Expr& expr) const {
    const PrimExprs shape = extents_of(&result_).value_or(PrimExprs());
    return has_shape(expr, {shape.end() - std::ssize(axes), shape.end()});
  }

  /// The `x` of `x / sqrt(mean(x * x) + epsilon)`.
  Expr divided_by_rms(const Expr& expr) {
    if (axes.empty()) return {};
    const auto with_root = [&](const Expr& x, const Expr& root, std::string_view name) -> Expr {
      const CallNode* call = graph_.call(root, name);
      const bool is_whole = has_shape(x, extents_of(&result_).value_or(PrimExprs()));
      return call && is_whole && mean_square_of(call->args[0]) == x ? x : Expr();
    };
    if (const CallNode* quotient = graph_.call(expr, "divide"))
      return with_root(quotient->args[0], quotient->args[1], "sqrt");
    return graph_.either_order(expr, "multiply", [&](const Expr& x, const Expr& root) {
      const CallNode* inverse = graph_.call(root, "divide");
      return inverse && as_scalar(inverse->args[0], result_.rank) == 1 ? with_root(x, inverse->args[1], "sqrt")
                                                                       : with_root(x, root, "rsqrt");
    });
  }

  /// The `x` of `x - mean(x)`.
  Expr centred(const Expr& expr) const {
    const CallNode* difference = graph_.call(expr, "subtract");
    return difference && mean_of(difference->args[1]) == difference->args[0] ? difference->args[0] : Expr();
  }

  Ints axes;
  double epsilon = 0;

 private:
  static bool has_shape(const Expr& expr, const PrimExprs& shape) {
    const TensorType* type = as_known_tensor(expr);
    return type && type->shape && Analyzer().can_prove_equal(*type->shape, shape);
  }

  Expr mean_of(const Expr& expr) const {
    const CallNode* mean = graph_.call(expr, "mean");
    if (!mean || !mean->attrs.flag("keepdims") || mean->attrs["axis"].is_none()) return {};
    Ints reduced = AttrTraits<Ints>::read(mean->attrs["axis"]);
    for (int64_t& axis : reduced) axis += axis < 0 ? result_.rank : 0;
    return std::ranges::is_permutation(reduced, axes) ? mean->args[0] : Expr();
  }

  /// The `x` of `mean(x * x) + epsilon`.
  Expr mean_square_of(const Expr& expr) {
    return graph_.either_order(expr, "add", [&](const Expr& mean, const Expr& small) -> Expr {
      const std::optional<double> number = as_scalar(small, result_.rank);
      const Expr square = number ? mean_of(mean) : Expr();
      epsilon = number.value_or(0);
      if (const CallNode* call = graph_.call(square, "square")) return call->args[0];
      if (const CallNode* call = graph_.call(square, "power"); call && as_scalar(call->args[1], result_.rank) == 2)
        return call->args[0];
      const CallNode* call = graph_.call(square, "multiply");
      return call && call->args[0] == call->args[1] ? call->args[0] : Expr();
    });
  }

  const Graph& graph_;
  const TensorType& result_;
};

Expr recognize_layer_norm(const Graph& graph, const Expr& value) {
  const TensorType* result = as_known_tensor(value);
  if (!result || !result->dtype.is_float()) return {};
  return graph.either_order(value, "add", [&](const Expr& scaled, const Expr& beta) {
    return graph.either_order(scaled, "multiply", [&](const Expr& unit, const Expr& gamma) -> Expr {
      NormMatcher norm(graph, *result, gamma);
      const Expr x = norm.centred(norm.divided_by_rms(unit));
      if (!x || !norm.is_per_feature(beta)) return {};
      return call_op("nn.layer_norm", {x, gamma, beta}, {{"axes", norm.axes}, {"epsilon", norm.epsilon}});
    });
  });
}

Expr recognize_rms_norm(const Graph& graph, const Expr& value) {
  const TensorType* result = as_known_tensor(value);
  if (!result || !result->dtype.is_float()) return {};
  return graph.either_order(value, "multiply", [&](const Expr& unit, const Expr& weight) {
    NormMatcher norm(graph, *result, weight);
    const Expr x = norm.divided_by_rms(unit);
    return x ? call_op("nn.rms_norm", {x, weight}, {{"axes", norm.axes}, {"epsilon", norm.epsilon}}) : Expr();
  });
}

/// `y - log(sum(exp(y)))` for `y = x - max(x)`. As written, it loses the logarithm of a sum that rounds to 1.
Expr recognize_log_softmax(const Graph& graph, const Expr& value) {
  const auto operand = [&](const Expr& expr, std::string_view name, size_t i = 0) {
    const CallNode* call = graph.call(expr, name);
    return call ? call->args[i] : Expr();
  };
  const Expr shifted = operand(value, "subtract");
  const CallNode* sum = graph.call(operand(operand(value, "subtract", 1), "log"), "sum");
  const CallNode* peak = graph.call(operand(shifted, "subtract", 1), "max");
  if (!sum || !peak || operand(sum->args[0], "exp") != shifted || peak->args[0] != operand(shifted, "subtract"))
    return {};
  const auto kept_axes = [](const CallNode& call) {
    return call.attrs.flag("keepdims") && !call.attrs["axis"].is_none() ? AttrTraits<Ints>::read(call.attrs["axis"])
                                                                        : Ints();
  };
  const Ints axes = kept_axes(*sum);
  if (axes.size() != 1 || axes != kept_axes(*peak)) return {};
  return call_op("nn.log_softmax", {peak->args[0]}, {{"axis", axes[0]}});
}

Expr recognize_outer_norm(const Graph& graph, const Expr& value) {
  const Expr layer_norm = recognize_layer_norm(graph, value);
  return layer_norm ? layer_norm : recognize_log_softmax(graph, value);
}

}  // namespace

Module recognize_norms(const Module& module) {
  // Layer norm first, since it contains an RMS norm.
  return rewrite_graphs(rewrite_graphs(module, recognize_outer_norm), recognize_rms_norm);
}

}  // namespace relaxc
