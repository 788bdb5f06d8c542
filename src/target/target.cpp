#include "target/target.h"

#include <unistd.h>

#include <algorithm>

#include "support/codes.h"
#include "support/containers.h"

namespace relaxc {
namespace {

constexpr std::string_view kX86 = "x86_64-unknown-linux-gnu";
constexpr int64_t kKiB = 1024;

/// Within an architecture, each includes those before it.
constexpr Target kTargets[] = {
    {"x86-64", kX86, "x86-64", 16, 16, false, 256 * kKiB},
    {"x86-64-v3", kX86, "x86-64-v3", 32, 16, true, 512 * kKiB},
    {"x86-64-v4", kX86, "x86-64-v4", 64, 32, true, 1024 * kKiB},
    {"aarch64", "aarch64-unknown-linux-gnu", "generic", 16, 32, true, 1024 * kKiB},
};

std::string_view host_name() {
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi2"))
    return "x86-64";
  const bool has_v4 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
  return has_v4 ? "x86-64-v4" : "x86-64-v3";
#elif defined(__aarch64__)
  return "aarch64";
#else
#error "relaxc runs on x86-64 and AArch64"
#endif
}

}  // namespace

Target Target::named(std::string_view name) {
  if (name == "host") return host();
  const Target* const found = std::ranges::find(kTargets, name, &Target::name);
  if (found != std::end(kTargets)) return *found;
  throw Error(codes::kInvalidArgument, {}, "there is no target `{}`", name)
      .help("the targets are: host, {}", join(mapped(kTargets, [](const Target& target) { return target.name; })));
}

Target Target::host() {
  Target target = named(host_name());
  if (const int64_t l2 = sysconf(_SC_LEVEL2_CACHE_SIZE); l2 > 0) target.l2_bytes = l2;
  return target;
}

bool Target::runs_here() const {
  const Target here = named(host_name());
  return triple == here.triple && vector_bytes <= here.vector_bytes;
}

}  // namespace relaxc
