#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/module.h"
#include "onnx/model.h"
#include "support/bytes.h"

namespace relaxc {

/// Shapes to use in place of those that inputs declare. An input that is named here is one even if it has an
/// initializer.
using InputShapes = std::map<std::string, std::vector<onnx::Dimension>>;

/// The ONNX model in `content`, as a module with one public function, `main`.
///
/// Its parameters are named as the model's inputs, their named dimensions are symbols, and every value in it has a
/// shape. Weights are not copied: the module shares `content`. `path` names the model in diagnostics, and external
/// data is looked for beside it; it may be a label such as "<bytes>".
Module import_onnx(const Bytes& content, const std::string& path, const InputShapes& shapes = {});

}  // namespace relaxc
