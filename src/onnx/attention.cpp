// ONNX operators of transformers: attention, its positions and its cache.

#include "onnx/attention.h"

#include "frontend/checks.h"
#include "onnx/translators.h"
#include "ops/common.h"

namespace relaxc::onnx {
namespace {

/// Input `i` as [batch, heads, sequence, width]. If it has rank 3, the attribute `count` says how many heads it has.
Term by_heads(NodeContext& c, size_t i, std::string_view count) {
  Term x = c.term(i);
  const auto heads = c.get<int64_t>(count, 0);
  if (x.rank() == 4) return x;
  if (x.rank() != 3 || heads < 1)
    throw Error(codes::kInvalidModel, {}, "input {} must have rank 4, or rank 3 and a positive `{}`", i, count);
  return split_heads(x, heads);
}

/// Undoes `by_heads` of the first input.
Term as_given(NodeContext& c, const Term& x) {
  const Term y = x.astype(c.term(0).dtype());
  return c.term(0).rank() == 4 ? y : merge_heads(y);
}

/// Each head of `x`, once for each of the heads of `like` that share it.
Term shared(const Term& x, const Term& like) {
  const PrimExpr heads = like.extent(1);
  if (same_tree(x.extent(1), heads)) return x.astype(like.dtype());
  const Term copies = x.astype(like.dtype()).unsqueeze(2);
  return copies.broadcast_to(replaced(copies.shape(), 2, floordiv(heads, maximum(x.extent(1), 1))))
      .reshape(replaced(x.shape(), 1, heads));
}

/// `mask` with an element for each of that many `keys`, or one for all. The keys that it lacks are hidden, but before
/// opset 24 an extent of 1 broadcasts.
Term for_each_key(NodeContext& c, const Term& mask, const PrimExpr& keys) {
  GraphBuilder& graph = c.graph();
  const int last = mask.rank() - 1;
  if (last < 0) return mask;
  const PrimExpr given = mask.extent(last);
  const PrimExpr broadcasts = c.opset() < 24 ? graph.analyzer().simplify(eq(given, 1)) : prim_bool(false);
  if (broadcasts.is_int(1) || graph.analyzer().can_prove_equal(given, keys)) return mask;
  const PrimExpr missing = graph.named({keys - given})[0];
  Term margin = mask.like(kHidden);
  if (!broadcasts.is_int(0)) {
    const Term firsts = mask.take(Term::scalar(graph, 0).broadcast_to({missing}), last);
    margin = firsts.where(Term::scalar(graph, given).with("equal", 1.0), margin);
  }
  return mask.concat(margin.broadcast_to(replaced(mask.shape(), last, missing)), last);
}

Bias given_bias(NodeContext& c, const Term& scores) {
  Bias bias(scores);
  if (!c.has_input(3)) return bias;
  const Term given = c.term(3);
  const Term mask = given.dtype().is_bool() ? scores.like(0).where(given, kHidden) : given.astype(scores.dtype());
  bias.add(for_each_key(c, mask, scores.extent(3)));
  return bias;
}

/// `bias`, and what hides keys by their positions.
Bias with_positions(NodeContext& c, Bias bias, const Term& scores) {
  GraphBuilder& graph = c.graph();
  Term offset = Term::scalar(graph, c.has_input(4) ? c.term(4).extent(2) : PrimExpr(0));
  if (c.has_input(6)) {
    const Term valid = checked_between(c.term(6), 0, scores.extent(3), "nonpad_kv_seqlen").along(0, 4);
    bias.hide_unless(bias.keys().with("less", valid));
    offset = valid - Term::scalar(graph, scores.extent(2));
  }
  const Term ahead = bias.keys() - (bias.queries() + offset);
  const auto left = static_cast<double>(c.get<int64_t>("left_window_size", -1));
  const auto right = static_cast<double>(c.get<int64_t>("right_window_size", -1));
  if (c.flag("is_causal")) bias.hide_unless(ahead.with("less_equal", 0.0));
  if (left >= 0) bias.hide_unless(ahead.with("greater_equal", -left));
  if (right >= 0) bias.hide_unless(ahead.with("less_equal", right));
  return bias;
}

/// The node as `nn.attention`, which skips the keys that causality hides. Missing unless it is causal, and needs
/// nothing that the operator lacks.
std::optional<Term> as_causal_operator(NodeContext& c, const Term& query, const Term& key, const Term& value,
                                       const Bias& mask) {
  const PrimExpr past = c.has_input(4) ? c.term(4).extent(2) : PrimExpr(0);
  const bool ends_together = c.graph().analyzer().can_prove_equal(past + query.extent(2), key.extent(2));
  if (!c.flag("is_causal") || c.has_input(6) || c.wants_output(3) || c.get("softcap", 0.0) > 0 ||
      dtype_of(c.get<int64_t>("softmax_precision", 1)) == kFloat64 || !(past.is_int(0) || ends_together) ||
      !c.graph().analyzer().can_prove_equal(PrimExprs{key.extent(0), value.extent(0)}, PrimExprs(2, query.extent(0))))
    return std::nullopt;
  Attrs attrs = {{"causal_mask", past.is_int(0) ? "TopLeft" : "BottomRight"}};
  if (const std::optional<double> scale = c.find<double>("scale")) attrs.set("scale", *scale);
  if (const auto left = c.get<int64_t>("left_window_size", -1); left >= 0)
    attrs.set("window_size", std::min(left, kBeyondAnyExtent) + 1);
  const auto by_position = [&](const Term& x) { return x.astype(query.dtype()).permute({0, 2, 1, 3}); };
  Exprs others = {by_position(key), by_position(value)};
  if (mask.sum()) others.push_back(*mask.sum());
  return by_position(by_position(query).call("nn.attention", others, attrs));
}

/// The data, at the precision that the node asks its softmax to have, or a higher one.
Term for_softmax(NodeContext& c, const Term& x) {
  return dtype_of(c.get<int64_t>("softmax_precision", 1)) == kFloat64 ? x.astype(kFloat64) : x;
}

Exprs attention(NodeContext& c) {
  const Term query = by_heads(c, 0, "q_num_heads").widened();
  const auto cached = [&](size_t i, size_t past) {
    const Term fresh = by_heads(c, i, "kv_num_heads");
    return c.has_input(past) ? c.term(past).concat(fresh, 2) : fresh;
  };
  const Term key = cached(1, 4);
  const Term value = cached(2, 5);
  const Term products = scaled_products(query, key, c.find<double>("scale"));
  const Term capped = soft_capped(products, c.get("softcap", 0.0));
  const Bias mask = given_bias(c, capped);
  const Bias bias = with_positions(c, mask, capped);
  const Term scores = bias.applied();
  const Term weights = for_softmax(c, scores).op("nn.softmax").astype(scores.dtype());
  const std::vector<Term> stages = {products, capped, scores, bias.cleared(weights)};
  const auto stage = c.get<int64_t>("qk_matmul_output_mode", 0);
  if (stage < 0 || stage >= std::ssize(stages))
    throw Error(codes::kInvalidModel, {}, "`qk_matmul_output_mode` cannot be {}", stage);
  const std::optional<Term> causal = as_causal_operator(c, query, key, value, mask);
  const Term mixed = causal && !mask.sum() ? *causal : bias.cleared(causal ? *causal : mixed_values(weights, value));
  return {as_given(c, mixed), key, value, stages[stage].astype(c.term(0).dtype())};
}

Exprs flex_attention(NodeContext& c) {
  const auto modified = [&](std::string_view name, const Term& x) {
    const Graph* body = c.find_subgraph(name);
    if (!body) return x;
    const Exprs results = c.run(*body, {x});
    if (results.size() != 1 || !is_tensor(results[0]))
      throw Error(codes::kInvalidModel, {}, "`{}` must give one tensor", name);
    return Term(c.graph(), c.graph().cast(results[0], x.shape()));
  };
  const Term query = c.term(0).widened();
  const std::optional<int64_t> precision = c.find<int64_t>("softmax_precision");
  const Term scores = scaled_products(query, c.term(1), c.find<double>("scale"));
  const Term weights = modified("score_mod", precision ? scores.astype(dtype_of(*precision)) : scores).op("nn.softmax");
  return {mixed_values(modified("prob_mod", weights).astype(query.dtype()), c.term(2)).astype(c.term(0).dtype())};
}

Exprs rotary_embedding(NodeContext& c) {
  const Term x = by_heads(c, 0, "num_heads");
  const auto given = c.get<int64_t>("rotary_embedding_dim", 0);
  const Expr rows = c.has_input(3) ? Expr(checked_positions(c.term(3), c.term(1), x)) : Expr();
  const auto table = [&](size_t i) { return rows ? c.term(i).take(rows, 0) : c.term(i); };
  return {
      as_given(c, rotated(x, table(1), table(2), given == 0 ? x.extent(3) : PrimExpr(given), c.flag("interleaved")))};
}

Exprs tensor_scatter(NodeContext& c) {
  const Term cache = c.term(0);
  const Term update = c.term(1);
  const int axis = axis_of(c.get<int64_t>("axis", -2), cache.rank());
  const Term starts = c.has_input(2) ? c.term(2) : Term::scalar(c.graph(), 0);
  if (c.choice("mode", {"linear", "circular"}) == "linear") {
    const Term fitting = checked_between(starts, 0, cache.extent(axis) - update.extent(axis), "write_indices");
    return {cache.call("update_slice", {update, fitting}, {{"axis", axis}})};
  }
  const Term first = checked_between(starts, 0, INT64_MAX / 2, "write_indices").along(0, cache.rank());
  const Term index = (Term::iota(c.graph(), update.extent(axis)).along(axis, cache.rank()) + first)
                         .with("floor_mod", Term::scalar(c.graph(), cache.extent(axis)));
  return {cache.call("scatter_elements", {index.broadcast_to(update.shape()), update}, {{"axis", axis}})};
}

}  // namespace

Term split_heads(const Term& x, const PrimExpr& heads) {
  return x.reshape({x.extent(0), x.extent(1), heads, floordiv(x.extent(2), heads)}).permute({0, 2, 1, 3});
}

Term merge_heads(const Term& x) {
  return x.permute({0, 2, 1, 3}).reshape({x.extent(0), x.extent(2), x.extent(1) * x.extent(3)});
}

Term scaled_products(const Term& query, const Term& key, std::optional<double> scale) {
  const Term factor =
      scale ? query.like(*scale) : Term::scalar(query.graph(), query.extent(3), query.dtype()).op("rsqrt");
  return query.matmul(shared(key, query).permute({0, 1, 3, 2})) * factor;
}

Term soft_capped(const Term& scores, double cap) { return cap <= 0 ? scores : (scores / cap).op("tanh") * cap; }

Term mixed_values(const Term& weights, const Term& value) { return weights.matmul(shared(value, weights)); }

void Bias::add(const Term& part) {
  Term aligned = part.astype(scores_.dtype());
  // An extent that is not 1 is that of the scores, whatever the model calls it.
  if (aligned.rank() > 0 && !aligned.extent(-1).is_int(1)) {
    const PrimExprs shape = replaced(aligned.shape(), aligned.rank() - 1, scores_.extent(3));
    aligned = Term(part.graph(), part.graph().cast(aligned, shape));
  }
  sum_ = sum_ ? *sum_ + aligned : aligned;
}

Term Bias::cleared(const Term& rows) const {
  return sum_ ? rows.where(sum_->reduce("max", {-1}).with("not_equal", kHidden), 0.0) : rows;
}

Term checked_positions(const Term& positions, const Term& table, const Term& x) {
  const Term rows(x.graph(), x.graph().cast(positions, {positions.extent(0), x.extent(2)}));
  return checked_between(rows, 0, table.extent(0) - 1, "position_ids");
}

Term rotated(const Term& x, const Term& cosines, const Term& sines, const PrimExpr& width, bool is_interleaved) {
  const PrimExpr half = floordiv(width, 2);
  // The two elements of a pair lie along this axis.
  const int pair = is_interleaved ? 4 : 3;
  const PrimExprs leading = subrange(x.shape(), 0, 3);
  const Term pairs = x.widened().slice(3, 0, width).reshape(replaced(concatenated(leading, {half, half}), pair, 2));
  const auto lined_up = [&](const Term& table) {
    return table.widened().slice(2, 0, half).op("expand_dims", {{"axis", Ints{1, pair}}});
  };
  const Term cosine = lined_up(cosines);
  const Term sine = lined_up(sines);
  const Term first = pairs.slice(pair, 0, 1);
  const Term second = pairs.slice(pair, 1, 2);
  const Term turned = (first * cosine - second * sine)
                          .concat(first * sine + second * cosine, pair)
                          .reshape(concatenated(leading, {width}))
                          .astype(x.dtype());
  return same_tree(width, x.extent(3)) ? turned : turned.concat(x.slice(3, width, x.extent(3)), 3);
}

std::span<const Translator> attention_translators() {
  static const Translator translators[] = {
      {"Attention", 23, attention},
      {"FlexAttention", 1, flex_attention, "ai.onnx.preview"},
      {"RotaryEmbedding", 23, rotary_embedding},
      {"TensorScatter", 24, tensor_scatter},
  };
  return translators;
}

}  // namespace relaxc::onnx
