#include "schedule/vector_loops.h"

#include "arith/analyzer.h"
#include "arith/build.h"
#include "ir/stmt_traverse.h"

namespace relaxc {
namespace {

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

}  // namespace

std::optional<StoreLoop> as_store_loop(const ForStmt& nest) {
  if (nest.step || has_load(nest.min + nest.extent) || !is_index_dtype(nest.var->dtype)) return std::nullopt;
  StoreLoop result{{fresh_copy(nest.var), cast(kInt64, nest.extent)}, {}};
  Substitution values = {{nest.var, cast(nest.var->dtype, nest.min) + result.axis.var}};
  bool suits = gather_stores(nest.body, {}, values, result.stores) && !result.stores.empty();
  walk_exprs(nest.body, [&](const PrimExpr& e) {
    suits &=
        !e->dtype.is_vector() && e->kind != PrimKind::kCall && e->kind != PrimKind::kLet && !(e->buffer && e->mask());
  });
  return suits ? std::optional(std::move(result)) : std::nullopt;
}

}  // namespace relaxc
