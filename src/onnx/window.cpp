// ONNX operators that slide a window over the spatial axes: convolutions and pools.

#include "frontend/checks.h"
#include "onnx/quantized.h"
#include "onnx/translators.h"
#include "ops/common.h"

namespace relaxc::onnx {
namespace {

/// The batch and the channels.
constexpr int kLeading = 2;

int spatial_rank(const Term& x) {
  if (x.rank() > kLeading && x.rank() <= kLeading + 3) return x.rank() - kLeading;
  throw Error(codes::kUnsupported, {}, "the data must have 1 to 3 spatial axes, but has rank {}", x.rank());
}

/// `widths` has what goes before and after each axis in turn.
Term padded_by(const Term& x, const Ints& widths, const Term& fill) {
  if (const auto* constant = Expr(fill)->as<ConstantNode>(); constant && fill.rank() == 0)
    return x.op("nn.pad", {{"pad_width", widths}, {"pad_value", constant->value.get(0).as_double()}});
  const auto side = [&](int which) {
    return mapped(all_axes(x.rank()), [&](int axis) { return PrimExpr(widths[2 * axis + which]); });
  };
  return x.pad(side(0), side(1), fill);
}

/// The attributes that all these operators share.
struct Window {
  Window(NodeContext& c, const Term& x, PrimExprs extents, bool forgives_pads = false)
      : rank(spatial_rank(x)),
        sizes(std::move(extents)),
        strides(list_of(c, "strides", rank, 1)),
        dilations(list_of(c, "dilations", rank, 1)),
        pads(list_of(c, "pads", 2 * rank, 0)),
        auto_pad(c.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"})) {
    if (std::ssize(sizes) != rank)
      throw Error(codes::kRankMismatch, {}, "the kernel has {} spatial axes, but the data has {}", sizes.size(), rank);
    if (auto_pad != "NOTSET" && forgives_pads) pads.assign(pads.size(), 0);
    if (auto_pad != "NOTSET" && pads != Ints(pads.size(), 0))
      throw Error(codes::kInvalidModel, {}, "`pads` cannot be given with `auto_pad`");
  }

  bool is_same() const { return auto_pad.starts_with("SAME"); }
  PrimExpr span(int axis) const { return (sizes[axis] - 1) * dilations[axis] + 1; }
  /// How much of a `total` padding comes before the data.
  PrimExpr share_before(const PrimExpr& total) const {
    return floordiv(auto_pad == "SAME_UPPER" ? total : total + 1, 2);
  }
  Attrs attrs() const { return {{"strides", strides}, {"dilation", dilations}, {"padding", pads}}; }

  /// What `auto_pad` adds to an axis of that extent, on both sides together.
  PrimExpr same_padding(int axis, const PrimExpr& extent) const {
    return maximum(span(axis) - 1 - floormod(extent - 1, strides[axis]), 0);
  }
  /// The position along an axis of `x` of each tap of `count` windows, as [window, tap].
  Term taps(const Term& x, int axis, const PrimExpr& count) const {
    GraphBuilder& graph = x.graph();
    const PrimExpr before =
        is_same() ? share_before(same_padding(axis, x.extent(kLeading + axis))) : PrimExpr(pads[axis]);
    return (Term::iota(graph, count) * Term::scalar(graph, strides[axis])).along(0, 2) +
           Term::iota(graph, sizes[axis]) * Term::scalar(graph, dilations[axis]) - Term::scalar(graph, before);
  }

  /// Works out what `auto_pad` asks for. If that is constant it becomes `pads`; otherwise it is added to `x`.
  std::optional<Term> settle_padding(const Term& x, const Term& fill) {
    if (!is_same()) return std::nullopt;
    Analyzer& analyzer = x.graph().analyzer();
    PrimExprs before;
    PrimExprs after;
    for (int axis = 0; axis < rank; ++axis) {
      const PrimExpr total = same_padding(axis, x.extent(kLeading + axis));
      before.push_back(analyzer.simplify(share_before(total)));
      after.push_back(analyzer.simplify(total - before.back()));
    }
    const std::optional<Extents> constants = constant_extents(concatenated(before, after));
    if (constants) {
      pads.assign(constants->begin(), constants->end());
      return std::nullopt;
    }
    if (constant_extents(sizes)) return cut_from_widest(x, before, fill);
    return x.pad(concatenated({0, 0}, before), concatenated({0, 0}, after), fill);
  }

