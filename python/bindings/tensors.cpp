#include "tensors.h"

#include <nanobind/ndarray.h>

#include "runtime/foreign_tensor.h"
#include "support/codes.h"

namespace relaxc::python {
namespace {

/// How a `DLManagedTensorVersioned` starts. nanobind makes it, and has no way to mark a copy.
struct VersionedHeader {
  static constexpr const char* kCapsuleName = "dltensor_versioned";
  static constexpr uint64_t kIsCopied = 2;

  uint32_t version[2];
  void* manager;
  void (*deleter)(void*);
  uint64_t flags;
};

template <class Array>
std::optional<Tensor> import_as(nb::handle object, const std::string& name, bool is_state) {
  Array array;
  if (!nb::try_cast(object, array, false)) return std::nullopt;
  const ForeignTensor foreign{.data = array.data(),
                              .device_type = array.device_type(),
                              .type_code = array.dtype().code,
                              .bits = array.dtype().bits,
                              .lanes = array.dtype().lanes,
                              .shape = {array.shape_ptr(), array.ndim()},
                              .strides = array.stride_ptr(),
                              .is_read_only = Array::ReadOnly,
                              .is_state = is_state};
  return foreign.import(std::make_shared<Array>(array), name);
}

template <class Array>
nb::object export_as(const Tensor& tensor) {
  const std::vector<size_t> shape(tensor.shape.begin(), tensor.shape.end());
  const nb::capsule owner(new Bytes(tensor.bytes), [](void* bytes) noexcept { delete static_cast<Bytes*>(bytes); });
  return Array(tensor.bytes.data(), shape.size(), shape.data(), owner, nullptr,
               {dlpack_type_code(tensor.dtype), tensor.dtype.bits, 1}, nb::device::cpu::value)
      .cast();
}

template <class Framework>
nb::object export_tensor(const Tensor& tensor) {
  return tensor.bytes.is_read_only() ? export_as<nb::ndarray<Framework, nb::ro>>(tensor)
                                     : export_as<nb::ndarray<Framework>>(tensor);
}

Tensor widened(const Tensor& tensor) {
  Tensor wide = Tensor::allocate(kFloat32, tensor.shape);
  // A bfloat16 is the upper half of a float32.
  std::fill_n(wide.bytes.data(), wide.bytes.size(), std::byte{0});
  for (size_t i = 0; i < tensor.bytes.size(); i += 2)
    std::memcpy(wide.bytes.data() + 2 * i + 2, tensor.bytes.data() + i, 2);
  return wide;
}

bool demands_copy(nb::handle copy) { return !copy.is_none() && nb::bool_(copy); }
bool forbids_copy(nb::handle copy) { return !copy.is_none() && !nb::bool_(copy); }

}  // namespace

std::optional<Tensor> import_tensor(nb::handle object, const std::string& name, bool is_state) {
  if (!PyCapsule_CheckExact(object.ptr()) && !nb::ndarray_check(object)) return std::nullopt;
  std::optional<Tensor> writable = import_as<nb::ndarray<>>(object, name, is_state);
  return writable ? std::move(writable) : import_as<nb::ndarray<nb::ro>>(object, name, is_state);
}

nb::object to_capsule(const Tensor& tensor, const nb::kwargs& options) {
  const nb::object copy = options.attr("pop")("copy", nb::none());
  nb::object capsule = export_tensor<nb::array_api>(tensor).attr("__dlpack__")(**options);
  const bool has_flags = PyCapsule_IsValid(capsule.ptr(), VersionedHeader::kCapsuleName) != 0;
  const bool needs_copy = tensor.bytes.is_read_only() && !has_flags;
  if (needs_copy && forbids_copy(copy))
    throw nb::buffer_error("the tensor is read-only, which DLPack can say only from version 1.0");
  if (!needs_copy && !demands_copy(copy)) return capsule;
  capsule = export_tensor<nb::array_api>(tensor.clone()).attr("__dlpack__")(**options);
  if (has_flags) {
    static_cast<VersionedHeader*>(PyCapsule_GetPointer(capsule.ptr(), VersionedHeader::kCapsuleName))->flags |=
        VersionedHeader::kIsCopied;
  }
  return capsule;
}

nb::object to_plain_capsule(const Tensor& tensor) { return export_as<nb::ndarray<>>(tensor); }

nb::object to_numpy(const Tensor& tensor, nb::handle dtype, nb::handle copy) {
  const auto require_leave_to_copy = [&] {
    if (forbids_copy(copy))
      throw Error(codes::kInvalidArgument, {}, "this array cannot be made from {} without a copy", tensor.dtype);
  };
  const bool is_widened = tensor.dtype == kBFloat16;
  if (is_widened) require_leave_to_copy();
  nb::object array = export_tensor<nb::numpy>(is_widened ? widened(tensor) : tensor);
  if (!dtype.is_none() && !array.attr("dtype").equal(dtype)) {
    require_leave_to_copy();
    return array.attr("astype")(dtype);
  }
  return demands_copy(copy) && !is_widened ? export_tensor<nb::numpy>(tensor.clone()) : array;
}

}  // namespace relaxc::python
