#include "schedule/nests.h"

#include "arith/build.h"
#include "schedule/panels.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// The points of a stage that make a task: enough that handing it to a thread costs little beside it.
constexpr int64_t kTaskPoints = 8192;
/// A row is unrolled if that leaves it with at most this many nodes.
constexpr int64_t kUnrolledRowSize = 400;

}  // namespace

int lanes_for(const NestBuilder& builder, const Stage& stage) {
  const int lanes = builder.target.lanes(stage.output->dtype);
  return stage.reduction ? std::min(lanes, builder.target.lanes(stage.reduction->term->dtype)) : lanes;
}

bool is_short(const Axis& axis, int lanes) { return axis.extent.as_int().value_or(lanes) <= std::min(lanes / 4, 3); }

Axes all_but_last(const Axes& axes) { return {axes.begin(), axes.end() - (axes.empty() ? 0 : 1)}; }

Body in_tasks(NestBuilder& builder, const Stage& stage, Threads threads, FunctionRef<Body(const Stage&)> nest) {
  if (threads == Threads::kOne || stage.axes.empty()) return nest(stage);
  const PrimExpr depth = maximum(stage.reduction ? product(extents_of(stage.reduction->axes)) : PrimExpr(1), 1);
  // A reduction takes several vectors of outputs at a time.
  const int unit = lanes_for(builder, stage) * (stage.reduction ? 4 : 1);
  Body body;
  PrimExpr points = builder.positive("points", floordiv(kTaskPoints, depth), body);
  PrimExprs sizes(stage.axes.size());
  for (size_t i = sizes.size(); i-- > 0;) {
    const PrimExpr extent = maximum(stage.axes[i].extent, 1);
    const bool is_row = i + 1 == sizes.size() && builder.is_contiguous(work_of(stage), stage.axes[i].var);
    const PrimExpr size = builder.analyzer.simplify(is_row ? ceildiv(points, unit) * unit : points);
    sizes[i] = builder.analyzer.can_prove(extent <= size) ? extent : size;
    if (i > 0) points = builder.positive("points", floordiv(points, extent), body);
  }
  return concatenated(body, builder.parallel_tiles(stage.axes, sizes, [&](const auto& tiles) {
    return nest(builder.restricted(stage, stage.axes, tiles));
  }));
}

Body map_nest(NestBuilder& builder, const Stage& stage, Threads threads) {
  if (const std::optional<size_t> axis = axis_to_transpose(builder, stage))
    return transposing_nest(builder, stage, *axis, threads);
  return in_tasks(builder, stage, threads, [&](const Stage& part) {
    const int lanes = lanes_for(builder, part);
    if (part.axes.empty() || is_short(part.axes.back(), lanes)) {
      return builder.loops(part.axes, [&](const Substitution& values) { return Body{builder.store_at(part, values)}; });
    }
    const Axis& last = part.axes.back();
    return builder.loops(all_but_last(part.axes), [&](const Substitution& values) {
      const Stage row = builder.at(part, values);
      return builder.branches(row.value, last.var, [&](const PrimExpr& value) {
        const bool unrolls = last.extent.as_int().value_or(INT32_MAX) / lanes <= kUnrolledRowSize / cost_of(value);
        return builder.vector_loop(
            last, lanes, [&](Vectorizer& v) { return Body{v.store(row.output, row.indices, value)}; },
            unrolls ? LoopKind::kUnrolled : LoopKind::kSerial);
      });
    });
  });
}

Body stage_nest(NestBuilder& builder, const Stage& stage, Threads threads) {
  const Stage simple = builder.coalesced(stage);
  if (!simple.reduction) return map_nest(builder, simple, threads);
  const std::optional<Contraction> contraction = as_contraction(simple);
  if (!contraction) return reduction_nest(builder, simple, threads);
  // With one row nothing is reused, so making panels does not pay.
  return builder.choose(
      eq(product(extents_of(contraction->rows)), 1),
      [&] {
        const std::vector<NestBuilder::Tile> first(contraction->rows.size(), {0, 1});
        return reduction_nest(builder, builder.restricted(simple, contraction->rows, first), threads);
      },
      [&] { return contraction_nest(builder, in_memory_order(builder, simple), threads, Operand::kPlain); });
}

}  // namespace relaxc
