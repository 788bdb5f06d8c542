// The maximum or the mean of each window, in one, two and three dimensions.

#include "ops/common.h"
#include "ops/families.h"
#include "ops/gradient.h"
#include "ops/layout.h"

namespace relaxc {
namespace {

// The defaults of these depend on the operator, and are given with its parameters.
const Attr<std::string> kLayout("layout");
const Attr<bool> kCountsPadding("count_include_pad");

const Attr<bool> kCeilMode("ceil_mode", false);
const Attr<std::optional<std::string>> kOutLayout("out_layout");
const Attr<std::optional<Ints>> kOutputSize("output_size");

std::string out_layout(TypeContext& c) { return c.attr(kOutLayout).value_or(c.attr(kLayout)); }

/// What all pools have. In their name, the number of dimensions follows `pool`.
struct Pool {
  explicit Pool(TypeContext& c)
      : dimensions(c.op_name()[c.op_name().find("pool") + 4] - '0'),
        data(c, kLayout.name, c.attr(kLayout), logical_axes("NC", dimensions)),
        out(c, kOutLayout.name, out_layout(c), logical_axes("NC", dimensions)) {}

  int dimensions;
  Layout data;
  Layout out;
};

struct SlidingPool : Pool {
  explicit SlidingPool(TypeContext& c)
      : Pool(c), window(c, dimensions), sizes(per_axis(c, "pool_size", dimensions, 1)) {}

  /// Combines the elements of each window as `dtype`, with `fill` wherever the data has none.
  Array reduce(LoopContext& c, const LaidOutArray& x, Reducer reducer, const PrimExpr& fill, DType dtype,
               const PrimExprs& shape) const {
    Window overhanging = window;
    for (int axis = 0; axis < dimensions && c.attr(kCeilMode); ++axis)
      overhanging.after[axis] += window.strides[axis] - 1;
    const LaidOutArray padded = overhanging.pad(c, x, fill);
    return c.reduce("pool", shape, {sizes.begin(), sizes.end()}, reducer, [&](Indices at, Indices offset) {
      const PrimExprs i = out.logical_indices(at);
      return cast(dtype, padded[concatenated({i[0], i[1]}, window.source(subrange(i, kLeadingAxes), offset))]);
    });
  }

