#pragma once

#include <map>
#include <string>

#include "onnx/model.h"

namespace relaxc::onnx {

/// The dtype that ONNX numbers `data_type`. Raises an `Error` if there is none that can be computed with.
DType dtype_of(int64_t data_type);

/// What ONNX calls it.
std::string name_of(int64_t data_type);

/// Gives stored tensors their elements, in place wherever the file holds them as raw bytes.
class TensorReader {
 public:
  explicit TensorReader(std::string model_path) : model_path_(std::move(model_path)) {}

  Tensor read(const StoredTensor& stored);

 private:
  /// The location must not lead out of the model's folder by its own words; a symbolic link there may.
  Bytes external_bytes(const StoredTensor& stored, size_t size);

  std::string model_path_;
  std::map<std::string, Bytes> files_;
};

}  // namespace relaxc::onnx
