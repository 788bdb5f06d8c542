// Each arena is one `alloc_storage`. A sequence needs a further arena only where a tensor's size depends on a symbol
// that a cast defined after the previous arena was allocated. Each distinct *view* of an arena is made once, so layers
// that repeat cost only their calls.

#include <unordered_set>

#include "analysis/aliases.h"
#include "analysis/uses.h"
#include "arith/analyzer.h"
#include "arith/build.h"
#include "ir/equal.h"
#include "ir/mutator.h"
#include "ops/registry.h"
#include "support/containers.h"
#include "transform/arena.h"
#include "transform/kernel_binding.h"
#include "transform/passes.h"

namespace relaxc {
namespace {

class Planner : public Mutator {
 public:
  Planner(Builder& builder, const Function& function) : Mutator(builder), aliases_(function, builder.module()) {}

 private:
  struct Home {
    size_t arena;
    size_t tenant;
  };

  struct Storage {
    Arena arena;
    PrimExprs offsets;
    Var var;
  };

  /// Those of one block: its tensors in arenas, their reshapes, and tuples of those.
  struct Views {
    std::unordered_map<Expr, Var, StructuralHash, StructuralEqual> by_value;
    std::unordered_set<Var> vars;
  };

  void visit(const BindingBlock& block) override {
    plan(block.bindings);
    Views outer = std::exchange(views_, {});
    Mutator::visit(block);
    views_ = std::move(outer);
  }

  void plan(const std::vector<Binding>& bindings) {
    std::unordered_map<Var, size_t> last_use;
    for (size_t i = 0; i < bindings.size(); ++i) {
      last_use[aliases_.representative(bindings[i].var)] = i;
      for_each_var_use(bindings[i], [&](const Var& var) { last_use[aliases_.representative(var)] = i; });
    }
    Analyzer analyzer;
    std::vector<std::vector<Home>> dying(bindings.size());
    std::optional<size_t> current;
    PrimVarSet too_new;
    for (size_t i = 0; i < bindings.size(); ++i) {
      const Binding& binding = bindings[i];
      for (const PrimVar& symbol : definable_symbols(binding.cast)) {
        if (!builder().is_defined(symbol) && seen_.insert(symbol).second) too_new.insert(symbol);
      }
      const bool stays_inside = !binding.cast && !aliases_.may_escape(binding.var);
      const std::optional<BoundKernel> kernel =
          stays_inside ? bind_kernel(builder().module(), binding.value) : std::nullopt;
      for (const Ref<TensorType>& output : kernel ? kernel->call.outputs : std::vector<Ref<TensorType>>()) {
        const PrimExprs shape = extents_of(output).value_or(PrimExprs());
        for (const PrimExpr& extent : shape) {
          if (extent.is_var()) analyzer.assume_extents({extent});
        }
        const PrimExpr size =
            analyzer.simplify(ceildiv(product(shape) * output->dtype.size(), Bytes::kAlignment) * Bytes::kAlignment);
        if (!current || storages_[*current].arena.is_crowded() ||
            any_node(size, [&](const PrimExpr& e) { return too_new.contains(e); })) {
          current = storages_.size();
          storages_.emplace_back();
          too_new.clear();
        }
        const Home home{*current, storages_[*current].arena.take(size, analyzer)};
        homes_[binding.var].push_back(home);
        dying[last_use.at(aliases_.representative(binding.var))].push_back(home);
      }
      for (const Home& home : dying[i]) storages_[home.arena].arena.release(home.tenant);
    }
    for (const Binding& binding : bindings) {
      for (const PrimVar& symbol : definable_symbols(binding.cast)) seen_.erase(symbol);
    }
  }

  Expr place(const Home& home, const TensorType& type) {
    Storage& storage = storages_[home.arena];
    const Expr device = make_prim_value(0);
    if (!storage.var) {
      storage.offsets = storage.arena.offsets();
      storage.var = builder().emit(call_op("memory.alloc_storage", {make_shape({storage.offsets.back()}), device,
                                                                    make_string("global"), make_dtype(kUInt8)}),
                                   "arena");
    }
    return call_op("memory.alloc_tensor",
                   {storage.var, make_prim_value(storage.offsets[home.tenant]),
                    make_shape(extents_of(&type).value_or(PrimExprs())), make_dtype(type.dtype), device});
  }

  Var view(const Expr& value, const std::string& name) {
    Var& var = views_.by_value[value];
    if (!var) views_.vars.insert(var = builder().emit(value, name));
    return var;
  }

  void rebind_rearrangement(const Binding& binding) {
    const Expr value = mutate(binding.value);
    bool is_view = structural_equal(value->type, binding.var->type);
    for_each_var_use(value, [&](const Var& var) { is_view &= views_.vars.contains(var); });
    if (is_view) return replace(binding.var, view(value, binding.var->name));
    rebind(binding, value);
  }

  void visit(const Binding& binding) override {
    const auto* called = binding.value->as<CallNode>();
    if (!binding.cast && !aliases_.may_escape(binding.var) &&
        (binding.value->is<TupleItemNode>() || (called && called->is_op("reshape"))))
      return rebind_rearrangement(binding);
    const std::vector<Home>* homes = find_in(homes_, binding.var);
    const std::optional<KernelCall> call = homes ? as_kernel_call(mutate(binding.value)) : std::nullopt;
    if (!homes || !call) return Mutator::visit(binding);
    Exprs outputs;
    for (const Ref<TensorType>& type : call->outputs) {
      const Expr tensor = with_type(builder().normalize(place((*homes)[outputs.size()], *type)), type);
      outputs.emplace_back(view(tensor, binding.var->name));
    }
    Exprs args = concatenated(call->inputs, outputs);
    const auto* kernel = builder().module().resolve<PrimFuncNode>(call->callee);
    for (const PrimExpr& scalar :
         call->trailing_scalars ? extents_of(call->trailing_scalars->type).value_or(PrimExprs()) : PrimExprs()) {
      args.push_back(make_prim_value(cast(kernel->params[args.size()].var->dtype, scalar)));
    }
    builder().emit(make_call(call->callee, std::move(args), {}, {}, binding.value->span), "_");
    replace(binding.var, call->returns_tuple ? Expr(view(make_tuple(outputs), binding.var->name)) : outputs[0]);
  }

  Aliases aliases_;
  std::vector<Storage> storages_;
  Views views_;
  std::unordered_map<Var, std::vector<Home>> homes_;
  /// Symbols that casts in the sequence being planned have defined.
  PrimVarSet seen_;
};

}  // namespace

Module plan_memory(const Module& module) {
  // Kernels that write to memory they are handed are impure calls, which neither dataflow nor purity would allow.
  return map_functions(remove_purity_checking(to_non_dataflow(module)),
                       [](Builder& builder, const Function& f) { return Planner(builder, f).mutate(f); });
}

}  // namespace relaxc
