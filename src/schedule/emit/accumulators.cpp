#include "schedule/emit/accumulators.h"

#include <bit>

#include "arith/build.h"
#include "arith/evaluate.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// A lane adds no more floats than this in a row: see the semantics in docs/architecture.md.
constexpr int64_t kLongestRun = 128;

/// Gives `body` each part of `sum` in turn. A part has at most `most` terms.
Body in_runs(NestBuilder& builder, const Reduction& sum, int64_t most, FunctionRef<Body(const Reduction&)> body) {
  auto cut = sum.axes.end() - 1;
  int64_t step = most;
  for (; cut != sum.axes.begin() && cut->extent.as_int().value_or(INT64_MAX) <= step; --cut)
    step /= std::max<int64_t>(cut->extent.as_int().value_or(1), 1);
  const Axis runs{prim_var("run"), ceildiv(cut->extent, step)};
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

}  // namespace

Accumulators::Accumulators(PrimKind combiner, DType dtype, int count, int lanes)
    : combiner_(combiner),
      identity_(prim_const(identity_of(combiner, dtype))),
      buffer_(make_buffer("partial", dtype, {count * lanes}, "local")),
      count_(count),
      lanes_(lanes) {}

Body Accumulators::start() const {
  Body body = {allocate(buffer_)};
  for (int i = 0; i < count_; ++i) body.push_back(store(buffer_, position(i), identity_));
  return body;
}

Stmt Accumulators::add(const PrimExpr& which, const PrimExpr& term, const PrimExpr& mask) const {
  const PrimExpr counted = cast(buffer_->dtype.with_lanes(lanes_), mask ? select(mask, term, identity_) : term);
  // A maximum tests its first operand for NaN, and the next step should not have to wait for that.
  return store(buffer_, position(which), exact_op(combiner_, {counted, at(which)}));
}

PrimExpr Accumulators::at(const PrimExpr& which) const { return load(buffer_, position(which)); }

PrimExpr Accumulators::at(const PrimExpr& which, const PrimExpr& lane) const {
  return load(buffer_, {which * lanes_ + lane});
}

PrimExpr Accumulators::total(const PrimExpr& first, int count) const {
  PrimExpr sum = at(first);
  for (int i = 1; i < count; ++i) sum = exact_op(combiner_, {sum, at(first + i)});
  return sum;
}

/// Each round folds the upper half of what is left of each onto the lower. Two vectors then make one, so that no lane
/// is idle:  [a0 a1 a2 a3] [b0 b1 b2 b3]  ->  [a0+a2 a1+a3 b0+b2 b1+b3].
Buffer Accumulators::combine_lanes(NestBuilder& builder, Body& body) const {
  const auto next_buffer = [&](int size) {
    const Buffer next = make_buffer("combined", buffer_->dtype, {size}, "local");
    body.push_back(allocate(next));
    return next;
  };
  if (lanes_ == 1) return buffer_;
  if (count_ == 1) {
    const Buffer one = next_buffer(1);
    body.push_back(store(one, {0}, unary(lane_reduction_of(combiner_), at(0))));
    return one;
  }
  const int count = static_cast<int>(std::bit_ceil(static_cast<unsigned>(count_)));
  Buffer rest = next_buffer(count * lanes_);
  for (int i = 0; i < count; ++i) body.push_back(store(rest, position(i), at(std::min(i, count_ - 1))));
  for (int half = lanes_ / 2; half >= 1; half /= 2) {
    const Buffer folded = next_buffer(count * half);
    const PrimVar place = prim_var("place");
    const PrimExpr lower = floordiv(place, half) * (2 * half) + floormod(place, half);
    const PrimExpr both = exact_op(combiner_, {load(rest, {lower}), load(rest, {lower + half})});
    for (int first = 0; first < count * half; first += lanes_) {
      Vectorizer vectorizer(builder.analyzer, place, first, std::min(lanes_, count * half));
      body.push_back(vectorizer.store(folded, {place}, both));
    }
    rest = folded;
  }
  return rest;
}

PrimExprs Accumulators::position(const PrimExpr& which) const {
  return {lanes_ == 1 ? which : ramp(which * lanes_, 1, lanes_)};
}

Body reduce_in_runs(NestBuilder& builder, const Reduction& reduction, const Sums& shape, Accumulate accumulate,
                    FunctionRef<Body(const Accumulators&)> finish) {
  const DType dtype = reduction.term->dtype;
  const int64_t most = kLongestRun * shape.terms_at_once;
  const bool is_long = reduction.combiner == PrimKind::kAdd && dtype.is_float() &&
                       product(extents_of(reduction.axes)).as_int().value_or(INT64_MAX) > most;
  const Accumulators sums(reduction.combiner, dtype, shape.outputs * shape.partials, shape.lanes);
  if (!is_long && shape.partials == 1) {
    const Body terms = accumulate(reduction, sums);
    return concatenated(terms, finish(sums));
  }
  const Accumulators totals(reduction.combiner, is_long ? kFloat64 : dtype, shape.outputs, shape.lanes);
  const auto one_run = [&](const Reduction& run) {
    const auto collect = [&](const PrimExpr& which) {
      return Body{totals.add(which, sums.total(which * shape.partials, shape.partials))};
    };
    const Body terms = accumulate(run, sums);
    return concatenated(terms, builder.loop("part", shape.outputs, collect, LoopKind::kUnrolled));
  };
  const Body runs = is_long ? in_runs(builder, reduction, most, one_run) : one_run(reduction);
  return concatenated(concatenated(totals.start(), runs), finish(totals));
}

}  // namespace relaxc
