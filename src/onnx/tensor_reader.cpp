#include "onnx/tensor_reader.h"

#include "onnx/codes.h"
#include "ops/common.h"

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
    {"uint2"}, {"int2"}, {"float6e2m3"}, {"float6e3m2"},
};
// clang-format on

bool is_known(int64_t data_type) { return data_type >= 0 && data_type < std::ssize(kDataTypes); }

int64_t elements_in_each(const StoredTensor& stored) {
  const SmallType* small = find_small_type(stored.data_type);
  return small ? 8 / small->bits : 1;
}

bool keeps_rows(const StoredTensor& stored) {
  return !stored.dims.empty() && stored.dims.back() % elements_in_each(stored) == 0;
}

}  // namespace

DType dtype_of(int64_t data_type) {
  if (is_known(data_type) && !kDataTypes[data_type].dtype.is_void()) return kDataTypes[data_type].dtype;
  throw Error(codes::kUnsupported, {}, "the element type {} is not supported", name_of(data_type));
}

DType held_dtype(int64_t data_type) {
  const SmallType* small = find_small_type(data_type);
  return small ? small->code_dtype() : dtype_of(data_type);
}

std::string name_of(int64_t data_type) {
  return is_known(data_type) ? std::string(kDataTypes[data_type].name) : strf("numbered {}", data_type);
}

Extents stored_shape(const StoredTensor& stored) {
  const int64_t count = elements_in_each(stored);
  if (count == 1) return stored.dims;
  const int64_t volume = Extents(stored.dims).volume();
  if (!keeps_rows(stored)) return {(volume + count - 1) / count};
  std::vector<int64_t> dims = stored.dims;
  dims.back() /= count;
  return dims;
}

frontend::Term unpacked_constant(const frontend::Term& constant, const StoredTensor& stored) {
  if (elements_in_each(stored) == 1) return constant;
  const PrimExprs shape(stored.dims.begin(), stored.dims.end());
  const frontend::Term codes = unpacked(constant, 8 / elements_in_each(stored));
  return keeps_rows(stored) ? codes : codes.slice(0, 0, product(shape)).reshape(shape);
}

Tensor TensorReader::read(const StoredTensor& stored) const {
  if (stored.data_type == kStringType) {
    if (Extents(stored.dims).volume() == std::ssize(stored.strings))
      return strings_.codes_of(stored.strings).reshaped(stored.dims);
    throw Error(codes::kInvalidModel, {}, "the tensor '{}' has shape {}, but {}", stored.name, Extents(stored.dims),
                counted(stored.strings.size(), "string"));
  }
  const DType dtype = held_dtype(stored.data_type);
  const Extents shape = stored_shape(stored);
  const size_t size = Tensor::size_in_bytes(dtype, shape);
  const std::optional<Bytes> raw = stored.is_external ? external_data_.elements_of(stored) : stored.raw_data;
  const size_t stored_size = raw ? raw->size() : stored.listed_data.size() * dtype.size();
  if (stored_size != size) {
    const std::string dtype_name = find_small_type(stored.data_type) ? name_of(stored.data_type) : strf("{}", dtype);
    throw Error(codes::kInvalidModel, {}, "the tensor '{}' is {} with shape {}, which takes {} bytes, but it has {}",
                stored.name, dtype_name, Extents(stored.dims), size, stored_size);
  }
  if (raw) return {dtype, {}, shape, *raw};
  Tensor tensor = Tensor::allocate(dtype, shape);
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.set(i, Scalar::from_bits(dtype, stored.listed_data[i]));
  return tensor;
}

}  // namespace relaxc::onnx
