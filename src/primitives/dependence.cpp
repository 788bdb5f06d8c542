#include "primitives/dependence.h"

#include "arith/build.h"
#include "ir/stmt_traverse.h"
#include "support/containers.h"

namespace relaxc::primitives {
namespace {

class AccessFinder {
 public:
  void visit(const Body& body) {
    for (const Stmt& stmt : body) {
      here_.path.push_back(stmt);
      visit(stmt);
      here_.path.pop_back();
    }
  }

  Accesses found;

 private:
  void visit(const Stmt& stmt) {
    for_each_expr(stmt, [&](const PrimExpr& expr) { walk(expr, [&](const PrimExpr& node) { visit(node); }); });
    if (const auto* write = stmt->as<StoreStmt>()) add(write->buffer, write->indices, true);
    if (const auto* let = stmt->as<LetStmt>()) values_[let->var] = substitute(let->value, values_);
    if (stmt->is<JumpStmt>()) add({}, {}, true);
    const auto* block = stmt->as<BlockStmt>();
    if (!block) return for_each_body(stmt, [&](const Body& inner) { visit(inner); });
    const Access outside = here_;
    here_.block = block->name;
    append(here_.conditions, clauses_of(substitute(block->predicate, values_)));
    for (const BlockAxis& axis : block->axes) values_[axis.var] = substitute(axis.value, values_);
    for (const SubBuffer& part : block->sub_buffers) sources_[part.buffer] = part.source;
    for_each_body(stmt, [&](const Body& inner) { visit(inner); });
    here_ = outside;
  }

  void visit(const PrimExpr& node) {
    if (node->kind == PrimKind::kLoad) add(node->buffer, node->indices(), false);
    if (is_opaque_call(node)) add({}, {}, true);
    if (node->kind == PrimKind::kLet) add({}, {}, true);
  }

  void add(const Buffer& buffer, const PrimExprs& indices, bool writes) {
    if (const Region* source = find_in(sources_, buffer)) {
      PrimExprs outer = mapped(source->ranges, [](const IndexRange& range) { return range.min; });
      const size_t dropped = outer.size() - indices.size();
      for (size_t i = 0; i < indices.size(); ++i) outer[dropped + i] = outer[dropped + i] + indices[i];
      return add(source->buffer, outer, writes);
    }
    Access& access = found.emplace_back(here_);
    access.buffer = buffer;
    access.indices = substitute(indices, values_);
    access.writes = writes;
  }

