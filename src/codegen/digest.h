#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace relaxc {

/// A cryptographic hash of `parts` and of where they end, in 64 hexadecimal digits. It uses all threads, and can be
/// stopped. It is here because LLVM has BLAKE3, which is several times as fast as SHA-256.
std::string digest_of(const std::vector<std::string_view>& parts);

}  // namespace relaxc
