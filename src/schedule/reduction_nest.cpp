#include <functional>

#include "arith/build.h"
#include "arith/evaluate.h"
#include "schedule/nests.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// Independent accumulators, to hide the latency of combining.
constexpr int kAccumulators = 4;
/// A term that costs more than this hides that latency by itself.
constexpr int64_t kLargeTerm = 100;
/// A window with no more elements than this is unrolled.
constexpr int64_t kSmallWindow = 9;
/// A lane adds no more floats than this in a row. Those sums are added up in float64, so the error stops growing.
constexpr int64_t kLongestRun = 128;

/// Accumulators that live in registers.
class Accumulators {
 public:
  Accumulators(PrimKind combiner, DType dtype, int count, int lanes)
      : combiner_(combiner),
        identity_(prim_const(identity_of(combiner, dtype))),
        buffer_(make_buffer("partial", dtype, {count * lanes}, "local")),
        count_(count),
        lanes_(lanes) {}

  Body start() const {
    Body body = {allocate(buffer_)};
    for (int i = 0; i < count_; ++i) body.push_back(store(buffer_, position(i), identity_));
    return body;
  }

  /// Lanes that `mask` switches off add nothing.
  Stmt add(const PrimExpr& which, const PrimExpr& term, const PrimExpr& mask = {}) const {
    const PrimExpr counted = cast(buffer_->dtype.with_lanes(lanes_), mask ? select(mask, term, identity_) : term);
    return store(buffer_, position(which), exact_op(combiner_, {at(which), counted}));
  }

  PrimExpr at(const PrimExpr& which) const { return load(buffer_, position(which)); }
  PrimExpr at(const PrimExpr& which, const PrimExpr& lane) const { return load(buffer_, {which * lanes_ + lane}); }

  PrimExpr total() const {
    PrimExpr sum = at(0);
    for (int i = 1; i < count_; ++i) sum = exact_op(combiner_, {sum, at(i)});
    return sum;
  }

 private:
  PrimExprs position(const PrimExpr& which) const { return {lanes_ == 1 ? which : ramp(which * lanes_, 1, lanes_)}; }

  PrimKind combiner_;
  PrimExpr identity_;
  Buffer buffer_;
  int count_;
  int lanes_;
};

/// Whether `reduction` is a sum of floats that may have more than `most` terms.
bool is_long_sum(const Reduction& reduction, int64_t most) {
  return reduction.combiner == PrimKind::kAdd && reduction.term->dtype.is_float() &&
         product(extents_of(reduction.axes)).as_int().value_or(INT64_MAX) > most;
}

/// Gives `body` each *run* of a long sum in turn: a part of it that has at most `most` terms.
Body in_runs(NestBuilder& builder, const Reduction& sum, int64_t most, FunctionRef<Body(const Reduction&)> body) {
  auto cut = sum.axes.end() - 1;
  int64_t step = most;
  for (; cut != sum.axes.begin() && cut->extent.as_int().value_or(INT64_MAX) <= step; --cut)
    step /= std::max<int64_t>(cut->extent.as_int().value_or(1), 1);
  const Axis runs{prim_var("run"), ceildiv(maximum(cut->extent, 0), step)};
  return builder.loops(concatenated(Axes(sum.axes.begin(), cut), {runs}), [&](Substitution values) {
    Body start;
    const PrimExpr first = values.at(runs.var) * step;
    const bool is_whole = builder.analyzer.can_prove_divisible(cut->extent, step);
    Reduction run = sum;
    run.axes.assign(cut, sum.axes.end());
    run.axes[0] = {fresh_copy(cut->var),
                   is_whole ? PrimExpr(step) : builder.name("terms", minimum(cut->extent - first, step), start)};
    builder.analyzer.bind_range(run.axes[0].var, 0, run.axes[0].extent);
    values[cut->var] = first + run.axes[0].var;
    run.term = builder.at(sum.term, values);
    return concatenated(start, body(run));
  });
}

