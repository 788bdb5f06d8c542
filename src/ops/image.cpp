// Operators that sample images between their elements.

#include "ops/common.h"
#include "ops/families.h"
#include "ops/layout.h"

namespace relaxc {
namespace {

using enum PrimKind;

const Param kSize("size", Param::Kind::kShape);
const Attr<std::optional<std::vector<double>>> kRoi("roi");
const Attr<std::string> kLayout("layout", "NCHW");
const Attr<std::string> kMethod("method", "linear");
const Attr<std::string> kCoordinates("coordinate_transformation_mode", "half_pixel");
const Attr<std::string> kRounding("rounding_method", "round");
const Attr<double> kCubicAlpha("cubic_alpha", -0.75);
const Attr<int64_t> kCubicExclude("cubic_exclude", 0);
const Attr<double> kExtrapolation("extrapolation_value", 0.0);
const Attr<DType> kOutDType("out_dtype", kVoid);
const Attr<std::string> kSampling("method", "bilinear");
const Attr<std::string> kPaddingMode("padding_mode", "zeros");
const Attr<bool> kAlignsCorners("align_corners", false);
const Attr<bool> kGridAlignsCorners("align_corners", true);

/// One of the elements that a sample between elements is mixed from. Its index may be out of range.
struct Tap {
  PrimExpr index;
  PrimExpr weight;
};

/// A whole float as an index, far enough from the limits of int64 to be added to.
PrimExpr as_index(const PrimExpr& whole) { return clamped(cast(kInt64, whole), -kBeyondAnyExtent, kBeyondAnyExtent); }

std::vector<Tap> linear_taps(const PrimExpr& coordinate) {
  const PrimExpr below = unary(kFloor, coordinate);
  return {{as_index(below), below + 1 - coordinate}, {as_index(below) + 1, coordinate - below}};
}

/// By Keys' cubic convolution.
std::vector<Tap> cubic_taps(const PrimExpr& coordinate, double a) {
  const PrimExpr below = unary(kFloor, coordinate);
  const PrimExpr t = coordinate - below;
  const auto near = [&](const PrimExpr& d) { return (d * (a + 2) - (a + 3)) * d * d + 1; };
  const auto far = [&](const PrimExpr& d) { return (((d - 5) * d + 8) * d - 4) * a; };
  const PrimExpr index = as_index(below);
  return {{index - 1, far(t + 1)}, {index, near(t)}, {index + 1, near(1 - t)}, {index + 2, far(2 - t)}};
}

DType mixing_dtype(DType dtype) { return dtype == kFloat64 ? kFloat64 : kFloat32; }

int resized_dimensions(TypeContext& c) { return c.op_name() == "image.resize2d" ? 2 : 3; }

Layout resized_layout(TypeContext& c) {
  return {c, kLayout.name, c.attr(kLayout), logical_axes("NC", resized_dimensions(c))};
}

/// One size stands for all.
Expr complete_size(TypeContext& c, int dimensions) {
  const auto* size = c.arg(1)->as<ShapeNode>();
  return size && size->extents.size() == 1
             ? with_args(c, {c.arg(0), make_shape(PrimExprs(dimensions, size->extents[0]))})
             : Expr();
}

Expr complete_resize(TypeContext& c) {
  const int dimensions = resized_dimensions(c);
  if (Expr completed = complete_size(c, dimensions)) return completed;
  return c.attr(kRoi) ? Expr() : with_attrs(c, {{"roi", std::vector<double>(size_t{2} * dimensions, 0.0)}});
}

PrimExprs size_argument(TypeContext& c, int dimensions) {
  const ShapeType& size = c.shape(1);
  if (is_ranked(size) && size.rank != dimensions)
    throw c.wrong_argument(1, codes::kRankMismatch, strf("{} extents", dimensions));
  PrimExprs extents = size.extents.value_or(c.extents(*tensor_type_of_rank(dimensions, kVoid)));
  require_extents(c, extents);
  return extents;
}

Type infer_resize(TypeContext& c) {
  const int dimensions = resized_dimensions(c);
  choice(c, kMethod, {"nearest_neighbor", "linear", "cubic"});
  choice(c, kCoordinates,
         {"half_pixel", "align_corners", "asymmetric", "pytorch_half_pixel", "tf_half_pixel_for_nn",
          "tf_crop_and_resize"});
  choice(c, kRounding, {"", "round", "floor", "ceil", "round_prefer_floor", "round_prefer_ceil"});
  if (c.attr(kCoordinates) == "tf_crop_and_resize" &&
      std::ssize(c.attr(kRoi).value_or(std::vector<double>())) != int64_t{2} * dimensions) {
    throw c.error(codes::kInvalidArgument, "`roi` of {} needs a start and an end for each spatial axis", c.op_name());
  }
  const Layout layout = resized_layout(c);
  const PrimExprs from = layout.extents_of(c, 0);
  const PrimExprs size = size_argument(c, dimensions);
  for (int axis = 0; axis < dimensions; ++axis) {
    c.require(logical_or(from[kLeadingAxes + axis] > 0, eq(size[axis], 0)),
              strf("{} cannot sample an empty axis", c.op_name()));
  }
  return c.result(layout.stored_shape(c, concatenated({from[0], from[1]}, size)),
                  or_else(c.attr(kOutDType), c.tensor(0).dtype));
}

/// Where `index`, of `to` along a spatial axis of the result, lies among the `from` elements of the data.
PrimExpr source_coordinate(LoopContext& c, int axis, const PrimExpr& index, const PrimExpr& from, const PrimExpr& to) {
  const std::string mode = c.attr(kCoordinates);
  const PrimExpr i = cast(kFloat64, index);
  const PrimExpr old_size = cast(kFloat64, from);
  const PrimExpr new_size = cast(kFloat64, to);
  if (mode == "asymmetric") return i * old_size / new_size;
  if (mode == "align_corners") return i * (old_size - 1) / maximum(new_size - 1, 1);
  if (mode == "tf_crop_and_resize") {
    const std::vector<double> roi = *c.attr(kRoi);
    const double start = roi[axis];
    const double end = roi[roi.size() / 2 + axis];
    return select(to > 1, i * (end - start) / (new_size - 1) + start, (start + end) / 2) * (old_size - 1);
  }
  PrimExpr centre = (i + 0.5) * old_size / new_size;
  if (mode == "tf_half_pixel_for_nn") return centre;
  return mode == "half_pixel" ? centre - 0.5 : select(to > 1, centre - 0.5, 0);
}

PrimExpr nearest_index(LoopContext& c, const PrimExpr& coordinate) {
  std::string rounding = c.attr(kRounding);
  if (rounding.empty()) rounding = c.attr(kCoordinates) == "align_corners" ? "round" : "floor";
  if (rounding == "round_prefer_floor") return as_index(unary(kCeil, coordinate - 0.5));
  if (rounding == "round_prefer_ceil") return as_index(unary(kFloor, coordinate + 0.5));
  return as_index(unary(rounding == "round" ? kNearbyint : (rounding == "floor" ? kFloor : kCeil), coordinate));
}

/// `image` with one spatial axis resized. The taps depend only on the position along it, so they are tabulated.
LaidOutArray resize_axis(LoopContext& c, const LaidOutArray& image, int spatial_axis, const PrimExpr& size) {
  const int axis = kLeadingAxes + spatial_axis;
  const PrimExpr& extent = image.extents[axis];
  const std::string method = c.attr(kMethod);
  const DType dtype = mixing_dtype(image.array.dtype());
  const auto taps_at = [&](Indices i) -> std::vector<Tap> {
    const PrimExpr coordinate = source_coordinate(c, spatial_axis, i[0], extent, size);
    if (method == "nearest_neighbor") return {{nearest_index(c, coordinate)}};
    if (method == "linear") return linear_taps(coordinate);
    std::vector<Tap> taps = cubic_taps(coordinate, c.attr(kCubicAlpha));
    if (c.attr(kCubicExclude) == 0) return taps;
    PrimExpr total = prim_const(kFloat64, 0);
    for (Tap& tap : taps) total = total + (tap.weight = select(is_within(tap.index, extent), tap.weight, 0));
    for (Tap& tap : taps) tap.weight = tap.weight / total;
    return taps;
  };
  const size_t count = taps_at({0}).size();
  std::vector<Array> indices;
  std::vector<Array> weights;
  for (size_t n = 0; n < count; ++n) {
    indices.push_back(
        c.compute("index", {size}, [&](Indices i) { return clamped(taps_at(i)[n].index, 0, extent - 1); }));
    if (count > 1)
      weights.push_back(c.compute("weight", {size}, [&](Indices i) { return cast(dtype, taps_at(i)[n].weight); }));
  }
  return {c, "resized", image.layout, replaced(image.extents, axis, size), [&](Indices i) {
            const auto tapped = [&](size_t n) { return image[replaced(i, axis, indices[n][{i[axis]}])]; };
            if (count == 1) return tapped(0);
            PrimExpr sum = cast(dtype, tapped(0)) * weights[0][{i[axis]}];
            for (size_t n = 1; n < count; ++n) sum = sum + cast(dtype, tapped(n)) * weights[n][{i[axis]}];
            return sum;
          }};
}

void resize_loops(LoopContext& c) {
  const int dimensions = resized_dimensions(c.types());
  const LaidOutArray x(c, 0, resized_layout(c.types()));
  const PrimExprs size = size_argument(c.types(), dimensions);
  LaidOutArray image = x;
  for (int axis = dimensions; axis-- > 0;) image = resize_axis(c, image, axis, size[axis]);
  c.output([&](Indices at) {
    const PrimExprs i = x.layout.logical_indices(at);
    PrimExpr value = cast(c.result_dtype(), image[i]);
    for (int axis = 0; axis < dimensions && c.attr(kCoordinates) == "tf_crop_and_resize"; ++axis) {
      const PrimExpr& extent = x.extents[kLeadingAxes + axis];
      const PrimExpr coordinate = source_coordinate(c, axis, i[kLeadingAxes + axis], extent, size[axis]);
      value = select(logical_or(coordinate<0, coordinate> cast(kFloat64, extent - 1)), c.attr(kExtrapolation), value);
    }
    return value;
  });
}

OpDef resize(std::string_view name, int dimensions) {
  return {.name = name,
          .doc =
              "Resamples the spatial axes to `size`, by the method \"nearest_neighbor\", \"linear\" or \"cubic\". The "
              "other attributes are those of ONNX's Resize.",
          .params = {"data", kSize, kRoi, Attr<std::string>("layout", logical_axes("NC", dimensions)), kMethod,
                     kCoordinates, Attr<std::string>("rounding_method", dimensions == 2 ? "round" : ""), kCubicAlpha,
                     kCubicExclude, kExtrapolation, kOutDType},
          .trait = Trait::kLaidOut,
          .canonical = complete_resize,
          .infer = infer_resize,
          .loops = resize_loops};
}

int sampled_dimensions(TypeContext& c) { return contains(c.attr(kLayout), 'D') ? 3 : 2; }

Layout sampled_layout(TypeContext& c) {
  return {c, kLayout.name, c.attr(kLayout), logical_axes("NC", sampled_dimensions(c))};
}

Type infer_grid_sample(TypeContext& c) {
  choice(c, kSampling, {"bilinear", "nearest", "bicubic"});
  choice(c, kPaddingMode, {"zeros", "border", "reflection"});
  const int dimensions = sampled_dimensions(c);
  const Layout layout = sampled_layout(c);
  const PrimExprs from = layout.extents_of(c, 0);
  c.float_tensor(1);
  const PrimExprs grid = extents_at_rank(c, 1, kLeadingAxes + dimensions);
  require_equal(c, from[0], grid[0], "is given {} images, but {} grids");
  require_equal(c, dimensions, grid[1], "needs {} coordinates along axis 1 of the grid, but is given {}");
  c.require(product(subrange(from, kLeadingAxes)) > 0, "image.grid_sample cannot sample an empty image");
  return c.result(layout.stored_shape(c, replaced(grid, 1, from[1])), c.tensor(0).dtype);
}

/// `coordinate`, brought back onto an axis as the padding mode says. With "zeros" it stays where it is.
PrimExpr padded_coordinate(LoopContext& c, PrimExpr coordinate, const PrimExpr& extent) {
  const PrimExpr last = cast(coordinate->dtype, extent - 1);
  if (c.attr(kPaddingMode) == "reflection") {
    const double margin = c.attr(kAlignsCorners) ? 0 : 0.5;
    const PrimExpr period = maximum((last + 2 * margin) * 2, 1);
    const PrimExpr phase = binary(kFmod, unary(kAbs, coordinate + margin), period);
    coordinate = minimum(phase, period - phase) - margin;
  }
  return c.attr(kPaddingMode) == "zeros" ? coordinate : clamped(coordinate, 0, last);
}

/// The taps along one spatial axis of the data, for each point of the grid. The last axis of each counts the taps.
struct TapTable {
  Array indices;
  Array weights;
};

TapTable tabulate_taps(LoopContext& c, int grid_row, const PrimExpr& extent, DType dtype) {
  const Array& grid = c.input(1);
  const std::string method = c.attr(kSampling);
  const PrimExprs points = without_axes(grid.shape(), {1});
  const Array coordinates = c.compute("coordinate", points, [&](Indices i) {
    const PrimExpr share = (cast(dtype, grid[merge_axes(i, {grid_row}, {1})]) + 1) * 0.5;
    const PrimExpr coordinate =
        c.attr(kAlignsCorners) ? share * cast(dtype, extent - 1) : share * cast(dtype, extent) - 0.5;
    return method == "bicubic" ? coordinate : padded_coordinate(c, coordinate, extent);
  });
  const auto taps_at = [&](Indices i) -> std::vector<Tap> {
    const PrimExpr coordinate = coordinates[subrange(i, 0, points.size())];
    if (method == "nearest") return {{as_index(unary(kNearbyint, coordinate)), prim_const(dtype, 1)}};
    return method == "bilinear" ? linear_taps(coordinate) : cubic_taps(coordinate, -0.75);
  };
  const PrimExprs shape = concatenated(points, {taps_at(points).size()});
  const Array indices = c.compute("index", shape, [&](Indices i) {
    const PrimExpr index = taps_at(i)[0].index + i.back();
    return method == "bicubic" ? as_index(padded_coordinate(c, cast(dtype, index), extent)) : index;
  });
  return {indices, c.compute("weight", shape, [&](Indices i) {
            const std::vector<Tap> taps = taps_at(i);
            PrimExpr weight = taps[0].weight;
            for (size_t n = 1; n < taps.size(); ++n) weight = select(eq(i.back(), n), taps[n].weight, weight);
            return weight;
          })};
}

void grid_sample_loops(LoopContext& c) {
  const LaidOutArray x(c, 0, sampled_layout(c.types()));
  const int dimensions = sampled_dimensions(c.types());
  const DType data = x.array.dtype();
  const bool is_long = (data.is_integer() && data.bits >= 32) || c.input(1).dtype() == kFloat64;
  const DType dtype = is_long ? kFloat64 : mixing_dtype(data);
  // A lone tap is copied, as an integer may have more digits than any float.
  const bool copies = c.attr(kSampling) == "nearest" && data.is_integer();
  // The grid lists the coordinate of the last axis first.
  const std::vector<TapTable> tables = mapped(all_axes(dimensions), [&](int axis) {
    return tabulate_taps(c, dimensions - 1 - axis, x.extents[kLeadingAxes + axis], dtype);
  });
  const PrimExprs counts(dimensions, tables[0].indices.shape().back());
  c.output(c.reduce("sample", c.result_shape(), counts, Reducer::kSum, [&](Indices at, Indices taps) {
    const PrimExprs i = x.layout.logical_indices(at);
    PrimExprs source = i;
    PrimExpr weight = prim_const(dtype, 1);
    // Clamped loads need no masks, each of which would mention those of the axes before it.
    PrimExpr margin = 0;
    for (int axis = 0; axis < dimensions; ++axis) {
      const PrimExprs tap = concatenated(without_axes(i, {1}), {taps[axis]});
      const PrimExpr index = tables[axis].indices[tap];
      const PrimExpr last = x.extents[kLeadingAxes + axis] - 1;
      source[kLeadingAxes + axis] = clamped(index, 0, last);
      weight = weight * tables[axis].weights[tap];
      margin = minimum(margin, minimum(index, last - index));
    }
    return select(margin >= 0, copies ? x[source] : cast(dtype, x[source]) * weight, 0);
  }));
}

Type infer_affine_grid(TypeContext& c) {
  const int dimensions = c.shape(1).rank == 3 ? 3 : 2;
  const DType dtype = c.float_tensor(0).dtype;
  const PrimExprs matrices = extents_at_rank(c, 0, 3);
  require_equal(c, dimensions, matrices[1], "needs matrices of {} rows, but is given {}");
  require_equal(c, dimensions + 1, matrices[2], "needs matrices of {} columns, but is given {}");
  return c.result(concatenated({matrices[0], dimensions}, size_argument(c, dimensions)), dtype);
}

PrimExpr affine_grid(LoopContext& c, Indices i) {
  const int dimensions = static_cast<int>(i.size()) - kLeadingAxes;
  const auto entry = [&](int column) { return widened(c.input(0)[{i[0], i[1], column}]); };
  PrimExpr sum = entry(dimensions);
  for (int column = 0; column < dimensions; ++column) {
    const size_t axis = i.size() - 1 - column;
    const PrimExpr& extent = c.result_shape()[axis];
    const PrimExpr across = c.attr(kGridAlignsCorners) ? maximum(extent - 1, 1) : extent;
    sum = sum + entry(column) * (cast(sum->dtype, i[axis] * 2 + 1 - extent) / cast(sum->dtype, across));
  }
  return sum;
}

}  // namespace

OpFamily image_ops() {
  static const OpDef ops[] = {
      resize("image.resize2d", 2),
      resize("image.resize3d", 3),
      {.name = "image.grid_sample",
       .doc = "Samples `data` where `grid`, of shape [batch, 2, height, width], says: x and then y, from -1 to 1. With "
              "the layout `NCDHW` there are three coordinates.",
       .params = {"data", "grid", kSampling, kLayout, kPaddingMode, kAlignsCorners},
       .infer = infer_grid_sample,
       .loops = grid_sample_loops},
      {.name = "image.affine_grid",
       .doc = "The grid of `size` that each affine matrix in `data` makes, for `image.grid_sample`.",
       .params = {"data", kSize, kGridAlignsCorners},
       .canonical = [](TypeContext& c) { return complete_size(c, 2); },
       .infer = infer_affine_grid,
       .element = affine_grid},
  };
  return ops;
}

}  // namespace relaxc
