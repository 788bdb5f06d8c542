#pragma once

#include <string_view>

#include "runtime/value.h"

namespace relaxc {

/// An operator that the runtime implements itself. It is given the call's inputs; it has no attributes.
using Builtin = Callable;

/// The implementation of the operator `name`, which the virtual machine and the evaluator share. Null if it has none.
/// One that has state starts afresh each time that it is found.
Builtin find_builtin(std::string_view name);

/// How many arguments the builtin `name`, which must exist, reads without asking whether they are there.
size_t fewest_arguments(std::string_view name);

}  // namespace relaxc
