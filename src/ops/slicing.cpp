// Operators that take, replace or surround evenly spaced parts of a tensor.

#include "ops/common.h"
#include "ops/expansion.h"
#include "ops/families.h"
#include "ops/gradient.h"

namespace relaxc {
namespace {

using Kind = Param::Kind;

const Attr<bool> kAssumeInbound("assume_inbound", false);
const Attr<AttrValue> kSections("indices_or_sections");
const Attr<int64_t> kAxis("axis", 0);
const Attr<Ints> kPadWidth("pad_width");
const Attr<std::string> kPadMode("pad_mode", "constant");
const Attr<double> kPadValue("pad_value", 0.0);

/// `count` positions along an axis, from `first` on.
struct Slice {
  PrimExpr first;
  PrimExpr step;
  PrimExpr count;

  PrimExpr operator[](const PrimExpr& n) const { return first + n * step; }
};

/// How many steps lead from `first` to `end` or past it.
PrimExpr steps_between(const PrimExpr& first, const PrimExpr& end, const PrimExpr& step) {
  const PrimExpr stride = clamped(unary(PrimKind::kAbs, maximum(step, -kBeyondAnyExtent)), 1, kBeyondAnyExtent);
  return ceildiv(select(step > 0, end - first, first - end), stride);
}

/// What Python's `[begin:end:step]` takes from an axis.
Slice python_slice(const PrimExpr& extent, const PrimExpr& begin, const PrimExpr& end, const PrimExpr& step) {
  PrimExpr first = slice_bound(extent, begin, step);
  PrimExpr limit = slice_bound(extent, end, step);
  // Going forwards, a start past the axis or an end before it leaves nothing anyway. Without those clamps, the count of
  // `[1:-1]` mentions the extent only once.
  if (step.as_int() > 0 && begin.as_int() >= 0 && begin.as_int() < kBeyondAnyExtent) first = begin;
  if (step.as_int() > 0 && end.as_int() > -kBeyondAnyExtent && end.as_int() < 0) limit = extent + end;
  return {first, step, maximum(steps_between(first, limit, step), 0)};
}

/// The bounds are checked, not clamped, and only those that are known to be negative count from the end.
Slice inbound_slice(TypeContext& c, const PrimExpr& extent, const PrimExpr& begin, const PrimExpr& end,
                    const PrimExpr& step) {
  const auto position = [&](const PrimExpr& bound) {
    return c.analyzer().can_prove(bound < 0) ? bound + extent : bound;
  };
  const Slice slice{position(begin), step, c.analyzer().simplify(steps_between(position(begin), position(end), step))};
  const PrimExpr is_inside = logical_and(is_within(slice.first, extent), is_within(slice[slice.count - 1], extent));
  c.require(logical_or(eq(slice.count, 0), logical_and(slice.count > 0, is_inside)),
            "strided_slice assumes that {}:{} lies within an axis of extent {}, but it does not", {begin, end, extent},
            codes::kIndexOutOfRange);
  return slice;
}

Slice simplified(TypeContext& c, const Slice& slice) {
  c.require(ne(slice.step, 0), strf("{} is given a step of 0", c.op_name()), {}, codes::kInvalidArgument);
  return {c.analyzer().simplify(slice.first), slice.step, c.analyzer().simplify(slice.count)};
}

/// One for each axis of `shape`.
std::vector<Slice> strided_slices(TypeContext& c, const PrimExprs& shape) {
  const std::optional<Extents> given = constant_extents(c.integers(1));
  if (!given) throw c.wrong_argument(1, codes::kInvalidAxis, "constants");
  const std::vector<int> axes = c.axes({given->begin(), given->end()}, static_cast<int>(shape.size()));
  const auto list = [&](size_t arg) {
    PrimExprs values = arg < c.arg_count() ? c.integers(arg) : PrimExprs(axes.size(), 1);
    if (values.size() == axes.size()) return values;
    throw c.wrong_argument(arg, codes::kArgumentCount, strf("{}, one for each axis,", counted(axes.size(), "integer")));
  };
  const PrimExprs begin = list(2);
  const PrimExprs end = list(3);
  const PrimExprs step = list(4);
  std::vector<Slice> slices = mapped(shape, [](const PrimExpr& extent) { return Slice{0, 1, extent}; });
  for (size_t i = 0; i < axes.size(); ++i) {
    const PrimExpr& extent = shape[axes[i]];
    slices[axes[i]] = simplified(c, c.attr(kAssumeInbound) ? inbound_slice(c, extent, begin[i], end[i], step[i])
                                                           : python_slice(extent, begin[i], end[i], step[i]));
  }
  return slices;
}

Type infer_strided_slice(TypeContext& c) {
  const TensorType& x = c.tensor(0);
  if (!is_ranked(x)) return &x;
  const std::vector<Slice> slices = strided_slices(c, c.extents(x));
  if (!x.shape) return c.result_of_rank(x.rank, x.dtype);
  return c.result(mapped(slices, [](const Slice& slice) { return slice.count; }), x.dtype);
}

PrimExpr strided_slice(LoopContext& c, Indices i) {
  const Array& x = c.input(0);
  const std::vector<Slice> slices = strided_slices(c.types(), x.shape());
  return x[mapped(all_axes(x.rank()), [&](int axis) { return slices[axis][i[axis]]; })];
}

Type infer_dynamic_slice(TypeContext& c) {
  const TensorType& x = c.tensor(0);
  for (const size_t arg : {1, 2, 3}) {
    c.integer_tensor(arg);
    const PrimExpr length = extents_at_rank(c, arg, 1)[0];
    if (is_ranked(x)) require_equal(c, x.rank, length, "slices {} axes, but is given bounds for {}");
  }
  return c.result_of_rank(x.rank, x.dtype);
}

/// A kernel that is given the arguments of a `dynamic_strided_slice`.
struct DynamicSlice : KernelBuilder {
  explicit DynamicSlice(const CallNode& call)
      : x(read("x", call.args[0])),
        bounds{read("begin", call.args[1]), read("end", call.args[2]), read("strides", call.args[3])} {}

