#pragma once

#include <string>
#include <string_view>

#include "ir/op.h"

// Operators that a program defines while it runs. They last as long as the process.

namespace relaxc {

/// The record of the operator `name`, for the caller to give it rules. A new one takes any inputs, attributes and type
/// arguments. Raises an `Error` if the name could be mistaken for one of ours.
OpDef& define_user_op(const std::string& name);
bool is_user_op(const OpDef& op);

/// "relax.add" for one of ours, and a user's name as it is.
std::string full_name(const OpDef& op);
/// The operator that has this full name. Raises an `Error` if there is none.
const OpDef& op_of_full_name(std::string_view name);

}  // namespace relaxc
