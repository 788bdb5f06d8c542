// Convolutions and their transposes, in one, two and three dimensions.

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

/// The data with zeros between its elements and around them, so that a flipped kernel which moves over it in steps
/// of 1 gives the transposed convolution.
LaidOutArray spread(LoopContext& c, const Convolution& conv, const LaidOutArray& x, const PrimExprs& sizes) {
  const Window& window = conv.window;
  PrimExprs extents = replaced(conv.result_extents(c.types()), 1, x.extents[1]);
  for (int axis = 0; axis < conv.dimensions; ++axis) {
    extents[kLeadingAxes + axis] = extents[kLeadingAxes + axis] + window.span(axis, sizes[axis]) - 1;
  }
  return {c, "spread", x.layout, extents, [&](Indices i) {
            PrimExprs source = i;
            PrimExpr is_element = prim_bool(true);
            for (int axis = 0; axis < conv.dimensions; ++axis) {
              PrimExpr& index = source[kLeadingAxes + axis];
              const PrimExpr shifted = index - (window.span(axis, sizes[axis]) - 1 - window.before[axis]);
              index = floordiv(shifted, window.strides[axis]);
              is_element = logical_and(is_element, logical_and(eq(floormod(shifted, window.strides[axis]), 0),
                                                               is_within(index, x.extents[kLeadingAxes + axis])));
            }
            return if_then_else(is_element, x[source], 0);
          }};
}

void convolution_loops(LoopContext& c) {
  const Convolution conv(c.types());
  const LaidOutArray x(c, 0, conv.data);
  const LaidOutArray w(c, 1, conv.kernel);
  const PrimExprs sizes = subrange(w.extents, kLeadingAxes);
  const LaidOutArray padded =
      conv.is_transposed ? spread(c, conv, x, sizes) : conv.window.pad(c, x, prim_const(x.array.dtype(), 0));
  Window window = conv.window;
  if (conv.is_transposed) window.strides = Ints(conv.dimensions, 1);
  Analyzer& analyzer = c.types().analyzer();
  const PrimExpr group_inputs =
      conv.is_transposed ? analyzer.simplify(floordiv(w.extents[1], conv.groups)) : w.extents[1];
  const PrimExpr group_outputs =
      conv.is_transposed ? w.extents[0] : analyzer.simplify(floordiv(w.extents[0], conv.groups));
  const DType dtype = accumulator_dtype(c.result_dtype());

  c.output(c.reduce("convolution", c.result_shape(), concatenated({group_inputs}, sizes), Reducer::kSum,
                    [&](Indices at, Indices over) {
                      const PrimExprs i = conv.out.logical_indices(at);
                      const PrimExpr group = conv.groups == 1 ? PrimExpr(0) : floordiv(i[1], maximum(group_outputs, 1));
                      const PrimExpr channel = group * group_inputs + over[0];
                      PrimExprs tap = concatenated({i[1]}, over);
                      if (conv.is_transposed) {
                        tap = {i[1] - group * group_outputs, channel};
                        for (int axis = 0; axis < conv.dimensions; ++axis)
                          tap.push_back(sizes[axis] - 1 - over[1 + axis]);
                      }
                      const PrimExprs source =
                          concatenated({i[0], channel}, window.source(subrange(i, kLeadingAxes), subrange(over, 1)));
                      return cast(dtype, padded[source]) * cast(dtype, w[tap]);
                    }));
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
          .canonical = complete_attributes,
          .infer = infer_convolution,
          .loops = convolution_loops};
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
