#pragma once

#include "ops/registry.h"

namespace relaxc {

/// Codes of 5 or 6 bits fill no byte evenly, so they are kept in two *planes* of uint8: their low 4 bits, and the rest.
/// This puts them together in the form that the planner takes apart again.
inline Expr joined_planes(const Expr& low, const Expr& high, int bits) {
  constexpr int kLowBits = 4;
  const auto byte = [](int64_t value) { return make_constant(Tensor::scalar({kUInt8, value})); };
  const Expr raised =
      call_op("left_shift", {call_op("unpack_bits", {high}, {{"bits", bits - kLowBits}}), byte(kLowBits)});
  const Expr both = call_op("bitwise_or", {call_op("unpack_bits", {low}, {{"bits", kLowBits}}), raised});
  return call_op("bitwise_and", {both, byte((1 << bits) - 1)});
}

}  // namespace relaxc
