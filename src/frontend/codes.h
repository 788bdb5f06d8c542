#pragma once

#include "ir/codes.h"

namespace relaxc::codes {

inline constexpr Code kInvalidModel{"invalid-model"};

}  // namespace relaxc::codes
