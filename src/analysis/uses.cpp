#include "analysis/uses.h"

#include "ir/traverse.h"
#include "support/containers.h"

namespace relaxc {
namespace {

void visit_symbols(const PrimExpr& expr, const UseVisitor& visitor) {
  walk(expr, [&](const PrimExpr& node) {
    if (node.is_var()) visitor.on_symbol(node);
  });
}

void visit_attr(const AttrValue& value, const UseVisitor& visitor) {
  if (const auto* expr = value.as<PrimExpr>()) visit_symbols(*expr, visitor);
  if (const auto* list = value.as<AttrList>()) {
    for (const AttrValue& item : *list) visit_attr(item, visitor);
  }
  if (const auto* map = value.as<Ref<IndexMap>>()) {
    const auto unless_input = [&](const PrimVar& symbol) {
      if (!contains((*map)->inputs, symbol)) visitor.on_symbol(symbol);
    };
    for (const PrimExpr& output : (*map)->outputs) visit_symbols(output, {visitor.on_var, unless_input});
  }
}

}  // namespace

void for_each_use(const Type& type, const UseVisitor& visitor) {
  if (!type) return;
  if (const auto* tuple = type->as<TupleType>()) {
    for (const Type& field : tuple->fields) for_each_use(field, visitor);
    return;
  }
  if (const auto* tensor = type->as<TensorType>(); tensor && tensor->shape_var) visitor.on_var(tensor->shape_var);
  for_each_extent(type, [&](const PrimExpr& extent) { visit_symbols(extent, visitor); });
}

void for_each_use(const Binding& binding, const UseVisitor& visitor) {
  for_each_use(binding.value, visitor);
  for_each_use(binding.cast ? binding.cast : binding.var->type, visitor);
}

void for_each_use(const Expr& expr, const UseVisitor& visitor) {
  if (const auto* var = expr->as<VarNode>()) return visitor.on_var(var);
  if (const auto* sequence = expr->as<SeqNode>()) {
    for (const BindingBlock& block : sequence->blocks) {
      for (const Binding& binding : block.bindings) for_each_use(binding, visitor);
    }
    return for_each_use(sequence->result, visitor);
  }
  if (expr->is<ShapeNode>() || expr->is<PrimValueNode>()) return for_each_use(expr->type, visitor);
  if (const auto* function = expr->as<FunctionNode>()) {
    for (const Var& param : function->params) for_each_use(param->type, visitor);
    for_each_use(function->result_type, visitor);
  }
  for_each_child(expr, [&](const Expr& child) { for_each_use(child, visitor); });
  if (const auto* call = expr->as<CallNode>()) {
    for (const Type& type : call->type_args) for_each_use(type, visitor);
    for (const auto& [name, value] : call->attrs) visit_attr(value, visitor);
  }
}

Vars bound_vars(const Expr& expr) {
  Vars vars;
  const auto collect = [&](const auto& self, const Expr& node) -> void {
    if (const auto* function = node->as<FunctionNode>()) append(vars, function->params);
    const auto* sequence = node->as<SeqNode>();
    if (!sequence) return for_each_child(node, [&](const Expr& child) { self(self, child); });
    for (const BindingBlock& block : sequence->blocks) {
      for (const Binding& binding : block.bindings) {
        self(self, binding.value);
        vars.push_back(binding.var);
      }
    }
    self(self, sequence->result);
  };
  collect(collect, expr);
  return vars;
}

Vars free_vars(const Expr& expr) {
  const Vars bound = bound_vars(expr);
  VarSet seen(bound.begin(), bound.end());
  Vars result;
  for_each_var_use(expr, [&](const Var& var) {
    if (seen.insert(var).second) result.push_back(var);
  });
  return result;
}

PrimExprs mentioned_symbols(const Expr& expr) {
  PrimVarSet seen;
  PrimExprs result;
  const auto on_symbol = [&](const PrimVar& symbol) {
    if (seen.insert(symbol).second) result.push_back(symbol);
  };
  for_each_use(expr, {[](const Var&) {}, on_symbol});
  return result;
}

std::unordered_map<Var, int> count_uses(const Expr& expr) {
  std::unordered_map<Var, int> counts;
  for_each_var_use(expr, [&](const Var& var) { ++counts[var]; });
  return counts;
}

bool names_kernel(const Module& module, const ExternFuncNode& callee) {
  const Expr function = module.find(callee.symbol);
  return function && function->is<PrimFuncNode>() && is_public(function);
}

std::vector<std::string> referenced_globals(const Expr& expr) {
  std::unordered_set<std::string_view> seen;
  std::vector<std::string> names;
  walk(expr, [&](const Expr& node) {
    const auto* global = node->as<GlobalNode>();
    if (global && seen.insert(global->name).second) names.push_back(global->name);
  });
  return names;
}

std::unordered_set<std::string> reachable_functions(const Module& module, const std::vector<std::string>& roots) {
  std::unordered_set<std::string> reached;
  for (std::vector<std::string> waiting = roots; !waiting.empty();) {
    const Expr function = module.find(waiting.back());
    waiting.pop_back();
    if (!function) continue;
    for (const std::string& name : referenced_globals(function)) {
      if (reached.insert(name).second) waiting.push_back(name);
    }
  }
  return reached;
}

std::vector<std::vector<std::string>> recursive_groups(const Module& module) {
  std::map<std::string, std::unordered_set<std::string>> reached;
  for (const std::string& name : module.names()) reached[name] = reachable_functions(module, {name});
  std::vector<std::vector<std::string>> groups;
  for (const auto& [name, callees] : reached) {
    std::vector<std::string> group;
    for (const auto& [other, their_callees] : reached) {
      if (callees.contains(other) && their_callees.contains(name)) group.push_back(other);
    }
    if (!group.empty() && group.front() == name) groups.push_back(std::move(group));
  }
  return groups;
}

}  // namespace relaxc
