#include "runtime/foreign_tensor.h"

#include <cstring>

#include "runtime/allocator.h"
#include "support/cancellation.h"
#include "support/codes.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// By `DType::Kind`.
constexpr uint8_t kTypeCodes[] = {3, 6, 0, 1, 2, 4, 3};

/// Copies the elements from `axis` inwards to `target`, and moves that past them.
void gather(const ForeignTensor& from, size_t axis, const std::byte* source, std::byte*& target) {
  const int64_t width = from.bits / 8;
  if (axis == from.shape.size()) {
    std::memcpy(target, source, width);
    target += width;
    return;
  }
  for (int64_t i = 0; i < from.shape[axis]; ++i) {
    gather(from, axis + 1, source + i * from.strides[axis] * width, target);
    if (reinterpret_cast<uintptr_t>(target) % kBytesBetweenStops == 0) stop_if_asked();
  }
}

}  // namespace

Extents dense_strides(const Extents& shape) {
  Extents strides;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    uint64_t stride = 1;  // It can overflow only if there are no elements.
    for (size_t inner = axis + 1; inner < shape.size(); ++inner) stride *= shape[inner];
    strides.push_back(static_cast<int64_t>(stride));
  }
  return strides;
}

uint8_t dlpack_type_code(DType dtype) { return kTypeCodes[static_cast<size_t>(dtype.kind)]; }

Tensor ForeignTensor::import(std::shared_ptr<const void> owner, std::string_view name) const {
  if (device_type != static_cast<int32_t>(Device::Kind::kCpu))
    throw Error(codes::kTypeMismatch, {}, "`{}` is not in the CPU's memory", name);
  const DType dtype{static_cast<DType::Kind>(std::max(index_of(kTypeCodes, type_code), 0)), bits};
  const bool is_number = dtype.is_integer() || (dtype.kind == DType::Kind::kFloat && bits > 8);
  if (lanes != 1 || !is_computable(dtype) || !(is_number || dtype == kBool || dtype == kBFloat16))
    throw Error(codes::kDTypeMismatch, {}, "the elements of `{}` are not bools, integers or floats", name);

  const Extents extents(shape);
  const size_t size = Tensor::size_in_bytes(dtype, extents);
  if (!data && size > 0) throw Error(codes::kInvalidArgument, {}, "`{}` has elements, but its data is null", name);
  bool is_dense = true;
  for (int64_t axis = std::ssize(shape), stride = 1; strides && size > 0 && axis-- > 0; stride *= shape[axis])
    is_dense &= shape[axis] == 1 || strides[axis] == stride;
  if (is_dense) {
    Bytes shared(std::move(owner), const_cast<void*>(data), size);
    return {dtype, {}, extents, is_read_only ? shared.as_read_only() : std::move(shared)};
  }
  if (is_state)
    throw Error(codes::kInvalidArgument, {}, "`{}` is state, which is updated in place, but it is not contiguous",
                name);
  Tensor copy = allocate_tensor(dtype, extents);
  std::byte* target = copy.bytes.data();
  gather(*this, 0, static_cast<const std::byte*>(data), target);
  return copy;
}

}  // namespace relaxc
