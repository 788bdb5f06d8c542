// Operators for detection: boxes, their suppression, and regions of interest.

#include "ops/boxes.h"
#include "ops/common.h"
#include "ops/families.h"
#include "ops/layout.h"
#include "ops/ordering.h"
#include "ops/regions.h"

namespace relaxc {
namespace {

const Attr<std::string> kOutputFormat("output_format", "onnx");
const Attr<double> kScoreThreshold("score_threshold", 0.0);
const Attr<int64_t> kIdIndex("id_index", 0);
const Attr<int64_t> kScoreIndex("score_index", 1);
const Attr<int64_t> kCoordStart("coord_start", 2);
const Attr<int64_t> kMaxOutputSize("max_output_size", -1);
const Attr<double> kOverlapThreshold("iou_threshold", 0.5);
const Attr<bool> kForceSuppress("force_suppress", false);
const Attr<int64_t> kTopCount("top_k", -1);
const Attr<bool> kReturnIndices("return_indices", true);
const Attr<bool> kInvalidToBottom("invalid_to_bottom", false);
const Attr<double> kSoftSigma("soft_nms_sigma", 0.0);
const Attr<bool> kClip("clip", false);
const Attr<double> kThreshold("threshold", 0.0);
const Attr<std::vector<double>> kVariances("variances", {1, 1, 1, 1});
const Attr<bool> kKeepBackground("keep_background", true);
const Attr<bool> kApplySoftmax("apply_softmax", true);
const Attr<Ints> kPooledSize("pooled_size");
const Attr<double> kSpatialScale("spatial_scale");
const Attr<int64_t> kSampleRatio("sample_ratio", -1);
const Attr<bool> kAligned("aligned", false);
const Attr<std::string> kLayout("layout", "NCHW");
const Attr<std::string> kMode("mode", "avg");

void fill(LoopContext& c, const Buffer& buffer, int64_t value) {
  c.emit("fill", buffer->shape, [&](Indices i) { return Body{store(buffer, i, cast(buffer->dtype, value))}; });
}

Type infer_all_class_nms(TypeContext& c) {
  const PrimExprs scores = extents_at_rank(c, 1, 3);
  require_shape(c, 0, {scores[0], scores[2], 4});
  for (const size_t i : {2, 3, 4})
    c.require(eq(product(c.extents(c.tensor(i))), 1), strf("{} must be one number", c.arg_name(i)));
  const PrimExpr candidates = scores[1] * scores[2];
  if (choice(c, kOutputFormat, {"onnx", "tensorflow"}) == "onnx") {
    return tuple_type({c.result({scores[0] * candidates, 3}, kInt64), c.result({1}, kInt64)});
  }
  return tuple_type({c.result({scores[0], candidates, 2}, kInt64), c.result({scores[0], candidates}, kFloat32),
                     c.result({scores[0]}, kInt64)});
}

void all_class_nms_loops(LoopContext& c) {
  const Array& scores = c.input(1);
  const auto number = [&](size_t i, DType dtype) { return cast(dtype, c.input(i)[PrimExprs(c.input(i).rank(), 0)]); };
  const ChosenBoxes kept = choose_boxes(c, c.input(0), scores,
                                        {.room = scores.shape()[2],
                                         .most = number(2, kInt64),
                                         .overlap = number(3, c.input(0).dtype()),
                                         .least_score = number(4, scores.dtype())});
  const Array chosen(kept.boxes);
  const Array counts(kept.counts);
  const Buffer rows = c.output_buffer();
  fill(c, rows, 0);
  if (c.attr(kOutputFormat) == "onnx") {
    c.emit(list_boxes(chosen, counts, rows));
    return c.output(
        c.reduce("total", {1}, counts.shape(), Reducer::kSum, [&](Indices, Indices i) { return counts[i]; }));
  }
  const Buffer kept_scores = c.output_buffer();
  const Buffer totals = c.output_buffer();
  fill(c, kept_scores, 0);
  c.emit("list", totals->shape, [&](Indices image) {
    Procedure p;
    const Buffer next = p.variable("next", 0);
    p.repeat(scores.shape()[1], [&](const PrimExpr& kind) {
      p.repeat(p.let("count", counts[{image[0], kind}]), [&](const PrimExpr& rank) {
        const PrimExpr box = p.let("box", chosen[{image[0], kind, rank}]);
        p.set(rows, {image[0], value_of(next), 0}, kind);
        p.set(rows, {image[0], value_of(next), 1}, box);
        p.set(kept_scores, {image[0], value_of(next)}, scores[{image[0], kind, box}]);
        p.set(next, value_of(next) + 1);
      });
    });
    p.set(totals, image, value_of(next));
    return p.finish();
  });
}

/// The shape of the first argument, [image, box, field], whose fields hold a score and perhaps a class.
PrimExprs detections_shape(TypeContext& c) {
  PrimExprs data = extents_at_rank(c, 0, 3);
  for (const int64_t field : {at_least(c, kScoreIndex, 0), at_least(c, kIdIndex, -1)})
    c.require(data[2] > field, "a box has {} fields, so it has no field {}", {data[2], field});
  return data;
}

Type infer_valid_counts(TypeContext& c) {
  const PrimExprs data = detections_shape(c);
  return tuple_type({c.result({data[0]}, kInt32), &c.tensor(0), c.result({data[0], data[1]}, kInt32)});
}

void valid_counts_loops(LoopContext& c) {
  const Array& data = c.input(0);
  const Buffer counts = c.output_buffer();
  const Buffer moved = c.output_buffer();
  const Buffer sources = c.output_buffer();
  fill(c, moved, -1);
  fill(c, sources, -1);
  c.emit("gather_valid", counts->shape, [&](Indices image) {
    Procedure p;
    const Buffer count = p.variable("count", 0);
    p.repeat(data.shape()[1], [&](const PrimExpr& box) {
      const auto field = [&](const PrimExpr& i) { return data[{image[0], box, i}]; };
      const PrimExpr has_class = c.attr(kIdIndex) < 0 ? prim_bool(true) : field(c.attr(kIdIndex)) >= 0;
      p.when(logical_and(field(c.attr(kScoreIndex)) > c.attr(kScoreThreshold), has_class), [&] {
        p.repeat(data.shape()[2], [&](const PrimExpr& i) { p.set(moved, {image[0], value_of(count), i}, field(i)); });
        p.set(sources, {image[0], value_of(count)}, box);
        p.set(count, value_of(count) + 1);
      });
    });
    p.set(counts, image, value_of(count));
    return p.finish();
  });
}

Type infer_nms(TypeContext& c) {
  const PrimExprs data = detections_shape(c);
  const int64_t start = at_least(c, kCoordStart, 0);
  c.require(data[2] >= start + 4, "a box has {} fields, so its corners cannot start at {}", {data[2], start});
  require_shape(c, 1, {data[0]});
  require_shape(c, 2, {data[0], data[1]});
  if (!c.attr(kReturnIndices)) return &c.tensor(0);
  const Types indices = {c.result({data[0], data[1]}, kInt32), c.result({data[0], 1}, kInt32)};
  return tuple_type(c.attr(kSoftSigma) > 0 ? concatenated(Types{&c.tensor(0)}, indices) : indices);
}

/// The boxes of one image that are still in the running, best first. One that is out has the least score there is.
class Ranking {
 public:
  Ranking(LoopContext& c, Procedure& p, const PrimExpr& image) : c_(c), p_(p), image_(image) {
    const PrimExpr valid = p.let("valid", clamped(cast(kInt64, c.input(1)[{image}]), 0, c.input(0).shape()[1]));
    const auto given = [&](const PrimExpr& box) { return c.input(0)[{image, box, c.attr(kScoreIndex)}]; };
    const Order order(p, valid, [&](const PrimExpr& a, const PrimExpr& b) { return is_below(given(b), given(a)); });
    size_ = c.attr(kTopCount) > 0 ? p.let("size", minimum(valid, c.attr(kTopCount))) : valid;
    boxes_ = p.array("boxes", kInt64, {c.input(0).shape()[1]});
    scores_ = p.array("scores", c.input(0).dtype(), boxes_->shape);
    p.repeat(size_, [&](const PrimExpr& rank) {
      p.set(boxes_, {rank}, order[rank]);
      p.set(scores_, {rank}, given(order[rank]));
    });
  }

