#pragma once

#include "support/error.h"

/// The codes that several layers raise.
namespace relaxc::codes {

inline constexpr Code kIo{"io"};
inline constexpr Code kLimit{"limit"};
inline constexpr Code kOutOfMemory{"out-of-memory"};
inline constexpr Code kUnsupported{"unsupported"};
inline constexpr Code kUndefinedName{"undefined-name"};
inline constexpr Code kArgumentCount{"argument-count"};
inline constexpr Code kInvalidArgument{"invalid-argument"};
inline constexpr Code kTypeMismatch{"type-mismatch"};
inline constexpr Code kDTypeMismatch{"dtype-mismatch"};
inline constexpr Code kRankMismatch{"rank-mismatch"};
inline constexpr Code kShapeMismatch{"shape-mismatch"};
inline constexpr Code kIndexOutOfRange{"index-out-of-range"};
inline constexpr Code kDivisionByZero{"division-by-zero"};
inline constexpr Code kAssertionFailed{"assertion-failed"};

}  // namespace relaxc::codes
