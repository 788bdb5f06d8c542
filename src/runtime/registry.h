#pragma once

#include <string>
#include <string_view>

#include "runtime/value.h"

namespace relaxc {

/// Makes `function` callable from programs as `name`, in place of any earlier one. An empty `function` removes it.
void register_function(const std::string& name, Callable function);

/// The function registered as `name`. Raises an `Error` if there is none.
Callable registered_function(const std::string& name);

/// Where `R.print` writes: to the function registered as "relaxc.write", if there is one, and else to stdout.
void write_output(const std::string& text);

}  // namespace relaxc