  const PrimExpr& size() const { return size_; }
  PrimExpr box(const PrimExpr& rank) const { return load(boxes_, {rank}); }
  PrimExpr score(const PrimExpr& rank) const { return load(scores_, {rank}); }
  PrimExpr field(const PrimExpr& rank, const PrimExpr& i) const { return c_.input(0)[{image_, box(rank), i}]; }

  /// Swaps the best of the boxes from `rank` on into that place.
  void promote_best(const PrimExpr& rank) {
    const Buffer best = p_.variable("best", rank);
    for_each_after(rank, [&](const PrimExpr& other) {
      p_.set(best, select(score(other) > score(value_of(best)), other, value_of(best)));
    });
    for (const Buffer& column : {boxes_, scores_}) {
      const PrimExpr displaced = p_.let("displaced", load(column, {rank}));
      p_.set(column, {rank}, load(column, {value_of(best)}));
      p_.set(column, {value_of(best)}, displaced);
    }
  }

  /// Lowers the scores of the later boxes that overlap with this one, or puts them out.
  void suppress_after(const PrimExpr& rank) {
    const PrimExprs winner = edges(rank);
    const int64_t id = c_.attr(kForceSuppress) ? -1 : c_.attr(kIdIndex);
    const double sigma = c_.attr(kSoftSigma);
    for_each_after(rank, [&](const PrimExpr& other) {
      const PrimExpr out = least_value(scores_->dtype);
      p_.when(logical_and(score(other) > out, id < 0 ? prim_bool(true) : eq(field(rank, id), field(other, id))), [&] {
        const PrimExpr shared = p_.let("shared", overlap(winner, edges(other)));
        const PrimExpr lowered =
            sigma > 0 ? score(other) * unary(PrimKind::kExp, shared * shared * (-0.5 / sigma)) : score(other);
        p_.set(scores_, {other}, select(shared >= c_.attr(kOverlapThreshold), out, lowered));
      });
    });
  }

