// ONNX operators on boxes and regions of an image.

#include "frontend/checks.h"
#include "frontend/suppression.h"
#include "onnx/translators.h"
#include "ops/common.h"
#include "ops/regions.h"

namespace relaxc::onnx {
namespace {

Term shaped(NodeContext& c, size_t i, const PrimExprs& shape) { return {c.graph(), c.graph().cast(c.input(i), shape)}; }

Exprs non_max_suppression(NodeContext& c) {
  const Term scores = c.term(1);
  const Term boxes = shaped(c, 0, {scores.extent(0), scores.extent(2), 4});
  const auto number = [&](size_t i, DType dtype) {
    return c.has_input(i) ? c.term(i).reshape({}).astype(dtype) : Term::scalar(c.graph(), 0, dtype);
  };
  const PrimExpr most = c.graph().integers_of(number(2, kInt64))[0];
  return {suppressed(boxes, scores,
                     {.most = c.graph().named({clamped(most, 0, scores.extent(2))})[0],
                      .overlap = number(3, boxes.dtype()),
                      .least_score = c.has_input(4) ? Expr(number(4, scores.dtype())) : Expr(),
                      .gives_centres = c.flag("center_point_box")})};
}

using BinValue = FunctionRef<PrimExpr(Procedure&, const RegionBin&)>;

/// Fills each bin of [region, channel, row, column] with `value`.
Expr pooled_regions(NodeContext& c, const Term& regions, const Term& images, const Ints& bins, BinValue value) {
  GraphBuilder& graph = c.graph();
  const Term x = c.term(0).widened();
  if (x.rank() != 4) throw Error(codes::kRankMismatch, {}, "the data must have rank 4, but is {}", c.input(0)->type);
  for (const int axis : {2, 3}) graph.require_equal(x.extent(axis), maximum(x.extent(axis), 1));
  const Term checked_images = checked_between(images, 0, x.extent(0) - 1, "batch_indices");
  KernelBuilder k;
  const Array pixels = k.read("x", x);
  const Array scaled = k.read("regions", regions.astype(x.dtype()) * c.get("spatial_scale", 1.0));
  const Array owners = k.read("images", checked_images);
  const Buffer out = k.scratch("out", x.dtype(), {regions.extent(0), x.extent(1), bins[0], bins[1]});
  k.emit("bin", out->shape, [&](Indices bin) {
    Procedure p;
    const PrimExpr image = p.let("image", owners[{bin[0]}]);
    const auto pixel = [&](const PrimExpr& row, const PrimExpr& column) {
      return pixels[{image, bin[1], row, column}];
    };
    const PrimExprs corners = mapped(all_axes(4), [&](int i) { return scaled[{bin[0], i}]; });
    p.set(out, bin, value(p, {corners, subrange(bin, 2), bins, subrange(x.shape(), 2), pixel}));
    return p.finish();
  });
  return graph.astype(graph.run(k, "pool_regions", {out})[0], c.term(0).dtype());
}

Exprs roi_align(NodeContext& c) {
  const bool is_centered = c.opset() >= 16 && c.choice("coordinate_transformation_mode",
                                                       {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const bool takes_most = c.choice("mode", {"avg", "max"}) == "max";
  const auto ratio = c.get<int64_t>("sampling_ratio", 0);
  const Ints bins = {c.get<int64_t>("output_height", 1), c.get<int64_t>("output_width", 1)};
  const PrimExpr count = c.term(1).extent(0);
  using enum RegionSampling::Summary;
  const RegionSampling sampling = {takes_most ? kLargestTerm : kMean, ratio, !is_centered, is_centered ? -0.5 : 0.0};
  const auto value = [&](Procedure& p, const RegionBin& bin) { return sampled_bin(p, bin, sampling); };
  return {pooled_regions(c, shaped(c, 1, {count, 4}), shaped(c, 2, {count}), bins, value)};
}

Exprs max_roi_pool(NodeContext& c) {
  c.get<Ints>("pooled_shape");
  const Ints bins = list_of(c, "pooled_shape", 2, 1);
  const Term rois = shaped(c, 1, {c.term(1).extent(0), 5});
  return {pooled_regions(c, rois.slice(1, 1, 5), rois.at(1, 0).astype(kInt64), bins, &largest_in_bin)};
}

}  // namespace

std::span<const Translator> detection_translators() {
  static const Translator translators[] = {
      {"NonMaxSuppression", 10, non_max_suppression},
      {"RoiAlign", 10, roi_align},
      {"MaxRoiPool", 1, max_roi_pool},
  };
  return translators;
}

}  // namespace relaxc::onnx
