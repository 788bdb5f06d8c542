#include "support/extents.h"

#include "support/codes.h"

namespace relaxc {

int64_t Extents::volume() const {
  // Leaves room to multiply by an element size and to add offsets, so index arithmetic never overflows.
  constexpr int64_t kLargest = int64_t{1} << 48;
  int64_t nonzero = 1;
  bool is_empty = false;
  for (const int64_t extent : *this) {
    if (extent < 0) throw Error(codes::kShapeMismatch, {}, "the shape {} has a negative extent", *this);
    is_empty |= extent == 0;
    if (__builtin_mul_overflow(nonzero, std::max<int64_t>(extent, 1), &nonzero) || nonzero > kLargest) {
      throw Error(codes::kLimit, {}, "a tensor of shape {} is too large", *this);
    }
  }
  return is_empty ? 0 : nonzero;
}

std::string to_string(const Extents& extents) { return tuple_text(extents); }

}  // namespace relaxc