  Access here_;
  Substitution values_;
  std::unordered_map<Buffer, Region> sources_;
};

/// The range of one index of `accesses` while the loops inside the first `fixed` statements of their paths run.
Iterations::Ends hull(Iterations outer, const Accesses& accesses, size_t axis, size_t fixed) {
  Iterations::Ends all;
  for (const Access& access : accesses) {
    Iterations inner = outer;
    for (size_t i = fixed; i < access.path.size(); ++i) {
      if (const auto* nest = access.path[i]->as<ForStmt>()) inner.vary(*nest);
    }
    const Iterations::Ends ends = inner.ends_of(access.indices[axis]);
    if (!ends.low) return {};
    all = all.low ? Iterations::Ends{minimum(all.low, ends.low), maximum(all.high, ends.high)} : ends;
    all = {outer.analyzer().simplify(all.low), outer.analyzer().simplify(all.high)};
  }
  return all;
}

bool has_aliases(const Accesses& accesses) {
  const Buffer& first = accesses[0].buffer;
  return !first || !first->strides.empty() ||
         std::ranges::any_of(accesses, [&](const Access& access) { return access.buffer != first; });
}

/// `low` as a sum with the terms that `like` has in the form that it has them, which simplifying may have hidden.
PrimExpr in_terms_of(const PrimExpr& low, const Access& like, size_t axis, size_t fixed, Analyzer& analyzer) {
  Substitution starts;
  for (size_t i = fixed; i < like.path.size(); ++i) {
    if (const auto* nest = like.path[i]->as<ForStmt>()) starts[nest->var] = substitute(nest->min, starts);
  }
  const PrimExpr first = substitute(like.indices[axis], starts);
  const PrimExpr offset = analyzer.simplify(low - first);
  return offset.as_int() ? first + offset : low;
}

}  // namespace

bool Access::is_in(const Stmt& stmt) const { return contains(path, stmt); }

std::string Access::who() const { return block.empty() ? "a statement" : strf("the block `{}`", block); }

Accesses accesses_in(const Draft& draft) {
  AccessFinder finder;
  finder.visit(draft.body);
  return std::move(finder.found);
}

Accesses filtered(Accesses accesses, FunctionRef<bool(const Access&)> is_kept) {
  std::erase_if(accesses, [&](const Access& access) { return !is_kept(access); });
  return accesses;
}

Accesses accesses_to(const Accesses& all, const Buffer& buffer) {
  return filtered(all, [&](const Access& access) { return access.buffer && access.buffer->data == buffer->data; });
}

bool comes_before(const Draft& draft, const Path& a, const Path& b) {
  const size_t shared = shared_length(a, b);
  if (shared == a.size() || shared == b.size()) return false;
  Body siblings = shared == 0 ? draft.body : Body();
  if (shared > 0) for_each_body(a[shared - 1], [&](const Body& body) { append(siblings, body); });
  return index_of(siblings, a[shared]) < index_of(siblings, b[shared]);
}

Iterations iterations_within(const Draft& draft, const Path& path, size_t fixed) {
  Iterations iterations;
  for (const PrimParam& param : draft.params) {
    if (param.buffer) iterations.analyzer().assume_extents(param.buffer->shape);
  }
  for (size_t i = 0; i < fixed; ++i) {
    if (const auto* nest = path[i]->as<ForStmt>()) iterations.fix(*nest);
  }
  return iterations;
}

PrimVarSet loops_kept_apart(const Draft& draft, const Accesses& accesses, const Path& path, size_t first) {
  Iterations iterations = iterations_within(draft, path, first);
  const Access& one = accesses[0];
  for (size_t i = first; i < one.path.size(); ++i) {
    if (const auto* nest = one.path[i]->as<ForStmt>()) iterations.vary(*nest);
  }
  if (has_aliases(accesses)) return iterations.determined_by({});
  for (const PrimExpr& condition : one.conditions) {
    const auto shares_it = [&](const Access& access) {
      return std::ranges::any_of(access.conditions, [&](const PrimExpr& own) { return same_tree(own, condition); });
    };
    if (std::ranges::all_of(accesses, shares_it)) iterations.analyzer().assume(condition);
  }
  // Where the accesses differ, one index with a new variable stands for them all.
  PrimExprs indices;
  Iterations around = iterations_within(draft, path, path.size());
  for (size_t axis = 0; axis < one.indices.size(); ++axis) {
    const auto agrees = [&](const Access& access) { return same_tree(access.indices[axis], one.indices[axis]); };
    if (std::ranges::all_of(accesses, agrees)) {
      indices.push_back(one.indices[axis]);
    } else if (const auto [low, high] = hull(around, accesses, axis, path.size()); low) {
      const PrimVar offset = prim_var("offset", low->dtype);
      iterations.vary(offset, {prim_const(low->dtype, 0), around.analyzer().simplify(high - low + 1)});
      indices.push_back(in_terms_of(low, one, axis, path.size(), around.analyzer()) + offset);
    }
  }
  return iterations.determined_by(indices);
}

std::vector<IndexRange> box_around(const Draft& draft, const Accesses& accesses, const Path& path) {
  Iterations around = iterations_within(draft, path, path.size());
  Analyzer& analyzer = around.analyzer();
  std::vector<IndexRange> box;
  for (const PrimExpr& whole : accesses[0].buffer->shape) {
    const size_t axis = box.size();
    IndexRange& range = box.emplace_back(prim_const(whole->dtype, 0), whole);
    const auto [low, high] = hull(around, accesses, axis, path.size());
    if (!low) continue;
    PrimExpr extent = analyzer.simplify(high - low + 1);
    const auto depends_on = [&](const ForStmt* nest) { return uses_var(extent, nest->var); };
    if (std::ranges::any_of(loops_in(path), depends_on)) {
      const int64_t most = analyzer.bounds(extent).max;
      if (most == Interval::kInfinity) continue;
      extent = prim_const(extent->dtype, most);
    }
    if (!analyzer.can_prove(extent >= whole))
      range = {in_terms_of(low, accesses[0], axis, path.size(), analyzer), extent};
  }
  return box;
}

std::vector<Accesses> shared_by_iterations(const Draft& draft, const Accesses& all, const Path& path) {
  const Accesses inner = filtered(all, [&](const Access& access) { return access.is_in(path.back()); });
  std::vector<Accesses> groups;
  PrimVarSet seen;
  for (const Access& write : inner) {
    if (!write.buffer) return {{write}};
    if (!write.writes || !seen.insert(write.buffer->data).second) continue;
    if (!contains(draft.loops_around_allocation(write.buffer), path.back()->to<ForStmt>().var))
      groups.push_back(accesses_to(inner, write.buffer));
  }
  return groups;
}

Error dependence_error(const Accesses& accesses, const ForStmt& loop) {
  const Access& write = *std::ranges::find(accesses, true, &Access::writes);
  if (!write.buffer)
    return refusal(write.path.back(), "{} in the loop `{}` may have any effect", write.who(), loop.var);
  const auto differs = [&](const Access& access) {
    return !access.writes && !same_trees(access.indices, write.indices);
  };
  auto read = std::ranges::find_if(accesses, differs);
  if (read == accesses.end()) read = std::ranges::find(accesses, false, &Access::writes);
  const auto element = [](const Access& access) { return strf("`{}[{}]`", access.buffer->name, join(access.indices)); };
  const std::string other =
      read == accesses.end() ? "may write it too" : strf("may read it, as {} in {}", element(*read), read->who());
  return refusal(write.path.back(), "{} writes {}, and another iteration of the loop `{}` {}", write.who(),
                 element(write), loop.var, other);
}

std::optional<Error> carried_dependence(const Draft& draft, const Accesses& all, const Path& path) {
  const auto& nest = path.back()->to<ForStmt>();
  for (const Accesses& group : shared_by_iterations(draft, all, path)) {
    if (!loops_kept_apart(draft, group, path, path.size() - 1).contains(nest.var)) return dependence_error(group, nest);
  }
  return std::nullopt;
}

bool visits_each_point_once(const Path& path) {
  const auto& block = path.back()->to<BlockStmt>();
  const std::vector<const ForStmt*> loops = loops_in(path);
  if (block.predicate || loops.size() + 1 != path.size()) return false;
  Iterations iterations;
  PrimExpr steps = 1;
  for (const ForStmt* nest : loops) {
    if (nest->step || iterations.varies(nest->min) || iterations.varies(nest->extent)) return false;
    iterations.vary(*nest);
    steps = steps * cast(kInt64, nest->extent);
  }
  Analyzer& analyzer = iterations.analyzer();
  PrimExpr points = 1;
  Substitution starts;
  for (const ForStmt* nest : loops) starts[nest->var] = nest->min;
  for (const auto& [var, kind, domain, value] : block.axes) {
    if (kind != AxisKind::kSpatial && kind != AxisKind::kReduce) return false;
    if (!analyzer.can_prove(value >= domain.min) || !analyzer.can_prove(value < domain.min + domain.extent))
      return false;
    // Else the init would not come first.
    if (kind == AxisKind::kReduce && !analyzer.can_prove_equal(substitute(value, starts), domain.min)) return false;
    points = points * cast(kInt64, domain.extent);
  }
  const PrimExprs values = mapped(block.axes, [](const BlockAxis& axis) { return axis.value; });
  return analyzer.can_prove_equal(steps, points) && iterations.determined_by(values).size() == loops.size();
}

}  // namespace relaxc::primitives
