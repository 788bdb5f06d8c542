#include "onnx/tensor_reader.h"

#include <charconv>
#include <filesystem>

#include "onnx/codes.h"
#include "support/containers.h"
#include "support/file.h"

namespace relaxc::onnx {
namespace {

struct DataType {
  std::string_view name;
  DType dtype;
};

// clang-format off
constexpr DataType kDataTypes[] = {
    {"undefined"}, {"float", kFloat32}, {"uint8", kUInt8}, {"int8", kInt8}, {"uint16", kUInt16}, {"int16", kInt16},
    {"int32", kInt32}, {"int64", kInt64}, {"string"}, {"bool", kBool}, {"float16", kFloat16}, {"double", kFloat64},
    {"uint32", kUInt32}, {"uint64", kUInt64}, {"complex64"}, {"complex128"}, {"bfloat16", kBFloat16}, {"float8e4m3fn"},
    {"float8e4m3fnuz"}, {"float8e5m2"}, {"float8e5m2fnuz"}, {"uint4"}, {"int4"}, {"float4e2m1"}, {"float8e8m0"},
};
// clang-format on

bool is_known(int64_t data_type) { return data_type >= 0 && data_type < std::ssize(kDataTypes); }

size_t external_number(const StoredTensor& stored, const std::string& key, size_t fallback) {
  const std::string* text = find_in(stored.external_data, key);
  if (!text) return fallback;
  size_t number = 0;
  const auto [end, fault] = std::from_chars(text->data(), text->data() + text->size(), number);
  if (fault == std::errc() && end == text->data() + text->size()) return number;
  throw Error(codes::kInvalidModel, {}, "the external data of '{}' has the {} '{}'", stored.name, key, *text);
}

}  // namespace

DType dtype_of(int64_t data_type) {
  if (is_known(data_type) && !kDataTypes[data_type].dtype.is_void()) return kDataTypes[data_type].dtype;
  throw Error(codes::kUnsupported, {}, "the element type {} is not supported", name_of(data_type));
}

std::string name_of(int64_t data_type) {
  return is_known(data_type) ? std::string(kDataTypes[data_type].name) : strf("numbered {}", data_type);
}

Tensor TensorReader::read(const StoredTensor& stored) {
  const DType dtype = dtype_of(stored.data_type);
  const Extents shape = stored.dims;
  const size_t size = Tensor::size_in_bytes(dtype, shape);
  const std::optional<Bytes> raw = stored.is_external ? external_bytes(stored, size) : stored.raw_data;
  const size_t stored_size = raw ? raw->size() : stored.listed_data.size() * dtype.size();
  if (stored_size != size) {
    throw Error(codes::kInvalidModel, {}, "the tensor '{}' is {} with shape {}, which takes {} bytes, but it has {}",
                stored.name, dtype, shape, size, stored_size);
  }
  if (raw) return {dtype, {}, shape, *raw};
  Tensor tensor = Tensor::allocate(dtype, shape);
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.set(i, Scalar::from_bits(dtype, stored.listed_data[i]));
  return tensor;
}

Bytes TensorReader::external_bytes(const StoredTensor& stored, size_t size) {
  const std::string* given = find_in(stored.external_data, "location");
  const std::filesystem::path location = given ? *given : "";
  if (location.empty() || location.is_absolute() || contains(location, "..")) {
    throw Error(codes::kInvalidModel, {}, "the external data of '{}' must be in the model's folder, but is at '{}'",
                stored.name, location.string());
  }
  if (std::error_code ignored; !std::filesystem::is_regular_file(model_path_, ignored)) {
    throw Error(codes::kIo, {}, "the tensor '{}' is in the external file '{}', but the model has no folder",
                stored.name, location.string())
        .help("give the model by its path");
  }
  const std::string path = std::filesystem::path(model_path_).replace_filename(location).string();
  if (!files_.contains(path)) files_.emplace(path, read_file(path));
  const Bytes& file = files_.at(path);
  const size_t offset = external_number(stored, "offset", 0);
  const size_t length = external_number(stored, "length", size);
  if (offset > file.size() || length > file.size() - offset) {
    throw Error(codes::kInvalidModel, {}, "{} is truncated: it has {} bytes, but '{}' takes {} from offset {}", path,
                file.size(), stored.name, length, offset);
  }
  return file.slice(offset, length);
}

}  // namespace relaxc::onnx
