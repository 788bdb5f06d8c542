// ONNX operators that sample a tensor between its elements.

#include <cmath>

#include "frontend/checks.h"
#include "onnx/translators.h"
#include "ops/common.h"

namespace relaxc::onnx {
namespace {

/// One axis of a Resize.
struct ResizedAxis {
  int axis;
  PrimExpr size;
  Term scale;
};

std::optional<double> number_in(const Term& x) {
  const std::optional<PrimExprs> elements = x.graph().elements_of(x);
  return elements ? std::optional(elements->at(0)->value.as_double()) : std::nullopt;
}

std::string mode_of(NodeContext& c) { return c.choice("mode", {"nearest", "linear", "cubic"}); }

/// Coordinates are float32, as in ONNX Runtime, so that ties between neighbours fall alike. Only a mixture of float64
/// needs more.
DType coordinate_dtype(NodeContext& c) {
  return c.term(0).dtype() == kFloat64 && mode_of(c) != "nearest" ? kFloat64 : kFloat32;
}

Term real(NodeContext& c, const PrimExpr& value) { return Term::scalar(c.graph(), value, coordinate_dtype(c)); }

bool is_given(NodeContext& c, size_t i) { return c.has_input(i) && !product(c.term(i).shape()).is_int(0); }

std::vector<ResizedAxis> scaled_axes(NodeContext& c, const Ints& axes, const Term& scales) {
  const Term flat = checked_positive(scales.reshape({axes.size()}), "scales");
  std::vector<ResizedAxis> result;
  for (size_t i = 0; i < axes.size(); ++i) {
    const Term scale = flat.slice(0, i, i + 1);
    const PrimExpr extent = c.term(0).extent(axes[i]);
    const double known = number_in(scale).value_or(0);
    const PrimExpr size = known >= 1 && known <= 1024 && known == std::floor(known)
                              ? extent * static_cast<int64_t>(known)
                              : (Term::scalar(c.graph(), extent, kFloat32) * scale).as_extent();
    result.push_back({axis_of(axes[i], c.term(0).rank()), size, scale.astype(coordinate_dtype(c))});
  }
  return result;
}

std::vector<ResizedAxis> sized_axes(NodeContext& c, const Ints& axes, std::string_view policy) {
  const Term x = c.term(0);
  const PrimExprs sizes = c.graph().extents_in(c.input(3));
  if (sizes.size() != axes.size()) throw Error(codes::kInvalidModel, {}, "`sizes` must have an extent for each axis");
  std::vector<ResizedAxis> result;
  for (size_t i = 0; i < axes.size(); ++i) {
    const bool is_kept = c.graph().analyzer().can_prove_equal(sizes[i], x.extent(axes[i]));
    result.push_back(
        {axis_of(axes[i], x.rank()), sizes[i], is_kept ? real(c, 1) : real(c, sizes[i]) / real(c, x.extent(axes[i]))});
  }
  if (policy == "stretch") return result;
  Term scale = result[0].scale;
  for (const ResizedAxis& one : result) scale = scale.with(policy == "not_larger" ? "minimum" : "maximum", one.scale);
  for (ResizedAxis& one : result) one = {one.axis, (real(c, x.extent(one.axis)) * scale + 0.5).as_extent(), scale};
  return result;
}

class Resampler {
 public:
  explicit Resampler(NodeContext& c) : c_(c), mode_(mode_of(c)) {
    if (mode_ != "nearest" && c.term(0).dtype().is_bool())
      throw Error(codes::kUnsupported, {}, "the mode '{}' is not supported on {}", mode_, c.term(0).dtype());
    if (c.opset() < 11) return;
    transform_ = c.choice("coordinate_transformation_mode",
                          {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
                           "tf_half_pixel_for_nn", "tf_crop_and_resize"});
    if (c.find<std::string>("nearest_mode") != "")
      rounding_ = c.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
    cubic_a_ = c.get("cubic_coeff_a", -0.75);
    outside_value_ = c.get("extrapolation_value", 0.0);
    excludes_outside_ = c.flag("exclude_outside");
    antialiases_ = c.flag("antialias");
  }

  Term run(const std::vector<ResizedAxis>& axes) const {
    const Term x = c_.term(0);
    const bool crops = transform_ == "tf_crop_and_resize";
    Term y = mode_ == "nearest" ? x : x.as_real();
    std::vector<Term> insides;
    // Only the last axis needs gathers, so it is done while the tensor is smallest. Most resizing enlarges.
    const bool shrinks = !axes.empty() && number_in(axes.back().scale).value_or(1) < 1;
    for (size_t step = 0; step < axes.size(); ++step) {
      const size_t i = shrinks ? step : axes.size() - 1 - step;
      const ResizedAxis& axis = axes[i];
      if (!crops && number_in(axis.scale) == 1) continue;
      const Term at = crops ? cropped_coordinates(axis, i, axes.size()) : coordinates(axis);
      y = mode_ == "nearest" ? y.call("take", {nearest(at, axis)}, {{"axis", axis.axis}, {"mode", "clip"}})
                             : mixed(y, at, axis);
      if (crops) insides.push_back(is_inside(at, axis).along(axis.axis, x.rank()));
    }
    for (const Term& inside : insides) y = y.where(inside, outside_value_);
    // ONNX Runtime truncates a plain linear mixture of integers, and rounds the others.
    if (!x.dtype().is_float() && (mode_ == "cubic" || (mode_ == "linear" && antialiases_))) y = (y + 0.5).op("floor");
    return y.astype(x.dtype());
  }

