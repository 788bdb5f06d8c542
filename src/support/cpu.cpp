#include "support/cpu.h"

#include <algorithm>

#include "support/error.h"

#if defined(__x86_64__)
#define _Bool bool  // The header is written for C.
#include <sys/platform/x86.h>
#undef _Bool
// glibc knows whether the kernel enables a feature too, and lets GLIBC_TUNABLES hide one.
#define RELAXC_HAS(feature) [] { return CPU_FEATURE_ACTIVE(feature); }
#define RELAXC_ARCHITECTURE "x86-64"
#elif defined(__aarch64__)
#define RELAXC_HAS(feature) [] { return false; }
#define RELAXC_ARCHITECTURE "aarch64"
#else
#error "relaxc runs on x86-64 and AArch64"
#endif

namespace relaxc {
namespace {

struct Feature {
  std::string_view name;
  /// The first level of x86-64 that has it.
  int level;
  bool (*is_present)();
};

constexpr Feature kFeatures[] = {
    {"cx16", 2, RELAXC_HAS(CMPXCHG16B)},   {"sahf", 2, RELAXC_HAS(LAHF64_SAHF64)},
    {"popcnt", 2, RELAXC_HAS(POPCNT)},     {"sse3", 2, RELAXC_HAS(SSE3)},
    {"ssse3", 2, RELAXC_HAS(SSSE3)},       {"sse4.1", 2, RELAXC_HAS(SSE4_1)},
    {"sse4.2", 2, RELAXC_HAS(SSE4_2)},     {"avx", 3, RELAXC_HAS(AVX)},
    {"avx2", 3, RELAXC_HAS(AVX2)},         {"bmi", 3, RELAXC_HAS(BMI1)},
    {"bmi2", 3, RELAXC_HAS(BMI2)},         {"f16c", 3, RELAXC_HAS(F16C)},
    {"fma", 3, RELAXC_HAS(FMA)},           {"lzcnt", 3, RELAXC_HAS(LZCNT)},
    {"movbe", 3, RELAXC_HAS(MOVBE)},       {"avx512f", 4, RELAXC_HAS(AVX512F)},
    {"avx512bw", 4, RELAXC_HAS(AVX512BW)}, {"avx512cd", 4, RELAXC_HAS(AVX512CD)},
    {"avx512dq", 4, RELAXC_HAS(AVX512DQ)}, {"avx512vl", 4, RELAXC_HAS(AVX512VL)},
};

}  // namespace

CpuNeeds CpuNeeds::of(std::string_view name) {
  if (name == "aarch64") return {"aarch64", "aarch64", {}};
  RELAXC_ASSERT(name == "x86-64" || name == "x86-64-v3" || name == "x86-64-v4");
  CpuNeeds needs{std::string(name), "x86-64", {}};
  const int level = name == "x86-64" ? 1 : name.back() - '0';
  for (const Feature& feature : kFeatures) {
    if (feature.level <= level) needs.features.emplace_back(feature.name);
  }
  return needs;
}

std::vector<std::string> CpuNeeds::unmet() const {
  if (architecture != RELAXC_ARCHITECTURE) return {architecture};
  std::vector<std::string> lacking = features;
  std::erase_if(lacking, [](const std::string& feature) {
    const Feature* const known = std::ranges::find(kFeatures, feature, &Feature::name);
    return known != std::end(kFeatures) && known->is_present();
  });
  return lacking;
}

}  // namespace relaxc
