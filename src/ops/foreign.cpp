// Operators of TVM's for several devices. They are checked and printed, but not run.

#include "ops/common.h"
#include "ops/families.h"

namespace relaxc {
namespace {

const Attr<int64_t> kWorkers("num_workers");
const Attr<int64_t> kAxis("axis", 0);
const Attr<bool> kInGroup("in_group", true);
const Attr<AttrValue> kMesh("device_mesh");
const Attr<std::string> kPlacement("placement");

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

}  // namespace

OpFamily foreign_ops() {
  static const OpDef ops[] = {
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
  };
  return ops;
}

}  // namespace relaxc
