#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/module.h"
#include "onnx/model_file.h"

namespace relaxc {

/// Shapes to use in place of those that inputs declare. An input that is named here is one even if it has an
/// initializer.
using InputShapes = std::map<std::string, std::vector<onnx::Dimension>>;

/// The ONNX model in `file`, as a module with one public function, `main`.
///
/// Its parameters are named as the model's inputs, their named dimensions are symbols, and every value in it has a
/// shape. Weights are not copied: the module shares them with `file`.
Module import_onnx(const onnx::ModelFile& file, const InputShapes& shapes = {});

}  // namespace relaxc
