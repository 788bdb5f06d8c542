#pragma once

#include <string>

#include "ir/module.h"
#include "script/dialect.h"

namespace relaxc {

struct PrintOptions {
  Dialect dialect = Dialect::kClassic;
  /// Whether to include the data of large constants, without which the text cannot be read back.
  bool with_constants = false;
};

/// TVMScript that parses back to a structurally equal module, if `module` is well-formed. The one exception: the
/// current dialect has no `tir_vars`, so such calls and their kernels are printed in a form that means the same.
std::string print_script(const Module& module, const PrintOptions& options = {});

/// One Relax function or PrimFunc, named by its `global_symbol` or else `main`.
std::string print_script(const Expr& function, const PrintOptions& options = {});

}  // namespace relaxc
