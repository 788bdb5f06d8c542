#pragma once

#include <vector>

#include "onnx/model.h"

namespace relaxc::onnx {

/// The nodes of `graph`, each after those whose outputs it or its subgraphs read, and otherwise in the file's order.
/// Raises an `Error` if they form a cycle.
std::vector<const Node*> in_dependency_order(const Graph& graph);

}  // namespace relaxc::onnx
