// ONNX operators that combine many elements: reductions, products and normalisations.

#include "onnx/translators.h"
#include "ops/common.h"

namespace relaxc::onnx {
namespace {

/// Runs `reduce`, which must give up its axes unless told to keep them, over the node's axes. They are an input from
/// the opset `axes_moved` on. No axes stand for all of them, unless the node says otherwise.
Term reduced(NodeContext& c, int64_t axes_moved, FunctionRef<Term(const Term&, const Ints&, bool)> reduce) {
  GraphBuilder& graph = c.graph();
  const Term x = c.term(0);
  const PrimExprs axes = graph.axes_of(c.moved_integers("axes", 1, axes_moved).value_or(PrimExprs()), x.rank());
  const bool may_be_none = c.opset() >= axes_moved && c.flag("noop_with_empty_axes");
  const bool keeps_axes = c.flag("keepdims", true);
  if (axes.empty() && !may_be_none) return reduce(x, axes_from(0, x.rank()), keeps_axes);
  if (const std::optional<Extents> known = constant_extents(axes))
    return reduce(x, Ints(known->begin(), known->end()), keeps_axes);
  // Each axis becomes a kept one and a reduced one, and run time tells which of them has the extent.
  const PrimExprs is_kept = graph.per_axis(axes, PrimExprs(axes.size(), 0), PrimExprs(x.rank(), 1));
  PrimExprs pairs;
  Ints seconds;
  for (int axis = 0; axis < x.rank(); ++axis) {
    for (const int kept : {1, 0}) pairs.push_back(select(eq(is_kept[axis], kept), x.extent(axis), 1));
    seconds.push_back(2 * axis + 1);
  }
  const Term result = reduce(x.reshape(graph.opaque(pairs)), seconds, false);
  return keeps_axes ? result : result.reshape(graph.without(x.shape(), axes));
}

Term as_real(const Term& x) { return x.dtype().is_float() ? x : x.astype(kFloat64); }

/// A reduction by `name`, with the operators `before` and `after` it if they are named.
Translator reduction(std::string_view op_type, int64_t axes_moved, std::string_view name, std::string_view before = {},
                     std::string_view after = {}) {
  return {op_type, 1, [=](NodeContext& c) -> Exprs {
            const Term y = reduced(c, axes_moved, [&](const Term& x, const Ints& axes, bool keeps_axes) {
              return (before.empty() ? x : x.widened().op(before)).reduce(name, axes, keeps_axes);
            });
            return {(after.empty() ? y : as_real(y).op(after)).astype(c.term(0).dtype())};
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

Term log_sum_exp(const Term& data, const Ints& axes, bool keeps_axes) {
  const Term x = as_real(data).widened();
  // The peak is taken out so that nothing overflows, unless it is infinite itself.
  const Term peak = x.reduce("max", axes);
  const Term shift = peak.where(peak.op("isfinite"), 0.0);
  const Term result = ((x - shift).op("exp").reduce("sum", axes).op("log") + shift).astype(data.dtype());
  return keeps_axes ? result : result.op("squeeze", {{"axis", axes}});
}

Exprs einsum(NodeContext& c) {
  auto equation = c.get<std::string>("equation");
  std::erase(equation, ' ');
  return {c.op("einsum", {make_tuple(c.inputs())}, {{"subscripts", equation}})};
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
      {"ReduceLogSumExp", 1,
       [](NodeContext& c) -> Exprs {
         return {reduced(c, 18, [](const auto&... args) { return log_sum_exp(args...); })};
       }},
      {"Einsum", 12, einsum},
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
