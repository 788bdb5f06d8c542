#include "arith/build.h"
#include "ir/mutator.h"
#include "ir/traverse.h"
#include "ops/kernel.h"
#include "script/print/printer.h"
#include "support/containers.h"

namespace relaxc::script {
namespace {

bool has_tir_vars(const Expr& expr) {
  const CallNode* call = expr->as<CallNode>();
  return call && (call->is_op("call_tir") || call->is_op("call_tir_inplace")) && call->args.size() > 2;
}

void walk_functions(const Module& module, FunctionRef<void(const Expr&)> visit) {
  for (const auto& [name, function] : module.functions) walk(function, visit);
}

/// Null if the call must stay as it is.
Expr with_scalars_as_inputs(Builder& builder, const Expr& expr) {
  const KernelCall call = *as_kernel_call(expr);
  const auto* kernel = builder.module().resolve<PrimFuncNode>(call.callee);
  const int count = call.trailing_scalars->type->to<ShapeType>().rank;
  if (!kernel || count == kUnknownRank) return {};
  std::optional<PrimExprs> values = extents_of(call.trailing_scalars->type);
  if (!values) {
    values.emplace();
    for (int i = 0; i < count; ++i) values->push_back(prim_var("n"));
    builder.match_cast(call.trailing_scalars, shape_type(*values));
  }
  std::vector<PrimParam> params = kernel->params;
  const auto scalars = params.begin() + std::ssize(call.inputs);
  std::rotate(scalars, params.end() - count, params.end());
  Exprs inputs = call.inputs;
  for (int i = 0; i < count; ++i) inputs.push_back(make_prim_value(cast(scalars[i].var->dtype, (*values)[i])));
  Attrs attrs = kernel->attrs;
  attrs.erase(attr::kGlobalSymbol);
  const Expr callee =
      builder.add_function(call.callee->to<GlobalNode>().name,
                           make_prim_func(std::move(params), kernel->body, std::move(attrs), kernel->result_dtype));
  const auto& before = expr->to<CallNode>();
  return make_call(before.callee, {callee, make_tuple(std::move(inputs))}, before.attrs, before.type_args);
}

}  // namespace

Module without_tir_vars(const Module& module) {
  std::unordered_set<std::string> replaced;
  walk_functions(module, [&](const Expr& expr) {
    const GlobalNode* callee = has_tir_vars(expr) ? expr->to<CallNode>().args[0]->as<GlobalNode>() : nullptr;
    if (callee && module.find(callee->name)) replaced.insert(callee->name);
  });
  if (replaced.empty()) return module;
  Module result = rewrite_values(module, [](Builder& builder, const Expr& value) {
    return has_tir_vars(value) ? with_scalars_as_inputs(builder, value) : Expr();
  });
  walk_functions(result, [&](const Expr& expr) {
    if (const auto* global = expr->as<GlobalNode>()) replaced.erase(global->name);
  });
  std::erase_if(result.functions,
                [&](const auto& entry) { return replaced.contains(entry.first) && !is_public(entry.second); });
  return result;
}

}  // namespace relaxc::script
