#include "onnx/node_order.h"

#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "onnx/codes.h"
#include "support/containers.h"

namespace relaxc::onnx {
namespace {

using Names = std::vector<std::string_view>;

/// What `node` reads of the graph that it stands in, or of those around that.
Names reads_of(const Node& node) {
  Names reads(node.inputs.begin(), node.inputs.end());
  for (const Attribute& attribute : node.attributes) {
    if (!attribute.graph) continue;
    const Graph& graph = *attribute.graph;
    std::unordered_set<std::string_view> own;
    Names inner;
    for (const ValueInfo& input : graph.inputs) own.insert(input.name);
    for (const StoredTensor& initializer : graph.initializers) own.insert(initializer.name);
    for (const Node& each : graph.nodes) {
      own.insert(each.outputs.begin(), each.outputs.end());
      append(inner, reads_of(each));
    }
    for (const ValueInfo& output : graph.outputs) inner.emplace_back(output.name);
    std::ranges::copy_if(inner, std::back_inserter(reads), [&](std::string_view name) { return !own.contains(name); });
  }
  return reads;
}

}  // namespace

std::vector<const Node*> in_dependency_order(const Graph& graph) {
  std::unordered_map<std::string_view, size_t> makers;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const std::string& output : graph.nodes[i].outputs) makers.emplace(output, i);
  }
  makers.erase("");
  // A name that the graph is given is defined from the start, even if a node defines it again.
  for (const ValueInfo& input : graph.inputs) makers.erase(input.name);

  enum class State : uint8_t { kUnseen, kWaiting, kPlaced };
  std::vector<State> states(graph.nodes.size(), State::kUnseen);
  std::vector<const Node*> order;
  // Each node that waits, with the names that it has yet to look at.
  std::vector<std::pair<size_t, Names>> waiting;
  const auto visit = [&](size_t i) {
    if (states[i] != State::kUnseen) return;
    states[i] = State::kWaiting;
    waiting.emplace_back(i, reads_of(graph.nodes[i]));
  };
  for (size_t first = 0; first < graph.nodes.size(); ++first) {
    for (visit(first); !waiting.empty();) {
      auto& [node, reads] = waiting.back();
      if (reads.empty()) {
        states[node] = State::kPlaced;
        order.push_back(&graph.nodes[node]);
        waiting.pop_back();
        continue;
      }
      const std::string_view name = reads.back();
      reads.pop_back();
      const size_t* maker = find_in(makers, name);
      if (maker && states[*maker] == State::kWaiting)
        throw Error(codes::kInvalidModel, {}, "'{}' is computed from itself", name);
      if (maker) visit(*maker);
    }
  }
  return order;
}

}  // namespace relaxc::onnx
