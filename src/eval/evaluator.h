#pragma once

#include <string_view>

#include "ir/module.h"
#include "runtime/value.h"

// The reference evaluator: slow, and as plain as it can be. It runs any well-formed module, from before the first pass
// to after the last, and raises an `Error` wherever compiled code must, or would touch memory that is not its own.
// Memory that nothing has written reads as NaN or as all ones.

namespace relaxc {

/// Calls a function of `module`, be it Relax or TensorIR. The arguments and the result are checked against its type.
Value evaluate(const Module& module, std::string_view function, Arguments args);

/// The value of an expression that has no free variables or symbols.
Value evaluate(const Module& module, const Expr& closed);

}  // namespace relaxc
