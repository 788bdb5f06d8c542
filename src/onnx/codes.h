#pragma once

#include "ir/codes.h"

namespace relaxc::codes {

inline constexpr Code kInvalidModel{"invalid-model"};
inline constexpr Code kUnsupportedOperator{"unsupported-operator"};
inline constexpr Code kUnsupportedAttribute{"unsupported-attribute"};

}  // namespace relaxc::codes
