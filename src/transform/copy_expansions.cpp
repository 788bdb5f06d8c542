#include "analysis/aliases.h"
#include "analysis/patterns.h"
#include "analysis/stages/roles.h"
#include "analysis/uses.h"
#include "ir/mutator.h"
#include "ops/loop_context.h"
#include "support/containers.h"
#include "transform/cleanup.h"
#include "transform/graph_rewriter.h"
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

  /// A map that widens narrow numbers, or one that goes on from constants which are widened.
  struct Decoding {
    Expr value;
    /// In the chain, if that is of constants. Otherwise 0.
    size_t maps;
  };

  void visit(const BindingBlock& block) override {
    const auto forget = [&] {
      expansions_.clear();
      positions_.clear();
      decodings_.clear();
      repeats_.clear();
    };
    forget();
    Mutator::visit(block);
    forget();
  }

  void visit(const Binding& binding) override {
    if (binding.cast || !binding.value->is<CallNode>() || !builder().in_dataflow() || aliases_.touches_written(binding))
      return Mutator::visit(binding);
    const Expr value = mutate(binding.value);
    if (const std::optional<Decoding> decoding = as_decoding(value)) {
      decodings_[rebind(binding, value)] = *decoding;
      return;
    }
    const Expr kernel = is_square_tensor(value) ? as_kernel(value) : Expr();
    if (const size_t maps = kernel ? maps_behind(kernel) : 0; maps > 0 && maps <= kMostMaps) {
      expansions_[rebind(binding, value)] = {kernel, maps};
      return;
    }
    if (const Expr positions = as_positions(value)) {
      positions_[rebind(binding, value)] = positions;
      return;
    }
    if (may_repeat(value)) {
      repeats_[rebind(binding, value)] = value;
      return;
    }
    std::unordered_map<Expr, Expr> copies;
    rebind(binding, as_op_call(value, "call_tir") ? with_copies(value, copies, false) : value);
  }

  std::optional<Decoding> as_decoding(const Expr& value) {
    const auto maps_in = [&](const Expr& input) { return decodings_.contains(input) ? decodings_.at(input).maps : 0; };
    if (const CallNode* view = as_op_call(value, "reshape")) {
      const size_t maps = maps_in(view->args[0]);
      return maps > 0 ? std::optional(Decoding{view_as_kernel(*view, OpPattern::kInjective), maps + 1}) : std::nullopt;
    }
    const std::optional<BoundKernel> kernel = bind_kernel(builder().module(), value);
    if (!kernel || !value->type->is<TensorType>() ||
        kernel->func->attrs[attr::kOpPattern].as_int().value_or(INT_MAX) > static_cast<int64_t>(OpPattern::kInjective))
      return std::nullopt;
    size_t maps = 1;
    bool is_constant = true;
    bool is_narrow = false;
    for (const Expr& input : kernel->call.inputs) {
      is_constant &= input->is<ConstantNode>() || maps_in(input) > 0;
      is_narrow |= dtype_of(input).bits <= 16 && !dtype_of(input).is_bool();
      maps += maps_in(input);
    }
    if (is_constant && (is_narrow || maps > 1) && maps <= kMostMaps) return Decoding{value, maps};
    return is_narrow && role_of(*kernel->func).widens ? std::optional(Decoding{value, 0}) : std::nullopt;
  }

  /// The kernel for `value`, if that is an `arange` or a view of one. An expansion that has a copy of it compares
  /// positions and not data, so that its mask can be reasoned about.
  Expr as_positions(const Expr& value) {
    if (const CallNode* view = as_op_call(value, "reshape"))
      return positions_.contains(view->args[0]) ? view_as_kernel(*view, OpPattern::kBroadcast) : Expr();
    const std::optional<BoundKernel> kernel = bind_kernel(builder().module(), value);
    const TensorType* type = value->type->as<TensorType>();
    const bool counts = kernel && kernel->call.inputs.empty() && type && type->rank == 1 && type->dtype == kInt64;
    return counts && is_cheap_map(*kernel->func) ? value : Expr();
  }

  bool may_repeat(const Expr& value) {
    const std::optional<BoundKernel> kernel = bind_kernel(builder().module(), value);
    const auto is_tensor = [](const Expr& input) { return input->type->is<TensorType>(); };
    return kernel && std::ranges::count_if(kernel->call.inputs, is_tensor) == 1 && role_of(*kernel->func).may_repeat;
  }

  /// A view of an expansion has to be a kernel again to be fused.
  Expr as_kernel(const Expr& value) {
    const CallNode* view = as_op_call(value, "reshape");
    return view && expansions_.contains(view->args[0]) ? view_as_kernel(*view, OpPattern::kInjective) : value;
  }

  Expr view_as_kernel(const CallNode& view, OpPattern pattern) {
    const LoweredCall lowered = lower_call(view);
    const Expr func = with_attr(lowered.kernel.func, attr::kOpPattern, static_cast<int64_t>(pattern));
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

  Expr with_copies(const Expr& call, std::unordered_map<Expr, Expr>& copies, bool is_copy) {
    const Exprs& inputs = call->to<CallNode>().args[1]->to<TupleNode>().fields;
    const Exprs own = mapped(inputs, [&](const Expr& input) -> Expr {
      const Expansion* expansion = find_in(expansions_, input);
      const Expr* value = expansion ? &expansion->value : (is_copy ? find_in(positions_, input) : nullptr);
      if (const Decoding* decoding = find_in(decodings_, input)) value = &decoding->value;
      if (const Expr* repeat = find_in(repeats_, input)) value = repeat;
      if (!value) return input;
      if (!copies.contains(input)) {
        const Expr copy = with_copies(*value, copies, true);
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
  std::unordered_map<Expr, Expr> positions_;
  std::unordered_map<Expr, Decoding> decodings_;
  std::unordered_map<Expr, Expr> repeats_;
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
