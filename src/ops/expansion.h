#pragma once

#include "ops/loop_context.h"

// For operators whose result has a shape that depends on data. Their `expand` runs a kernel that counts, gives the
// counts names, and runs a kernel that fills a result of that shape.

namespace relaxc {

/// Statements that check what the type rule of `call` leaves to run time.
Body requirements_of(const CallNode& call);

/// Defines a new symbol for each element of `counts`, a vector of constant length with no negative element.
PrimExprs bind_extents(Builder& builder, const Expr& counts);

}  // namespace relaxc
