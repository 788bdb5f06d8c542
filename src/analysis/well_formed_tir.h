#pragma once

#include <vector>

#include "ir/stmt.h"

namespace relaxc {

/// The part of `check_well_formed` that looks inside a PrimFunc. Appends to `found`.
void check_prim_func(const PrimFuncNode& func, std::vector<Diagnostic>& found);

}  // namespace relaxc
