#pragma once

#include "frontend/term.h"

namespace relaxc::frontend {

/// For each element of `x`, the element of `values` at the position of that key, or `fallback` if it is not among
/// `keys`. Those have the dtype of `x`. The last of equal keys counts, and NaN equals NaN.
Term mapped_through(const Term& x, const Tensor& keys, const Tensor& values, const Scalar& fallback);

}  // namespace relaxc::frontend
