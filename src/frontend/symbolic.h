#pragma once

#include <optional>

#include "arith/analyzer.h"
#include "ir/expr.h"

namespace relaxc::frontend {

/// A tensor of up to this many elements can be followed as a symbolic value.
inline constexpr int64_t kMostSymbolicElements = 64;

/// The elements of what `call` gives, in row-major order, found by running its operator's own definition on
/// expressions instead of numbers. Missing unless the result is one small tensor, `elements_of` knows every operand,
/// no index depends on a symbol, and nothing is left to check at run time.
std::optional<PrimExprs> symbolic_result(const CallNode& call,
                                         FunctionRef<std::optional<PrimExprs>(const Expr&)> elements_of,
                                         Analyzer& analyzer);

}  // namespace relaxc::frontend
