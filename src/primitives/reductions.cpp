// The primitives that take a reduction apart.

#include "arith/build.h"
#include "arith/evaluate.h"
#include "ir/regions.h"
#include "ir/stmt_traverse.h"
#include "primitives/computation.h"
#include "primitives/primitives.h"
#include "support/containers.h"

namespace relaxc::primitives {
namespace {

/// A reduction with an init, and the loops around it from one on.
struct Reduction : Computation {
  /// `first` is a position in its path. No loop before that may take it through its terms.
  Reduction(const Draft& draft, const std::string& name, size_t first) : Computation(regular(draft, name)) {
    if (!reduces() || !block().init) throw refusal(path.back(), "the block `{}` is not a reduction with an init", name);
    for (size_t i = 0; i + 1 < path.size(); ++i) {
      const auto& nest = path[i]->to<ForStmt>();
      const bool is_reduced = feeds(nest, AxisKind::kReduce);
      if (i < first && is_reduced) {
        throw refusal(path[i], "the loop `{}`, which is further out, also runs over the terms of the block `{}`",
                      nest.var, name);
      }
      if (i < first) continue;
      if (is_reduced && feeds(nest, AxisKind::kSpatial))
        throw refusal(path[i], "the loop `{}` runs over both the elements and the terms of the block `{}`", nest.var,
                      name);
      if (!is_reduced && !feeds(nest, AxisKind::kSpatial) && !nest.extent.is_int(1))
        throw refusal(path[i], "the block `{}` starts again in each iteration of the loop `{}`", name, nest.var);
      (is_reduced ? reduced : spatial).push_back(&nest);
    }
  }

  /// The block with its spatial axes alone, where the reduction starts.
  BlockStmt at_start(Body body) const {
    Substitution starts;
    for (const ForStmt* nest : reduced) starts[nest->var] = nest->min;
    BlockStmt result = block();
    result.init.reset();
    result.axes.clear();
    for (const BlockAxis& axis : block().axes) {
      if (axis.kind == AxisKind::kReduce) starts[axis.var] = axis.domain.min;
      if (axis.kind == AxisKind::kSpatial) result.axes.push_back(axis);
    }
    result.predicate = all_of(mapped(clauses_of(block().predicate), [&](const PrimExpr& clause) {
      const PrimExpr first = substitute(clause, starts);
      return first == clause ? clause : Analyzer().simplify(first);
    }));
    result.body = substituted(body, starts);
    return result;
  }

  /// A copy of `block` in copies of the spatial loops and of `more`, with no marks.
  Body in_own_loops(const BlockStmt& own, const std::vector<const ForStmt*>& more, const std::string& suffix) const {
    Body body = {with_inferred_regions(own)};
    Substitution renamed;
    const std::vector<const ForStmt*> loops = concatenated(spatial, more);
    for (const ForStmt* nest : reversed(loops)) {
      const PrimVar var = renamed[nest->var] = prim_var(nest->var->text + suffix, nest->var->dtype);
      body = {edit(*nest, [&](ForStmt& copy) {
        copy.var = var;
        copy.body = body;
      })};
    }
    return instantiate(substituted(body, renamed), {});
  }