  /// `x` with the most padding that any extent could need, cut down to what the windows cover. Their number is then
  /// plainly the extent divided by the stride, where the sum of `x` and its padding would hide that.
  Term cut_from_widest(const Term& x, const PrimExprs& before, const Term& fill) const {
    GraphBuilder& graph = x.graph();
    Ints widths(size_t{2} * kLeading, 0);
    PrimExprs axes;
    PrimExprs begins;
    PrimExprs ends;
    for (int axis = 0; axis < rank; ++axis) {
      const PrimExpr most_before = share_before(span(axis) - 1);
      const PrimExpr reach = maximum(span(axis), strides[axis]);
      append(widths, Ints{*most_before.as_int(), *reach.as_int() - 1});
      axes.emplace_back(kLeading + axis);
      begins.push_back(graph.opaque({most_before - before[axis]})[0]);
      const PrimExpr windows = ceildiv(x.extent(kLeading + axis), strides[axis]);
      ends.push_back(graph.analyzer().simplify(begins.back() + (windows - 1) * strides[axis] + reach));
    }
    return padded_by(x, widths, fill)
        .call("strided_slice", {tuple_of(axes), tuple_of(begins), tuple_of(ends)}, {{"assume_inbound", true}});
  }

  int rank;
  PrimExprs sizes;
  Ints strides;
  Ints dilations;
  Ints pads;
  std::string auto_pad;
};

Window window_of_weight(NodeContext& c, const Term& x, const Term& weight) {
  Window window(c, x, subrange(weight.shape(), std::min(kLeading, weight.rank())));
  if (c.find<Ints>("kernel_shape")) {
    const Ints declared = list_of(c, "kernel_shape", window.rank, 1);
    for (int axis = 0; axis < window.rank; ++axis) c.graph().require_equal(window.sizes[axis], declared[axis]);
  }
  return window;
}

/// Input `i` of a convolution, wide enough that the sum is not rounded before a bias is added to it.
Term operand(NodeContext& c, size_t i) { return c.has_input(2) ? c.term(i).widened() : c.term(i); }

Term biased(NodeContext& c, const Term& y) {
  return c.has_input(2) ? (y + operand(c, 2).along(1, y.rank())).astype(c.term(0).dtype()) : y;
}

/// `extent` elements along `axis`, from `cut` on, with zeros where `x` has none.
Term fitted(const Term& x, int axis, const PrimExpr& cut, const PrimExpr& extent) {
  const Term kept = x.slice(axis, cut, minimum(cut + extent, x.extent(axis)));
  const PrimExprs none(x.rank(), 0);
  const Term padded = kept.pad(none, replaced(none, axis, extent - kept.extent(axis)), x.like(0));
  return {x.graph(), x.graph().cast(padded, replaced(x.shape(), axis, extent))};
}

Exprs conv_transpose(NodeContext& c) {
  const Term x = operand(c, 0);
  const Window window = window_of_weight(c, x, c.term(1));
  std::optional<Ints> wanted = c.find<Ints>("output_shape");
  if (wanted && wanted->empty()) wanted.reset();
  if (wanted) wanted = list_of(c, "output_shape", window.rank, 0);
  Attrs attrs = window.attrs();
  attrs.set("groups", c.get<int64_t>("group", 1));
  attrs.set("output_padding", list_of(c, "output_padding", window.rank, 0));
  if (wanted) attrs.set("padding", Ints{0});
  Term y = x.call(strf("nn.conv{}d_transpose", window.rank), {operand(c, 1)}, attrs);
  for (int axis = 0; axis < window.rank && (wanted || window.is_same()); ++axis) {
    const PrimExpr extent = wanted ? PrimExpr((*wanted)[axis]) : x.extent(kLeading + axis) * window.strides[axis];
    y = fitted(y, kLeading + axis, window.share_before(maximum(y.extent(kLeading + axis) - extent, 0)), extent);
  }
  return {biased(c, y)};
}

struct Pool : Window {
  Pool(NodeContext& c, const Term& x) : Pool(c, x, c.get<Ints>("kernel_shape")) {}
  Pool(NodeContext& c, const Term& x, const Ints& kernel)
      : Window(c, x, {kernel.begin(), kernel.end()}, true),
        kernel(kernel),
        rounds_up(c.flag("ceil_mode") && !is_same()) {}

