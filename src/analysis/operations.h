#pragma once

#include "ir/stmt.h"

// What a scheduled kernel says of its work: how much arithmetic it does, so that a profile can give its rate, and
// whether it is meant to run when compiling.

namespace relaxc {

/// On a PrimFunc that lays out weights for another, which would otherwise pay for that in each call.
inline constexpr std::string_view kPacksWeights = "relaxc.packs_weights";

/// `body`, saying that it does `count` operations. That is an expression of the kernel's symbols.
Body with_operations(const PrimExpr& count, Body body);

/// Null if `func` does not say.
PrimExpr stated_operations(const PrimFuncNode& func);

}  // namespace relaxc
