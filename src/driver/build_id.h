#pragma once

#include <string>

namespace relaxc {

/// The hash of the compiler's own code that the linker left in it, in hexadecimal. It survives copying and stripping.
std::string build_id();

}  // namespace relaxc
