#include "arith/analyzer.h"
#include "arith/build.h"
#include "ir/mutator.h"
#include "ops/common.h"
#include "ops/registry.h"
#include "transform/graph_rewriter.h"
#include "transform/optional_passes.h"
#include "transform/weights.h"

namespace relaxc {
namespace {

PrimExprs shape_of(const Expr& expr) { return extents_of(expr->type).value_or(PrimExprs()); }
int rank_of(const Expr& expr) { return expr->type->to<TensorType>().rank; }
Expr matmul(const Expr& a, const Expr& b) { return call_op("matmul", {a, b}); }
bool keeps_dtype(const CallNode& product) { return product.attrs["out_dtype"].as<DType>()->is_void(); }

/// What a rule knows of a product.
struct Product {
  /// The two arguments of `name` whose result, or its transpose, is operand `i` and is used nowhere else.
  struct Parts {
    Exprs args;
    bool is_transposed;

    Expr operator[](size_t i) const { return is_transposed ? call_op("permute_dims", {args[i]}) : args[i]; }
  };

  std::optional<Parts> parts(size_t i, std::string_view name) const {
    const CallNode* transpose = graph.sole_use(call.args[i], "permute_dims");
    const bool is_transposed = transpose && rank_of(transpose) == 2 && permutation_of(*transpose) == Ints{1, 0};
    const Expr& source = is_transposed ? transpose->args[0] : call.args[i];
    const CallNode* inner = graph.sole_use(source, name);
    if (!inner || early.contains(source->as<VarNode>()) || (inner->is_op("matmul") && !keeps_dtype(*inner)))
      return std::nullopt;
    const auto is_matrix = [](const Expr& arg) { return arg->type->is<TensorType>() && rank_of(arg) == 2; };
    if (is_transposed && !std::ranges::all_of(inner->args, is_matrix)) return std::nullopt;
    return Parts{inner->args, is_transposed};
  }

