#include "schedule/plan/mark_loops.h"

#include "analysis/stages/phases.h"
#include "ir/stmt_traverse.h"
#include "schedule/vector_loops.h"

namespace relaxc {
namespace {

/// Loops with less work than this are not worth waking threads for.
constexpr int64_t kMinParallelPoints = 16384;

/// An upper estimate of the statements that `body` runs, with a symbolic extent counted as large.
int64_t points_in(const Body& body) {
  int64_t total = 0;
  for (const Stmt& stmt : body) {
    int64_t inner = 1;
    for_each_body(stmt, [&](const Body& part) { inner += points_in(part); });
    const int64_t repeats = stmt->is<WhileStmt>() ? kMinParallelPoints
                            : stmt->is<ForStmt>() ? stmt->to<ForStmt>().extent.as_int().value_or(kMinParallelPoints)
                                                  : 1;
    total = std::min(total + inner * std::clamp<int64_t>(repeats, 0, kMinParallelPoints), kMinParallelPoints);
  }
  return total;
}

class LoopMarker : public StmtMutator {
 private:
  static Stmt marked(const Stmt& stmt, LoopKind kind) {
    return edit(stmt->to<ForStmt>(), [&](ForStmt& nest) { nest.loop_kind = kind; });
  }

  void visit(const Stmt& stmt, Body& out) override {
    const auto* nest = stmt->as<ForStmt>();
    if (!nest && !stmt->is<WhileStmt>()) return StmtMutator::visit(stmt, out);
    const bool is_free = nest && has_independent_iterations(*nest);
    if (is_free && as_store_loop(*nest)) return out.push_back(marked(stmt, LoopKind::kVectorized));
    const bool starts_threads = is_free && !is_inside_loop_ && points_in({stmt}) >= kMinParallelPoints;
    const bool outer = std::exchange(is_inside_loop_, is_inside_loop_ || !nest || !nest->extent.is_int(1));
    const Stmt result = mutate_parts(stmt);
    is_inside_loop_ = outer;
    out.push_back(starts_threads && !nest->extent.is_int(1) ? marked(result, LoopKind::kParallel) : result);
  }

  bool is_inside_loop_ = false;
};

}  // namespace

Stmt with_marked_loops(const Stmt& stmt) { return LoopMarker().mutate(Body{stmt}).front(); }

}  // namespace relaxc
