#pragma once

#include "ir/stmt.h"

// Scripts and operators write `a * b` for indices and for integer data alike. Only the second may overflow, so it is
// given the wrapping kinds before anything simplifies a kernel.

namespace relaxc {

/// `body` with wrapping arithmetic on whatever depends on memory. If its indices are known to be `in_bounds`, the sums
/// and products that end in one stay exact.
Body with_wrapping_data(const Body& body, bool in_bounds);

/// `value` with wrapping arithmetic throughout, except in its indices and conditions. What is stored is data, even if
/// it follows from loop variables alone, and must stay so when it takes the place of a load.
PrimExpr as_data(const PrimExpr& value);

}  // namespace relaxc
