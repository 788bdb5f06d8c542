#include "onnx/ml_labels.h"

#include <array>

#include "onnx/codes.h"
#include "support/codes.h"
#include "support/containers.h"

namespace relaxc::onnx {
namespace {

constexpr std::array kLabelLists = {"cats_strings", "classes_strings", "classlabels_strings",
                                    "keys_strings", "value_strings",   "values_strings"};

}  // namespace

StringTable::StringTable(const Model& model) {
  add(model.graph);
  for (const LocalFunction& function : model.functions) add(function.body);
}

void StringTable::add(const Graph& graph) {
  for (const StoredTensor& initializer : graph.initializers) add(initializer.strings);
  for (const Node& node : graph.nodes) add(node);
}

void StringTable::add(const Node& node) {
  std::vector<std::string> single;
  if (node.op_type == "LabelEncoder" || node.op_type == "CategoryMapper") single = {kDefaultString};
  bool has_strings = false;
  for (const Attribute& attribute : node.attributes) {
    if (attribute.name == "default_string" || attribute.name == "value_string") single = {attribute.text};
    if (contains(kLabelLists, attribute.name)) add(attribute.texts);
    if (attribute.graph) add(*attribute.graph);
    add(attribute.tensor.strings);
    has_strings |= attribute.kind == Attribute::Kind::kString || attribute.kind == Attribute::Kind::kStrings ||
                   attribute.tensor.data_type == kStringType;
  }
  if (has_strings) add(single);
}

void StringTable::add(std::span<const std::string> strings) {
  for (const std::string& text : strings) {
    if (codes_.try_emplace(text, strings_.size()).second) strings_.push_back(text);
  }
}

Tensor StringTable::codes_of(std::span<const std::string> strings) const {
  Tensor tensor = Tensor::allocate(kCodeDType, {std::ssize(strings)});
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const int64_t* code = find_in(codes_, strings[i]);
    if (!code) throw Error(codes::kUnsupported, {}, "the string '{}' must be written in the node itself", strings[i]);
    tensor.set(i, {kInt64, *code});
  }
  return tensor;
}

std::optional<MapKeys> zipped_keys(const Graph& graph, const std::string& output) {
  const auto node = std::ranges::find_if(graph.nodes, [&](const Node& each) { return contains(each.outputs, output); });
  if (node == graph.nodes.end() || node->op_type != "ZipMap") return std::nullopt;
  for (const Attribute& attribute : node->attributes) {
    if (attribute.name == "classlabels_strings" && !attribute.texts.empty()) return attribute.texts;
    if (attribute.name == "classlabels_int64s" && !attribute.integers.empty()) return attribute.integers;
  }
  return std::nullopt;
}

}  // namespace relaxc::onnx
