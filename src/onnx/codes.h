#pragma once

#include "frontend/codes.h"

namespace relaxc::codes {

inline constexpr Code kUnsupportedOperator{"unsupported-operator"};
inline constexpr Code kUnsupportedAttribute{"unsupported-attribute"};

}  // namespace relaxc::codes
