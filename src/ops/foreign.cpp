// Operators of TVM's for training, for several devices and for detection. They are checked and printed, but not run.

#include "ops/common.h"
#include "ops/families.h"
#include "ops/layout.h"

namespace relaxc {
namespace {

const Attr<int64_t> kWorkers("num_workers");
const Attr<int64_t> kAxis("axis", 0);
const Attr<bool> kInGroup("in_group", true);
const Attr<AttrValue> kMesh("device_mesh");
const Attr<std::string> kPlacement("placement");
const Attr<std::string> kOutputFormat("output_format", "onnx");
const Attr<double> kScoreThreshold("score_threshold", 0.0);
const Attr<int64_t> kIdIndex("id_index", 0);
const Attr<int64_t> kScoreIndex("score_index", 1);
const Attr<bool> kReturnIndices("return_indices", true);
const Attr<double> kSoftSigma("soft_nms_sigma", 0.0);
const Attr<Ints> kPooledSize("pooled_size");
const Attr<double> kSpatialScale("spatial_scale");
const Attr<std::string> kLayout("layout", "NCHW");

Type infer_unchanged(TypeContext& c) { return c.arg(0)->type; }

Type infer_gathered(TypeContext& c) {
  const TensorType& x = tensor_of_least_rank(c, 0, 1);
  if (!x.shape) return &x;
  return c.result(replaced(*x.shape, 0, x.shape->front() * at_least(c, kWorkers, 1)), x.dtype);
}

Type infer_scattered(TypeContext& c) {
  const TensorType& x = c.tensor(0);
  if (!x.shape) return &x;
  const int axis = c.axis(c.attr(kAxis), x.rank);
  const PrimExpr& extent = (*x.shape)[axis];
  const int64_t workers = at_least(c, kWorkers, 1);
  c.require(eq(floormod(extent, workers), 0), "an axis of extent {} cannot be shared among {} workers",
            {extent, workers});
  return c.result(replaced(*x.shape, axis, floordiv(extent, workers)), x.dtype);
}

Type infer_redistribute(TypeContext& c) {
  const auto* x = c.arg(0)->type->as<DTensorType>();
  if (!x) throw c.wrong_argument(0, codes::kTypeMismatch, "a distributed tensor");
  return dtensor_type(x->tensor, x->mesh, c.attr(kPlacement));
}

Type infer_all_class_nms(TypeContext& c) {
  const PrimExprs boxes = extents_at_rank(c, 0, 3);
  const PrimExpr candidates = extents_at_rank(c, 1, 3)[1] * boxes[1];
  if (choice(c, kOutputFormat, {"onnx", "tensorflow"}) == "onnx") {
    return tuple_type({c.result({boxes[0] * candidates, 3}, kInt64), c.result({1}, kInt64)});
  }
  return tuple_type({c.result({boxes[0], candidates, 2}, kInt64), c.result({boxes[0], candidates}, kFloat32),
                     c.result({boxes[0]}, kInt64)});
}

Type infer_valid_counts(TypeContext& c) {
  const PrimExprs data = extents_at_rank(c, 0, 3);
  return tuple_type({c.result({data[0]}, kInt32), &c.tensor(0), c.result({data[0], data[1]}, kInt32)});
}

Type infer_nms(TypeContext& c) {
  const PrimExprs data = extents_at_rank(c, 0, 3);
  c.tensor_of_rank(1, 1);
  c.tensor_of_rank(2, 2);
  if (!c.attr(kReturnIndices)) return &c.tensor(0);
  const Types indices = {c.result({data[0], data[1]}, kInt32), c.result({data[0], 1}, kInt32)};
  return tuple_type(c.attr(kSoftSigma) > 0 ? concatenated(Types{&c.tensor(0)}, indices) : indices);
}

Type infer_multibox(TypeContext& c) {
  const PrimExprs classes = extents_at_rank(c, 0, 3);
  c.tensor_of_rank(1, 2);
  c.tensor_of_rank(2, 3);
  return tuple_type({c.result({classes[0], classes[2], 4}, c.tensor(0).dtype), &c.tensor(0)});
}

Type infer_regions(TypeContext& c) {
  const Layout layout(c, kLayout.name, c.attr(kLayout), "NCHW");
  const Ints size = per_axis(c, kPooledSize.name, 2, 1);
  return c.result(layout.stored_shape(c, {extents_at_rank(c, 1, 2)[0], layout.extents_of(c, 0)[1], size[0], size[1]}),
                  c.tensor(0).dtype);
}

OpDef marker(std::string_view name, std::string_view doc) {
  return {.name = name, .doc = doc, .params = {"input"}, .infer = infer_unchanged};
}

}  // namespace

OpFamily foreign_ops() {
  static const OpDef ops[] = {
      marker("grad.no_grad", "Marks a value that no gradient flows through."),
      marker("grad.start_checkpoint", "Marks an input of a part that is computed again for its gradient."),
      marker("grad.end_checkpoint", "Marks an output of a part that is computed again for its gradient."),
      {.name = "grad.take_backward",
       .doc = "The gradient of `take` with respect to `x`.",
       .params = {"output_grad", "x", "indices", Attr<std::optional<int64_t>>("axis")},
       .infer = [](TypeContext& c) -> Type { return &c.tensor(1); }},
      {.name = "ccl.allreduce",
       .doc = "Combines the workers' tensors.",
       .params = {"x", Attr<std::string>("op_type", "sum"), kInGroup},
       .infer = infer_unchanged},
      {.name = "ccl.allgather",
       .doc = "Joins the workers' tensors along the first axis.",
       .params = {"x", kWorkers, kInGroup},
       .infer = infer_gathered},
      {.name = "ccl.broadcast_from_worker0",
       .doc = "The first worker's tensor.",
       .params = {"x"},
       .infer = infer_unchanged},
      {.name = "ccl.scatter_from_worker0",
       .doc = "This worker's share of the first worker's tensor.",
       .params = {"x", kWorkers, kAxis},
       .infer = infer_scattered},
      {.name = "dist.annotate_sharding",
       .doc = "Marks how a tensor is to be spread over a mesh of devices.",
       .params = {"value", kMesh, kPlacement},
       .infer = infer_unchanged},
      {.name = "dist.redistribute",
       .doc = "Spreads a distributed tensor in another way.",
       .params = {"value", kMesh, kPlacement},
       .infer = infer_redistribute},
      {.name = "dist.redistribute_replica_to_shard",
       .doc = "This worker's share of a tensor that all have.",
       .params = {"input", kWorkers, kAxis},
       .infer = infer_scattered},
      {.name = "vision.all_class_non_max_suppression",
       .doc = "The boxes of each class that no better one overlaps.",
       .params = {"boxes", "scores", "max_output_boxes_per_class", "iou_threshold", "score_threshold", kOutputFormat},
       .infer = infer_all_class_nms},
      {.name = "vision.get_valid_counts",
       .doc = "Counts the boxes whose score is above a threshold, and moves them to the front.",
       .params = {"data", kScoreThreshold, kIdIndex, kScoreIndex},
       .infer = infer_valid_counts},
      {.name = "vision.non_max_suppression",
       .doc = "The boxes that no better one overlaps.",
       .params = {"data", "valid_count", "indices", Attr<int64_t>("max_output_size", -1),
                  Attr<double>("iou_threshold", 0.5), Attr<bool>("force_suppress", false), Attr<int64_t>("top_k", -1),
                  Attr<int64_t>("coord_start", 2), kScoreIndex, kIdIndex, kReturnIndices,
                  Attr<bool>("invalid_to_bottom", false), kSoftSigma, kScoreThreshold},
       .infer = infer_nms},
      {.name = "vision.multibox_transform_loc",
       .doc = "The boxes and scores that a detector's predictions stand for.",
       .params = {"cls_pred", "loc_pred", "anchor", Attr<bool>("clip", false), Attr<double>("threshold", 0.0),
                  Attr<std::vector<double>>("variances", {1, 1, 1, 1}), Attr<bool>("keep_background", true),
                  Attr<bool>("apply_softmax", true)},
       .infer = infer_multibox},
      {.name = "vision.roi_align",
       .doc = "Samples each region of interest on a grid.",
       .params = {"data", "rois", kPooledSize, kSpatialScale, Attr<int64_t>("sample_ratio", -1),
                  Attr<bool>("aligned", false), kLayout, Attr<std::string>("mode", "avg")},
       .infer = infer_regions},
      {.name = "vision.roi_pool",
       .doc = "Pools each region of interest on a grid.",
       .params = {"data", "rois", kPooledSize, kSpatialScale, kLayout},
       .infer = infer_regions},
  };
  return ops;
}

}  // namespace relaxc
