#include "schedule/plan/dots.h"

#include "arith/build.h"
#include "schedule/plan/leaves.h"
#include "support/containers.h"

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

std::optional<WideDot> widen_left(PlanBuilder& builder, PrimExpr& left, const Axis& terms, const PrimExpr& uses,
                                  Steps& steps) {
  // The copy saves an eighth of the time or more, which pays for it if each element is used this often.
  constexpr int64_t kFewestUses = 128;
  Analyzer& analyzer = builder.analyzer;
  const Guarded parts = split_guard(left, Scalar::of(left->dtype, int64_t{0}));
  const PrimExpr& source = parts.value;
  const auto is_in_fours = [&](const PrimExpr& count) { return analyzer.can_prove_divisible(count, kWordBytes); };
  if (!builder.choose.whether(builder.target.dot_unit(kInt16, kInt16) && uses.as_int().value_or(0) >= kFewestUses) ||
      source->kind != kLoad || has_load(source->operands[0]) || stride_of(analyzer, source, terms.var) != 1 ||
      std::ranges::any_of(parts.conditions, [&](const PrimExpr& test) { return uses_var(test, terms.var); }) ||
      !is_in_fours(source->operands[0] - terms.var) || !is_in_fours(terms.extent) ||
      !is_in_fours(source->buffer->shape[0]))
    return std::nullopt;

  // Panels of pairs are widened as they are loaded. Those that other targets share have words of four, whose even bytes
  // then meet the first two int16, and whose odd ones the rest.
  const bool is_in_pairs = builder.choose.whether(builder.target.panel_width == 0);
  WideDot dot{multiplication(kInt32, is_in_pairs ? kUInt16 : kInt32, {kByte, is_in_pairs ? kUInt16 : kInt32}),
              {.for_each_vector = is_in_pairs ? 1 : 2}};
  Multiplication& how = dot.how;
  how.word = 2;
  const PrimExpr is_even = cast(kInt32, 1 - floordiv(floormod(terms.var, kWordBytes), 2));
  how.product = is_in_pairs ? exact_op(kDotS16Low, {how.left, cast(kInt32, how.stored)})
                            : exact_op(kDotS16High, {how.left, binary(kShiftLeft, how.stored, is_even * kByte)});

  const Buffer wide = make_buffer("widened", kInt16, source->buffer->shape);
  const Axes axes = {{prim_var("word"), analyzer.simplify(floordiv(wide->shape[0], kWordBytes))},
                     {prim_var("byte"), kWordBytes}};
  for (const Axis& axis : axes) analyzer.bind_range(axis.var, 0, axis.extent);
  const PrimExpr first = axes[0].var * kWordBytes;
  const PrimExpr place = is_in_pairs ? axes[1].var : floormod(axes[1].var, 2) * 2 + floordiv(axes[1].var, 2);
  const PrimExpr byte = load(source->buffer, {first + place});
  steps.push_back({allocate(wide)});
  append(steps,
         plan_map(builder, {wide, {first + axes[1].var}, axes, std::nullopt, cast(kInt16, byte)}, Threads::kAll));
  PrimExpr copy = load(wide, source->operands);
  for (const PrimExpr& condition : parts.conditions) copy = if_then_else(condition, copy, 0);
  left = copy;
  return dot;
}

Multiplication multiplication(DType left, DType stored, Packing packing) {
  return {.packing = packing, .left = prim_var("left", left), .stored = prim_var("stored", stored)};
}

}  // namespace relaxc
