#include <set>

#include "analysis/uses.h"
#include "ir/mutator.h"
#include "ir/traverse.h"
#include "support/containers.h"
#include "transform/cleanup.h"
#include "transform/optional_passes.h"
#include "transform/passes.h"

namespace relaxc {
namespace {

/// A function's new form, and what takes the place of a call of the old one.
struct Revision {
  Function function;
  std::function<Expr(Builder&, const Expr& callee, const Exprs& args)> call;
};

std::string callee_of(const Expr& value) {
  const auto* global = value->is<CallNode>() ? value->to<CallNode>().callee->as<GlobalNode>() : nullptr;
  return global ? global->name : "";
}

/// For each global, how many of its mentions are not as the callee of a call.
std::map<std::string, int> indirect_mentions(const Module& module) {
  std::map<std::string, int> counts;
  for (const auto& [name, function] : module.functions) {
    walk(function, [&](const Expr& expr) {
      if (const auto* global = expr->as<GlobalNode>()) ++counts[global->name];
      --counts[callee_of(expr)];
    });
  }
  return counts;
}

Module revise(const Module& module, FunctionRef<std::optional<Revision>(const std::string&, const Function&)> plan) {
  std::map<std::string, int> indirect = indirect_mentions(module);
  std::map<std::string, Revision> revisions;
  Module result = module;
  for (const auto& [name, function] : module.functions) {
    if (!function->is<FunctionNode>() || is_public(function) || indirect[name] > 0) continue;
    if (std::optional<Revision> revision = plan(name, function->as<FunctionNode>()))
      result.functions[name] = revisions.emplace(name, std::move(*revision)).first->second.function;
  }
  if (revisions.empty()) return module;
  result = rewrite_values(result, [&](Builder& builder, const Expr& value) {
    const Revision* revision = find_in(revisions, callee_of(value));
    return revision ? revision->call(builder, builder.module().global(callee_of(value)), value->to<CallNode>().args)
                    : Expr();
  });
  return map_functions(canonicalize_bindings(result),
                       [](Builder&, const Function& function) { return remove_dead_bindings(function); });
}

Function with_params(const FunctionNode& function, Vars params, Expr body) {
  Attrs attrs = function.attrs;
  attrs.erase(attr::kNumInput);
  return make_function(std::move(params), std::move(body), function.result_type, function.pure, attrs, function.span);
}

/// For each function, the fields of its result that callers take. A result that is used whole has -1.
std::map<std::string, std::set<int64_t>> fields_taken(const Module& module) {
  std::map<std::string, std::set<int64_t>> taken;
  for (const auto& [name, function] : module.functions) {
    std::unordered_map<Var, int> uses = count_uses(function);
    std::unordered_map<Var, std::string> callees;
    for_each_binding(function, [&](const Binding& binding) {
      if (const std::string callee = callee_of(binding.value); !callee.empty()) callees[binding.var] = callee;
      const auto* item = binding.value->as<TupleItemNode>();
      const Var tuple = item ? item->tuple->as<VarNode>() : nullptr;
      if (!callees.contains(tuple)) return;
      taken[callees[tuple]].insert(item->index);
      --uses[tuple];
    });
    for (const auto& [var, callee] : callees) {
      if (uses[var] > 0) taken[callee].insert(-1);
    }
    for_each_binding(function, [&](const Binding& binding) {
      if (binding.cast) taken[callee_of(binding.value)].insert(-1);
    });
  }
  return taken;
}

/// A value of `type`, made of new variables that are added to `leaves`.
Expr rebuilt(const std::string& name, const Type& type, Vars& leaves) {
  if (!type->is<TupleType>()) return leaves.emplace_back(make_var(name, type));
  Exprs fields;
  for (const Type& field : type->to<TupleType>().fields)
    fields.push_back(rebuilt(strf("{}_{}", name, fields.size()), field, leaves));
  return make_tuple(std::move(fields));
}

void add_leaves(const Expr& value, const Type& type, Exprs& leaves) {
  if (!type->is<TupleType>()) return leaves.push_back(value);
  int64_t index = 0;
  for (const Type& field : type->to<TupleType>().fields) add_leaves(make_tuple_item(value, index++), field, leaves);
}

}  // namespace

Module remove_unused_parameters(const Module& module) {
  return revise(module, [](const std::string&, const Function& function) -> std::optional<Revision> {
    const std::unordered_map<Var, int> uses = count_uses(function);
    Vars kept = function->params;
    for (const Var& param : reversed(function->params)) {
      Vars others = kept;
      std::erase(others, param);
      if (!uses.contains(param) && undefined_symbols(with_params(*function, others, function->body)).empty())
        kept = others;
    }
    if (kept == function->params) return std::nullopt;
    return Revision{with_params(*function, kept, function->body), [=](Builder&, const Expr& callee, const Exprs& args) {
                      return make_call(callee,
                                       mapped(kept, [&](const Var& p) { return args[index_of(function->params, p)]; }));
                    }};
  });
}

Module remove_unused_outputs(const Module& module) {
  std::map<std::string, std::set<int64_t>> taken = fields_taken(module);
  return revise(module, [&](const std::string& name, const Function& function) -> std::optional<Revision> {
    const auto* type = function->result_type->as<TupleType>();
    const Ints kept(taken[name].begin(), taken[name].end());
    if (!type || contains(kept, -1) || kept.size() == type->fields.size()) return std::nullopt;
    const auto pick = [&](const auto& field, const auto& together) {
      const auto fields = mapped(kept, field);
      return fields.size() == 1 ? fields[0] : together(fields);
    };
    const Expr result = pick([&](int64_t i) { return make_tuple_item(function->sequence().result, i); },
                             [](const Exprs& fields) { return make_tuple(fields); });
    Builder builder;
    const Function shorter = Mutator(builder).mutate(make_function(
        function->params, make_seq(function->sequence().blocks, result),
        pick([&](int64_t i) { return type->fields[i]; }, tuple_type), function->pure, function->attrs, function->span));
    return Revision{shorter, [kept, count = type->fields.size()](Builder& b, const Expr& callee, const Exprs& args) {
                      const Expr call = b.emit(make_call(callee, args));
                      Exprs fields(count, make_tuple({}));
                      for (const int64_t i : kept)
                        fields[i] = kept.size() == 1 ? call : make_tuple_item(call, index_of(kept, i));
                      return make_tuple(std::move(fields));
                    }};
  });
}

Module expand_tuple_arguments(const Module& module) {
  return revise(module, [](const std::string&, const Function& function) -> std::optional<Revision> {
    Vars leaves;
    BindingBlock tuples;
    for (const Var& param : function->params) {
      if (param->type->is<TupleType>()) {
        tuples.bindings.push_back({param, rebuilt(param->name, param->type, leaves)});
      } else {
        leaves.push_back(param);
      }
    }
    if (tuples.bindings.empty()) return std::nullopt;
    const SeqNode& body = function->sequence();
    return Revision{with_params(*function, leaves, make_seq(concatenated({tuples}, body.blocks), body.result)),
                    [function](Builder&, const Expr& callee, const Exprs& args) {
                      Exprs flat;
                      for (size_t i = 0; i < args.size(); ++i) add_leaves(args[i], function->params[i]->type, flat);
                      return make_call(callee, std::move(flat));
                    }};
  });
}

Module update_param_types(const Module& module, FunctionRef<Type(const Var&)> type_of) {
  return resolve_globals(map_functions(module, [&](Builder& builder, const Function& function) {
    Mutator mutator(builder);
    Vars params = function->params;
    for (Var& param : params) {
      const Var before = param;
      if (const Type type = type_of(before))
        mutator.replace(before, param = make_var(before->name, type, false, before->span));
    }
    if (params == function->params) return function;
    return mutator.mutate(
        make_function(params, function->body, object_type(), function->pure, function->attrs, function->span));
  }));
}

}  // namespace relaxc
