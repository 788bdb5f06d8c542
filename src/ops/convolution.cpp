// Convolutions and their transposes, in one, two and three dimensions.

#include <numeric>

#include "ops/common.h"
#include "ops/families.h"
#include "ops/gradient.h"
#include "ops/layout.h"

namespace relaxc {
namespace {

// The defaults of these depend on the number of dimensions; `convolution` gives them.
const Attr<std::string> kDataLayout("data_layout");
const Attr<std::string> kKernelLayout("kernel_layout");

const Attr<int64_t> kGroups("groups", 1);
const Attr<std::optional<std::string>> kOutLayout("out_layout");
const Attr<DType> kOutDType("out_dtype", kVoid);

/// A call, in logical terms. The weight's axes are output channel, input channel and then the spatial ones.
struct Convolution {
  explicit Convolution(TypeContext& c)
      : dimensions(c.op_name()[std::string_view("nn.conv").size()] - '0'),
        is_transposed(c.op_name().ends_with("transpose")),
        groups(at_least(c, kGroups, 1)),
        window(c, dimensions),
        output_padding(is_transposed ? per_axis(c, "output_padding", dimensions, 0) : Ints()),
        data(c, kDataLayout.name, c.attr(kDataLayout), logical_axes("NC", dimensions)),
        kernel(c, kKernelLayout.name, c.attr(kKernelLayout), logical_axes("OI", dimensions)),
        out(c, kOutLayout.name, c.attr(kOutLayout).value_or(c.attr(kDataLayout)), logical_axes("NC", dimensions)) {}

  /// The logical extents of the result.
  PrimExprs result_extents(TypeContext& c) const {
    const PrimExprs x = data.extents_of(c, 0);
    const PrimExprs w = kernel.extents_of(c, 1);
    // The weight has all the channels of one side, and those of one group of the other.
    const PrimExpr& all = w[is_transposed ? 1 : 0];
    require_equal(c, x[1], is_transposed ? w[1] : w[1] * groups, "is given data with {} channels, but a weight for {}");
    c.require(eq(floormod(all, groups), 0), strf("{} cannot make {{}} groups of {{}} channels", c.op_name()),
              {groups, all});
    PrimExprs extents = {x[0], is_transposed ? w[0] * groups : w[0]};
    for (int axis = 0; axis < dimensions; ++axis) {
      const PrimExpr& extent = x[kLeadingAxes + axis];
      const PrimExpr& size = w[kLeadingAxes + axis];
      const int64_t stride = window.strides[axis];
      const PrimExpr lost = window.span(axis, size) - (window.before[axis] + window.after[axis]);
      if (is_transposed && output_padding[axis] >= std::max(stride, window.dilation[axis])) {
        throw c.error(codes::kInvalidArgument, "`output_padding` of {} must be below the stride or the dilation",
                      c.op_name());
      }
      extents.push_back(is_transposed ? (extent - 1) * stride + lost + output_padding[axis]
                                      : floordiv(extent - lost, stride) + 1);
      c.require(logical_and(size > 0, extents.back() >= 0),
                strf("{} cannot fit a kernel of extent {{}} to an axis of extent {{}}", c.op_name()), {size, extent});
    }
    return extents;
  }

  int dimensions;
  bool is_transposed;
  int64_t groups;
  Window window;
  Ints output_padding;
  Layout data;
  Layout kernel;
  Layout out;
};

Expr complete_attributes(TypeContext& c) {
  const Convolution conv(c);
  Attrs attrs = conv.window.canonical_attrs();
  attrs.set(kOutLayout.name, c.attr(kOutLayout).value_or(c.attr(kDataLayout)));
  if (conv.is_transposed) attrs.set("output_padding", conv.output_padding);
  return with_attrs(c, attrs);
}

Type infer_convolution(TypeContext& c) {
  const Convolution conv(c);
  const DType dtype = c.attr(kOutDType).is_void() ? c.common_dtype(0, 1) : c.attr(kOutDType);
  return c.result(conv.out.stored_shape(c, conv.result_extents(c)), dtype);
}

/// Which channels meet in a convolution.
struct Groups {
  Groups(LoopContext& c, const Convolution& conv, const LaidOutArray& w) : count(conv.groups) {
    const PrimExpr share = c.types().analyzer().simplify(floordiv(w.extents[conv.is_transposed ? 1 : 0], count));
    inputs = conv.is_transposed ? share : w.extents[1];
    outputs = conv.is_transposed ? w.extents[0] : share;
  }

  PrimExpr of(const PrimExpr& output) const { return count == 1 ? PrimExpr(0) : floordiv(output, maximum(outputs, 1)); }

