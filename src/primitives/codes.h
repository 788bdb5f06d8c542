#pragma once

#include "support/codes.h"

namespace relaxc::codes {

inline constexpr Code kInvalidSchedule{"invalid-schedule"};

}  // namespace relaxc::codes
