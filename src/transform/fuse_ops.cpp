#include "analysis/aliases.h"
#include "analysis/uses.h"
#include "arith/analyzer.h"
#include "ir/mutator.h"
#include "support/containers.h"
#include "transform/cleanup.h"
#include "transform/fusion_groups.h"
#include "transform/kernel_binding.h"
#include "transform/passes.h"

namespace relaxc {
namespace {

constexpr size_t kMaxNameLength = 100;

bool have_same_shape(const Type& a, const Type& b) {
  const std::optional<PrimExprs> first = extents_of(a);
  const std::optional<PrimExprs> second = extents_of(b);
  return first && second && Analyzer().can_prove_equal(*first, *second);
}

/// Where errors in a group are reported.
Span span_of(const std::vector<Binding>& members) {
  const Span& first = members.front().span;
  const Span& last = members.back().span;
  if (!first || first.line != 0) return first.source == last.source ? first.through(last) : first;
  return Span::named(strf("{} and {} fused with it", first, counted(members.size() - 1, "other")));
}

class Fuser : public Mutator {
 public:
  Fuser(Builder& builder, const Function& function, bool uses_roles)
      : Mutator(builder), aliases_(function, builder.module()), uses_roles_(uses_roles) {}

 private:
  void visit(const BindingBlock& block) override {
    if (!block.is_dataflow) return Mutator::visit(block);
    const std::vector<size_t> roots = partition_for_fusion(graph_of(block));
    std::vector<std::vector<Binding>> groups(roots.size());
    for (size_t i = 0; i < roots.size(); ++i) groups[roots[i]].push_back(block.bindings[i]);
    BindingBlock fused{true, {}};
    for (const std::vector<Binding>& members : groups) {
      if (!members.empty()) fused.bindings.push_back(members.size() == 1 ? members[0] : outline(members));
    }
    Mutator::visit(fused);
  }

  std::vector<FusionNode> graph_of(const BindingBlock& block) {
    std::vector<FusionNode> nodes;
    std::unordered_map<Expr, size_t> positions;
    for (const Binding& binding : block.bindings) {
      FusionNode node{.is_output = !binding.var->is_dataflow};
      Exprs inputs;
      if (binding.cast || aliases_.touches_written(binding)) {
        node.pattern = OpPattern::kOpaque;
      } else if (const std::optional<BoundKernel> kernel = bind_kernel(builder().module(), binding.value)) {
        const int64_t pattern = kernel->func->attrs[attr::kOpPattern].as_int().value_or(-1);
        if (pattern >= 0 && pattern <= static_cast<int64_t>(OpPattern::kOutEWiseFusable))
          node.pattern = static_cast<OpPattern>(pattern);
        if (uses_roles_ && node.pattern != OpPattern::kOpaque) node.role = role(kernel->func);
        inputs = kernel->call.inputs;
        const auto is_constant = [&](const Expr& input) {
          return input->is<ConstantNode>() || (positions.contains(input) && nodes[positions.at(input)].is_constant);
        };
        node.is_constant = uses_roles_ && node.pattern <= OpPattern::kInjective &&
                           binding.var->type->is<TensorType>() && !inputs.empty() &&
                           std::ranges::all_of(inputs, is_constant);
      } else if (const auto* item = binding.value->as<TupleItemNode>(); item && positions.contains(item->tuple)) {
        // A projection is of use in a group only together with the kernel that made the tuple.
        const size_t maker = positions.at(item->tuple);
        const bool follows =
            nodes[maker].pattern <= OpPattern::kInjective && !block.bindings[maker].value->is<TupleItemNode>();
        if (follows) node.pattern = OpPattern::kInjective;
      }
      for_each_var_use(binding, [&](const Var& var) {
        const size_t* producer = find_in(positions, var);
        if (!producer) return;
        OpPattern pattern = node.pattern;
        if (pattern == OpPattern::kBroadcast || (uses_roles_ && pattern == OpPattern::kElemWise)) {
          pattern = have_same_shape(var->type, binding.var->type) ? OpPattern::kElemWise : OpPattern::kBroadcast;
        }
        nodes[*producer].edges.push_back({nodes.size(), pattern, index_of(inputs, Expr(var))});
      });
      positions[binding.var] = nodes.size();
      nodes.push_back(node);
    }
    return nodes;
  }

  KernelRole role(const PrimFunc& kernel) {
    const auto [entry, is_new] = roles_.try_emplace(kernel);
    return is_new ? entry->second = role_of(*kernel) : entry->second;
  }

  /// A binding of the last member's variable to a call of a new function that computes all of them.
  Binding outline(const std::vector<Binding>& members) {
    Exprs args;
    Vars params;
    std::unordered_map<Expr, Expr> inside;
    const auto pass_in = [&](const Expr& leaf) {
      if (!leaf->is<VarNode>() && !leaf->is<ConstantNode>()) return leaf;
      const auto [entry, is_new] = inside.try_emplace(leaf);
      if (!is_new) return entry->second;
      args.push_back(leaf);
      return entry->second =
                 params.emplace_back(make_var(leaf->is<VarNode>() ? leaf->to<VarNode>().name : "weight", leaf->type));
    };
    std::string name = "fused";
    BindingBlock block{true, {}};
    for (const Binding& member : members) {
      Expr value;
      if (const auto* item = member.value->as<TupleItemNode>()) {
        value = make_tuple_item(pass_in(item->tuple), item->index);
      } else {
        value = edit(member.value->to<CallNode>(), [&](CallNode& call) {
          if (name.size() < kMaxNameLength) name += "_" + call.args[0]->to<GlobalNode>().name;
          call.args[1] = make_tuple(mapped(call.args[1]->to<TupleNode>().fields, pass_in));
          if (call.args.size() > 2) call.args[2] = pass_in(call.args[2]);
        });
      }
      const Var var = make_var(member.var->name, member.var->type, &member != &members.back());
      inside[member.var] = var;
      block.bindings.push_back({var, value, {}, member.span});
    }

    const Var& result = members.back().var;
    const Span span = span_of(members);
    const auto function = [&] {
      return make_function(params, make_seq({block}, inside.at(result)), result->type, true,
                           {{std::string(attr::kPrimitive), 1}}, span);
    };
    for (const PrimVar& symbol : undefined_symbols(function())) {
      const Expr& value = args.emplace_back(symbol->dtype == kInt64 ? make_shape({symbol}) : make_prim_value(symbol));
      params.push_back(make_var(symbol->text + "_value", value->type));
    }
    const Expr callee = builder().add_function(name, with_fresh_definitions(function()));
    return {result, with_type(make_call(callee, std::move(args), {}, {}, span), result->type), {}, span};
  }

  Aliases aliases_;
  bool uses_roles_;
  std::unordered_map<PrimFunc, KernelRole> roles_;
};

Module fuse(const Module& module, bool uses_roles) {
  return map_functions(module, [&](Builder& builder, const Function& function) {
    return function->attrs.flag(attr::kPrimitive) ? function : Fuser(builder, function, uses_roles).mutate(function);
  });
}

}  // namespace

Module fuse_ops(const Module& module) { return fuse(module, false); }

Module fuse_for_locality(const Module& module) { return fuse(module, true); }

}  // namespace relaxc
