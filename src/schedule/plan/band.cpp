#include "schedule/plan/band.h"

#include "arith/build.h"
#include "arith/evaluate.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// The term of `stage`, with the guard of each stage of the group that it reads made part of it.
Reduction with_guards_seen(const RowGroup& group, const Stage& stage) {
  Reduction reduction = stage.reduction.value();
  reduction.term = rewrite(reduction.term, [&](const PrimExpr& e) {
    const auto producer = std::ranges::find(group.stages, e->buffer, &Stage::output);
    if (!e->buffer || producer == group.stages.end() || &*producer == &stage) return e;
    const PrimExpr& value = producer->value;
    if (value->kind != PrimKind::kIfThenElse || value->operands[2]->kind != PrimKind::kConst ||
        producer->axes.size() +
                std::ranges::count_if(producer->output->shape, [](const PrimExpr& n) { return n.is_int(1); }) !=
            e->operands.size())
      return e;
    const Substitution values = axes_at(*producer, e);
    const bool is_known = !producer->reduction || !uses_var(value->operands[0], producer->reduction->result);
    return is_known ? if_then_else(substitute(value->operands[0], values), e, value->operands[2]) : e;
  });
  return reduction;
}

/// The least and the greatest value of `expr` in the tile, if it is linear in the axes.
std::optional<std::pair<PrimExpr, PrimExpr>> range_in(Analyzer& analyzer, const PrimExpr& expr, const Axes& axes,
                                                      const Stretches& tiles) {
  Substitution low;
  Substitution high;
  for (size_t i = 0; i < axes.size(); ++i) {
    if (tiles[i].count.is_int(1)) {
      low[axes[i].var] = high[axes[i].var] = tiles[i].first;
      continue;
    }
    const std::optional<Analyzer::Linear> linear = analyzer.as_linear(expr, axes[i].var);
    if (!linear || !linear->stride.as_int()) return std::nullopt;
    const bool rises = linear->stride.as_int() >= 0;
    (rises ? low : high)[axes[i].var] = tiles[i].first;
    (rises ? high : low)[axes[i].var] = tiles[i].first + tiles[i].count - 1;
  }
  return std::pair(substitute(expr, low), substitute(expr, high));
}

/// What stage `s` needs of its one reduced axis. Missing if that is all of it.
std::optional<std::pair<PrimExpr, PrimExpr>> bounds_of(Analyzer& analyzer, const RowGroup& group, size_t s,
                                                       const Stretches& tiles) {
  const Stage& stage = group.stages[s];
  if (!stage.reduction || stage.reduction->axes.size() != 1) return std::nullopt;
  const Axis& axis = stage.reduction->axes[0];
  PrimExprs own = vars_of(stage.axes);
  std::erase_if(own, [&](const PrimVar& var) { return contains(vars_of(group.shared[s]), var); });
  std::optional<std::pair<PrimExpr, PrimExpr>> bounds;
  for (const PrimExpr& condition : guard_of(with_guards_seen(group, stage))) {
    const std::optional<Threshold> threshold = as_threshold(analyzer, condition, axis.var);
    if (!threshold || uses_any(threshold->cut, own)) continue;
    const auto range = range_in(analyzer, threshold->cut, group.shared[s], tiles);
    if (!range) continue;
    auto& [begin, end] = bounds ? *bounds : bounds.emplace(0, axis.extent);
    if (threshold->holds_from_cut) {
      begin = analyzer.simplify(maximum(begin, range->first));
    } else {
      end = analyzer.simplify(minimum(end, range->second));
    }
  }
  return bounds;
}

/// The axis of stage `s` that all its readers index by their own axes of the band.
std::optional<Axis> needed_axis(const RowGroup& group, size_t s, const Band& band) {
  const Stage& producer = group.stages[s];
  for (const Axis& axis : producer.axes) {
    const int position = index_of(producer.indices, axis.var);
    bool is_read = false;
    bool matches = !contains(vars_of(group.shared[s]), axis.var);
    for (size_t later = s + 1; later < group.stages.size(); ++later) {
      const std::optional<Axis>& theirs = band.axes[later];
      for (const PrimExpr& load : loads_of(group.stages[later], producer.output)) {
        is_read = true;
        matches &= theirs && load->operands[position] == theirs->var && same_tree(theirs->extent, axis.extent);
      }
    }
    if (is_read && matches) return axis;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Band> find_band(Analyzer& analyzer, const RowGroup& group, const Stretches& tiles,
                              FunctionRef<bool(const Buffer&)> is_private) {
  Band band{.axes = std::vector<std::optional<Axis>>(group.stages.size())};
  PrimExpr extent;
  for (size_t s = group.stages.size(); s-- > 0;) {
    const Stage& stage = group.stages[s];
    const auto bounds = bounds_of(analyzer, group, s, tiles);
    if (bounds && !extent) {
      std::tie(band.begin, band.end) = *bounds;
      extent = stage.reduction.value().axes[0].extent;
    }
    if (bounds && same_trees({bounds->first, bounds->second, stage.reduction.value().axes[0].extent},
                             {band.begin, band.end, extent})) {
      band.axes[s] = stage.reduction.value().axes[0];
    } else if (is_private(stage.output)) {
      band.axes[s] = needed_axis(group, s, band);
    }
  }
  return extent ? std::optional(std::move(band)) : std::nullopt;
}

}  // namespace relaxc