  /// ONNX Runtime rounds the number of strides towards zero. So an axis that is shorter than the window by less than a
  /// stride has one partial window, and PaddleOCR's models rely on that. To allow for it in a symbolic extent would
  /// burden every later shape, so there it is an error, on which a session compiles for the extent.
  std::optional<Term> settle_padding(const Term& x, const Term& fill) {
    if (is_same() || rounds_up) return Window::settle_padding(x, fill);
    Ints widths(size_t{2} * x.rank(), 0);
    for (int axis = 0; axis < rank; ++axis) {
      const PrimExpr extent = x.extent(kLeading + axis);
      const PrimExpr lack = span(axis) - extent - pads[axis] - pads[rank + axis];
      const PrimExpr overhang = x.graph().analyzer().simplify(
          select(logical_and(logical_and(lack > 0, lack < strides[axis]), extent > 0), lack, 0));
      if (const std::optional<int64_t> known = overhang.as_int()) {
        widths[2 * (kLeading + axis) + 1] = *known;
      } else {
        x.graph().require_equal(overhang, 0);
      }
    }
    return std::ranges::max(widths) > 0 ? std::optional(padded_by(x, widths, fill)) : std::nullopt;
  }

  /// `kind` is "max" or "avg".
  Term run(std::string_view kind, const Term& x, bool counts_padding = false) const {
    Attrs all = attrs();
    all.set("pool_size", kernel);
    all.set("ceil_mode", rounds_up);
    all.set("count_include_pad", counts_padding);
    return x.op(strf("nn.{}_pool{}d", kind, rank), all);
  }