/// Computes `count` vectors of outputs of the row `stage`; `vector` gives the lanes of each. With no `vector`, the
/// stage is a single output.
Body reduce_block(NestBuilder& builder, const Stage& stage, int count, const PrimVar& along,
                  const std::function<Vectorizer(const PrimExpr& which)>& vector) {
  const Reduction& reduction = stage.reduction.value();
  const int lanes = vector ? lanes_for(builder, stage) : 1;
  const Accumulators sums(reduction.combiner, reduction.term->dtype, count, lanes);
  const auto each = [&](FunctionRef<Stmt(const PrimExpr&)> stmt) {
    return builder.loop("part", count, [&](const PrimExpr& which) { return Body{stmt(which)}; }, LoopKind::kUnrolled);
  };
  const auto accumulate = [&](const Reduction& run) {
    const auto add_terms = [&](const Substitution& values) {
      return builder.branches(builder.at(run.term, values), along, [&](const PrimExpr& term) {
        return each([&](const PrimExpr& which) { return sums.add(which, vector ? vector(which)(term) : term); });
      });
    };
    const bool unrolls =
        product(extents_of(run.axes)).as_int().value_or(INT64_MAX) <= kSmallWindow && cost_of(run.term) < kLargeTerm;
    return concatenated(sums.start(),
                        builder.loops(run.axes, add_terms, unrolls ? LoopKind::kUnrolled : LoopKind::kSerial));
  };
  const auto finish = [&](const Accumulators& totals) {
    return each([&](const PrimExpr& which) {
      const auto value = [&](const PrimExpr& lane) {
        return substitute(stage.value, {{reduction.result, cast(reduction.term->dtype, totals.at(which, lane))}});
      };
      if (!vector) return store(stage.output, stage.indices, value(0));
      Vectorizer vectorizer = vector(which);
      return vectorizer.store(stage.output, stage.indices, value(vectorizer.lane()));
    });
  };
  if (!is_long_sum(reduction, kLongestRun)) {
    const Body terms = accumulate(reduction);
    return concatenated(terms, finish(sums));
  }
  const Accumulators totals(PrimKind::kAdd, kFloat64, count, lanes);
  const Body runs = in_runs(builder, reduction, kLongestRun, [&](const Reduction& run) {
    const Body terms = accumulate(run);
    return concatenated(terms, each([&](const PrimExpr& which) { return totals.add(which, sums.at(which)); }));
  });
  return concatenated(concatenated(totals.start(), runs), finish(totals));
}

/// How many vectors of a row to compute together: as many as leave none over, if that is nearly as good.
int vectors_per_block(const Stage& stage, int lanes) {
  if (cost_of(stage.reduction.value().term) >= kLargeTerm) return 1;
  const int64_t vectors = stage.axes.back().extent.as_int().value_or(int64_t{kAccumulators} * lanes) / lanes;
  if (vectors < kAccumulators) return std::max(static_cast<int>(vectors), 1);
  return vectors % kAccumulators != 0 && vectors % (kAccumulators - 1) == 0 ? kAccumulators - 1 : kAccumulators;
}

/// Each lane computes an output of its own.
Body reduce_across_outputs(NestBuilder& builder, const Stage& stage) {
  const int lanes = lanes_for(builder, stage);
  if (stage.axes.empty() || is_short(stage.axes.back(), lanes)) {
    return builder.loops(stage.axes, [&](const Substitution& values) {
      return reduce_block(builder, builder.at(stage, values), 1, {}, nullptr);
    });
  }
  const Axis& last = stage.axes.back();
  const int count = vectors_per_block(stage, lanes);
  const PrimExpr blocks =
      builder.analyzer.simplify(count == 1 ? PrimExpr(0) : floordiv(maximum(last.extent, 0), count * lanes));
  return builder.loops(all_but_last(stage.axes), [&](const Substitution& values) {
    const Stage row = builder.at(stage, values);
    const Body bulk = builder.loop(last.var->text, blocks, [&](const PrimExpr& block) {
      return reduce_block(builder, row, count, last.var, [&](const PrimExpr& which) {
        return Vectorizer(builder.analyzer, last.var, (block * count + which) * lanes, lanes);
      });
    });
    const Axis rest{fresh_copy(last.var), last.extent - blocks * (count * lanes)};
    const Stage late = builder.at(row, {{last.var, blocks * (count * lanes) + rest.var}});
    return concatenated(bulk, builder.vector_loop(rest, lanes, [&](Vectorizer& vectorizer) {
      return reduce_block(builder, late, 1, rest.var, [&](const PrimExpr&) { return vectorizer; });
    }));
  });
}

