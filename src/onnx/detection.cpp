// ONNX operators on boxes and regions of an image.

#include "frontend/checks.h"
#include "frontend/suppression.h"
#include "onnx/translators.h"
#include "ops/common.h"
#include "ops/procedure.h"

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

/// The two elements around a sample along one axis, and the weight of each. Beyond the border both weigh nothing.
struct Neighbours {
  Neighbours(Procedure& p, const PrimExpr& at, const PrimExpr& extent) {
    const PrimExpr inside = p.let("inside", clamped(at, 0, cast(at->dtype, extent - 1)));
    const PrimExpr low = p.let("low", clamped(cast(kInt64, inside), 0, extent - 1));
    const PrimExpr share = inside - cast(at->dtype, low);
    const PrimExpr is_near = logical_and(at >= -1, at <= cast(at->dtype, extent));
    indices = {low, minimum(low + 1, extent - 1)};
    weights = {select(is_near, 1 - share, 0), select(is_near, share, 0)};
  }

  PrimExprs indices;
  PrimExprs weights;
};

/// Fills each bin of [region, channel, row, column] with `value`, which is given the elements of the bin's image.
using BinValue = FunctionRef<PrimExpr(Procedure&, Indices bin, const Buffer& regions, const PrimExprs& extents,
                                      FunctionRef<PrimExpr(const PrimExpr& y, const PrimExpr& x)> pixel)>;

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
    p.set(out, bin, value(p, bin, scaled.buffer(), subrange(x.shape(), 2), pixel));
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
  const auto value = [&](Procedure& p, Indices bin, const Buffer& regions, const PrimExprs& extents, auto pixel) {
    const DType dtype = regions->dtype;
    PrimExprs starts;
    PrimExprs steps;
    PrimExprs samples;
    for (const int axis : {0, 1}) {
      // A region is (x, y, x, y).
      const PrimExpr start = load(regions, {bin[0], 1 - axis});
      const PrimExpr span = load(regions, {bin[0], 3 - axis}) - start;
      const PrimExpr size = p.let("size", (is_centered ? span : maximum(span, 1)) / static_cast<double>(bins[axis]));
      samples.push_back(
          p.let("samples", ratio > 0 ? PrimExpr(ratio) : maximum(cast(kInt64, unary(PrimKind::kCeil, size)), 0)));
      starts.push_back(p.let("start", start - (is_centered ? 0.5 : 0.0) + size * cast(dtype, bin[2 + axis])));
      steps.push_back(p.let("step", size / cast(dtype, samples.back())));
    }
    const Buffer total = p.variable("total", takes_most ? least_value(dtype) : prim_const(kFloat64, 0));
    p.repeat(samples, [&](Indices i) {
      const Neighbours rows(p, p.let("y", starts[0] + steps[0] * (cast(dtype, i[0]) + 0.5)), extents[0]);
      const Neighbours columns(p, p.let("x", starts[1] + steps[1] * (cast(dtype, i[1]) + 0.5)), extents[1]);
      for (const int k : {0, 1, 2, 3}) {
        const PrimExpr part =
            rows.weights[k / 2] * columns.weights[k % 2] * pixel(rows.indices[k / 2], columns.indices[k % 2]);
        p.set(total, takes_most ? maximum(value_of(total), part) : value_of(total) + part);
      }
    });
    const PrimExpr all = samples[0] * samples[1];
    return select(all > 0, takes_most ? value_of(total) : value_of(total) / cast(dtype, all), 0);
  };
  return {pooled_regions(c, shaped(c, 1, {count, 4}), shaped(c, 2, {count}), bins, value)};
}

Exprs max_roi_pool(NodeContext& c) {
  c.get<Ints>("pooled_shape");
  const Ints bins = list_of(c, "pooled_shape", 2, 1);
  const Term rois = shaped(c, 1, {c.term(1).extent(0), 5});
  const auto value = [&](Procedure& p, Indices bin, const Buffer& regions, const PrimExprs& extents, auto pixel) {
    PrimExprs starts;
    PrimExprs sizes;
    for (const int axis : {0, 1}) {
      const auto edge = [&](int i) { return unary(PrimKind::kRound, load(regions, {bin[0], i - axis})); };
      const PrimExpr step = p.let("step", maximum(edge(3) - edge(1) + 1, 1) / static_cast<double>(bins[axis]));
      const auto bound = [&](PrimKind rounding, const PrimExpr& i) {
        return clamped(cast(kInt64, unary(rounding, step * cast(step->dtype, i)) + edge(1)), 0, extents[axis]);
      };
      starts.push_back(p.let("start", bound(PrimKind::kFloor, bin[2 + axis])));
      sizes.push_back(p.let("size", maximum(bound(PrimKind::kCeil, bin[2 + axis] + 1) - starts.back(), 0)));
    }
    const Buffer most = p.variable("most", least_value(regions->dtype));
    p.repeat(sizes,
             [&](Indices i) { p.set(most, maximum(value_of(most), pixel(starts[0] + i[0], starts[1] + i[1]))); });
    return select(sizes[0] * sizes[1] > 0, value_of(most), 0);
  };
  return {pooled_regions(c, rois.slice(1, 1, 5), rois.at(1, 0).astype(kInt64), bins, value)};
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
