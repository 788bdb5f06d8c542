// Minimises p'Qp over the p that add up to 1, by one coordinate at a time. At the minimum, each element of Qp is p'Qp.

#include "frontend/coupling.h"

#include "ops/procedure.h"

namespace relaxc::frontend {
namespace {

constexpr int64_t kMostSweeps = 100;
/// Divided by the number of classes.
constexpr double kTolerance = 0.005;

class Coupling {
 public:
  Coupling(Procedure& p, DType dtype, int64_t classes)
      : p_(p),
        classes_(classes),
        q_(p.array("q", dtype, {classes, classes})),
        estimate_(p.array("estimate", dtype, {classes})),
        slopes_(p.array("slopes", dtype, {classes})),
        cost_(p.array("cost", dtype, {})),
        error_(p.array("error", dtype, {})) {}

  /// `win` gives the chance of a pair, by its number.
  Buffer solve(FunctionRef<PrimExpr(const PrimExpr&)> win) {
    start(win);
    measure();
    const Buffer sweeps = p_.variable("sweeps", 0);
    const double tolerance = kTolerance / static_cast<double>(classes_);
    p_.repeat_while(logical_and(value_of(sweeps) < kMostSweeps, logical_not(value_of(error_) < tolerance)), [&] {
      p_.repeat(classes_, [&](const PrimExpr& i) { improve(i); });
      measure();
      p_.set(sweeps, value_of(sweeps) + 1);
    });
    return estimate_;
  }

 private:
  void add(const Buffer& array, Indices at, const PrimExpr& term) { p_.set(array, at, load(array, at) + term); }

  void start(FunctionRef<PrimExpr(const PrimExpr&)> win) {
    p_.repeat(classes_, [&](const PrimExpr& i) {
      p_.set(estimate_, {i}, prim_const(q_->dtype, 1 / static_cast<double>(classes_)));
      p_.set(q_, {i, i}, 0);
    });
    const Buffer pair = p_.variable("pair", 0);
    p_.repeat(classes_, [&](const PrimExpr& i) {
      p_.repeat(classes_ - 1 - i, [&](const PrimExpr& later) {
        const PrimExpr j = i + 1 + later;
        const PrimExpr won = p_.let("won", win(value_of(pair)));
        const PrimExpr lost = p_.let("lost", 1 - won);
        add(q_, {i, i}, lost * lost);
        add(q_, {j, j}, won * won);
        p_.set(q_, {i, j}, -won * lost);
        p_.set(q_, {j, i}, -won * lost);
        p_.set(pair, value_of(pair) + 1);
      });
    });
  }

  void measure() {
    p_.set(cost_, 0);
    p_.repeat(classes_, [&](const PrimExpr& i) {
      p_.set(slopes_, {i}, 0);
      p_.repeat(classes_, [&](const PrimExpr& j) { add(slopes_, {i}, load(q_, {i, j}) * load(estimate_, {j})); });
      add(cost_, {}, load(estimate_, {i}) * load(slopes_, {i}));
    });
    p_.set(error_, 0);
    p_.repeat(classes_, [&](const PrimExpr& i) {
      p_.set(error_, maximum(value_of(error_), unary(PrimKind::kAbs, load(slopes_, {i}) - value_of(cost_))));
    });
  }

  void improve(const PrimExpr& i) {
    const PrimExpr slope = p_.let("slope", load(slopes_, {i}));
    const PrimExpr step = p_.let("step", (value_of(cost_) - slope) / load(q_, {i, i}));
    const PrimExpr scale = p_.let("scale", 1 / (1 + step));
    add(estimate_, {i}, step);
    p_.set(cost_, (value_of(cost_) + step * (step * load(q_, {i, i}) + 2 * slope)) * scale * scale);
    p_.repeat(classes_, [&](const PrimExpr& j) {
      p_.set(slopes_, {j}, (load(slopes_, {j}) + step * load(q_, {i, j})) * scale);
      p_.set(estimate_, {j}, load(estimate_, {j}) * scale);
    });
  }

  Procedure& p_;
  int64_t classes_;
  Buffer q_;
  Buffer estimate_;
  /// Qp.
  Buffer slopes_;
  Buffer cost_;
  Buffer error_;
};

}  // namespace

Term coupled_probabilities(const Term& wins, int64_t classes) {
  KernelBuilder k;
  const Array chances = k.read("wins", wins);
  const Buffer result = k.scratch("probabilities", wins.dtype(), {wins.extent(0), classes});
  k.emit("couple", {wins.extent(0)}, [&](Indices row) {
    Procedure p;
    const Buffer estimate =
        Coupling(p, wins.dtype(), classes).solve([&](const PrimExpr& pair) { return chances[{row[0], pair}]; });
    p.repeat(classes, [&](const PrimExpr& i) { p.set(result, {row[0], i}, load(estimate, {i})); });
    return p.finish();
  });
  return {wins.graph(), wins.graph().run(k, "couple", {result})[0]};
}

}  // namespace relaxc::frontend
