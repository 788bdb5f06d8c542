#include "onnx/tensor_reader.h"

#include "onnx/codes.h"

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

}  // namespace

DType dtype_of(int64_t data_type) {
  if (is_known(data_type) && !kDataTypes[data_type].dtype.is_void()) return kDataTypes[data_type].dtype;
  throw Error(codes::kUnsupported, {}, "the element type {} is not supported", name_of(data_type));
}

std::string name_of(int64_t data_type) {
  return is_known(data_type) ? std::string(kDataTypes[data_type].name) : strf("numbered {}", data_type);
}

Tensor TensorReader::read(const StoredTensor& stored) const {
  const DType dtype = dtype_of(stored.data_type);
  const Extents shape = stored.dims;
  const size_t size = Tensor::size_in_bytes(dtype, shape);
  const std::optional<Bytes> raw = stored.is_external ? external_data_.elements_of(stored) : stored.raw_data;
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

}  // namespace relaxc::onnx