  Slice along(int axis) const {
    const auto given = [&](size_t i) { return cast(kInt64, bounds[i][{axis}]); };
    return python_slice(x.shape()[axis], given(0), given(1), given(2));
  }

  Array x;
  std::array<Array, 3> bounds;
};

Expr expand_dynamic_slice(Builder& builder, const CallNode& call) {
  DynamicSlice measure(call);
  const std::vector<int> axes = all_axes(measure.x.rank());
  const Buffer counts = measure.scratch("counts", kInt64, {axes.size()});
  measure.emit(requirements_of(call));
  for (const int axis : axes) {
    const Slice slice = measure.along(axis);
    const PrimExpr count =
        checked(ne(slice.step, 0), slice.count, codes::kInvalidArgument, "dynamic_strided_slice is given a step of 0");
    measure.emit({store(counts, {axis}, count)});
  }
  const PrimExprs extents = bind_extents(builder, measure.call(builder, "slice_extents", {counts}));

  DynamicSlice copy(call);
  const Array out = copy.compute("slice", extents, [&](Indices i) {
    return copy.x[mapped(axes, [&](int axis) { return copy.along(axis)[i[axis]]; })];
  });
  return copy.call(builder, "dynamic_strided_slice", {out.buffer()});
}

std::vector<Slice> split_slices(TypeContext& c, const PrimExpr& extent) {
  constexpr int64_t kMostSections = 1 << 16;
  const AttrValue given = c.attr(kSections);
  std::vector<Slice> slices;
  if (const std::optional<int64_t> sections = given.as_int(); sections > 0 && sections <= kMostSections) {
    const PrimExpr size = c.analyzer().simplify(ceildiv(extent, *sections));
    for (int64_t n = 0; n < *sections; ++n)
      slices.push_back({size * n, 1, n + 1 < *sections ? size : extent - size * n});
    c.require(slices.back().count >= 0, "split cannot make {} sections of an axis of extent {}", {*sections, extent});
    return slices;
  }
  const auto* cuts = given.as<AttrList>();
  if (!cuts || !std::ranges::all_of(*cuts, [](const AttrValue& cut) { return cut.as_int().has_value(); })) {
    throw c.error(codes::kInvalidArgument,
                  "split needs 1 to {} sections or a list of constant indices, but is given {}", kMostSections, given);
  }
  // A cut that lies within the axis unless a symbol is negative is taken to, and that is checked.
  Analyzer usual;
  PrimExprs symbols;
  collect_vars(extent, symbols);
  usual.assume_extents(symbols);
  for (const AttrValue& cut : *cuts) {
    const PrimExpr is_inside = extent >= *cut.as_int();
    if (!usual.can_prove(is_inside) || c.analyzer().can_prove(is_inside)) continue;
    c.require(is_inside, "split cannot cut an axis of extent {} at {}", {extent, *cut.as_int()});
    c.analyzer().assume(is_inside);
  }
  for (size_t n = 0; n <= cuts->size(); ++n) {
    const int64_t begin = n == 0 ? 0 : *(*cuts)[n - 1].as_int();
    const int64_t end = n == cuts->size() ? INT64_MAX : *(*cuts)[n].as_int();
    slices.push_back(simplified(c, python_slice(extent, begin, end, 1)));
  }
  return slices;
}

Type infer_split(TypeContext& c) {
  const TensorType& x = c.tensor(0);
  const int axis = is_ranked(x) ? c.axis(c.attr(kAxis), x.rank) : 0;
  const Types parts =
      mapped(split_slices(c, x.shape ? (*x.shape)[axis] : c.unknown_extent()), [&](const Slice& slice) -> Type {
        return x.shape ? c.result(replaced(*x.shape, axis, slice.count), x.dtype) : c.result_of_rank(x.rank, x.dtype);
      });
  return parts.size() == 1 ? parts[0] : tuple_type(parts);
}

void split_loops(LoopContext& c) {
  const Array& x = c.input(0);
  const int axis = c.types().axis(c.attr(kAxis), x.rank());
  for (const Slice& slice : split_slices(c.types(), x.shape()[axis])) {
    c.output([&](Indices i) { return x[replaced(i, axis, slice[i[axis]])]; });
  }
}

Slice scattered_slice(TypeContext& c, const PrimExpr& extent) {
  const PrimExpr step = c.integer(4);
  c.require(step > 0, "slice_scatter needs a positive step, but is given {}", {step}, codes::kInvalidArgument);
  return simplified(c, python_slice(extent, c.integer(2), c.integer(3), step));
}

Type infer_slice_scatter(TypeContext& c) {
  const TensorType& x = c.tensor(0);
  c.common_dtype(0, 1);
  if (!is_ranked(x)) return &x;
  const PrimExprs shape = c.extents(x);
  const PrimExprs source = extents_at_rank(c, 1, x.rank);
  const int axis = c.axis(c.attr(kAxis), x.rank);
  const PrimExprs wanted = replaced(shape, axis, scattered_slice(c, shape[axis]).count);
  for (int i = 0; i < x.rank; ++i) require_equal(c, wanted[i], source[i], "fills a slice of extent {} from one of {}");
  return &x;
}

PrimExpr slice_scatter(LoopContext& c, Indices i) {
  const Array& x = c.input(0);
  const int axis = c.types().axis(c.attr(kAxis), x.rank());
  const Slice slice = scattered_slice(c.types(), x.shape()[axis]);
  const PrimExpr n = floordiv(i[axis] - slice.first, slice.step);
  const PrimExpr is_replaced =
      logical_and(is_within(n, slice.count), eq(floormod(i[axis] - slice.first, slice.step), 0));
  return if_then_else(is_replaced, c.input(1)[replaced(i, axis, n)], x[i]);
}

Type infer_pad(TypeContext& c) {
  const TensorType& x = c.tensor(0);
  const Ints widths = c.attr(kPadWidth);
  const bool copies = choice(c, kPadMode, {"constant", "reflect", "replicate", "circular"}) != "constant";
  if (widths.size() % 2 != 0 || (is_ranked(x) && std::ssize(widths) != int64_t{2} * x.rank)) {
    throw c.error(codes::kInvalidArgument, "nn.pad needs two widths for each axis of {}, but is given {}",
                  c.arg_name(0), widths.size());
  }
  PrimExprs shape = extents_at_rank(c, 0, static_cast<int>(widths.size() / 2));
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t before = widths[2 * axis];
    const int64_t after = widths[2 * axis + 1];
    if (copies && (before > 0 || after > 0)) c.require(shape[axis] > 0, "nn.pad cannot copy from an empty axis");
    shape[axis] = shape[axis] + before + after;
    c.require(shape[axis] >= 0, "nn.pad leaves an axis with the extent {}", {shape[axis]});
  }
  return c.result(shape, x.dtype);
}

PrimExpr pad(LoopContext& c, Indices i) {
  const Array& x = c.input(0);
  const Ints widths = c.attr(kPadWidth);
  const std::string mode = c.attr(kPadMode);
  PrimExprs source = i;
  PrimExpr is_inside = prim_bool(true);
  for (size_t axis = 0; axis < i.size(); ++axis) {
    const PrimExpr& extent = x.shape()[axis];
    PrimExpr& index = source[axis];
    index = index - widths[2 * axis];
    if (widths[2 * axis] <= 0 && widths[2 * axis + 1] <= 0) continue;
    if (mode == "constant") is_inside = logical_and(is_inside, is_within(index, extent));
    if (mode == "replicate") index = clamped(index, 0, extent - 1);
    if (mode == "circular") index = floormod(index, extent);
    if (mode == "reflect") {
      const PrimExpr period = maximum(extent * 2 - 2, 1);
      index = minimum(floormod(index, period), period - floormod(index, period));
    }
  }
  return if_then_else(is_inside, x[source], c.attr(kPadValue));
}

/// The positions that were picked are found by slicing a tensor of all positions.
Exprs slice_gradient(GradientContext& g) {
  const PrimExpr count = product(g.shape());
  const Formula all(
      call_op("arange", {make_prim_value(0), make_prim_value(count), make_prim_value(1)}, {{"dtype", kInt64}}), kInt64);
  const Exprs bounds(g.call().args.begin() + 1, g.call().args.end());
  const Formula picked = all.reshape(g.shape()).call("strided_slice", bounds, g.call().attrs);
  return {g.dy().call("grad.take_backward", {g.x().reshape({count}), picked}).reshape(g.shape())};
}

Exprs pad_gradient(GradientContext& g) {
  if (*g.call().attrs["pad_mode"].as<std::string>() != "constant") throw g.needs("the mode \"constant\"");
  const Ints widths = mapped(AttrTraits<Ints>::read(g.call().attrs["pad_width"]), std::negate());
  return {g.dy().op("nn.pad", {{"pad_width", widths}})};
}

}  // namespace

