// Sums in int32 of products of bytes. Panels hold words of four terms, which a tile multiplies with dot products.

#include "arith/build.h"
#include "schedule/plan/codes.h"
#include "schedule/plan/dots.h"
#include "schedule/plan/leaves.h"
#include "support/containers.h"

namespace relaxc {
namespace {

using enum PrimKind;

/// A copy of the left factor in int16 saves an eighth of the time, which pays for it if each element is used this
/// often.
constexpr int64_t kUsesOfWidened = 128;

class BytePlanner {
 public:
  BytePlanner(PlanBuilder& builder, const Stage& stage, const Contraction& roles, Threads threads)
      : builder_(builder), product_{stage, roles, {}, Product::Source::kPlain}, threads_(threads) {}

  Steps plan() {
    Contraction& roles = product_.roles;
    roles.left = as_byte(roles.left);
    roles.right = as_byte(roles.right);
    const bool is_constant = builder_.buffers.reads_only_constants(roles.right);
    const bool is_paired = depth().size() == 1 || builder_.analyzer.can_prove_divisible(depth().back().extent, 2);
    const Dot dot = choose_dot(builder_, roles.left->dtype, roles.right->dtype,
                               is_paired && builder_.buffers.has_small_pairs(roles.right, depth().back().var));
    const PrimExpr uses = product(extents_of(all_but_last(depth()))) * product_.stage.axes.back().extent;
    coalesce_terms(is_constant);
    Multiplication& how = product_.multiplication.emplace(multiplication(kInt32, kInt32, {kByte}));
    Steps steps;
    const bool widens =
        dot.widens && builder_.target.dot_unit(kInt16, kInt16) && uses.as_int().value_or(0) >= kUsesOfWidened;
    if (builder_.choose.whether(widens) && widen_left(steps)) {
      // The even bytes of a word meet the first two int16, and the odd ones the rest.
      const PrimExpr is_even = cast(kInt32, 1 - floordiv(floormod(depth().back().var, kWordBytes), 2));
      how.word = 2;
      how.product = exact_op(kDotS16High, {how.left, binary(kShiftLeft, how.stored, is_even * kByte)});
      product_.tile = choose_tile(builder_, product_.stage, {.for_each_vector = 2});
    } else {
      how.word = kWordBytes;
      how.product = dot(how.left, how.stored);
      product_.tile = choose_tile(builder_, product_.stage, dot.needs);
    }
    return concatenated(steps,
                        plan_product(builder_, with_packed_weights(builder_, product_).value_or(product_), threads_));
  }

 private:
  Axes& depth() { return product_.stage.reduction.value().axes; }

  /// Panels are laid out in the order of the terms, so weights do not keep their axes apart.
  void coalesce_terms(bool has_weights) {
    Contraction& roles = product_.roles;
    for (bool merges = true; merges && depth().size() >= 2;) {
      const Axes pair(depth().end() - 2, depth().end());
      Substitution values;
      const Axis both = builder_.fused(pair, values);
      const PrimExpr left = builder_.at(roles.left, values);
      const PrimExpr right = builder_.at(roles.right, values);
      merges = count_divisions(left) <= count_divisions(roles.left) &&
               (has_weights || count_divisions(right) <= count_divisions(roles.right));
      if (!merges) return;
      roles.left = left;
      roles.right = right;
      depth() = concatenated(all_but_last(depth(), 2), {both});
    }
  }

  /// Makes the left factor read a copy in int16, in which each four bytes are in the order 0, 2, 1, 3. False unless it
  /// reads one buffer in such fours, and the right factor is signed.
  bool widen_left(Steps& steps) {
    PrimExpr& left = product_.roles.left;
    const Axis& terms = depth().back();
    const Guarded parts = split_guard(left, Scalar::of(left->dtype, int64_t{0}));
    const PrimExpr& source = parts.value;
    const auto is_in_fours = [&](const PrimExpr& count) {
      return builder_.analyzer.can_prove_divisible(count, kWordBytes);
    };
    if (threads_ != Threads::kAll || product_.roles.right->dtype != kInt8 || source->kind != kLoad ||
        has_load(source->operands[0]) || stride_of(builder_.analyzer, source, terms.var) != 1 ||
        std::ranges::any_of(parts.conditions, [&](const PrimExpr& test) { return uses_var(test, terms.var); }) ||
        !is_in_fours(source->operands[0] - terms.var) || !is_in_fours(terms.extent) ||
        !is_in_fours(source->buffer->shape[0]))
      return false;
    const Buffer wide = make_buffer("widened", kInt16, source->buffer->shape);
    const Axes axes = {{prim_var("word"), builder_.analyzer.simplify(floordiv(wide->shape[0], kWordBytes))},
                       {prim_var("byte"), kWordBytes}};
    for (const Axis& axis : axes) builder_.analyzer.bind_range(axis.var, 0, axis.extent);
    const PrimExpr first = axes[0].var * kWordBytes;
    const PrimExpr byte = load(source->buffer, {first + floormod(axes[1].var, 2) * 2 + floordiv(axes[1].var, 2)});
    steps.push_back({allocate(wide)});
    append(steps, plan_map(builder_, {wide, {first + axes[1].var}, axes, std::nullopt, cast(kInt16, byte)}, threads_));
    left = load(wide, source->operands);
    for (const PrimExpr& condition : parts.conditions) left = if_then_else(condition, left, 0);
    return true;
  }

  PlanBuilder& builder_;
  Product product_;
  Threads threads_;
};

}  // namespace

bool multiplies_bytes(const Contraction& roles) {
  return roles.left->dtype == kInt32 && as_byte(roles.left) && as_byte(roles.right);
}

Steps plan_byte_product(PlanBuilder& builder, const Stage& stage, const Contraction& roles, Threads threads) {
  return BytePlanner(builder, stage, roles, threads).plan();
}

}  // namespace relaxc