  const Graph& graph;
  const CallNode& call;
  const VarSet& early;
  /// It knows the function's `tir_var_upper_bound`.
  Analyzer& analyzer;
};

Module rewrite_products(const Module& module, FunctionRef<Expr(const Product&)> rule) {
  return map_functions(module, [&](Builder& builder, const Function& function) {
    const Vars known = known_before_inputs(function, module);
    const VarSet early(known.begin(), known.end());
    Analyzer analyzer;
    const Attrs* bounds = function->attrs["tir_var_upper_bound"].as<Attrs>();
    for (const Var& param : function->params) {
      for (const PrimVar& symbol : definable_symbols(param->type)) {
        // The order of a product of nothing is of no account.
        if (param->type->is<TensorType>()) analyzer.assume(symbol >= 1);
        if (const std::optional<int64_t> most = bounds ? (*bounds)[symbol->text].as_int() : std::nullopt)
          analyzer.assume(symbol <= *most);
      }
    }
    return rewrite_graph(builder, function, [&](const Graph& graph, const Expr& expr) {
      const CallNode* call = as_op_call(expr, "matmul");
      return call ? rule({graph, *call, early, analyzer}) : Expr();
    });
  });
}

/// The multiplications in `(a @ b) @ c` and in `a @ (b @ c)`, given their shapes. Missing if those two may differ.
std::optional<std::pair<PrimExpr, PrimExpr>> costs_of(const PrimExprs& a, const PrimExprs& b, PrimExprs c) {
  if (a.empty() || b.size() != 2 || c.empty() || (a.size() > 2 && c.size() > 2)) return std::nullopt;
  if (std::min(a.size(), c.size()) == 1 && std::max(a.size(), c.size()) > 2) return std::nullopt;
  c.erase(c.end() - (c.size() == 1 ? 1 : 2));
  const PrimExpr rows = product(subrange(a, 0, a.size() - 1));
  return std::pair(rows * b[1] * (b[0] + product(c)), product(c) * b[0] * (b[1] + rows));
}

Expr in_cheaper_order(const Product& p) {
  for (const size_t side : {1, 0}) {
    const std::optional<Product::Parts> inner = keeps_dtype(p.call) ? p.parts(side, "matmul") : std::nullopt;
    if (!inner) continue;
    const size_t first = inner->is_transposed ? 1 : 0;
    Exprs factors = {(*inner)[first], (*inner)[1 - first]};
    std::vector<PrimExprs> shapes = {shape_of(inner->args[first]), shape_of(inner->args[1 - first])};
    if (inner->is_transposed) std::ranges::for_each(shapes, std::ranges::reverse);
    factors.insert(side == 1 ? factors.begin() : factors.end(), p.call.args[1 - side]);
    shapes.insert(side == 1 ? shapes.begin() : shapes.end(), shape_of(p.call.args[1 - side]));
    const auto costs = costs_of(shapes[0], shapes[1], shapes[2]);
    if (!costs || !p.analyzer.can_prove(side == 1 ? costs->first < costs->second : costs->second < costs->first))
      continue;
    return side == 1 ? matmul(matmul(factors[0], factors[1]), factors[2])
                     : matmul(factors[0], matmul(factors[1], factors[2]));
  }
  return {};
}

}  // namespace

Module adjust_matmul_order(const Module& module) { return rewrite_products(module, in_cheaper_order); }

Module expand_matmul_of_sum(const Module& module) {
  return rewrite_products(module, [](const Product& p) -> Expr {
    const std::optional<Product::Parts> terms = p.parts(1, "add");
    if (!terms || shape_of(terms->args[0]).empty() ||
        !p.analyzer.can_prove_equal(shape_of(terms->args[0]), shape_of(terms->args[1])))
      return {};
    const auto product_with = [&](size_t i) { return call_op("matmul", {p.call.args[0], (*terms)[i]}, p.call.attrs); };
    return call_op("add", {product_with(0), product_with(1)});
  });
}

Module reorder_take_after_matmul(const Module& module) {
  return rewrite_products(module, [](const Product& p) -> Expr {
    const CallNode* take =
        p.early.contains(p.call.args[1]->as<VarNode>()) ? nullptr : p.graph.sole_use(p.call.args[1], "take");
    if (!take || rank_of(take) != 2 || rank_of(take->args[0]) != 2 || rank_of(&p.call) < 1) return {};
    if (const std::optional<int64_t> axis = take->attrs["axis"].as_int(); axis != 1 && axis != -1) return {};
    Attrs attrs = take->attrs;
    attrs.set("axis", rank_of(&p.call) - 1);
    return call_op("take", {call_op("matmul", {p.call.args[0], take->args[0]}, p.call.attrs), take->args[1]}, attrs);
  });
}

Module reorder_permute_dims_after_concat(const Module& module) {
  return rewrite_graphs(module, [](const Graph& graph, const Expr& value) -> Expr {
    const CallNode* concat = as_op_call(value, "concat");
    const auto* parts = concat ? concat->args[0]->as<TupleNode>() : nullptr;
    const std::optional<int64_t> axis = parts ? concat->attrs["axis"].as_int() : std::nullopt;
    if (!axis) return {};
    Exprs sources;
    const CallNode* first = graph.call(parts->fields[0], "permute_dims");
    for (const Expr& part : parts->fields) {
      const CallNode* transpose = graph.call(part, "permute_dims");
      if (!transpose || rank_of(transpose) < 1 || permutation_of(*transpose) != permutation_of(*first)) return {};
      sources.push_back(transpose->args[0]);
    }
    const int64_t own_axis = permutation_of(*first)[(*axis + rank_of(first)) % rank_of(first)];
    return call_op("permute_dims", {call_op("concat", {make_tuple(sources)}, {{"axis", own_axis}})}, first->attrs);
  });
}

}  // namespace relaxc
