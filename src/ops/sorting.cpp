// Operators that order elements or search among them. Sorts are stable, and NaN is above every number.

#include "ops/common.h"
#include "ops/expansion.h"
#include "ops/families.h"
#include "ops/ordering.h"

namespace relaxc {
namespace {

using Kind = Param::Kind;

const Attr<int64_t> kAxis("axis", -1);
const Attr<bool> kDescending("descending", false);
const Attr<DType> kIndexDType("dtype", kInt32);
const Attr<int64_t> kCount("k", 1);
const Attr<std::string> kReturned("ret_type", "both");
const Attr<bool> kLargest("largest", true);
const Attr<std::optional<Ints>> kMedianAxes("axis");
const Attr<bool> kKeepDims("keepdims", false);
const Attr<bool> kOutInt32("out_int32", false);
const Attr<bool> kRight("right", false);

/// Sorts the first argument along `axis`, and gives the results that are wanted, each as long as its shape says.
void output_sorted(LoopContext& c, bool descending, bool wants_values, bool wants_positions) {
  const Array& x = c.input(0);
  const int axis = c.types().axis(c.attr(kAxis), x.rank());
  const Buffer values = wants_values ? c.output_buffer() : Buffer();
  const Buffer positions = wants_positions ? c.output_buffer() : Buffer();
  write_sorted(c, x, axis, descending, values, positions);
}

Type infer_sort(TypeContext& c) {
  const TensorType& x = c.tensor(0);
  if (is_ranked(x)) c.axis(c.attr(kAxis), x.rank);
  return &x;
}

Type infer_argsort(TypeContext& c) {
  return c.result_like(infer_sort(c)->to<TensorType>(), or_else(c.attr(kIndexDType), kInt32));
}

Type infer_topk(TypeContext& c) {
  Ref<TensorType> values = &c.tensor(0);
  if (is_ranked(*values)) {
    const PrimExprs shape = c.extents(*values);
    const int axis = c.axis(c.attr(kAxis), values->rank);
    const PrimExpr count = c.attr(kCount) > 0 ? PrimExpr(c.attr(kCount)) : shape[axis];
    c.require(count <= shape[axis], "topk cannot take {} elements from an axis of extent {}", {count, shape[axis]});
    values = c.result(replaced(shape, axis, count), values->dtype);
  }
  const Type positions = c.result_like(*values, or_else(c.attr(kIndexDType), kInt32));
  const std::string returned = choice(c, kReturned, {"both", "values", "indices"});
  return returned == "both" ? tuple_type({values, positions}) : (returned == "values" ? Type(values) : positions);
}

void topk_loops(LoopContext& c) {
  output_sorted(c, c.attr(kLargest), c.attr(kReturned) != "indices", c.attr(kReturned) != "values");
}

std::vector<int> median_axes(TypeContext& c, int rank) {
  const std::optional<Ints> given = c.attr(kMedianAxes);
  return given ? c.axes(*given, rank) : all_axes(rank);
}

Type infer_median(TypeContext& c) {
  const TensorType& x = c.tensor(0);
  const std::optional<Ints> given = c.attr(kMedianAxes);
  Ref<TensorType> values = c.result_of_rank(given || c.attr(kKeepDims) ? kUnknownRank : 0, x.dtype);
  if (is_ranked(x)) {
    const PrimExprs shape = c.extents(x);
    const std::vector<int> axes = median_axes(c, x.rank);
    c.require(product(at_axes(shape, axes)) > 0, "median has no element to choose, as an axis is empty");
    const PrimExprs kept = without_axes(shape, axes);
    values = c.result(c.attr(kKeepDims) ? merge_axes(kept, PrimExprs(axes.size(), 1), axes) : kept, x.dtype);
  }
  return given && given->size() == 1 ? tuple_type({values, c.result_like(*values, kInt64)}) : Type(values);
}

void median_loops(LoopContext& c) {
  const Array& x = c.input(0);
  const std::vector<int> axes = median_axes(c.types(), x.rank());
  const PrimExprs extents = at_axes(x.shape(), axes);
  const PrimExpr count = product(extents);
  const Buffer values = c.output_buffer();
  const Buffer positions = c.result_count() > 1 ? c.output_buffer() : Buffer();
  c.emit("median", without_axes(x.shape(), axes), [&](Indices row) {
    const auto item = [&](const PrimExpr& position) { return x[merge_axes(row, unflatten(position, extents), axes)]; };
    Procedure p;
    const Order order(p, count, [&](const PrimExpr& a, const PrimExpr& b) { return is_below(item(a), item(b)); });
    const PrimExpr has_nan = unary(PrimKind::kIsNan, item(order[count - 1]));
    const PrimExpr chosen = p.let("chosen", order[select(has_nan, count - 1, floordiv(count - 1, 2))]);
    const PrimExprs at = c.attr(kKeepDims) ? merge_axes(row, PrimExprs(axes.size(), 0), axes) : row;
    p.set(values, at, item(chosen));
    if (positions) p.set(positions, at, chosen);
    return p.finish();
  });
}

Type infer_bucketize(TypeContext& c) {
  c.tensor_of_rank(1, 1);
  return c.result_like(c.tensor(0), c.attr(kOutInt32) ? kInt32 : kInt64);
}

void bucketize_loops(LoopContext& c) {
  const Array& boundaries = c.input(1);
  const Buffer out = c.output_buffer();
  c.emit("bucketize", out->shape, [&](Indices i) {
    Procedure p;
    const Buffer low = p.variable("low", 0);
    const Buffer high = p.variable("high", boundaries.shape()[0]);
    p.repeat_while(value_of(low) < value_of(high), [&] {
      const PrimExpr middle = p.let("middle", floordiv(value_of(low) + value_of(high), 2));
      const PrimKind comparison = c.attr(kRight) ? PrimKind::kLt : PrimKind::kLe;
      const PrimExpr is_before = p.let("is_before", binary(comparison, c.input(0)[i], boundaries[{middle}]));
      p.set(high, select(is_before, middle, value_of(high)));
      p.set(low, select(is_before, value_of(low), middle + 1));
    });
    p.set(out, i, value_of(low));
    return p.finish();
  });
}

/// What a call of `unique` asks for.
struct UniqueOptions {
  explicit UniqueOptions(TypeContext& c) {
    const auto constant = [&](size_t i) {
      if (const std::optional<int64_t> value = c.integer(i).as_int()) return *value;
      throw c.wrong_argument(i, codes::kInvalidArgument, "a constant");
    };
    sorted = constant(1) != 0;
    for (size_t i = 0; i < wanted.size(); ++i) wanted[i] = constant(2 + i) != 0;
    if (!is_left_out(c, 5)) axis = is_ranked(c.tensor(0)) ? c.axis(constant(5), c.tensor(0).rank) : 0;
  }

