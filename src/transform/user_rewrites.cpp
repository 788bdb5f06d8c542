#include "transform/user_rewrites.h"

#include "analysis/effects.h"
#include "analysis/uses.h"
#include "ir/mutator.h"
#include "ir/traverse.h"
#include "support/containers.h"
#include "transform/cleanup.h"
#include "transform/passes.h"

namespace relaxc {
namespace {

Function tidied(const Function& function) {
  Module module;
  module.functions["f"] = function;
  module = canonicalize_bindings(eliminate_common_subexprs(canonicalize_bindings(module)));
  return remove_dead_bindings(module.find("f")->as<FunctionNode>(), [](const Binding&) { return false; });
}

class MatchRewriter : public Mutator {
 public:
  MatchRewriter(Builder& builder, const Function& function, const GraphPattern& pattern, MatchRule rule)
      : Mutator(builder), uses_(count_uses(function)), aliases_(function, {}), pattern_(pattern), rule_(rule) {}

  bool has_changed = false;

 private:
  Expr rewrite(const Binding& binding, const Expr& value) override {
    if (value->is<VarNode>()) return value;
    const Expr replacement =
        Captures::find(Graph(builder(), uses_, aliases_, binding.var), pattern_, value, [&](const Captures& captures) {
          const Expr given = rule_(captures);
          return given == value ? Expr() : given;
        });
    has_changed |= static_cast<bool>(replacement);
    return replacement ? replacement : value;
  }

  std::unordered_map<Var, int> uses_;
  Aliases aliases_;
  const GraphPattern& pattern_;
  MatchRule rule_;
};

/// `bindings` with new values, and with what those need moved before them. Missing if that is not possible.
std::optional<std::vector<Binding>> with_values(std::vector<Binding> bindings, const VarValues& values) {
  enum class Mark : uint8_t { kWaiting, kOpen, kDone };
  std::unordered_map<Var, size_t> positions;
  for (size_t i = 0; i < bindings.size(); ++i) {
    positions[bindings[i].var] = i;
    if (const Expr* value = find_in(values, bindings[i].var)) bindings[i].value = *value;
  }
  std::vector<Mark> marks(bindings.size(), Mark::kWaiting);
  std::vector<Binding> sorted;
  bool is_possible = true;
  const auto place = [&](const auto& self, size_t i, bool is_early) -> void {
    if (marks[i] == Mark::kDone) return;
    is_possible &= marks[i] == Mark::kWaiting && !(is_early && effect_of(bindings[i].value) == Effect::kImpure);
    if (!is_possible) return;
    marks[i] = Mark::kOpen;
    for_each_var_use(bindings[i], [&](const Var& var) {
      const bool is_recursion = var == bindings[i].var && bindings[i].value->is<FunctionNode>();
      if (const size_t* needed = find_in(positions, var); needed && !is_recursion) self(self, *needed, true);
    });
    marks[i] = Mark::kDone;
    sorted.push_back(bindings[i]);
  };
  for (size_t i = 0; i < bindings.size(); ++i) place(place, i, false);
  return is_possible ? std::optional(sorted) : std::nullopt;
}

/// Changes the first block for which `change` gives other bindings.
class BlockRewriter : public Mutator {
 public:
  using Change = FunctionRef<std::optional<std::vector<Binding>>(const BindingBlock&)>;

  static Function apply(const Function& function, Change change) {
    Builder builder;
    BlockRewriter rewriter(builder, change);
    const Function result = rewriter.mutate(function);
    return rewriter.has_changed_ ? tidied(result) : Function();
  }

 private:
  BlockRewriter(Builder& builder, Change change) : Mutator(builder), change_(change) {}

  void visit(const BindingBlock& block) override {
    const std::optional<std::vector<Binding>> changed = has_changed_ ? std::nullopt : change_(block);
    has_changed_ |= changed.has_value();
    Mutator::visit(changed ? BindingBlock{block.is_dataflow, *changed} : block);
  }

  Change change_;
  bool has_changed_ = false;
};

class BlockMatcher {
 public:
  BlockMatcher(const PatternGraph& graph, const BindingBlock& block) : graph_(graph), values_(block) {
    VarSet seen;
    for (const Binding& binding : block.bindings) {
      for_each_var_use(binding.value, [&](const Var& used) {
        if (seen.insert(used).second) vars_.push_back(used);
        if (!contains(users_[used], binding.var)) users_[used].push_back(binding.var);
        operands_[binding.var].push_back(used);
      });
      if (seen.insert(binding.var).second) vars_.push_back(binding.var);
    }
  }

