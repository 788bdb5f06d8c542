#include "analysis/aliases.h"
#include "analysis/uses.h"
#include "arith/analyzer.h"
#include "ir/mutator.h"
#include "ops/registry.h"
#include "support/containers.h"
#include "transform/cleanup.h"
#include "transform/graph_rewriter.h"
#include "transform/optional_passes.h"
#include "transform/passes.h"

namespace relaxc {
namespace {

/// `product = x @ weight`, and perhaps `biased = product + bias`.
struct Branch {
  Var product;
  Expr weight;
  int64_t columns;
  Var biased;
  Expr bias;
};

struct Group {
  /// The first product, where the merged one goes.
  Call call;
  size_t position;
  std::vector<Branch> branches;
};

class Combiner : public Mutator {
 public:
  Combiner(Builder& builder, const Function& function, ProductsFilter is_wanted)
      : Mutator(builder), aliases_(function, builder.module()), uses_(count_uses(function)), is_wanted_(is_wanted) {}

 private:
  void visit(const BindingBlock& block) override {
    if (block.is_dataflow) find_groups(block);
    Mutator::visit(block);
  }

  void find_groups(const BindingBlock& block) {
    std::unordered_map<Expr, size_t> positions;
    const auto is_ready = [&](const Expr& leaf, const Group& group) {
      return !positions.contains(leaf) || positions[leaf] < group.position;
    };
    std::unordered_map<Expr, std::vector<Group>> by_input;
    std::unordered_map<Expr, const Binding*> added_to;
    for (const Binding& binding : block.bindings) {
      const size_t position = positions.size();
      positions[binding.var] = position;
      if (binding.cast || aliases_.touches_written(binding)) continue;
      if (const CallNode* sum = as_op_call(binding.value, "add"))
        added_to[sum->args[0]] = added_to[sum->args[1]] = &binding;
      const CallNode* call = as_op_call(binding.value, "matmul");
      const int64_t columns = call && as_known_tensor(call) ? last_extent(call->args[1], 2) : 0;
      if (columns == 0) continue;
      std::vector<Group>& groups = by_input[call->args[0]];
      auto group = std::ranges::find_if(
          groups, [&](const Group& g) { return is_ready(call->args[1], g) && are_alike(*g.call, *call); });
      if (group == groups.end()) group = groups.insert(group, {call, position, {}});
      group->branches.push_back({binding.var, call->args[1], columns});
    }
    for (auto& [input, groups] : by_input) {
      for (Group& group : groups) {
        for (Branch& branch : group.branches) {
          const Binding* const* sum = uses_[branch.product] == 1 ? find_in(added_to, branch.product) : nullptr;
          const Exprs args = sum ? (*sum)->value->to<CallNode>().args : Exprs();
          const Expr bias = sum ? args[args[0] == branch.product ? 1 : 0] : Expr();
          if (!bias || !is_ready(bias, group) || last_extent(bias, 1) != branch.columns) continue;
          branch.biased = (*sum)->var;
          branch.bias = bias;
        }
        const auto all = [&](Expr Branch::* field) {
          return mapped(group.branches, [&](const Branch& b) { return b.*field; });
        };
        Exprs biases = all(&Branch::bias);
        if (contains(biases, Expr())) biases.clear();
        if (group.branches.size() > 1 && is_wanted_(input, all(&Branch::weight), biases))
          groups_[group.branches[0].product] = group;
      }
    }
  }

  /// 0 unless `expr` has that rank and a constant last extent.
  static int64_t last_extent(const Expr& expr, int rank) {
    const PrimExprs shape = as_known_tensor(expr) ? extents_of(expr->type).value_or(PrimExprs()) : PrimExprs();
    return std::ssize(shape) == rank ? shape.back().as_int().value_or(0) : 0;
  }

  static bool are_alike(const CallNode& a, const CallNode& b) {
    const auto rows = [](const CallNode& call) {
      return extents_of(call.args[1]->type).value_or(PrimExprs{0}).front();
    };
    return structural_equal(a.attrs, b.attrs) && Analyzer().can_prove_equal(rows(a), rows(b)) &&
           a.args[1]->type->to<TensorType>().dtype == b.args[1]->type->to<TensorType>().dtype;
  }

  Expr rewrite(const Binding& binding, const Expr& value) override {
    if (const Group* group = find_in(groups_, binding.var)) combine(*group, value->to<CallNode>());
    const Expr* part = find_in(parts_, binding.var);
    return part ? *part : value;
  }

  void combine(const Group& group, const CallNode& first) {
    const auto joined = [&](Expr Branch::* field, int axis) {
      return call_op("concat", {make_tuple(mapped(group.branches, [&](const Branch& b) { return mutate(b.*field); }))},
                     {{"axis", axis}});
    };
    const bool has_biases = std::ranges::all_of(group.branches, [](const Branch& branch) { return bool(branch.bias); });
    Expr all = call_op("matmul", {first.args[0], joined(&Branch::weight, 1)}, first.attrs);
    if (has_biases) all = call_op("add", {all, joined(&Branch::bias, 0)});
    Ints ends;
    for (const Branch& branch : group.branches) ends.push_back((ends.empty() ? 0 : ends.back()) + branch.columns);
    ends.pop_back();
    const int axis = group.call->type->to<TensorType>().rank - 1;
    const Var parts = builder().emit(call_op("split", {all}, {{"indices_or_sections", ends}, {"axis", axis}}));
    for (int64_t i = 0; i < std::ssize(group.branches); ++i) {
      parts_[has_biases ? group.branches[i].biased : group.branches[i].product] = make_tuple_item(parts, i);
    }
  }

  Aliases aliases_;
  std::unordered_map<Var, int> uses_;
  ProductsFilter is_wanted_;
  /// By their first product.
  std::unordered_map<Var, Group> groups_;
  std::unordered_map<Var, Expr> parts_;
};

}  // namespace

Module combine_chosen_matmuls(const Module& module, ProductsFilter is_wanted) {
  return map_functions(module, [&](Builder& builder, const Function& f) {
    return remove_dead_bindings(Combiner(builder, f, is_wanted).mutate(f));
  });
}

Module combine_parallel_matmuls(const Module& module) {
  return combine_chosen_matmuls(module, [](const Expr&, const Exprs&, const Exprs&) { return true; });
}

}  // namespace relaxc
