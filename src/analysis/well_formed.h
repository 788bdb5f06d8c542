#pragma once

#include <vector>

#include "ir/module.h"

namespace relaxc {

/// Every violation of the rules of Relax and TensorIR, in any IR at all. Time is linear in the nodes.
///
/// Without `check_types`, what the types say is left out: purity, inference, and the variables and symbols inside the
/// types of bindings. An expression must still have one.
std::vector<Diagnostic> check_well_formed(const Module& module, bool check_types = true);

/// For a function or another expression on its own, whose globals are taken on trust.
std::vector<Diagnostic> check_well_formed(const Expr& expr, bool check_types = true);

}  // namespace relaxc
