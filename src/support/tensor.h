#pragma once

#include <cstdint>
#include <string>

#include "support/bytes.h"
#include "support/dtype.h"
#include "support/extents.h"
#include "support/scalar.h"

namespace relaxc {

/// Numbered as DLPack numbers them.
struct Device {
  enum class Kind : uint8_t { kCpu = 1 };

  Kind kind = Kind::kCpu;
  int16_t index = 0;
};

/// A dense row-major array: a constant in the IR, and a value at run time. Copies share the elements.
struct Tensor {
  DType dtype;
  Device device;
  Extents shape;
  /// Exactly the elements, with no particular alignment.
  Bytes bytes;

  /// The elements are uninitialised.
  static Tensor allocate(DType dtype, const Extents& shape);
  static Tensor scalar(const Scalar& value);
  static size_t size_in_bytes(DType dtype, const Extents& shape) { return shape.volume() * dtype.size(); }

  int64_t size() const { return static_cast<int64_t>(bytes.size() / dtype.size()); }
  /// Elements are numbered in row-major order.
  Scalar get(int64_t index) const { return Scalar::load(dtype, bytes.data() + index * dtype.size()); }
  void set(int64_t index, const Scalar& value) const { value.cast(dtype).store(bytes.data() + index * dtype.size()); }
  Tensor clone() const { return {dtype, device, shape, Bytes::copy_of(bytes.view())}; }
  /// The same elements under another shape. Throws `Error` if their number differs.
  Tensor reshaped(const Extents& new_shape) const;
};

/// The elements as nested Python lists.
std::string to_string(const Tensor& tensor);

}  // namespace relaxc
