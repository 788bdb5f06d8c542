// Operators whose rules are Python functions, which `relaxc.relax._user_ops` keeps.

#include "ops/user_ops.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>

#include "ir/type_context.h"
#include "ir_casters.h"

namespace relaxc::python {
namespace {

template <class Result, class... Args>
Result ask(const char* rule, std::string_view wanted, const CallNode& call, const Args&... args) {
  const nb::gil_scoped_acquire locked;
  // The node may be on the stack, and Python may keep what it is given.
  return result_as<Result>(nb::module_::import_("relaxc.relax._user_ops").attr(rule)(make(CallNode(call)), args...),
                           wanted);
}

Type infer(TypeContext& context) { return ask<Type>("infer", "struct info from FInferStructInfo", context.call()); }

Expr canonical(TypeContext& context) {
  return ask<std::optional<Expr>>("normalize", "an expression from FNormalize", context.call()).value_or(Expr());
}

Expr expand(Builder& builder, const CallNode& call) {
  const auto [body, module] =
      ask<std::pair<Expr, Module>>("legalize", "an expression from FLegalize", call, builder.module());
  builder.module().functions.insert(module.functions.begin(), module.functions.end());
  return builder.normalize(body);
}

}  // namespace

void bind_user_ops(nb::module_& module) {
  module.def("define_op", [](const std::string& name, bool is_pure, bool normalizes, bool legalizes) {
    OpDef& op = define_user_op(name);
    op.effect = is_pure ? Effect::kPure : Effect::kImpure;
    op.infer = infer;
    op.canonical = normalizes ? canonical : nullptr;
    op.expand = legalizes ? expand : nullptr;
  });
}

}  // namespace relaxc::python
