#pragma once

#include "support/codes.h"

namespace relaxc::codes {

inline constexpr Code kInvalidArtifact{"invalid-artifact"};
inline constexpr Code kIncompatibleArtifact{"incompatible-artifact"};
inline constexpr Code kFunctionFailed{"function-failed"};
inline constexpr Code kCancelled{"cancelled"};
inline constexpr Code kContextFull{"context-full"};

}  // namespace relaxc::codes
