#pragma once

#include <optional>
#include <vector>

#include "ir/stmt.h"
#include "support/tensor.h"

namespace relaxc {

/// A kernel that only rearranges one tensor and pads it with zeros, as most that transpose or pack weights do.
class StridedCopy {
 public:
  /// Missing if `func` does more, or is so large that compiling it would pay.
  static std::optional<StridedCopy> of(const PrimFunc& func);

  /// Raises an `Error` unless `args` fit the kernel's parameters.
  void run(const std::vector<Tensor>& args) const;

 private:
  /// A number that grows by a fixed step along each axis.
  struct Linear {
    int64_t start = 0;
    std::vector<int64_t> steps;
  };

  /// `at` has the value of each of `numbers_` at the start of `axis`.
  template <class Element>
  void copy(const Tensor& source, const Tensor& target, size_t axis, std::vector<int64_t> at) const;

  std::vector<PrimParam> params_;
  std::vector<int64_t> extents_;
  /// The positions in the target and in the source, and then numbers of which one is negative wherever there is
  /// padding.
  std::vector<Linear> numbers_;
};

}  // namespace relaxc
