// The analyses of Relax, the type lattice and the arithmetic analyzer. Each takes any IR, well-formed or not.

#include <memory>

#include "analysis/effects.h"
#include "analysis/memory_use.h"
#include "analysis/patterns.h"
#include "analysis/uses.h"
#include "analysis/well_formed.h"
#include "api.h"
#include "arith/build.h"
#include "ir/equal.h"
#include "ir/lattice.h"
#include "ir/traverse.h"
#include "support/containers.h"
#include "transform/cleanup.h"

namespace relaxc::python {
namespace {

using script::list_from;
using script::list_of;
using script::tuple_of;

Meta diagnostics(Evaluator& e, const Bound& a) {
  const Module* module = boxed<Module>(a[0]);
  const std::vector<Diagnostic> faults =
      module ? check_well_formed(*module, to_bool(a[1])) : check_well_formed(to_expr(e, a[0]), to_bool(a[1]));
  return list_of(mapped(faults, [](const Diagnostic& fault) {
    return tuple_of(
        {std::string(fault.code.name), fault.message, fault.span ? box(fault.span) : Meta(), render(fault)});
  }));
}

Meta erase(Evaluator& e, const Bound& a) {
  Substitution symbols;
  std::unordered_map<Var, Expr> shapes;
  for (const Meta& entry : to_values(a[1]))
    symbols[to_symbol(e, to_values(entry).at(0))] = to_prim(e, to_values(entry).at(1));
  for (const Meta& entry : to_values(a[2])) shapes[to_var(to_values(entry).at(0))] = to_expr(e, to_values(entry).at(1));
  const auto erase_one = [&](const auto& self, const Type& type) -> Type {
    if (const auto* tuple = type->as<TupleType>())
      return tuple_type(mapped(tuple->fields, [&](const Type& field) { return self(self, field); }));
    const auto* tensor = type->as<TensorType>();
    const Expr* shape = tensor ? find_in(shapes, tensor->shape_var) : nullptr;
    if (shape && (*shape)->is<ShapeNode>())
      return tensor_type((*shape)->to<ShapeNode>().extents, tensor->dtype, tensor->device);
    if (shape) return tensor_type_shaped_by(to_var(*shape), tensor->dtype, tensor->device);
    return erase_to_well_defined(
        type, [&](const PrimVar& symbol) { return symbols[symbol]; }, [](const Var&) { return Var(); });
  };
  return erase_one(erase_one, to_type(e, a[0]));
}

Meta derive_result(Evaluator& e, const Bound& a) {
  const Type callee = to_type(e, a[0]);
  if (!callee->is<FuncType>()) throw wrong_value("a function's type", a[0]);
  Analyzer analyzer;
  return derive_call_result(callee->to<FuncType>(), *to_node<CallNode>(a[1], "a call"), analyzer);
}

/// `type`, and the types in the signature of each function type in it.
Types with_signatures(const Type& type) {
  Types parts = type->is<TupleType>() ? type->to<TupleType>().fields : Types();
  if (const auto* function = type->as<FuncType>())
    parts = concatenated(function->params.value_or(Types()), {function->result});
  Types all = {type};
  for (const Type& part : parts) append(all, with_signatures(part));
  return all;
}

Meta symbols_of(Evaluator& e, const Bound& a) {
  const Types types = a[0].as<Expr>() ? Types() : with_signatures(to_type(e, a[0]));
  const Expr expr = a[0].as<Expr>() ? *a[0].as<Expr>() : Expr(make_call(make_tuple({}), {}, {}, types));
  PrimExprs defined;
  const auto define = [&](const Type& type) {
    for (const PrimVar& symbol : definable_symbols(type)) collect_vars(symbol, defined);
  };
  std::ranges::for_each(types, define);
  walk(expr, [&](const Expr& node) {
    for (const Var& param : node->is<FunctionNode>() ? node->to<FunctionNode>().params : Vars()) define(param->type);
  });
  for_each_binding(expr, [&](const Binding& binding) { define(binding.cast); });
  return tuple_of({list_from(mentioned_symbols(expr)), list_from(defined)});
}

Meta has_impure_call(Evaluator& e, const Bound& a) {
  const Expr expr = to_expr(e, a[0]);
  const Expr own = a[1].is_none() ? Expr() : to_expr(e, a[1]);
  bool is_found = false;
  for_each_call_made(expr->is<FunctionNode>() ? expr->to<FunctionNode>().body : expr, [&](const CallNode& call) {
    is_found |= effect_of(call) == Effect::kImpure && !(own && structural_equal(call.callee, own));
  });
  return is_found;
}

Meta users(Evaluator& /*e*/, const Bound& a) {
  script::Values pairs;
  for (const Binding& binding : unbox<BindingBlock>(a[0], "a block of bindings").bindings) {
    for_each_var_use(binding, [&](const Var& used) { pairs.push_back(tuple_of({used, binding.var})); });
  }
  return list_of(std::move(pairs));
}

Analyzer& analyzer_of(const Meta& value) { return *unbox<std::shared_ptr<Analyzer>>(value, "an analyzer"); }

void add_arithmetic(Namespace& api) {
  api.define("Analyzer", "", [](Evaluator&, const Bound&) { return box(std::make_shared<Analyzer>()); });
  api.define("copy_analyzer", "analyzer",
             [](Evaluator&, const Bound& a) { return box(std::make_shared<Analyzer>(analyzer_of(a[0]))); });
  api.define("simplify", "analyzer, expr",
             [](Evaluator& e, const Bound& a) { return analyzer_of(a[0]).simplify(to_prim(e, a[1])); });
  api.define("can_prove", "analyzer, expr",
             [](Evaluator& e, const Bound& a) { return analyzer_of(a[0]).can_prove(cast(kBool, to_prim(e, a[1]))); });
  api.define("can_prove_equal", "analyzer, lhs, rhs", [](Evaluator& e, const Bound& a) {
    return analyzer_of(a[0]).can_prove_equal(to_prim(e, a[1]), to_prim(e, a[2]));
  });
  api.define("bounds", "analyzer, expr", [](Evaluator& e, const Bound& a) {
    const Interval bounds = analyzer_of(a[0]).bounds(to_prim(e, a[1]));
    return tuple_of({bounds.min, bounds.max});
  });
  api.define("assume", "analyzer, condition", [](Evaluator& e, const Bound& a) {
    analyzer_of(a[0]).assume(cast(kBool, to_prim(e, a[1])));
    return Meta();
  });
  api.define("bind_range", "analyzer, var, range", [](Evaluator& e, const Bound& a) {
    const IndexRange& range = unbox<IndexRange>(a[2], "a range");
    analyzer_of(a[0]).bind_range(to_symbol(e, a[1]), range.min, range.extent);
    return Meta();
  });
  api.define("substitute", "expr, values", [](Evaluator& e, const Bound& a) {
    Substitution values;
    for (const Meta& entry : to_values(a[1])) {
      const PrimVar var = to_symbol(e, to_values(entry).at(0));
      values[var] = cast(var->dtype, to_prim(e, to_values(entry).at(1)));
    }
    return substitute(to_prim(e, a[0]), values);
  });
}

}  // namespace

void add_analyses(Namespace& api) {
  add_arithmetic(api);
  api.define("diagnostics", "value, check_types", diagnostics);
  api.define("base_check", "base, derived", [](Evaluator& e, const Bound& a) {
    Analyzer analyzer;
    return static_cast<int64_t>(base_check(to_type(e, a[0]), to_type(e, a[1]), analyzer));
  });
  api.define("join", "lhs, rhs", [](Evaluator& e, const Bound& a) {
    Analyzer analyzer;
    return join_types(to_type(e, a[0]), to_type(e, a[1]), analyzer);
  });
  api.define("erase", "type, symbols, vars", erase);
  api.define("derive_result", "callee, call", derive_result);
  api.define("symbols_of", "value", symbols_of);
  api.define("free_vars", "expr", [](Evaluator& e, const Bound& a) { return list_from(free_vars(to_expr(e, a[0]))); });
  api.define("bound_vars", "expr",
             [](Evaluator& e, const Bound& a) { return list_from(bound_vars(to_expr(e, a[0]))); });
  api.define("users", "block", users);
  api.define("has_impure_call", "expr, own", has_impure_call);
  api.define("post_order", "expr", [](Evaluator& e, const Bound& a) {
    script::Values nodes;
    walk(to_expr(e, a[0]), [&](const Expr& node) { nodes.emplace_back(node); });
    return list_of(std::move(nodes));
  });
  api.define("bindings_of", "expr", [](Evaluator& e, const Bound& a) {
    std::vector<Binding> bindings;
    for_each_binding(to_expr(e, a[0]), [&](const Binding& binding) { bindings.push_back(binding); });
    return boxes(bindings);
  });
  api.define("recursive_groups", "module", [](Evaluator&, const Bound& a) {
    return list_of(mapped(recursive_groups(to_module(a[0])), [](const auto& group) { return list_from(group); }));
  });
  api.define("remove_unused", "function", [](Evaluator&, const Bound& a) {
    return remove_dead_bindings(to_node<FunctionNode>(a[0], "a Relax function"), [](const Binding&) { return false; });
  });
  api.define("has_reshape_pattern", "func", [](Evaluator&, const Bound& a) {
    return has_reshape_pattern(*to_node<PrimFuncNode>(a[0], "a PrimFunc"));
  });
  api.define("memory_use", "function", [](Evaluator& e, const Bound& a) {
    const MemoryUse use = estimate_memory_use(to_expr(e, a[0]));
    return tuple_of({use.tensors, use.tensor_bytes, use.allocations, use.allocated_bytes});
  });
}

}  // namespace relaxc::python
