// Scaled dot-product attention. Queries, keys and values are [batch, sequence, heads, width].

#include <cmath>

#include "ops/common.h"
#include "ops/families.h"

namespace relaxc {
namespace {

const Attr<std::optional<double>> kScale("scale");
const Attr<std::optional<std::string>> kCausalMask("causal_mask");
const Attr<std::optional<int64_t>> kWindowSize("window_size");

const Attr<bool> kSafeSoftmax("safe_softmax", false);

enum Axis : uint8_t { kBatch, kSequence, kHeads, kWidth };

/// The shape of the result, once the first three arguments are found to fit together.
PrimExprs attended_shape(TypeContext& c) {
  const PrimExprs q = extents_at_rank(c, 0, 4);
  const PrimExprs k = extents_at_rank(c, 1, 4);
  const PrimExprs v = extents_at_rank(c, 2, 4);
  require_equal(c, q[kBatch], k[kBatch], "is given {} batches of queries, but {} of keys");
  require_equal(c, k[kBatch], v[kBatch], "is given {} batches of keys, but {} of values");
  require_equal(c, q[kWidth], k[kWidth], "is given queries of width {}, but keys of width {}");
  require_equal(c, k[kSequence], v[kSequence], "is given {} keys, but {} values");
  require_equal(c, k[kHeads], v[kHeads], "is given {} heads of keys, but {} of values");
  c.require(logical_or(eq(q[kHeads], k[kHeads]),
                       logical_and(k[kHeads] > 0, eq(floormod(q[kHeads], maximum(k[kHeads], 1)), 0))),
            strf("{} cannot share {{}} heads of keys among {{}} of queries", c.op_name()), {k[kHeads], q[kHeads]});
  if (const auto mask = c.attr(kCausalMask)) require_choice(c, kCausalMask.name, *mask, {"TopLeft", "BottomRight"});
  if (c.attr(kWindowSize).value_or(1) < 1) throw c.error(codes::kInvalidArgument, "`window_size` must be at least 1");
  return replaced(q, kWidth, v[kWidth]);
}

DType attended_dtype(TypeContext& c) { return shared_dtype(c, {&c.float_tensor(0), &c.tensor(1), &c.tensor(2)}); }

Type infer_attention(TypeContext& c) {
  const PrimExprs shape = attended_shape(c);
  if (c.arg_count() > 3 && is_ranked(c.float_tensor(3))) {
    const PrimExpr keys = extents_at_rank(c, 1, 4)[kSequence];
    require_broadcasts_to(c, 3, c.extents(c.tensor(3)), {shape[kBatch], shape[kHeads], shape[kSequence], keys});
  }
  return c.result(shape, attended_dtype(c));
}

/// Whether the query at `i` of `queries` sees the key at `j` of `keys`.
PrimExpr is_visible(LoopContext& c, const PrimExpr& i, const PrimExpr& queries, const PrimExpr& j,
                    const PrimExpr& keys) {
  const std::optional<std::string> mask = c.attr(kCausalMask);
  const std::optional<int64_t> window = c.attr(kWindowSize);
  const PrimExpr own = mask == "BottomRight" ? i + c.types().analyzer().simplify(keys - queries) : i;
  if (!window) return mask ? j <= own : prim_bool(true);
  return logical_and(mask ? j <= own : j - own < *window, own - j < *window);
}

/// The stages are over (batch, head, query, key). `visible` is given those indices.
void attend(LoopContext& c, const Array* bias, FunctionRef<PrimExpr(Indices)> visible) {
  const Array& q = c.input(0);
  const Array& k = c.input(1);
  const Array& v = c.input(2);
  const DType dtype = accumulator_dtype(q.dtype());
  const PrimExprs rows = {q.shape()[kBatch], q.shape()[kHeads], q.shape()[kSequence]};
  const PrimExprs keys = {k.shape()[kSequence]};
  const PrimExprs square = concatenated(rows, keys);
  const bool shares_heads = !c.types().analyzer().can_prove_equal(q.shape()[kHeads], k.shape()[kHeads]);
  const auto shared = [&](const PrimExpr& head) {
    return shares_heads ? floordiv(head, floordiv(q.shape()[kHeads], k.shape()[kHeads])) : head;
  };
  const std::optional<double> given_scale = c.attr(kScale);
  const PrimExpr& width = q.shape()[kWidth];
  const PrimExpr scale = given_scale      ? prim_const(dtype, *given_scale)
                         : width.as_int() ? prim_const(dtype, 1 / std::sqrt(static_cast<double>(*width.as_int())))
                                          : unary(PrimKind::kRsqrt, cast(dtype, width));

  const Array scores = c.reduce("scores", square, {width}, Reducer::kSum, [&](Indices at, Indices d) {
    return widened(q[{at[0], at[2], at[1], d[0]}]) * widened(k[{at[0], at[3], shared(at[1]), d[0]}]);
  });
  const Array logits = c.compute("logits", square, [&](Indices at) {
    PrimExpr logit = scores[at] * scale;
    if (bias) logit = logit + cast(dtype, (*bias)[c.broadcast_indices(bias->shape(), square, at)]);
    return if_then_else(visible(at), logit, least_value(dtype));
  });
  const Array peak = reduce_over(c, "peak", square, {3}, Reducer::kMax, [&](Indices at) { return logits[at]; });
  const Array weight = c.compute("weight", square, [&](Indices at) {
    const PrimExpr shifted = logits[at] - peak[subrange(at, 0, 3)];
    const PrimExpr power = unary(PrimKind::kExp, shifted);
    const bool is_safe = c.types().call().attrs.flag(kSafeSoftmax.name);
    return if_then_else(visible(at), is_safe ? select(unary(PrimKind::kIsNan, shifted), 0, power) : power, 0);
  });
  const Array total = reduce_over(c, "total", square, {3}, Reducer::kSum, [&](Indices at) { return weight[at]; });
  const Array mixed =
      c.reduce("mixed", concatenated(rows, {v.shape()[kWidth]}), keys, Reducer::kSum, [&](Indices at, Indices j) {
        return weight[replaced(at, 3, j[0])] * widened(v[{at[0], j[0], shared(at[1]), at[3]}]);
      });
  // The peak alone weighs 1, so a total is less only when no key counts, and then the result is 0.
  c.output(
      [&](Indices at) { return mixed[{at[0], at[2], at[1], at[3]}] * (1 / maximum(total[{at[0], at[2], at[1]}], 1)); });
}

void attention_loops(LoopContext& c) {
  attend(c, c.arg_count() > 3 ? &c.input(3) : nullptr, [&](Indices at) {
    return is_visible(c, at[2], c.input(0).shape()[kSequence], at[3], c.input(1).shape()[kSequence]);
  });
}

/// The argument that says where each sequence of keys starts.
size_t key_starts(size_t arg_count) { return arg_count > 5 ? 5 : 3; }

Type infer_var_len(TypeContext& c) {
  const size_t keys = key_starts(c.arg_count());
  c.integer_tensor(3);
  c.integer_tensor(keys);
  const PrimExpr bounds = extents_at_rank(c, 3, 1)[0];
  require_equal(c, bounds, extents_at_rank(c, keys, 1)[0], "is given {} starts of queries, but {} of keys");
  c.require(bounds > 1, strf("{} needs the start and the end of at least one sequence", c.op_name()));
  return c.result(attended_shape(c), attended_dtype(c));
}

void var_len_loops(LoopContext& c) {
  const Array& query_starts = c.input(3);
  const PrimExpr last = query_starts.shape()[0] - 2;
  const Array sequence =
      c.reduce("sequence", {c.input(0).shape()[kSequence]}, {last}, Reducer::kSum,
               [&](Indices i, Indices s) { return cast(kInt64, cast(kInt64, query_starts[{s[0] + 1}]) <= i[0]); });
  attend(c, nullptr, [&](Indices at) {
    const auto bound = [&](size_t arg, int which) { return cast(kInt64, c.input(arg)[{sequence[{at[2]}] + which}]); };
    const size_t keys = key_starts(c.arg_count());
    const PrimExpr j = at[3] - bound(keys, 0);
    const PrimExpr count = bound(keys, 1) - bound(keys, 0);
    return logical_and(is_within(j, count), is_visible(c, at[2] - bound(3, 0), bound(3, 1) - bound(3, 0), j, count));
  });
}

}  // namespace

OpFamily attention_ops() {
  static const std::vector<Param> params = {"query", "key",       "value",     optional_input("bias"),
                                            kScale,  kCausalMask, kWindowSize, kSafeSoftmax};
  static const OpDef ops[] = {
      {.name = "nn.attention",
       .doc =
           "`softmax(query * key * scale + bias) * value` for each head, on [batch, sequence, heads, width]. Keys and "
           "values may have fewer heads. `causal_mask` is \"TopLeft\" or \"BottomRight\", and `window_size` hides "
           "the keys that are that far from a query or further. Hidden positions may be skipped. With `safe_softmax`, "
           "weights that would be NaN are 0.",
       .params = params,
       .infer = infer_attention,
       .loops = attention_loops},
      {.name = "nn.attention_bias",
       .doc = "Another name for `nn.attention`.",
       .params = params,
       .canonical = [](TypeContext& c) { return call_op("nn.attention", c.call().args, c.call().attrs); }},
      {.name = "nn.attention_var_len",
       .doc = "`nn.attention` within each of several sequences that lie end to end, from one start to the next.",
       .params = {"queries",
                  "keys",
                  "values",
                  "seqstart_q",
                  {"max_seqlen_q", Param::Kind::kLeaf},
                  optional_input("seqstart_k"),
                  optional_input("max_seqlen_k", Param::Kind::kLeaf),
                  kScale,
                  kCausalMask,
                  kWindowSize},
       .infer = infer_var_len,
       .loops = var_len_loops},
  };
  return ops;
}

}  // namespace relaxc
