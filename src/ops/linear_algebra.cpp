// Products of matrices and of tensors.

#include <cctype>
#include <map>

#include "ops/common.h"
#include "ops/families.h"
#include "ops/gradient.h"

namespace relaxc {
namespace {

const Attr<DType> kOutDType("out_dtype", kVoid);
const Attr<std::string> kSubscripts("subscripts");

/// All but the last two extents.
PrimExprs batch_of(const PrimExprs& shape) { return subrange(shape, 0, std::max<size_t>(shape.size(), 2) - 2); }

/// The dtype in which products are summed, for a result of `dtype`.
DType sum_dtype(DType dtype) { return dtype.is_bool() ? kInt64 : accumulator_dtype(dtype); }

Type infer_matmul(TypeContext& c) {
  const TensorType& x1 = tensor_of_least_rank(c, 0, 1);
  const TensorType& x2 = tensor_of_least_rank(c, 1, 1);
  const DType dtype = c.attr(kOutDType).is_void() ? c.common_dtype(0, 1) : c.attr(kOutDType);
  if (!is_ranked(x1, x2)) return c.result_of_rank(kUnknownRank, dtype);
  const PrimExprs a = c.extents(x1);
  const PrimExprs b = c.extents(x2);
  const PrimExpr& rows = b[std::max(x2.rank - 2, 0)];
  if (c.analyzer().can_prove_different(a.back(), rows)) {
    Error error =
        c.error(codes::kShapeMismatch, "matmul needs {} rows in {}, but it has {}", a.back(), c.arg_name(1), rows);
    error.note(c.arg(0)->span, "{} has {} columns", c.arg_name(0), a.back());
    if (c.analyzer().can_prove_equal(a.back(), b.back())) error.help("{} would fit if transposed", c.arg_name(1));
    throw std::move(error);
  }
  require_equal(c, a.back(), rows, "multiplies a matrix of {} columns by one of {} rows");
  PrimExprs shape = c.broadcast(batch_of(a), batch_of(b));
  if (x1.rank > 1) shape.push_back(a[a.size() - 2]);
  if (x2.rank > 1) shape.push_back(b.back());
  return c.result(shape, dtype);
}

void matmul_loops(LoopContext& c) {
  const Array& a = c.input(0);
  const Array& b = c.input(1);
  const PrimExprs& shape = c.result_shape();
  const size_t batch_rank = std::max(batch_of(a.shape()).size(), batch_of(b.shape()).size());
  const DType dtype = sum_dtype(c.result_dtype());
  c.output(c.reduce("product", shape, {a.shape().back()}, Reducer::kSum, [&](Indices at, Indices k) {
    const auto batch_indices = [&](const Array& x) {
      return c.broadcast_indices(batch_of(x.shape()), subrange(shape, 0, batch_rank), at);
    };
    PrimExprs left = batch_indices(a);
    if (a.rank() > 1) left.push_back(at[batch_rank]);
    left.push_back(k[0]);
    PrimExprs right = concatenated(batch_indices(b), k);
    if (b.rank() > 1) right.push_back(at.back());
    return cast(dtype, a[left]) * cast(dtype, b[right]);
  }));
}

Expr expand_linear(TypeContext& c) {
  const Expr product =
      call_op("matmul", {c.arg(0), call_op("permute_dims", {c.arg(1)})}, {{"out_dtype", c.attr(kOutDType)}});
  return c.arg_count() > 2 ? call_op("add", {product, c.arg(2)}) : product;
}

Type infer_outer(TypeContext& c) {
  return c.result(concatenated(extents_at_rank(c, 0, 1), extents_at_rank(c, 1, 1)), c.common_dtype(0, 1));
}

/// The subscripts of an einsum, with a label for each axis. The axes under an ellipsis get labels below 'A'.
struct Equation {
  using Labels = std::vector<int>;

