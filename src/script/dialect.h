#pragma once

#include <cstdint>

namespace relaxc {

/// A spelling of TVMScript: classic is TVM v0.22's, current that of v0.26 and later. `kAuto` asks the parser to tell.
enum class Dialect : uint8_t { kAuto, kClassic, kCurrent };

}  // namespace relaxc
