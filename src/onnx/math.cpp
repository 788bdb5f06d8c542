// ONNX operators that combine many elements: reductions and products.

#include "frontend/checks.h"
#include "onnx/translators.h"
#include "ops/common.h"
#include "ops/procedure.h"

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

/// The reduction `name`, with the operators `before` and `after` it if they are named.
struct Reduction {
  Term run(const Term& x, const Ints& axes, bool keeps_axes) const {
    const Term y = (before.empty() ? x : x.op(before)).reduce(name, axes, keeps_axes);
    return after.empty() ? y : y.op(after);
  }

  /// Nothing is rounded and nothing wraps on the way. An integer result that does not fit saturates.
  Term operator()(const Term& x, const Ints& axes, bool keeps_axes) const {
    const DType dtype = x.dtype();
    const bool is_long = dtype.is_integer() && dtype.bits == 64;
    if (before.empty() && after.empty() && !(is_long && name == "mean")) return run(x, axes, keeps_axes);
    const Term real = run(x.as_real(), axes, keeps_axes);
    if (!is_long || !after.empty()) return real.astype(dtype);
    // Integers keep the digits that float64 drops, unless they wrap, which puts them far from it.
    const Term exact = run(x, axes, keeps_axes);
    return real.astype(dtype).where((exact.astype(kFloat64) - real).op("abs").with("greater", 0x1p32), exact);
  }

  std::string_view name;
  std::string_view before;
  std::string_view after;
};

