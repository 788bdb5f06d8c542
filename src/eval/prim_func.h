#pragma once

#include <string_view>

#include "ir/stmt.h"
#include "runtime/value.h"

namespace relaxc {

/// Runs `func` on `args`, once they are found to suit its parameters. `name` is for messages.
Value run_prim_func(const PrimFuncNode& func, std::string_view name, Arguments args);

}  // namespace relaxc
