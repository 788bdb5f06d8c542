#include "schedule/constant_facts.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <span>

namespace relaxc {
namespace {

/// One weight always fits, and so do two of opposite signs.
bool are_pairs_small(std::span<const int8_t> weights, int64_t extent, int64_t stride) {
  constexpr int kLargestSum = INT16_MAX / UINT8_MAX;
  for (int64_t first = 0; first < std::ssize(weights); first += extent * stride) {
    for (int64_t even = first; even + stride < first + extent * stride; even += 2 * stride) {
      for (int64_t i = even; i < even + stride; ++i) {
        if (std::abs(weights[i] + weights[i + stride]) > kLargestSum) return false;
      }
    }
  }
  return true;
}

DType::Kind half_kind_of(std::span<const float> numbers) {
  const auto fits_bfloat16 = [](float x) { return std::countr_zero(std::bit_cast<uint32_t>(x)) >= 16; };
  const auto fits_float16 = [](float x) {
    const float steps = x * 0x1p24F;
    return std::countr_zero(std::bit_cast<uint32_t>(x)) >= 13 && std::abs(x) < 0x1p16F && std::trunc(steps) == steps;
  };
  if (std::ranges::all_of(numbers, fits_bfloat16)) return kBFloat16.kind;
  return std::ranges::all_of(numbers, fits_float16) ? kFloat16.kind : kVoid.kind;
}

}  // namespace

ConstantFacts ConstantFacts::of(const Tensor& constant, bool looks_at_pairs) {
  if (constant.dtype == kFloat32 && constant.shape.size() == 2)
    return {.half_kind = half_kind_of(
                {reinterpret_cast<const float*>(constant.bytes.data()), static_cast<size_t>(constant.size())})};
  if (constant.dtype != kInt8 && constant.dtype != kUInt8) return {};
  const std::span elements(reinterpret_cast<const int8_t*>(constant.bytes.data()), constant.bytes.size());
  ConstantFacts facts{.is_zero = std::ranges::all_of(elements, [](int8_t element) { return element == 0; })};
  if (!looks_at_pairs || constant.dtype != kInt8 || constant.shape.size() < 2) return facts;
  int64_t stride = 1;
  for (int axis = static_cast<int>(constant.shape.size()); axis-- > 0; stride *= constant.shape[axis]) {
    if (are_pairs_small(elements, constant.shape[axis], stride)) facts.small_pairs.push_back(axis);
  }
  return facts;
}

}  // namespace relaxc
