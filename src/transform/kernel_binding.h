#pragma once

#include <optional>

#include "ir/module.h"
#include "ops/kernel.h"

namespace relaxc {

/// A `call_tir` whose arguments provably suit its kernel, so that the kernel's body can be written in the caller's
/// terms.
struct BoundKernel {
  KernelCall call;
  PrimFunc func;
  /// The caller's value for each of the kernel's symbols and scalar parameters.
  Substitution symbols;
};

/// Missing if `value` is anything else, or if only run time can tell whether the arguments suit.
std::optional<BoundKernel> bind_kernel(const Module& module, const Expr& value);

}  // namespace relaxc
