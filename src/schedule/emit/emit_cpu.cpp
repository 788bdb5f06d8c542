#include "schedule/emit/emit_cpu.h"

#include "analysis/operations.h"
#include "arith/build.h"
#include "ir/stmt_traverse.h"
#include "schedule/emit/nests.h"
#include "support/containers.h"

namespace relaxc {
namespace {

class Emitter {
 public:
  Emitter(const KernelPlan& plan, const Target& target) : builder_(plan.facts), target_(target) {}

  Body emit(const Steps& steps) {
    Body body;
    for (const PlanStep& step : steps)
      append(body, std::visit([&](const auto& what) { return emit(what); }, step.what));
    const auto is_written = [](const PlanStep& step) { return std::holds_alternative<Stmt>(step.what); };
    return std::ranges::all_of(steps, is_written) ? body : without_idle_buffers(std::move(body));
  }

 private:
  /// A plan defines each flat buffer that it has considered. One that nothing uses would keep an argument alive that
  /// has been packed, or take the memory of a whole intermediate.
  static Body without_idle_buffers(Body body) {
    const auto is_definition = [](const Stmt& stmt) { return stmt->is<BufferStmt>(); };
    if (std::ranges::none_of(body, is_definition)) return body;
    std::unordered_set<Buffer> used;
    PrimVarSet shared;
    walk(body, [&](const Stmt& stmt) {
      if (const auto* write = stmt->as<StoreStmt>()) used.insert(write->buffer);
    });
    walk_exprs(body, [&](const PrimExpr& e) {
      if (e->buffer) used.insert(e->buffer);
      if (e.is_var()) shared.insert(e);
    });
    for (const Buffer& buffer : used) shared.insert(buffer->data);
    std::erase_if(body, [&](const Stmt& stmt) {
      const auto* definition = stmt->as<BufferStmt>();
      return definition &&
             !(definition->allocates ? shared.contains(definition->buffer->data) : used.contains(definition->buffer));
    });
    return body;
  }

  Body emit(const Stmt& stmt) { return with_vectors(builder_, stmt, target_); }

  Body emit(const Loops& loops) {
    if (loops.threads == Threads::kOne || loops.axes.size() == 1) {
      Body body = emit(loops.steps);
      const LoopKind kind = loops.threads == Threads::kOne ? LoopKind::kSerial : LoopKind::kParallel;
      for (const Axis& axis : reversed(loops.axes)) body = {loop(axis.var, axis.extent, std::move(body), kind)};
      return body;
    }
    const PrimVar task = prim_var("task");
    const PrimExprs extents = extents_of(loops.axes);
    const PrimExprs indices = unflatten(task, extents);
    Body body;
    for (size_t i = 0; i < indices.size(); ++i) body.push_back(let_stmt(loops.axes[i].var, indices[i]));
    append(body, emit(loops.steps));
    return {loop(task, builder_.analyzer.simplify(product(extents)), std::move(body), LoopKind::kParallel)};
  }

  Body emit(const Fork& fork) {
    Body then_body = emit(fork.if_true);
    return {if_stmt(fork.condition, std::move(then_body), emit(fork.if_false))};
  }

  /// Counts like an odometer, so that only the first point needs divisions.
  Body emit(const Coordinates& table) {
    const auto rank = std::ssize(table.extents);
    const Buffer next = make_buffer("next", kInt64, {rank}, "local");
    const PrimExprs first =
        unflatten(table.first, mapped(table.extents, [](const PrimExpr& n) { return maximum(n, 1); }));
    Body body = {allocate(next)};
    for (int64_t i = 0; i < rank; ++i) body.push_back(store(next, {i}, first[i]));
    return concatenated(body, builder_.loop("row", table.count, [&](const PrimExpr& row) {
      Body step;
      Body advance;
      for (int64_t i = 0; i < rank; ++i) {
        step.push_back(store(table.table, {row * rank + i}, load(next, {i})));
        Body own = {store(next, {i}, load(next, {i}) + 1)};
        if (i > 0)
          own.push_back(if_stmt(eq(load(next, {i}), table.extents[i]), concatenated({store(next, {i}, 0)}, advance)));
        advance = std::move(own);
      }
      return concatenated(step, advance);
    }));
  }

  template <class Nest>
  Body emit(const Nest& nest) {
    return emit_nest(builder_, nest);
  }

  NestBuilder builder_;
  const Target& target_;
};

}  // namespace

Body emit_cpu(const KernelPlan& plan, const Target& target) {
  Body body = Emitter(plan, target).emit(plan.steps);
  return plan.operations ? with_operations(plan.operations, std::move(body)) : body;
}

}  // namespace relaxc
