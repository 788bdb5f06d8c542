#pragma once

#include <optional>

#include "ir/expr.h"

namespace relaxc {

/// A call of `builtin.scan`, taken apart.
struct Scan {
  Expr body;
  /// A shape of rank 1.
  Expr count;
  Exprs state;
  Exprs joined;
  Exprs inputs;
  bool is_conditional;
};

/// Missing if `expr` is some other expression. `expr` is well-formed.
std::optional<Scan> as_scan(const Expr& expr);

/// The function that `call` runs, if it is a plain call or a scan. Otherwise null.
Expr function_called_by(const CallNode& call);

}  // namespace relaxc
