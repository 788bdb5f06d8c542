#pragma once

#include "support/codes.h"

namespace relaxc::codes {

inline constexpr Code kMissingType{"missing-type"};
inline constexpr Code kNotCallable{"not-callable"};
inline constexpr Code kInvalidAxis{"invalid-axis"};
inline constexpr Code kUnknownShape{"unknown-shape"};

}  // namespace relaxc::codes
