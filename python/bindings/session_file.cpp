// What a session's options change in a model, between reading and translating it.

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <protozero/pbf_reader.hpp>

#include "bindings.h"
#include "onnx/model_file.h"
#include "support/containers.h"

namespace relaxc::python {
namespace {

using onnx::ModelFile;
using Fields = std::vector<std::string_view>;
using Sizes = std::map<std::string, int64_t>;

// The numbers of fields in onnx.proto that a translation does not need.
constexpr uint32_t kGraph = 7, kGraphDescription = 10, kInput = 11;
constexpr uint32_t kType = 2, kTensorType = 1, kShape = 2, kDimension = 1, kDenotation = 3;

/// The strings or messages that `path` leads to, through the last of each message on the way.
Fields fields_at(std::string_view message, std::initializer_list<uint32_t> path) {
  Fields found{message};
  for (const uint32_t number : path) {
    if (found.empty()) break;
    protozero::pbf_reader reader(found.back().data(), found.back().size());
    found.clear();
    while (reader.next(number, protozero::pbf_wire_type::length_delimited)) {
      const protozero::data_view field = reader.get_view();
      found.emplace_back(field.data(), field.size());
    }
  }
  return found;
}

std::string text_at(std::string_view message, std::initializer_list<uint32_t> path) {
  const Fields found = fields_at(message, path);
  return found.empty() ? "" : std::string(found.back());
}

void override_by_name(ModelFile& file, const Sizes& sizes) {
  for (std::vector<onnx::ValueInfo>* values : {&file.model.graph.inputs, &file.model.graph.outputs}) {
    for (onnx::ValueInfo& value : *values) {
      for (size_t axis = 0; value.shape && axis < value.shape->size(); ++axis) {
        onnx::Dimension& dimension = (*value.shape)[axis];
        const int64_t* size = dimension.name.empty() ? nullptr : find_in(sizes, dimension.name);
        if (size) dimension.value = *size;
      }
    }
  }
}

void override_by_denotation(ModelFile& file, const Sizes& sizes) {
  const Fields inputs = fields_at(file.content.view(), {kGraph, kInput});
  for (size_t i = 0; i < inputs.size(); ++i) {
    std::optional<std::vector<onnx::Dimension>>& shape = file.model.graph.inputs[i].shape;
    const Fields dimensions = fields_at(inputs[i], {kType, kTensorType, kShape, kDimension});
    for (size_t axis = 0; shape && axis < std::min(shape->size(), dimensions.size()); ++axis) {
      std::string denotation = text_at(dimensions[axis], {kDenotation});
      for (char& letter : denotation) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
      const int64_t* size = denotation.empty() ? nullptr : find_in(sizes, denotation);
      if (size && (*shape)[axis].value.value_or(-1) < 0) (*shape)[axis].value = *size;
    }
  }
}

void override_initializer(ModelFile& file, const std::string& name, int64_t data_type, const std::vector<int64_t>& dims,
                          const Tensor& elements) {
  for (onnx::StoredTensor& stored : file.model.graph.initializers) {
    if (stored.name == name) stored = {.name = name, .data_type = data_type, .dims = dims, .raw_data = elements.bytes};
  }
}

}  // namespace

void bind_session_file(nb::module_& module) {
  module.def("override_by_name", override_by_name, "Fixes the dimensions of inputs and outputs that have these names.");
  module.def("override_by_denotation", override_by_denotation,
             "Fixes the free dimensions of inputs that have these denotations, which are given in lower case.");
  module.def("override_initializer", override_initializer,
             "Replaces the initializer of this name, if there is one. The file shares `elements` from then on.");
  module.def(
      "relabel", [](ModelFile& file, const std::string& label) { file.path = label; },
      "Sets what diagnostics call the model.");
  module.def("graph_description", [](const ModelFile& file) {
    const std::string text = text_at(file.content.view(), {kGraph, kGraphDescription});
    return nb::bytes(text.data(), text.size());
  });
}

}  // namespace relaxc::python