  bool extend(Vars& chosen, FunctionRef<bool(const Vars&)> accept) {
    const size_t node = chosen.size();
    if (node == graph_.nodes.size()) return accept(chosen);
    for (const Var& var : candidates(chosen)) {
      if (contains(chosen, var)) continue;
      chosen.push_back(var);
      const auto holds = [&](const PatternGraph::Use& use) {
        return std::max(use.used, use.user) != node || is_used(chosen[use.used], chosen[use.user], use);
      };
      if (std::ranges::all_of(graph_.uses, holds) &&
          Captures::find(values_, graph_.nodes[node], var, [&](const Captures&) { return var; }) &&
          extend(chosen, accept)) {
        return true;
      }
      chosen.pop_back();
    }
    return false;
  }

 private:
  Vars candidates(const Vars& chosen) {
    for (const PatternGraph::Use& use : graph_.uses) {
      if (use.user == chosen.size() && use.used < chosen.size()) return users_[chosen[use.used]];
      if (use.used == chosen.size() && use.user < chosen.size()) return operands_[chosen[use.user]];
    }
    return vars_;
  }

  bool is_used(const Var& used, const Var& user, const PatternGraph::Use& how) {
    if (!contains(users_[used], user) || (how.is_only_user && users_[used].size() > 1)) return false;
    if (!how.position) return true;
    const Expr value = values_.definition(user);
    const auto* call = value->as<CallNode>();
    if (!call) return false;
    const bool is_packed = call->is_op("call_tir") || call->is_op("call_dps_packed");
    const Exprs& args =
        is_packed && call->args[1]->is<TupleNode>() ? call->args[1]->to<TupleNode>().fields : call->args;
    return *how.position < std::ssize(args) && args[*how.position] == used;
  }

  const PatternGraph& graph_;
  KnownValues values_;
  Vars vars_;
  std::unordered_map<Var, Vars> users_;
  std::unordered_map<Var, Vars> operands_;
};

}  // namespace

KnownValues::KnownValues(const BindingBlock& block) {
  for (const Binding& binding : block.bindings) {
    if (!binding.cast && effect_of(binding.value) != Effect::kImpure) values_[binding.var] = binding.value;
  }
}

Expr KnownValues::definition(const Expr& expr) const {
  Expr found = expr;
  for (size_t steps = 0; found->is<VarNode>() && steps < values_.size(); ++steps) {
    const Expr* next = find_in(values_, Var(found->as<VarNode>()));
    if (!next) break;
    found = *next;
  }
  return found;
}

Function rewrite_matches(const Function& function, const GraphPattern& pattern, MatchRule rule) {
  Builder builder;
  MatchRewriter rewriter(builder, function, pattern, rule);
  const Function result = rewriter.mutate(function);
  return rewriter.has_changed ? tidied(result) : Function();
}

Function rewrite_joint_matches(const Function& function, const std::vector<GraphPattern>& patterns, MatchRule rule) {
  return BlockRewriter::apply(function, [&](const BindingBlock& block) {
    std::optional<std::vector<Binding>> result;
    const Exprs vars = mapped(block.bindings, [](const Binding& binding) { return Expr(binding.var); });
    Captures::find_among(KnownValues(block), patterns, vars, [&](const Captures& captures) -> Expr {
      const Expr tuple = rule(captures);
      VarValues values;
      for (int64_t i = 0; tuple && i < std::ssize(patterns); ++i)
        values[captures[patterns[i]]->as<VarNode>()] = make_tuple_item(tuple, i);
      if (tuple) result = with_values(block.bindings, values);
      return result ? tuple : Expr();
    });
    return result;
  });
}

bool match_block(const PatternGraph& graph, const BindingBlock& block, FunctionRef<bool(const Vars&)> accept) {
  Vars chosen;
  return !graph.nodes.empty() && BlockMatcher(graph, block).extend(chosen, accept);
}

Function rewrite_block(const Function& function, const PatternGraph& graph,
                       FunctionRef<VarValues(const Vars&, const BindingBlock&)> rule) {
  return BlockRewriter::apply(function, [&](const BindingBlock& block) {
    std::optional<std::vector<Binding>> result;
    const auto attempt = [&](const Vars& chosen) {
      VarValues values = rule(chosen, block);
      std::erase_if(values, [](const auto& entry) { return entry.first == entry.second; });
      if (!values.empty()) result = with_values(block.bindings, values);
      return result.has_value();
    };
    if (block.is_dataflow) match_block(graph, block, attempt);
    return result;
  });
}

}  // namespace relaxc
