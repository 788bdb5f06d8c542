// ONNX operators that slide a window over the spatial axes: convolutions and pools.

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

Ints list_of(NodeContext& c, std::string_view name, int count, int64_t least) {
  Ints values = c.get(name, Ints(count, least));
  if (std::ssize(values) == count && std::ranges::min(values) >= least) return values;
  throw Error(codes::kInvalidModel, {}, "`{}` must be {} integers of at least {}, but is {}", name, count, least,
              tuple_text(values));
}

/// The attributes that all these operators share.
struct Window {
  Window(NodeContext& c, const Term& x, PrimExprs extents)
      : rank(spatial_rank(x)),
        sizes(std::move(extents)),
        strides(list_of(c, "strides", rank, 1)),
        dilations(list_of(c, "dilations", rank, 1)),
        pads(list_of(c, "pads", 2 * rank, 0)),
        auto_pad(c.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"})) {
    if (std::ssize(sizes) != rank)
      throw Error(codes::kRankMismatch, {}, "the kernel has {} spatial axes, but the data has {}", sizes.size(), rank);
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

  /// Works out what `auto_pad` asks for. If that is constant it becomes `pads`; otherwise it is added to `x`.
  std::optional<Term> settle_padding(const Term& x, const Term& fill) {
    if (!is_same()) return std::nullopt;
    Analyzer& analyzer = x.graph().analyzer();
    PrimExprs before;
    PrimExprs after;
    for (int axis = 0; axis < rank; ++axis) {
      const PrimExpr total = maximum(span(axis) - 1 - floormod(x.extent(kLeading + axis) - 1, strides[axis]), 0);
      before.push_back(analyzer.simplify(share_before(total)));
      after.push_back(analyzer.simplify(total - before.back()));
    }
    const std::optional<Extents> constants = constant_extents(concatenated(before, after));
    if (!constants) return x.pad(concatenated({0, 0}, before), concatenated({0, 0}, after), fill);
    pads.assign(constants->begin(), constants->end());
    return std::nullopt;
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

Term biased(NodeContext& c, const Term& y) { return c.has_input(2) ? y + c.term(2).along(1, y.rank()) : y; }

/// `extent` elements along `axis`, from `cut` on, with zeros where `x` has none.
Term fitted(const Term& x, int axis, const PrimExpr& cut, const PrimExpr& extent) {
  const Term kept = x.slice(axis, cut, minimum(cut + extent, x.extent(axis)));
  const PrimExprs none(x.rank(), 0);
  const Term padded = kept.pad(none, replaced(none, axis, extent - kept.extent(axis)), x.like(0));
  return {x.graph(), x.graph().cast(padded, replaced(x.shape(), axis, extent))};
}

Exprs conv_transpose(NodeContext& c) {
  const Term x = c.term(0);
  const Window window = window_of_weight(c, x, c.term(1));
  std::optional<Ints> wanted = c.find<Ints>("output_shape");
  if (wanted) wanted = list_of(c, "output_shape", window.rank, 0);
  Attrs attrs = window.attrs();
  attrs.set("groups", c.get<int64_t>("group", 1));
  attrs.set("output_padding", list_of(c, "output_padding", window.rank, 0));
  if (wanted) attrs.set("padding", Ints{0});
  Term y = x.call(strf("nn.conv{}d_transpose", window.rank), {c.input(1)}, attrs);
  for (int axis = 0; axis < window.rank && (wanted || window.is_same()); ++axis) {
    const PrimExpr extent = wanted ? PrimExpr((*wanted)[axis]) : x.extent(kLeading + axis) * window.strides[axis];
    y = fitted(y, kLeading + axis, window.share_before(maximum(y.extent(kLeading + axis) - extent, 0)), extent);
  }
  return {biased(c, y)};
}

struct Pool : Window {
  Pool(NodeContext& c, const Term& x) : Pool(c, x, c.get<Ints>("kernel_shape")) {}
  Pool(NodeContext& c, const Term& x, const Ints& kernel)
      : Window(c, x, {kernel.begin(), kernel.end()}), kernel(kernel), rounds_up(c.flag("ceil_mode") && !is_same()) {}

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

Exprs max_pool(NodeContext& c) {
  // It is about the second output, which is refused.
  c.ignore("storage_order");
  const Term x = c.term(0);
  Pool pool(c, x);
  const Term lowest(c.graph(), make_constant(Tensor::scalar(least_value(x.dtype())->value)));
  return {pool.run("max", pool.settle_padding(x, lowest).value_or(x))};
}

Exprs average_pool(NodeContext& c) {
  const Term x = c.term(0);
  Pool pool(c, x);
  const bool counts_padding = c.flag("count_include_pad");
  const std::optional<Term> padded = pool.settle_padding(x, x.like(0));
  const Term mean = pool.run("avg", padded.value_or(x), counts_padding);
  if (!padded || counts_padding) return {mean};
  const Term ones = x.like(1).broadcast_to(concatenated({1, 1}, subrange(x.shape(), kLeading)));
  return {mean / pool.run("avg", pool.settle_padding(ones, x.like(0)).value_or(ones))};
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
  if (!channels) throw Error(codes::kUnsupported, {}, "the number of channels must be constant");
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

Term convolve(NodeContext& c, const Term& x, const Term& weight) {
  Window window = window_of_weight(c, x, weight);
  const Term padded = window.settle_padding(x, x.like(0)).value_or(x);
  Attrs attrs = window.attrs();
  attrs.set("groups", c.get<int64_t>("group", 1));
  return padded.call(strf("nn.conv{}d", window.rank), {weight}, attrs);
}

std::span<const Translator> window_translators() {
  using C = NodeContext;
  static const Translator translators[] = {
      {"Conv", 1, [](C& c) -> Exprs { return {biased(c, convolve(c, c.term(0), c.term(1)))}; }},
      {"ConvTranspose", 1, conv_transpose},
      {"CausalConvWithState", 27, causal_conv_with_state},
      {"MaxPool", 1, max_pool},
      {"AveragePool", 7, average_pool},
      {"LpPool", 2, lp_pool},
      {"GlobalAveragePool", 1, [](C& c) -> Exprs { return {over_space(c.term(0), "mean")}; }},
      {"GlobalMaxPool", 1, [](C& c) -> Exprs { return {over_space(c.term(0), "max")}; }},
      {"GlobalLpPool", 2, global_lp_pool},
  };
  return translators;
}

}  // namespace relaxc::onnx
