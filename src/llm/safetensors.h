#pragma once

#include "llm/weights.h"

namespace relaxc::llm {

WeightsByName read_safetensors(const std::string& path);

/// Those of `model.safetensors` in the folder, or else of the shards that its index lists.
WeightsByName read_safetensors_in(const std::string& folder);

}  // namespace relaxc::llm
