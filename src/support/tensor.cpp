#include "support/tensor.h"

#include "support/codes.h"

namespace relaxc {
namespace {

void write_elements(const Tensor& tensor, size_t axis, int64_t& next, std::string& out) {
  if (axis == tensor.shape.size()) {
    out += to_string(tensor.get(next++));
    return;
  }
  out += '[';
  for (int64_t i = 0; i < tensor.shape[axis]; ++i) {
    if (i > 0) out += ", ";
    write_elements(tensor, axis + 1, next, out);
  }
  out += ']';
}

}  // namespace

Tensor Tensor::allocate(DType dtype, const Extents& shape) {
  return {dtype, {}, shape, Bytes::allocate(size_in_bytes(dtype, shape))};
}

Tensor Tensor::scalar(const Scalar& value) {
  Tensor tensor = allocate(value.dtype, {});
  tensor.set(0, value);
  return tensor;
}

Tensor Tensor::reshaped(const Extents& new_shape) const {
  if (new_shape.volume() != size()) {
    throw Error(codes::kShapeMismatch, {}, "cannot reshape {} to {}: the numbers of elements differ", shape, new_shape);
  }
  return {dtype, device, new_shape, bytes};
}

std::string to_string(const Tensor& tensor) {
  std::string out;
  int64_t next = 0;
  write_elements(tensor, 0, next, out);
  return out;
}

}  // namespace relaxc
