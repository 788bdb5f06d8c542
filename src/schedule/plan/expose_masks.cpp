#include "schedule/plan/expose_masks.h"

#include <cmath>

#include "arith/build.h"
#include "schedule/flat.h"
#include "support/containers.h"

namespace relaxc {
namespace {

using enum PrimKind;

/// A stage has the value `hidden` wherever `visible` does not hold.
struct Mask {
  PrimExpr visible;
  PrimExpr hidden;
};

bool is_number(const PrimExpr& e, double number) {
  return e->kind == kConst && e->dtype.is_float() && e->value.as_double() == number;
}

/// `expr` with its constants folded, as if whatever is not a constant were finite.
PrimExpr folded(const PrimExpr& expr) {
  return rewrite(expr, [](const PrimExpr& e) {
    const PrimExprs& parts = e->operands;
    const auto either = [&](double number) { return is_number(parts[0], number) || is_number(parts[1], number); };
    if (parts.empty() || e->buffer || e->kind == kCheck) return e;
    if ((e->kind == kSelect || e->kind == kIfThenElse) && parts[0]->kind == kConst)
      return parts[parts[0].is_int(0) ? 2 : 1];
    if (e->kind == kExp && is_number(parts[0], -INFINITY)) return prim_const(e->dtype, 0);
    if (std::ranges::all_of(parts, [](const PrimExpr& part) { return part->kind == kConst; })) return rebuild(e, parts);
    if ((e->kind == kAdd && either(-INFINITY)) || (e->kind == kSub && is_number(parts[0], -INFINITY)))
      return prim_const(e->dtype, -INFINITY);
    const bool vanishes = (e->kind == kMul && either(0)) || (e->kind == kDiv && is_number(parts[0], 0)) ||
                          ((e->kind == kAnd || e->kind == kBitAnd) && (parts[0].is_int(0) || parts[1].is_int(0)));
    return vanishes ? prim_const(e->dtype, 0) : e;
  });
}

PrimExpr opposite(const PrimExpr& comparison) {
  const PrimKind kind = comparison->kind;
  return binary(kind == kLt ? kGe : (kind == kLe ? kGt : (kind == kGt ? kLe : kLt)), comparison->operands[0],
                comparison->operands[1]);
}

/// A softmax over nothing is NaN, which leaving all of it out would lose.
bool shows_some_of_each_line(Analyzer analyzer, const Stage& stage, const PrimExpr& visible) {
  for (const Axis& axis : stage.axes) analyzer.bind_range(axis.var, 0, axis.extent);
  return std::ranges::all_of(stage.axes, [&](const Axis& axis) {
    return !uses_var(visible, axis.var) || analyzer.can_prove(substitute(visible, {{axis.var, 0}})) ||
           analyzer.can_prove(substitute(visible, {{axis.var, axis.extent - 1}}));
  });
}

/// The first comparison of positions that makes the scores -inf.
std::optional<Mask> mask_of_scores(const Analyzer& facts, const Stage& scores) {
  std::optional<Mask> mask;
  walk(scores.value, [&](const PrimExpr& e) {
    if (mask || e->kind < kLt || e->kind > kGe || !is_speculable(e) || !uses_var(e, scores.axes.back().var)) return;
    for (const bool hides : {false, true}) {
      const Mask own{hides ? opposite(e) : e, folded(assuming(scores.value, e, hides))};
      if (is_number(own.hidden, -INFINITY) && shows_some_of_each_line(facts, scores, own.visible)) mask = own;
    }
  });
  return mask;
}

/// What `mask` of `producer` makes of the map `stage`.
std::optional<Mask> inherited(const Mask& mask, const Stage& producer, const Stage& stage) {
  const PrimExprs loads = loads_of(stage, producer.output);
  if (stage.reduction || loads.empty()) return std::nullopt;
  const PrimExpr hidden =
      folded(rewrite(stage.value, [&](const PrimExpr& e) { return same_tree(e, loads[0]) ? mask.hidden : e; }));
  const PrimExpr visible = substitute(mask.visible, axes_at(producer, loads[0]));
  return hidden->kind == kConst && is_speculable(visible) ? std::optional(Mask{visible, hidden}) : std::nullopt;
}

}  // namespace

void expose_masks(const Analyzer& facts, Stages& found) {
  std::vector<std::pair<const Stage*, Mask>> masked;
  for (Stage& stage : found.stages) {
    const bool may_fail = any_node(stage.value, [](const PrimExpr& e) { return e->kind == kCheck; });
    if (!contains(found.intermediates, stage.output) || may_fail) continue;
    std::optional<Mask> mask = as_contraction(stage) ? mask_of_scores(facts, stage) : std::nullopt;
    for (const auto& [producer, theirs] : masked) {
      if (!mask) mask = inherited(theirs, *producer, stage);
    }
    if (!mask) continue;
    masked.emplace_back(&stage, *mask);
    if (!split_guard(stage.value, mask->hidden->value).conditions.empty()) continue;
    stage.value = if_then_else(mask->visible, stage.value, mask->hidden);
  }
}

}  // namespace relaxc
