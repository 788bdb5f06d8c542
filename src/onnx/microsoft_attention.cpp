// ONNX Runtime's own operators of attention, as its kernels for the CPU define them.

#include "frontend/checks.h"
#include "onnx/attention.h"
#include "onnx/quantized.h"
#include "onnx/translators.h"
#include "ops/common.h"

namespace relaxc::onnx {
namespace {

Term ranked(NodeContext& c, size_t i, int rank) {
  if (c.term(i).rank() == rank) return c.term(i);
  throw Error(codes::kRankMismatch, {}, "input {} must have rank {}, but is {}", i, rank, c.input(i)->type);
}

std::optional<double> given_scale(NodeContext& c) {
  const double scale = c.get("scale", 0.0);
  return scale == 0 ? std::nullopt : std::optional(scale);
}

/// `mask` has a flag for each key, or for each query and key. As a vector, it has where the keys of each sequence end,
/// and then perhaps where they start.
Term seen_keys(const Term& mask, const Term& keys, const PrimExpr& batch, std::string_view name) {
  if (mask.rank() == 2) return mask.with("greater", 0.0).unsqueeze(1).unsqueeze(1);
  if (mask.rank() == 3) return mask.with("greater", 0.0).unsqueeze(1);
  if (mask.rank() != 1) throw Error(codes::kUnsupported, {}, "a mask of rank {} is not supported", mask.rank());
  GraphBuilder& graph = mask.graph();
  const PrimExpr size = mask.extent(0);
  const Term positions = checked_between(mask, 0, keys.extent(0), name);
  const auto bounds = [&](const PrimExpr& first) { return positions.slice(0, first, first + batch).along(0, 4); };
  const Term is_before_end = keys.with("less", bounds(0));
  if (graph.analyzer().can_prove_equal(size, batch)) return is_before_end;
  graph.require_equal(size, select(size > batch, batch * 2, batch));
  const Term starts = bounds(size - batch).where(Term::scalar(graph, size - batch, kBool), 0.0);
  return is_before_end.with("logical_and", keys.with("greater_equal", starts));
}

/// Which of a node's inputs go into its scores.
struct ScoreInputs {
  size_t mask;
  std::string_view mask_name;
  std::optional<size_t> bias;
};

/// The scores, with those inputs applied. `past` keys come before that of the first query.
Term masked_scores(NodeContext& c, const Term& query, const Term& key, const ScoreInputs& inputs,
                   const PrimExpr& past) {
  GraphBuilder& graph = c.graph();
  const Term scores = scaled_products(query.widened(), key, given_scale(c));
  Bias bias(scores);
  const double filter = c.get("mask_filter_value", -10000.0);
  if (c.has_input(inputs.mask))
    bias.hide_unless(seen_keys(c.term(inputs.mask), bias.keys(), scores.extent(0), inputs.mask_name), filter);
  if (inputs.bias && c.has_input(*inputs.bias)) bias.add(c.term(*inputs.bias));
  if (c.flag("unidirectional")) {
    // A lone query sees every key.
    const PrimExpr reach = select(scores.extent(2) > 1, past, scores.extent(3));
    bias.hide_unless(bias.keys().with("less_equal", bias.queries() + Term::scalar(graph, reach)));
  }
  return bias.applied();
}

Term attended(const Term& scores, const Term& value, DType dtype) {
  return merge_heads(mixed_values(scores.op("nn.softmax"), value)).astype(dtype);
}

/// Attention with its own weights, which are input 1. `project` multiplies input 0 by a range of their columns.
Exprs projected_attention(NodeContext& c, const ScoreInputs& inputs, size_t past, DType dtype,
                          FunctionRef<Term(const PrimExpr&, const PrimExpr&)> project) {
  c.require<int64_t>("past_present_share_buffer", 0);
  c.require<int64_t>("do_rotary", 0);
  const int64_t heads = c.positive("num_heads");
  const Term weights = ranked(c, 1, 2);
  PrimExprs widths(3, floordiv(weights.extent(1), 3));
  if (c.find<Ints>("qkv_hidden_sizes")) std::ranges::copy(list_of(c, "qkv_hidden_sizes", 3, 1), widths.begin());
  c.graph().require_equal(widths[0] + widths[1] + widths[2], weights.extent(1));
  std::vector<Term> parts;
  PrimExpr begin = 0;
  for (const PrimExpr& width : widths) {
    const Term product = project(begin, begin + width);
    const Term sum = c.has_input(2) ? product + c.term(2).widened().slice(0, begin, begin + width) : product;
    parts.push_back(split_heads(sum, heads));
    begin = begin + width;
  }
  const bool has_past = c.has_input(past);
  const Term key = has_past ? ranked(c, past, 5).at(0, 0).widened().concat(parts[1], 2) : parts[1];
  const Term value = has_past ? c.term(past).at(0, 1).widened().concat(parts[2], 2) : parts[2];
  const Term y = attended(masked_scores(c, parts[0], key, inputs, key.extent(2) - parts[1].extent(2)), value, dtype);
  if (!c.wants_output(1)) return {y};
  return {y, key.unsqueeze(0).concat(value.unsqueeze(0), 0).astype(y.dtype())};
}

Exprs attention(NodeContext& c) {
  const Term x = ranked(c, 0, 3);
  return projected_attention(c, {3, "mask_index", 5}, 4, x.dtype(), [&](const PrimExpr& begin, const PrimExpr& end) {
    return x.wide_matmul(c.term(1).slice(1, begin, end));
  });
}

Exprs quantized_attention(NodeContext& c) {
  ranked(c, 0, 3);
  const Quantized x = Quantized::of_inputs(c, 0, 3, 6);
  const Quantized weights = Quantized::of_inputs(c, 1, 4, 7);
  return projected_attention(
      c, {5, "mask_index", std::nullopt}, 8, x.scale.dtype(),
      [&](const PrimExpr& begin, const PrimExpr& end) { return real_product(x, weights.columns(begin, end)); });
}

Exprs multi_head_attention(NodeContext& c) {
  const int64_t heads = c.positive("num_heads");
  PrimExpr begin = 0;
  const auto operand = [&](size_t i) {
    // Keys and values that are by heads already have their bias too.
    if (i > 0 && c.has_input(i) && c.term(i).rank() == 4) return c.term(i);
    // Packed operands lie side by side within each head.
    const size_t holder = c.has_input(i) ? i : (c.has_input(1) ? 1 : 0);
    Term x = c.term(holder).rank() == 5 ? c.term(holder).at(3, i - holder).permute({0, 2, 1, 3})
                                        : split_heads(ranked(c, i, 3), heads);
    if (!c.has_input(3)) return x;
    const PrimExpr end = begin + x.extent(3) * heads;
    return x.widened() + c.term(3).widened().slice(0, std::exchange(begin, end), end).reshape({heads, 1, x.extent(3)});
  };
  const Term query = operand(0);
  const auto cached = [&](size_t i, size_t past) {
    const Term fresh = operand(i);
    return c.has_input(past) ? c.term(past).astype(fresh.dtype()).concat(fresh, 2) : fresh;
  };
  const Term key = cached(1, 6);
  const Term value = cached(2, 7);
  const Term scores =
      masked_scores(c, query, key, {4, "key_padding_mask", 5}, c.has_input(6) ? c.term(6).extent(2) : PrimExpr(0));
  const DType dtype = c.term(0).dtype();
  return {attended(scores, value, dtype), key.astype(dtype), value.astype(dtype), scores.astype(dtype)};
}

/// Where the tokens of a GroupQueryAttention lie. A first prompt starts every sequence at 0, and is padded at the end.
/// With no fresh keys, the cache is another layer's, and holds those of the queries already.
struct Placement {
  Placement(NodeContext& c, const Term& query, const PrimExpr& fresh)
      : total(c.term(6).as_extent()),
        is_prompt(Term::scalar(c.graph(), query.extent(2)).with("equal", Term::scalar(c.graph(), total))),
        ends(checked_ends(c, query, fresh)),
        positions(start(query.extent(2)) + Term::iota(c.graph(), query.extent(2)).along(2, 4)) {}

