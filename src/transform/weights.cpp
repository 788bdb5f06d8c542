#include "transform/weights.h"

#include "ir/codes.h"
#include "ir/mutator.h"
#include "support/containers.h"
#include "transform/cleanup.h"

namespace relaxc {

std::optional<SplitParams> split_params(const FunctionNode& function) {
  const std::optional<int64_t> count = function.attrs[attr::kNumInput].as_int();
  if (!count) return std::nullopt;
  const Vars& params = function.params;
  if (*count < 0 || *count > std::ssize(params)) {
    throw Error(codes::kInvalidArgument, function.span, "`num_input` is {}, but the function has {}", *count,
                counted(params.size(), "parameter"));
  }
  return SplitParams{{params.begin(), params.begin() + *count}, {params.begin() + *count, params.end()}};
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
