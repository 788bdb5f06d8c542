#include "frontend/distances.h"

namespace relaxc::frontend {

Term squared_distances(const Term& a, const Term& b) {
  KernelBuilder k;
  const Array rows = k.read("rows", a);
  const Array columns = k.read("columns", b.permute({1, 0}));
  const Array distances =
      k.reduce("distances", {a.extent(0), b.extent(0)}, {a.extent(1)}, Reducer::kSum, [&](Indices at, Indices over) {
        const PrimExpr difference = rows[{at[0], over[0]}] - columns[{over[0], at[1]}];
        return difference * difference;
      });
  return {a.graph(), a.graph().run(k, "distances", {distances.buffer()})[0]};
}

}  // namespace relaxc::frontend
