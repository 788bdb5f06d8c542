#pragma once

#include <map>
#include <string>
#include <vector>

#include "frontend/graph_builder.h"
#include "onnx/model_file.h"

namespace relaxc {

/// Shapes to use in place of those that inputs declare. An input that is named here is one even if it has an
/// initializer.
using InputShapes = std::map<std::string, std::vector<onnx::Dimension>>;

/// The ONNX model in `file`, as a module with one public function, `main`.
///
/// Its parameters are named as the model's inputs, their named dimensions are symbols, and every value in it has a
/// shape. Weights are not copied: the module shares them with `file`. The inputs that one of `state` `matches` are
/// updated in place.
Module import_onnx(const onnx::ModelFile& file, const InputShapes& shapes = {},
                   const std::vector<std::string>& state = {});

/// Adds the model to `graph`, which may branch, and gives its outputs by name. `values` has its inputs, and any further
/// names that it uses.
std::map<std::string, Expr> inline_onnx(const onnx::ModelFile& file, frontend::GraphBuilder& graph,
                                        const std::map<std::string, Expr>& values);

}  // namespace relaxc
