#include "transform/cleanup.h"

#include <algorithm>

#include "analysis/effects.h"
#include "analysis/hidden_effects.h"
#include "analysis/uses.h"
#include "ir/mutator.h"
#include "ir/traverse.h"
#include "support/containers.h"

namespace relaxc {
namespace {

class DeadBindingRemover {
 public:
  explicit DeadBindingRemover(FunctionRef<bool(const Binding&)> is_kept) : is_kept_(is_kept) {}

  Function prune(const FunctionNode& function) {
    return edit(function, [&](FunctionNode& f) { f.body = prune(function.sequence(), function.params); });
  }

 private:
  Expr prune(const SeqNode& sequence, const Vars& params) {
    // Forwards, to learn which cast is the first to mention each symbol.
    PrimExprs own;
    const auto define = [&](const Type& type, const Var& var) {
      for (const PrimVar& symbol : definable_symbols(type)) {
        if (definers_.try_emplace(symbol, var).second) own.push_back(symbol);
      }
    };
    for (const Var& param : params) define(param->type, param);
    std::vector<BindingBlock> blocks = sequence.blocks;
    for (BindingBlock& block : blocks) {
      for (Binding& binding : block.bindings) {
        binding.value = prune_inside(binding.value);
        define(binding.cast, binding.var);
      }
    }

    VarSet live;
    const auto on_var = [&](const Var& var) { live.insert(var); };
    const auto on_symbol = [&](const PrimVar& symbol) {
      if (const Var* definer = find_in(definers_, symbol)) live.insert(*definer);
    };
    for_each_use(sequence.result, {on_var, on_symbol});
    for (BindingBlock& block : reversed(blocks)) {
      for (Binding& binding : reversed(block.bindings)) {
        if (live.contains(binding.var) || effect_of(binding.value) == Effect::kImpure || is_kept_(binding)) {
          for_each_use(binding, {on_var, on_symbol});
        } else {
          binding.var = nullptr;
        }
      }
    }
    for (const PrimVar& symbol : own) definers_.erase(symbol);
    return edit(sequence, [&](SeqNode& result) { result.blocks = compacted(std::move(blocks)); });
  }

  Expr prune_inside(const Expr& value) {
    if (const auto* function = value->as<FunctionNode>()) return prune(*function);
    if (!value->is<IfNode>()) return value;
    return edit(value->to<IfNode>(), [&](IfNode& branch) {
      branch.then_branch = prune(branch.then_branch->to<SeqNode>(), {});
      branch.else_branch = prune(branch.else_branch->to<SeqNode>(), {});
    });
  }

  static std::vector<BindingBlock> compacted(std::vector<BindingBlock> blocks) {
    std::vector<BindingBlock> result;
    for (BindingBlock& block : blocks) {
      std::erase_if(block.bindings, [](const Binding& binding) { return !binding.var; });
      if (block.bindings.empty()) continue;
      if (result.empty() || result.back().is_dataflow != block.is_dataflow) result.push_back({block.is_dataflow, {}});
      append(result.back().bindings, block.bindings);
    }
    return result;
  }

  FunctionRef<bool(const Binding&)> is_kept_;
  std::unordered_map<PrimVar, Var> definers_;
};

class ScopeSettler : public Mutator {
 public:
  ScopeSettler(Builder& builder, const Function& function) : Mutator(builder) {
    walk(function, [&](const Expr& expr) {
      const auto* sequence = expr->as<SeqNode>();
      if (!sequence) return;
      const auto mark_outer = [&](const Var& var) { outer_.insert(var); };
      for (const BindingBlock& block : sequence->blocks) {
        VarSet own;
        for (const Binding& binding : block.bindings) {
          // A variable that a local function captures or a type mentions counts as used outside.
          for_each_var_use(binding.var->type, mark_outer);
          // Branches are sequences of their own, which the walk comes to.
          Binding outside = binding;
          if (const auto* branch = binding.value->as<IfNode>()) outside.value = branch->condition;
          for_each_var_use(outside, [&](const Var& var) {
            if (!own.contains(var) || binding.value->is<FunctionNode>()) mark_outer(var);
          });
          if (block.is_dataflow) own.insert(binding.var);
        }
      }
      for_each_var_use(sequence->result, mark_outer);
    });
  }

 private:
  void visit(const Binding& binding) override {
    const Var& var = binding.var;
    const bool is_dataflow = builder().in_dataflow() && !outer_.contains(var);
    if (is_dataflow == var->is_dataflow) return Mutator::visit(binding);
    Binding changed = binding;
    changed.var = make_var(var->name, mutate(var->type), is_dataflow, var->span);
    replace(var, changed.var);
    changed.value = mutate(binding.value);
    changed.cast = mutate(binding.cast);
    builder().append(std::move(changed));
  }

  VarSet outer_;
};

}  // namespace

Function remove_dead_bindings(const Function& function, FunctionRef<bool(const Binding&)> is_kept) {
  return DeadBindingRemover(is_kept).prune(*function);
}

Function remove_dead_bindings(const Function& function) {
  return remove_dead_bindings(function, [](const Binding& binding) { return may_hide_effect(binding); });
}

Function settle_dataflow_scopes(const Function& function) {
  Builder builder;
  return ScopeSettler(builder, function).mutate(function);
}

Function with_fresh_definitions(const Function& function) {
  Builder builder;
  Mutator copier(builder);
  copier.refresh_definitions();
  return copier.mutate(function);
}

Module remove_if_unused(Module module, const std::vector<std::string>& candidates) {
  std::unordered_set<std::string> removable;
  for (const std::string& name : candidates) {
    if (!is_public(module.find(name))) removable.insert(name);
  }
  std::vector<std::string> roots = module.names();
  std::erase_if(roots, [&](const std::string& name) { return removable.contains(name); });
  const std::unordered_set<std::string> reached = reachable_functions(module, roots);
  std::erase_if(module.functions,
                [&](const auto& entry) { return removable.contains(entry.first) && !reached.contains(entry.first); });
  return module;
}

PrimExprs undefined_symbols(const Function& function) {
  PrimExprs defined;
  for (const Var& param : function->params) append(defined, definable_symbols(param->type));
  for_each_binding(function, [&](const Binding& binding) { append(defined, definable_symbols(binding.cast)); });
  PrimExprs symbols = mentioned_symbols(function);
  std::erase_if(symbols, [&](const PrimVar& symbol) { return contains(defined, symbol); });
  return symbols;
}

}  // namespace relaxc
