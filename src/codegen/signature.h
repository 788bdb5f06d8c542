#pragma once

#include <vector>

#include "ir/expr.h"
#include "runtime/program.h"

// Between the types of the IR and the signatures of a program, which outlive it.

namespace relaxc {

/// The parameters of a Relax function or a PrimFunc, as callers see them.
std::vector<Parameter> parameters_of(const Expr& function);

/// Its result. That, or each field of it, is called by its entry in `names`, or else `output0`, `output1`.
Parameter result_of(const Expr& function, const std::vector<std::string>& names);

/// As much of their types as `parameters` record. Symbols of one name are the same.
Types types_of(const std::vector<Parameter>& parameters);

}  // namespace relaxc
