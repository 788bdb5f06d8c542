#pragma once

#include "frontend/term.h"

namespace relaxc::frontend {

/// The probability of each class, from those of one class against another. Each row of `wins` has the chance of `i`
/// against `j`, for the pairs with `i < j` in row-major order.
///
/// This is the second method of Wu, Lin and Weng, "Probability estimates for multi-class classification by pairwise
/// coupling". It stops where LIBSVM does, well short of convergence, so that it gives the same numbers.
Term coupled_probabilities(const Term& wins, int64_t classes);

}  // namespace relaxc::frontend
