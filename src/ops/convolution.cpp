// Convolutions and their transposes, in one, two and three dimensions.

#include <numeric>

#include "ops/common.h"
#include "ops/families.h"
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
        margin(maximum(ceildiv((size - 1) * dilation - before, stride), 0)) {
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

void transposed_loops(LoopContext& c) {
  const Convolution conv(c.types());
  Analyzer& analyzer = c.types().analyzer();
  const LaidOutArray x(c, 0, conv.data);
  const LaidOutArray w(c, 1, conv.kernel);
  const Groups groups(c, conv, w);
  const PrimExprs result = conv.out.logical_extents(c.result_shape());
  const std::vector<int> spatial = all_axes(conv.dimensions);
  const auto axes = mapped(spatial, [&](int a) { return PhasedAxis(conv.window, a, w.extents[kLeadingAxes + a]); });
  const PrimExprs positions =
      analyzer.simplify(mapped(spatial, [&](int a) { return ceildiv(result[kLeadingAxes + a], axes[a].stride); }));

  const PrimExprs reach = mapped(spatial, [&](int a) { return axes[a].reach(positions[a]); });
  const LaidOutArray padded(c, "padded", x.layout, concatenated(subrange(x.extents, 0, 2), reach), [&](Indices i) {
    PrimExprs source = i;
    PrimExpr is_inside = prim_bool(true);
    for (const int a : spatial) {
      const PrimExpr& extent = x.extents[kLeadingAxes + a];
      const PrimExpr index = source[kLeadingAxes + a] = i[kLeadingAxes + a] - axes[a].margin;
      if (!axes[a].margin.is_int(0)) is_inside = logical_and(is_inside, index >= 0);
      if (!analyzer.can_prove(reach[a] - axes[a].margin <= extent)) is_inside = logical_and(is_inside, index < extent);
    }
    return if_then_else(is_inside, x[source], 0);
  });

  // [batch, phase..., position..., channel], summed over [channel, tap...].
  PrimExprs shape = concatenated({result[0]}, mapped(axes, [](const PhasedAxis& a) { return PrimExpr(a.stride); }));
  append(shape, concatenated(positions, {result[1]}));
  const PrimExprs summed = concatenated({groups.inputs}, mapped(axes, [](const PhasedAxis& a) { return a.taps; }));
  const DType dtype = accumulator_dtype(c.result_dtype());
  const Array phases = c.reduce("phases", shape, summed, Reducer::kSum, [&](Indices at, Indices over) {
    const PrimExpr group = groups.of(at.back());
    PrimExprs source = {at[0], group * groups.inputs + over[0]};
    PrimExprs tap = {at.back() - group * groups.outputs, source[1]};
    PrimExpr meets = prim_bool(true);
    for (const int a : spatial) {
      const PhasedAxis& axis = axes[a];
      source.push_back(axis.source(at[1 + a], at[1 + conv.dimensions + a], over[1 + a]));
      tap.push_back(axis.tap(at[1 + a], over[1 + a]));
      if (axis.common > 1 || !analyzer.can_prove_divisible(axis.size, axis.step))
        meets = logical_and(meets, axis.has_tap(at[1 + a], over[1 + a]));
    }
    return if_then_else(meets, cast(dtype, padded[source]), 0) * if_then_else(meets, cast(dtype, w[tap]), 0);
  });
  c.output([&](Indices at) {
    const PrimExprs i = conv.out.logical_indices(at);
    PrimExprs place = {i[0]};
    for (const int a : spatial) place.push_back(floormod(i[kLeadingAxes + a], axes[a].stride));
    for (const int a : spatial) place.push_back(floordiv(i[kLeadingAxes + a], axes[a].stride));
    return phases[concatenated(place, {i[1]})];
  });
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
          .loops = is_transposed ? transposed_loops : forward_loops};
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
