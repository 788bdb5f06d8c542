#include "ops/regions.h"

#include "ops/common.h"

namespace relaxc {
namespace {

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

}  // namespace

PrimExpr sampled_bin(Procedure& p, const RegionBin& bin, const RegionSampling& sampling) {
  using enum RegionSampling::Summary;
  const DType dtype = bin.corners[0]->dtype;
  PrimExprs starts;
  PrimExprs steps;
  PrimExprs samples;
  for (const int axis : {0, 1}) {
    const PrimExpr& start = bin.corners[1 - axis];
    const PrimExpr span = bin.corners[3 - axis] - start;
    const PrimExpr size =
        p.let("size", (sampling.has_least_size ? maximum(span, 1) : span) / static_cast<double>(bin.grid[axis]));
    const PrimExpr pixels = maximum(cast(kInt64, unary(PrimKind::kCeil, size)), 0);
    samples.push_back(p.let("samples", sampling.count > 0 ? PrimExpr(sampling.count) : pixels));
    starts.push_back(p.let("start", start + sampling.shift + size * cast(dtype, bin.at[axis])));
    steps.push_back(p.let("step", size / cast(dtype, samples.back())));
  }
  const Buffer total = p.variable("total", sampling.summary == kMean ? prim_const(kFloat64, 0) : least_value(dtype));
  p.repeat(samples, [&](Indices i) {
    const Neighbours rows(p, p.let("y", starts[0] + steps[0] * (cast(dtype, i[0]) + 0.5)), bin.extents[0]);
    const Neighbours columns(p, p.let("x", starts[1] + steps[1] * (cast(dtype, i[1]) + 0.5)), bin.extents[1]);
    PrimExprs terms = mapped(all_axes(4), [&](int k) {
      return rows.weights[k / 2] * columns.weights[k % 2] * bin.pixel(rows.indices[k / 2], columns.indices[k % 2]);
    });
    if (sampling.summary == kLargestSample) terms = {terms[0] + terms[1] + terms[2] + terms[3]};
    for (const PrimExpr& term : terms)
      p.set(total, sampling.summary == kMean ? value_of(total) + term : maximum(value_of(total), term));
  });
  const PrimExpr all = samples[0] * samples[1];
  return select(all > 0, sampling.summary == kMean ? value_of(total) / cast(dtype, all) : value_of(total), 0);
}

PrimExpr largest_in_bin(Procedure& p, const RegionBin& bin) {
  PrimExprs starts;
  PrimExprs sizes;
  for (const int axis : {0, 1}) {
    const auto edge = [&](int i) { return unary(PrimKind::kRound, bin.corners[i - axis]); };
    const PrimExpr step = p.let("step", maximum(edge(3) - edge(1) + 1, 1) / static_cast<double>(bin.grid[axis]));
    const auto bound = [&](PrimKind rounding, const PrimExpr& i) {
      return clamped(cast(kInt64, unary(rounding, step * cast(step->dtype, i)) + edge(1)), 0, bin.extents[axis]);
    };
    starts.push_back(p.let("start", bound(PrimKind::kFloor, bin.at[axis])));
    sizes.push_back(p.let("size", maximum(bound(PrimKind::kCeil, bin.at[axis] + 1) - starts.back(), 0)));
  }
  const Buffer most = p.variable("most", least_value(bin.corners[0]->dtype));
  p.repeat(sizes,
           [&](Indices i) { p.set(most, maximum(value_of(most), bin.pixel(starts[0] + i[0], starts[1] + i[1]))); });
  return select(sizes[0] * sizes[1] > 0, value_of(most), 0);
}

}  // namespace relaxc
