#pragma once

#include <relaxc/runtime.h>

#include <deque>
#include <vector>

#include "runtime/program.h"

namespace relaxc::capi {

/// The public functions of a program, described to C. The program must outlive this.
class Signatures {
 public:
  explicit Signatures(const Program& program);

  /// Null past the last.
  const RelaxcSignature* at(size_t index) const { return index < functions_.size() ? &functions_[index] : nullptr; }

 private:
  struct Described {
    RelaxcParameter parameter;
    std::vector<int64_t> extents;
    std::vector<const char*> extent_names;
  };

  const RelaxcParameter* describe(const Parameter& parameter);
  const RelaxcParameter* const* describe(const std::vector<Parameter>& parameters);

  std::vector<RelaxcSignature> functions_;
  std::deque<Described> parameters_;
  std::deque<std::vector<const RelaxcParameter*>> lists_;
};

}  // namespace relaxc::capi
