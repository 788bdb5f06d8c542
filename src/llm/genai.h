#pragma once

#include "llm/import.h"

namespace relaxc::llm {

/// From a folder of ONNX Runtime GenAI's: genai_config.json, and an ONNX graph with GroupQueryAttention.
Module import_genai(const std::string& folder, const LanguageModelOptions& options);

}  // namespace relaxc::llm
