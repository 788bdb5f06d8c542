// Both passes that move bindings into and out of dataflow blocks.

#include "analysis/effects.h"
#include "ir/mutator.h"
#include "transform/cleanup.h"
#include "transform/passes.h"

namespace relaxc {
namespace {

class Regrouper : public Mutator {
 public:
  Regrouper(Builder& builder, bool wants_dataflow) : Mutator(builder), wants_dataflow_(wants_dataflow) {}

 private:
  void visit(const BindingBlock& block) override {
    for (const Binding& binding : block.bindings) {
      const bool suits = block.is_dataflow || (!binding.value->is<IfNode>() && !binding.value->is<FunctionNode>() &&
                                               effect_of(binding.value) == Effect::kPure);
      if (wants_dataflow_ && suits) builder().begin_dataflow();
      Mutator::visit(binding);
      builder().end_dataflow();
    }
  }

  bool wants_dataflow_;
};

Module regroup(const Module& module, bool wants_dataflow) {
  return map_functions(module, [&](Builder& builder, const Function& function) {
    return settle_dataflow_scopes(Regrouper(builder, wants_dataflow).mutate(function));
  });
}

}  // namespace

Module convert_to_dataflow(const Module& module) { return regroup(module, true); }

Module to_non_dataflow(const Module& module) { return regroup(module, false); }

}  // namespace relaxc
