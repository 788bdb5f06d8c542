#pragma once

#include <string_view>

#include "frontend/term.h"

// Lengths and positions that arrive as data. A check runs if what it returns is used.

namespace relaxc::frontend {

/// `values` as int64. One that is not from `least` to `most` is an error that calls them `name`.
Term checked_between(const Term& values, const PrimExpr& least, const PrimExpr& most, std::string_view name);

/// The rows of `table` at `positions`, of which none may count from the end.
Term rows_at(const Term& table, const Term& positions, std::string_view name);

/// `values`. One that is zero is an error that calls them `name`.
Term checked_nonzero(const Term& values, std::string_view name);
/// The same for one that is not above zero.
Term checked_positive(const Term& values, std::string_view name);

/// Fails with `message` unless `condition` holds, whether or not anything is used. `details` fill each `{}` in it.
void require(GraphBuilder& graph, const PrimExpr& condition, const std::string& message, const PrimExprs& details);
/// The same for a bool of rank 0.
void require(const Term& condition, const std::string& message, const PrimExprs& details);

}  // namespace relaxc::frontend
