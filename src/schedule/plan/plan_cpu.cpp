#include "schedule/plan/plan_cpu.h"

#include "analysis/stages/find_stages.h"
#include "analysis/stages/phases.h"
#include "analysis/stages/private_scalars.h"
#include "arith/build.h"
#include "ir/stmt_traverse.h"
#include "schedule/plan/expose_masks.h"
#include "schedule/plan/mark_loops.h"
#include "schedule/plan/merge_stages.h"
#include "schedule/plan/plan_stages.h"
#include "schedule/plan/recurrence.h"
#include "support/containers.h"

namespace relaxc {
namespace {

Steps as_steps(const Body& body) {
  return mapped(body, [](const Stmt& stmt) { return PlanStep{stmt}; });
}

/// How many pairs of a position and a tap meet those of `guard` that depend on no `others`. Null if none depends on
/// both.
PrimExpr count_inside(Analyzer& analyzer, const PrimExprs& guard, const Axis& axis, const Axis& taps,
                      const PrimExprs& others) {
  constexpr int64_t kMostTaps = 7;
  const int64_t count = taps.extent.as_int().value_or(INT64_MAX);
  PrimExpr inside;
  for (int64_t tap = 0; tap < count && count <= kMostTaps; ++tap) {
    PrimExpr begin = 0;
    PrimExpr end = axis.extent;
    for (const PrimExpr& condition : guard) {
      if (!uses_var(condition, axis.var) || !uses_var(condition, taps.var) || uses_any(condition, others)) continue;
      const std::optional<Threshold> edge = as_threshold(analyzer, substitute(condition, {{taps.var, tap}}), axis.var);
      if (!edge) return {};
      if (edge->holds_from_cut) begin = maximum(begin, edge->cut);
      if (!edge->holds_from_cut) end = minimum(end, edge->cut);
      if (!inside) inside = 0;
    }
    if (inside) inside = inside + maximum(end - begin, 0);
  }
  return inside;
}

/// The operations of `stage` without the products with padding, which it skips.
PrimExpr operations_done(Analyzer& analyzer, const Stage& stage) {
  PrimExpr operations = operations_of(stage);
  if (!as_contraction(stage)) return operations;
  const Reduction& sum = stage.reduction.value();
  const PrimExprs guard = guard_of(sum);
  for (const Axis& axis : stage.axes) {
    for (const Axis& taps : sum.axes) {
      PrimExprs others = vars_of(concatenated(stage.axes, sum.axes));
      std::erase_if(others, [&](const PrimExpr& var) { return var == axis.var || var == taps.var; });
      if (const PrimExpr inside = count_inside(analyzer, guard, axis, taps, others))
        operations = floordiv(operations, maximum(axis.extent * taps.extent, 1)) * inside;
    }
  }
  return operations;
}

class KernelPlanner {
 public:
  KernelPlanner(const PrimFuncNode& func, const Target& target, const PlanOptions& options)
      : builder_(target, options.constants, options.seed), names_(builder_.buffers.names) {
    for (const PrimParam& param : func.params) {
      collect_vars(param.var, symbols_);
      if (!param.buffer) continue;
      for (const PrimExpr& extent : param.buffer->shape) collect_vars(extent, symbols_);
      builder_.analyzer.assume_extents(param.buffer->shape);
      append(definitions_, names_.name_divisions_in(param.buffer->shape));
    }
    for (const PrimParam& param : func.params) {
      if (param.buffer) builder_.analyzer.assume_extents(names_(param.buffer->shape));
    }
  }

  KernelPlan plan(Phases phases) {
    const PrimExpr operations = builder_.analyzer.simplify(merge(phases));
    const Steps steps = concatenated(as_steps(definitions_), steps_for(phases));
    const bool is_known =
        has_stages_ && !any_node(operations, [&](const PrimExpr& e) { return e.is_var() && !contains(symbols_, e); });
    return {steps, builder_.analyzer, builder_.buffers.precomputed, builder_.buffers.tables,
            is_known ? operations : PrimExpr()};
  }

 private:
  /// Merges the stages in `phases`, and returns how many operations they do.
  PrimExpr merge(Phases& phases) {
    PrimExpr operations = 0;
    for (Phase& phase : phases) {
      if (auto* found = std::get_if<Stages>(&phase.what)) {
        has_stages_ = true;
        merge_stages(builder_, *found);
        expose_masks(builder_.analyzer, *found);
        for (const Stage& stage : found->stages) operations = operations + operations_done(builder_.analyzer, stage);
      } else if (auto* loop = std::get_if<Sequential>(&phase.what)) {
        builder_.analyzer.bind_range(loop->axis.var, 0, loop->axis.extent);
        operations = operations + merge(loop->phases) * maximum(loop->axis.extent, 0);
      }
    }
    return operations;
  }

  Steps steps_for(const Phases& phases) {
    Steps steps;
    for (const Phase& phase : phases)
      append(steps, std::visit([&](const auto& what) { return steps_for(what); }, phase.what));
    return steps;
  }

  static Steps steps_for(const Stmt& stmt) {
    return {{stmt->is<BufferStmt>() || stmt->is<LetStmt>() ? stmt : with_marked_loops(stmt)}};
  }

  Steps steps_for(const Stages& found) {
    Body start = found.checks;
    for (const Buffer& buffer : found.intermediates) append(start, names_.name_divisions_in(buffer->shape));
    return concatenated(as_steps(start), plan_stages(builder_, found));
  }

  Steps steps_for(const Sequential& loop) {
    const bool was_repeated = std::exchange(builder_.is_repeated, true);
    const size_t outer_names = names_.size();
    std::optional<Steps> steps = plan_rows_apart(builder_, loop);
    if (!steps) steps = Steps{{Loops{{loop.axis}, Threads::kOne, steps_for(loop.phases)}}};
    names_.forget_from(outer_names);
    builder_.is_repeated = was_repeated;
    return *steps;
  }

  PlanBuilder builder_;
  ExtentNames& names_;
  /// The variables that a call gives values.
  PrimExprs symbols_;
  Body definitions_;
  bool has_stages_ = false;
};

}  // namespace

KernelPlan plan_cpu(const PrimFuncNode& func, const Target& target, const PlanOptions& options) {
  bool is_chosen = false;
  bool asks_for_threads = false;
  PlanOptions own = options;
  walk(func.body, [&](const Stmt& stmt) {
    if (const auto* nest = stmt->as<ForStmt>(); nest && nest->loop_kind != LoopKind::kSerial)
      (nest->loop_kind == LoopKind::kParallel ? asks_for_threads : is_chosen) = true;
    if (const auto* definition = stmt->as<BufferStmt>()) is_chosen |= !definition->allocates;
    if (const auto* write = stmt->as<StoreStmt>()) own.constants.erase(write->buffer);
  });
  if (is_chosen) return plan_as_written(func);
  if (!asks_for_threads) return KernelPlanner(func, target, own).plan(find_phases(func));
  // Stages get threads anyway, and vectors too.
  const std::optional<Stages> whole = find_stages(func, with_private_scalars(func.body), Marks::kIgnored);
  return whole ? KernelPlanner(func, target, own).plan({{*whole}}) : plan_as_written(func);
}

KernelPlan plan_as_written(const PrimFuncNode& func) { return {.steps = as_steps(func.body)}; }

}  // namespace relaxc
