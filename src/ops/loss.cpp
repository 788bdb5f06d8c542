// Loss functions.

#include "ops/common.h"
#include "ops/families.h"
#include "ops/gradient.h"

namespace relaxc {
namespace {

const Attr<std::string> kReduction("reduction", "mean");
const Attr<int64_t> kIgnoreIndex("ignore_index", -100);

Type infer_cross_entropy(TypeContext& c) {
  const TensorType& predictions = c.float_tensor(0);
  if (is_ranked(predictions)) {
    const PrimExprs shape = c.extents(predictions);
    const PrimExprs labels = extents_at_rank(c, 1, predictions.rank);
    for (size_t i = 0; i < shape.size(); ++i)
      require_equal(c, shape[i], labels[i], "is given {} predictions along an axis, but {} labels");
  }
  return c.result({}, c.common_dtype(0, 1));
}

void cross_entropy_loops(LoopContext& c) {
  const Array& x = c.input(0);
  const Array sum = c.reduce("sum", {}, x.shape(), Reducer::kSum,
                             [&](Indices, Indices i) { return widened(x[i]) * widened(c.input(1)[i]); });
  c.output([&](Indices i) { return -sum[i] / cast(sum.dtype(), x.rank() > 1 ? x.shape()[0] : 1); });
}

int class_axis(int rank) { return rank > 1 ? 1 : 0; }

Type infer_nll_loss(TypeContext& c) {
  c.float_tensor(0);
  const TensorType& predictions = tensor_of_least_rank(c, 0, 1);
  const TensorType& targets = c.integer_tensor(1);
  const DType dtype = c.arg_count() > 2 ? c.common_dtype(0, 2) : predictions.dtype;
  const bool is_reduced = choice(c, kReduction, {"mean", "sum", "none"}) != "none";
  const PrimExpr weights = c.arg_count() > 2 ? extents_at_rank(c, 2, 1)[0] : PrimExpr();
  if (!is_ranked(predictions)) return is_reduced ? c.result({}, dtype) : c.result_like(targets, dtype);
  const PrimExprs shape = c.extents(predictions);
  const int axis = class_axis(predictions.rank);
  if (weights) require_equal(c, shape[axis], weights, "is given {} classes, but {} weights");
  const PrimExprs cases = without_axes(shape, {axis});
  const PrimExprs given = extents_at_rank(c, 1, predictions.rank - 1);
  for (size_t i = 0; i < cases.size(); ++i)
    require_equal(c, cases[i], given[i], "is given {} predictions along an axis, but {} targets");
  return c.result(is_reduced ? PrimExprs() : (predictions.shape ? cases : given), dtype);
}

void nll_loss_loops(LoopContext& c) {
  const Array& predictions = c.input(0);
  const Array& targets = c.input(1);
  const int axis = class_axis(predictions.rank());
  const DType dtype = accumulator_dtype(predictions.dtype());
  const auto target = [&](Indices i) { return c.checked_index(targets[i], predictions.shape()[axis], 1); };
  const auto weight = [&](Indices i) {
    return c.arg_count() > 2 ? widened(c.input(2)[{target(i)}]) : prim_const(dtype, 1);
  };
  const auto counted = [&](Indices i, const PrimExpr& value) {
    return if_then_else(ne(cast(kInt64, targets[i]), c.attr(kIgnoreIndex)), value, 0);
  };
  const auto loss = [&](Indices i) {
    return counted(i, -widened(predictions[merge_axes(i, {target(i)}, {axis})]) * weight(i));
  };
  if (c.attr(kReduction) == "none") return c.output(loss);
  const Array sum = c.reduce("sum", {}, targets.shape(), Reducer::kSum, [&](Indices, Indices i) { return loss(i); });
  if (c.attr(kReduction) == "sum") return c.output(sum);
  const Array weights = c.reduce("weights", {}, targets.shape(), Reducer::kSum,
                                 [&](Indices, Indices i) { return counted(i, weight(i)); });
  c.output([&](Indices i) { return sum[i] / weights[i]; });
}

Exprs cross_entropy_gradient(GradientContext& g) {
  const Formula each = g.bound(-(g.shape().size() > 1 ? g.dy() / g.number(g.shape()[0]) : g.dy()));
  return {each * g.x(1), each * g.x(0)};
}

void nll_backward_loops(LoopContext& c) {
  const Array& targets = c.input(2);
  const int axis = class_axis(c.input(1).rank());
  const auto target = [&](Indices i) { return c.checked_index(targets[i], c.result_shape()[axis], 2); };
  const auto counts = [&](Indices i) { return ne(cast(kInt64, targets[i]), c.attr(kIgnoreIndex)); };
  const auto weight = [&](Indices i) {
    return c.arg_count() > 3 ? widened(c.input(3)[{target(i)}]) : prim_const(accumulator_dtype(c.result_dtype()), 1);
  };
  const Array total = c.attr(kReduction) != "mean"
                          ? Array()
                          : c.reduce("weights", {}, targets.shape(), Reducer::kSum,
                                     [&](Indices, Indices i) { return if_then_else(counts(i), weight(i), 0); });
  c.output([&](Indices at) {
    const PrimExprs i = without_axes(at, {axis});
    const PrimExpr value = -widened(c.input(0)[c.attr(kReduction) == "none" ? i : PrimExprs()]) * weight(i);
    return if_then_else(logical_and(counts(i), eq(target(i), at[axis])), total.buffer() ? value / total[{}] : value, 0);
  });
}

Type infer_nll_backward(TypeContext& c) {
  const TensorType& predictions = c.tensor(1);
  if (!c.wants_exact()) return &predictions;
  const PrimExprs shape = c.extents(tensor_of_least_rank(c, 1, 1));
  const int axis = class_axis(predictions.rank);
  const PrimExprs cases = without_axes(shape, {axis});
  require_shape(c, 0, choice(c, kReduction, {"mean", "sum", "none"}) == "none" ? cases : PrimExprs());
  require_shape(c, 2, cases);
  if (c.arg_count() > 3) require_shape(c, 3, {shape[axis]});
  return &predictions;
}

}  // namespace

OpFamily loss_ops() {
  static const OpDef ops[] = {
      {.name = "nn.cross_entropy_with_logits",
       .doc = "`-sum(predictions * labels)`, divided by the extent of the first axis if there are several.",
       .params = {"predictions", "labels"},
       .infer = infer_cross_entropy,
       .loops = cross_entropy_loops,
       .gradient = cross_entropy_gradient},
      {.name = "nn.nll_loss",
       .doc = "Minus the weighted prediction for each target's class, along axis 1: their \"mean\", their \"sum\", or "
              "with \"none\" all of them.",
       .params = {"predictions", "targets", optional_input("weights"), kReduction, kIgnoreIndex},
       .infer = infer_nll_loss,
       .loops = nll_loss_loops,
       .gradient = [](GradientContext& g) -> Exprs {
         return {g.dy().call("grad.nll_loss_backward", g.call().args, g.call().attrs)};
       }},
      {.name = "grad.nll_loss_backward",
       .doc = "The gradient of `nn.nll_loss` with respect to `predictions`.",
       .params = {"output_grad", "predictions", "targets", optional_input("weights"), kReduction, kIgnoreIndex},
       .infer = infer_nll_backward,
       .loops = nll_backward_loops},
  };
  return ops;
}

}  // namespace relaxc
