#include "analysis/aliases.h"
#include "analysis/effects.h"
#include "analysis/uses.h"
#include "ir/codes.h"
#include "ir/mutator.h"
#include "support/containers.h"
#include "transform/cleanup.h"
#include "transform/passes.h"
#include "transform/weights.h"

namespace relaxc {
namespace {

struct Halves {
  /// What depends on the weights alone, and the variables of it that the rest uses.
  BindingBlock early{true, {}};
  Vars handed_over;
  std::vector<BindingBlock> late;
  /// The results of `stop_lift_params`, each with the variable of `handed_over` that it stands for.
  std::vector<std::pair<Var, Var>> stops;
};

Halves divide(const Module& module, const Function& function, const Vars& weights) {
  const Aliases aliases(function, module);
  Vars early = weights;
  VarSet is_early(weights.begin(), weights.end());
  PrimVarSet known;
  for (const Var& weight : weights) {
    for (const PrimVar& symbol : definable_symbols(weight->type)) known.insert(symbol);
  }
  Halves halves;
  for (const BindingBlock& block : function->sequence().blocks) {
    halves.late.push_back({block.is_dataflow, {}});
    for (const Binding& binding : block.bindings) {
      if (const auto* call = binding.value->as<CallNode>(); call && call->is_op("builtin.stop_lift_params")) {
        const auto* source = call->args[0]->as<VarNode>();
        if (source && is_early.contains(source)) {
          halves.stops.emplace_back(binding.var, source);
        } else {
          halves.late.back().bindings.emplace_back(binding).value = call->args[0];
        }
        continue;
      }
      bool moves = !binding.value->is<IfNode>() && !binding.value->is<FunctionNode>() &&
                   effect_of(binding.value) == Effect::kPure && !aliases.touches_written(binding);
      for_each_use(binding, {[&](const Var& var) { moves &= is_early.contains(var); },
                             [&](const PrimVar& symbol) { moves &= known.contains(symbol); }});
      (moves ? halves.early : halves.late.back()).bindings.push_back(binding);
      if (moves) is_early.insert(early.emplace_back(binding.var));
    }
  }
  auto used = count_uses(make_seq(halves.late, function->sequence().result));
  for (const auto& [stop, source] : halves.stops) ++used[source];
  std::ranges::copy_if(early, std::back_inserter(halves.handed_over),
                       [&](const Var& var) { return used.contains(var); });
  return halves;
}

Function lift(Builder& builder, const std::string& name, const Function& function, const SplitParams& params) {
  const Halves halves = divide(builder.module(), function, params.weights);
  Mutator rebinder(builder);
  Vars handed_over = mapped(halves.handed_over, [](const Var& var) { return make_var(var->name, var->type); });
  for (size_t i = 0; i < handed_over.size(); ++i) rebinder.replace(halves.handed_over[i], handed_over[i]);
  for (const auto& [stop, source] : halves.stops)
    rebinder.replace(stop, handed_over[index_of(halves.handed_over, source)]);
  Exprs results(halves.handed_over.begin(), halves.handed_over.end());

  // Symbols that only the original weights defined are handed over as a shape.
  const auto late_half = [&] {
    return rebinder.mutate(make_function(concatenated(params.inputs, handed_over),
                                         make_seq(halves.late, function->sequence().result), function->result_type,
                                         function->pure, function->attrs, function->span));
  };
  if (const PrimExprs symbols = undefined_symbols(late_half()); !symbols.empty()) {
    results.push_back(make_shape(symbols));
    handed_over.push_back(make_var("dims", results.back()->type));
  }
  BindingBlock block = halves.early;
  Expr output = make_tuple(results);
  if (!results.empty()) {
    const Var bound = make_var("output", output->type);
    block.bindings.push_back({bound, std::exchange(output, bound)});
  }
  const Function early =
      make_function(params.weights, make_seq({block}, output), {}, true,
                    {{std::string(attr::kGlobalSymbol), name}, {std::string(attr::kNumInput), 0}}, function->span);
  const Function bundled = with_bundled_weights(builder, *early, {{}, params.weights}, "params");
  if (const PrimExprs symbols = undefined_symbols(bundled); !symbols.empty()) {
    throw Error(codes::kUnsupported, function->span,
                "the weights cannot be transformed alone, as their shapes need `{}`", symbols[0]);
  }
  if (!builder.module().functions.emplace(name, with_fresh_definitions(bundled)).second) {
    throw Error(codes::kInvalidArgument, function->span, "the module already has a function `{}`", name);
  }
  return late_half();
}

}  // namespace

Module lift_transform_params(const Module& module) {
  Builder builder(module);
  for (const auto& [name, value] : module.functions) {
    const auto* function = value->as<FunctionNode>();
    const std::optional<SplitParams> params = function ? split_params(*function) : std::nullopt;
    if (!params || name.ends_with("transform_params")) continue;
    const Function late = lift(builder, name + "_transform_params", function, *params);
    builder.module().functions[name] = late;
  }
  return builder.module();
}

}  // namespace relaxc
