#include "schedule/nests.h"

#include "arith/build.h"
#include "arith/evaluate.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// The points of a stage that make a task: enough that handing it to a thread costs little beside it.
constexpr int64_t kTaskPoints = 8192;
/// Independent accumulators, to hide the latency of combining.
constexpr int kAccumulators = 4;
/// A term with more nodes than this hides that latency by itself.
constexpr uint32_t kLargeTerm = 60;

int lanes_for(const NestBuilder& builder, const Stage& stage) {
  const int lanes = builder.target.lanes(stage.output->dtype);
  return stage.reduction ? std::min(lanes, builder.target.lanes(stage.reduction->term->dtype)) : lanes;
}

/// Whether most of a vector along `axis` would be wasted.
bool is_short(const Axis& axis, int lanes) { return axis.extent.as_int().value_or(lanes) <= std::min(lanes / 4, 3); }

Axes all_but_last(const Axes& axes) { return {axes.begin(), axes.end() - (axes.empty() ? 0 : 1)}; }

/// Runs `nest` on parts of `stage` in parallel. A part is some whole rows, or a stretch of one long row.
Body in_tasks(NestBuilder& builder, const Stage& stage, Threads threads, FunctionRef<Body(const Stage&)> nest) {
  if (threads == Threads::kOne || stage.axes.empty()) return nest(stage);
  Substitution values;
  const Axes axes = {builder.fused(all_but_last(stage.axes), values), stage.axes.back()};
  Stage rows = builder.at(stage, values);
  rows.axes = axes;
  const PrimExpr depth = maximum(stage.reduction ? product(extents_of(stage.reduction->axes)) : PrimExpr(1), 1);
  const PrimExpr points = maximum(floordiv(kTaskPoints, depth), 1);
  const int lanes = lanes_for(builder, stage);
  const PrimExpr stretch = builder.analyzer.simplify(ceildiv(points, lanes) * lanes);
  const bool fits = builder.analyzer.can_prove(axes[1].extent <= stretch);
  const PrimExprs sizes = {maximum(floordiv(points, maximum(axes[1].extent, 1)), 1),
                           fits ? maximum(axes[1].extent, 1) : stretch};
  return builder.parallel_tiles(axes, sizes,
                                [&](const auto& tiles) { return nest(builder.restricted(rows, axes, tiles)); });
}

/// Visits the points of `stage` a vector at a time, or one at a time where its rows are too short for that.
Body along_rows(NestBuilder& builder, const Stage& stage, FunctionRef<Body(const Stage&, Vectorizer*)> body) {
  const int lanes = lanes_for(builder, stage);
  if (stage.axes.empty() || is_short(stage.axes.back(), lanes)) {
    return builder.loops(stage.axes,
                         [&](const Substitution& values) { return body(builder.at(stage, values), nullptr); });
  }
  return builder.loops(all_but_last(stage.axes), [&](const Substitution& values) {
    const Stage row = builder.at(stage, values);
    return builder.vector_loop(stage.axes.back(), lanes,
                               [&](Vectorizer& vectorizer) { return body(row, &vectorizer); });
  });
}

Stmt store_point(const Stage& point, Vectorizer* vectorizer) {
  return vectorizer ? vectorizer->store(point.output, point.indices, point.value)
                    : store(point.output, point.indices, point.value);
}

/// Accumulators that live in registers.
class Accumulators {
 public:
  Accumulators(const Reduction& reduction, int count, int lanes)
      : combiner_(reduction.combiner),
        identity_(prim_const(identity_of(combiner_, reduction.term->dtype))),
        buffer_(make_buffer("partial", identity_->dtype, {count * lanes}, "local")),
        count_(count),
        lanes_(lanes) {}

  Body start() const {
    Body body = {allocate(buffer_)};
    for (int i = 0; i < count_; ++i) body.push_back(store(buffer_, position(i), identity_));
    return body;
  }

  /// Lanes that `mask` switches off add nothing.
  Stmt add(const PrimExpr& which, const PrimExpr& term, const PrimExpr& mask = {}) const {
    return store(buffer_, position(which),
                 exact_op(combiner_, {load(buffer_, position(which)), mask ? select(mask, term, identity_) : term}));
  }

  PrimExpr total() const {
    PrimExpr sum = load(buffer_, position(0));
    for (int i = 1; i < count_; ++i) sum = exact_op(combiner_, {sum, load(buffer_, position(i))});
    return sum;
  }

  const Buffer& buffer() const { return buffer_; }

 private:
  PrimExprs position(const PrimExpr& which) const { return {lanes_ == 1 ? which : ramp(which * lanes_, 1, lanes_)}; }

