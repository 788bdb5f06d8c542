// The numbers in the cases below are those of the fields in onnx.proto.

#include "onnx/model.h"

#include <protozero/pbf_reader.hpp>

#include "onnx/codes.h"
#include "support/cancellation.h"
#include "support/git_lfs.h"

namespace relaxc::onnx {
namespace {

using protozero::pbf_reader;
using Wire = protozero::pbf_wire_type;

constexpr uint32_t varint(uint32_t field) { return protozero::tag_and_type(field, Wire::varint); }
constexpr uint32_t bytes(uint32_t field) { return protozero::tag_and_type(field, Wire::length_delimited); }
constexpr uint32_t fixed32(uint32_t field) { return protozero::tag_and_type(field, Wire::fixed32); }
constexpr uint32_t fixed64(uint32_t field) { return protozero::tag_and_type(field, Wire::fixed64); }

/// Appends a packed field.
template <class T, class Range>
void extend(std::vector<T>& items, const Range& packed) {
  for (const auto item : packed) items.push_back(item);
}

std::string read_domain(pbf_reader& message) {
  std::string domain = message.get_string();
  return domain == "ai.onnx" ? "" : domain;
}

std::pair<std::string, std::string> read_entry(pbf_reader message) {
  std::pair<std::string, std::string> entry;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes(1): entry.first = message.get_string(); break;
      case bytes(2): entry.second = message.get_string(); break;
      default: message.skip();
    }
  }
  return entry;
}

StoredTensor read_tensor(pbf_reader message, const Bytes& content) {
  stop_if_asked();
  StoredTensor tensor;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case varint(1): tensor.dims.push_back(message.get_int64()); break;
      case bytes(1): extend(tensor.dims, message.get_packed_int64()); break;
      case varint(2): tensor.data_type = message.get_int64(); break;
      case fixed32(4): tensor.listed_data.push_back(message.get_fixed32()); break;
      case bytes(4): extend(tensor.listed_data, message.get_packed_fixed32()); break;
      case varint(5):
      case varint(7):
      case varint(11): tensor.listed_data.push_back(message.get_uint64()); break;
      case bytes(5):
      case bytes(7):
      case bytes(11): extend(tensor.listed_data, message.get_packed_uint64()); break;
      case fixed64(10): tensor.listed_data.push_back(message.get_fixed64()); break;
      case bytes(10): extend(tensor.listed_data, message.get_packed_fixed64()); break;
      case bytes(6): tensor.strings.push_back(message.get_string()); break;
      case bytes(8): tensor.name = message.get_string(); break;
      case bytes(9): {
        const protozero::data_view raw = message.get_view();
        tensor.raw_data = content.slice(raw.data() - content.view().data(), raw.size());
        break;
      }
      case bytes(13): tensor.external_data.insert(read_entry(message.get_message())); break;
      case varint(14): tensor.is_external = message.get_int64() == 1; break;
      default: message.skip();
    }
  }
  return tensor;
}

/// `depth` counts the graphs around this one.
Graph read_graph(pbf_reader message, const Bytes& content, int depth);

Attribute read_attribute(pbf_reader message, const Bytes& content, int depth) {
  Attribute attribute;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes(1): attribute.name = message.get_string(); break;
      case fixed32(2): attribute.real = message.get_float(); break;
      case varint(3): attribute.integer = message.get_int64(); break;
      case bytes(4): attribute.text = message.get_string(); break;
      case bytes(5): attribute.tensor = read_tensor(message.get_message(), content); break;
      case bytes(6):
        attribute.graph = std::make_shared<Graph>(read_graph(message.get_message(), content, depth + 1));
        break;
      case fixed32(7): attribute.reals.push_back(message.get_float()); break;
      case bytes(7): extend(attribute.reals, message.get_packed_float()); break;
      case varint(8): attribute.integers.push_back(message.get_int64()); break;
      case bytes(8): extend(attribute.integers, message.get_packed_int64()); break;
      case bytes(9): attribute.texts.push_back(message.get_string()); break;
      case bytes(21): attribute.reference = message.get_string(); break;
      case varint(20): attribute.kind = static_cast<Attribute::Kind>(message.get_enum()); break;
      default: message.skip();
    }
  }
  return attribute;
}

Node read_node(pbf_reader message, const Bytes& content, int depth) {
  stop_if_asked();
  Node node;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes(1): node.inputs.push_back(message.get_string()); break;
      case bytes(2): node.outputs.push_back(message.get_string()); break;
      case bytes(3): node.name = message.get_string(); break;
      case bytes(4): node.op_type = message.get_string(); break;
      case bytes(5): node.attributes.push_back(read_attribute(message.get_message(), content, depth)); break;
      case bytes(7): node.domain = read_domain(message); break;
      case bytes(8): node.overload = message.get_string(); break;
      default: message.skip();
    }
  }
  return node;
}

std::vector<Dimension> read_shape(pbf_reader message) {
  std::vector<Dimension> shape;
  while (message.next(1, Wire::length_delimited)) {
    Dimension& dimension = shape.emplace_back();
    for (pbf_reader field = message.get_message(); field.next();) {
      switch (field.tag_and_type()) {
        case varint(1): dimension.value = field.get_int64(); break;
        case bytes(2): dimension.name = field.get_string(); break;
        default: field.skip();
      }
    }
  }
  return shape;
}

