#include "analysis/aliases.h"
#include "analysis/patterns.h"
#include "arith/analyzer.h"
#include "arith/build.h"
#include "ir/mutator.h"
#include "ir/stmt_traverse.h"
#include "ops/registry.h"
#include "transform/kernel_binding.h"
#include "transform/passes.h"

namespace relaxc {
namespace {

/// Whether the two sizes are equal wherever the kernel would not have failed. A prefix is copied in order too.
bool keeps_size(const BoundKernel& kernel, const PrimExprs& from, const PrimExprs& to) {
  Analyzer analyzer;
  walk_exprs(kernel.func->body, [&](const PrimExpr& expr) {
    if (expr->kind == PrimKind::kCheck) analyzer.assume(substitute(expr->operands[0], kernel.symbols));
  });
  return analyzer.can_prove_equal(product(from), product(to));
}

class ViewMaker : public Mutator {
 public:
  ViewMaker(Builder& builder, const Function& function) : Mutator(builder), aliases_(function, builder.module()) {}

 private:
  Expr rewrite(const Binding& binding, const Expr& value) override {
    // An output keeps its copy, so that a caller is not handed a view of an argument.
    if (!binding.var->is_dataflow || aliases_.touches_written(binding)) return value;
    const std::optional<BoundKernel> kernel = bind_kernel(builder().module(), value);
    if (!kernel || kernel->call.returns_tuple || kernel->call.inputs.empty() || !kernel->func->params[0].buffer)
      return value;
    const auto [verdict, is_new] = verdicts_.try_emplace(kernel->func);
    if (is_new) verdict->second = has_reshape_pattern(*kernel->func);
    const Expr& source = kernel->call.inputs[0];
    const PrimExprs shape = extents_of(value->type).value_or(PrimExprs());
    if (!verdict->second || !keeps_size(*kernel, extents_of(source->type).value_or(PrimExprs()), shape)) return value;
    return with_span(call_op("reshape", {source, make_shape(shape)}), value->span);
  }

  Aliases aliases_;
  std::unordered_map<PrimFunc, bool> verdicts_;
};

}  // namespace

Module rewrite_dataflow_reshapes(const Module& module) {
  return map_functions(module, [](Builder& builder, const Function& f) { return ViewMaker(builder, f).mutate(f); });
}

}  // namespace relaxc
