#include "ir/mutator.h"
#include "ops/registry.h"
#include "transform/passes.h"

namespace relaxc {
namespace {

Expr decompose_batch_norm(Builder& /*builder*/, const Expr& value) {
  const CallNode* call = as_op_call(value, "nn.batch_norm");
  const auto* data = call ? call->args[0]->type->as<TensorType>() : nullptr;
  if (!data || data->rank == kUnknownRank || data->dtype.is_void()) return {};
  const int64_t channels = (call->attrs["axis"].as_int().value_or(0) + data->rank) % data->rank;
  Ints others;
  for (int64_t axis = 0; axis < data->rank; ++axis) {
    if (axis != channels) others.push_back(axis);
  }
  const auto per_channel = [&](size_t arg) { return call_op("expand_dims", {call->args[arg]}, {{"axis", others}}); };
  const Expr epsilon = make_constant(Tensor::scalar(Scalar::of(data->dtype, *call->attrs["epsilon"].as<double>())));
  Expr result = call_op("divide", {call_op("subtract", {call->args[0], per_channel(3)}),
                                   call_op("sqrt", {call_op("add", {per_channel(4), epsilon})})});
  if (call->attrs.flag("scale")) result = call_op("multiply", {result, per_channel(1)});
  if (call->attrs.flag("center")) result = call_op("add", {result, per_channel(2)});
  return make_tuple({result, call->args[3], call->args[4]});
}

}  // namespace

Module decompose_ops_for_inference(const Module& module) { return rewrite_values(module, decompose_batch_norm); }

}  // namespace relaxc