void read_type(pbf_reader message, ValueInfo& info) {
  if (!message.next(1, Wire::length_delimited)) return;
  for (pbf_reader tensor = message.get_message(); tensor.next();) {
    switch (tensor.tag_and_type()) {
      case varint(1): info.data_type = tensor.get_int64(); break;
      case bytes(2): info.shape = read_shape(tensor.get_message()); break;
      default: tensor.skip();
    }
  }
}

void read_item_type(pbf_reader message, ValueInfo& info) {
  if (!message.next(4, Wire::length_delimited)) return;
  pbf_reader sequence = message.get_message();
  if (!sequence.next(1, Wire::length_delimited)) return;
  pbf_reader type = sequence.get_message();
  ValueInfo item;
  read_type(type, item);
  for (pbf_reader map = type.next(5, Wire::length_delimited) ? type.get_message() : pbf_reader(); map.next();) {
    switch (map.tag_and_type()) {
      case varint(1): info.key_type = map.get_int64(); break;
      case bytes(2): read_type(map.get_message(), item); break;
      default: map.skip();
    }
  }
  info.item_type = item.data_type;
}

ValueInfo read_value_info(pbf_reader message) {
  ValueInfo info;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes(1): info.name = message.get_string(); break;
      case bytes(2): {
        const pbf_reader type = message.get_message();
        read_type(type, info);
        read_item_type(type, info);
        break;
      }
      default: message.skip();
    }
  }
  return info;
}

Graph read_graph(pbf_reader message, const Bytes& content, int depth) {
  static constexpr int kDeepest = 64;
  if (depth > kDeepest) throw Error(codes::kUnsupported, {}, "graphs are nested more than {} deep", kDeepest);
  Graph graph;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes(1): graph.nodes.push_back(read_node(message.get_message(), content, depth)); break;
      case bytes(2): graph.name = message.get_string(); break;
      case bytes(5): graph.initializers.push_back(read_tensor(message.get_message(), content)); break;
      case bytes(11): graph.inputs.push_back(read_value_info(message.get_message())); break;
      case bytes(12): graph.outputs.push_back(read_value_info(message.get_message())); break;
      case bytes(15): throw Error(codes::kUnsupported, {}, "sparse initializers are not supported");
      default: message.skip();
    }
  }
  return graph;
}

/// A domain that is imported more than once has its highest version.
void read_opset(pbf_reader message, Opsets& opsets) {
  std::pair<std::string, int64_t> opset;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes(1): opset.first = read_domain(message); break;
      case varint(2): opset.second = message.get_int64(); break;
      default: message.skip();
    }
  }
  int64_t& version = opsets.insert(opset).first->second;
  version = std::max(version, opset.second);
}

LocalFunction read_function(pbf_reader message, const Bytes& content) {
  LocalFunction function;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes(1): function.name = message.get_string(); break;
      case bytes(4): function.body.inputs.emplace_back().name = message.get_string(); break;
      case bytes(5): function.body.outputs.emplace_back().name = message.get_string(); break;
      case bytes(6): function.attribute_names.push_back(message.get_string()); break;
      case bytes(7): function.body.nodes.push_back(read_node(message.get_message(), content, 0)); break;
      case bytes(9): read_opset(message.get_message(), function.opsets); break;
      case bytes(10): function.domain = read_domain(message); break;
      case bytes(11): function.defaults.push_back(read_attribute(message.get_message(), content, 0)); break;
      case bytes(13): function.overload = message.get_string(); break;
      default: message.skip();
    }
  }
  return function;
}

Error not_a_model(const Bytes& content) {
  if (content.size() >= 8 && content.view().substr(4, 4) == "ORTM") {
    return Error(codes::kInvalidModel, {}, "this is not an ONNX model, but in ONNX Runtime's own `.ort` format")
        .help("give the `.onnx` file from which it was made");
  }
  return with_lfs_hint(
      Error(codes::kInvalidModel, {}, "this is not an ONNX model{}", content.size() == 0 ? ": it is empty" : ""),
      content.view());
}

}  // namespace

Model read_model(const Bytes& content) {
  Model model;
  bool has_version = false;
  bool has_graph = false;
  try {
    for (pbf_reader message(content.view().data(), content.size()); message.next();) {
      switch (message.tag_and_type()) {
        case varint(1): has_version = message.get_int64() > 0; break;
        case bytes(2): model.producer = message.get_string(); break;
        case bytes(4): model.domain = message.get_string(); break;
        case varint(5): model.version = message.get_int64(); break;
        case bytes(6): model.description = message.get_string(); break;
        case bytes(7):
          model.graph = read_graph(message.get_message(), content, 0);
          has_graph = true;
          break;
        case bytes(8): read_opset(message.get_message(), model.opsets); break;
        case bytes(14): model.metadata.insert(read_entry(message.get_message())); break;
        case bytes(25): model.functions.push_back(read_function(message.get_message(), content)); break;
        default: message.skip();
      }
    }
  } catch (const protozero::exception& fault) {
    if (!has_version) throw not_a_model(content);
    const bool ends_early = dynamic_cast<const protozero::end_of_buffer_exception*>(&fault) != nullptr;
    throw Error(codes::kInvalidModel, {}, "this ONNX model is {}",
                ends_early ? strf("truncated: its {} bytes end in the middle of a field", content.size()) : "corrupt");
  }
  if (!has_version && !has_graph) throw not_a_model(content);
  if (!has_graph || model.opsets.empty()) {
    throw Error(codes::kInvalidModel, {}, "this ONNX model is truncated or incomplete: it has no {}",
                has_graph ? "opset" : "graph");
  }
  return model;
}

}  // namespace relaxc::onnx
