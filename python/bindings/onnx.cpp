// What a session needs of an ONNX file, and of its results.

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "bridge.h"
#include "onnx/external_data.h"
#include "onnx/import.h"
#include "onnx/tensor_reader.h"
#include "support/containers.h"
#include "support/file.h"

namespace relaxc::python {
namespace {

struct OnnxFile {
  OnnxFile(const nb::bytes& given, bool is_path) {
    const std::string_view text(given.c_str(), given.size());
    path = is_path ? text : "<bytes>";
    content = is_path ? read_file(path) : Bytes::copy_of(text);
    try {
      model = onnx::read_model(content);
    } catch (Error& error) {
      throw error.locate(Span::named(path));
    }
  }

  std::string path;
  Bytes content;
  onnx::Model model;
};

nb::object decoded(const std::string& text) {
  return nb::bytes(text.data(), text.size()).attr("decode")("utf-8", "replace");
}

/// Its name, its type as ONNX Runtime writes it, and its shape.
nb::tuple declared(const onnx::ValueInfo& value) {
  const std::string type = value.item_type == 0 ? strf("tensor({})", onnx::name_of(value.data_type))
                                                : strf("seq(tensor({}))", onnx::name_of(value.item_type));
  if (!value.shape) return nb::make_tuple(decoded(value.name), type, nb::none());
  nb::list shape;
  for (const onnx::Dimension& dimension : *value.shape) {
    if (dimension.value.value_or(-1) >= 0) {
      shape.append(*dimension.value);
    } else {
      shape.append(dimension.name.empty() ? nb::none() : decoded(dimension.name));
    }
  }
  return nb::make_tuple(decoded(value.name), type, shape);
}

nb::list inputs_of(const OnnxFile& file, bool with_initializers) {
  const onnx::Graph& graph = file.model.graph;
  nb::list inputs;
  for (const onnx::ValueInfo& input : graph.inputs) {
    const bool has_initializer = std::ranges::count(graph.initializers, input.name, &onnx::StoredTensor::name) > 0;
    if (has_initializer == with_initializers) inputs.append(declared(input));
  }
  return inputs;
}

nb::dict metadata_of(const OnnxFile& file) {
  const onnx::Model& model = file.model;
  nb::dict custom;
  for (const auto& [key, value] : model.metadata) custom[decoded(key)] = decoded(value);
  nb::dict all;
  all["producer_name"] = decoded(model.producer);
  all["graph_name"] = decoded(model.graph.name);
  all["domain"] = decoded(model.domain);
  all["description"] = decoded(model.description);
  all["version"] = model.version;
  all["custom_metadata_map"] = custom;
  return all;
}

/// All the bytes that a translation depends on.
std::vector<Tensor> contents_of(const OnnxFile& file) {
  return mapped(concatenated({file.content}, onnx::external_data(file.model, file.path)),
                [](const Bytes& bytes) { return Tensor{kUInt8, {}, {std::ssize(bytes)}, bytes}; });
}

using Extent = std::variant<int64_t, std::string>;

nb::object translate(const OnnxFile& file, const std::map<std::string, std::vector<Extent>>& given) {
  InputShapes shapes;
  for (const auto& [name, shape] : given) {
    shapes[name] = mapped(shape, [](const Extent& extent) {
      const auto* number = std::get_if<int64_t>(&extent);
      return number ? onnx::Dimension{*number, {}} : onnx::Dimension{{}, std::get<std::string>(extent)};
    });
  }
  Module module;
  {
    const nb::gil_scoped_release unlocked;
    module = import_onnx(file.content, file.path, shapes);
  }
  return meta_to_python(box(std::move(module)));
}

/// `results`, with a copy in place of each that shares its memory with an input or an earlier result.
std::vector<Tensor> unshared(std::vector<Tensor> results, std::vector<Tensor> taken) {
  for (Tensor& result : results) {
    const auto is_shared = [&](const Tensor& other) { return result.bytes.shares_owner_with(other.bytes); };
    if (std::ranges::any_of(taken, is_shared)) result = result.clone();
    taken.push_back(result);
  }
  return results;
}

}  // namespace

void bind_onnx(nb::module_& module) {
  nb::class_<OnnxFile>(module, "OnnxFile", "An ONNX model that has been read, but not translated.")
      .def(nb::init<const nb::bytes&, bool>())
      .def("inputs", inputs_of)
      .def("outputs", [](const OnnxFile& file) { return mapped(file.model.graph.outputs, declared); })
      .def("metadata", metadata_of)
      .def("contents", contents_of)
      .def("translate", translate);
  module.def("unshared", unshared);
}

}  // namespace relaxc::python
