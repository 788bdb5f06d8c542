#pragma once

#include "arith/analyzer.h"
#include "ir/expr.h"
#include "support/function_ref.h"

namespace relaxc {

/// Whether a value of one type can be used where another is expected, from worst to best.
enum class BaseCheck : uint8_t {
  /// L0: it never can.
  kContradiction,
  /// L1: its type lacks a kind, dtype, rank or device that is expected.
  kTooVague,
  /// L2: only its extents or value at run time can tell.
  kAtRunTime,
  kPass,
};

BaseCheck base_check(const Type& base, const Type& derived, Analyzer& analyzer);
/// Whether every value of `derived` is provably one of `base`.
bool is_base_of(const Type& base, const Type& derived);

/// The most precise type that both are: the type of an `if`.
Type join_types(const Type& a, const Type& b, Analyzer& analyzer);

/// `type` as seen from outside a scope. Each symbol and shape variable is replaced by what the callbacks give, and a
/// shape or value that mentions one for which they give null is dropped. A function type keeps its own symbols.
Type erase_to_well_defined(const Type& type, FunctionRef<PrimExpr(const PrimVar&)> on_symbol,
                           FunctionRef<Var(const Var&)> on_var);

/// Maps each symbol that stands alone in `pattern`, and is not in `symbols` yet, to the extent it meets in `actual`.
void match_symbols(const Type& pattern, const Type& actual, Substitution& symbols);

/// The type that `call` gives if its callee has the type `callee`. Raises an `Error` if an argument cannot suit.
Type derive_call_result(const FuncType& callee, const CallNode& call, Analyzer& analyzer);

/// The code that best names why `actual` is not an `expected`.
Code mismatch_code(const Type& expected, const Type& actual);

}  // namespace relaxc
