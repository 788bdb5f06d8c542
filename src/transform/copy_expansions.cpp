#include "analysis/aliases.h"
#include "analysis/patterns.h"
#include "analysis/stages/roles.h"
#include "analysis/uses.h"
#include "ir/mutator.h"
#include "ops/loop_context.h"
#include "support/containers.h"
#include "transform/cleanup.h"
#include "transform/kernel_binding.h"
#include "transform/passes.h"

namespace relaxc {
namespace {

/// In a chain that is copied.
constexpr size_t kMostMaps = 24;

bool is_square_tensor(const Expr& expr) { return is_square(extents_of(expr->type).value_or(PrimExprs())); }

class Copier : public Mutator {
 public:
  Copier(Builder& builder, const Function& function) : Mutator(builder), aliases_(function, builder.module()) {}

  bool has_changed = false;

 private:
  /// A square tensor that is made from smaller ones by cheap maps alone.
  struct Expansion {
    Expr value;
    size_t maps;
  };

  void visit(const BindingBlock& block) override {
    expansions_.clear();
    Mutator::visit(block);
    expansions_.clear();
  }

  void visit(const Binding& binding) override {
    if (binding.cast || !binding.value->is<CallNode>() || !builder().in_dataflow() || aliases_.touches_written(binding))
      return Mutator::visit(binding);
    const Expr value = mutate(binding.value);
    const Expr kernel = is_square_tensor(value) ? as_kernel(value) : Expr();
    if (const size_t maps = kernel ? maps_behind(kernel) : 0; maps > 0 && maps <= kMostMaps) {
      expansions_[rebind(binding, value)] = {kernel, maps};
      return;
    }
    std::unordered_map<Expr, Expr> copies;
    rebind(binding, as_op_call(value, "call_tir") ? with_copies(value, copies) : value);
  }

  /// A view of an expansion has to be a kernel again to be fused.
  Expr as_kernel(const Expr& value) {
    const CallNode* view = as_op_call(value, "reshape");
    if (!view || !expansions_.contains(view->args[0])) return value;
    const LoweredCall lowered = lower_call(*view);
    const Expr func = with_attr(lowered.kernel.func, attr::kOpPattern, static_cast<int64_t>(OpPattern::kInjective));
    const Kernel kernel{func->as<PrimFuncNode>(), lowered.kernel.scalars};
    return builder().normalize(call_kernel(builder(), "reshape", kernel, lowered.inputs, lowered.result_type));
  }

  /// 0 unless `value` is an expansion.
  size_t maps_behind(const Expr& value) {
    const std::optional<BoundKernel> kernel = bind_kernel(builder().module(), value);
    if (!kernel) return 0;
    size_t maps = 1;
    for (const Expr& input : kernel->call.inputs) {
      const Expansion* earlier = find_in(expansions_, input);
      if (!earlier && is_square_tensor(input)) return 0;
      maps += earlier ? earlier->maps : 0;
    }
    return (maps > 1 ? is_cheap_map(*kernel->func) : role_of(*kernel->func).kind == KernelRole::Kind::kExpansion) ? maps
                                                                                                                  : 0;
  }

  Expr with_copies(const Expr& call, std::unordered_map<Expr, Expr>& copies) {
    const Exprs& inputs = call->to<CallNode>().args[1]->to<TupleNode>().fields;
    const Exprs own = mapped(inputs, [&](const Expr& input) -> Expr {
      const Expansion* expansion = find_in(expansions_, input);
      if (!expansion) return input;
      if (!copies.contains(input)) {
        const Expr copy = with_copies(expansion->value, copies);
        copies[input] = builder().emit(copy, input->to<VarNode>().name);
      }
      return copies.at(input);
    });
    if (own == inputs) return call;
    has_changed = true;
    return edit(call->to<CallNode>(), [&](CallNode& copy) { copy.args[1] = make_tuple(own); });
  }

  Aliases aliases_;
  std::unordered_map<Expr, Expansion> expansions_;
};

}  // namespace

Module copy_expansions(const Module& module) {
  return map_functions(module, [](Builder& builder, const Function& function) {
    Copier copier(builder, function);
    const Function result = copier.mutate(function);
    return copier.has_changed ? remove_dead_bindings(result) : function;
  });
}

}  // namespace relaxc
