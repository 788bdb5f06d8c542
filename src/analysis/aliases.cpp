#include "analysis/aliases.h"

#include "analysis/uses.h"
#include "ir/op.h"
#include "ir/traverse.h"
#include "ops/kernel.h"
#include "ops/loop.h"
#include "support/containers.h"

namespace relaxc {
namespace {

Vars operands_of(const Expr& expr) {
  Vars vars;
  walk(expr, [&](const Expr& node) {
    const auto* var = node->as<VarNode>();
    if (var && !var->type->is<PrimType>() && !var->type->is<ShapeType>()) vars.emplace_back(var);
  });
  return vars;
}

bool may_hold_memory(const Type& type) { return !type->is<PrimType>() && !type->is<ShapeType>() && !is_void(type); }

/// Whether `call` hands its arguments to code that this analysis does not see.
bool calls_out(const CallNode& call) { return !call.op() || call.op()->is(Trait::kCallsOut); }

/// Null unless `call` runs a function of the module.
const GlobalNode* global_called_by(const CallNode& call) {
  const Expr function = function_called_by(call);
  return function ? function->as<GlobalNode>() : nullptr;
}

/// Whether `name` is a Relax function that surely writes to no tensor that exists, nor does any that it calls.
bool only_reads(const std::string& name, const Module& module) {
  // Looking no further than this keeps the analysis of a module linear.
  constexpr size_t kMostFunctions = 16;
  std::vector<std::string> names = {name};
  bool is_harmless = true;
  for (size_t i = 0; is_harmless && i < names.size(); ++i) {
    const Expr function = module.find(names[i]);
    if (i == kMostFunctions || !function || !function->is<FunctionNode>()) return false;
    walk(function, [&](const Expr& expr) {
      const auto* call = expr->as<CallNode>();
      if (!call || !calls_out(*call) || call->is_op("call_tir")) return;
      const auto* callee = global_called_by(*call);
      is_harmless &= callee != nullptr;
      if (callee && !contains(names, callee->name)) names.push_back(callee->name);
    });
  }
  return is_harmless;
}

}  // namespace

Aliases::Aliases(const Function& function, const Module& module) {
  std::unordered_map<std::string, bool> readers;
  const auto may_write = [&](const CallNode& call) {
    const auto* callee = global_called_by(call);
    if (!callee) return true;
    if (!readers.contains(callee->name)) readers[callee->name] = only_reads(callee->name, module);
    return !readers[callee->name];
  };
  Vars written;
  Vars escaping;
  for_each_binding(function, [&](const Binding& binding) { visit(binding, may_write, written, escaping); });
  walk(function, [&](const Expr& expr) {
    if (const auto* sequence = expr->as<SeqNode>()) append(escaping, operands_of(sequence->result));
  });
  for (const Var& var : written) written_.insert(representative(var));
  for (const Var& var : escaping) escaping_.insert(representative(var));
}

void Aliases::visit(const Binding& binding, FunctionRef<bool(const CallNode&)> may_write, Vars& written,
                    Vars& escaping) {
  const Expr& value = binding.value;
  Vars shared;
  if (const std::optional<KernelCall> kernel = as_kernel_call(value)) {
    for (const int64_t index : kernel->in_place) {
      if (index >= 0) append(shared, operands_of(kernel->inputs[index]));
    }
    append(written, shared);
  } else if (const auto* branch = value->as<IfNode>()) {
    shared =
        operands_of(make_tuple({branch->then_branch->to<SeqNode>().result, branch->else_branch->to<SeqNode>().result}));
  } else if (value->is<FunctionNode>()) {
    shared = free_vars(value);
    append(escaping, shared);
  } else {
    const auto* call = value->as<CallNode>();
    if (call && call->op() && call->op()->has_loops() && !call->op()->is(Trait::kView)) return;
    shared = operands_of(value);
    if (call && calls_out(*call)) {
      if (may_write(*call)) append(written, shared);
      append(escaping, shared);
    }
  }
  if (!may_hold_memory(binding.var->type)) return;
  for (const Var& var : shared) {
    const Var a = representative(binding.var);
    const Var b = representative(var);
    if (a != b) parents_[a] = b;
  }
}

Var Aliases::representative(const Var& var) const {
  Var current = var;
  while (Var* parent = find_in(parents_, current)) {
    if (const Var* grandparent = find_in(parents_, *parent)) *parent = *grandparent;
    current = *parent;
  }
  return current;
}

bool Aliases::touches_written(const Binding& binding) const {
  if (written_.empty()) return false;
  return std::ranges::any_of(concatenated({binding.var}, operands_of(binding.value)),
                             [&](const Var& var) { return may_be_written(var); });
}

}  // namespace relaxc