  /// The position of the first of the last `count` tokens of each sequence.
  Term start(const PrimExpr& count) const {
    const Term length = Term::scalar(ends.graph(), count);
    return ends.like(0).where(is_prompt.with("logical_and", length.with("greater", 0.0)), ends - length);
  }

  Term checked_ends(NodeContext& c, const Term& query, const PrimExpr& fresh) const {
    const PrimExpr queries = query.extent(2);
    const PrimExpr held = (c.has_input(3) ? ranked(c, 3, 4).extent(2) : PrimExpr(0)) + fresh;
    const PrimExpr least = select(eq(queries, total), 0, maximum(queries - 1, 0));
    return checked_between(c.term(5), least, minimum(total, held) - 1, "seqlens_k")
               .reshape({query.extent(0), 1, 1, 1}) +
           1.0;
  }

  PrimExpr total;
  Term is_prompt;
  /// As [batch, 1, 1, 1], and for each query as [batch, 1, query, 1].
  Term ends;
  Term positions;
};

/// The rows of the tables of angles for the queries. A first prompt counts on from the first of `position_ids`.
Term rotary_rows(NodeContext& c, const Placement& placement, const Term& query) {
  const PrimExpr length = query.extent(2);
  Term rows = placement.positions.reshape({query.extent(0), length});
  if (c.has_input(9)) {
    const Term given = ranked(c, 9, 2).astype(kInt64);
    const Term steps = Term::iota(c.graph(), length);
    const Term first = given.flat().take(Term::scalar(c.graph(), 0), 0);
    rows = (first + steps).where(placement.is_prompt, given.take(steps.like(0).where(placement.is_prompt, steps), 1));
  }
  return checked_positions(rows, c.term(7), query);
}

/// The cache of a GroupQueryAttention. Each sequence fills its own number of rows of it. The rest are zeros, unless it
/// is state, which has room already.
Term updated_cache(NodeContext& c, size_t past, const Term& fresh, const Term& filled, const PrimExpr& total) {
  GraphBuilder& graph = c.graph();
  if (c.has_input(past) && graph.is_state(c.input(past)))
    return ranked(c, past, 4).call("update_slice", {fresh.astype(c.term(past).dtype()), filled.flat()}, {{"axis", 2}});
  const PrimExpr capacity = c.has_input(past) ? ranked(c, past, 4).extent(2) : PrimExpr(0);
  const Term all = c.has_input(past) ? c.term(past).concat(fresh, 2) : fresh;
  const Term row = Term::iota(graph, maximum(capacity, total)).along(2, 4);
  const Term is_used = row.with("less", filled + Term::scalar(graph, fresh.extent(2)));
  const Term source = row.where(row.with("less", filled), row - filled + Term::scalar(graph, capacity));
  const Term indices = source.where(is_used, 0.0).broadcast_to(replaced(all.shape(), 2, row.extent(0)));
  return all.call("gather_elements", {indices}, {{"axis", 2}}).where(is_used, 0.0);
}

/// The softmax of `scores` beside one more score for each head, whose weight is dropped.
Term softmax_with_sink(const Term& scores, const Term& sink) {
  const Term peak = scores.reduce("max", {3}).with("maximum", sink);
  const Term powers = (scores - peak).op("exp");
  return powers / (powers.reduce("sum", {3}) + (sink - peak).op("exp"));
}

Exprs group_query_attention(NodeContext& c) {
  GraphBuilder& graph = c.graph();
  for (const char* name : {"sliding_window_cache", "qk_output", "kv_cache_bit_width"}) c.require<int64_t>(name, 0);
  for (const char* name : {"k_quant_type", "v_quant_type"}) c.choice(name, {"NONE"});
  c.require<int64_t>("causal", 1);
  const int64_t heads = c.positive("num_heads");
  const int64_t key_heads = c.positive("kv_num_heads");
  const auto operand = [&](size_t i, int64_t first, int64_t count) {
    if (c.has_input(1)) return split_heads(ranked(c, i, 3), count);
    return split_heads(ranked(c, 0, 3), heads + 2 * key_heads).slice(1, first, first + count);
  };
  Term query = operand(0, 0, heads).widened();
  Term key = operand(1, heads, key_heads);

  const PrimExpr fresh = key.extent(2);
  graph.require_equal(fresh, select(eq(fresh, 0), 0, query.extent(2)));
  const Placement placement(c, query, fresh);
  const PrimExpr& total = placement.total;
  const bool is_interleaved = c.flag("rotary_interleaved");
  for (const size_t i : {7, 8, 9}) c.ignore_input(i);
  if (c.flag("do_rotary")) {
    const Term all = rotary_rows(c, placement, query);
    for (Term* x : {&query, &key}) {
      const Term rows = all.slice(1, 0, x->extent(2));
      *x = rotated(*x, c.term(7).take(rows, 0), c.term(8).take(rows, 0), c.term(7).extent(1) * 2, is_interleaved);
    }
  }
  const Term filled = placement.start(fresh);
  key = updated_cache(c, 3, key, filled, total);
  const Term value = updated_cache(c, 4, operand(2, heads + key_heads, key_heads), filled, total);

  const double cap = c.get("softcap", 0.0);
  const auto window = c.get<int64_t>("local_window_size", -1);
  const bool has_sink = c.get<int64_t>("smooth_softmax", 0) == 1 || c.has_input(11);
  if (c.has_input(3) && graph.is_state(c.input(3)) && !c.has_input(10) && !has_sink && window != 0) {
    const Term y =
        query.permute({0, 2, 1, 3})
            .call("nn.cached_attention",
                  {key.slice(2, 0, total), value.slice(2, 0, total), placement.start(query.extent(2)).flat()},
                  {{"scale", given_scale(c)},
                   {"window_size", window > 0 ? AttrValue(window) : AttrValue()},
                   {"soft_cap", cap > 0 ? AttrValue(cap) : AttrValue()}});
    return {y.reshape({y.extent(0), y.extent(1), y.extent(2) * y.extent(3)}).astype(c.term(0).dtype()), key, value};
  }
  const Term scores = soft_capped(scaled_products(query, key.slice(2, 0, total), given_scale(c)), cap);
  Bias bias(scores);
  const Term behind = placement.positions.with("minimum", placement.ends - 1.0) - bias.keys();
  bias.hide_unless(behind.with("greater_equal", 0.0));
  if (window >= 0) bias.hide_unless(behind.with("less", static_cast<double>(window)));
  if (c.has_input(10)) bias.add(c.term(10).slice(3, 0, total));
  const Term sink = c.has_input(11) ? c.term(11).widened().along(1, 4) : scores.like(0);
  const Term weights = has_sink ? softmax_with_sink(bias.applied(), sink) : bias.applied().op("nn.softmax");
  return {merge_heads(mixed_values(weights, value.slice(2, 0, total))).astype(c.term(0).dtype()), key, value};
}

Exprs rotary_embedding(NodeContext& c) {
  c.require("scale", 1.0);
  c.require<int64_t>("is_packed_batching", 0);
  const Term given = c.term(0);
  const auto heads = c.get<int64_t>("num_heads", 0);
  const auto turned = c.get<int64_t>("rotary_embedding_dim", 0);
  const PrimExpr width = turned > 0 ? PrimExpr(turned) : ranked(c, 2, 2).extent(1) * 2;
  const Term x = given.rank() == 4
                     ? given
                     : split_heads(ranked(c, 0, 3), heads > 0 ? PrimExpr(heads) : floordiv(given.extent(2), width));
  // One number is the position of the first token.
  const Term ids = c.term(1);
  const Term rows =
      checked_positions(ids.rank() == 2 ? ids : ids.reshape({1, 1}) + Term::iota(c.graph(), x.extent(2)), c.term(2), x);
  const Term y = rotated(x, c.term(2).take(rows, 0), c.term(3).take(rows, 0), width, c.flag("interleaved"));
  return {given.rank() == 4 ? y : merge_heads(y)};
}

}  // namespace

std::span<const Translator> microsoft_attention_translators() {
  static const Translator translators[] = {
      {"Attention", 1, attention, kMicrosoft},
      {"QAttention", 1, quantized_attention, kMicrosoft},
      {"MultiHeadAttention", 1, multi_head_attention, kMicrosoft},
      {"GroupQueryAttention", 1, group_query_attention, kMicrosoft},
      {"RotaryEmbedding", 1, rotary_embedding, kMicrosoft},
  };
  return translators;
}

}  // namespace relaxc::onnx
