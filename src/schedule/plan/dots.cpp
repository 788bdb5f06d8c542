#include "schedule/plan/dots.h"

#include "arith/build.h"

namespace relaxc {

using enum PrimKind;

PrimExpr Dot::parts(const PrimExpr& left, const PrimExpr& right) const {
  return swaps ? exact_op(kind, {right, left}) : exact_op(kind, {left, right});
}

PrimExpr Dot::operator()(const PrimExpr& left, const PrimExpr& right) const {
  return kind == kDotPairs ? sum_of_halves(parts(left, right)) : parts(left, right);
}

PrimExpr sum_of_halves(const PrimExpr& word) { return exact_op(kDotS16S16, {word, prim_const(kInt32, 0x10001)}); }

Dot choose_dot(PlanBuilder& builder, DType left, DType right, bool pairs_fit) {
  const Target& target = builder.target;
  const PrimKind kind = left != right ? kDotU8S8 : (left == kInt8 ? kDotS8S8 : kDotU8U8);
  const bool swaps = left == kInt8 && right == kUInt8;
  const DotOperands operands = operands_of_dot(kind);
  const bool is_native = target.dot_unit(operands.a, operands.b) != nullptr;
  // It takes a register for the pairs, and one for the ones with which they are added.
  if (kind == kDotU8S8 && pairs_fit && builder.choose.whether(!is_native && target.dot_unit(kUInt8, kInt8, true)))
    return {kDotPairs, swaps, {.spare = 3}};
  // Any other way makes two vectors of each operand.
  return {kind, swaps, is_native ? TileNeeds() : TileNeeds{.for_each_vector = 2, .spare = 4},
          !is_native && !target.dot_unit(kUInt8, kInt8)};
}

Multiplication multiplication(DType left, DType stored, Packing packing) {
  return {.packing = packing, .left = prim_var("left", left), .stored = prim_var("stored", stored)};
}

}  // namespace relaxc
