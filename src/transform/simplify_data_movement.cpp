#include <numeric>

#include "arith/analyzer.h"
#include "ir/op.h"
#include "ops/registry.h"
#include "support/containers.h"
#include "transform/graph_rewriter.h"
#include "transform/passes.h"

namespace relaxc {
namespace {

Ints axes_of(const CallNode& permute, int rank) {
  Ints axes(rank);
  std::iota(axes.rbegin(), axes.rend(), 0);
  if (!permute.attrs["axes"].is_none()) axes = AttrTraits<Ints>::read(permute.attrs["axes"]);
  for (int64_t& axis : axes) axis += axis < 0 ? rank : 0;
  return axes;
}

Expr simplify(const Graph& graph, const Expr& value) {
  const TensorType* result = as_known_tensor(value);
  if (!result) return {};
  if (const CallNode* outer = graph.call(value, "permute_dims")) {
    Ints axes = axes_of(*outer, result->rank);
    const CallNode* inner = graph.call(outer->args[0], "permute_dims");
    if (inner) axes = mapped(axes, [first = axes_of(*inner, result->rank)](int64_t axis) { return first[axis]; });
    const Expr& source = (inner ? inner : outer)->args[0];
    if (std::ranges::is_sorted(axes)) return source;
    return inner ? call_op("permute_dims", {source}, {{"axes", axes}}) : Expr();
  }
  if (const CallNode* outer = graph.call(value, "reshape")) {
    const CallNode* inner = graph.call(outer->args[0], "reshape");
    const Expr& source = (inner ? inner : outer)->args[0];
    if (structural_equal(source->type, value->type)) return source;
    return inner ? call_op("reshape", {source, outer->args[1]}) : Expr();
  }
  const CallNode* conversion = graph.call(value, "astype");
  return conversion && structural_equal(conversion->args[0]->type, value->type) ? conversion->args[0] : Expr();
}

}  // namespace

Module simplify_data_movement(const Module& module) { return rewrite_graphs(module, simplify); }

}  // namespace relaxc