  Window window;
  Ints sizes;
};

Expr complete_attributes(TypeContext& c) {
  const SlidingPool pool(c);
  Attrs attrs = pool.window.canonical_attrs();
  attrs.set("pool_size", pool.sizes);
  attrs.set(kOutLayout.name, out_layout(c));
  return with_attrs(c, attrs);
}

/// Of the pool of argument `i`.
PrimExprs pooled_shape(TypeContext& c, size_t i) {
  const SlidingPool pool(c);
  PrimExprs extents = pool.data.extents_of(c, i);
  for (int axis = 0; axis < pool.dimensions; ++axis) {
    const PrimExpr given = extents[kLeadingAxes + axis];
    const PrimExpr stride = pool.window.strides[axis];
    const PrimExpr data_end = given + pool.window.before[axis];
    const PrimExpr room = data_end + pool.window.after[axis] - pool.window.span(axis, pool.sizes[axis]);
    PrimExpr count = floordiv(room, stride) + 1;
    if (c.attr(kCeilMode)) {
      // A last window that would start beyond the data is dropped.
      count = ceildiv(room, stride) + 1;
      count = select((count - 1) * stride >= data_end, count - 1, count);
    }
    c.require(count >= 0, strf("{} cannot fit a window of extent {{}} to an axis of extent {{}}", c.op_name()),
              {pool.sizes[axis], given});
    extents[kLeadingAxes + axis] = count;
  }
  return pool.out.stored_shape(c, extents);
}

Type infer_pool(TypeContext& c) { return c.result(pooled_shape(c, 0), c.tensor(0).dtype); }

DType sum_dtype(DType dtype) { return dtype.is_float() ? accumulator_dtype(dtype) : kInt64; }

void max_pool_loops(LoopContext& c) {
  const SlidingPool pool(c.types());
  const DType dtype = c.result_dtype();
  c.output(pool.reduce(c, LaidOutArray(c, 0, pool.data), Reducer::kMax, least_value(dtype),
                       dtype.is_bool() ? kUInt8 : dtype, c.result_shape()));
}

/// For each spatial axis, how many elements count in each window of a pool of that `shape`.
std::vector<Array> window_sizes(LoopContext& c, const SlidingPool& pool, const LaidOutArray& x, const PrimExprs& shape,
                                DType dtype) {
  const Window& window = pool.window;
  const bool counts_padding = c.attr(kCountsPadding);
  const PrimExprs extents = pool.out.logical_extents(shape);
  return mapped(all_axes(pool.dimensions), [&](int axis) {
    return c.compute("count", {extents[kLeadingAxes + axis]}, [&](Indices i) {
      const PrimExpr start = i[0] * window.strides[axis] - window.before[axis];
      const PrimExpr end = x.extents[kLeadingAxes + axis] + (counts_padding ? window.after[axis] : 0);
      const auto taps_before = [&](const PrimExpr& limit) {
        return clamped(ceildiv(limit - start, window.dilation[axis]), 0, pool.sizes[axis]);
      };
      const bool is_cut_short = c.attr(kCeilMode) || (!counts_padding && window.after[axis] > 0);
      const bool starts_late = !counts_padding && window.before[axis] > 0;
      const PrimExpr count = (is_cut_short ? taps_before(end) : pool.sizes[axis]) - (starts_late ? taps_before(0) : 0);
      return cast(dtype, maximum(count, 1));
    });
  });
}

void avg_pool_loops(LoopContext& c) {
  const SlidingPool pool(c.types());
  const LaidOutArray x(c, 0, pool.data);
  const DType dtype = sum_dtype(c.result_dtype());
  const std::vector<Array> counts = window_sizes(c, pool, x, c.result_shape(), dtype);
  const Array sum = pool.reduce(c, x, Reducer::kSum, prim_const(c.result_dtype(), 0), dtype, c.result_shape());
  c.output([&](Indices at) {
    const PrimExprs i = pool.out.logical_indices(at);
    PrimExpr count = prim_const(dtype, 1);
    for (int axis = 0; axis < pool.dimensions; ++axis) count = count * counts[axis][{i[kLeadingAxes + axis]}];
    return sum[at] / count;
  });
}

/// Makes each element of the result the sum of `share` over the windows that hold it. That is given the stored indices
/// of the window, and the element's offset in it.
void gather_from_windows(LoopContext& c, const SlidingPool& pool, FunctionRef<PrimExpr(Indices, Indices)> share) {
  const Window& window = pool.window;
  const PrimExprs counts = pool.out.logical_extents(c.input(0).shape());
  const PrimExprs sizes(pool.sizes.begin(), pool.sizes.end());
  c.output(c.reduce("sum", c.result_shape(), sizes, Reducer::kSum, [&](Indices at, Indices offset) {
    PrimExprs i = pool.data.logical_indices(at);
    PrimExpr holds_it = prim_bool(true);
    for (int axis = 0; axis < pool.dimensions; ++axis) {
      PrimExpr& index = i[kLeadingAxes + axis];
      const PrimExpr start = index + window.before[axis] - offset[axis] * window.dilation[axis];
      index = floordiv(start, window.strides[axis]);
      holds_it = logical_and(holds_it, logical_and(eq(floormod(start, window.strides[axis]), 0),
                                                   is_within(index, counts[kLeadingAxes + axis])));
    }
    return if_then_else(holds_it, share(pool.out.stored_indices(i), offset), 0);
  }));
}

/// The first greatest element of a window takes all of its gradient.
void max_pool_backward_loops(LoopContext& c) {
  const SlidingPool pool(c.types());
  const Array& gradient = c.input(0);
  const LaidOutArray x(c, 1, pool.data);
  const PrimExprs sizes(pool.sizes.begin(), pool.sizes.end());
  const DType dtype = c.result_dtype();
  const Array best = pool.reduce(c, x, Reducer::kMax, least_value(dtype), dtype, gradient.shape());
  const Array first = c.reduce("first", gradient.shape(), sizes, Reducer::kMin, [&](Indices at, Indices offset) {
    PrimExprs i = pool.out.logical_indices(at);
    const PrimExprs source = pool.window.source(subrange(i, kLeadingAxes), offset);
    PrimExpr is_inside = prim_bool(true);
    for (int axis = 0; axis < pool.dimensions; ++axis) {
      i[kLeadingAxes + axis] = source[axis] - pool.window.before[axis];
      is_inside = logical_and(is_inside, is_within(i[kLeadingAxes + axis], x.extents[kLeadingAxes + axis]));
    }
    return if_then_else(logical_and(is_inside, eq(x[i], best[at])), flatten(offset, sizes), product(sizes));
  });
  gather_from_windows(c, pool, [&](Indices at, Indices offset) {
    return select(eq(first[at], flatten(offset, sizes)), widened(gradient[at]), 0);
  });
}

void avg_pool_backward_loops(LoopContext& c) {
  const SlidingPool pool(c.types());
  const Array& gradient = c.input(0);
  const DType dtype = accumulator_dtype(c.result_dtype());
  const std::vector<Array> counts = window_sizes(c, pool, LaidOutArray(c, 1, pool.data), gradient.shape(), dtype);
  gather_from_windows(c, pool, [&](Indices at, Indices) {
    const PrimExprs i = pool.out.logical_indices(at);
    PrimExpr share = widened(gradient[at]);
    for (int axis = 0; axis < pool.dimensions; ++axis) share = share / counts[axis][{i[kLeadingAxes + axis]}];
    return share;
  });
}

Type infer_pool_backward(TypeContext& c) {
  if (c.wants_exact()) require_shape(c, 0, pooled_shape(c, 1));
  return &c.tensor(1);
}

Exprs pool_gradient(GradientContext& g) {
  return {g.dy().call(strf("grad.{}_backward", g.call().op()->name.substr(3)), g.call().args, g.call().attrs)};
}

Exprs adaptive_gradient(GradientContext& g) {
  const PrimExprs from = g.shape();
  const PrimExprs to = g.result_shape();
  PrimExprs windows;
  PrimExprs spread;
  PrimExpr size = 1;
  for (size_t axis = 0; axis < from.size(); ++axis) {
    const bool is_kept = same_tree(from[axis], to[axis]);
    if (g.attr(kOutLayout) != g.attr(kLayout) || !(is_kept || Analyzer().can_prove_divisible(from[axis], to[axis])))
      throw g.needs("windows of one size, and one layout");
    append(windows, PrimExprs{to[axis], 1});
    append(spread, PrimExprs{to[axis], is_kept ? 1 : floordiv(from[axis], to[axis])});
    size = size * spread.back();
  }
  return {(g.dy() / g.number(size)).reshape(windows).broadcast_to(spread).reshape(from)};
}

PrimExprs adaptive_extents(TypeContext& c, const Pool& pool) {
  PrimExprs extents = pool.data.extents_of(c, 0);
  if (!c.attr(kOutputSize)) return extents;
  const Ints sizes = per_axis(c, kOutputSize.name, pool.dimensions, 1);
  std::ranges::copy(sizes, extents.begin() + kLeadingAxes);
  return extents;
}

Expr complete_adaptive(TypeContext& c) {
  Attrs attrs = {{"out_layout", out_layout(c)}};
  if (c.attr(kOutputSize)) attrs.set(kOutputSize.name, per_axis(c, kOutputSize.name, Pool(c).dimensions, 1));
  return with_attrs(c, attrs);
}

Type infer_adaptive(TypeContext& c) {
  const Pool pool(c);
  return c.result(pool.out.stored_shape(c, adaptive_extents(c, pool)), c.tensor(0).dtype);
}

void adaptive_loops(LoopContext& c) {
  const Pool pool(c.types());
  const LaidOutArray x(c, 0, pool.data);
  if (!c.attr(kOutputSize)) return c.output([&](Indices at) { return x[pool.out.logical_indices(at)]; });

  /// The windows along one axis. Unless they divide it evenly, they differ in size and overlap.
  struct Windows {
    PrimExpr begin(const PrimExpr& n) const { return is_even ? n * widest : floordiv(n * extent, count); }
    PrimExpr size(const PrimExpr& n) const { return is_even ? widest : ceildiv((n + 1) * extent, count) - begin(n); }

    PrimExpr extent;
    PrimExpr count;
    bool is_even;
    PrimExpr widest;
  };
  Analyzer& analyzer = c.types().analyzer();
  const PrimExprs counts = adaptive_extents(c.types(), pool);
  const std::vector<Windows> axes = mapped(all_axes(pool.dimensions), [&](int axis) {
    const PrimExpr& extent = x.extents[kLeadingAxes + axis];
    const PrimExpr& count = counts[kLeadingAxes + axis];
    const bool is_even = analyzer.can_prove_divisible(extent, count);
    return Windows{extent, count, is_even, analyzer.simplify(ceildiv(extent, count) + (is_even ? 0 : 1))};
  });
  const DType dtype = sum_dtype(c.result_dtype());
  const PrimExprs widest = mapped(axes, [](const Windows& windows) { return windows.widest; });
  const Array sum = c.reduce("pool", c.result_shape(), widest, Reducer::kSum, [&](Indices at, Indices offset) {
    PrimExprs i = pool.out.logical_indices(at);
    PrimExpr is_inside = prim_bool(true);
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      PrimExpr& index = i[kLeadingAxes + axis];
      if (!axes[axis].is_even) is_inside = logical_and(is_inside, offset[axis] < axes[axis].size(index));
      index = axes[axis].begin(index) + offset[axis];
    }
    return if_then_else(is_inside, cast(dtype, x[i]), 0);
  });
  c.output([&](Indices at) {
    const PrimExprs i = pool.out.logical_indices(at);
    PrimExpr count = 1;
    for (size_t axis = 0; axis < axes.size(); ++axis) count = count * axes[axis].size(i[kLeadingAxes + axis]);
    return sum[at] / cast(dtype, dtype.is_float() ? count : maximum(count, 1));
  });
}

Param layout_param(int dimensions) { return Attr<std::string>("layout", logical_axes("NC", dimensions)); }

std::vector<Param> window_params(std::vector<Param> inputs, int dimensions, bool counts_padding) {
  const auto list = [&](const char* attribute, int64_t value) {
    return Attr<Ints>(attribute, Ints(dimensions, value));
  };
  return concatenated(std::move(inputs),
                      {list("pool_size", 1), list("strides", 1), list("padding", 0), list("dilation", 1), kCeilMode,
                       Attr<bool>("count_include_pad", counts_padding), layout_param(dimensions), kOutLayout});
}

OpDef max_pool(std::string_view name, int dimensions) {
  return {.name = name,
          .doc = "The greatest element of each window. With `ceil_mode`, the last window may overhang the padding.",
          .params = window_params({"data"}, dimensions, false),
          .trait = Trait::kLaidOut,
          .canonical = complete_attributes,
          .infer = infer_pool,
          .loops = max_pool_loops,
          .gradient = dimensions == 2 ? pool_gradient : nullptr};
}

OpDef avg_pool(std::string_view name, int dimensions) {
  return {.name = name,
          .doc = "The mean of each window, in which the padding counts as zeros only with `count_include_pad`.",
          .params = window_params({"data"}, dimensions, dimensions != 2),
          .trait = Trait::kLaidOut,
          .canonical = complete_attributes,
          .infer = infer_pool,
          .loops = avg_pool_loops,
          .gradient = dimensions == 2 ? pool_gradient : nullptr};
}

OpDef adaptive_avg_pool(std::string_view name, int dimensions) {
  return {.name = name,
          .doc = "The means of `output_size` windows that cover each spatial axis as evenly as they can.",
          .params = {"data", kOutputSize, layout_param(dimensions), kOutLayout},
          .trait = Trait::kLaidOut,
          .canonical = complete_adaptive,
          .infer = infer_adaptive,
          .loops = adaptive_loops,
          .gradient = adaptive_gradient};
}

OpDef backward(std::string_view name, decltype(OpDef::loops) loops) {
  return {.name = name,
          .doc = "The gradient of a pool with respect to `data`.",
          .params = window_params({"output_grad", "data"}, 2, false),
          .infer = infer_pool_backward,
          .loops = loops};
}

}  // namespace

OpFamily pooling_ops() {
  static const OpDef ops[] = {
      max_pool("nn.max_pool1d", 1),
      max_pool("nn.max_pool2d", 2),
      max_pool("nn.max_pool3d", 3),
      avg_pool("nn.avg_pool1d", 1),
      avg_pool("nn.avg_pool2d", 2),
      avg_pool("nn.avg_pool3d", 3),
      adaptive_avg_pool("nn.adaptive_avg_pool1d", 1),
      adaptive_avg_pool("nn.adaptive_avg_pool2d", 2),
      adaptive_avg_pool("nn.adaptive_avg_pool3d", 3),
      backward("grad.max_pool2d_backward", max_pool_backward_loops),
      backward("grad.avg_pool2d_backward", avg_pool_backward_loops),
  };
  return ops;
}

}  // namespace relaxc
