#pragma once

#include <compare>
#include <vector>

#include "support/tensor.h"

namespace relaxc {

/// What a plan may rely on of the contents of a constant. Calls whose constants have the same facts share a kernel.
struct ConstantFacts {
  /// Only bytes and matrices of float32 are looked at, and pairs only if that is asked for.
  static ConstantFacts of(const Tensor& constant, bool looks_at_pairs);

  auto operator<=>(const ConstantFacts&) const = default;

  bool is_zero = false;
  /// The kind of 16-bit float that holds every element exactly, or void.
  DType::Kind half_kind = DType::Kind::kVoid;
  /// Whether another kernel looks up rows of it.
  bool is_table = false;
  /// The axes along which the int8 elements at 2i and 2i + 1, times any two uint8, always add up to an int16.
  std::vector<int> small_pairs;
};

}  // namespace relaxc
