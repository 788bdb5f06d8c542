#pragma once

#include "frontend/term.h"

namespace relaxc::frontend {

/// A machine for each two classes, for the pairs with `i < j` in row-major order. `i` wins if the score is positive.
struct Contests {
  /// For each sample and pair.
  Term scores;
  /// For each sample and class, how many it wins.
  Term votes;
};

/// `values` has a column for each support vector, by class, and `counts` says how many each class has. A vector has
/// a row of `coefficients` for each class but its own. Scores start from `biases`, and are summed in float64, since the
/// halves of the two classes nearly cancel.
Contests one_against_one(const Term& values, const Ints& counts, const Term& coefficients, const Term& biases);

}  // namespace relaxc::frontend
