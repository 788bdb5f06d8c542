#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace relaxc {

/// What native code needs of the CPU that runs it.
struct CpuNeeds {
  /// Of the instruction set that `--target` calls `name`: a base, and any extensions after a `+`.
  static CpuNeeds of(std::string_view name);

  /// What this machine lacks: the architecture, or else features. A feature that is not known here counts as lacking.
  std::vector<std::string> unmet() const;

  std::string name;
  /// "x86-64" or "aarch64".
  std::string architecture;
  /// Beyond the architecture's baseline, as LLVM spells them.
  std::vector<std::string> features;
};

}  // namespace relaxc
