#pragma once

#include <vector>

#include "ir/module.h"

namespace relaxc {

/// Every violation of the rules of Relax and TensorIR, in any IR at all. Time is linear in the nodes.
///
/// Without `check_types`, whatever rests on types is left out: missing types, purity, inference, and the variables
/// and symbols inside the types of bindings.
std::vector<Diagnostic> check_well_formed(const Module& module, bool check_types = true);

/// For a function or another expression on its own, whose globals are taken on trust.
std::vector<Diagnostic> check_well_formed(const Expr& expr, bool check_types = true);

}  // namespace relaxc
