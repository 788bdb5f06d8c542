#include <cmath>

#include "arith/analyzer.h"
#include "arith/build.h"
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

/// What `x` repeats each head of, for several heads of queries to share it. Null if it is not made so.
Expr unrepeated(const Graph& graph, const Expr& x) {
  if (const CallNode* repeat = graph.call(x, "repeat"))
    return repeat->attrs["axis"].as_int() == 1 ? repeat->args[0] : Expr();
  const CallNode* merge = graph.call(x, "reshape");
  const CallNode* spread = merge ? graph.call(merge->args[0], "broadcast_to") : nullptr;
  if (!spread) return {};
  const CallNode* lift = graph.call(spread->args[0], "expand_dims");
  if (!lift) lift = graph.call(spread->args[0], "reshape");
  const PrimExprs from = lift ? known_extents(lift->args[0]) : PrimExprs();
  const PrimExprs all = known_extents(spread);
  if (from.size() != kRank || all.size() != kRank + 1 || all[2].as_int().value_or(0) < 1) return {};
  Analyzer analyzer;
  const bool repeats = analyzer.can_prove_equal(known_extents(lift), {from[0], from[1], 1, from[2], from[3]}) &&
                       analyzer.can_prove_equal(all, {from[0], from[1], all[2], from[2], from[3]}) &&
                       analyzer.can_prove_equal(known_extents(x), {from[0], from[1] * all[2], from[2], from[3]});
  return repeats ? lift->args[0] : Expr();
}

/// The keys and values as `nn.attention` takes them, each head once if they repeat them alike.
Exprs keys_and_values(const Graph& graph, const Expr& transposed_keys, const Expr& v) {
  const CallNode* transposition = graph.call(transposed_keys, "permute_dims");
  const bool is_plain = transposition && permutation_of(*transposition) == Ints{0, 1, 3, 2};
  const Expr keys = is_plain ? unrepeated(graph, transposition->args[0]) : Expr();
  const Expr values = keys ? unrepeated(graph, v) : Expr();
  if (values && !known_extents(keys).empty() && !known_extents(values).empty() &&
      Analyzer().can_prove_equal(known_extents(keys)[1], known_extents(values)[1]))
    return {permuted(keys, {0, 2, 1, 3}), permuted(values, {0, 2, 1, 3})};
  return {permuted(transposed_keys, {0, 3, 1, 2}), permuted(v, {0, 2, 1, 3})};
}

/// The attention of `scores + bias` over `v`; `bias` may be null.
Expr attend(const Graph& graph, const Expr& scores, Expr bias, const Expr& v, bool is_safe) {
  double scale = 1;
  const CallNode* product = plain_matmul(graph.sole_use(unscaled(graph, scores, scale), "matmul"));
  if (!product) return {};
  const Expr q = unscaled(graph, product->args[0], scale);
  const Expr k = unscaled(graph, product->args[1], scale);

  const PrimExprs qs = known_extents(q);
  const PrimExprs ks = known_extents(k);
  const PrimExprs vs = known_extents(v);
  Analyzer analyzer;
  const bool fits = qs.size() == kRank && ks.size() == kRank && vs.size() == kRank &&
                    analyzer.can_prove_equal(ks, {qs[0], qs[1], qs[3], vs[2]}) &&
                    analyzer.can_prove_equal(vs, {qs[0], qs[1], vs[2], vs[3]});
  if (!fits) return {};

  Exprs args = concatenated({permuted(q, {0, 2, 1, 3})}, keys_and_values(graph, k, v));
  if (bias) {
    PrimExprs shape = known_extents(bias);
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
  return permuted(call_op("nn.attention", std::move(args), {{"scale", scale}, {"safe_softmax", is_safe}}),
                  {0, 2, 1, 3});
}

/// The `x` of `where(isnan(x), 0, x)`, which is how a row that is masked throughout is made to attend to nothing.
Expr without_nan_guard(const Graph& graph, const Expr& expr) {
  const CallNode* guard = graph.sole_use(expr, "where");
  const CallNode* test = guard ? graph.sole_use(guard->args[0], "isnan") : nullptr;
  const bool is_guard = test && test->args[0] == guard->args[2] && as_scalar(guard->args[1], kRank) == 0;
  return is_guard && graph.uses(test->args[0]) == 2 ? test->args[0] : Expr();
}

Expr recognize(const Graph& graph, const Expr& value) {
  const CallNode* mix = plain_matmul(graph.call(value, "matmul"));
  if (!mix) return {};
  const Expr guarded = without_nan_guard(graph, mix->args[0]);
  const CallNode* softmax = guarded ? graph.call(guarded, "nn.softmax") : graph.sole_use(mix->args[0], "nn.softmax");
  if (!softmax || (softmax->attrs["axis"].as_int().value_or(0) + kRank) % kRank != kRank - 1) return {};
  const Expr& logits = softmax->args[0];
  if (!graph.sole_use(logits, "add")) return attend(graph, logits, {}, mix->args[1], bool(guarded));
  return graph.either_order(logits, "add", [&](const Expr& scores, const Expr& bias) {
    return attend(graph, scores, bias, mix->args[1], bool(guarded));
  });
}

}  // namespace

Module recognize_attention(const Module& module) { return rewrite_graphs(module, recognize); }

}  // namespace relaxc
