// The primitives that change loops, and leave blocks where they are.

#include "arith/build.h"
#include "ir/stmt_traverse.h"
#include "primitives/computation.h"
#include "primitives/primitives.h"
#include "support/containers.h"

namespace relaxc::primitives {
namespace {

const ForStmt& plain_loop(const Stmt& stmt) {
  const auto& nest = stmt->to<ForStmt>();
  if (nest.step) throw refusal(stmt, "the loop `{}` has a step", nest.var);
  if (nest.loop_kind != LoopKind::kSerial || !nest.attrs.empty())
    throw refusal(stmt, "the loop `{}` is marked already", nest.var).help("split and fuse loops before marking them");
  walk(nest.body, [&](const Stmt& inner) {
    if (inner->is<JumpStmt>()) throw refusal(inner, "this jumps out of the loop `{}`", nest.var);
  });
  return nest;
}

bool has_load(const PrimExpr& expr) {
  return any_node(expr, [](const PrimExpr& e) { return e->kind == PrimKind::kLoad; });
}

/// `body` where `condition` holds, which goes in the predicates of its blocks as far as it can.
Body guarded(const Body& body, const PrimExpr& condition) {
  const auto can_take_it = [](const Stmt& stmt) {
    const auto* nest = stmt->as<ForStmt>();
    return nest ? !has_load(nest->min + nest->extent) : stmt->is<BlockStmt>() || stmt->is<BufferStmt>();
  };
  if (!std::ranges::all_of(body, can_take_it)) return {if_stmt(condition, body)};
  return mapped(body, [&](const Stmt& stmt) -> Stmt {
    if (const auto* nest = stmt->as<ForStmt>())
      return edit(*nest, [&](ForStmt& s) { s.body = guarded(s.body, condition); });
    const auto* block = stmt->as<BlockStmt>();
    return block ? Stmt(edit(*block, [&](BlockStmt& s) { s.predicate = all_of({condition, s.predicate}); })) : stmt;
  });
}

/// Raises an `Error` unless each of `chain` is all that the one before holds.
void require_perfect_nest(std::span<const Stmt> chain) {
  for (size_t i = 0; i + 1 < chain.size(); ++i) {
    const auto& outer = chain[i]->to<ForStmt>();
    if (outer.body.size() != 1 || outer.body[0] != chain[i + 1] || !chain[i + 1]->is<ForStmt>()) {
      throw refusal(chain[i], "the loop `{}` holds more than the loop `{}`", outer.var,
                    chain.back()->to<ForStmt>().var);
    }
  }
}

void require_independent_ranges(const std::vector<const ForStmt*>& loops, const ForStmt& of) {
  for (const ForStmt* nest : loops) {
    if (uses_var(of.min + of.extent, nest->var) || has_load(of.min + of.extent))
      throw refusal(&of, "the range of the loop `{}` may change with `{}`", of.var, nest->var);
  }
}

/// Whether `accesses` are those of one reduction, and `loops` do nothing but take it through its terms.
bool only_reduce(const Draft& draft, const Accesses& accesses, const std::vector<const ForStmt*>& loops) {
  const std::string& name = accesses[0].block;
  const auto is_own = [&](const Access& access) { return access.block == name; };
  if (!draft.regular.contains(name) || !std::ranges::all_of(accesses, is_own)) return false;
  try {
    const Computation sum(draft.path_of(name));
    // The init runs where those loops start, in whatever order they are, unless one also moves to other elements.
    return sum.reduces() && (!sum.block().init || std::ranges::all_of(loops, [&](const ForStmt* nest) {
             return sum.feeds(*nest, AxisKind::kReduce) && !sum.feeds(*nest, AxisKind::kSpatial);
           }));
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

PrimExprs split(Draft& draft, const PrimVar& loop, const PrimExprs& factors) {
  const Path path = draft.path_of(loop);
  const ForStmt& nest = plain_loop(path.back());
  Iterations iterations = iterations_within(draft, path, path.size() - 1);
  Analyzer& analyzer = iterations.analyzer();
  if (has_load(nest.min + nest.extent)) throw refusal(&nest, "the range of the loop `{}` depends on data", loop);
  if (factors.empty() || std::ranges::count(factors, PrimExpr()) > 1)
    throw refusal(&nest, "a split takes one factor or more, of which only one may be None");
  PrimExpr given = prim_const(loop->dtype, 1);
  for (const PrimExpr& factor : factors) {
    if (factor && !analyzer.can_prove(factor > 0)) throw refusal(&nest, "the factor {} is not positive", factor);
    if (factor) given = given * cast(loop->dtype, factor);
  }
  if (!contains(factors, PrimExpr()) && !analyzer.can_prove(given >= nest.extent)) {
    throw refusal(&nest, "the factors make {} iterations, but the loop `{}` has {}", given, loop, nest.extent)
        .help("give None for one of them");
  }
  PrimExprs vars;
  PrimExprs extents;
  PrimExpr position;
  PrimExpr total = prim_const(loop->dtype, 1);
  for (const PrimExpr& factor : factors) {
    extents.push_back(factor ? cast(loop->dtype, factor) : analyzer.simplify(ceildiv(nest.extent, given)));
    vars.push_back(prim_var(strf("{}_{}", loop->text, vars.size()), loop->dtype));
    position = position ? position * extents.back() + vars.back() : vars.back();
    total = total * extents.back();
  }
  Body body = substituted(nest.body, {{loop, nest.min.is_int(0) ? position : nest.min + position}});
  if (!analyzer.can_prove_equal(total, nest.extent)) body = guarded(body, position < nest.extent);
  for (size_t i = vars.size(); i-- > 0;) body = {relaxc::loop(vars[i], extents[i], body)};
  draft.replace(path.back(), body);
  draft.is_reordered = true;
  return vars;
}

PrimVar fuse(Draft& draft, const PrimExprs& loops) {
  const Path chain = mapped(loops, [&](const PrimVar& loop) { return draft.path_of(loop).back(); });
  if (chain.empty()) throw Error(codes::kInvalidSchedule, {}, "there are no loops to fuse");
  require_perfect_nest(chain);
  const auto is_wide = [](const PrimVar& loop) { return loop->dtype == kInt64; };
  const PrimVar fused = prim_var(join(loops, "_") + "_fused", std::ranges::any_of(loops, is_wide) ? kInt64 : kInt32);
  const Path path = draft.path_of(loops[0]);
  Iterations iterations = iterations_within(draft, path, path.size() - 1);
  Substitution values;
  PrimExpr rest = fused;
  PrimExpr total = prim_const(fused->dtype, 1);
  for (const Stmt& stmt : reversed(chain)) {
    const ForStmt& nest = plain_loop(stmt);
    require_independent_ranges(loops_in(chain), nest);
    PrimExpr extent = cast(fused->dtype, nest.extent);
    if (!iterations.analyzer().can_prove(extent >= 0)) extent = maximum(extent, 0);
    const PrimExpr position = cast(nest.var->dtype, stmt == chain[0] ? rest : floormod(rest, extent));
    values[nest.var] = nest.min.is_int(0) ? position : nest.min + position;
    if (!extent.is_int(0)) rest = floordiv(rest, extent);
    total = extent * total;
  }
  draft.replace(chain[0], {loop(fused, total, substituted(chain.back()->to<ForStmt>().body, values))});
  draft.is_reordered = true;
  return fused;
}

void reorder(Draft& draft, const PrimExprs& loops) {
  if (loops.size() < 2) return;
  const std::vector<Path> paths = mapped(loops, [&](const PrimVar& loop) { return draft.path_of(loop); });
  const auto [shortest, path] = std::ranges::minmax(paths, {}, &Path::size);
  for (const Path& each : paths) {
    const PrimVar& var = each.back()->to<ForStmt>().var;
    if (std::ranges::count(loops, var) > 1) throw refusal(each.back(), "the loop `{}` is given twice", var);
    if (!contains(path, each.back()))
      throw refusal(each.back(), "the loops `{}` and `{}` are in different nests", var, path.back()->to<ForStmt>().var);
  }
  const size_t first = shortest.size() - 1;
  const Path chain(path.begin() + static_cast<ptrdiff_t>(first), path.end());
  require_perfect_nest(chain);
  const std::vector<const ForStmt*> before = loops_in(chain);
  std::vector<const ForStmt*> after = before;
  auto next = paths.begin();
  for (const ForStmt*& place : after) {
    if (contains(loops, place->var)) place = (next++)->back()->as<ForStmt>();
  }
  for (auto nest = after.begin(); nest != after.end(); ++nest)
    require_independent_ranges({nest + 1, after.end()}, **nest);

  // Two iterations that touch one element differ only in some loops, which must keep their order.
  for (const Accesses& group : shared_by_iterations(draft, accesses_in(draft), path)) {
    const PrimVarSet apart = loops_kept_apart(draft, group, path, first);
    const auto without_those = [&](std::vector<const ForStmt*> all) {
      std::erase_if(all, [&](const ForStmt* nest) { return apart.contains(nest->var); });
      return all;
    };
    const std::vector<const ForStmt*> old_order = without_those(before);
    const std::vector<const ForStmt*> new_order = without_those(after);
    if (old_order == new_order || only_reduce(draft, group, old_order)) continue;
    const auto [outer, inner] = std::ranges::mismatch(old_order, new_order);
    throw dependence_error(group, **outer).note({}, "so `{}` must stay outside `{}`", (*outer)->var, (*inner)->var);
  }
  draft.replace(chain[0], inside(after, before.back()->body));
  draft.is_reordered = true;
}

void mark(Draft& draft, const PrimVar& loop, LoopKind kind) {
  const Stmt old = draft.path_of(loop).back();
  draft.replace(old, {edit(old->to<ForStmt>(), [&](ForStmt& nest) { nest.loop_kind = kind; })});
  draft.is_reordered = true;
}

void require_marks_hold(const Draft& draft) {
  const Accesses all = accesses_in(draft);
  walk(draft.body, [&](const Stmt& stmt) {
    const auto* nest = stmt->as<ForStmt>();
    if (!nest || draft.trusted.contains(nest->var)) return;
    if (nest->loop_kind != LoopKind::kParallel && nest->loop_kind != LoopKind::kVectorized) return;
    if (std::optional<Error> error = carried_dependence(draft, all, draft.path_of(nest->var)))
      throw error->note({}, "so the iterations of `{}` cannot run side by side", nest->var);
  });
}

}  // namespace relaxc::primitives
