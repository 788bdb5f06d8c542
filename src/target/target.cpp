#include "target/target.h"

#include <unistd.h>

#include <algorithm>

#include "support/codes.h"
#include "support/containers.h"
#include "support/cpu.h"
#include "support/function_ref.h"

namespace relaxc {
namespace {

constexpr std::string_view kX86 = "x86_64-unknown-linux-gnu";
constexpr int64_t kKiB = 1024;

/// Within an architecture, each includes those before it.
const Target kBases[] = {
    {"x86-64", kX86, "x86-64", 16, 16, false, false, false, false, 256 * kKiB},
    {"x86-64-v3", kX86, "x86-64-v3", 32, 16, true, true, false, false, 512 * kKiB},
    {"x86-64-v4", kX86, "x86-64-v4", 64, 32, true, true, true, true, 1024 * kKiB},
    {"aarch64", "aarch64-unknown-linux-gnu", "generic", 16, 32, true, true, false, false, 1024 * kKiB},
};

struct Extension {
  std::string_view base;
  std::string_view name;
};

constexpr Extension kExtensions[] = {
    {"x86-64-v3", "avxvnni"}, {"x86-64-v4", "avx512vnni"}, {"aarch64", "dotprod"}, {"aarch64", "i8mm"}};

using enum DotUnit::Form;

/// Of two that are as wide, the later is better.
constexpr DotUnit kDotUnits[] = {
    {"x86-64", kInt16, kInt16, kSumming, 16, "llvm.x86.sse2.pmadd.wd"},
    {"x86-64-v3", kInt16, kInt16, kSumming, 32, "llvm.x86.avx2.pmadd.wd"},
    {"x86-64-v4", kInt16, kInt16, kSumming, 64, "llvm.x86.avx512.pmaddw.d.512"},
    {"x86-64-v3", kUInt8, kInt8, kSaturating, 16, "llvm.x86.ssse3.pmadd.ub.sw.128"},
    {"x86-64-v3", kUInt8, kInt8, kSaturating, 32, "llvm.x86.avx2.pmadd.ub.sw"},
    {"x86-64-v4", kUInt8, kInt8, kSaturating, 64, "llvm.x86.avx512.pmaddubs.w.512"},
    {"avxvnni", kUInt8, kInt8, kAccumulating, 16, "llvm.x86.avx512.vpdpbusd.128"},
    {"avxvnni", kUInt8, kInt8, kAccumulating, 32, "llvm.x86.avx512.vpdpbusd.256"},
    {"avxvnni", kInt16, kInt16, kAccumulating, 32, "llvm.x86.avx512.vpdpwssd.256"},
    {"avx512vnni", kUInt8, kInt8, kAccumulating, 16, "llvm.x86.avx512.vpdpbusd.128"},
    {"avx512vnni", kUInt8, kInt8, kAccumulating, 32, "llvm.x86.avx512.vpdpbusd.256"},
    {"avx512vnni", kUInt8, kInt8, kAccumulating, 64, "llvm.x86.avx512.vpdpbusd.512"},
    {"avx512vnni", kInt16, kInt16, kAccumulating, 64, "llvm.x86.avx512.vpdpwssd.512"},
    {"dotprod", kInt8, kInt8, kAccumulating, 16, "llvm.aarch64.neon.sdot.v4i32.v16i8"},
    {"dotprod", kUInt8, kUInt8, kAccumulating, 16, "llvm.aarch64.neon.udot.v4i32.v16i8"},
    {"i8mm", kUInt8, kInt8, kAccumulating, 16, "llvm.aarch64.neon.usdot.v4i32.v16i8"},
};

const Target* find_base(std::string_view name) {
  const Target* const found = std::ranges::find(kBases, name, &Target::base);
  return found == std::end(kBases) ? nullptr : found;
}

bool has_feature(const Target& target, std::string_view feature) {
  const Target* const base = find_base(feature);
  return base ? base->triple == target.triple && base <= find_base(target.base) : contains(target.extensions, feature);
}

Target with_extensions(Target target, FunctionRef<bool(std::string_view)> is_wanted) {
  for (const Extension& extension : kExtensions) {
    if (extension.base == target.base && is_wanted(extension.name)) target.extensions.emplace_back(extension.name);
  }
  return target;
}

Target detect_host() {
  for (const Target& base : reversed(kBases)) {
    if (!base.runs_here()) continue;
    Target target = with_extensions(
        base, [&](std::string_view name) { return CpuNeeds::of(strf("{}+{}", base.base, name)).unmet().empty(); });
    if (const int64_t l2 = sysconf(_SC_LEVEL2_CACHE_SIZE); l2 > 0) target.l2_bytes = l2;
    return target;
  }
  RELAXC_UNREACHABLE();
}

}  // namespace

Target Target::named(std::string_view name) {
  if (name == "host") return host();
  const std::vector<std::string> parts = split(name, '+');
  if (const Target* const base = find_base(parts[0])) {
    Target target = with_extensions(*base, [&](std::string_view extension) { return contains(parts, extension); });
    if (target.extensions.size() + 1 == parts.size()) return target;
  }
  const auto spelled = [](const Target& base) {
    std::string text(base.base);
    for (const Extension& extension : kExtensions) {
      if (extension.base == base.base) text += strf("[+{}]", extension.name);
    }
    return text;
  };
  throw Error(codes::kInvalidArgument, {}, "there is no target `{}`", name)
      .help("the targets are: host, {}", join(mapped(kBases, spelled)));
}

Target Target::host() {
  static const Target host = detect_host();
  return host;
}

std::string Target::name() const { return join(concatenated({std::string(base)}, extensions), "+"); }

bool Target::runs_here() const { return CpuNeeds::of(name()).unmet().empty(); }

Target Target::without_extensions() const {
  Target plain = *this;
  plain.extensions.clear();
  return plain;
}

const DotUnit* Target::dot_unit(DType a, DType b, bool saturates, int bytes) const {
  const auto misfit = [&](const DotUnit& unit) {
    return std::pair(unit.vector_bytes < bytes, std::abs(unit.vector_bytes - bytes));
  };
  const DotUnit* best = nullptr;
  for (const DotUnit& unit : kDotUnits) {
    const bool serves = unit.a == a && unit.b == b && (unit.form == kSaturating) == saturates;
    if (serves && has_feature(*this, unit.feature) && (!best || misfit(unit) <= misfit(*best))) best = &unit;
  }
  return best;
}

}  // namespace relaxc
