#pragma once

#include <string>
#include <vector>

#include "ir/module.h"
#include "transform/passes.h"

namespace relaxc {

struct LanguageModelOptions {
  /// Weights are rounded to blocks as they are read, so that their floats are never all in memory. The other modes are
  /// left to `QuantizeWeights`.
  Quantization quantization = Quantization::kNone;
  /// By default float16 for a model whose weights are in blocks, and otherwise what the model computes in.
  DType cache = kVoid;
  /// Further folders into which symbolic links may lead an ONNX model's external data.
  std::vector<std::string> allowed_folders = {};
};

/// Whether `path` is a folder, or a file that is GGUF by its name or by how it starts.
bool is_meant_as_language_model(const std::string& path);

/// From a GGUF file, or a folder of Hugging Face's or of ONNX Runtime GenAI's. The module shares weights with the
/// mapped files.
Module import_language_model(const std::string& path, const LanguageModelOptions& options = {});

}  // namespace relaxc
