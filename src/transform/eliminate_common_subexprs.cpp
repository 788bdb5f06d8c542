#include "analysis/aliases.h"
#include "analysis/effects.h"
#include "analysis/hidden_effects.h"
#include "ir/mutator.h"
#include "transform/passes.h"

namespace relaxc {
namespace {

class Eliminator : public Mutator {
 public:
  Eliminator(Builder& builder, const Function& function, FunctionRef<bool(const Binding&)> is_kept)
      : Mutator(builder), aliases_(function, builder.module()), is_kept_(is_kept) {}

 private:
  void visit(const Binding& binding) override {
    const bool is_computation = binding.value->is<CallNode>() || binding.value->is<TupleItemNode>();
    if (binding.cast || !is_computation || effect_of(binding.value) != Effect::kPure || is_kept_(binding) ||
        aliases_.touches_written(binding)) {
      return Mutator::visit(binding);
    }
    const Expr value = mutate(binding.value);
    Var& first = first_[value];
    if (!first || !builder().value_of(first) || !structural_equal(first->type, mutate(binding.var->type))) {
      first = rebind(binding, value);
    } else if (first->is_dataflow && !binding.var->is_dataflow) {
      rebind(binding, first);
    } else {
      replace(binding.var, first);
    }
  }

  Aliases aliases_;
  FunctionRef<bool(const Binding&)> is_kept_;
  /// The variable that holds each value; it may have gone out of scope.
  std::unordered_map<Expr, Var, StructuralHash, StructuralEqual> first_;
};

Module eliminate(const Module& module, FunctionRef<bool(const Binding&)> is_kept) {
  return map_functions(module,
                       [&](Builder& builder, const Function& f) { return Eliminator(builder, f, is_kept).mutate(f); });
}

}  // namespace

Module eliminate_common_subexprs(const Module& module, bool only_calls) {
  return eliminate(module, [&](const Binding& binding) { return only_calls && !binding.value->is<CallNode>(); });
}

Module share_computations(const Module& module) { return eliminate(module, HiddenEffects(module)); }

}  // namespace relaxc
