// Stockham's form of the fast Fourier transform, with one pass for each prime factor of the length n. Once the factors
// that are done multiply to l, row k < l holds term k of each of the n / l transforms of every (n / l)-th sample. A
// pass with the factor p makes row k < l * p from the p parts of row k % l:
//
//     next[k][j] = sum over r < p of  w^(k * r) * last[k % l][r * m + j]
//
// where j < m = n / (l * p), and w is the (l * p)-th root of 1. Several signals lie side by side in each element, so
// that even the last pass has whole vectors to work on.

#include "frontend/fourier.h"

#include <numbers>

#include "ops/common.h"
#include "ops/procedure.h"

namespace relaxc::frontend {
namespace {

constexpr int64_t kSignalsTogether = 4;

PrimExpr least_factor(Procedure& p, const PrimExpr& number) {
  const Buffer factor = p.variable("factor", 2);
  p.repeat_while(ne(floormod(number, value_of(factor)), 0), [&] {
    const PrimExpr next = value_of(factor) + 1;
    p.set(factor, select(next * next > number, number, next));
  });
  return p.let("radix", value_of(factor));
}

/// `work` is [side, part, element], and a pass goes from one side to the other. `roots` is [part, power].
void write_pass(Procedure& p, const Buffer& work, const PrimExpr& from, const Array& roots, const PrimExpr& done,
                const PrimExpr& radix, const PrimExpr& width) {
  const PrimExpr& length = roots.shape()[1];
  const PrimExpr rest = p.let("rest", floordiv(length, done * radix));
  const PrimExpr run = p.let("run", rest * width);
  p.repeat({radix, done}, [&](Indices at) {
    const PrimExpr row = p.let("row", at[0] * done + at[1]);
    const Buffer power = p.variable("power", 0);
    // Adds part `r` to what is at `start` on `side`.
    const auto add_part = [&](const PrimExpr& r, const PrimExpr& side, const PrimExpr& start) {
      const PrimExpr raised = value_of(power) + row * rest;
      p.set(power, select(raised >= length, raised - length, raised));
      const PrimExpr cosine = p.let("cosine", roots[{0, value_of(power)}]);
      const PrimExpr sine = p.let("sine", roots[{1, value_of(power)}]);
      const auto add = [&](const PrimExpr& j) {
        const auto given = [&](int part) { return load(work, {from, part, (at[1] * radix + r) * run + j}); };
        const auto sum = [&](int part) { return load(work, {side, part, start + j}); };
        p.set(work, {1 - from, 0, row * run + j}, sum(0) + cosine * given(0) - sine * given(1));
        p.set(work, {1 - from, 1, row * run + j}, sum(1) + cosine * given(1) + sine * given(0));
      };
      p.repeat(run, add, LoopKind::kVectorized);
    };
    add_part(1, from, at[1] * radix * run);
    p.repeat(radix - 2, [&](const PrimExpr& later) { add_part(later + 2, 1 - from, row * run); });
  });
}

}  // namespace

Term fourier_transform(const Term& signals, const PrimExpr& length, const PrimExpr& bins, bool is_inverse) {
  GraphBuilder& graph = signals.graph();
  const Term angles = Term::iota(graph, length, kFloat64).unsqueeze(0) * ((is_inverse ? 2 : -2) * std::numbers::pi) /
                      Term::scalar(graph, maximum(length, 1), kFloat64);
  KernelBuilder k;
  const Array x = k.read("signals", signals);
  const Array roots = k.read("roots", angles.op("cos").concat(angles.op("sin"), 0));
  const PrimExpr& count = x.shape()[0];
  const PrimExpr width = count.is_int(1) ? 1 : kSignalsTogether;
  const Buffer out = k.scratch("out", x.dtype(), graph.named({count, bins, 2}));

  Procedure p;
  const auto transform_group = [&](const PrimExpr& group) {
    const PrimExpr members = p.let("members", minimum(count - group * width, width));
    const Buffer work = p.array("work", kFloat64, {2, 2, maximum(length, 1) * width});
    for (const int part : {0, 1}) {
      const auto clear = [&](const PrimExpr& i) { p.set(work, {0, part, i}, 0); };
      p.repeat(work->shape[2], clear, LoopKind::kVectorized);
    }
    p.repeat({members, x.shape()[1], x.shape()[2]},
             [&](Indices i) { p.set(work, {0, i[2], i[1] * width + i[0]}, x[{group * width + i[0], i[1], i[2]}]); });
    const Buffer done = p.variable("done", 1);
    const Buffer side = p.variable("side", 0);
    p.repeat_while(value_of(done) < length, [&] {
      const PrimExpr radix = least_factor(p, p.let("left", floordiv(length, value_of(done))));
      write_pass(p, work, p.let("from", value_of(side)), roots, p.let("rows", value_of(done)), radix, width);
      p.set(done, value_of(done) * radix);
      p.set(side, 1 - value_of(side));
    });
    p.repeat({members, bins, 2}, [&](Indices i) {
      // A bin of a real signal that is its own mirror image is real. Rounding would give it a phase of either sign.
      const PrimExpr is_zero = logical_and(eq(i[2], x.shape()[2]), logical_or(eq(i[1], 0), eq(i[1] * 2, length)));
      p.set(out, {group * width + i[0], i[1], i[2]},
            select(is_zero, 0, load(work, {value_of(side), i[2], i[1] * width + i[0]})));
    });
  };
  p.repeat(ceildiv(count, width), transform_group, LoopKind::kParallel);
  k.emit(p.finish());
  return {graph, graph.run(k, "fourier", {out})[0]};
}

}  // namespace relaxc::frontend
