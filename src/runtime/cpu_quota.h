#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace relaxc {

/// How many CPUs' worth of time the process may use, rounded up: the least that its control group, of either version,
/// and those above it allow. Nothing if none sets a quota. `/proc` and `/sys` are looked for under `root`.
std::optional<int64_t> cpu_quota(const std::string& root = "");

}  // namespace relaxc
