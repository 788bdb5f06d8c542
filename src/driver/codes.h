#pragma once

#include "support/codes.h"

namespace relaxc::codes {

inline constexpr Code kInvalidNpy{"invalid-npy"};

}  // namespace relaxc::codes
