#pragma once

#include "ir/expr.h"

namespace relaxc {

/// `expr` without its type if it is a call that its operator would put in another form, and otherwise as it is.
///
/// A `Builder` trusts any call that has a type, so this is how it is made to look at one again.
Expr untyped_unless_canonical(const Expr& expr);

}  // namespace relaxc