 private:
  Term old_size(const ResizedAxis& axis) const { return real(c_, c_.term(0).extent(axis.axis)); }

  Term is_inside(const Term& at, const ResizedAxis& axis) const {
    return at.with("greater_equal", 0.0)
        .with("logical_and", at.with("less_equal", old_size(axis).astype(at.dtype()) - 1.0));
  }

  Term coordinates(const ResizedAxis& axis) const {
    const Term i = Term::iota(c_.graph(), axis.size, coordinate_dtype(c_));
    const Term size = real(c_, axis.size);
    if (transform_ == "asymmetric") return i / axis.scale;
    if (transform_ == "align_corners") return i * (old_size(axis) - 1.0) / (size - 1.0).with("maximum", 1.0);
    if (transform_ == "tf_half_pixel_for_nn") return (i + 0.5) / axis.scale;
    Term at = (i + 0.5) / axis.scale - 0.5;
    if (transform_ == "pytorch_half_pixel") return at.where(size.with("greater", 1.0), 0.0);
    if (transform_ == "half_pixel") return at;
    const Term offset = old_size(axis) * 0.5 * (size.like(1) - size / (axis.scale * old_size(axis)));
    return (offset.astype(kFloat64) + (i.astype(kFloat64) + 0.5) / axis.scale.astype(kFloat64) - 0.5).astype(i.dtype());
  }

  Term cropped_coordinates(const ResizedAxis& axis, size_t i, size_t count) const {
    const Term region = c_.term(1).astype(coordinate_dtype(c_)).reshape({2 * count});
    const Term start = region.slice(0, i, i + 1);
    const Term end = region.slice(0, count + i, count + i + 1);
    const Term last = old_size(axis) - 1.0;
    const Term steps = real(c_, axis.size - 1);
    const Term at = Term::iota(c_.graph(), axis.size, last.dtype()) * (end - start) * last / steps + start * last;
    return at.where(steps.with("greater", 0.0), (start + end) * 0.5 * last);
  }

  Term nearest(const Term& at, const ResizedAxis& axis) const {
    if (rounding_.starts_with("round")) {
      // ONNX Runtime takes this much to be the rounding error of a tie.
      constexpr double kTie = 1e-6;
      const Term below = at.op("floor");
      const Term past_half = at - below - 0.5;
      const Term goes_up =
          rounding_ == "round_prefer_floor" ? past_half.with("greater", kTie) : past_half.with("greater_equal", -kTie);
      return below.astype(kInt64) + goes_up.astype(kInt64);
    }
    if (!rounding_.empty()) return at.op(rounding_).astype(kInt64);
    return at.op("ceil").where(axis.scale.with("less", 1.0), at.op("floor")).astype(kInt64);
  }

  /// The weight of an element at the distance `d` from a sample.
  Term weight_at(const Term& d) const {
    if (mode_ == "linear") return (d.like(1) - d).with("maximum", 0.0);
    const Term near = (d * (cubic_a_ + 2) - (cubic_a_ + 3)) * d * d + 1.0;
    const Term far = (((d - 5.0) * d + 8.0) * d - 4.0) * cubic_a_;
    return near.where(d.with("less", 1.0), far.where(d.with("less", 2.0), 0.0));
  }

  Term mixed(const Term& x, const Term& at, const ResizedAxis& axis) const {
    const Term squeeze = antialiases_ ? axis.scale.with("minimum", 1.0) : at.like(1);
    const PrimExpr reach = (at.like(mode_ == "linear" ? 1 : 2) / squeeze).op("ceil").as_extent();
    const Term column = at.astype(x.dtype()).along(0, 2);
    const Term taps = column.op("floor") +
                      (Term::iota(c_.graph(), reach * 2) - Term::scalar(c_.graph(), reach - 1)).astype(x.dtype());
    Term weights = weight_at((taps - column).op("abs") * squeeze.astype(x.dtype()));
    if (excludes_outside_) weights = weights.where(is_inside(taps, axis), 0.0);
    if (excludes_outside_ || antialiases_) weights = weights / weights.reduce("sum", {1});
    const auto weighed = [&](const Term& positions, const Term& factors) {
      const Term factor = factors.along(axis.axis, x.rank() + factors.rank() - 1);
      // An infinite neighbour with no weight must not spoil a sample.
      return (x.take(positions.astype(kInt64), axis.axis, "clip") * factor).where(factor.with("not_equal", 0.0), 0.0);
    };
    // A few taps are added one by one, which fuses into one kernel in any layout.
    constexpr int64_t kFewTaps = 4;
    const int64_t count = taps.extent(1).as_int().value_or(0);
    if (count < 1 || count > kFewTaps) return weighed(taps, weights).reduce("sum", {axis.axis + 1}, false);
    Term sum = weighed(taps.at(1, 0), weights.at(1, 0));
    for (int64_t tap = 1; tap < count; ++tap) sum = sum + weighed(taps.at(1, tap), weights.at(1, tap));
    return sum;
  }

