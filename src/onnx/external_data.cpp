#include "onnx/external_data.h"

#include "onnx/tensor_reader.h"
#include "support/error.h"

namespace relaxc::onnx {
namespace {

struct Collector {
  void add(const StoredTensor& tensor) {
    if (!tensor.is_external) return;
    try {
      found.push_back(reader.read(tensor).bytes);
    } catch (const Error&) {
      found.emplace_back();
    }
  }

  void add(const Attribute& attribute) {
    add(attribute.tensor);
    if (attribute.graph) add(*attribute.graph);
  }

  void add(const Graph& graph) {
    for (const StoredTensor& tensor : graph.initializers) add(tensor);
    for (const Node& node : graph.nodes) {
      for (const Attribute& attribute : node.attributes) add(attribute);
    }
  }

  TensorReader reader;
  std::vector<Bytes> found;
};

}  // namespace

std::vector<Bytes> external_data(const Model& model, const std::string& path) {
  Collector collector{TensorReader(path)};
  collector.add(model.graph);
  for (const LocalFunction& function : model.functions) {
    for (const Attribute& attribute : function.defaults) collector.add(attribute);
    collector.add(function.body);
  }
  return collector.found;
}

}  // namespace relaxc::onnx
