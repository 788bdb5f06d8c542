#pragma once

#include "analysis/codes.h"

namespace relaxc::codes {

inline constexpr Code kSyntax{"syntax"};
inline constexpr Code kNoScript{"no-script"};
inline constexpr Code kNeedsPython{"needs-python"};
inline constexpr Code kUnknownMember{"unknown-member"};
inline constexpr Code kInvalidOperand{"invalid-operand"};
inline constexpr Code kInvalidStatement{"invalid-statement"};
inline constexpr Code kInvalidSignature{"invalid-signature"};
inline constexpr Code kMisplaced{"misplaced"};
inline constexpr Code kDuplicate{"duplicate"};
inline constexpr Code kInvalidReturn{"invalid-return"};
inline constexpr Code kInvalidBranch{"invalid-branch"};
inline constexpr Code kInvalidOutput{"invalid-output"};
inline constexpr Code kUnusedValue{"unused-value"};
inline constexpr Code kMissingConstants{"missing-constants"};
inline constexpr Code kOpaqueAccess{"opaque-access"};
inline constexpr Code kPythonException{"python-exception"};

}  // namespace relaxc::codes
