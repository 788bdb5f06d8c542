#pragma once

#include "frontend/term.h"

namespace relaxc::frontend {

/// From each row of the matrix `a` to each row of `b`, which has its dtype and its width. The differences are squared:
/// a matrix product would lose those of near points that are far from the origin.
Term squared_distances(const Term& a, const Term& b);

}  // namespace relaxc::frontend
