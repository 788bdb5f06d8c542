#include "arith/analyzer.h"
#include "arith/build.h"
#include "schedule/stage.h"
#include "support/containers.h"

namespace relaxc {
namespace {

using enum PrimKind;

/// Inlining stops before a stage's expression grows past this many nodes.
constexpr uint64_t kMaxStageSize = 600;

/// Whether `value` only fetches an element or is a constant, so that repeating it costs no more than storing it would.
bool only_moves(const PrimExpr& value) {
  if (value->kind == kCast) return only_moves(value->operands[0]);
  const auto is_costly = [&](const PrimExpr& e) {
    return e != value && (e->kind == kLoad || e->kind == kCheck || is_division(e->kind));
  };
  return value->kind == kConst || (value->kind == kLoad && !any_node(value, is_costly));
}

/// Whether `producer` puts a constant around whole rows of a buffer, and `consumer` slides a window over them. It then
/// tests the bounds once for several vectors, which costs less than a copy. A contraction has no time for that,
/// nor has one whose channels are yet to be split into groups.
bool pads_window(const Stage& producer, const Stage& consumer) {
  const PrimExprs& parts = producer.value->operands;
  return producer.value->kind == kIfThenElse && !producer.axes.empty() && !has_load(parts[0]) &&
         !uses_var(parts[0], producer.axes.back().var) && only_moves(parts[1]) && parts[2]->kind == kConst &&
         consumer.reduction && !as_contraction(consumer) && !any_node(consumer.reduction->term, [](const PrimExpr& e) {
           return e->kind == kFloorDiv && e->operands[0].is_var();
         });
}

/// Whether `consumer` needs each element of `buffer` at about one point of its own.
bool reads_once(const Stage& consumer, const Buffer& buffer) {
  const PrimExprs loads = loads_of(consumer, buffer);
  const bool is_in_term =
      consumer.reduction && any_node(consumer.reduction->term, [&](const PrimExpr& e) { return e->buffer == buffer; });
  const Axes axes = is_in_term ? concatenated(consumer.axes, consumer.reduction->axes) : consumer.axes;
  return std::ranges::all_of(loads, [&](const PrimExpr& load) { return same_tree(load, loads[0]); }) &&
         std::ranges::all_of(axes, [&](const Axis& axis) { return uses_var(loads[0], axis.var); });
}

/// Renames the axes of `producer` to the indices at which `load` reads its output.
Substitution axes_at(const Stage& producer, const PrimExpr& load) {
  Substitution values;
  for (size_t i = 0; i < producer.indices.size(); ++i) {
    if (producer.indices[i].is_var()) values[producer.indices[i]] = load->operands[i];
  }
  return values;
}

Stage with_value_inlined(const Stage& consumer, const Stage& producer) {
  return map_exprs(consumer, [&](const PrimExpr& expr) {
    return rewrite(expr, [&](const PrimExpr& e) {
      return e->buffer == producer.output ? substitute(producer.value, axes_at(producer, e)) : e;
    });
  });
}

/// Whether `load` checks an index that the value of `producer` ignores, so that inlining would lose the check.
bool would_drop_check(const Stage& producer, const PrimExpr& load) {
  for (size_t i = 0; i < producer.indices.size(); ++i) {
    const bool is_checked = any_node(load->operands[i], [](const PrimExpr& e) { return e->kind == kCheck; });
    if (is_checked && !(producer.indices[i].is_var() && uses_var(producer.value, producer.indices[i]))) return true;
  }
  return false;
}

bool should_inline(const Stage& producer, const std::vector<Stage*>& consumers) {
  for (const Stage* consumer : consumers) {
    for (const PrimExpr& load : loads_of(*consumer, producer.output)) {
      if (would_drop_check(producer, load)) return false;
    }
  }
  const bool is_small_enough = std::ranges::all_of(consumers, [&](const Stage* consumer) {
    uint64_t size = consumer->value->size + (consumer->reduction ? consumer->reduction->term->size : 0);
    for (const PrimExpr& load : loads_of(*consumer, producer.output))
      size += uint64_t{producer.value->size} * (1 + load->size / 8);
    return size <= kMaxStageSize;
  });
  return is_small_enough &&
         (only_moves(producer.value) || (consumers.size() == 1 && (reads_once(*consumers[0], producer.output) ||
                                                                   pads_window(producer, *consumers[0]))));
}

/// Whether `consumer` is a map over the same points as `producer`, each reading its own result.
bool is_epilogue(const Stage& consumer, const Stage& producer) {
  if (consumer.reduction || consumer.axes.size() != producer.axes.size() || !reads_once(consumer, producer.output))
    return false;
  const Substitution renamed = axes_at(producer, loads_of(consumer, producer.output)[0]);
  return std::ranges::all_of(producer.axes, [&](const Axis& axis) {
    const int position = index_of(vars_of(consumer.axes), renamed.at(axis.var));
    return position >= 0 && Analyzer().can_prove_equal(consumer.axes[position].extent, axis.extent);
  });
}

/// Offers each intermediate stage to `absorb`, with the stages that read it, and drops it if that returns true.
void remove_stages(Pipeline& pipeline, FunctionRef<bool(const Stage&, const std::vector<Stage*>&)> absorb) {
  std::vector<Stage>& stages = pipeline.stages;
  for (auto producer = stages.begin(); producer != stages.end();) {
    std::vector<Stage*> consumers;
    for (auto later = producer + 1; later != stages.end(); ++later) {
      if (!loads_of(*later, producer->output).empty()) consumers.push_back(&*later);
    }
    if (contains(pipeline.intermediates, producer->output) && (consumers.empty() || absorb(*producer, consumers))) {
      producer = stages.erase(producer);
    } else {
      ++producer;
    }
  }
}

}  // namespace

void merge_stages(Pipeline& pipeline) {
  remove_stages(pipeline, [](const Stage& producer, const std::vector<Stage*>& consumers) {
    if (producer.reduction || !should_inline(producer, consumers)) return false;
    for (Stage* consumer : consumers) *consumer = with_value_inlined(*consumer, producer);
    return true;
  });
  remove_stages(pipeline, [](const Stage& producer, const std::vector<Stage*>& consumers) {
    if (!producer.reduction || consumers.size() != 1 || !is_epilogue(*consumers[0], producer)) return false;
    Stage& consumer = *consumers[0];
    Reduction reduction = *producer.reduction;
    reduction.term = substitute(reduction.term, axes_at(producer, loads_of(consumer, producer.output)[0]));
    consumer = with_value_inlined(consumer, producer);
    consumer.reduction = std::move(reduction);
    return true;
  });
  std::erase_if(pipeline.intermediates, [&](const Buffer& buffer) {
    return std::ranges::find(pipeline.stages, buffer, &Stage::output) == pipeline.stages.end();
  });
}

}  // namespace relaxc
