#pragma once

#include "ir/stmt.h"

// A kernel says how much arithmetic it does, so that a profile can give its rate.

namespace relaxc {

/// `body`, saying that it does `count` operations. That is an expression of the kernel's symbols.
Body with_operations(const PrimExpr& count, Body body);

/// Null if `func` does not say.
PrimExpr stated_operations(const PrimFuncNode& func);

}  // namespace relaxc
