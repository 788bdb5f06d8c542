#pragma once

#include "frontend/forest.h"
#include "frontend/term.h"

namespace relaxc::frontend {

/// A score for each row of the matrix `x` and each target, in the dtype of `x`, which is float32 or float64. Weights
/// are combined in float64 and in the order of the trees, so a row's scores do not depend on the rest of its batch.
Term forest_scores(const Forest& forest, const Term& x);

}  // namespace relaxc::frontend
