#pragma once

#include <vector>

#include "ir/expr.h"
#include "runtime/program.h"

namespace relaxc {

/// The parameters of a Relax function or a PrimFunc, as callers see them.
std::vector<Parameter> parameters_of(const Expr& function);

}  // namespace relaxc
