#pragma once

#include <span>

#include "frontend/term.h"

// The formats in which GGUF stores a run of weights, with their scales, as a block of bytes.

namespace relaxc::frontend {

struct BlockFormat {
  std::string_view name;
  /// As GGUF numbers it.
  int64_t number;
  int elements;
  int bytes;
};

std::span<const BlockFormat> block_formats();

/// The float32 tensor of that `shape`, whose rows `bytes` holds as whole blocks. If those are constant, it is decoded
/// from constants that are about as small.
Term decoded_blocks(const BlockFormat& format, const Term& bytes, const PrimExprs& shape);

}  // namespace relaxc::frontend