  std::vector<Labels> inputs;
  Labels output;
  std::map<int, PrimExpr> extents;
};

Error bad_subscripts(TypeContext& c, std::string_view reason) {
  return c.error(codes::kInvalidArgument, "einsum cannot use the subscripts \"{}\": {}", c.attr(kSubscripts), reason);
}

/// Labels the axes under an ellipsis so that they line up from the right.
Equation::Labels read_term(TypeContext& c, std::string_view term, int hidden_axes) {
  Equation::Labels labels;
  const size_t ellipsis = term.find("...");
  for (size_t i = 0; i < term.size(); ++i) {
    if (i == ellipsis) {
      for (int back = hidden_axes; back > 0; --back) labels.push_back(-back);
      i += 2;
    } else if (std::isalpha(static_cast<unsigned char>(term[i])) != 0) {
      labels.push_back(term[i]);
    } else {
      throw bad_subscripts(c, "a term is made of letters and at most one `...`");
    }
  }
  return labels;
}

Equation read_equation(TypeContext& c, const std::vector<PrimExprs>& shapes) {
  std::string text = c.attr(kSubscripts);
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  const std::string terms = text.substr(0, arrow) + ",";
  if (std::ranges::count(terms, ',') != std::ssize(shapes)) {
    throw bad_subscripts(c, strf("it is given {}", counted(shapes.size(), "operand")));
  }
  Equation equation;
  std::map<int, int> uses;
  int hidden_axes = 0;
  size_t start = 0;
  for (const PrimExprs& shape : shapes) {
    const std::string term = terms.substr(start, terms.find(',', start) - start);
    start += term.size() + 1;
    const int hidden = static_cast<int>(std::ssize(shape) - std::ssize(read_term(c, term, 0)));
    const Equation::Labels& labels = equation.inputs.emplace_back(read_term(c, term, hidden));
    if (labels.size() != shape.size()) {
      throw bad_subscripts(c, strf("`{}` does not suit an operand of rank {}", term, shape.size()));
    }
    hidden_axes = std::max(hidden_axes, hidden);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      PrimExpr& extent = equation.extents.try_emplace(labels[axis], 1).first->second;
      extent = c.broadcast({extent}, {shape[axis]})[0];
      ++uses[labels[axis]];
    }
  }
  if (arrow != std::string::npos) equation.output = read_term(c, text.substr(arrow + 2), hidden_axes);
  for (const auto& [label, count] : uses) {
    if (arrow == std::string::npos && (label < 0 || count == 1)) equation.output.push_back(label);
  }
  for (const int label : equation.output) {
    if (uses.contains(label) && std::ranges::count(equation.output, label) == 1) continue;
    throw bad_subscripts(c, strf("`{}` must be in an operand, and in the result only once", static_cast<char>(label)));
  }
  return equation;
}

Type infer_einsum(TypeContext& c) {
  const TensorTypes operands = c.tensors(0);
  const DType dtype = shared_dtype(c, operands);
  std::vector<PrimExprs> shapes;
  for (const Ref<TensorType>& operand : operands) {
    if (!is_ranked(*operand)) return c.result_of_rank(kUnknownRank, dtype);
    shapes.push_back(c.extents(*operand));
  }
  const Equation equation = read_equation(c, shapes);
  return c.result(mapped(equation.output, [&](int label) { return equation.extents.at(label); }), dtype);
}

void einsum_loops(LoopContext& c) {
  const std::vector<Array>& operands = c.inputs(0);
  const Equation equation = read_equation(c.types(), mapped(operands, [](const Array& x) { return x.shape(); }));
  const auto extent_of = [&](int label) { return equation.extents.at(label); };
  Equation::Labels summed;
  for (const auto& [label, extent] : equation.extents) {
    if (!contains(equation.output, label)) summed.push_back(label);
  }
  const Equation::Labels order = concatenated(equation.output, summed);
  const DType dtype = sum_dtype(c.result_dtype());
  c.output(c.reduce("product", c.result_shape(), mapped(summed, extent_of), Reducer::kSum, [&](Indices at, Indices k) {
    const PrimExprs all = concatenated(at, k);
    PrimExpr term = prim_const(dtype, 1);
    for (size_t i = 0; i < operands.size(); ++i) {
      const Equation::Labels& labels = equation.inputs[i];
      const PrimExprs indices = mapped(labels, [&](int label) { return all[index_of(order, label)]; });
      term =
          term * cast(dtype, operands[i][c.broadcast_indices(operands[i].shape(), mapped(labels, extent_of), indices)]);
    }
    return term;
  }));
}

Exprs matmul_gradient(GradientContext& g) {
  // A vector counts as a row or a column.
  const auto as_matrix = [&](size_t i) {
    const PrimExprs shape = g.shape(i);
    return shape.size() > 1 ? shape : (i == 0 ? PrimExprs{1, shape[0]} : PrimExprs{shape[0], 1});
  };
  const PrimExprs shapes[] = {as_matrix(0), as_matrix(1)};
  const PrimExprs batch = subrange(g.result_shape(), 0, std::max(shapes[0].size(), shapes[1].size()) - 2);
  const auto transposed = [&](size_t i) {
    const std::vector<int> all = all_axes(static_cast<int>(shapes[i].size()));
    Ints axes(all.begin(), all.end());
    std::swap(axes[axes.size() - 2], axes.back());
    return (g.shape(i).size() > 1 ? g.x(i) : g.x(i).reshape(shapes[i])).permute(axes);
  };
  const auto fitted = [&](const Formula& gradient, size_t i) {
    const Formula summed = g.fit(gradient, concatenated(batch, subrange(shapes[i], shapes[i].size() - 2)), shapes[i]);
    return g.shape(i).size() > 1 ? summed : summed.reshape(g.shape(i));
  };
  Formula dy = g.dy();
  if (g.result_shape().size() != batch.size() + 2)
    dy = g.bound(dy.reshape(concatenated(batch, {shapes[0][shapes[0].size() - 2], shapes[1].back()})));
  const DType dtype = g.call().args[0]->type->to<TensorType>().dtype;
  if (dtype != g.call().type->to<TensorType>().dtype) dy = g.bound(dy.op("astype", {{"dtype", dtype}}));
  return {fitted(dy.call("matmul", {transposed(1)}), 0), fitted(transposed(0).call("matmul", {dy}), 1)};
}

}  // namespace

OpFamily linear_algebra_ops() {
  static const OpDef ops[] = {
      {.name = "matmul",
       .doc = "The matrix product, as NumPy's: leading axes broadcast, and a vector is a row or a column.",
       .params = {"x1", "x2", kOutDType},
       .infer = infer_matmul,
       .loops = matmul_loops,
       .gradient = matmul_gradient},
      {.name = "linear",
       .doc = "`data` times the transpose of `weight`, plus `bias`.",
       .params = {"data", "weight", optional_input("bias"), kOutDType},
       .canonical = expand_linear},
      {.name = "outer",
       .doc = "The product of each element of one vector with each of another.",
       .params = {"x1", "x2"},
       .infer = infer_outer,
       .element = [](LoopContext& c, Indices i) { return c.input(0)[{i[0]}] * c.input(1)[{i[1]}]; },
       .gradient = [](GradientContext& g) -> Exprs {
         return {g.dy().call("matmul", {g.x(1)}), g.x(0).call("matmul", {g.dy()})};
       }},
      {.name = "einsum",
       .doc = "The sum of products that `subscripts` describes, as NumPy's.",
       .params = {{"operands", Param::Kind::kTuple}, kSubscripts},
       .infer = infer_einsum,
       .loops = einsum_loops},
  };
  return ops;
}

}  // namespace relaxc
