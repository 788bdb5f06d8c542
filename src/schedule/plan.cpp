#include "schedule/plan.h"

#include "arith/build.h"

namespace relaxc {

PrimExpr Packing::place(const PrimExpr& term) const {
  constexpr int kBytes = 4;
  return cast(kInt32, floormod(term, kBytes) * 8 + floordiv(floormod(term, group()), kBytes) * bits);
}

PrimExpr Packing::code_in(const PrimExpr& element, const PrimExpr& term) const {
  if (bits == 0) return element;
  return binary(PrimKind::kBitAnd, binary(PrimKind::kShiftRight, element, place(term)), (1 << bits) - 1);
}

}  // namespace relaxc
