#include "target/target.h"

#include <unistd.h>

#include <algorithm>

#include "support/codes.h"
#include "support/containers.h"
#include "support/cpu.h"

namespace relaxc {
namespace {

constexpr std::string_view kX86 = "x86_64-unknown-linux-gnu";
constexpr int64_t kKiB = 1024;

/// Within an architecture, each includes those before it.
constexpr Target kTargets[] = {
    {"x86-64", kX86, "x86-64", 16, 16, false, false, false, false, 256 * kKiB},
    {"x86-64-v3", kX86, "x86-64-v3", 32, 16, true, true, false, false, 512 * kKiB},
    {"x86-64-v4", kX86, "x86-64-v4", 64, 32, true, true, true, true, 1024 * kKiB},
    {"aarch64", "aarch64-unknown-linux-gnu", "generic", 16, 32, true, true, false, false, 1024 * kKiB},
};

std::string_view host_name() {
  static const std::string_view name = [] {
    for (const Target& target : reversed(kTargets)) {
      if (target.runs_here()) return target.name;
    }
    RELAXC_UNREACHABLE();
  }();
  return name;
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

bool Target::runs_here() const { return CpuNeeds::of(name).unmet().empty(); }

}  // namespace relaxc
