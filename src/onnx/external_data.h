#pragma once

#include <string>
#include <vector>

#include "onnx/model.h"

namespace relaxc::onnx {

/// The elements of each tensor that the model at `path` keeps in another file, wherever in the model it stands. With
/// the model's own bytes, that is all that an import depends on. A tensor that cannot be read gives no bytes, and fails
/// the import if it is used.
std::vector<Bytes> external_data(const Model& model, const std::string& path);

}  // namespace relaxc::onnx
