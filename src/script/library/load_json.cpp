// The tensors in the object graph that TVM prints with `show_meta=True`.

#include <nlohmann/json.hpp>

#include "script/codes.h"
#include "script/library/library.h"
#include "script/meta/convert.h"
#include "script/spelling.h"

namespace relaxc::script {
namespace {

using nlohmann::json;

Error malformed(std::string_view why) {
  return Error(codes::kInvalidArgument, {}, "this is not a table of constants as TVM prints it: {}", why);
}

/// A magic number, a reserved word, the device, the rank, the DLPack dtype, the extents, the size and the elements.
Tensor read_tensor(const std::string& base64) {
  const std::string bytes = from_base64(base64);
  size_t at = 0;
  const auto read = [&](DType dtype) {
    if (bytes.size() - at < dtype.size()) throw malformed("a tensor is cut short");
    return Scalar::load(dtype, &bytes[std::exchange(at, at + dtype.size())]).integer;
  };
  if (static_cast<uint64_t>(read(kUInt64)) != 0xDD5E40F096B4A13F) throw malformed("a tensor has the wrong header");
  read(kInt64);
  read(kInt64);
  const int64_t rank = read(kInt32);
  const int64_t code = read(kUInt8);
  const int64_t bits = read(kUInt8);
  read(kUInt16);
  constexpr std::string_view kKinds[] = {"int", "uint", "float", "", "bfloat"};
  const DType dtype = code == 6 ? kBool : to_dtype(strf("{}{}", code < 5 ? kKinds[code] : "float8_", bits));
  Extents shape;
  for (int64_t i = 0; i < rank; ++i) shape.push_back(read(kInt64));
  read(kInt64);
  return tensor_from_bytes(dtype, shape, std::string_view(bytes).substr(at));
}

/// Before v0.22, references are strings and tensors are kept apart.
class Graph {
 public:
  explicit Graph(const json& text) : text_(text), is_old_(text.contains("b64ndarrays")) {}

  Value table() const {
    const json& root = node(text_.at(is_old_ ? "root" : "root_index"));
    const json& items = root.at("data");
    Dict::Entries entries;
    for (size_t i = 0; i < items.size(); i += is_old_ ? 1 : 2) {
      const auto key = (is_old_ ? root.at("keys").at(i) : node(items.at(i)).at("data")).get<std::string>();
      if (!key.ends_with("Constant") && !key.ends_with("Const")) continue;
      Values constants;
      for (const json& each : node(items.at(is_old_ ? i : i + 1)).at("data"))
        constants.emplace_back(constant(node(each)));
      entries.emplace_back(key, list_of(std::move(constants)));
    }
    return make_item<Dict>(std::move(entries));
  }

 private:
  static size_t number(const json& reference) {
    return (reference.is_string() ? json::parse(reference.get<std::string>()) : reference).get<size_t>();
  }

  const json& node(const json& reference) const { return text_.at("nodes").at(number(reference)); }

  Expr constant(const json& object) const {
    const json& fields = object.at(is_old_ ? "attrs" : "data");
    const json& data = fields.at(fields.contains("data") ? "data" : "value");
    return make_constant(
        read_tensor((is_old_ ? text_.at("b64ndarrays").at(number(data)) : node(data).at("data")).get<std::string>()));
  }

  const json& text_;
  bool is_old_;
};

}  // namespace

Value load_constants(const std::string& text) {
  try {
    const json parsed = json::parse(text);
    return Graph(parsed).table();
  } catch (const json::exception& error) {
    throw malformed(error.what());
  }
}

}  // namespace relaxc::script