  int64_t count;
  /// Of each.
  PrimExpr inputs;
  PrimExpr outputs;
};

void forward_loops(LoopContext& c) {
  const Convolution conv(c.types());
  const LaidOutArray x(c, 0, conv.data);
  const LaidOutArray w(c, 1, conv.kernel);
  const Groups groups(c, conv, w);
  const LaidOutArray padded = conv.window.pad(c, x, prim_const(x.array.dtype(), 0));
  const DType dtype = accumulator_dtype(c.result_dtype());
  const auto term = [&](Indices at, Indices over) {
    const PrimExprs i = conv.out.logical_indices(at);
    const PrimExprs source = concatenated({i[0], groups.of(i[1]) * groups.inputs + over[0]},
                                          conv.window.source(subrange(i, kLeadingAxes), subrange(over, 1)));
    return cast(dtype, padded[source]) * cast(dtype, w[concatenated({i[1]}, over)]);
  };
  c.output(c.reduce("convolution", c.result_shape(), concatenated({groups.inputs}, subrange(w.extents, kLeadingAxes)),
                    Reducer::kSum, term));
}

/// One spatial axis of a transposed convolution, in which input i and tap k meet at the output
/// `i * stride + k * dilation - before`. The outputs that are equal modulo the stride are a *phase*. Only every
/// `step`-th tap meets those, so each phase is a plain convolution with a smaller kernel.
struct PhasedAxis {
  PhasedAxis(const Window& window, int axis, PrimExpr kernel_size)
      : stride(window.strides[axis]),
        dilation(window.dilation[axis]),
        before(window.before[axis]),
        common(std::gcd(stride, dilation)),
        step(stride / common),
        size(std::move(kernel_size)),
        taps(ceildiv(size, step)),
        margin(maximum(floordiv((size - 1) * dilation - before, stride), 0)) {
    // Euclid's algorithm.
    for (int64_t a = dilation / common, b = step, next = 0; b != 0;) {
      inverse = std::exchange(next, inverse - a / b * next);
      a = std::exchange(b, a % b);
    }
  }

  PrimExpr first_tap(const PrimExpr& phase) const { return floormod(floordiv(phase + before, common) * inverse, step); }
  /// Tap `t` of a phase. They go backwards, so that their inputs go forwards.
  PrimExpr tap(const PrimExpr& phase, const PrimExpr& t) const { return first_tap(phase) + (taps - 1 - t) * step; }
  PrimExpr has_tap(const PrimExpr& phase, const PrimExpr& t) const {
    return logical_and(eq(floormod(phase + before, common), 0), tap(phase, t) < size);
  }
  /// Where the input for that tap and the output `position` of the phase lies, after the margin.
  PrimExpr source(const PrimExpr& phase, const PrimExpr& position, const PrimExpr& t) const {
    return margin + position + floordiv(phase + before - first_tap(phase) * dilation, stride) -
           (taps - 1 - t) * (dilation / common);
  }
  /// How much input, with the margin, that many outputs of each phase read.
  PrimExpr reach(const PrimExpr& positions) const { return margin + positions + (stride - 1 + before) / stride; }

  int64_t stride;
  int64_t dilation;
  int64_t before;
  int64_t common;
  int64_t step;
  /// Of `dilation / common`, modulo `step`.
  int64_t inverse = 1;
  PrimExpr size;
  PrimExpr taps;
  /// The zeros before the input.
  PrimExpr margin;
};

class TransposedLoops {
 public:
  explicit TransposedLoops(LoopContext& c)
      : c_(c),
        analyzer_(c.types().analyzer()),
        conv_(c.types()),
        x_(c, 0, conv_.data),
        w_(c, 1, conv_.kernel),
        groups_(c, conv_, w_),
        dtype_(accumulator_dtype(c.result_dtype())),
        result_(conv_.out.logical_extents(c.result_shape())),
        spatial_(all_axes(conv_.dimensions)) {
    for (const int a : spatial_) {
      const PhasedAxis& axis = axes_.emplace_back(conv_.window, a, w_.extents[kLeadingAxes + a]);
      phases_.push_back(axis.stride);
      positions_.push_back(analyzer_.simplify(ceildiv(result_[kLeadingAxes + a], axis.stride)));
      taps_.push_back(axis.taps);
    }
  }

  void emit() {
    const bool is_planar = has_few_outputs();
    const Array phases = is_planar ? multiplied_first() : convolved();
    c_.output([&](Indices at) {
      const PrimExprs i = conv_.out.logical_indices(at);
      PrimExprs place;
      for (const int a : spatial_) place.push_back(floormod(i[kLeadingAxes + a], axes_[a].stride));
      for (const int a : spatial_) place.push_back(floordiv(i[kLeadingAxes + a], axes_[a].stride));
      return phases[is_planar ? concatenated({i[0], i[1]}, place) : concatenated(concatenated({i[0]}, place), {i[1]})];
    });
  }