bool is_long(const Axis& axis, int lanes) {
  return axis.extent.as_int().value_or(INT64_MAX) >= int64_t{2} * kAccumulators * lanes;
}

/// Starts `sums`, which are `count` vectors, and spreads the terms of `run` over their lanes.
Body accumulate_along_terms(NestBuilder& builder, const Reduction& run, const Accumulators& sums, int count,
                            int lanes) {
  const Axis& inner = run.axes.back();
  const PrimExpr steps =
      builder.analyzer.simplify(count == 1 ? PrimExpr(0) : floordiv(maximum(inner.extent, 0), count * lanes));
  return concatenated(sums.start(), builder.loops(all_but_last(run.axes), [&](const Substitution& values) {
    const PrimExpr term = builder.at(run.term, values);
    const Body bulk = builder.loop(inner.var->text, steps, [&](const PrimExpr& step) {
      const auto add = [&](const PrimExpr& which) {
        return Body{
            sums.add(which, Vectorizer(builder.analyzer, inner.var, (step * count + which) * lanes, lanes)(term))};
      };
      return builder.loop("part", count, add, LoopKind::kUnrolled);
    });
    const Axis rest{fresh_copy(inner.var), inner.extent - steps * (count * lanes)};
    const PrimExpr late_term = substitute(term, {{inner.var, steps * (count * lanes) + rest.var}});
    const auto add_late = [&](Vectorizer& v) { return Body{sums.add(0, v(late_term), v.mask())}; };
    return concatenated(bulk, builder.vector_loop(rest, lanes, add_late,
                                                  is_long(inner, lanes) ? LoopKind::kSerial : LoopKind::kUnrolled));
  }));
}

/// The lanes share one output, and are combined at the end.
Body reduce_along_terms(NestBuilder& builder, const Stage& stage) {
  const Reduction& reduction = stage.reduction.value();
  const DType dtype = reduction.term->dtype;
  const int lanes = lanes_for(builder, stage);
  const int count = is_long(reduction.axes.back(), lanes) && cost_of(reduction.term) < kLargeTerm ? kAccumulators : 1;
  const int64_t most = kLongestRun * count * lanes;

  return builder.loops(stage.axes, [&](const Substitution& point) {
    const Accumulators sums(reduction.combiner, dtype, count, lanes);
    Reduction here = reduction;
    here.term = builder.at(reduction.term, point);
    const auto finish = [&](const Body& terms, const Accumulators& totals) {
      const PrimVar total = fresh_copy(reduction.result);
      Substitution values = point;
      values[reduction.result] = total;
      const PrimExpr outcome = cast(dtype, unary(lane_reduction_of(reduction.combiner), totals.total()));
      return concatenated(terms, {let_stmt(total, outcome), builder.store_at(stage, values)});
    };
    if (!is_long_sum(here, most)) return finish(accumulate_along_terms(builder, here, sums, count, lanes), sums);
    const Accumulators totals(PrimKind::kAdd, kFloat64, 1, lanes);
    const Body runs = in_runs(builder, here, most, [&](const Reduction& run) {
      return concatenated(accumulate_along_terms(builder, run, sums, count, lanes), {totals.add(0, sums.total())});
    });
    return finish(concatenated(totals.start(), runs), totals);
  });
}

}  // namespace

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

}  // namespace relaxc
