// What a session needs of an ONNX file, and of its results.

#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "bridge.h"
#include "codegen/digest.h"
#include "interrupts.h"
#include "onnx/import.h"
#include "onnx/tensor_reader.h"
#include "support/containers.h"
#include "support/file.h"

namespace relaxc::python {
namespace {

using onnx::ModelFile;

void open_model(ModelFile* self, const nb::bytes& given, bool is_path, const std::vector<nb::bytes>& allowed_folders) {
  const std::string_view text(given.c_str(), given.size());
  const std::string path(is_path ? text : "<bytes>");
  const std::vector<std::string> folders = mapped(allowed_folders, text_of);
  const Unlocked unlocked;
  new (self) ModelFile(is_path ? copy_file(path) : Bytes::copy_of(text), path, folders);
}

nb::object decoded(const std::string& text) {
  return nb::bytes(text.data(), text.size()).attr("decode")("utf-8", "replace");
}

std::string type_of(const onnx::ValueInfo& value) {
  if (value.item_type == 0) return strf("tensor({})", onnx::name_of(value.data_type));
  const std::string item = strf("tensor({})", onnx::name_of(value.item_type));
  return value.key_type == 0 ? strf("seq({})", item) : strf("seq(map({},{}))", onnx::name_of(value.key_type), item);
}

/// Its name, its type as ONNX Runtime writes it, and its shape.
nb::tuple declared(const onnx::ValueInfo& value) {
  const std::string type = type_of(value);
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

nb::list inputs_of(const ModelFile& file, bool with_initializers) {
  const onnx::Graph& graph = file.model.graph;
  nb::list inputs;
  for (const onnx::ValueInfo& input : graph.inputs) {
    const bool has_initializer = std::ranges::count(graph.initializers, input.name, &onnx::StoredTensor::name) > 0;
    if (has_initializer == with_initializers) inputs.append(declared(input));
  }
  return inputs;
}

nb::dict metadata_of(const ModelFile& file) {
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

std::vector<nb::object> strings_of(const ModelFile& file) {
  return mapped(onnx::StringTable(file.model).strings(), decoded);
}

/// None unless a ZipMap gives that output.
nb::object map_keys(const ModelFile& file, size_t output) {
  const onnx::Graph& graph = file.model.graph;
  const std::optional<onnx::MapKeys> keys = onnx::zipped_keys(graph, graph.outputs.at(output).name);
  if (!keys) return nb::none();
  const auto* integers = std::get_if<std::vector<int64_t>>(&*keys);
  return integers ? nb::cast(*integers) : nb::cast(mapped(std::get<std::vector<std::string>>(*keys), decoded));
}

/// A dict for each row of `values`: `columns`, with the value in each column in place of its number.
nb::list zipped(const nb::dict& columns, const nb::ndarray<const float, nb::ndim<2>, nb::device::cpu>& values) {
  std::vector<std::pair<nb::handle, size_t>> entries;
  for (const auto [key, column] : columns) {
    if (entries.emplace_back(key, nb::cast<size_t>(column)).second >= values.shape(1)) throw nb::index_error();
  }
  nb::list maps;
  for (size_t row = 0; row < values.shape(0); ++row) {
    // A copy has its keys in place already, and never grows.
    const auto map = nb::steal<nb::dict>(PyDict_Copy(columns.ptr()));
    if (!map.is_valid()) throw nb::python_error();
    for (const auto& [key, column] : entries) map[key] = nb::float_(values(row, column));
    maps.append(map);
  }
  return maps;
}

/// All the bytes that a translation depends on.
std::vector<Tensor> contents_of(const ModelFile& file) {
  return mapped(concatenated({file.content}, file.external_data.all()),
                [](const Bytes& bytes) { return Tensor{kUInt8, {}, {std::ssize(bytes)}, bytes}; });
}

using Extent = std::variant<int64_t, std::string>;

nb::object translate(const ModelFile& file, const std::map<std::string, std::vector<Extent>>& given) {
  InputShapes shapes;
  for (const auto& [name, shape] : given) {
    shapes[name] = mapped(shape, [](const Extent& extent) {
      const auto* number = std::get_if<int64_t>(&extent);
      return number ? onnx::Dimension{*number, {}} : onnx::Dimension{{}, std::get<std::string>(extent)};
    });
  }
  Module module;
  {
    const Unlocked unlocked;
    module = import_onnx(file, shapes);
  }
  return meta_to_python(box(std::move(module)));
}

std::string digest(const nb::bytes& text, const std::vector<Tensor>& contents) {
  std::vector<std::string_view> parts = {{text.c_str(), text.size()}};
  for (const Tensor& each : contents) parts.push_back(each.bytes.view());
  const Unlocked unlocked;
  return digest_of(parts);
}

}  // namespace

void bind_onnx(nb::module_& module) {
  nb::class_<ModelFile>(module, "OnnxFile", "An ONNX model that has been read, but not translated.")
      .def("__init__", open_model)
      .def("inputs", inputs_of)
      .def("outputs", [](const ModelFile& file) { return mapped(file.model.graph.outputs, declared); })
      .def("metadata", metadata_of)
      .def("strings", strings_of)
      .def("map_keys", map_keys)
      .def("contents", contents_of)
      .def("translate", translate);
  module.def("digest", digest);
  module.def("zipped", zipped);
}

}  // namespace relaxc::python
