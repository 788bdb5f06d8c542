#include "schedule/plain_nest.h"

#include <unordered_set>

#include "arith/build.h"
#include "ir/stmt_traverse.h"
#include "schedule/nest_builder.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// Loops with less work than this are not worth waking threads for.
constexpr int64_t kMinParallelPoints = 16384;

/// Whether different iterations of `nest` touch different elements of every outer buffer that it writes.
bool has_independent_iterations(const ForStmt& nest) {
  std::unordered_set<Buffer> own;
  std::unordered_map<Buffer, std::vector<PrimExprs>> written;
  bool is_simple = true;
  walk(nest.body, [&](const Stmt& stmt) {
    is_simple &= !stmt->is<JumpStmt>() && !stmt->is<AttrStmt>();
    if (const auto* definition = stmt->as<BufferStmt>()) own.insert(definition->buffer);
    if (const auto* write = stmt->as<StoreStmt>(); write && !own.contains(write->buffer))
      written[write->buffer].push_back(write->indices);
  });
  walk_exprs(nest.body, [&](const PrimExpr& expr) {
    is_simple &= !is_opaque_call(expr);
    if (written.contains(expr->buffer)) written[expr->buffer].push_back(expr->indices());
  });
  return is_simple && std::ranges::all_of(written, [&](const auto& entry) {
           const std::vector<PrimExprs>& accesses = entry.second;
           const int position = index_of(accesses[0], nest.var);
           return position >= 0 &&
                  std::ranges::all_of(accesses, [&](const PrimExprs& i) { return i[position] == nest.var; });
         });
}

/// An upper estimate of the statements that `body` runs, with a symbolic extent counted as large.
int64_t points_in(const Body& body) {
  int64_t total = 0;
  for (const Stmt& stmt : body) {
    int64_t inner = 1;
    for_each_body(stmt, [&](const Body& part) { inner += points_in(part); });
    const int64_t repeats = stmt->is<ForStmt>() ? stmt->to<ForStmt>().extent.as_int().value_or(kMinParallelPoints) : 1;
    total = std::min(total + inner * std::clamp<int64_t>(repeats, 0, kMinParallelPoints), kMinParallelPoints);
  }
  return total;
}

/// Rewrites `body` as a list of stores, each masked by the conditions around it and with lets substituted. Fails if
/// there is anything else in it, or a condition or let that reads memory, which a store could change.
bool gather_stores(const Body& body, const PrimExpr& condition, Substitution& values, std::vector<StoreStmt>& stores) {
  constexpr uint32_t kLargestCopied = 200;
  return std::ranges::all_of(body, [&](const Stmt& stmt) {
    if (const auto* binding = stmt->as<LetStmt>()) {
      const PrimExpr value = values[binding->var] = substitute(binding->value, values);
      return !has_load(value) && value->size <= kLargestCopied;
    }
    if (const auto* branch = stmt->as<IfStmt>()) {
      const PrimExpr test = substitute(branch->condition, values);
      const auto within = [&](const PrimExpr& inner) { return condition ? logical_and(condition, inner) : inner; };
      return !has_load(test) && gather_stores(branch->then_body, within(test), values, stores) &&
             gather_stores(branch->else_body, within(logical_not(test)), values, stores);
    }
    const auto* write = stmt->as<StoreStmt>();
    if (!write || write->mask || write->indices.empty()) return false;
    StoreStmt& copy = stores.emplace_back(*write);
    copy.indices = substitute(write->indices, values);
    copy.value = substitute(write->value, values);
    copy.mask = condition;
    return true;
  });
}

class PlainScheduler : public StmtMutator {
 public:
  PlainScheduler(const Target& target, bool is_automatic) : builder_(target), is_automatic_(is_automatic) {}

 private:
  void visit(const Stmt& stmt, Body& out) override {
    const auto* nest = stmt->as<ForStmt>();
    if (!nest) return StmtMutator::visit(stmt, out);
    const bool is_free = is_automatic_ && has_independent_iterations(*nest);
    if (is_free || nest->loop_kind == LoopKind::kVectorized) {
      if (const std::optional<Body> vectors = vectorized(*nest)) return append(out, *vectors);
    }
    const bool starts_threads = is_free && !is_inside_loop_ && points_in({stmt}) >= kMinParallelPoints;
    const bool outer = std::exchange(is_inside_loop_, true);
    const Stmt result = mutate_parts(stmt);
    is_inside_loop_ = outer;
    out.push_back(starts_threads
                      ? Stmt(edit(result->to<ForStmt>(), [](ForStmt& s) { s.loop_kind = LoopKind::kParallel; }))
                      : result);
  }

  /// Missing unless the loop's body is scalar code that `gather_stores` takes.
  std::optional<Body> vectorized(const ForStmt& nest) {
    const Axis axis{fresh_copy(nest.var), cast(kInt64, nest.extent)};
    Substitution values = {{nest.var, cast(nest.var->dtype, nest.min) + axis.var}};
    std::vector<StoreStmt> stores;
    bool suits = !nest.step && gather_stores(nest.body, {}, values, stores) && !stores.empty();
    walk_exprs(nest.body, [&](const PrimExpr& e) {
      suits &=
          !e->dtype.is_vector() && e->kind != PrimKind::kCall && e->kind != PrimKind::kLet && !(e->buffer && e->mask());
    });
    if (!suits || has_load(nest.min + nest.extent) || !is_index_dtype(nest.var->dtype)) return std::nullopt;
    const int lanes =
        std::ranges::min(mapped(stores, [&](const StoreStmt& s) { return builder_.target.lanes(s.buffer->dtype); }));
    return builder_.vector_loop(axis, lanes, [&](Vectorizer& vectorizer) {
      return mapped(stores, [&](const StoreStmt& s) { return vectorizer.store(s.buffer, s.indices, s.value, s.mask); });
    });
  }

  NestBuilder builder_;
  bool is_automatic_;
  bool is_inside_loop_ = false;
};

}  // namespace

Body plain_nest(const PrimFuncNode& func, const Target& target, bool buffers_are_distinct) {
  bool is_automatic = buffers_are_distinct;
  walk(func.body, [&](const Stmt& stmt) {
    if (const auto* nest = stmt->as<ForStmt>()) is_automatic &= nest->loop_kind == LoopKind::kSerial;
    if (const auto* definition = stmt->as<BufferStmt>()) is_automatic &= definition->allocates;
  });
  return PlainScheduler(target, is_automatic).mutate(func.body);
}

}  // namespace relaxc
