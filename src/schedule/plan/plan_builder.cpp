#include "schedule/plan/plan_builder.h"

#include "arith/build.h"
#include "support/containers.h"

namespace relaxc {
namespace {

size_t count_divisions(const Stage& stage) {
  size_t count = 0;
  map_exprs(stage, [&](const PrimExpr& expr) {
    count += relaxc::count_divisions(expr);
    return expr;
  });
  return count;
}

/// `axes_of` gives the axes of a stage that are to be fused.
Stage coalesce(PlanBuilder& builder, Stage stage, FunctionRef<Axes&(Stage&)> axes_of) {
  for (size_t i = axes_of(stage).size(); i-- > 1;) {
    Substitution values;
    const Axis whole = builder.fused({axes_of(stage)[i - 1], axes_of(stage)[i]}, values);
    Stage candidate = builder.at(stage, values);
    if (count_divisions(candidate) > count_divisions(stage)) continue;
    Axes& axes = axes_of(candidate);
    axes[i - 1] = whole;
    axes.erase(axes.begin() + static_cast<ptrdiff_t>(i));
    stage = std::move(candidate);
  }
  return stage;
}

/// A variable for `value`, of which proofs know only that it is from `least` to `most`.
PrimExpr bounded(Analyzer& analyzer, const std::string& hint, const PrimExpr& value, const PrimExpr& least,
                 const PrimExpr& most, Steps& steps) {
  PrimExpr simple = analyzer.simplify(value);
  if (simple->operands.empty()) return simple;
  PrimVar var = prim_var(hint);
  analyzer.bind_range(var, least, most - least + 1);
  steps.push_back({let_stmt(var, simple)});
  return var;
}

/// Adds a loop to `loops` if `cut` needs one, and what is the same for all its parts to `before`.
Stretch share_out(PlanBuilder& builder, const Cut& cut, Loops& loops, Steps& before) {
  Analyzer& analyzer = builder.analyzer;
  const std::string& hint = cut.axis.var->text;
  const PrimExpr& extent = cut.axis.extent;
  const auto index_below = [&](const PrimExpr& parts) -> PrimExpr {
    if (parts.is_int(1)) return 0;
    const Axis& axis = loops.axes.emplace_back(Axis{prim_var(hint), parts});
    analyzer.bind_range(axis.var, 0, parts);
    return axis.var;
  };
  const PrimExpr size = analyzer.simplify(maximum(cut.size, cut.unit));
  if (size.is_int(1)) return {index_below(extent), 1};
  if (analyzer.can_prove(extent <= size)) return {0, extent};

  const PrimExpr units = builder.name(hint + "_units", floordiv(extent, cut.unit), before);
  const PrimExpr parts = builder.positive(hint + "_parts", minimum(ceildiv(extent, size), units), before);
  if (parts.is_int(1)) return {0, extent};
  const PrimExpr share = bounded(analyzer, hint + "_share", floordiv(units, parts), 0, units, before);
  const PrimExpr extra = bounded(analyzer, hint + "_extra", floormod(units, parts), 0, units, before);
  const PrimExpr index = index_below(parts);
  const PrimExpr least = analyzer.can_prove(extent >= cut.unit) ? 1 : 0;
  const PrimExpr start =
      bounded(analyzer, hint + "_start", index * share + minimum(index, extra), 0, units - least, loops.steps);
  const PrimExpr own = share + select(index < extra, 1, 0);
  const PrimExpr first = analyzer.simplify(start * cut.unit);
  if (analyzer.can_prove_divisible(extent, cut.unit))
    return {first, bounded(analyzer, hint + "_count", own, least, units - start, loops.steps) * cut.unit};
  const PrimExpr count = select(index < parts - 1, own * cut.unit, extent - first);
  return {first, bounded(analyzer, hint + "_count", count, least * cut.unit, extent - first, loops.steps)};
}

}  // namespace

size_t count_divisions(const PrimExpr& expr) {
  size_t count = 0;
  walk(expr, [&](const PrimExpr& node) { count += is_division(node->kind) && !node->dtype.is_float() ? 1 : 0; });
  return count;
}

PrimExpr PlanBuilder::name(const std::string& hint, const PrimExpr& value, Steps& steps) {
  PrimExpr simple = analyzer.simplify(value);
  if (simple->operands.empty()) return simple;
  PrimVar var = prim_var(hint);
  analyzer.bind(var, simple);
  steps.push_back({let_stmt(var, simple)});
  return var;
}

PrimExpr PlanBuilder::positive(const std::string& hint, const PrimExpr& value, Steps& steps) {
  constexpr int64_t kBeyondAnyCount = int64_t{1} << 62;
  return bounded(analyzer, hint, maximum(value, 1), 1, kBeyondAnyCount, steps);
}

Steps PlanBuilder::in_parts(const std::vector<Cut>& cuts, Threads threads, FunctionRef<Steps(const Stretches&)> body) {
  Steps steps;
  Loops loops{.threads = threads};
  const Stretches parts = mapped(cuts, [&](const Cut& cut) { return share_out(*this, cut, loops, steps); });
  append(loops.steps, body(parts));
  return concatenated(steps, loops.axes.empty() ? loops.steps : Steps{{loops}});
}

std::vector<Cut> PlanBuilder::cuts_of(const Axes& axes, const PrimExpr& points, const Ints& units, Steps& steps) {
  PrimExpr left = positive("points", choose.among<PrimExpr>(points, {1, 5, 40}), steps);
  std::vector<Cut> cuts(axes.size());
  for (size_t i = cuts.size(); i-- > 0;) {
    cuts[i] = {axes[i], left, units[i]};
    if (i > 0) left = positive("points", floordiv(left, maximum(axes[i].extent, 1)), steps);
  }
  return cuts;
}

Steps PlanBuilder::in_tasks(const Stage& stage, Threads threads, const PrimExpr& points, const Ints& units,
                            FunctionRef<Steps(const Stage&)> nest) {
  if (threads == Threads::kOne || stage.axes.empty()) return nest(stage);
  Steps steps;
  const std::vector<Cut> cuts = cuts_of(stage.axes, points, units, steps);
  return concatenated(steps, in_parts(cuts, threads, [&](const Stretches& parts) {
                        return nest(restricted(stage, stage.axes, parts, true));
                      }));
}

Steps PlanBuilder::either(const PrimExpr& condition, FunctionRef<Steps()> if_true, FunctionRef<Steps()> if_false) {
  const PrimExpr simple = analyzer.simplify(condition);
  if (simple->kind == PrimKind::kConst) return simple.is_int(0) ? if_false() : if_true();
  Steps first = if_true();
  return {{Fork{simple, std::move(first), if_false()}}};
}

Stage PlanBuilder::restricted(const Stage& stage, const Axes& axes, const Stretches& parts, bool keeps_all) {
  Substitution values;
  const auto restrict = [&](const Axes& given, bool keeps) {
    Axes remaining;
    for (const Axis& axis : given) {
      const int position = index_of(vars_of(axes), axis.var);
      if (position < 0) {
        remaining.push_back(axis);
        continue;
      }
      const auto& [first, count] = parts[position];
      values[axis.var] = first;
      if (count.is_int(1) && !keeps) continue;
      const Axis& part = remaining.emplace_back(Axis{fresh_copy(axis.var), analyzer.simplify(count)});
      analyzer.bind_range(part.var, 0, count);
      values[axis.var] = first + part.var;
    }
    return remaining;
  };
  Stage result = stage;
  result.axes = restrict(stage.axes, keeps_all);
  if (result.reduction) result.reduction->axes = restrict(result.reduction->axes, true);
  return at(result, values);
}

Axis PlanBuilder::fused(const Axes& axes, Substitution& values) {
  if (axes.size() == 1) return axes[0];
  const PrimExprs extents = extents_of(axes);
  Axis whole{prim_var(axes.empty() ? "unit" : axes[0].var->text), analyzer.simplify(product(extents))};
  analyzer.bind_range(whole.var, 0, whole.extent);
  const PrimExprs indices = unflatten(whole.var, extents);
  for (size_t i = 0; i < axes.size(); ++i) values[axes[i].var] = indices[i];
  return whole;
}

Stage PlanBuilder::coalesced(Stage stage) {
  return coalesce(*this, std::move(stage), [](Stage& s) -> Axes& { return s.axes; });
}

Stage PlanBuilder::with_terms_coalesced(Stage stage) {
  return coalesce(*this, std::move(stage), [](Stage& s) -> Axes& { return s.reduction.value().axes; });
}

int PlanBuilder::lanes_for(const Stage& stage) const {
  return target.lanes(stage.reduction ? stage.reduction->term->dtype : stage.output->dtype);
}

/// A function such as tanh is one long chain, and the core sees too little of the next vector's to overlap them. LLVM
/// interleaves the halves of a vector that is too wide. With 16 lanes, the wasted tails cost what that gains.
int PlanBuilder::vectors_at_once(const PrimExpr& value, const Axis& along, int lanes) {
  constexpr int kMostLanes = 16;
  const bool is_chain = any_node(value, [](const PrimExpr& e) { return is_transcendental(e->kind); });
  const bool fits = 2 * lanes <= std::min<int64_t>(along.extent.as_int().value_or(kMostLanes), kMostLanes);
  return choose.whether(is_chain && fits) ? 2 : 1;
}

Tail PlanBuilder::tail_for(const Stage& stage, bool may_overlap) {
  const Tail unmasked = may_overlap && loads_of(stage, stage.output).empty() ? Tail::kOverlapping : Tail::kNarrow;
  return choose.among(target.has_cheap_masks ? Tail::kMasked : unmasked, {Tail::kMasked, Tail::kNarrow, unmasked});
}

}  // namespace relaxc