  PrimKind combiner_;
  PrimExpr identity_;
  Buffer buffer_;
  int count_;
  int lanes_;
};

/// Each lane computes an output of its own.
Body reduce_across_outputs(NestBuilder& builder, const Stage& stage) {
  return along_rows(builder, stage, [&](const Stage& point, Vectorizer* vectorizer) {
    const Reduction& reduction = point.reduction.value();
    const int lanes = vectorizer ? lanes_for(builder, stage) : 1;
    const Accumulators sums(reduction, 1, lanes);
    Body body = concatenated(sums.start(), builder.loops(reduction.axes, [&](const Substitution& values) {
      const PrimExpr term = builder.at(reduction.term, values);
      return Body{sums.add(0, vectorizer ? (*vectorizer)(term) : term)};
    }));
    Stage finished = point;
    finished.value = substitute(
        point.value, {{reduction.result, load(sums.buffer(), {vectorizer ? vectorizer->lane() : PrimExpr(0)})}});
    body.push_back(store_point(finished, vectorizer));
    return body;
  });
}

/// The lanes share one output, and are combined at the end.
Body reduce_along_terms(NestBuilder& builder, const Stage& stage) {
  const Reduction& reduction = stage.reduction.value();
  const Axis& inner = reduction.axes.back();
  const int lanes = lanes_for(builder, stage);
  const bool is_long = inner.extent.as_int().value_or(INT64_MAX) >= int64_t{2} * kAccumulators * lanes;
  const int count = is_long && reduction.term->size < kLargeTerm ? kAccumulators : 1;
  const PrimExpr steps =
      builder.analyzer.simplify(count == 1 ? PrimExpr(0) : floordiv(maximum(inner.extent, 0), count * lanes));

  return builder.loops(stage.axes, [&](const Substitution& point) {
    const Accumulators sums(reduction, count, lanes);
    const PrimExpr term_here = builder.at(reduction.term, point);
    Body body = concatenated(sums.start(), builder.loops(all_but_last(reduction.axes), [&](const Substitution& values) {
      const PrimExpr term = builder.at(term_here, values);
      const Body bulk = builder.loop(inner.var->text, steps, [&](const PrimExpr& step) {
        const auto add = [&](const PrimExpr& which) {
          return Body{
              sums.add(which, Vectorizer(builder.analyzer, inner.var, (step * count + which) * lanes, lanes)(term))};
        };
        return builder.loop("part", count, add, LoopKind::kUnrolled);
      });
      const Axis rest{fresh_copy(inner.var), inner.extent - steps * (count * lanes)};
      const PrimExpr late_term = substitute(term, {{inner.var, steps * (count * lanes) + rest.var}});
      return concatenated(bulk, builder.vector_loop(rest, lanes, [&](Vectorizer& v) {
        return Body{sums.add(0, v(late_term), v.mask())};
      }));
    }));
    const PrimVar total = fresh_copy(reduction.result);
    body.push_back(let_stmt(total, unary(lane_reduction_of(reduction.combiner), sums.total())));
    Substitution values = point;
    values[reduction.result] = total;
    body.push_back(builder.store_at(stage, values));
    return body;
  });
}

}  // namespace

Body map_nest(NestBuilder& builder, const Stage& stage, Threads threads) {
  return in_tasks(builder, stage, threads, [&](const Stage& part) {
    return along_rows(builder, part,
                      [](const Stage& point, Vectorizer* vectorizer) { return Body{store_point(point, vectorizer)}; });
  });
}

Body reduction_nest(NestBuilder& builder, const Stage& stage, Threads threads) {
  const Reduction& reduction = stage.reduction.value();
  const auto suits = [&](const Axes& axes) {
    return !axes.empty() && !is_short(axes.back(), lanes_for(builder, stage)) &&
           builder.is_contiguous(reduction.term, axes.back().var);
  };
  const bool along_terms = suits(reduction.axes) && !suits(stage.axes);
  return in_tasks(builder, stage, threads, [&](const Stage& part) {
    return along_terms ? reduce_along_terms(builder, part) : reduce_across_outputs(builder, part);
  });
}

Body stage_nest(NestBuilder& builder, const Stage& stage, Threads threads, const Packer* packer) {
  const Stage simple = builder.coalesced(stage);
  if (!simple.reduction) return map_nest(builder, simple, threads);
  // With one row nothing is reused, so panels pay only if they are ready-made.
  const std::optional<Contraction> contraction = as_contraction(simple);
  if (contraction && (!contraction->rows.empty() || (packer && packer->is_constant(contraction->right)))) {
    return contraction_nest(builder, simple, *contraction, threads, packer);
  }
  return reduction_nest(builder, simple, threads);
}

}  // namespace relaxc
