// Sums in int32 of products of bytes. Panels hold words of four terms, which a tile multiplies with dot products.

#include "arith/build.h"
#include "schedule/plan/codes.h"
#include "schedule/plan/dots.h"
#include "schedule/plan/leaves.h"
#include "support/containers.h"

namespace relaxc {
namespace {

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
    Steps steps;
    const bool may_widen = dot.widens && roles.right->dtype == kInt8 && threads_ == Threads::kAll;
    const std::optional<WideDot> wide =
        may_widen ? widen_left(builder_, roles.left, depth().back(), uses, steps) : std::nullopt;
    if (wide) {
      product_.multiplication = wide->how;
      product_.tile = choose_tile(builder_, product_.stage, wide->needs);
    } else {
      Multiplication& how = product_.multiplication.emplace(multiplication(kInt32, kInt32, {kByte}));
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
