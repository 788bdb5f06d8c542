#include <cmath>

#include "arith/analyzer.h"
#include "ops/registry.h"
#include "support/containers.h"
#include "transform/graph_rewriter.h"
#include "transform/passes.h"

namespace relaxc {
namespace {

/// Batch, head, position, feature.
constexpr int kRank = 4;

/// `expr` without the constant factors around it, which are multiplied into `scale`.
Expr unscaled(const Graph& graph, const Expr& expr, double& scale) {
  const auto absorb = [&](const Expr& inner, const Expr& number, bool divides) -> Expr {
    const double factor = as_scalar(number, kRank).value_or(0);
    if (!std::isnormal(factor)) return {};
    scale = divides ? scale / factor : scale * factor;
    return unscaled(graph, inner, scale);
  };
  Expr inner;
  if (const CallNode* quotient = graph.sole_use(expr, "divide"))
    inner = absorb(quotient->args[0], quotient->args[1], true);
  if (graph.sole_use(expr, "multiply")) {
    inner = graph.either_order(expr, "multiply", [&](const Expr& a, const Expr& b) { return absorb(a, b, false); });
  }
  return inner ? inner : expr;
}

const CallNode* plain_matmul(const CallNode* call) {
  return call && *call->attrs["out_dtype"].as<DType>() == kVoid ? call : nullptr;
}

Expr permuted(const Expr& x, const Ints& axes) { return call_op("permute_dims", {x}, {{"axes", axes}}); }

/// The attention of `scores + bias` over `v`; `bias` may be null.
Expr attend(const Graph& graph, const Expr& scores, Expr bias, const Expr& v) {
  double scale = 1;
  const CallNode* product = plain_matmul(graph.sole_use(unscaled(graph, scores, scale), "matmul"));
  if (!product) return {};
  const Expr q = unscaled(graph, product->args[0], scale);
  const Expr k = unscaled(graph, product->args[1], scale);
  const auto shape_of = [](const Expr& x) {
    return as_known_tensor(x) ? extents_of(x->type).value_or(PrimExprs()) : PrimExprs();
  };
  const PrimExprs qs = shape_of(q);
  const PrimExprs ks = shape_of(k);
  const PrimExprs vs = shape_of(v);
  Analyzer analyzer;
  const bool fits = qs.size() == kRank && ks.size() == kRank && vs.size() == kRank &&
                    analyzer.can_prove_equal(ks, {qs[0], qs[1], qs[3], vs[2]}) &&
                    analyzer.can_prove_equal(vs, {qs[0], qs[1], vs[2], vs[3]});
  if (!fits) return {};

  Exprs args = {permuted(q, {0, 2, 1, 3}), permuted(k, {0, 3, 1, 2}), permuted(v, {0, 2, 1, 3})};
  if (bias) {
    PrimExprs shape = shape_of(bias);
    if (!as_known_tensor(bias) || shape.size() > kRank) return {};
    if (shape.size() < kRank) {
      shape.insert(shape.begin(), kRank - shape.size(), 1);
      bias = call_op("reshape", {bias, make_shape(shape)});
    }
    const PrimExprs full = {qs[0], qs[1], qs[2], vs[2]};
    for (int i = 0; i < kRank; ++i) {
      if (!shape[i].is_int(1) && !analyzer.can_prove_equal(shape[i], full[i])) return {};
    }
    args.push_back(bias);
  }
  return permuted(call_op("nn.attention", std::move(args), {{"scale", scale}}), {0, 2, 1, 3});
}

Expr recognize(const Graph& graph, const Expr& value) {
  const CallNode* mix = plain_matmul(graph.call(value, "matmul"));
  const CallNode* softmax = mix ? graph.sole_use(mix->args[0], "nn.softmax") : nullptr;
  if (!softmax || (softmax->attrs["axis"].as_int().value_or(0) + kRank) % kRank != kRank - 1) return {};
  const Expr& logits = softmax->args[0];
  if (!graph.sole_use(logits, "add")) return attend(graph, logits, {}, mix->args[1]);
  return graph.either_order(
      logits, "add", [&](const Expr& scores, const Expr& bias) { return attend(graph, scores, bias, mix->args[1]); });
}

}  // namespace

Module recognize_attention(const Module& module) { return rewrite_graphs(module, recognize); }

}  // namespace relaxc
