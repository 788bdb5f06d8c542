#pragma once

#include <string>

#include "ir/module.h"
#include "support/bytes.h"

namespace relaxc {

/// The ONNX model in `content`, as a module with one public function, `main`.
///
/// Its parameters are named as the model's inputs, their named dimensions are symbols, and every value in it has a
/// shape. Weights are not copied: the module shares `content`. `path` names the model in diagnostics, and external
/// data is looked for beside it; it may be a label such as "<bytes>".
Module import_onnx(const Bytes& content, const std::string& path);

}  // namespace relaxc
