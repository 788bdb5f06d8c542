#include <deque>

#include "analysis/aliases.h"
#include "analysis/uses.h"
#include "ir/mutator.h"
#include "support/containers.h"
#include "transform/optional_passes.h"

namespace relaxc {
namespace {

using Edges = std::unordered_map<Var, Vars>;

/// Visits each of `nodes` once all that lead to it are visited. Ties go by the order of `nodes` and of `edges`.
Vars in_search_order(const Vars& nodes, Edges edges, Search search) {
  std::unordered_map<Var, int> waits_for;
  for (const auto& [from, targets] : edges) {
    for (const Var& target : targets) ++waits_for[target];
  }
  std::deque<Var> ready;
  std::ranges::copy_if(nodes, std::back_inserter(ready), [&](const Var& node) { return waits_for[node] == 0; });
  Vars order;
  while (!ready.empty()) {
    order.push_back(ready.front());
    ready.pop_front();
    Vars released;
    std::ranges::copy_if(edges[order.back()], std::back_inserter(released),
                         [&](const Var& next) { return --waits_for[next] == 0; });
    ready.insert(search == Search::kDepthFirst ? ready.begin() : ready.end(), released.begin(), released.end());
  }
  return order;
}

/// The variables of a function's outermost sequence, and last one that stands for its result, with what each needs.
struct Needs {
  Needs(const Function& function, const Module& module) : nodes(function->params) {
    for (const Var& param : nodes) define(param, param->type);
    const Aliases aliases(function, module);
    Var last_ordered;
    for (const BindingBlock& block : function->sequence().blocks) {
      for (const Binding& binding : block.bindings) {
        add(binding);
        if (!aliases.touches_written(binding)) continue;
        if (last_ordered) operands[binding.var].push_back(last_ordered);
        last_ordered = binding.var;
      }
    }
    add({make_var("result", object_type()), function->sequence().result});
  }

  void define(const Var& var, const Type& defining) {
    operands.try_emplace(var);
    for (const PrimVar& symbol : definable_symbols(defining)) definers.try_emplace(symbol, var);
  }

  void add(const Binding& binding) {
    Vars needed;
    const auto need = [&](const Var& var) {
      if (operands.contains(var) && !contains(needed, var)) needed.push_back(var);
    };
    for_each_use(binding, {need, [&](const PrimVar& symbol) {
                             if (definers.contains(symbol)) need(definers[symbol]);
                           }});
    operands[nodes.emplace_back(binding.var)] = std::move(needed);
    define(binding.var, binding.cast);
  }

  Vars nodes;
  Edges operands;
  std::unordered_map<PrimVar, Var> definers;
};

Vars sorted(Needs needs, Search search, Direction direction) {
  if (direction == Direction::kFromInputs) {
    Edges users;
    for (const Var& node : needs.nodes) {
      for (const Var& operand : needs.operands[node]) users[operand].push_back(node);
    }
    return in_search_order(needs.nodes, std::move(users), search);
  }
  std::ranges::reverse(needs.nodes);
  for (auto& [node, operands] : needs.operands) std::ranges::reverse(operands);
  Vars order = in_search_order(needs.nodes, std::move(needs.operands), search);
  std::ranges::reverse(order);
  return order;
}

}  // namespace

Module topological_sort(const Module& module, Search search, Direction direction) {
  return map_functions(module, [&](Builder&, const Function& function) {
    std::unordered_map<Var, size_t> positions;
    for (const Var& var : sorted({function, module}, search, direction)) positions.emplace(var, positions.size());
    return edit(*function, [&](FunctionNode& result) {
      result.body = edit(function->sequence(), [&](SeqNode& sequence) {
        for (BindingBlock& block : sequence.blocks) {
          if (block.is_dataflow)
            std::ranges::sort(block.bindings, {}, [&](const Binding& binding) { return positions[binding.var]; });
        }
      });
    });
  });
}

}  // namespace relaxc
