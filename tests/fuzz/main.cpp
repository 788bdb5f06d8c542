// libFuzzer's entry. It runs the target that RELAXC_FUZZ names.

#include <cstdint>
#include <cstdlib>

#include "fuzz/targets.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace relaxc::fuzz;
  static const auto target = [] {
    const char* name = std::getenv("RELAXC_FUZZ");
    return kTargets.at(name ? name : "script");
  }();
  target({reinterpret_cast<const char*>(data), size}, Depth::kSometimesCompile);
  return 0;
}
