#include <cmath>
#include <numeric>

#include "arith/analyzer.h"
#include "arith/build.h"
#include "ops/loop_context.h"
#include "ops/registry.h"
#include "support/containers.h"
#include "transform/graph_pattern.h"
#include "transform/passes.h"

namespace relaxc {
namespace {

/// Batch, head, position, feature.
constexpr int kRank = 4;

using P = GraphPattern;

/// `softmax(scores + bias) @ values`, with or without the bias.
struct Mixture {
  P scores = P::anything();
  P bias = P::anything();
  P values = P::anything();
  P softmax = P::call("nn.softmax", {(scores + bias).with_uses(1) | scores});
  /// This is how a row that is masked throughout is made to attend to nothing.
  P guarded = P::call("where", {P::call("isnan", {softmax}).with_uses(1), 0, softmax.with_uses(2)});
  P whole = P::call("matmul", {(guarded | softmax).with_uses(1), values});
};

/// A tensor times a constant, or over one, that nothing else uses.
struct Scaled {
  P inner = P::anything();
  P number = P::any_number();
  P quotient = inner / number;
  P whole = (quotient | inner * number).with_uses(1);
};

/// `expr` without the constant factors around it, which are multiplied into `scale`.
Expr unscaled(const Graph& graph, const Expr& expr, double& scale) {
  static const Scaled scaled;
  const Expr rest = Captures::find(graph, scaled.whole, expr, [&](const Captures& found) -> Expr {
    const double factor = found.number(scaled.number);
    if (!std::isnormal(factor)) return {};
    scale = found[scaled.quotient] ? scale / factor : scale * factor;
    return unscaled(graph, found[scaled.inner], scale);
  });
  return rest ? rest : expr;
}

/// `call`, unless it rounds its result or is on integers. A cache may have fewer bits than the sum.
const CallNode* plain_matmul(const CallNode* call) {
  const auto fits = [&](const Expr& x) {
    return dtype_of(x) == dtype_of(call) || accumulator_dtype(dtype_of(x)) == dtype_of(call);
  };
  return call && std::ranges::all_of(call->args, fits) ? call : nullptr;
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

  // The operator would need all of a second product at once, where fusion makes it a few rows at a time.
  double unused = 1;
  if (bias && graph.sole_use(unscaled(graph, bias, unused), "matmul")) return {};

  Exprs args = concatenated({permuted(q, {0, 2, 1, 3})}, keys_and_values(graph, k, v));
  for (Expr& arg : args) {
    arg = graph.emit(arg);
    if (dtype_of(arg) != dtype_of(scores)) arg = call_op("astype", {arg}, {{"dtype", dtype_of(scores)}});
  }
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

Expr recognize(const Graph& graph, const Expr& value) {
  static const Mixture mixture;
  return Captures::find(graph, mixture.whole, value, [&](const Captures& found) -> Expr {
    const int64_t axis = found.call(mixture.softmax).attrs["axis"].as_int().value_or(0);
    if (!plain_matmul(&found.call(mixture.whole)) || (axis + kRank) % kRank != kRank - 1) return {};
    return attend(graph, found[mixture.scores], found[mixture.bias], found[mixture.values],
                  static_cast<bool>(found[mixture.guarded]));
  });
}

/// The axes that transpose each matrix in `x`. None unless it is known to have matrices.
Ints swapping_last(const Expr& x) {
  Ints axes(known_extents(x).size());
  if (axes.size() < 2) return {};
  std::iota(axes.begin(), axes.end(), 0);
  std::swap(axes[axes.size() - 2], axes.back());
  return axes;
}

/// Each matrix of `x` transposed. A product, scaled or not, is computed that way round.
Expr transposed(const Graph& graph, const Expr& x) {
  static const Scaled scaled;
  const Expr inside = Captures::find(graph, scaled.whole, x, [&](const Captures& found) {
    if (known_extents(found[scaled.inner]).size() != known_extents(x).size()) return Expr();
    return call_op(found[scaled.quotient] ? "divide" : "multiply",
                   {transposed(graph, found[scaled.inner]), found[scaled.number]});
  });
  if (inside) return inside;
  const CallNode* product = graph.sole_use(x, "matmul");
  if (!product || swapping_last(product->args[0]).empty() || swapping_last(product->args[1]).empty())
    return permuted(x, swapping_last(x));
  const auto swapped = [](const Expr& factor) { return permuted(factor, swapping_last(factor)); };
  return call_op("matmul", {swapped(product->args[1]), swapped(product->args[0])}, product->attrs);
}

/// `values @ weights`, where each column of the weights is a softmax, as the transpose of attention by rows.
Expr turn_to_rows(const Graph& graph, const Expr& value) {
  static const P values = P::anything();
  static const P scores = P::anything();
  static const P softmax = P::call("nn.softmax", {scores});
  static const P transposition = P::call("permute_dims", {softmax.with_uses(1)});
  static const P whole = P::call("matmul", {values, (transposition | softmax).with_uses(1)});
  return Captures::find(graph, whole, value, [&](const Captures& found) -> Expr {
    const Ints swap = swapping_last(found[scores]);
    if (swap.empty() || swapping_last(found[values]).empty() || !as_known_tensor(value)) return {};
    const auto rank = std::ssize(swap);
    const int64_t axis = (found.call(softmax).attrs["axis"].as_int().value_or(0) + rank) % rank;
    const bool is_by_rows = static_cast<bool>(found[transposition]);
    if (is_by_rows ? axis != rank - 1 || permutation_of(found.call(transposition)) != swap : axis != rank - 2)
      return {};
    const Expr weights =
        is_by_rows ? found[softmax] : call_op("nn.softmax", {transposed(graph, found[scores])}, {{"axis", -1}});
    const Expr mixed =
        call_op("matmul", {weights, permuted(found[values], swapping_last(found[values]))}, found.call(whole).attrs);
    return permuted(mixed, swapping_last(value));
  });
}

}  // namespace

Module recognize_attention(const Module& module) {
  return rewrite_graphs(rewrite_graphs(module, turn_to_rows), recognize);
}

}  // namespace relaxc
