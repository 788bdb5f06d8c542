#include "frontend/contests.h"

#include "ops/procedure.h"

namespace relaxc::frontend {
namespace {

/// Independent sums, which fill a few vectors.
constexpr int64_t kLanes = 8;

/// Adds `term` from `begin` up to `end` to `total`.
void add_terms(Procedure& p, const Buffer& total, const PrimExpr& begin, const PrimExpr& end,
               FunctionRef<PrimExpr(const PrimExpr&)> term) {
  const PrimExpr first = p.let("first", begin);
  const PrimExpr count = p.let("count", end - first);
  const PrimExpr blocks = p.let("blocks", floordiv(count, kLanes));
  const Buffer lanes = p.array("lanes", kFloat64, {kLanes});
  const auto each_lane = [&](FunctionRef<PrimExpr(const PrimExpr&)> value) {
    p.repeat(kLanes, [&](const PrimExpr& lane) { p.set(lanes, {lane}, value(lane)); }, LoopKind::kVectorized);
  };
  each_lane([](const PrimExpr&) { return prim_const(kFloat64, 0); });
  p.repeat(blocks, [&](const PrimExpr& block) {
    each_lane([&](const PrimExpr& lane) { return load(lanes, {lane}) + term(first + block * kLanes + lane); });
  });
  p.set(total, value_of(total) + unary(PrimKind::kReduceAdd, load(lanes, {ramp(0, 1, kLanes)})));
  p.repeat(count - blocks * kLanes,
           [&](const PrimExpr& i) { p.set(total, value_of(total) + term(first + blocks * kLanes + i)); });
}

}  // namespace

Contests one_against_one(const Term& values, const Ints& counts, const Term& coefficients, const Term& biases) {
  const int64_t classes = std::ssize(counts);
  Ints edges = {0};
  for (const int64_t count : counts) edges.push_back(edges.back() + count);
  KernelBuilder k;
  const Array kernel = k.read("values", values);
  const Array starts = k.read("starts", constant_vector(kInt64, edges));
  const Array factors = k.read("coefficients", coefficients);
  const Array bias = k.read("biases", biases);
  const Buffer scores = k.scratch("scores", values.dtype(), {values.extent(0), biases.extent(0)});
  const Buffer votes = k.scratch("votes", kInt32, {values.extent(0), classes});
  Procedure p;
  const auto contest = [&](const PrimExpr& row, const PrimExpr& pair, const PrimExpr& i, const PrimExpr& j) {
    const Buffer total = p.variable("total", cast(kFloat64, bias[{pair}]));
    const auto add_class = [&](const PrimExpr& own, const PrimExpr& other) {
      add_terms(p, total, starts[{own}], starts[{own + 1}], [&](const PrimExpr& vector) {
        return cast(kFloat64, kernel[{row, vector}] * factors[{other, vector}]);
      });
    };
    add_class(i, j - 1);
    add_class(j, i);
    p.set(scores, {row, pair}, value_of(total));
    const PrimExpr winner = p.let("winner", select(value_of(total) > 0, i, j));
    p.set(votes, {row, winner}, load(votes, {row, winner}) + 1);
  };
  const auto all_contests = [&](const PrimExpr& row) {
    p.repeat(classes, [&](const PrimExpr& i) { p.set(votes, {row, i}, 0); });
    const Buffer pair = p.variable("pair", 0);
    p.repeat(classes, [&](const PrimExpr& i) {
      p.repeat(classes - 1 - i, [&](const PrimExpr& later) {
        contest(row, value_of(pair), i, i + 1 + later);
        p.set(pair, value_of(pair) + 1);
      });
    });
  };
  p.repeat(values.extent(0), all_contests, LoopKind::kParallel);
  k.emit(p.finish());
  const Exprs results = values.graph().run(k, "contests", {scores, votes});
  return {{values.graph(), results[0]}, {values.graph(), results[1]}};
}

}  // namespace relaxc::frontend