 private:
  /// What one term of a phase is made of, along the spatial axes.
  struct Meeting {
    /// After the margins.
    PrimExprs source;
    PrimExprs tap;
    PrimExpr exists = prim_bool(true);
  };

  /// `place` is the phases, and then the positions.
  Meeting meeting(Indices place, Indices taps) {
    Meeting found;
    for (const int a : spatial_) {
      const PhasedAxis& axis = axes_[a];
      found.source.push_back(axis.source(place[a], place[conv_.dimensions + a], taps[a]));
      found.tap.push_back(axis.tap(place[a], taps[a]));
      if (axis.common > 1 || !analyzer_.can_prove_divisible(axis.size, axis.step))
        found.exists = logical_and(found.exists, axis.has_tap(place[a], taps[a]));
    }
    return found;
  }

  /// `element` at `source`, which counts the margins, or 0 outside the input.
  PrimExpr within_input(PrimExprs source, PrimExpr is_inside, FunctionRef<PrimExpr(Indices)> element) {
    for (const int a : spatial_) {
      const PhasedAxis& axis = axes_[a];
      const PrimExpr& extent = x_.extents[kLeadingAxes + a];
      source[a] = source[a] - axis.margin;
      if (!axis.margin.is_int(0)) is_inside = logical_and(is_inside, source[a] >= 0);
      if (!analyzer_.can_prove(axis.reach(positions_[a]) - axis.margin <= extent))
        is_inside = logical_and(is_inside, source[a] < extent);
    }
    return if_then_else(is_inside, element(source), 0);
  }

  /// As [batch, phase..., position..., channel].
  Array convolved() {
    const PrimExprs reach = mapped(spatial_, [&](int a) { return axes_[a].reach(positions_[a]); });
    const LaidOutArray padded(c_, "padded", x_.layout, concatenated(subrange(x_.extents, 0, 2), reach), [&](Indices i) {
      return within_input(subrange(i, kLeadingAxes), prim_bool(true),
                          [&](Indices source) { return x_[concatenated({i[0], i[1]}, source)]; });
    });
    const PrimExprs shape = concatenated(concatenated({result_[0]}, phases_), concatenated(positions_, {result_[1]}));
    return c_.reduce(
        "phases", shape, concatenated({groups_.inputs}, taps_), Reducer::kSum, [&](Indices at, Indices over) {
          const PrimExpr group = groups_.of(at.back());
          const PrimExpr input = group * groups_.inputs + over[0];
          const auto [source, tap, exists] = meeting(subrange(at, 1), subrange(over, 1));
          return if_then_else(exists, cast(dtype_, padded[concatenated({at[0], input}, source)]), 0) *
                 if_then_else(exists, cast(dtype_, w_[concatenated({at.back() - group * groups_.outputs, input}, tap)]),
                              0);
        });
  }

  /// Whether the outputs are too few to fill vectors, and their products with all taps are not far more than the input.
  bool has_few_outputs() const {
    constexpr int64_t kFew = 4;
    const std::optional<Extents> sizes =
        constant_extents({groups_.outputs, groups_.inputs, product(subrange(w_.extents, kLeadingAxes))});
    if (!sizes || groups_.count > 1) return false;
    const int64_t outputs = (*sizes)[0];
    const int64_t inputs = (*sizes)[1];
    return outputs <= kFew && inputs > kFew && outputs * (*sizes)[2] <= kFew * inputs;
  }

  /// As [batch, channel, phase..., position...]. One matrix product takes each input to each tap, and those are added.
  Array multiplied_first() {
    const PrimExprs leading = subrange(result_, 0, kLeadingAxes);
    const PrimExprs shape =
        concatenated(leading, concatenated(subrange(w_.extents, kLeadingAxes), subrange(x_.extents, kLeadingAxes)));
    const Array spread = c_.reduce("spread", shape, {groups_.inputs}, Reducer::kSum, [&](Indices at, Indices over) {
      const size_t middle = kLeadingAxes + conv_.dimensions;
      return cast(dtype_, w_[concatenated({at[1], over[0]}, subrange(at, kLeadingAxes, middle))]) *
             cast(dtype_, x_[concatenated({at[0], over[0]}, subrange(at, middle))]);
    });
    const auto term = [&](Indices at, Indices over) {
      const Meeting found = meeting(subrange(at, kLeadingAxes), over);
      return within_input(found.source, found.exists, [&](Indices source) {
        return spread[concatenated({at[0], at[1]}, concatenated(found.tap, source))];
      });
    };
    return c_.reduce("phases", concatenated(leading, concatenated(phases_, positions_)), taps_, Reducer::kSum, term);
  }

