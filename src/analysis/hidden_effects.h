#pragma once

#include <string>
#include <unordered_set>

#include "ir/module.h"

// Pure bindings that may yet be there for what they do, and that TVM's default build runs. `R.Callable` is pure unless
// it says otherwise, so a program can rely on such a call by accident.

namespace relaxc {

/// Whether `binding` casts a shape whose extents are known, which serves only to check it, or makes a call that
/// overwrites an argument or runs anything but an operator.
bool may_hide_effect(const Binding& binding);

/// As `may_hide_effect`, but a call of a global counts only if it leads to another such call.
class HiddenEffects {
 public:
  explicit HiddenEffects(const Module& module);

  bool operator()(const Binding& binding) const;

 private:
  std::unordered_set<std::string> globals_;
};

}  // namespace relaxc