  Ints kernel;
  bool rounds_up;
};

/// Where in the whole of `x` each of `peaks` first is in its window.
Term peak_positions(const Pool& pool, const Term& x, const Term& peaks, bool is_column_major) {
  GraphBuilder& graph = x.graph();
  const int rank = kLeading + 2 * pool.rank;
  const PrimExprs space = subrange(x.shape(), kLeading);
  const Term volume = Term::scalar(graph, product(space));
  Term values = x;
  Term position = Term::scalar(graph, 0);
  Term is_inside = Term::scalar(graph, 1, kBool);
  Ints tap_axes;
  for (int axis = 0; axis < pool.rank; ++axis) {
    const Term taps = pool.taps(x, axis, peaks.extent(kLeading + axis));
    const Term extent = Term::scalar(graph, space[axis]);
    const Term along = taps.along(kLeading + 2 * axis, rank);
    values = values.take(taps, kLeading + 2 * axis, "clip");
    position = position * extent + along;
    is_inside =
        is_inside.with("logical_and", along.with("greater_equal", 0.0)).with("logical_and", along.with("less", extent));
    tap_axes.push_back(kLeading + 2 * axis + 1);
  }
  const Term is_peak = values.with("equal", peaks.op("expand_dims", {{"axis", tap_axes}}))
                           .with("logical_or", values.with("not_equal", values));
  Term first = position.where(is_peak.with("logical_and", is_inside), volume).reduce("min", tap_axes, false);
  if (is_column_major) {
    Term rest = std::exchange(first, first.like(0));
    for (const PrimExpr& extent : reversed(space)) {
      const Term size = Term::scalar(graph, extent);
      first = first * size + rest.with("mod", size);
      rest = rest / size;
    }
  }
  const Term planes = Term::iota(graph, x.extent(0) * x.extent(1)).reshape({x.extent(0), x.extent(1)});
  return first + planes.along(0, x.rank()) * volume;
}

Term window_peaks(Pool& pool, const Term& x) {
  const Term lowest(x.graph(), make_constant(Tensor::scalar(least_value(x.dtype())->value)));
  return pool.run("max", pool.settle_padding(x, lowest).value_or(x));
}

Exprs max_pool(NodeContext& c) {
  const Term x = c.term(0);
  const bool is_column_major = c.flag("storage_order");
  Pool pool(c, x);
  const Term peaks = window_peaks(pool, x);
  if (!c.wants_output(1)) return {peaks};
  return {peaks, peak_positions(pool, x, peaks, is_column_major)};
}

Exprs channels_last_max_pool(NodeContext& c) {
  const Term x = c.term(0).moved(-1, 1);
  Pool pool(c, x);
  return {window_peaks(pool, x).moved(1, -1)};
}

Exprs max_unpool(NodeContext& c) {
  const Term x = c.term(0);
  const int rank = x.rank() - axis_of(kLeading, x.rank());
  const Ints kernel = list_of(c, "kernel_shape", rank, 1);
  const Ints strides = list_of(c, "strides", rank, 1);
  const Ints pads = list_of(c, "pads", 2 * rank, 0);
  PrimExprs shape = x.shape();
  for (int axis = 0; axis < rank; ++axis) {
    PrimExpr& extent = shape[kLeading + axis];
    extent = (extent - 1) * strides[axis] + kernel[axis] - pads[axis] - pads[rank + axis];
  }
  shape = c.has_input(2) ? c.graph().extents_in(c.input(2)) : c.graph().named(shape);
  const Term places = checked_between(c.term(1).flat(), 0, product(shape) - 1, "I");
  return {x.like(0).broadcast_to({product(shape)}).call("scatter_elements", {places, x.flat()}).reshape(shape)};
}

/// Adds each column into its window of a padded image, and then cuts the padding off.
Exprs columns_to_image(NodeContext& c) {
  GraphBuilder& graph = c.graph();
  const Term columns = c.term(0).widened();
  const PrimExprs image = graph.extents_in(c.input(1));
  const PrimExprs block = graph.extents_in(c.input(2));
  const int rank = static_cast<int>(image.size());
  if (rank == 0 || block.size() != image.size() || product(block).is_int(0))
    throw Error(codes::kInvalidModel, {}, "`block_shape` must have a positive extent for each of `image_shape`");
  const Ints strides = list_of(c, "strides", rank, 1);
  const Ints dilations = list_of(c, "dilations", rank, 1);
  const Ints pads = list_of(c, "pads", 2 * rank, 0);
  PrimExprs padded;
  Term position = Term::scalar(graph, 0);
  for (int axis = 0; axis < rank; ++axis) {
    padded.push_back(image[axis] + pads[axis] + pads[rank + axis]);
    const PrimExpr count = floordiv(padded[axis] - (block[axis] - 1) * dilations[axis] - 1, strides[axis]) + 1;
    const Term taps = Term::iota(graph, block[axis]).along(axis, 2 * rank) * Term::scalar(graph, dilations[axis]);
    const Term starts = Term::iota(graph, count).along(axis, rank) * Term::scalar(graph, strides[axis]);
    position = position * Term::scalar(graph, padded[axis]) + taps + starts;
  }
  const PrimExprs leading = graph.named({columns.extent(0), floordiv(columns.extent(1), product(block))});
  const Term updates = columns.reshape(concatenated(leading, {product(position.shape())}));
  Term y = columns.like(0)
               .broadcast_to(concatenated(leading, {product(padded)}))
               .call("scatter_elements", {position.flat().broadcast_to(updates.shape()), updates},
                     {{"axis", 2}, {"reduction", "add"}})
               .reshape(concatenated(leading, padded));
  for (int axis = 0; axis < rank; ++axis) y = y.slice(kLeading + axis, pads[axis], image[axis] + pads[axis]);
  return {y.astype(c.term(0).dtype())};
}

/// Samples every tap of every window between the elements around it, and multiplies those columns by the weights.
Exprs deform_conv(NodeContext& c) {
  GraphBuilder& graph = c.graph();
  const Term x = c.term(0).widened();
  const Term weight = c.term(1).widened();
  const Window window = window_of_weight(c, x, weight);
  const int64_t groups = std::max<int64_t>(c.get<int64_t>("group", 1), 1);
  const int64_t offset_groups = std::max<int64_t>(c.get<int64_t>("offset_group", 1), 1);
  const PrimExpr batch = x.extent(0);
  const PrimExpr taps = product(window.sizes);
  const PrimExprs outputs = mapped(all_axes(window.rank), [&](int axis) { return c.term(2).extent(kLeading + axis); });
  const PrimExpr count = product(outputs);
  const Term offsets = c.term(2).widened().reshape({batch, offset_groups, 1, taps, window.rank, count});
  const Term planes =
      x.reshape({batch, offset_groups, floordiv(x.extent(1), offset_groups), product(subrange(x.shape(), kLeading))});
  const PrimExprs samples = {batch, offset_groups, planes.extent(2), taps, count};

  const std::vector<Term> coordinates = mapped(all_axes(window.rank), [&](int axis) {
    const PrimExprs ones(window.rank, 1);
    const PrimExprs own = concatenated(replaced(ones, axis, window.sizes[axis]), replaced(ones, axis, outputs[axis]));
    const Term regular = window.taps(x, axis, outputs[axis]).permute({1, 0}).reshape(own);
    return offsets.at(4, axis) +
           regular.broadcast_to(concatenated(window.sizes, outputs)).reshape({taps, count}).astype(x.dtype());
  });
  Term columns = x.like(0);
  for (int corner = 0; corner < 1 << window.rank; ++corner) {
    Term share = c.has_input(4) ? c.term(4).widened().reshape({batch, offset_groups, 1, taps, count}) : x.like(1);
    Term position = Term::scalar(graph, 0);
    for (int axis = 0; axis < window.rank; ++axis) {
      const Term at = coordinates[axis].op("floor") + static_cast<double>((corner >> axis) & 1);
      const Term extent = Term::scalar(graph, x.extent(kLeading + axis));
      const Term index = at.astype(kInt64).with("minimum", extent - 1.0).with("maximum", 0.0);
      share = (share * (x.like(1) - (at - coordinates[axis]).op("abs")))
                  .where(at.with("equal", index.astype(x.dtype())), 0.0);
      position = position * extent + index;
    }
    const Term indices = position.broadcast_to(samples).reshape(replaced(planes.shape(), 3, taps * count));
    columns = columns + planes.call("gather_elements", {indices}, {{"axis", 3}}).reshape(samples) * share;
  }
  const PrimExpr depth = weight.extent(1) * taps;
  Term y = weight.reshape({groups, floordiv(weight.extent(0), groups), depth})
               .matmul(columns.reshape({batch, groups, depth, count}))
               .reshape(concatenated({batch, weight.extent(0)}, outputs));
  if (c.has_input(3)) y = y + c.term(3).widened().along(1, y.rank());
  return {y.astype(c.term(0).dtype())};
}

Exprs lp_pool(NodeContext& c) {
  const auto p = static_cast<double>(c.get<int64_t>("p", 2));
  const Term x = c.term(0).widened().op("abs").with("power", p);
  Pool pool(c, x);
  const Term padded = pool.settle_padding(x, x.like(0)).value_or(x);
  const PrimExprs shape = pool.run("avg", padded).shape();
  // With room for a window that overhangs, every mean is over the same count.
  for (int axis = 0; axis < pool.rank && pool.rounds_up; ++axis) pool.pads[pool.rank + axis] += pool.strides[axis] - 1;
  pool.rounds_up = false;
  Term sum = pool.run("avg", padded, true) * Term::scalar(c.graph(), product(pool.sizes), x.dtype());
  for (int axis = kLeading; axis < x.rank(); ++axis) sum = sum.slice(axis, 0, shape[axis]);
  return {sum.with("power", 1 / p).astype(c.term(0).dtype())};
}

Term over_space(const Term& x, std::string_view name) { return x.reduce(name, axes_from(kLeading, x.rank())); }

Exprs global_lp_pool(NodeContext& c) {
  const auto p = static_cast<double>(c.get<int64_t>("p", 2));
  const Term x = c.term(0);
  return {over_space(x.widened().op("abs").with("power", p), "sum").with("power", 1 / p).astype(x.dtype())};
}

Exprs causal_conv_with_state(NodeContext& c) {
  const Term x = c.term(0).widened();
  const Term weight = c.term(1).widened();
  const auto dilation = c.get<int64_t>("dilation", 1);
  const std::optional<int64_t> channels = weight.extent(0).as_int();
  if (!channels) throw Error(codes::kUnknownShape, {}, "the number of channels must be constant");
  const PrimExpr history = (weight.extent(2) - 1) * dilation;
  const PrimExprs state = {x.extent(0), x.extent(1), history};
  const Term past =
      c.has_input(3) ? Term(c.graph(), c.graph().cast(c.input(3), state)).widened() : x.like(0).broadcast_to(state);
  const Term all = past.concat(x, 2);
  Term y = all.call("nn.conv1d", {weight}, {{"dilation", Ints{dilation}}, {"groups", std::max<int64_t>(*channels, 1)}});
  if (c.has_input(2)) y = y + c.term(2).widened().along(1, 3);
  if (c.choice("activation", {"none", "silu", "swish"}) != "none") y = y.op("nn.silu");
  const DType dtype = c.term(0).dtype();
  return {y.astype(dtype), all.slice(2, x.extent(2), all.extent(2)).astype(dtype)};
}

}  // namespace

Ints list_of(NodeContext& c, std::string_view name, int count, int64_t least) {
  Ints values = c.get(name, Ints());
  if (values.empty()) values.assign(count, least);
  if (std::ssize(values) == count && (values.empty() || std::ranges::min(values) >= least)) return values;
  throw Error(codes::kInvalidModel, {}, "`{}` must be {} integers of at least {}, but is {}", name, count, least,
              tuple_text(values));
}

Term average_pool(NodeContext& c, const Term& x) {
  Pool pool(c, x);
  const bool counts_padding = c.flag("count_include_pad");
  for (int axis = 0; axis < pool.rank && counts_padding && pool.rounds_up; ++axis) {
    const PrimExpr room = x.extent(kLeading + axis) + pool.pads[axis] + pool.pads[pool.rank + axis] - pool.span(axis);
    if (pool.dilations[axis] == 1 || c.graph().analyzer().can_prove_divisible(room, pool.strides[axis])) continue;
    throw Error(codes::kUnsupportedAttribute, {},
                "`dilations` with `ceil_mode` and `count_include_pad` is not supported where a window can overhang")
        .help("ONNX's tests count what overhangs and ONNX Runtime does not; give it as `pads` to have it counted");
  }
  const std::optional<Term> padded = pool.settle_padding(x, x.like(0));
  const Term mean = pool.run("avg", padded.value_or(x), counts_padding);
  if (!padded || counts_padding) return mean;
  const Term ones = x.like(1).broadcast_to(concatenated({1, 1}, subrange(x.shape(), kLeading)));
  return mean / pool.run("avg", pool.settle_padding(ones, x.like(0)).value_or(ones));
}

Term convolve(NodeContext& c, const Term& x, const Term& weight, const std::optional<Term>& zero) {
  Window window = window_of_weight(c, x, weight);
  Term padded = window.settle_padding(x, zero ? *zero : x.like(0)).value_or(x);
  if (zero) padded = centered(padded, *zero);
  Attrs attrs = window.attrs();
  attrs.set("groups", c.get<int64_t>("group", 1));
  Term y = padded.call(strf("nn.conv{}d", window.rank), {weight}, attrs);
  // A model is invalid unless a window fits. Its own arithmetic on extents relies on that, as it truncates quotients.
  for (int axis = 0; axis < window.rank; ++axis) {
    c.graph().assume(padded.extent(kLeading + axis) + window.pads[axis] + window.pads[window.rank + axis] >=
                     window.span(axis));
  }
  return y;
}

std::span<const Translator> window_translators() {
  using C = NodeContext;
  static const Translator translators[] = {
      {"Conv", 1, [](C& c) -> Exprs { return {biased(c, convolve(c, operand(c, 0), operand(c, 1)))}; }},
      {"ConvTranspose", 1, conv_transpose},
      {"CausalConvWithState", 27, causal_conv_with_state},
      {"DeformConv", 19, deform_conv},
      {"Col2Im", 18, columns_to_image},
      {"MaxPool", 1, max_pool},
      {"NhwcMaxPool", 1, channels_last_max_pool, kMicrosoft},
      {"MaxUnpool", 9, max_unpool},
      formula("AveragePool", 7, average_pool),
      {"LpPool", 2, lp_pool},
      {"GlobalAveragePool", 1, [](C& c) -> Exprs { return {over_space(c.term(0), "mean")}; }},
      {"GlobalMaxPool", 1, [](C& c) -> Exprs { return {over_space(c.term(0), "max")}; }},
      {"GlobalLpPool", 2, global_lp_pool},
  };
  return translators;
}

}  // namespace relaxc::onnx
