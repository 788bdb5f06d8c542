#pragma once

#include <span>
#include <string>
#include <string_view>

#include "ir/op.h"

namespace relaxc {

/// Every operator, by name.
std::span<const OpDef* const> all_ops();
/// Null if there is none of that name.
const OpDef* find_op(std::string_view name);
/// As a script calls it, with the defaults: `R.nn.softmax(data, axis=-1)`.
std::string written_signature(const OpDef& op);

/// An untyped call of the operator `name`, which must exist. A `Builder` completes it.
Expr call_op(std::string_view name, Exprs args, Attrs attrs = {}, Types type_args = {});

}  // namespace relaxc
