#include "analysis/uses.h"
#include "arith/build.h"
#include "ir/lattice.h"
#include "ir/mutator.h"
#include "ir/traverse.h"
#include "ops/registry.h"
#include "support/containers.h"
#include "transform/cleanup.h"
#include "transform/kernel_joiner.h"
#include "transform/passes.h"

namespace relaxc {
namespace {

/// Its inputs are the tensors among the function's parameters, with tuples flattened. Missing if the function does
/// anything but call kernels on those and pick their results.
std::optional<Kernel> join(const Module& module, const FunctionNode& function) {
  KernelJoiner joiner(module);
  KernelJoiner::Buffers inputs;
  for (const Var& param : function.params) {
    if (param->type->is<ShapeType>() || param->type->is<PrimType>()) continue;
    if (!joiner.define(param)) return std::nullopt;
    append(inputs, joiner.buffers_of(param));
  }
  if (!joiner.add(function.sequence())) return std::nullopt;
  const KernelJoiner::Buffers outputs = joiner.buffers_of(function.sequence().result);
  if (!joiner.constants.empty() || outputs.empty() || outputs.size() != flatten_once(function.result_type).size())
    return std::nullopt;
  for (const Buffer& output : outputs) {
    if (std::erase(joiner.allocations, output) != 1) return std::nullopt;
  }
  return joiner.kernel(inputs, outputs, rooted(joiner.allocations, joiner.body));
}

}  // namespace

Module fuse_tir(const Module& module) {
  std::map<std::string, Kernel> kernels;
  std::vector<std::string> absorbed;
  Module rest = module;
  for (const auto& [name, function] : module.functions) {
    if (!function->is<FunctionNode>() || !attrs_of(function).flag(attr::kPrimitive) || is_public(function)) continue;
    if (std::optional<Kernel> kernel = join(module, function->to<FunctionNode>())) kernels[name] = *kernel;
  }
  // A kernel takes over its function's name, so every reference to the function has to be a call that can be rewritten.
  const auto lower = [&](const Expr& value) -> Expr {
    const auto* call = value->as<CallNode>();
    const auto* callee = call ? module.resolve<FunctionNode>(call->callee) : nullptr;
    const Kernel* kernel = callee ? find_in(kernels, call->callee->to<GlobalNode>().name) : nullptr;
    if (!kernel ||
        !std::ranges::all_of(flatten_once(call->type), [](const Type& t) { return extents_of(t).has_value(); }))
      return {};
    Substitution symbols;
    Exprs inputs;
    for (size_t i = 0; i < call->args.size(); ++i) {
      const Type& expected = callee->params[i]->type;
      match_symbols(expected, call->args[i]->type, symbols);
      if (expected->is<TensorType>()) inputs.push_back(call->args[i]);
      for (int64_t field = 0; expected->is<TupleType>() && field < std::ssize(flatten_once(expected)); ++field) {
        inputs.push_back(make_tuple_item(call->args[i], field));
      }
    }
    for (const PrimVar& scalar : kernel->scalars) {
      if (!symbols.contains(scalar)) return {};
      inputs.push_back(make_prim_value(symbols.at(scalar)));
    }
    const Expr global = make_global(call->callee->to<GlobalNode>().name, kernel->func->type);
    return with_span(call_op("call_tir", {global, make_tuple(std::move(inputs))}, {}, {call->type}), call->span);
  };
  for (const auto& [name, function] : module.functions) {
    std::unordered_set<Expr> rewritable;
    walk(function, [&](const Expr& expr) {
      if (lower(expr)) rewritable.insert(expr->to<CallNode>().callee);
    });
    walk(function, [&](const Expr& expr) {
      if (expr->is<GlobalNode>() && !rewritable.contains(expr)) kernels.erase(expr->to<GlobalNode>().name);
    });
  }
  for (const auto& [name, kernel] : kernels) {
    append(absorbed, referenced_globals(module.find(name)));
    rest.functions[name] = kernel.func;
  }
  return remove_if_unused(rewrite_values(rest, [&](Builder&, const Expr& value) { return lower(value); }), absorbed);
}

}  // namespace relaxc
