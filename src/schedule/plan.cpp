#include "schedule/plan.h"

#include "arith/build.h"

namespace relaxc {

PrimExpr Packing::place(const PrimExpr& term) const {
  const int bytes = word.bits / 8;
  return cast(kInt32, floormod(term, bytes) * 8 + floordiv(floormod(term, group()), bytes) * bits);
}

PrimExpr Packing::code_in(const PrimExpr& element, const PrimExpr& term) const {
  if (bits == 0) return element;
  return binary(PrimKind::kBitAnd, binary(PrimKind::kShiftRight, element, place(term)), (1 << bits) - 1);
}

}  // namespace relaxc