  bool sorted;
  /// The first positions, the inverse and the counts.
  std::array<bool, 3> wanted{};
  std::optional<int> axis;
};

Type infer_unique(TypeContext& c) {
  const UniqueOptions options(c);
  Types results = {c.result_of_rank(options.axis ? c.tensor(0).rank : 1, c.tensor(0).dtype)};
  results.resize(1 + std::ranges::count(options.wanted, true), c.result_of_rank(1, kInt64));
  return results.size() == 1 ? results[0] : tuple_type(results);
}

/// Gives each slice of `x` along `axis` the number of the group of equal ones that it is in, and counts the groups.
Body number_groups(const Buffer& x, int axis, bool sorted, const Buffer& groups, const Buffer& total) {
  const PrimExpr& count = x->shape[axis];
  Procedure p;
  const auto precedes = [&](const PrimExpr& a, const PrimExpr& b) {
    const Buffer verdict = p.variable("verdict", 0);
    p.repeat(without_axes(x->shape, {axis}), [&](Indices rest) {
      const PrimExpr first = load(x, merge_axes(rest, {a}, {axis}));
      const PrimExpr second = load(x, merge_axes(rest, {b}, {axis}));
      const PrimExpr here = select(is_below(first, second), -1, select(is_below(second, first), 1, 0));
      p.set(verdict, select(eq(value_of(verdict), 0), here, value_of(verdict)));
    });
    return value_of(verdict) < 0;
  };
  const Order order(p, count, precedes);
  p.set(total, {0}, minimum(count, 1));
  p.repeat(count, [&](const PrimExpr& rank) {
    const PrimExpr is_new = precedes(order[maximum(rank - 1, 0)], order[rank]);
    p.set(total, {0}, load(total, {0}) + select(is_new, 1, 0));
    p.set(groups, {order[rank]}, load(total, {0}) - 1);
  });
  if (sorted) return p.finish();

  const Buffer numbers = p.array("numbers", kInt64, {count});
  const Buffer seen = p.variable("seen", 0);
  p.repeat(count, [&](const PrimExpr& i) { p.set(numbers, {i}, -1); });
  p.repeat(count, [&](const PrimExpr& i) {
    const PrimExpr group = p.let("group", load(groups, {i}));
    p.when(load(numbers, {group}) < 0, [&] {
      p.set(numbers, {group}, value_of(seen));
      p.set(seen, value_of(seen) + 1);
    });
    p.set(groups, {i}, load(numbers, {group}));
  });
  return p.finish();
}

Expr expand_unique(Builder& builder, const CallNode& call) {
  TypeContext context(call);
  const UniqueOptions options(context);
  const Expr data =
      options.axis
          ? call.args[0]
          : builder.leaf(call_op("reshape", {call.args[0], make_shape({product(*extents_of(call.args[0]->type))})}));
  const int axis = options.axis.value_or(0);
  KernelBuilder grouping;
  const Buffer given = grouping.read("x", data).buffer();
  const PrimExpr& count = given->shape[axis];
  const Buffer numbers = grouping.scratch("groups", kInt64, {count});
  const Buffer total = grouping.scratch("total", kInt64, {1});
  grouping.emit(number_groups(given, axis, options.sorted, numbers, total));
  const Var numbered = builder.emit(grouping.call(builder, "unique_groups", {numbers, total}));
  const Var inverse = builder.emit(make_tuple_item(numbered, 0));
  const PrimExpr distinct = bind_extents(builder, make_tuple_item(numbered, 1))[0];

  KernelBuilder k;
  const Buffer x = k.read("x", data).buffer();
  const Buffer groups = k.read("groups", inverse).buffer();
  const Buffer values = k.scratch("values", x->dtype, replaced(x->shape, axis, distinct));
  const Buffer firsts = k.scratch("firsts", kInt64, {distinct});
  const Buffer sizes = k.scratch("sizes", kInt64, {distinct});
  Procedure p;
  p.repeat(distinct, [&](const PrimExpr& group) { p.set(sizes, {group}, 0); });
  p.repeat(count, [&](const PrimExpr& step) {
    const PrimExpr i = count - 1 - step;
    const PrimExpr group = p.let("group", load(groups, {i}));
    p.set(firsts, {group}, i);
    p.set(sizes, {group}, load(sizes, {group}) + 1);
  });
  p.repeat(values->shape, [&](Indices i) { p.set(values, i, load(x, replaced(i, axis, load(firsts, {i[axis]})))); });
  k.emit(p.finish());
  const Var found = builder.emit(k.call(builder, "unique", {values, firsts, sizes}));

  Exprs results = {make_tuple_item(found, 0)};
  const Expr extras[] = {make_tuple_item(found, 1), inverse, make_tuple_item(found, 2)};
  for (size_t i = 0; i < options.wanted.size(); ++i) {
    if (options.wanted[i]) results.push_back(extras[i]);
  }
  return results.size() == 1 ? results[0] : make_tuple(results);
}

PrimExpr count_nonzero(Builder& builder, const Expr& data) {
  KernelBuilder k;
  const Array x = k.read("x", data);
  const Array total = k.reduce("total", {1}, x.shape(), Reducer::kSum,
                               [&](Indices, Indices i) { return cast(kInt64, cast(kBool, x[i])); });
  return bind_extents(builder, k.call(builder, "count_nonzero", {total.buffer()}))[0];
}

Expr expand_nonzero(Builder& builder, const CallNode& call) {
  const PrimExpr found = count_nonzero(builder, call.args[0]);
  KernelBuilder k;
  const Buffer x = k.read("x", call.args[0]).buffer();
  const int64_t rank = std::ssize(x->shape);
  const Buffer out = k.scratch("out", kInt64, {std::max<int64_t>(rank, 1), found});
  Procedure p;
  const Buffer next = p.variable("next", 0);
  p.repeat(x->shape, [&](Indices i) {
    p.when(logical_and(cast(kBool, load(x, i)), value_of(next) < found), [&] {
      for (int64_t axis = 0; axis < std::max<int64_t>(rank, 1); ++axis)
        p.set(out, {axis, value_of(next)}, rank == 0 ? 0 : i[axis]);
      p.set(next, value_of(next) + 1);
    });
  });
  k.emit(p.finish());
  return k.call(builder, "nonzero", {out});
}

Type infer_nonzero(TypeContext& c) {
  c.tensor(0);
  return c.result_of_rank(2, kInt64);
}

}  // namespace

OpFamily sorting_ops() {
  static const OpDef ops[] = {
      {.name = "sort",
       .doc = "The elements in order along `axis`. The sort is stable, and NaN is above every number.",
       .params = {"x", kAxis, kDescending},
       .infer = infer_sort,
       .loops = [](LoopContext& c) { output_sorted(c, c.attr(kDescending), true, false); }},
      {.name = "argsort",
       .doc = "The positions that `sort` takes its elements from.",
       .params = {"data", kAxis, kDescending, kIndexDType},
       .infer = infer_argsort,
       .loops = [](LoopContext& c) { output_sorted(c, c.attr(kDescending), false, true); }},
      {.name = "topk",
       .doc = "The `k` largest or smallest elements in order, or all if `k` is below 1: their \"values\", their "
              "\"indices\" or \"both\".",
       .params = {"data", kCount, kAxis, kReturned, kLargest, kIndexDType},
       .infer = infer_topk,
       .loops = topk_loops},
      {.name = "median",
       .doc = "The lower of the middle elements, or NaN if any is. Along one axis, also its position.",
       .params = {"x", kMedianAxes, kKeepDims},
       .infer = infer_median,
       .loops = median_loops},
      {.name = "bucketize",
       .doc = "How many of the rising `boundaries` are below each element, or with `right` not above it.",
       .params = {"input_tensor", "boundaries", kOutInt32, kRight},
       .infer = infer_bucketize,
       .loops = bucketize_loops},
      {.name = "unique",
       .doc = "The distinct elements, or slices along `axis`, sorted or in order of appearance. On request also where "
              "each is first, which one each input is, and how often each occurs.",
       .params = {"x",
                  {"sorted", Kind::kLeaf, true},
                  {"return_index", Kind::kLeaf, false},
                  {"return_inverse", Kind::kLeaf, false},
                  {"return_counts", Kind::kLeaf, false},
                  optional_input("axis", Kind::kLeaf)},
       .infer = infer_unique,
       .expand = expand_unique},
      {.name = "nonzero",
       .doc = "The indices of the elements that are not zero, with a row for each axis.",
       .params = {"x"},
       .infer = infer_nonzero,
       .expand = expand_nonzero},
  };
  return ops;
}

}  // namespace relaxc
