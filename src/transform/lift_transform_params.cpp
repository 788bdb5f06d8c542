#include "analysis/uses.h"
#include "ir/codes.h"
#include "ir/mutator.h"
#include "support/containers.h"
#include "transform/cleanup.h"
#include "transform/inline_call.h"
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

Halves divide(const Module& module, const Function& function) {
  const Vars early = known_before_inputs(function, module);
  const VarSet is_early(early.begin(), early.end());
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
      (is_early.contains(binding.var) ? halves.early : halves.late.back()).bindings.push_back(binding);
    }
  }
  auto used = count_uses(make_seq(halves.late, function->sequence().result));
  for (const auto& [stop, source] : halves.stops) ++used[source];
  std::ranges::copy_if(early, std::back_inserter(halves.handed_over),
                       [&](const Var& var) { return used.contains(var); });
  return halves;
}

/// A function, in two parts.
struct Lifted {
  /// From a tuple of the weights to a tuple of what `late` takes after its inputs.
  Function early;
  Function late;
};

Lifted lift(Builder& builder, const Function& function, const SplitParams& params) {
  const Halves halves = divide(builder.module(), function);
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
  const Function early = make_function(params.weights, make_seq({block}, output), {}, true,
                                       {{std::string(attr::kNumInput), 0}}, function->span);
  const Function bundled = with_bundled_weights(builder, *early, {{}, params.weights}, "params");
  if (const PrimExprs symbols = undefined_symbols(bundled); !symbols.empty()) {
    throw Error(codes::kUnsupported, function->span,
                "the weights cannot be transformed alone, as their shapes need `{}`", symbols[0]);
  }
  return {with_fresh_definitions(bundled), late_half()};
}

/// Makes the early parts of `functions` one, whose results they all take.
Function shared(Builder& builder, std::map<std::string, Lifted>& functions) {
  const Function first = functions.begin()->second.early;
  builder.begin_sequence(first->params);
  builder.begin_dataflow();
  Exprs all;
  for (const auto& [name, lifted] : functions) {
    if (!structural_equal(lifted.early->params[0]->type, first->params[0]->type, FreeVars::kPaired)) {
      throw Error(codes::kTypeMismatch, lifted.late->span,
                  "`{}` and `{}` have different weights, so they cannot share a transformation",
                  functions.begin()->first, name);
    }
    const Expr results = inline_call(builder, *lifted.early, {first->params[0]});
    for (size_t i = 0; i < flatten_once(results->type).size(); ++i)
      all.push_back(builder.emit(make_tuple_item(results, static_cast<int64_t>(i))));
  }
  Module alone;
  alone.functions["f"] =
      settle_dataflow_scopes(builder.end_function(first->params, make_tuple(all), {}, true, first->attrs));
  const Function merged =
      canonicalize_bindings(eliminate_common_subexprs(canonicalize_bindings(alone))).find("f")->as<FunctionNode>();
  all = merged->sequence().result->to<TupleNode>().fields;
  Exprs distinct;
  for (const Expr& result : all) {
    if (!contains(distinct, result)) distinct.push_back(result);
  }
  auto next = all.begin();
  for (auto& [name, lifted] : functions) {
    const SplitParams own = split_params(*lifted.late).value();
    Vars weights(distinct.size());
    Mutator rebinder(builder);
    for (const Var& weight : own.weights) {
      Var& slot = weights[index_of(distinct, *next++)];
      if (slot) rebinder.replace(weight, slot);
      if (!slot) slot = weight;
    }
    for (size_t i = 0; i < weights.size(); ++i) {
      if (!weights[i]) weights[i] = make_var("unused", object_type());
    }
    lifted.late =
        rebinder.mutate(make_function(concatenated(own.inputs, weights), lifted.late->body, lifted.late->result_type,
                                      lifted.late->pure, lifted.late->attrs, lifted.late->span));
  }
  std::vector<BindingBlock> blocks = merged->sequence().blocks;
  const Var output = make_var("output", make_tuple(distinct)->type);
  blocks.push_back({true, {{output, make_tuple(distinct)}}});
  return remove_dead_bindings(
      settle_dataflow_scopes(make_function(merged->params, make_seq(blocks, output), {}, true, merged->attrs)));
}

/// Makes `step` the function `name`. If there is one already, it goes on from that one's result.
void add_transformation(Builder& builder, Module& module, const std::string& name, const Function& step) {
  const Expr existing = module.find(name);
  if (!existing) {
    module.functions[name] = with_attr(step, attr::kGlobalSymbol, name);
    return;
  }
  const Function earlier = existing->as<FunctionNode>();
  if (!earlier || flatten_once(earlier->result_type).size() != flatten_once(step->params[0]->type).size())
    throw Error(codes::kInvalidArgument, step->span, "the module already has a function `{}`", name);
  builder.begin_sequence(earlier->params);
  const Expr results = inline_call(builder, *step, {builder.leaf(builder.normalize(earlier->body))});
  module.functions[name] =
      settle_dataflow_scopes(builder.end_function(earlier->params, results, {}, true, earlier->attrs, earlier->span));
}

}  // namespace

Module lift_transform_params(const Module& module, bool is_shared, bool packs) {
  if (is_shared && packs)
    throw Error(codes::kInvalidArgument, {}, "each function packs weights in its own way, so they cannot share that");
  Builder builder(module);
  std::map<std::string, Lifted> functions;
  for (const auto& [name, value] : module.functions) {
    const auto* function = value->as<FunctionNode>();
    const std::optional<SplitParams> params = function ? split_params(*function) : std::nullopt;
    if (params && !name.ends_with("transform_params")) functions.emplace(name, lift(builder, function, *params));
  }
  Module result = module;
  if (is_shared && !functions.empty())
    add_transformation(builder, result, "transform_params", shared(builder, functions));
  for (const auto& [name, lifted] : functions) {
    if (!is_shared) add_transformation(builder, result, name + "_transform_params", lifted.early);
    result.functions[name] = packs ? with_attr(lifted.late, kPackedBy, name + "_transform_params") : lifted.late;
  }
  return result;
}

Module lift_packing(const Module& module) {
  Builder builder(module);
  Module result = module;
  for (const auto& [name, value] : module.functions) {
    const std::string* source = value->is<FunctionNode>() ? attrs_of(value)[kPackedBy].as<std::string>() : nullptr;
    if (!source) continue;
    const Function function = value->as<FunctionNode>();
    if (!module.find(*source) || !split_params(*function))
      throw Error(codes::kUndefinedName, function->span, "`{}` takes its weights from `{}`, which is gone", name,
                  *source);
    const Lifted lifted = lift(builder, function, split_params(*function).value());
    add_transformation(builder, result, *source, lifted.early);
    result.functions[name] = edit(*lifted.late, [](FunctionNode& late) { late.attrs.erase(kPackedBy); });
  }
  return result;
}

}  // namespace relaxc
