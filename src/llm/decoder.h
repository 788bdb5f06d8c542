#pragma once

#include "llm/checkpoint.h"
#include "llm/import.h"

namespace relaxc::llm {

Module build_decoder(const Checkpoint& model, const LanguageModelOptions& options);

}  // namespace relaxc::llm