 private:
  PrimExprs edges(const PrimExpr& rank) {
    return edges_of(p_, mapped(all_axes(4), [&](int i) { return field(rank, c_.attr(kCoordStart) + i); }));
  }
  void for_each_after(const PrimExpr& rank, FunctionRef<void(const PrimExpr&)> body) {
    p_.repeat(size_ - rank - 1, [&](const PrimExpr& i) { body(rank + 1 + i); });
  }

  LoopContext& c_;
  Procedure& p_;
  PrimExpr image_;
  PrimExpr size_;
  Buffer boxes_;
  Buffer scores_;
};

void nms_loops(LoopContext& c) {
  const bool is_soft = c.attr(kSoftSigma) > 0;
  const Buffer rows = is_soft || !c.attr(kReturnIndices) ? c.output_buffer() : Buffer();
  const Buffer sources = c.attr(kReturnIndices) ? c.output_buffer() : Buffer();
  const Buffer counts = sources ? c.output_buffer() : Buffer();
  if (rows) fill(c, rows, -1);
  if (sources) fill(c, sources, -1);
  c.emit("suppress", {c.input(0).shape()[0]}, [&](Indices image) {
    Procedure p;
    Ranking ranking(c, p, image[0]);
    const Buffer count = p.variable("count", 0);
    const PrimExpr has_room = c.attr(kMaxOutputSize) > 0 ? value_of(count) < c.attr(kMaxOutputSize) : prim_bool(true);
    p.repeat(ranking.size(), [&](const PrimExpr& rank) {
      if (is_soft) ranking.promote_best(rank);
      p.when(logical_and(has_room, ranking.score(rank) > (is_soft ? c.attr(kScoreThreshold) : 0.0)), [&] {
        if (rows) {
          const PrimExpr row = c.attr(kInvalidToBottom) ? value_of(count) : rank;
          p.repeat(rows->shape[2], [&](const PrimExpr& i) { p.set(rows, {image[0], row, i}, ranking.field(rank, i)); });
          p.set(rows, {image[0], row, c.attr(kScoreIndex)}, ranking.score(rank));
        }
        if (sources) p.set(sources, {image[0], value_of(count)}, c.input(2)[{image[0], ranking.box(rank)}]);
        p.set(count, value_of(count) + 1);
        ranking.suppress_after(rank);
      });
    });
    if (counts) p.set(counts, {image[0], 0}, value_of(count));
    return p.finish();
  });
}

Type infer_multibox(TypeContext& c) {
  const PrimExprs classes = extents_at_rank(c, 0, 3);
  require_shape(c, 1, {classes[0], classes[2] * 4});
  require_shape(c, 2, {1, classes[2], 4});
  c.require(eq(PrimExpr(std::ssize(c.attr(kVariances))), 4), "`variances` must have 4 numbers");
  const DType dtype = shared_dtype(c, {&c.tensor(0), &c.tensor(1), &c.tensor(2)});
  return tuple_type({c.result({classes[0], classes[2], 4}, dtype), &c.tensor(0)});
}

void multibox_loops(LoopContext& c) {
  const std::vector<double> variances = c.attr(kVariances);
  c.output([&](Indices i) {
    // Anchors and offsets have x first, and the result has y first.
    const auto edge = [&](int axis) {
      const PrimExpr low = c.input(2)[{0, i[1], axis}];
      const PrimExpr high = c.input(2)[{0, i[1], axis + 2}];
      const auto offset = [&](int k) { return c.input(1)[{i[0], i[1] * 4 + k}] * variances[k]; };
      const PrimExpr centre = (low + high) / 2 + offset(axis) * (high - low);
      const PrimExpr half = unary(PrimKind::kExp, offset(axis + 2)) * (high - low) / 2;
      return select(i[2] < 2, centre - half, centre + half);
    };
    const PrimExpr value = select(eq(floormod(i[2], 2), 0), edge(1), edge(0));
    return c.attr(kClip) ? clamped(value, 0, 1) : value;
  });
  Array scores = c.input(0);
  if (c.attr(kApplySoftmax)) {
    const Array logits = scores;
    const auto over_classes = [&](const std::string& name, Reducer reducer, FunctionRef<PrimExpr(Indices)> term) {
      return c.reduce(name, without_axes(logits.shape(), {1}), {logits.shape()[1]}, reducer,
                      [&](Indices at, Indices kind) { return term(merge_axes(at, kind, {1})); });
    };
    const Array most = over_classes("most", Reducer::kMax, [&](Indices i) { return logits[i]; });
    const auto weight = [&](Indices i) { return unary(PrimKind::kExp, widened(logits[i] - most[{i[0], i[2]}])); };
    const Array total = over_classes("total", Reducer::kSum, weight);
    scores = c.compute("softmax", logits.shape(), [&](Indices i) { return weight(i) / total[{i[0], i[2]}]; });
  }
  c.output([&](Indices i) {
    const PrimExpr is_wanted = c.attr(kKeepBackground) ? prim_bool(true) : i[1] > 0;
    return select(logical_and(is_wanted, scores[i] >= c.attr(kThreshold)), scores[i], 0);
  });
}

Layout image_layout(TypeContext& c) { return {c, kLayout.name, c.attr(kLayout), "NCHW"}; }

Type infer_regions(TypeContext& c) {
  const Layout layout = image_layout(c);
  const Ints size = per_axis(c, kPooledSize.name, 2, 1);
  const PrimExprs image = layout.extents_of(c, 0);
  const PrimExpr regions = extents_at_rank(c, 1, 2)[0];
  require_shape(c, 1, {regions, 5});
  c.require(image[2] * image[3] > 0, "the images have no pixels");
  return c.result(layout.stored_shape(c, {regions, image[1], size[0], size[1]}), c.tensor(0).dtype);
}

Type infer_aligned_regions(TypeContext& c) {
  choice(c, kMode, {"avg", "max"});
  return infer_regions(c);
}

void output_regions(LoopContext& c, FunctionRef<PrimExpr(Procedure&, const RegionBin&)> value) {
  const LaidOutArray images(c, 0, image_layout(c.types()));
  const Array& regions = c.input(1);
  const Ints grid = per_axis(c.types(), kPooledSize.name, 2, 1);
  const DType dtype = accumulator_dtype(images.array.dtype().is_float() ? images.array.dtype() : kFloat32);
  const Buffer out = c.output_buffer();
  c.emit("bin", images.layout.logical_extents(out->shape), [&](Indices bin) {
    Procedure p;
    const PrimExpr image = p.let("image", c.checked_index(cast(kInt64, regions[{bin[0], 0}]), images.extents[0], 1));
    const auto corner = [&](int i) { return cast(dtype, regions[{bin[0], 1 + i}]) * c.attr(kSpatialScale); };
    const auto pixel = [&](const PrimExpr& y, const PrimExpr& x) { return cast(dtype, images[{image, bin[1], y, x}]); };
    p.set(out, images.layout.stored_indices(bin),
          value(p, {mapped(all_axes(4), corner), subrange(bin, 2), grid, subrange(images.extents, 2), pixel}));
    return p.finish();
  });
}

void roi_align_loops(LoopContext& c) {
  using enum RegionSampling::Summary;
  const RegionSampling sampling = {c.attr(kMode) == "max" ? kLargestSample : kMean, c.attr(kSampleRatio),
                                   !c.attr(kAligned), 0};
  output_regions(c, [&](Procedure& p, const RegionBin& bin) { return sampled_bin(p, bin, sampling); });
}

}  // namespace

OpFamily vision_ops() {
  static const OpDef ops[] = {
      {.name = "vision.all_class_non_max_suppression",
       .doc = "The boxes of each class that no better one overlaps, and how many they are. The other rows are 0.",
       .params = {"boxes", "scores", "max_output_boxes_per_class", "iou_threshold", "score_threshold", kOutputFormat},
       .infer = infer_all_class_nms,
       .loops = all_class_nms_loops},
      {.name = "vision.get_valid_counts",
       .doc = "Counts the boxes whose score is above a threshold, and moves them to the front.",
       .params = {"data", kScoreThreshold, kIdIndex, kScoreIndex},
       .infer = infer_valid_counts,
       .loops = valid_counts_loops},
      {.name = "vision.non_max_suppression",
       .doc = "The boxes that no better one overlaps, best first. The others are -1.",
       .params = {"data", "valid_count", "indices", kMaxOutputSize, kOverlapThreshold, kForceSuppress, kTopCount,
                  kCoordStart, kScoreIndex, kIdIndex, kReturnIndices, kInvalidToBottom, kSoftSigma, kScoreThreshold},
       .infer = infer_nms,
       .loops = nms_loops},
      {.name = "vision.multibox_transform_loc",
       .doc = "The boxes and scores that a detector's predictions stand for.",
       .params = {"cls_pred", "loc_pred", "anchor", kClip, kThreshold, kVariances, kKeepBackground, kApplySoftmax},
       .infer = infer_multibox,
       .loops = multibox_loops},
      {.name = "vision.roi_align",
       .doc = "Samples each region of interest on a grid. With `aligned`, a region may be smaller than a pixel.",
       .params = {"data", "rois", kPooledSize, kSpatialScale, kSampleRatio, kAligned, kLayout, kMode},
       .infer = infer_aligned_regions,
       .loops = roi_align_loops},
      {.name = "vision.roi_pool",
       .doc = "The largest element in each cell of a grid on each region of interest.",
       .params = {"data", "rois", kPooledSize, kSpatialScale, kLayout},
       .infer = infer_regions,
       .loops = [](LoopContext& c) { output_regions(c, &largest_in_bin); }},
  };
  return ops;
}

}  // namespace relaxc
