// ONNX operators that hold graphs.

#include "onnx/translators.h"

namespace relaxc::onnx {
namespace {

Exprs conditional(NodeContext& c) {
  const Graph& then_graph = c.subgraph("then_branch");
  const Graph& else_graph = c.subgraph("else_branch");
  return c.graph().branch(c.term(0).reshape({}), [&](bool holds) { return c.run(holds ? then_graph : else_graph); });
}

}  // namespace

std::span<const Translator> control_translators() {
  static const Translator translators[] = {{"If", 1, conditional}};
  return translators;
}

}  // namespace relaxc::onnx