  NodeContext& c_;
  std::string mode_;
  std::string transform_ = "asymmetric";
  /// If empty, as before opset 11, it is up when shrinking and down otherwise.
  std::string rounding_;
  double cubic_a_ = -0.75;
  double outside_value_ = 0;
  bool excludes_outside_ = false;
  bool antialiases_ = false;
};

Exprs resize(NodeContext& c) {
  // The region matters only to a crop.
  c.ignore_input(1);
  const Ints axes = c.get("axes", axes_from(0, c.term(0).rank()));
  const std::string policy = c.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (is_given(c, 2) == is_given(c, 3))
    throw Error(codes::kInvalidModel, {}, "either `scales` or `sizes` must be given");
  return {Resampler(c).run(is_given(c, 2) ? scaled_axes(c, axes, c.term(2)) : sized_axes(c, axes, policy))};
}

Exprs upsample(NodeContext& c) {
  const Term scales =
      c.opset() >= 9 ? c.term(1) : Term(c.graph(), constant_vector(kFloat32, c.get<std::vector<double>>("scales")));
  return {Resampler(c).run(scaled_axes(c, axes_from(0, c.term(0).rank()), scales))};
}

/// `grid` with each point moved to the element of `x` that is nearest. ONNX rounds a point before it reflects it, and
/// Relax after, which sends a tie the other way.
Term snapped(const Term& grid, const Term& x, bool aligns_corners) {
  const PrimExprs space = subrange(x.shape(), 2);
  const Term extents = Term(x.graph(), x.graph().vector_of({space.rbegin(), space.rend()})).astype(grid.dtype());
  const Term spans = aligns_corners ? extents - 1.0 : extents;
  const double margin = aligns_corners ? 0 : 1;
  // The limit keeps the product apart from the sum: a fused multiply-add would not round it to the tie.
  const Term twice = ((grid + 1.0) * spans).with("minimum", static_cast<double>(kBeyondAnyExtent)) - margin;
  return ((twice * 0.5).op("round") * 2.0 + margin) / spans.with("maximum", 1.0) - 1.0;
}

Exprs grid_sample(NodeContext& c) {
  const int rank = c.term(1).rank();
  if (rank != 4 && rank != 5) throw Error(codes::kUnsupported, {}, "the grid must have 2 or 3 spatial axes");
  std::string method = c.opset() < 20 ? c.choice("mode", {"bilinear", "nearest", "bicubic"})
                                      : c.choice("mode", {"linear", "nearest", "cubic"});
  if (method == "linear" || method == "cubic") method = "bi" + method;
  const Term points =
      method == "nearest" ? snapped(c.term(1).widened(), c.term(0), c.flag("align_corners")) : c.term(1);
  const Term grid = points.permute(concatenated({0, rank - 1}, axes_from(1, rank - 1)));
  return {c.term(0).call("image.grid_sample", {grid},
                         {{"method", method},
                          {"layout", rank == 4 ? "NCHW" : "NCDHW"},
                          {"padding_mode", c.choice("padding_mode", {"zeros", "border", "reflection"})},
                          {"align_corners", c.flag("align_corners")}})};
}

Exprs affine_grid(NodeContext& c) {
  const PrimExprs size = c.graph().extents_in(c.input(1));
  if (size.size() != 4 && size.size() != 5) throw Error(codes::kInvalidModel, {}, "`size` must have 4 or 5 extents");
  const Term grid = c.term(0).call("image.affine_grid", {make_shape(subrange(size, 2))},
                                   {{"align_corners", c.flag("align_corners")}});
  return {grid.permute(concatenated(concatenated({0}, axes_from(2, grid.rank())), {1}))};
}

}  // namespace

std::span<const Translator> sampling_translators() {
  static const Translator translators[] = {
      {"Upsample", 7, upsample},       {"Resize", 10, upsample},        {"Resize", 11, resize},
      {"GridSample", 16, grid_sample}, {"AffineGrid", 20, affine_grid},
  };
  return translators;
}

}  // namespace relaxc::onnx
