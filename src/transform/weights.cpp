#include "transform/weights.h"

#include "ir/mutator.h"
#include "support/containers.h"
#include "transform/cleanup.h"

namespace relaxc {
namespace {

class ConstantReplacer : public Mutator {
 public:
  using Mutator::Mutator;

  Vars weights;
  std::vector<Tensor> values;

 private:
  Expr as_weight(const Expr& expr) {
    if (const auto* tuple = expr->as<TupleNode>())
      return make_tuple(mapped(tuple->fields, [&](const Expr& field) { return as_weight(field); }));
    const auto* constant = expr->as<ConstantNode>();
    if (!constant || !constant->value.dtype.is_float() || constant->value.size() <= 1) return expr;
    Var& weight = known_[expr];
    if (!weight) {
      weight = weights.emplace_back(make_var(strf("weight{}", weights.size()), expr->type));
      values.push_back(constant->value);
    }
    return weight;
  }

  Expr rewrite(const Binding& /*binding*/, const Expr& value) override {
    if (!value->is<CallNode>()) return as_weight(value);
    return edit(value->to<CallNode>(), [&](CallNode& call) {
      for (Expr& arg : call.args) arg = as_weight(arg);
    });
  }

  std::unordered_map<Expr, Var> known_;
};

}  // namespace

Function with_weights_as_params(const Function& function) {
  Builder builder;
  ConstantReplacer replacer(builder);
  const Function result = replacer.mutate(function);
  Attrs attrs = result->attrs;
  attrs.set(attr::kNumInput, result->params.size());
  attrs.set("params", replacer.values);
  return make_function(concatenated(result->params, replacer.weights), result->body, result->result_type, result->pure,
                       attrs, result->span);
}

Function with_bundled_weights(Builder& builder, const FunctionNode& function, const SplitParams& params,
                              const std::string& name) {
  const Var bundle = make_var(name, tuple_type(mapped(params.weights, [](const Var& weight) { return weight->type; })));
  const SeqNode& body = function.sequence();
  BindingBlock unpacking{!body.blocks.empty() && body.blocks.front().is_dataflow, {}};
  for (const Var& weight : params.weights) {
    unpacking.bindings.push_back({weight, make_tuple_item(bundle, std::ssize(unpacking.bindings)), {}, weight->span});
  }
  const Function bundled = make_function(concatenated(params.inputs, {bundle}),
                                         make_seq(concatenated({unpacking}, body.blocks), body.result),
                                         function.result_type, function.pure, function.attrs, function.span);
  return settle_dataflow_scopes(Mutator(builder).mutate(bundled));
}

}  // namespace relaxc
