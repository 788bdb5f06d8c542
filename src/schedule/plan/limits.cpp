#include "schedule/plan/limits.h"

#include "arith/build.h"
#include "schedule/plan/leaves.h"
#include "support/containers.h"

namespace relaxc {
namespace {

using enum PrimKind;

/// Beyond any position, and near enough that adding one cannot overflow.
constexpr int64_t kFarthest = int64_t{1} << 55;

Stage with_limit_named(Stage stage, const PrimExpr& limit, const PrimExpr& name) {
  PrimExpr condition = prim_bool(true);
  for (const PrimExpr& test : conjuncts_of(stage.value->operands[0])) {
    const bool compares = is_comparison(test->kind) && std::ranges::any_of(test->operands, is_speculable);
    const auto named = [&](const PrimExpr& side) { return compares && same_tree(side, limit) ? name : side; };
    condition = logical_and(condition, map_operands(test, named));
  }
  stage.value = if_then_else(condition, stage.value->operands[1], stage.value->operands[2]);
  return stage;
}

}  // namespace

PrimExpr limit_of(const Stage& stage) {
  if (stage.value->kind != kIfThenElse) return {};
  // Only the first test is sure to be made.
  const PrimExpr test = conjuncts_of(stage.value->operands[0])[0];
  if (test->kind < kLt || test->kind > kGe || test->operands[0]->dtype != kInt64) return {};
  const bool is_second = is_speculable(test->operands[0]);
  if (is_second == is_speculable(test->operands[1])) return {};
  const PrimExpr& limit = test->operands[is_second ? 1 : 0];
  return stage.reduction && uses_var(limit, stage.reduction->result) ? PrimExpr() : limit;
}

void name_limits(PlanBuilder& builder, std::vector<Stage>& stages, const std::vector<Axes>& axes,
                 const Stretches& tiles, Steps& steps) {
  const auto is_computed = [&](const PrimExpr& e) {
    return e->buffer && std::ranges::count(stages, e->buffer, &Stage::output) > 0;
  };
  std::vector<std::pair<PrimExpr, PrimVar>> names;
  for (size_t s = 0; s < stages.size(); ++s) {
    const PrimExpr limit = limit_of(stages[s]);
    if (!limit || any_node(limit, is_computed)) continue;
    Substitution fixed;
    for (size_t i = 0; i < tiles.size(); ++i) {
      if (tiles[i].count.is_int(1)) fixed[axes[s][i].var] = tiles[i].first;
    }
    Stage probe = stages[s];
    probe.value = substitute(limit, fixed);
    if (uses_any(probe.value, vars_of(probe.axes))) continue;
    auto known = std::ranges::find_if(names, [&](const auto& entry) { return same_tree(entry.first, probe.value); });
    if (known == names.end()) {
      known = names.insert(known, {probe.value, prim_var("limit")});
      probe.reduction.reset();
      const PrimExpr value = builder.buffers.flattened(probe).value;
      steps.push_back({let_stmt(known->second, minimum(maximum(value, -kFarthest), kFarthest))});
    }
    stages[s] = with_limit_named(stages[s], limit, known->second);
  }
}

bool updates_in_place(const Stage& stage) {
  const std::optional<SliceUpdate> update = as_slice_update(stage);
  return update && update->source == stage.output;
}

Steps plan_update(PlanBuilder& builder, const Stage& stage) {
  const Axis along = stage.axes[index_of(vars_of(stage.axes), stage.indices[as_slice_update(stage).value().axis])];
  const auto length = [&](const Axis& axis) {
    return builder.analyzer.simplify(maximum(builder.buffers.names(axis.extent), 0));
  };
  const PrimExpr limit = limit_of(stage);
  Axes outer;
  std::ranges::copy_if(stage.axes, std::back_inserter(outer),
                       [&](const Axis& axis) { return limit && axis.var != along.var && uses_var(limit, axis.var); });
  const std::vector<Cut> cuts = mapped(outer, [&](const Axis& axis) { return Cut{{axis.var, length(axis)}, 1}; });
  return builder.in_parts(cuts, Threads::kOne, [&](const Stretches& tiles) {
    Steps steps;
    std::vector<Stage> named = {stage};
    name_limits(builder, named, {outer}, tiles, steps);
    Stage own = builder.restricted(builder.buffers.flattened(named[0]), outer, tiles);
    PrimExpr begin = 0;
    PrimExpr end = length(along);
    for (const PrimExpr& test : own.value->kind == kIfThenElse ? conjuncts_of(own.value->operands[0]) : PrimExprs()) {
      const std::optional<Threshold> edge = as_threshold(builder.analyzer, test, along.var);
      if (!edge || uses_any(edge->cut, vars_of(own.axes))) continue;
      if (edge->holds_from_cut) begin = maximum(begin, edge->cut);
      if (!edge->holds_from_cut) end = minimum(end, edge->cut);
      own.value = assuming(own.value, test, true);
    }
    const PrimExpr first = builder.name("first", begin, steps);
    const PrimExpr count = builder.name("count", maximum(end - first, 0), steps);
    return concatenated(steps,
                        plan_map(builder, builder.restricted(own, {along}, {{first, count}}, true), Threads::kAll));
  });
}

}  // namespace relaxc
