#pragma once

#include "ir/stmt.h"

namespace relaxc {

/// At most how many statements a run of `func` executes. A loop whose extent cannot be bounded, as when it depends on
/// data, counts as `unknown_extent` rounds.
double estimated_steps(const PrimFuncNode& func, double unknown_extent);

}  // namespace relaxc
