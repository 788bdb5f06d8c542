#include "analysis/uses.h"
#include "ir/mutator.h"
#include "ops/loop.h"
#include "ops/registry.h"
#include "support/containers.h"
#include "transform/cleanup.h"
#include "transform/passes.h"

namespace relaxc {
namespace {

/// A local function's new home, and the arguments that follow a caller's own.
struct Lifted {
  Expr global;
  Exprs captured;
};

/// Calls of a lifted function go straight to it. Its variable becomes a closure, which is dead unless it is passed on.
class CallRedirector : public Mutator {
 public:
  using Mutator::Mutator;

  std::unordered_map<Expr, Lifted> lifted;

  static Binding closure_binding(const Var& var, const Lifted& function, const Span& span) {
    if (function.captured.empty()) return {var, function.global, {}, span};
    return {var, call_op("make_closure", {function.global, make_tuple(function.captured)}), var->type, span};
  }

 protected:
  Expr rewrite(const Binding& /*binding*/, const Expr& value) override {
    const auto* call = value->as<CallNode>();
    const Lifted* callee = call ? find_in(lifted, function_called_by(*call)) : nullptr;
    if (!callee) return value;
    if (const std::optional<Scan> scan = as_scan(value)) {
      return edit(*call, [&](CallNode& loop) {
        loop.args.front() = callee->global;
        loop.args.back() = make_tuple(concatenated(scan->inputs, callee->captured));
      });
    }
    return with_type(
        make_call(callee->global, concatenated(call->args, callee->captured), call->attrs, call->type_args, call->span),
        call->type);
  }
};

class Lifter : public CallRedirector {
 public:
  Lifter(Builder& builder, std::string outer_name) : CallRedirector(builder), outer_name_(std::move(outer_name)) {}

 private:
  void visit(const Binding& binding) override {
    if (!binding.value->is<FunctionNode>() || binding.cast) return Mutator::visit(binding);
    // Inner functions go first. A call of an outer one from inside makes its captures this one's too.
    const Function function = mutate(Function(binding.value->as<FunctionNode>()));
    const Lifted& result = lifted[binding.var] = lift(binding, function);
    Binding closure = closure_binding(binding.var, result, binding.span);
    closure.value = builder().normalize(closure.value);
    builder().append(std::move(closure));
  }

  Lifted lift(const Binding& binding, const Function& function) {
    Vars extra;
    const auto capture = [&](const Var& var) {
      if (var != binding.var && !contains(extra, var)) extra.push_back(var);
    };
    for (const Var& var : free_vars(function)) {
      for_each_var_use(var->type, capture);
      capture(var);
    }
    Exprs captured(extra.begin(), extra.end());
    PrimExprs extents;
    for (const PrimVar& symbol : mentioned_symbols(
             make_function(concatenated(function->params, extra), function->body, function->result_type))) {
      if (!builder().is_defined(symbol)) continue;
      if (symbol->dtype == kInt64) {
        extents.push_back(symbol);
      } else {
        extra.push_back(make_var(symbol->text + "_value", captured.emplace_back(make_prim_value(symbol))->type));
      }
    }
    if (!extents.empty()) extra.push_back(make_var("dims", captured.emplace_back(make_shape(extents))->type));

    std::string name = outer_name_ + "_" + binding.var->name;
    while (builder().module().find(name)) name += "_";
    const auto with_body = [&](const Expr& body) {
      return make_function(concatenated(function->params, extra), body, function->result_type, function->pure,
                           function->attrs, function->span);
    };
    Lifted result{make_global(name, with_body(function->body)->type), std::move(captured)};

    Builder inner;
    CallRedirector redirector(inner);
    redirector.lifted[binding.var] = result;
    const BindingBlock self{false, {closure_binding(binding.var, result, binding.span)}};
    const Function global = redirector.mutate(
        with_body(make_seq(concatenated({self}, function->sequence().blocks), function->sequence().result)));
    builder().module().functions[name] = with_fresh_definitions(settle_dataflow_scopes(remove_dead_bindings(global)));
    return result;
  }

  std::string outer_name_;
};

}  // namespace

Module lift_lambdas(const Module& module) {
  Builder builder(module);
  for (const auto& [name, function] : module.functions) {
    if (!function->is<FunctionNode>()) continue;
    Lifter lifter(builder, name);
    const Function result = lifter.mutate(Function(function->as<FunctionNode>()));
    if (!lifter.lifted.empty()) builder.module().functions[name] = remove_dead_bindings(result);
  }
  return builder.module();
}

}  // namespace relaxc
