#pragma once

namespace relaxc {

/// Of this release: "0.1.0".
const char* version();

}  // namespace relaxc