OpFamily slicing_ops() {
  static const OpDef ops[] = {
      {.name = "strided_slice",
       .doc = "`begin:end:stride` along each of `axes`, as in Python. With `assume_inbound` the bounds are checked "
              "instead of clamped, which keeps the shape simple.",
       .params = {"x",
                  {"axes", Kind::kTuple},
                  {"begin", Kind::kTuple},
                  {"end", Kind::kTuple},
                  optional_input("strides", Kind::kTuple),
                  kAssumeInbound},
       .infer = infer_strided_slice,
       .element = strided_slice,
       .gradient = slice_gradient},
      {.name = "dynamic_strided_slice",
       .doc = "`begin:end:stride` along every axis, with the bounds in tensors.",
       .params = {"x", "begin", "end", "strides"},
       .infer = infer_dynamic_slice,
       .expand = expand_dynamic_slice},
      {.name = "split",
       .doc =
           "Cuts `x` along `axis` at the given indices, or into that many sections, of which the last may be smaller.",
       .params = {"x", kSections, kAxis},
       .infer = infer_split,
       .loops = split_loops,
       .gradient = [](GradientContext& g) -> Exprs {
         return {g.dy().op("concat", {{"axis", g.call().attrs["axis"]}})};
       }},
      {.name = "slice_scatter",
       .doc = "`input_tensor`, with `src` in place of `start:end:step` along `axis`.",
       .params = {"input_tensor", "src", {"start", Kind::kLeaf}, {"end", Kind::kLeaf}, {"step", Kind::kLeaf}, kAxis},
       .infer = infer_slice_scatter,
       .element = slice_scatter},
      {.name = "nn.pad",
       .doc = "Adds elements before and after each axis: \"constant\", \"reflect\", \"replicate\" or \"circular\". A "
              "negative width removes some.",
       .params = {"data", kPadWidth, kPadMode, kPadValue},
       .infer = infer_pad,
       .element = pad,
       .gradient = pad_gradient},
  };
  return ops;
}

}  // namespace relaxc