  std::vector<const ForStmt*> spatial;
  std::vector<const ForStmt*> reduced;
};

}  // namespace

std::pair<std::string, std::string> decompose_reduction(Draft& draft, const std::string& block, const PrimVar& loop) {
  const Path path = draft.path_of(loop);
  if (!contains(draft.path_of(block), path.back()))
    throw refusal(path.back(), "the block `{}` is not in the loop `{}`", block, loop);
  const Reduction sum(draft, block, path.size() - 1);
  const Buffer& output = sum.write->buffer;
  if (contains(draft.loops_around_allocation(output), loop))
    throw refusal(path.back(), "`{}` lasts for only one iteration of the loop `{}`", output->name, loop);
  const Accesses all = filtered(accesses_in(draft), [&](const Access& access) { return access.is_in(path.back()); });
  for (const Access& own :
       filtered(all, [&](const Access& access) { return access.is_in(sum.block().init->front()); })) {
    for (const Access& other : accesses_to(all, own.buffer)) {
      if (other.block == block || (!other.writes && (!own.writes || comes_before(draft, sum.path, other.path))))
        continue;
      throw refusal(other.path.back(), "{} {} `{}` in the loop `{}`, and the init would overtake it", other.who(),
                    other.writes ? "writes" : "reads", own.buffer->name, loop);
    }
  }
  BlockStmt init = sum.at_start(sum.block().init.value());
  init.name = draft.fresh_name(block + "_init");
  BlockStmt update = sum.block();
  update.init.reset();
  update.name = draft.fresh_name(block + "_update");
  const Body before = sum.in_own_loops(init, {}, "_init");
  draft.replace(sum.path.back(), {with_inferred_regions(update)});
  const Stmt nest = draft.path_of(loop).back();
  draft.replace(nest, concatenated(before, {nest}));
  draft.regular.insert(init.name);
  if (draft.regular.erase(block) != 0) draft.regular.insert(update.name);
  draft.is_reordered = true;
  return {init.name, update.name};
}

std::string rfactor(Draft& draft, const PrimVar& loop, int64_t factor_axis) {
  Path path = draft.path_of(loop);
  const auto& factored = path.back()->to<ForStmt>();
  while (path.back()->is<ForStmt>() && path.back()->to<ForStmt>().body.size() == 1)
    path.push_back(path.back()->to<ForStmt>().body[0]);
  if (!path.back()->is<BlockStmt>()) throw refusal(&factored, "the loop `{}` holds more than one block", loop);
  const std::string name = path.back()->to<BlockStmt>().name;
  const size_t first = own_nest(path);
  const Reduction sum(draft, name, first);
  if (!contains(sum.reduced, &factored))
    throw refusal(&factored, "the loop `{}` does not run over the terms of the block `{}`", loop, name);
  const PrimKind kind = sum.combiner;
  if (!contains(std::array{PrimKind::kAdd, PrimKind::kMul, PrimKind::kMin, PrimKind::kMax}, kind))
    throw refusal(path.back(), "the block `{}` is not a sum, a product, a minimum or a maximum", name);
  const Buffer& output = sum.write->buffer;
  const auto rank = std::ssize(output->shape);
  if (factor_axis < -rank - 1 || factor_axis > rank)
    throw refusal(&factored, "`factor_axis` must be from {} to {}, but is {}", -rank - 1, rank, factor_axis);
  const auto with_factor = [&](PrimExprs items, const PrimExpr& item) {
    items.insert(items.begin() + (factor_axis < 0 ? factor_axis + rank + 1 : factor_axis), item);
    return items;
  };
  for (const ForStmt* nest : loops_in(path)) {
    const auto depends = [&](const ForStmt* each) { return uses_var(each->min + each->extent, nest->var); };
    if (std::ranges::any_of(sum.reduced, depends)) throw refusal(nest, "the terms' range changes with `{}`", nest->var);
  }
  const Buffer partial = make_buffer(output->name + "_rf", output->dtype, with_factor(output->shape, factored.extent));

  // Each loop over the terms becomes an axis. A term that an uneven split leaves out counts as the identity.
  BlockStmt parts = sum.at_start({});
  parts.name = draft.fresh_name(name + "_rf");
  Substitution axes;
  for (const ForStmt* nest : sum.reduced) {
    const PrimVar var = prim_var("v" + nest->var->text, nest->var->dtype);
    axes[nest->var] = var + nest->min;
    parts.axes.push_back({var,
                          nest == &factored ? AxisKind::kSpatial : AxisKind::kReduce,
                          {prim_const(var->dtype, 0), nest->extent},
                          nest->var - nest->min});
  }
  const BlockAxis factor = parts.axes[parts.axes.size() - sum.reduced.size() + index_of(sum.reduced, &factored)];
  PrimExprs conditions = clauses_of(sum.block().predicate);
  std::erase_if(conditions, [&](const PrimExpr& clause) { return substitute(clause, axes) == clause; });
  const PrimExpr nothing = prim_const(identity_of(kind, output->dtype));
  PrimExpr term = sum.term;
  for (const BlockAxis& axis : sum.block().axes) {
    if (axis.kind == AxisKind::kReduce) term = substitute(term, {{axis.var, axis.value}});
  }
  if (!conditions.empty()) term = if_then_else(all_of(conditions), term, nothing);
  term = substitute(term, axes);
  const PrimExprs at = with_factor(sum.write->indices, factor.var);
  const bool is_map = sum.reduced.size() == 1;
  if (!is_map) parts.init = Body{store(partial, at, nothing)};
  parts.body = {store(partial, at, is_map ? term : exact_op(kind, {load(partial, at), term}))};

  BlockStmt total = sum.at_start({});
  total.axes.emplace_back(factor).kind = AxisKind::kReduce;
  total.init = sum.at_start(sum.block().init.value()).body;
  const PrimExpr so_far = load(output, sum.write->indices);
  total.body = {store(output, sum.write->indices, exact_op(kind, {so_far, load(partial, at)}))};

  const Path own(path.begin() + static_cast<ptrdiff_t>(first), path.end());
  draft.replace(path[first], concatenated(inside(loops_in(own), {with_inferred_regions(parts)}),
                                          sum.in_own_loops(total, {&factored}, "")));
  draft.allocate_in(first == 0 ? PrimVar() : path[first - 1]->to<ForStmt>().var, partial);
  draft.regular.insert(parts.name);
  draft.is_reordered = true;
  return parts.name;
}

}  // namespace relaxc::primitives
