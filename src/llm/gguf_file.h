#pragma once

#include "llm/settings.h"
#include "llm/weights.h"

namespace relaxc::llm {

/// The contents of a GGUF file of version 2 or 3, whatever the model in it is.
struct GgufFile {
  explicit GgufFile(const std::string& path);

  Json metadata = Json::object();
  WeightsByName tensors;
};

}  // namespace relaxc::llm
