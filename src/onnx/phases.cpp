#include "onnx/phases.h"

#include <array>
#include <cmath>
#include <numbers>

#include "support/containers.h"

namespace relaxc::onnx {
namespace {

bool is_transform(const Node& node) { return node.domain.empty() && (node.op_type == "STFT" || node.op_type == "DFT"); }

bool only_moves_elements(const Node& node) {
  static constexpr std::array kNames = {"Gather", "Identity", "Reshape",   "Slice",
                                        "Split",  "Squeeze",  "Transpose", "Unsqueeze"};
  return node.domain.empty() && !node.inputs.empty() && contains(kNames, node.op_type);
}

}  // namespace

PhaseFinder::PhaseFinder(const Graph& graph) {
  if (std::ranges::none_of(graph.nodes, is_transform)) return;
  for (const Node& node : graph.nodes) {
    for (const std::string& output : node.outputs) sources_[output] = &node;
  }
  sources_.erase("");
}

const Node* PhaseFinder::source(const std::string& name, std::string_view op_type, size_t inputs) const {
  const Node* const* found = find_in(sources_, name);
  const Node* node = found ? *found : nullptr;
  return node && node->domain.empty() && node->op_type == op_type && node->inputs.size() == inputs ? node : nullptr;
}

bool PhaseFinder::is_part_of_transform(std::string name) const {
  // The count ends a cycle.
  for (size_t steps = 0; steps < sources_.size() && sources_.contains(name); ++steps) {
    const Node& node = *sources_.at(name);
    if (!only_moves_elements(node)) return is_transform(node);
    name = node.inputs[0];
  }
  return false;
}

std::optional<PhaseFinder::Parts> PhaseFinder::parts_of(const Node& node, Numbers number) const {
  if (node.outputs.size() != 1 || source(node.outputs[0], "Where", 3) != &node) return std::nullopt;
  const std::string& angle = node.inputs[2];
  const Node* const tangent = source(angle, "Atan", 1);
  const Node* const slope = tangent ? source(tangent->inputs[0], "Div", 2) : nullptr;
  const Node* const turned = source(node.inputs[1], "Where", 3);
  if (!slope || !turned) return std::nullopt;
  const auto is = [&](const std::string& name, std::string_view op_type, const std::string& first, double second) {
    const Node* const found = source(name, op_type, 2);
    const std::optional<double> given = found && found->inputs[0] == first ? number(found->inputs[1]) : std::nullopt;
    return given && std::abs(*given - second) <= second * 1e-7;
  };
  const Parts parts{slope->inputs[0], slope->inputs[1]};
  const bool fits = is(node.inputs[0], "Less", parts.real, 0) && is(turned->inputs[0], "Greater", parts.imaginary, 0) &&
                    is(turned->inputs[1], "Add", angle, std::numbers::pi) &&
                    is(turned->inputs[2], "Sub", angle, std::numbers::pi);
  return fits && is_part_of_transform(parts.imaginary) && is_part_of_transform(parts.real) ? std::optional(parts)
                                                                                           : std::nullopt;
}

}  // namespace relaxc::onnx
