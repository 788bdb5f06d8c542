#pragma once

#include <string>
#include <string_view>

namespace relaxc {

/// `text` with its control characters escaped, so that a name from a model cannot start a line or steer a terminal.
std::string printable(std::string_view text);

}  // namespace relaxc
