#pragma once

#include <memory>
#include <string_view>

#include "support/tensor.h"

// Tensors as DLPack describes them, for the C API and for Python.

namespace relaxc {

struct ForeignTensor {
  /// Shares the elements and `owner` if they are dense, and copies them if not. Errors call the tensor `name`.
  Tensor import(std::shared_ptr<const void> owner, std::string_view name) const;

  const void* data;
  int32_t device_type;
  uint8_t type_code;
  uint8_t bits;
  uint16_t lanes;
  std::span<const int64_t> shape;
  /// In elements. Null means dense.
  const int64_t* strides;
  bool is_read_only = false;
  /// Then a copy would lose the update, and is an error.
  bool is_state = false;
};

/// In elements. Since its version 1.2, DLPack wants them stated.
Extents dense_strides(const Extents& shape);

/// DLPack's number for the kind of `dtype`. Void and handles are its opaque kind.
uint8_t dlpack_type_code(DType dtype);

}  // namespace relaxc
