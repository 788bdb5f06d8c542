#include "ops/boxes.h"

#include "ops/common.h"
#include "ops/ordering.h"

namespace relaxc {
namespace {

/// A box is compared with this many of those that were kept at once, in a loop that can be made of vectors.
constexpr int64_t kBlock = 16;

/// Whether `box` overlaps too much with any of the first `count` of `kept`, which has a row for each edge.
PrimExpr is_covered(Procedure& p, const PrimExprs& box, const Buffer& kept, const PrimExpr& count,
                    const PrimExpr& most_overlap) {
  const Buffer covers = p.array("covers", kInt32, {kBlock});
  p.repeat(kBlock, [&](const PrimExpr& lane) { p.set(covers, {lane}, 0); });
  p.repeat(ceildiv(count, kBlock), [&](const PrimExpr& block) {
    p.repeat(minimum(count - block * kBlock, kBlock), [&](const PrimExpr& lane) {
      const PrimExprs other = mapped(all_axes(4), [&](int edge) { return load(kept, {edge, block * kBlock + lane}); });
      p.set(covers, {lane}, select(overlap(box, other) > most_overlap, 1, load(covers, {lane})));
    });
  });
  const Buffer any = p.variable("any", 0);
  p.repeat(kBlock, [&](const PrimExpr& lane) { p.set(any, maximum(value_of(any), load(covers, {lane}))); });
  return value_of(any) > 0;
}

}  // namespace

PrimExprs edges_of(Procedure& p, const PrimExprs& box, bool gives_centre) {
  PrimExprs edges(4);
  for (const int axis : {0, 1}) {
    const PrimExpr& first = box[axis];
    const PrimExpr& second = box[2 + axis];
    edges[axis] = p.let("low", gives_centre ? first - second / 2 : minimum(first, second));
    edges[2 + axis] = p.let("high", gives_centre ? first + second / 2 : maximum(first, second));
  }
  return edges;
}

PrimExpr overlap(const PrimExprs& a, const PrimExprs& b) {
  const auto shared = [&](int axis) {
    return maximum(minimum(a[2 + axis], b[2 + axis]) - maximum(a[axis], b[axis]), 0);
  };
  const auto area = [](const PrimExprs& box) { return (box[2] - box[0]) * (box[3] - box[1]); };
  const PrimExpr common = shared(0) * shared(1);
  return select(common > 0, common / (area(a) + area(b) - common), 0);
}

// Each class takes the boxes that score enough from a heap, best first, until it has kept as many as it may. So what is
// below the threshold, or is never reached, is never sorted.
ChosenBoxes choose_boxes(KernelBuilder& k, const Array& boxes, const Array& scores, const BoxLimits& limits) {
  const Buffer chosen = k.scratch("chosen", kInt64, replaced(scores.shape(), 2, limits.room));
  const Buffer counts = k.scratch("counts", kInt64, subrange(scores.shape(), 0, 2));
  k.emit("suppress", counts->shape, [&](Indices row) {
    Procedure p;
    const auto score = [&](const PrimExpr& box) { return scores[concatenated(row, {box})]; };
    const Buffer candidates = p.array("candidates", kInt64, {scores.shape()[2]});
    const Buffer found = p.variable("found", 0);
    const PrimExpr least = limits.least_score ? p.let("least", limits.least_score) : PrimExpr();
    p.repeat(scores.shape()[2], [&](const PrimExpr& box) {
      p.when(least ? score(box) > least : prim_bool(true), [&] {
        p.set(candidates, {value_of(found)}, box);
        p.set(found, value_of(found) + 1);
      });
    });
    const auto is_better = [&](const PrimExpr& a, const PrimExpr& b) { return sorts_before(p, score, true, a, b); };
    Heap heap(p, candidates, value_of(found), is_better);

    const Buffer kept = p.array("kept", boxes.dtype(), {4, limits.room});
    const Buffer count = p.variable("count", 0);
    p.repeat_while(logical_and(heap.size() > 0, value_of(count) < limits.most), [&] {
      const PrimExpr box = heap.pop();
      const PrimExprs edges =
          edges_of(p, mapped(all_axes(4), [&](int i) { return boxes[{row[0], box, i}]; }), limits.gives_centres);
      const PrimExpr rank = p.let("rank", value_of(count));
      p.when(logical_not(is_covered(p, edges, kept, rank, limits.overlap)), [&] {
        for (int edge = 0; edge < 4; ++edge) p.set(kept, {edge, rank}, edges[edge]);
        p.set(chosen, concatenated(row, {rank}), box);
        p.set(count, rank + 1);
      });
    });
    p.repeat(limits.room - value_of(count),
             [&](const PrimExpr& i) { p.set(chosen, concatenated(row, {limits.room - 1 - i}), -1); });
    p.set(counts, row, value_of(count));
    return p.finish();
  });
  return {chosen, counts};
}

Body list_boxes(const Array& chosen, const Array& counts, const Buffer& rows) {
  Procedure p;
  const Buffer next = p.variable("next", 0);
  p.repeat(counts.shape(), [&](Indices row) {
    p.repeat(p.let("count", counts[row]), [&](const PrimExpr& rank) {
      const PrimExprs fields = concatenated(row, {chosen[concatenated(row, {rank})]});
      for (int i = 0; i < 3; ++i) p.set(rows, {value_of(next), i}, fields[i]);
      p.set(next, value_of(next) + 1);
    });
  });
  return p.finish();
}

}  // namespace relaxc
