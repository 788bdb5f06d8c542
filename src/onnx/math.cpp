// ONNX operators that combine many elements: reductions, products and normalisations.

#include "onnx/translators.h"
#include "ops/common.h"

namespace relaxc::onnx {
namespace {

Ints axes_from(int first, int rank) {
  const std::vector<int> all = all_axes(rank);
  return {all.begin() + first, all.end()};
}

/// No axes stand for all of them, unless the node says otherwise.
Ints reduced_axes(NodeContext& c, int64_t axes_moved) {
  Ints axes = c.moved_constants("axes", 1, axes_moved).value_or(Ints());
  const bool may_be_none = c.opset() >= axes_moved && c.flag("noop_with_empty_axes");
  return axes.empty() && !may_be_none ? axes_from(0, rank_of(c.input(0))) : axes;
}

/// A reduction by `name`, with the operators `before` and `after` it if they are named. Its axes are an input from
/// the opset `axes_moved` on.
Translator reduction(std::string_view op_type, int64_t axes_moved, std::string_view name, std::string_view before = {},
                     std::string_view after = {}) {
  return {op_type, 1, [=](NodeContext& c) -> Exprs {
            const Ints axes = reduced_axes(c, axes_moved);
            Expr x = before.empty() ? c.input(0) : c.op(before, {c.input(0)});
            x = c.op(name, {x}, {{"axis", axes}, {"keepdims", c.flag("keepdims", true)}});
            if (after.empty()) return {x};
            const DType dtype = dtype_of(x);
            return {c.graph().astype(c.op(after, {c.graph().astype(x, dtype.is_float() ? dtype : kFloat64)}), dtype)};
          }};
}

Translator position(std::string_view op_type, std::string_view name) {
  return {op_type, 1, [name](NodeContext& c) -> Exprs {
            const Expr& x = c.input(0);
            const int axis = axis_of(c.get<int64_t>("axis", 0), rank_of(x));
            const Attrs attrs = {{"axis", axis}, {"keepdims", c.flag("keepdims", true)}};
            if (!c.flag("select_last_index")) return {c.op(name, {x}, attrs)};
            const Expr from_end = c.op(name, {c.op("flip", {x}, {{"axis", axis}})}, attrs);
            return {c.op("subtract", {make_prim_value(shape_of(x)[axis] - 1), from_end})};
          }};
}

/// Before opset 13, all the axes from `axis` on count as one.
Translator softmax(std::string_view op_type, std::string_view name) {
  return {op_type, 1, [name](NodeContext& c) -> Exprs {
            const Expr& x = c.input(0);
            const PrimExprs& shape = shape_of(x);
            const int axis = axis_of(c.get<int64_t>("axis", c.opset() < 13 ? 1 : -1), rank_of(x));
            if (c.opset() >= 13) return {c.op(name, {x}, {{"axis", axis}})};
            const Expr rows =
                c.graph().reshape(x, concatenated(subrange(shape, 0, axis), {product(subrange(shape, axis))}));
            return {c.graph().reshape(c.op(name, {rows}, {{"axis", axis}}), shape)};
          }};
}

Exprs gemm(NodeContext& c) {
  const auto matrix = [&](size_t i, std::string_view transposes) {
    const int rank = rank_of(c.input(i));
    if (rank != 2 && (i > 0 || c.opset() < 29)) {
      throw Error(codes::kRankMismatch, {}, "input {} must be a matrix, but is {}", i, c.input(i)->type);
    }
    if (!c.flag(transposes) || rank < 2) return c.input(i);
    Ints order = axes_from(0, rank);
    std::swap(order[rank - 2], order[rank - 1]);
    return c.op("permute_dims", {c.input(i)}, {{"axes", order}});
  };
  const auto scaled = [&](const Expr& x, double factor) {
    return factor == 1 ? x : c.op("multiply", {x, scalar_like(x, factor)});
  };
  const Expr product = scaled(c.op("matmul", {matrix(0, "transA"), matrix(1, "transB")}), c.get("alpha", 1.0));
  const double beta = c.get("beta", 1.0);
  return {c.has_input(2) && beta != 0 ? c.elementwise("add", {product, scaled(c.input(2), beta)}) : product};
}

Exprs layer_normalization(NodeContext& c) {
  GraphBuilder& graph = c.graph();
  const Expr& x = c.input(0);
  const int first = axis_of(c.get<int64_t>("axis", -1), rank_of(x));
  const Ints axes = axes_from(first, rank_of(x));
  const PrimExprs row = subrange(shape_of(x), first);
  const double epsilon = c.get("epsilon", 1e-5);
  const DType statistics = dtype_of(c.get<int64_t>("stash_type", 1));
  const Attrs attrs = {{"axes", axes}, {"epsilon", epsilon}};
  const auto filled = [&](double value) { return c.op("broadcast_to", {scalar_like(x, value), make_shape(row)}); };

  const Expr& scale = c.input(1);
  const Expr shift = c.has_input(2) ? c.input(2) : filled(0);
  Exprs outputs;
  if (same_trees(shape_of(scale), row) && same_trees(shape_of(shift), row)) {
    outputs = {c.op("nn.layer_norm", {x, scale, shift}, attrs)};
  } else {
    const Expr plain = c.op("nn.layer_norm", {x, filled(1), filled(0)}, attrs);
    outputs = {c.elementwise("add", {c.elementwise("multiply", {plain, scale}), shift})};
  }
  if (c.output_count() == 1) return outputs;
  const Expr wide = graph.astype(x, statistics);
  const Attrs over_row = {{"axis", axes}, {"keepdims", true}};
  outputs.push_back(c.op("mean", {wide}, over_row));
  outputs.push_back(c.op("rsqrt", {c.op("add", {c.op("variance", {wide}, over_row), scalar_like(wide, epsilon)})}));
  return outputs;
}

Exprs reduce_log_sum_exp(NodeContext& c) {
  const Ints axes = reduced_axes(c, 18);
  const DType dtype = dtype_of(c.input(0));
  const Expr x = c.graph().astype(c.input(0), dtype.is_float() ? dtype : kFloat64);
  const Attrs kept = {{"axis", axes}, {"keepdims", true}};
  // The peak is taken out so that nothing overflows, unless it is infinite itself.
  const Expr peak = c.op("max", {x}, kept);
  const Expr shift = c.op("where", {c.op("isfinite", {peak}), peak, scalar_like(x, 0)});
  const Expr total = c.op("sum", {c.op("exp", {c.op("subtract", {x, shift})})}, kept);
  const Expr result = c.graph().astype(c.op("add", {c.op("log", {total}), shift}), dtype);
  return {c.flag("keepdims", true) ? result : c.op("squeeze", {result}, {{"axis", axes}})};
}

}  // namespace

std::span<const Translator> math_translators() {
  static const Translator translators[] = {
      reduction("ReduceSum", 13, "sum"),
      reduction("ReduceProd", 18, "prod"),
      reduction("ReduceMean", 18, "mean"),
      reduction("ReduceMin", 18, "min"),
      reduction("ReduceMax", 18, "max"),
      reduction("ReduceL1", 18, "sum", "abs"),
      reduction("ReduceL2", 18, "sum", "square", "sqrt"),
      reduction("ReduceSumSquare", 18, "sum", "square"),
      reduction("ReduceLogSum", 18, "sum", {}, "log"),
      {"ReduceLogSumExp", 1, reduce_log_sum_exp},
      position("ArgMax", "argmax"),
      position("ArgMin", "argmin"),
      softmax("Softmax", "nn.softmax"),
      softmax("LogSoftmax", "nn.log_softmax"),
      {"MatMul", 1, [](NodeContext& c) -> Exprs { return {c.op("matmul", {c.input(0), c.input(1)})}; }},
      {"Gemm", 7, gemm},
      {"LayerNormalization", 17, layer_normalization},
  };
  return translators;
}

}  // namespace relaxc::onnx
