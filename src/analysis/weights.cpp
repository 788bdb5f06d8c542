#include "analysis/weights.h"

#include "analysis/aliases.h"
#include "analysis/effects.h"
#include "analysis/uses.h"
#include "ir/codes.h"
#include "support/containers.h"

namespace relaxc {

std::optional<SplitParams> split_params(const FunctionNode& function) {
  const std::optional<int64_t> count = function.attrs[attr::kNumInput].as_int();
  if (!count) return std::nullopt;
  const Vars& params = function.params;
  if (*count < 0 || *count > std::ssize(params)) {
    throw Error(codes::kInvalidArgument, function.span, "`num_input` is {}, but the function has {}", *count,
                counted(params.size(), "parameter"));
  }
  return SplitParams{{params.begin(), params.begin() + *count}, {params.begin() + *count, params.end()}};
}

Vars known_before_inputs(const Function& function, const Module& module) {
  Vars found;
  VarSet vars;
  PrimVarSet symbols;
  const auto add = [&](const Var& var, const Type& defining) {
    vars.insert(found.emplace_back(var));
    for (const PrimVar& symbol : definable_symbols(defining)) symbols.insert(symbol);
  };
  PrimVarSet of_inputs;
  const SplitParams params = split_params(*function).value_or(SplitParams{function->params, {}});
  for (const Var& weight : params.weights) add(weight, weight->type);
  for (const Var& input : params.inputs) {
    for (const PrimVar& symbol : definable_symbols(input->type)) of_inputs.insert(symbol);
  }
  const Aliases aliases(function, module);
  for (const BindingBlock& block : function->sequence().blocks) {
    for (const Binding& binding : block.bindings) {
      PrimExprs defined = definable_symbols(binding.cast);
      std::erase_if(defined, [&](const PrimVar& symbol) { return of_inputs.contains(symbol); });
      bool is_known = !binding.value->is<IfNode>() && !binding.value->is<FunctionNode>() &&
                      !as_op_call(binding.value, "builtin.stop_lift_params") &&
                      effect_of(binding.value) == Effect::kPure && !aliases.touches_written(binding);
      for_each_use(binding,
                   {[&](const Var& var) { is_known &= vars.contains(var); },
                    [&](const PrimVar& symbol) { is_known &= symbols.contains(symbol) || contains(defined, symbol); }});
      if (is_known) add(binding.var, binding.cast);
      if (!is_known) of_inputs.insert(defined.begin(), defined.end());
    }
  }
  return found;
}

}  // namespace relaxc