Translator reduction(std::string_view op_type, int64_t axes_moved, std::string_view name, std::string_view before = {},
                     std::string_view after = {}) {
  return {op_type, 1,
          [=](NodeContext& c) -> Exprs { return {reduced(c, axes_moved, Reduction{name, before, after})}; }};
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

Translator softmax(std::string_view op_type, std::string_view name) {
  return {op_type, 1, [name](NodeContext& c) -> Exprs { return {softmax_in_opset(c, c.term(0), name, c.opset())}; }};
}

Exprs grouped_matmul(NodeContext& c) {
  const Term weights = c.flag("transB") ? c.term(1).moved(2, 1) : c.term(1);
  const Term y = c.term(0).unsqueeze(1).unsqueeze(1).wide_matmul(rows_at(weights, c.term(2), "group_indices")).at(2, 0);
  return {(c.has_input(3) ? y + c.term(3).take(c.input(2), 0).widened() : y).astype(c.term(0).dtype())};
}

/// Gaussian elimination of the matrix `at` of `x`, by the largest pivots.
PrimExpr eliminate(Procedure& p, const Buffer& x, Indices at) {
  const PrimExpr size = x->shape.back();
  const Buffer rows = p.array("rows", kFloat64, {size, size});
  const auto magnitude = [&](const PrimExpr& i, const PrimExpr& j) {
    return unary(PrimKind::kAbs, load(rows, {i, j}));
  };
  p.repeat({size, size}, [&](Indices i) { p.set(rows, i, cast(kFloat64, load(x, concatenated(at, i)))); });
  const Buffer product = p.variable("product", prim_const(kFloat64, 1));
  p.repeat(size, [&](const PrimExpr& k) {
    const Buffer best = p.variable("best", k);
    p.repeat(size - k, [&](const PrimExpr& i) {
      p.set(best, select(magnitude(k + i, k) > magnitude(value_of(best), k), k + i, value_of(best)));
    });
    const PrimExpr chosen = p.let("chosen", value_of(best));
    p.repeat(size, [&](const PrimExpr& j) {
      const PrimExpr displaced = p.let("displaced", load(rows, {k, j}));
      p.set(rows, {k, j}, load(rows, {chosen, j}));
      p.set(rows, {chosen, j}, displaced);
    });
    const PrimExpr pivot = p.let("pivot", load(rows, {k, k}));
    p.set(product, value_of(product) * select(eq(chosen, k), pivot, -pivot));
    p.repeat(size - k - 1, [&](const PrimExpr& below) {
      const PrimExpr i = k + 1 + below;
      const PrimExpr factor = p.let("factor", select(eq(pivot, 0), 0, load(rows, {i, k}) / pivot));
      p.repeat(size, [&](const PrimExpr& j) { p.set(rows, {i, j}, load(rows, {i, j}) - factor * load(rows, {k, j})); });
    });
  });
  return value_of(product);
}

Exprs determinant(NodeContext& c) {
  const Term x = c.term(0);
  const Expr square = c.graph().cast(x, replaced(x.shape(), axis_of(-2, x.rank()), x.extent(-1)));
  KernelBuilder k;
  const Buffer matrices = k.read("x", square).buffer();
  const Buffer out = k.scratch("out", x.dtype(), subrange(x.shape(), 0, x.rank() - 2));
  k.emit("determinant", out->shape, [&](Indices at) {
    Procedure p;
    p.set(out, at, cast(out->dtype, eliminate(p, matrices, at)));
    return p.finish();
  });
  return c.graph().run(k, "determinant", {out});
}

Exprs log_cum_sum_exp(NodeContext& c) {
  const Term x = c.term(0);
  const int axis = axis_of(c.get<int64_t>("axis", 0), x.rank());
  KernelBuilder k;
  const Array terms = k.read("x", x);
  const Buffer out = k.scratch("out", x.dtype(), x.shape());
  k.emit("scan", without_axes(out->shape, {axis}), [&](Indices row) {
    Procedure p;
    const Buffer total = p.variable("total", least_value(kFloat64));
    p.repeat(out->shape[axis], [&](const PrimExpr& step) {
      const PrimExprs i = merge_axes(row, {step}, {axis});
      const PrimExpr term = p.let("term", cast(kFloat64, terms[i]));
      const PrimExpr peak = p.let("peak", maximum(value_of(total), term));
      const PrimExpr rest = unary(PrimKind::kLog1p, unary(PrimKind::kExp, minimum(value_of(total), term) - peak));
      p.set(total, select(unary(PrimKind::kIsFinite, peak), peak + rest, peak));
      p.set(out, i, cast(out->dtype, value_of(total)));
    });
    return p.finish();
  });
  return c.graph().run(k, "log_cum_sum_exp", {out});
}

Term log_sum_exp(const Term& data, const Ints& axes, bool keeps_axes) {
  const Term x = data.as_real();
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

Term softmax_in_opset(NodeContext& c, const Term& x, std::string_view name, int64_t opset) {
  const PrimExprs shape = x.shape();
  const int axis = axis_of(c.get<int64_t>("axis", opset < 13 ? 1 : -1), x.rank());
  if (opset >= 13) return x.op(name, {{"axis", axis}});
  const Term rows = x.reshape(concatenated(subrange(shape, 0, axis), {product(subrange(shape, axis))}));
  return rows.op(name, {{"axis", axis}}).reshape(shape);
}

Term unrounded_gemm(NodeContext& c) {
  const double alpha = c.get("alpha", 1.0);
  const double beta = c.get("beta", 1.0);
  const bool has_bias = c.has_input(2) && beta != 0;
  const DType dtype = c.term(0).dtype();
  const auto holds = [&](double factor) { return dtype.is_float() || Scalar::of(dtype, factor).as_double() == factor; };
  const auto operand = [&](size_t i) {
    return holds(alpha) && (!has_bias || holds(beta)) ? c.term(i) : c.term(i).as_real();
  };
  const auto matrix = [&](size_t i, std::string_view transposes) {
    const int rank = c.term(i).rank();
    if (rank != 2 && (i > 0 || c.opset() < 29)) {
      throw Error(codes::kRankMismatch, {}, "input {} must be a matrix, but is {}", i, c.input(i)->type);
    }
    return c.flag(transposes) && rank >= 2 ? operand(i).moved(-1, -2) : operand(i);
  };
  const auto scaled = [](const Term& x, double factor) { return factor == 1 ? x : x * factor; };
  const Term product = scaled(matrix(0, "transA").wide_matmul(matrix(1, "transB")), alpha);
  return has_bias ? product + scaled(operand(2).widened(), beta) : product;
}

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
      {"Gemm", 7, [](NodeContext& c) -> Exprs { return {unrounded_gemm(c).astype(c.term(0).dtype())}; }},
      {"GroupedMatMul", 29, grouped_matmul},
      {"Det", 11, determinant},
      {"LogCumSumExp", 29, log_cum_sum_exp},
  };
  return translators;
}

}  // namespace relaxc::onnx
