#include "schedule/plan/merge_stages.h"

#include "arith/build.h"
#include "schedule/plan/codes.h"
#include "schedule/plan/leaves.h"
#include "support/containers.h"

namespace relaxc {
namespace {

using enum PrimKind;

/// Inlining stops before a stage's expression grows past this many nodes.
constexpr uint64_t kMaxStageSize = 600;
constexpr uint64_t kMaxLookupGrowth = 16;

bool has_read(const PrimExpr& expr, const Buffer& buffer) {
  return any_node(expr, [&](const PrimExpr& e) { return e->buffer == buffer; });
}

/// The load around which `producer` puts a constant, if it does so to whole rows. Otherwise null.
PrimExpr padded_rows(const Stage& producer) {
  const PrimExprs& parts = producer.value->operands;
  const bool pads = producer.value->kind == kIfThenElse && !producer.axes.empty() && !has_load(parts[0]) &&
                    !uses_var(parts[0], producer.axes.back().var) && only_moves(parts[1]) && parts[2]->kind == kConst;
  const PrimExprs loads = pads ? loads_of(producer) : PrimExprs();
  return loads.empty() ? PrimExpr() : loads[0];
}

/// Whether testing the bounds of each tap costs `consumer` less than a padded copy does.
bool should_test_bounds(PlanBuilder& builder, const Stage& producer, const Stage& consumer) {
  // Taken for a symbolic side, to which the padding is compared.
  constexpr int64_t kSide = 32;
  constexpr int64_t kFewTaps = 7;
  constexpr double kMuchPadding = 1.4;
  const PrimExpr source = padded_rows(producer);
  if (!source || !consumer.reduction || consumer.axes.empty()) return false;
  const Axes& reduced = consumer.reduction->axes;
  const int lanes = builder.lanes_for(consumer);
  if (!as_contraction(consumer) && (group_size(consumer) == 0 || has_narrow_groups(consumer, lanes))) {
    // Along the channels, a test serves several vectors, and most are proved away.
    return reduced.back().extent.as_int().value_or(INT64_MAX) <= kFewTaps;
  }
  // A tile of registers pays for each tap, which must be worth many steps, and skips those that lie in the padding.
  const PrimExpr load = loads_of(consumer, producer.output)[0];
  if (group_size(consumer) == 0 && uses_var(load, consumer.axes.back().var)) return false;
  const PrimExpr& channel = load->operands.back();
  const auto depth = std::ranges::find_if(reduced, [&](const Axis& axis) { return uses_var(channel, axis.var); });
  const int64_t terms_in_step = source->dtype.bits == 8 ? 4 : 1;
  if (depth == reduced.end() || depth->extent.as_int().value_or(0) < 4 * terms_in_step * builder.target.chains ||
      consumer.axes.back().extent.as_int().value_or(lanes) <= lanes / 2 ||
      source->operands.size() != producer.indices.size())
    return false;
  double growth = 1;
  for (size_t i = 0; i < source->operands.size(); ++i) {
    const PrimExpr& extent = source->buffer->shape[i];
    const int64_t added = builder.analyzer.simplify(producer.output->shape[i] - extent).as_int().value_or(0);
    growth *=
        1 + static_cast<double>(added) / static_cast<double>(std::max<int64_t>(extent.as_int().value_or(kSide), 1));
  }
  return growth >= kMuchPadding;
}

/// Whether `consumer` needs each element of `buffer` at about one point of its own.
bool reads_once(const Stage& consumer, const Buffer& buffer) {
  const PrimExprs loads = loads_of(consumer, buffer);
  const bool is_in_term = consumer.reduction && has_read(consumer.reduction->term, buffer);
  const Axes axes = is_in_term ? concatenated(consumer.axes, consumer.reduction->axes) : consumer.axes;
  if (is_in_term && slides(consumer) && !Analyzer().can_prove(product(extents_of(axes)) <= product(buffer->shape)))
    return false;
  return std::ranges::all_of(loads, [&](const PrimExpr& load) { return same_tree(load, loads[0]); }) &&
         std::ranges::all_of(axes, [&](const Axis& axis) { return uses_var(loads[0], axis.var); });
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

/// For a `producer` that decodes the left factor of `consumer`: whether the codes can be multiplied as they are. If
/// not, they are better decoded once, in vectors, than one by one for each panel.
std::optional<bool> takes_left_codes(const PlanBuilder& builder, const Stage& producer, const Stage& consumer) {
  const std::optional<Contraction> before = as_contraction(consumer);
  if (!before || !has_read(before->left, producer.output) || !before->left->dtype.is_float()) return std::nullopt;
  const std::optional<Contraction> roles = as_contraction(with_value_inlined(consumer, producer));
  const Axes& depth = consumer.reduction.value().axes;
  if (!roles) return std::nullopt;
  const PrimVar block = prim_var("block");
  const PrimExpr in_block = rewrite(roles->left, [&](const PrimExpr& e) {
    return e->kind == kFloorDiv && e->operands[0] == depth.back().var ? block : e;
  });
  const std::optional<CodedFactor> left = find_code(in_block, depth.back().var);
  if (!left) return std::nullopt;
  const std::optional<Affine> affine =
      left->code->dtype == kInt8 && depth.size() == 1 ? as_affine(*left) : std::nullopt;
  const auto is_zero = [&](const PrimExpr& load) { return builder.buffers.is_zero(load->buffer); };
  return affine && !affine->offset &&
         (!affine->zero || std::ranges::all_of(loads_of({.value = affine->zero}), is_zero)) &&
         has_narrow_weights(builder, *roles);
}

/// Whether `producer` makes wider numbers of constants, which `consumer` should read as they are stored.
bool decodes_weights(const PlanBuilder& builder, const Stage& producer, const Stage& consumer) {
  const auto is_narrow = [](const PrimExpr& e) { return e->buffer && e->dtype.bits <= 16; };
  if (!builder.buffers.reads_only_constants(producer.value) || !any_node(producer.value, is_narrow)) return false;
  const std::optional<Contraction> roles = as_contraction(consumer);
  return !consumer.reduction || (roles && !has_read(roles->left, producer.output));
}

bool should_inline(PlanBuilder& builder, const Stage& producer, const std::vector<Stage*>& consumers) {
  for (const Stage* consumer : consumers) {
    for (const PrimExpr& load : loads_of(*consumer, producer.output)) {
      if (would_drop_check(producer, load)) return false;
    }
  }
  const bool is_small_enough = std::ranges::all_of(consumers, [&](const Stage* consumer) {
    uint64_t size = consumer->value->size + (consumer->reduction ? consumer->reduction->term->size : 0);
    for (const PrimExpr& load : loads_of(*consumer, producer.output))
      size += uint64_t{producer.value->size} * (1 + load->size / 8);
    // A table would be computed whole for the few rows that are looked up.
    const auto looks_up = [](const PrimExpr& load) { return std::ranges::any_of(load->operands, has_load); };
    return size <=
           kMaxStageSize * (std::ranges::all_of(loads_of(*consumer, producer.output), looks_up) ? kMaxLookupGrowth : 1);
  });
  if (!is_small_enough) return false;
  if (consumers.size() == 1) {
    if (decodes_weights(builder, producer, *consumers[0])) return builder.choose.whether(true);
    if (const std::optional<bool> takes = takes_left_codes(builder, producer, *consumers[0]))
      return builder.choose.whether(*takes);
  }
  // A mask of attention would take more memory than all the rest.
  const auto is_per_element = [&](const Stage* consumer) {
    return !as_contraction(*consumer) || !has_read(consumer->reduction.value().term, producer.output);
  };
  const bool is_expansion = expands(producer) && std::ranges::all_of(consumers, is_per_element);
  const bool is_position = producer.value.is_var();
  return builder.choose.whether(only_moves(producer.value) || is_position || is_expansion ||
                                (consumers.size() == 1 && (reads_once(*consumers[0], producer.output) ||
                                                           should_test_bounds(builder, producer, *consumers[0]))));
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
void remove_stages(Stages& found, FunctionRef<bool(const Stage&, const std::vector<Stage*>&)> absorb) {
  std::vector<Stage>& stages = found.stages;
  for (auto producer = stages.begin(); producer != stages.end();) {
    std::vector<Stage*> consumers;
    for (auto later = producer + 1; later != stages.end(); ++later) {
      if (!loads_of(*later, producer->output).empty()) consumers.push_back(&*later);
    }
    if (contains(found.intermediates, producer->output) && (consumers.empty() || absorb(*producer, consumers))) {
      producer = stages.erase(producer);
    } else {
      ++producer;
    }
  }
}

}  // namespace

void merge_stages(PlanBuilder& builder, Stages& found) {
  // Weights go first, since what they are decides what else a product can take in.
  for (const bool takes_weights : {true, false}) {
    remove_stages(found, [&](const Stage& producer, const std::vector<Stage*>& consumers) {
      if (producer.reduction || builder.buffers.reads_only_constants(producer.value) != takes_weights ||
          !should_inline(builder, producer, consumers))
        return false;
      for (Stage* consumer : consumers) *consumer = with_value_inlined(*consumer, producer);
      return true;
    });
  }
  remove_stages(found, [&](const Stage& producer, const std::vector<Stage*>& consumers) {
    if (!producer.reduction || consumers.size() != 1 || !is_epilogue(*consumers[0], producer) ||
        !builder.choose.whether(true))
      return false;
    Stage& consumer = *consumers[0];
    Reduction reduction = *producer.reduction;
    reduction.term = substitute(reduction.term, axes_at(producer, loads_of(consumer, producer.output)[0]));
    consumer = with_value_inlined(consumer, producer);
    consumer.reduction = std::move(reduction);
    return true;
  });
  std::erase_if(found.intermediates, [&](const Buffer& buffer) {
    return std::ranges::find(found.stages, buffer, &Stage::output) == found.stages.end();
  });
}

}  // namespace relaxc
