#include "transform/fold_cost.h"

#include "arith/analyzer.h"
#include "ir/stmt_traverse.h"

namespace relaxc {
namespace {

double steps_of(const Body& body, Analyzer& analyzer, double unknown_extent) {
  double total = 0;
  for (const Stmt& stmt : body) {
    if (const auto* let = stmt->as<LetStmt>(); let && is_index_dtype(let->var->dtype))
      analyzer.bind(let->var, let->value);
    double rounds = 1;
    if (const auto* loop = stmt->as<ForStmt>()) {
      const int64_t most = analyzer.bounds(loop->extent).max;
      // A bound as large as the dtype allows is none, unless the extent is written so.
      const bool is_bounded = loop->extent.as_int() || most < INT32_MAX;
      rounds = is_bounded ? static_cast<double>(std::max<int64_t>(most, 0)) : unknown_extent;
      analyzer.bind_range(loop->var, loop->min, loop->extent);
    }
    double inner = 1;
    for_each_body(stmt, [&](const Body& part) { inner += steps_of(part, analyzer, unknown_extent); });
    total += rounds * inner;
  }
  return total;
}

}  // namespace

double estimated_steps(const PrimFuncNode& func, double unknown_extent) {
  Analyzer analyzer;
  return steps_of(func.body, analyzer, unknown_extent);
}

}  // namespace relaxc
