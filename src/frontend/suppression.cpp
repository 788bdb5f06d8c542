#include "frontend/suppression.h"

#include "ops/boxes.h"

namespace relaxc::frontend {

Term suppressed(const Term& boxes, const Term& scores, const SuppressionLimits& limits) {
  GraphBuilder& graph = boxes.graph();
  KernelBuilder choosing;
  const Array given_boxes = choosing.read("boxes", boxes);
  const Array given_scores = choosing.read("scores", scores);
  const ChosenBoxes kept = choose_boxes(
      choosing, given_boxes, given_scores,
      {.room = limits.most,
       .most = limits.most,
       .overlap = choosing.read("overlap", limits.overlap)[{}],
       .least_score = limits.least_score ? choosing.read("least_score", limits.least_score)[{}] : PrimExpr(),
       .gives_centres = limits.gives_centres});
  const Exprs choice = graph.run(choosing, "suppress", {kept.boxes, kept.counts});

  KernelBuilder k;
  const Array chosen = k.read("chosen", choice[0]);
  const Array counts = k.read("counts", choice[1]);
  const Buffer rows = k.scratch("rows", kInt64, {Term(graph, choice[1]).op("sum").as_extent(), 3});
  k.emit(list_boxes(chosen, counts, rows));
  return {graph, graph.run(k, "list_boxes", {rows})[0]};
}

}  // namespace relaxc::frontend
