// A cache is a tensor with room to spare along one axis. Each sequence of a batch has filled it up to a point of its
// own.

#include <cmath>

#include "ir/builder.h"
#include "ops/common.h"
#include "ops/expansion.h"
#include "ops/families.h"

namespace relaxc {
namespace {

const Attr<int64_t> kAxis("axis", -2);
const Attr<std::optional<double>> kScale("scale");
const Attr<std::optional<int64_t>> kWindowSize("window_size");
const Attr<std::optional<double>> kSoftCap("soft_cap");

Type infer_update_slice(TypeContext& c) {
  const TensorType& cache = tensor_of_least_rank(c, 0, 1);
  c.common_dtype(0, 1);
  const Ref<TensorType> start = tensor_or_prim(c, 2);
  if (start->rank > 1 || !(start->dtype.is_void() || start->dtype.is_integer()))
    throw c.wrong_argument(2, codes::kTypeMismatch, "an integer, or a vector of them");
  if (!is_ranked(cache)) return &cache;
  const int axis = c.axis(c.attr(kAxis), cache.rank);
  const PrimExprs shape = c.extents(cache);
  const PrimExprs rows = extents_at_rank(c, 1, cache.rank);
  for (int i = 0; i < cache.rank; ++i) {
    if (i != axis)
      require_equal(c, shape[i], rows[i],
                    strf("is given extent {{}} at axis {} of the cache, but {{}} in the rows", i));
  }
  if (start->rank == 1) {
    if (axis == 0)
      throw c.error(codes::kInvalidArgument, "update_slice takes one start if it writes along the first axis");
    require_equal(c, shape[0], c.extents(*start)[0], "is given a cache of {} sequences, but {} starts");
  }
  return &cache;
}

PrimExpr update_slice(LoopContext& c, Indices i) {
  const Array& cache = c.input(0);
  const Array& rows = c.input(1);
  const int axis = c.types().axis(c.attr(kAxis), cache.rank());
  const PrimExpr& capacity = cache.shape()[axis];
  const PrimExpr& count = rows.shape()[axis];
  const PrimExpr given = cast(kInt64, c.input(2)[subrange(i, 0, c.input(2).rank())]);
  const PrimExpr start =
      checked(logical_and(given >= 0, given <= capacity - count), given, codes::kIndexOutOfRange,
              "update_slice cannot write {} rows from row {} on in a cache of {}", {count, given, capacity});
  return if_then_else(logical_and(i[axis] >= start, i[axis] - count < start), rows[replaced(i, axis, i[axis] - given)],
                      cache[i]);
}

Type infer_cached_attention(TypeContext& c) {
  const PrimExprs q = extents_at_rank(c, 0, 4);
  const PrimExprs k = extents_at_rank(c, 1, 4);
  const PrimExprs v = extents_at_rank(c, 2, 4);
  for (const size_t i : {1, 2}) c.float_tensor(i);
  c.integer_tensor(3);
  require_equal(c, q[0], k[0], "is given {} batches of queries, but {} of keys");
  require_equal(c, k[0], v[0], "is given {} batches of keys, but {} of values");
  require_equal(c, q[0], extents_at_rank(c, 3, 1)[0], "is given {} batches of queries, but {} starts");
  require_equal(c, q[3], k[3], "is given queries of width {}, but keys of width {}");
  require_equal(c, k[1], v[1], "is given {} heads of keys, but {} of values");
  require_equal(c, k[2], v[2], "is given {} keys, but {} values");
  c.require(logical_and(k[1] > 0, eq(floormod(q[2], maximum(k[1], 1)), 0)),
            strf("{} cannot share {{}} heads of keys among {{}} of queries", c.op_name()), {k[1], q[2]});
  if (c.attr(kWindowSize).value_or(1) < 1) throw c.error(codes::kInvalidArgument, "`window_size` must be at least 1");
  if (!(c.attr(kSoftCap).value_or(1) > 0)) throw c.error(codes::kInvalidArgument, "`soft_cap` must be above 0");
  return c.result(replaced(q, 3, v[3]), c.float_tensor(0).dtype);
}

/// So that keys whose scores are all -inf count for nothing.
PrimExpr finite(const PrimExpr& peak) { return maximum(peak, prim_const(Scalar::lowest(peak->dtype))); }

/// The peak alone weighs 1, so a total is less only when no key counts, and then the result is 0.
PrimExpr over_total(const PrimExpr& sum, const PrimExpr& total) { return sum * (1 / maximum(total, 1)); }

/// The heads of queries that share a head of keys get an axis of their own, so that they read it together. A lone query
/// takes the keys in parts, which threads can share. Gives the peak of the scores, the total of the weights and the
/// mean of the values, for each (batch, head of keys, part, head in its group, query).
Expr attend_in_parts(Builder& builder, const CallNode& call) {
  constexpr int64_t kPart = 256;
  KernelBuilder b;
  const Array q = b.read("query", call.args[0]);
  const Array k = b.read("keys", call.args[1]);
  const Array v = b.read("values", call.args[2]);
  const Array starts = b.read("starts", call.args[3]);
  b.emit(requirements_of(call));
  const DType dtype = accumulator_dtype(q.dtype());
  const PrimExpr group = Analyzer().simplify(floordiv(q.shape()[2], maximum(k.shape()[1], 1)));
  const PrimExpr& length = k.shape()[2];
  const PrimExpr is_lone = eq(q.shape()[1], 1);
  const PrimExprs rows = {q.shape()[0], k.shape()[1], select(is_lone, ceildiv(length, kPart), 1), group, q.shape()[1]};
  const PrimExprs keys = {select(is_lone, kPart, length)};
  const PrimExprs square = concatenated(rows, keys);
  const PrimExpr& width = q.shape()[3];
  const std::optional<double> given_scale = kScale.of(call);
  const PrimExpr scale = given_scale      ? prim_const(dtype, *given_scale)
                         : width.as_int() ? prim_const(dtype, 1 / std::sqrt(static_cast<double>(*width.as_int())))
                                          : unary(PrimKind::kRsqrt, cast(dtype, width));
  const auto if_visible = [&](Indices at, const PrimExpr& value, const PrimExpr& otherwise) {
    const PrimExpr start = cast(kInt64, starts[{at[0]}]);
    const PrimExpr key = at[2] * kPart + at[5];
    PrimExpr visible = logical_and(key - at[4] <= start, key < length);
    if (const std::optional<int64_t> window = kWindowSize.of(call))
      visible = logical_and(visible, key - at[4] + std::min(*window, kBeyondAnyExtent) > start);
    return if_then_else(visible, value, otherwise);
  };
  const auto cached = [&](const Array& cache, Indices at, const PrimExpr& j, const PrimExpr& d) {
    return cast(dtype, cache[{at[0], at[1], minimum(at[2] * kPart + j, length - 1), d}]);
  };

  const Array scores = b.reduce("scores", square, {width}, Reducer::kSum, [&](Indices at, Indices d) {
    return cast(dtype, q[{at[0], at[4], at[1] * group + at[3], d[0]}]) * cached(k, at, at[5], d[0]);
  });
  const Array logits = b.compute("logits", square, [&](Indices at) {
    const std::optional<double> cap = kSoftCap.of(call);
    const PrimExpr logit = cap ? unary(PrimKind::kTanh, scores[at] * (scale / *cap)) * *cap : scores[at] * scale;
    return if_visible(at, logit, least_value(dtype));
  });
  const Array peak =
      b.reduce("peak", rows, keys, Reducer::kMax, [&](Indices at, Indices j) { return logits[concatenated(at, j)]; });
  const Array weight = b.compute("weight", square, [&](Indices at) {
    return if_visible(at, unary(PrimKind::kExp, logits[at] - finite(peak[subrange(at, 0, 5)])), prim_const(dtype, 0));
  });
  const Array total =
      b.reduce("total", rows, keys, Reducer::kSum, [&](Indices at, Indices j) { return weight[concatenated(at, j)]; });
  const Array mixed =
      b.reduce("mixed", concatenated(rows, {v.shape()[3]}), keys, Reducer::kSum,
               [&](Indices at, Indices j) { return weight[replaced(at, 5, j[0])] * cached(v, at, j[0], at[5]); });
  const Array mean =
      b.compute("mean", mixed.shape(), [&](Indices at) { return over_total(mixed[at], total[subrange(at, 0, 5)]); });
  return b.call(builder, "cached_attention", {peak.buffer(), total.buffer(), mean.buffer()});
}

/// From what `attend_in_parts` gives, to [batch, query, head of keys, head in its group, width].
Expr merge_parts(Builder& builder, const Var& parts, DType dtype) {
  KernelBuilder b;
  const auto field = [&](const std::string& name, int i) {
    return b.read(name, builder.emit(make_tuple_item(parts, i), name));
  };
  const Array peak = field("peak", 0);
  const Array total = field("total", 1);
  const Array mean = field("mean", 2);
  const PrimExprs& given = mean.shape();
  const PrimExprs heads = {given[0], given[4], given[1], given[3]};
  const auto in_part = [](Indices at, const PrimExpr& part) { return PrimExprs{at[0], at[2], part, at[3], at[1]}; };
  const Array top =
      b.reduce("top", heads, {given[2]}, Reducer::kMax, [&](Indices at, Indices p) { return peak[in_part(at, p[0])]; });
  const Array share = b.compute("share", peak.shape(), [&](Indices at) {
    return unary(PrimKind::kExp, peak[at] - finite(top[{at[0], at[4], at[1], at[3]}])) * total[at];
  });
  const Array whole = b.reduce("whole", heads, {given[2]}, Reducer::kSum,
                               [&](Indices at, Indices p) { return share[in_part(at, p[0])]; });
  const Array merged = b.reduce(
      "merged", concatenated(heads, {given[5]}), {given[2]}, Reducer::kSum,
      [&](Indices at, Indices p) { return share[in_part(at, p[0])] * mean[concatenated(in_part(at, p[0]), {at[4]})]; });
  const Array out = b.compute("attention", merged.shape(), [&](Indices at) {
    return cast(dtype, over_total(merged[at], whole[subrange(at, 0, 4)]));
  });
  return b.call(builder, "merge_attention", {out.buffer()});
}

Expr expand_cached_attention(Builder& builder, const CallNode& call) {
  const Var parts = builder.emit(with_span(attend_in_parts(builder, call), call.span), "parts");
  const Expr merged = with_span(merge_parts(builder, parts, call.type->to<TensorType>().dtype), call.span);
  return call_op("reshape", {merged, make_shape(extents_of(call.type).value())});
}

}  // namespace

OpFamily cache_ops() {
  static const OpDef ops[] = {
      {.name = "update_slice",
       .doc = "`cache`, with `rows` in place of as many along `axis` from `start` on. That is one integer, or a vector "
              "with "
              "one for each position along the first axis. If `cache` is state, it is written in place.",
       .params = {"cache", "rows", {"start", Param::Kind::kLeaf}, kAxis},
       .infer = infer_update_slice,
       .element = update_slice},
      {.name = "nn.cached_attention",
       .doc =
           "Causal attention of queries [batch, sequence, heads, width] to keys and values [batch, heads, length, "
           "width], which may have fewer heads and bits. Query i of sequence b has the position `starts[b] + i`. "
           "`window_size` is as for `nn.attention`, and `soft_cap` takes a score s to `soft_cap * tanh(s / soft_cap)`.",
       .params = {"query", "keys", "values", "starts", kScale, kWindowSize, kSoftCap},
       .infer = infer_cached_attention,
       .expand = expand_cached_attention},
  };
  return ops;
}

}  // namespace relaxc
