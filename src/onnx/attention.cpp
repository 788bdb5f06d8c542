// ONNX operators of transformers: attention, its positions and its cache.

#include <limits>

#include "onnx/translators.h"
#include "ops/common.h"

namespace relaxc::onnx {
namespace {

constexpr double kHidden = -std::numeric_limits<double>::infinity();

/// Input `i` as [batch, heads, sequence, width]. If it has rank 3, the attribute `count` says how many heads it has.
Term by_heads(NodeContext& c, size_t i, std::string_view count) {
  Term x = c.term(i);
  const auto heads = c.get<int64_t>(count, 0);
  if (x.rank() == 4) return x;
  if (x.rank() != 3 || heads < 1)
    throw Error(codes::kInvalidModel, {}, "input {} must have rank 4, or rank 3 and a positive `{}`", i, count);
  return x.reshape({x.extent(0), x.extent(1), heads, floordiv(x.extent(2), heads)}).permute({0, 2, 1, 3});
}

/// Undoes `by_heads` of the first input.
Term as_given(NodeContext& c, const Term& x) {
  const Term y = x.astype(c.term(0).dtype());
  if (c.term(0).rank() == 4) return y;
  return y.permute({0, 2, 1, 3}).reshape({x.extent(0), x.extent(2), x.extent(1) * x.extent(3)});
}

/// Each head of `x`, once for each of the query heads that share it.
Term shared(const Term& x, const PrimExpr& heads) {
  if (same_tree(x.extent(1), heads)) return x;
  const Term copies = x.op("expand_dims", {{"axis", Ints{2}}});
  return copies.broadcast_to(replaced(copies.shape(), 2, floordiv(heads, maximum(x.extent(1), 1))))
      .reshape(replaced(x.shape(), 1, heads));
}

Term masked(NodeContext& c, Term scores) {
  GraphBuilder& graph = c.graph();
  const PrimExpr keys = scores.extent(3);
  const auto hide_unless = [&](const Term& is_seen) { scores = scores.where(is_seen, kHidden); };
  if (c.has_input(3)) {
    const bool is_boolean = c.term(3).dtype().is_bool();
    Term mask = is_boolean ? c.term(3) : c.term(3).astype(scores.dtype());
    const PrimExprs none(mask.rank(), 0);
    const PrimExpr missing = keys - mask.extent(-1);
    mask = mask.pad(none, replaced(none, mask.rank() - 1, missing), mask.like(is_boolean ? 0 : kHidden));
    scores = is_boolean ? scores.where(mask, kHidden) : scores + mask;
  }
  const Term key = Term::iota(graph, keys);
  Term offset = Term::scalar(graph, c.has_input(4) ? c.term(4).extent(2) : PrimExpr(0));
  if (c.has_input(6)) {
    const Term valid = c.term(6).along(0, 4);
    hide_unless(key.with("less", valid));
    offset = valid - Term::scalar(graph, scores.extent(2));
  }
  const Term ahead = key - (Term::iota(graph, scores.extent(2)).along(0, 2) + offset);
  const auto left = static_cast<double>(c.get<int64_t>("left_window_size", -1));
  const auto right = static_cast<double>(c.get<int64_t>("right_window_size", -1));
  if (c.flag("is_causal")) hide_unless(ahead.with("less_equal", 0.0));
  if (left >= 0) hide_unless(ahead.with("greater_equal", -left));
  if (right >= 0) hide_unless(ahead.with("less_equal", right));
  return scores;
}

Exprs attention(NodeContext& c) {
  const Term query = by_heads(c, 0, "q_num_heads").widened();
  const auto cached = [&](size_t i, size_t past) {
    const Term fresh = by_heads(c, i, "kv_num_heads");
    return c.has_input(past) ? c.term(past).concat(fresh, 2) : fresh;
  };
  const Term key = cached(1, 4);
  const Term value = cached(2, 5);
  const auto operand = [&](const Term& x) { return shared(x.astype(query.dtype()), query.extent(1)); };
  const std::optional<double> given = c.find<double>("scale");
  const Term scale = given ? query.like(*given) : Term::scalar(c.graph(), query.extent(3), query.dtype()).op("rsqrt");
  const Term products = query.call("matmul", {operand(key).permute({0, 1, 3, 2})}) * scale;
  const double cap = c.get("softcap", 0.0);
  const Term capped = cap == 0 ? products : (products / cap).op("tanh") * cap;
  const Term scores = masked(c, capped);
  const bool is_precise = dtype_of(c.get<int64_t>("softmax_precision", 1)) == kFloat64;
  // A query that sees no key gives zeros.
  const Term weights = scores.astype(is_precise ? kFloat64 : scores.dtype())
                           .op("nn.softmax")
                           .astype(scores.dtype())
                           .where(scores.reduce("max", {3}).with("not_equal", kHidden), 0.0);
  const std::vector<Term> stages = {products, capped, scores, weights};
  const auto stage = c.get<int64_t>("qk_matmul_output_mode", 0);
  if (stage < 0 || stage >= std::ssize(stages))
    throw Error(codes::kInvalidModel, {}, "`qk_matmul_output_mode` cannot be {}", stage);
  return {as_given(c, weights.call("matmul", {operand(value)})), key, value, stages[stage].astype(c.term(0).dtype())};
}

Exprs rotary_embedding(NodeContext& c) {
  const Term x = by_heads(c, 0, "num_heads").widened();
  const auto given = c.get<int64_t>("rotary_embedding_dim", 0);
  const PrimExpr width = given == 0 ? x.extent(3) : PrimExpr(given);
  const PrimExpr half = floordiv(width, 2);
  // The two elements of a pair lie along this axis.
  const int pair = c.flag("interleaved") ? 4 : 3;
  const PrimExprs leading = subrange(x.shape(), 0, 3);
  const Term pairs = x.slice(3, 0, width).reshape(replaced(concatenated(leading, {half, half}), pair, 2));
  const auto table = [&](size_t i) {
    const Term rows = c.has_input(3) ? c.term(i).call("take", {c.input(3)}, {{"axis", 0}}) : c.term(i);
    return rows.widened().slice(2, 0, half).op("expand_dims", {{"axis", Ints{1, pair}}});
  };
  const Term cosine = table(1);
  const Term sine = table(2);
  const Term first = pairs.slice(pair, 0, 1);
  const Term second = pairs.slice(pair, 1, 2);
  const Term turned = (first * cosine - second * sine)
                          .concat(first * sine + second * cosine, pair)
                          .reshape(concatenated(leading, {width}));
  return {as_given(c, given == 0 ? turned : turned.concat(x.slice(3, width, x.extent(3)), 3))};
}

Exprs tensor_scatter(NodeContext& c) {
  const Term cache = c.term(0);
  const Term update = c.term(1);
  const int axis = axis_of(c.get<int64_t>("axis", -2), cache.rank());
  Term index = Term::iota(c.graph(), update.extent(axis)).along(axis, cache.rank());
  if (c.has_input(2)) index = index + c.term(2).along(0, cache.rank());
  if (c.choice("mode", {"linear", "circular"}) == "circular")
    index = index.with("floor_mod", Term::scalar(c.graph(), cache.extent(axis)));
  return {cache.call("scatter_elements", {index.broadcast_to(update.shape()), update}, {{"axis", axis}})};
}

}  // namespace

std::span<const Translator> attention_translators() {
  static const Translator translators[] = {
      {"Attention", 23, attention},
      {"RotaryEmbedding", 23, rotary_embedding},
      {"TensorScatter", 24, tensor_scatter},
  };
  return translators;
}

}  // namespace relaxc::onnx
