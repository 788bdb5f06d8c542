#include "ir/mutator.h"
#include "ops/registry.h"
#include "transform/passes.h"

namespace relaxc {
namespace {

Expr forced(const Expr& function) {
  return function->to<FunctionNode>().pure ? with_attr(function, attr::kForcePure, true) : function;
}

Expr unwrap(Builder& builder, const Expr& value) {
  if (value->is<FunctionNode>()) return forced(value);
  if (builder.in_dataflow()) return {};  // No attribute lets an effect in there.
  if (const CallNode* call = as_op_call(value, "call_pure_packed")) {
    return with_type(
        make_call(call->args[0], {call->args.begin() + 1, call->args.end()}, {}, call->type_args, call->span),
        call->type);
  }
  const CallNode* call = as_op_call(value, "invoke_pure_closure");
  return call ? with_type(call_op("invoke_closure", call->args, {}, call->type_args), call->type) : Expr();
}

}  // namespace

Module remove_purity_checking(const Module& module) {
  return map_functions(rewrite_values(module, unwrap),
                       [](Builder&, const Function& f) -> Function { return forced(f)->as<FunctionNode>(); });
}

}  // namespace relaxc
