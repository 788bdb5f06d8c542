#pragma once

#include "ir/stmt.h"

namespace relaxc {

/// `func` as plain loops, which schedules and codegen start from.
///
/// A block becomes its body: axes are substituted, the init runs under `if k == 0`, and sub-buffers become aliases.
/// Arithmetic on data gets the wrapping kinds.
/// Unless the function has `attr::kInBounds`, each access that cannot be proved in range is checked at run time.
PrimFunc lower_to_loops(const PrimFunc& func);

}  // namespace relaxc
