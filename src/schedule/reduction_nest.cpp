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

/// Computes `count` vectors of outputs of the row `stage`; `vector` gives the lanes of each. With no `vector`, the
/// stage is a single output.
Body reduce_block(NestBuilder& builder, const Stage& stage, int count, const PrimVar& along,
                  const std::function<Vectorizer(const PrimExpr& which)>& vector) {
  const Reduction& reduction = stage.reduction.value();
  const int lanes = vector ? lanes_for(builder, stage) : 1;
  const Accumulators sums(reduction, count, lanes);
  const auto each = [&](FunctionRef<Stmt(const PrimExpr&)> stmt) {
    return builder.loop("part", count, [&](const PrimExpr& which) { return Body{stmt(which)}; }, LoopKind::kUnrolled);
  };
  const auto add_terms = [&](const Substitution& values) {
    return builder.branches(builder.at(reduction.term, values), along, [&](const PrimExpr& term) {
      return each([&](const PrimExpr& which) { return sums.add(which, vector ? vector(which)(term) : term); });
    });
  };
  const auto finish = [&](const PrimExpr& which) {
    const auto value = [&](const PrimExpr& lane) {
      return substitute(stage.value, {{reduction.result, load(sums.buffer(), {which * lanes + lane})}});
    };
    if (!vector) return store(stage.output, stage.indices, value(0));
    Vectorizer vectorizer = vector(which);
    return vectorizer.store(stage.output, stage.indices, value(vectorizer.lane()));
  };
  const bool unrolls = product(extents_of(reduction.axes)).as_int().value_or(INT64_MAX) <= kSmallWindow &&
                       cost_of(reduction.term) < kLargeTerm;
  const Body terms = builder.loops(reduction.axes, add_terms, unrolls ? LoopKind::kUnrolled : LoopKind::kSerial);
  return concatenated(concatenated(sums.start(), terms), each(finish));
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

/// The lanes share one output, and are combined at the end.
Body reduce_along_terms(NestBuilder& builder, const Stage& stage) {
  const Reduction& reduction = stage.reduction.value();
  const Axis& inner = reduction.axes.back();
  const int lanes = lanes_for(builder, stage);
  const bool is_long = inner.extent.as_int().value_or(INT64_MAX) >= int64_t{2} * kAccumulators * lanes;
  const int count = is_long && cost_of(reduction.term) < kLargeTerm ? kAccumulators : 1;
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
      return concatenated(bulk,
                          builder.vector_loop(
                              rest, lanes, [&](Vectorizer& v) { return Body{sums.add(0, v(late_term), v.mask())}; },
                              is_long ? LoopKind::kSerial : LoopKind::kUnrolled));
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
