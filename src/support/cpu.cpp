#include "support/cpu.h"

#include <algorithm>
#include <climits>

#include "support/containers.h"
#include "support/text.h"

#if defined(__x86_64__)
#define _Bool bool  // The header is written for C.
#include <sys/platform/x86.h>
#undef _Bool
// glibc knows whether the kernel enables a feature too, and lets GLIBC_TUNABLES hide one.
#define RELAXC_HAS(feature) [] { return CPU_FEATURE_ACTIVE(feature); }
#define RELAXC_HAS_ON_ARM(word, bit) [] { return false; }
#define RELAXC_ARCHITECTURE "x86-64"
#elif defined(__aarch64__)
#include <sys/auxv.h>
#define RELAXC_HAS(feature) [] { return false; }
#define RELAXC_HAS_ON_ARM(word, bit) [] { return (getauxval(word) & (bit)) != 0; }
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

constexpr int kNoLevel = INT_MAX;

constexpr Feature kFeatures[] = {
    {"cx16", 2, RELAXC_HAS(CMPXCHG16B)},
    {"sahf", 2, RELAXC_HAS(LAHF64_SAHF64)},
    {"popcnt", 2, RELAXC_HAS(POPCNT)},
    {"sse3", 2, RELAXC_HAS(SSE3)},
    {"ssse3", 2, RELAXC_HAS(SSSE3)},
    {"sse4.1", 2, RELAXC_HAS(SSE4_1)},
    {"sse4.2", 2, RELAXC_HAS(SSE4_2)},
    {"avx", 3, RELAXC_HAS(AVX)},
    {"avx2", 3, RELAXC_HAS(AVX2)},
    {"bmi", 3, RELAXC_HAS(BMI1)},
    {"bmi2", 3, RELAXC_HAS(BMI2)},
    {"f16c", 3, RELAXC_HAS(F16C)},
    {"fma", 3, RELAXC_HAS(FMA)},
    {"lzcnt", 3, RELAXC_HAS(LZCNT)},
    {"movbe", 3, RELAXC_HAS(MOVBE)},
    {"avx512f", 4, RELAXC_HAS(AVX512F)},
    {"avx512bw", 4, RELAXC_HAS(AVX512BW)},
    {"avx512cd", 4, RELAXC_HAS(AVX512CD)},
    {"avx512dq", 4, RELAXC_HAS(AVX512DQ)},
    {"avx512vl", 4, RELAXC_HAS(AVX512VL)},
    {"avxvnni", kNoLevel, RELAXC_HAS(AVX_VNNI)},
    {"avx512vnni", kNoLevel, RELAXC_HAS(AVX512_VNNI)},
    {"dotprod", kNoLevel, RELAXC_HAS_ON_ARM(AT_HWCAP, HWCAP_ASIMDDP)},
    {"i8mm", kNoLevel, RELAXC_HAS_ON_ARM(AT_HWCAP2, HWCAP2_I8MM)},
};

}  // namespace

CpuNeeds CpuNeeds::of(std::string_view name) {
  const std::vector<std::string> parts = split(name, '+');
  const std::string& base = parts[0];
  CpuNeeds needs{std::string(name), base == "aarch64" ? base : "x86-64", {}};
  const int level = base == needs.architecture ? 1 : base.back() - '0';
  for (const Feature& feature : kFeatures) {
    if (feature.level <= level || contains(parts, feature.name)) needs.features.emplace_back(feature.name);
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
