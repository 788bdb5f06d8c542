#include <cmath>
#include <numbers>

#include "ops/registry.h"
#include "support/containers.h"
#include "transform/graph_pattern.h"
#include "transform/passes.h"

namespace relaxc {
namespace {

using P = GraphPattern;

/// `number` times all of `factors`, however they were grouped.
struct Product {
  double number = 1;
  Exprs factors;
};

class GeluMatcher {
 public:
  GeluMatcher(const Graph& graph, const TensorType& result)
      : graph_(graph),
        rank_(result.rank),
        tolerance_(result.dtype == kFloat32 ? 1e-6 : (result.dtype == kFloat16 ? 0x1p-11 : 0x1p-8)) {}

  /// `x * (1 + f(x)) / 2`.
  Expr match(const Expr& value) const {
    const CallNode* outer = graph_.call(value, "multiply");
    for (const Expr& x : outer ? candidates(value) : Exprs()) {
      Product whole = product_of(value, x);
      if (!is(whole, 0.5, 2) || std::erase(whole.factors, x) != 1) continue;
      const P f = P::anything();
      const Expr gelu = Captures::find(graph_, 1 + f, whole.factors[0],
                                       [&](const Captures& found) { return match_inner(found[f], x); });
      if (gelu) return gelu;
    }
    return {};
  }

 private:
  /// Whether `product` is `wanted` times `count` factors, as nearly as constants of this dtype can say.
  bool is(const Product& product, double wanted, size_t count) const {
    return product.factors.size() == count && std::abs(product.number / wanted - 1) < tolerance_;
  }

  /// The operands near the top of a product, one of which is `x` if it is a GELU.
  Exprs candidates(const Expr& value) const {
    Exprs found = graph_.call(value, "multiply")->args;
    for (const Expr& operand : Exprs(found)) {
      if (const CallNode* inner = graph_.call(operand, "multiply")) append(found, inner->args);
    }
    return found;
  }

  Expr match_inner(const Expr& f, const Expr& x) const {
    if (const CallNode* erf = graph_.call(f, "erf")) {
      const Product argument = product_of(erf->args[0], x);
      return is(argument, 1 / std::numbers::sqrt2, 1) && argument.factors[0] == x ? call_op("nn.gelu", {x}) : Expr();
    }
    const CallNode* tanh = graph_.call(f, "tanh");
    const Product argument = tanh ? product_of(tanh->args[0], x) : Product();
    if (!is(argument, std::numbers::sqrt2 * std::numbers::inv_sqrtpi, 1)) return {};
    const P linear = P::anything();
    const P rest = P::anything();
    return Captures::find(graph_, linear + rest, argument.factors[0], [&](const Captures& found) {
      const Product cubic = product_of(found[rest], x);
      const bool fits = found[linear] == x && is(cubic, 0.044715, 3) && cubic.factors == Exprs(3, x);
      return fits ? call_op("nn.gelu_tanh", {x}) : Expr();
    });
  }

  /// Does not look inside `x`.
  Product product_of(const Expr& expr, const Expr& x) const {
    constexpr int kDeepest = 4;
    Product product;
    const auto gather = [&](const auto& self, const Expr& e, int depth) -> void {
      const auto call = [&](std::string_view name) {
        return e == x || depth == kDeepest ? nullptr : graph_.call(e, name);
      };
      if (const std::optional<double> number = as_scalar(e, rank_)) {
        product.number *= *number;
      } else if (const CallNode* pair = call("multiply")) {
        for (const Expr& operand : pair->args) self(self, operand, depth + 1);
      } else if (const CallNode* quotient = call("divide"); quotient && as_scalar(quotient->args[1], rank_)) {
        product.number /= as_scalar(quotient->args[1], rank_).value_or(1);
        self(self, quotient->args[0], depth + 1);
      } else if (const CallNode* power = call("power"); power && as_scalar(power->args[1], rank_) == 3) {
        append(product.factors, Exprs(3, power->args[0]));
      } else {
        product.factors.push_back(e);
      }
    };
    gather(gather, expr, 0);
    return product;
  }

  const Graph& graph_;
  int rank_;
  double tolerance_;
};

}  // namespace

Module recognize_gelu(const Module& module) {
  return rewrite_graphs(module, [](const Graph& graph, const Expr& value) -> Expr {
    const TensorType* result = as_known_tensor(value);
    // In float64, constants that were rounded to float32 would make a difference.
    const Expr gelu = result && result->dtype.is_float() && result->dtype != kFloat64
                          ? GeluMatcher(graph, *result).match(value)
                          : Expr();
    return gelu && structural_equal(gelu->to<CallNode>().args[0]->type, value->type) ? gelu : Expr();
  });
}

}  // namespace relaxc