  LoopContext& c_;
  Analyzer& analyzer_;
  Convolution conv_;
  LaidOutArray x_;
  LaidOutArray w_;
  Groups groups_;
  DType dtype_;
  PrimExprs result_;
  std::vector<int> spatial_;
  /// For each spatial axis.
  std::vector<PhasedAxis> axes_;
  PrimExprs phases_;
  PrimExprs positions_;
  PrimExprs taps_;
};

void transposed_loops(LoopContext& c) { TransposedLoops(c).emit(); }

/// With respect to the data it is the transposed convolution. With respect to the weights it is a convolution of the
/// data by the gradient, which sums over the batch.
Exprs convolution_gradient(GradientContext& g) {
  const CallNode& call = g.call();
  const std::string_view name = call.op()->name;
  const PrimExprs x = g.shape(0);
  const PrimExprs w = g.shape(1);
  const int dimensions = static_cast<int>(x.size()) - kLeadingAxes;
  const auto has_layout = [&](std::string_view of, std::string_view leading) {
    return *call.attrs[of].as<std::string>() == logical_axes(leading, dimensions);
  };
  if (!has_layout("data_layout", "NC") || !has_layout("out_layout", "NC") || !has_layout("kernel_layout", "OI"))
    throw g.needs("the default layouts");
  TypeContext types(call);
  const Window window(types, dimensions);
  const int64_t groups = call.attrs["groups"].as_int().value_or(1);
  Ints spatial;
  PrimExprs ends;
  for (int axis = 0; axis < dimensions; ++axis) {
    spatial.push_back(kLeadingAxes + axis);
    ends.push_back(x[kLeadingAxes + axis] + window.before[axis]);
  }
  const Ints rest = mapped(window.strides, [](int64_t stride) { return stride - 1; });
  const Formula padded = g.dy().call(
      strf("{}_transpose", name), {g.x(1)},
      {{"strides", window.strides}, {"dilation", window.dilation}, {"output_padding", rest}, {"groups", groups}});

  const Ints swapped = concatenated(Ints{1, 0}, spatial);
  const PrimExprs image = subrange(x, kLeadingAxes);
  const Formula by_channel = g.x()
                                 .reshape({x[0], groups, w[1], product(image)})
                                 .permute({2, 1, 0, 3})
                                 .reshape(concatenated({w[1], x[0] * groups}, image));
  const Formula taps = by_channel.call(name, {g.dy().permute(swapped)},
                                       {{"strides", window.dilation},
                                        {"dilation", window.strides},
                                        {"padding", call.attrs["padding"]},
                                        {"groups", groups}});
  return {padded.slice(spatial, {window.before.begin(), window.before.end()}, ends),
          taps.permute(swapped).slice(spatial, PrimExprs(dimensions, 0), subrange(w, kLeadingAxes))};
}

OpDef convolution(std::string_view name, int dimensions) {
  const bool is_transposed = name.ends_with("transpose");
  const auto list = [&](const char* attribute, int64_t value) {
    return Attr<Ints>(attribute, Ints(dimensions, value));
  };
  std::vector<Param> params = {"data", "weight", list("strides", 1), list("padding", 0)};
  if (is_transposed) params.push_back(list("output_padding", 0));
  append(params, std::vector<Param>{
                     list("dilation", 1), kGroups, Attr<std::string>("data_layout", logical_axes("NC", dimensions)),
                     Attr<std::string>("kernel_layout", logical_axes(is_transposed ? "IO" : "OI", dimensions)),
                     kOutLayout, kOutDType});
  return {.name = name,
          .doc = is_transposed
                     ? "The transpose of a convolution, which is its gradient with respect to the data."
                     : "Slides `weight` over `data`, unflipped. `padding` lists the zeros before each spatial "
                       "axis and then those after; a layout may split an axis, as `NCHW4c` does.",
          .params = std::move(params),
          .trait = Trait::kConvolution,
          .canonical = complete_attributes,
          .infer = infer_convolution,
          .loops = is_transposed ? transposed_loops : forward_loops,
          .gradient = name.ends_with("transpose") ? nullptr : convolution_gradient};
}

}  // namespace

OpFamily convolution_ops() {
  static const OpDef ops[] = {
      convolution("nn.conv1d", 1),           convolution("nn.conv2d", 2),
      convolution("nn.conv3d", 3),           convolution("nn.conv1d_transpose", 1),
      convolution("nn.conv2d_transpose", 2), convolution("nn.conv3d_transpose", 3),
  };
  return ops;
}

}  // namespace relaxc
