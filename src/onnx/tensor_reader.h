#pragma once

#include <string>

#include "onnx/external_data.h"

namespace relaxc::onnx {

/// The dtype that ONNX numbers `data_type`. Raises an `Error` if there is none that can be computed with.
DType dtype_of(int64_t data_type);

/// What ONNX calls it.
std::string name_of(int64_t data_type);

/// Gives stored tensors their elements, in place wherever the file holds them as raw bytes.
class TensorReader {
 public:
  explicit TensorReader(const ExternalData& external_data) : external_data_(external_data) {}

  Tensor read(const StoredTensor& stored) const;

 private:
  const ExternalData& external_data_;
};

}  // namespace relaxc::onnx
