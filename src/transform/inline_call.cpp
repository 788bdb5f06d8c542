#include "transform/inline_call.h"

#include "analysis/uses.h"
#include "ir/lattice.h"
#include "ir/mutator.h"
#include "support/codes.h"
#include "support/containers.h"
#include "transform/cleanup.h"

namespace relaxc {
namespace {

/// Copies a callee's body to where the builder stands.
class Splicer : public Mutator {
 public:
  explicit Splicer(Builder& builder) : Mutator(builder) { refresh_definitions(); }

  Expr inline_call(const FunctionNode& callee, const Exprs& args) {
    Substitution met;
    for (size_t i = 0; i < args.size(); ++i) match_symbols(callee.params[i]->type, args[i]->type, met);
    for (const auto& [symbol, extent] : met) replace(symbol, extent);
    // The checks that the call would have made are kept as one cast, since any parameter may define another's symbols.
    const Type expected = tuple_type(mapped(callee.params, [](const Var& param) { return param->type; }));
    Expr given = make_tuple(args);
    const bool fits = is_base_of(mutate(expected), given->type);
    if (!fits) given = rebind({make_var("args", expected), given, expected, builder().span()}, given);
    for (int64_t i = 0; i < std::ssize(args); ++i) {
      const Expr arg = fits ? args[i] : Expr(builder().emit(make_tuple_item(given, i), callee.params[i]->name));
      replace(callee.params[i], arg->is<TupleNode>() ? Expr(builder().emit(arg)) : arg);
    }
    const Expr result = splice(callee.sequence());
    const Type promised = mutate(callee.result_type);
    return is_base_of(promised, result->type) ? result : Expr(builder().match_cast(result, promised));
  }
};

class NamedInliner : public Mutator {
 public:
  NamedInliner(Builder& builder, const Module& callees, std::vector<std::string> around)
      : Mutator(builder), callees_(callees), around_(std::move(around)) {}

 private:
  void visit(const Binding& binding) override {
    const auto* call = binding.value->as<CallNode>();
    if (binding.cast || !call || !callees_.resolve<FunctionNode>(call->callee)) return Mutator::visit(binding);
    const Expr result = rewrite(binding, mutate(binding.value));
    if (result->is<VarNode>()) return replace(binding.var, result);
    rebind(binding, result);
  }

  Expr rewrite(const Binding& /*binding*/, const Expr& value) override {
    const auto* call = value->as<CallNode>();
    const Function callee = call ? callees_.resolve<FunctionNode>(call->callee) : nullptr;
    if (!callee) return value;
    const std::string& name = call->callee->to<GlobalNode>().name;
    if (contains(around_, name))
      throw Error(codes::kInvalidArgument, call->span, "`{}` calls itself, so it cannot be inlined", name);
    if (call->args.size() != callee->params.size()) {
      throw Error(codes::kArgumentCount, call->span, "`{}` takes {}, but is given {}", name,
                  counted(callee->params.size(), "argument"), call->args.size());
    }
    Builder inner;
    return inline_call(builder(), *NamedInliner(inner, callees_, concatenated(around_, {name})).mutate(callee),
                       call->args);
  }

  const Module& callees_;
  std::vector<std::string> around_;
};

}  // namespace

Expr inline_call(Builder& builder, const FunctionNode& callee, const Exprs& args) {
  return Splicer(builder).inline_call(callee, args);
}

Function inline_functions(const Function& function, const Module& callees) {
  Builder builder;
  return settle_dataflow_scopes(NamedInliner(builder, callees, {}).mutate(function));
}

}  // namespace relaxc
