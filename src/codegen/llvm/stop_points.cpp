#include "codegen/llvm/stop_points.h"

#include "arith/analyzer.h"
#include "ir/stmt_traverse.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// For each lane of a function such as `pow`, which may be a call of libm.
constexpr int64_t kStepsPerFunction = 8;
constexpr int64_t kStepsPerForeignCall = kStepsBetweenStops >> 8;
/// Beside an iteration of this many steps, counting each one costs nothing.
constexpr int64_t kLongIteration = 1 << 14;
/// That a short loop may run without asking.
constexpr int64_t kMaxStretches = 4;

struct Work {
  void add(const Work& other) {
    steps += other.steps;
    stretches += other.stretches;
    has_stop_point |= other.has_stop_point;
    jumps |= other.jumps;
  }

  /// Without those that are counted inside.
  int64_t steps = 0;
  /// How many first stretches it runs, which are counted without asking.
  int64_t stretches = 0;
  bool has_stop_point = false;
  bool jumps = false;
};

int64_t steps_of(const PrimExpr& node) {
  if (is_opaque_call(node)) return kStepsPerForeignCall;
  return is_transcendental(node->kind) ? kStepsPerFunction * node->dtype.lanes : 1;
}

/// Whether `index` is a sum or a multiple of one of `vars`.
bool follows(const PrimExpr& index, const PrimExprs& vars) {
  using enum PrimKind;
  if (index.is_var()) return std::ranges::any_of(vars, [&](const PrimVar& var) { return var.get() == index.get(); });
  return contains(std::array{kAdd, kSub, kMul, kCast, kRamp}, index->kind) &&
         std::ranges::any_of(index->operands, [&](const PrimExpr& operand) { return follows(operand, vars); });
}

/// Whether `loop` moves through a buffer and does nothing slow, so that it takes about as long as reading that once.
bool is_one_pass_over_memory(const ForStmt& loop) {
  PrimExprs moving = {loop.var};
  bool moves = false;
  bool is_slow = false;
  const auto access = [&](const PrimExprs& indices) {
    moves |= std::ranges::any_of(indices, [&](const PrimExpr& index) { return follows(index, moving); });
  };
  walk(loop.body, [&](const Stmt& stmt) {
    if (const auto* let = stmt->as<LetStmt>(); let && follows(let->value, moving)) moving.push_back(let->var);
    if (const auto* write = stmt->as<StoreStmt>()) access(write->indices);
  });
  walk_exprs(loop.body, [&](const PrimExpr& node) {
    if (node->kind == PrimKind::kLoad) access(node->indices());
    is_slow |= steps_of(node) > 1 || node->kind == PrimKind::kCheck;  // A checked index may lead anywhere.
  });
  return moves && !is_slow;
}

class Planner {
 public:
  Work plan(const Body& body, bool is_in_loop) {
    Work total;
    for (const Stmt& stmt : body) total.add(plan(stmt, is_in_loop));
    return total;
  }

  StopPoints points;

 private:
  /// Of running `stmt` once, or of one iteration if it is a loop.
  Work plan_parts(const Stmt& stmt, bool is_in_loop) {
    Work work{.steps = 1, .jumps = stmt->is<JumpStmt>()};
    for_each_expr(
        stmt, [&](const PrimExpr& expr) { walk(expr, [&](const PrimExpr& node) { work.steps += steps_of(node); }); });
    for_each_body(stmt, [&](const Body& body) { work.add(plan(body, is_in_loop)); });
    return work;
  }

  Work plan(const Stmt& stmt, bool is_in_loop) {
    const auto* loop = stmt->as<ForStmt>();
    if (!loop && !stmt->is<WhileStmt>()) return plan_parts(stmt, is_in_loop);
    Work work = plan_parts(stmt, true);
    const int64_t fitting = kStepsBetweenStops / work.steps;
    const int64_t most = loop ? std::max<int64_t>(Analyzer().bounds(loop->extent).max, 1) : INT64_MAX;
    if (most <= fitting && most * work.stretches <= kMaxStretches) {
      work.steps *= most;
      work.stretches *= most;
      return work;
    }
    // A loop that can be left by a jump may stop far short of a stretch, or before an iteration is counted.
    const bool is_tight = loop && !work.has_stop_point && !work.jumps && work.steps < kLongIteration;
    const bool is_whole = is_tight && is_in_loop && is_one_pass_over_memory(*loop);
    points[stmt.get()] = {work.steps, is_whole ? StopPoint::kWholeLoop : (is_tight ? fitting : 1)};
    work.has_stop_point = true;
    return work.jumps ? work : Work{.steps = 1, .stretches = is_tight ? 1 : 0, .has_stop_point = true};
  }
};

}  // namespace

StopPoints plan_stop_points(const Body& body) {
  Planner planner;
  planner.plan(body, false);
  return std::move(planner.points);
}

}  // namespace relaxc
