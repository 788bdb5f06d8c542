#pragma once

#include <string>

#include "onnx/external_data.h"
#include "onnx/ml_labels.h"
#include "onnx/small_types.h"

namespace relaxc::onnx {

/// The dtype that ONNX numbers `data_type`. Raises an `Error` if there is none that can be computed with.
DType dtype_of(int64_t data_type);

/// As `dtype_of`, and for a small type the dtype of its codes.
DType held_dtype(int64_t data_type);

/// What ONNX calls it.
std::string name_of(int64_t data_type);

/// The shape of a tensor as the file holds it. Codes of less than 8 bits are packed along the last axis, or if they do
/// not fill its bytes into one vector.
Extents stored_shape(const StoredTensor& stored);

/// The tensor that `stored` stands for, given a constant of what `TensorReader::read` makes of it.
frontend::Term unpacked_constant(const frontend::Term& constant, const StoredTensor& stored);

/// Gives stored tensors their elements, in place wherever the file holds them as raw bytes.
class TensorReader {
 public:
  explicit TensorReader(const ExternalData& external_data, StringTable strings = {})
      : external_data_(external_data), strings_(std::move(strings)) {}

  /// It has the `held_dtype` and the `stored_shape`, or is the codes of strings.
  Tensor read(const StoredTensor& stored) const;
  const StringTable& strings() const { return strings_; }

 private:
  const ExternalData& external_data_;
  StringTable strings_;
};

}  // namespace relaxc::onnx
