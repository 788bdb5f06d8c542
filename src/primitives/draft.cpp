#include "primitives/draft.h"

#include "arith/build.h"
#include "ir/regions.h"
#include "ir/stmt_traverse.h"
#include "primitives/dependence.h"
#include "support/containers.h"

namespace relaxc::primitives {
namespace {

Stmt map_bodies(const Stmt& stmt, FunctionRef<Body(const Body&)> fn) {
  switch (stmt->kind) {
    case StmtKind::kFor: return edit(stmt->to<ForStmt>(), [&](ForStmt& s) { s.body = fn(s.body); });
    case StmtKind::kWhile: return edit(stmt->to<WhileStmt>(), [&](WhileStmt& s) { s.body = fn(s.body); });
    case StmtKind::kAttr: return edit(stmt->to<AttrStmt>(), [&](AttrStmt& s) { s.body = fn(s.body); });
    case StmtKind::kIf:
      return edit(stmt->to<IfStmt>(), [&](IfStmt& s) {
        s.then_body = fn(s.then_body);
        s.else_body = fn(s.else_body);
      });
    case StmtKind::kBlock:
      return edit(stmt->to<BlockStmt>(), [&](BlockStmt& s) {
        if (s.init) s.init = fn(*s.init);
        s.body = fn(s.body);
      });
    default: return stmt;
  }
}

bool extend_to(const Body& body, FunctionRef<bool(const Stmt&)> is_wanted, Path& path) {
  for (const Stmt& stmt : body) {
    path.push_back(stmt);
    bool is_found = is_wanted(stmt);
    for_each_body(stmt, [&](const Body& inner) { is_found = is_found || extend_to(inner, is_wanted, path); });
    if (is_found) return true;
    path.pop_back();
  }
  return false;
}

/// Empty if there is no such statement.
Path find_path(const Body& body, FunctionRef<bool(const Stmt&)> is_wanted) {
  Path path;
  extend_to(body, is_wanted, path);
  return path;
}

bool allocates(const Stmt& stmt, const Buffer& buffer) {
  if (const auto* block = stmt->as<BlockStmt>()) return contains(block->allocations, buffer);
  return stmt->is<BufferStmt>() && stmt->to<BufferStmt>().buffer == buffer;
}

/// Statements that are not on `path` keep their identity.
Body spliced(const Body& body, std::span<const Stmt> path, const Body& with) {
  const int position = index_of(body, path.front());
  if (position < 0) return body;
  Body middle = with;
  if (path.size() > 1) {
    middle = {map_bodies(path.front(), [&](const Body& inner) { return spliced(inner, path.subspan(1), with); })};
    if (middle[0]->is<ForStmt>() && middle[0]->to<ForStmt>().body.empty()) middle.clear();
  }
  Body result = body;
  result.insert(result.erase(result.begin() + position), middle.begin(), middle.end());
  return result;
}

Body with_distinct_names(const Body& body, NameSupply& names, std::set<std::string>& repeated) {
  return mapped(body, [&](const Stmt& stmt) -> Stmt {
    const auto* block = stmt->as<BlockStmt>();
    const std::string name = block ? names.fresh(block->name) : "";
    const Stmt result =
        map_bodies(stmt, [&](const Body& inner) { return with_distinct_names(inner, names, repeated); });
    if (!block || name == block->name) return result;
    repeated.insert(block->name);
    return edit(result->to<BlockStmt>(), [&](BlockStmt& renamed) { renamed.name = name; });
  });
}

/// One with views of buffers stays in the body, where the checks see them.
const BlockStmt* plain_root(const PrimFuncNode& func) {
  const BlockStmt* root = root_block(func);
  return root && root->sub_buffers.empty() ? root : nullptr;
}

}  // namespace

Draft::Draft(const PrimFunc& func) : original(func), params(func->params) {
  const BlockStmt* root = plain_root(*func);
  if (root) allocations = root->allocations;
  NameSupply names;
  names.reserve("root");
  body = with_distinct_names(root ? root->body : func->body, names, ambiguous_names);
  const Accesses accesses = accesses_in(*this);
  walk(body, [&](const Stmt& stmt) {
    if (const auto* block = stmt->as<BlockStmt>(); block && visits_each_point_once(path_of(block->name)))
      regular.insert(block->name);
    const auto* nest = stmt->as<ForStmt>();
    if (nest && nest->loop_kind != LoopKind::kSerial && carried_dependence(*this, accesses, path_of(nest->var)))
      trusted.insert(nest->var);
  });
}

PrimFunc Draft::finish() const {
  const BlockStmt* old_root = plain_root(*original);
  BlockStmt root = old_root ? *old_root : BlockStmt();
  root.name = "root";
  root.allocations = allocations;
  root.body = body;
  bool says_so = false;
  walk(body, [&](const Stmt& stmt) {
    const LoopKind kind = stmt->is<ForStmt>() ? stmt->to<ForStmt>().loop_kind : LoopKind::kSerial;
    says_so |= kind == LoopKind::kVectorized || kind == LoopKind::kUnrolled;
  });
  Attrs attrs = original->attrs;
  if (is_reordered && !says_so) attrs.set(attr::kKeepsLoops, true);
  return make_prim_func(params, old_root || !allocations.empty() ? Body{make(std::move(root))} : body, attrs,
                        original->result_dtype, original->span);
}

Path Draft::path_of(const std::string& block) const {
  const auto is_named = [&](const Stmt& stmt) { return stmt->is<BlockStmt>() && stmt->to<BlockStmt>().name == block; };
  if (Path path = find_path(body, is_named); !path.empty()) return path;
  std::vector<std::string> names;
  walk(body, [&](const Stmt& stmt) {
    if (stmt->is<BlockStmt>()) names.push_back(stmt->to<BlockStmt>().name);
  });
  throw Error(codes::kInvalidSchedule, {}, "there is no block `{}`", block).help("the blocks are: {}", join(names));
}

Path Draft::path_of(const PrimVar& loop) const {
  Path path = find_path(body, [&](const Stmt& stmt) { return stmt->is<ForStmt>() && stmt->to<ForStmt>().var == loop; });
  if (!path.empty()) return path;
  throw Error(codes::kInvalidSchedule, {}, "the loop `{}` is no longer there", loop)
      .help("use the loops that took its place, or call `get_loops` again");
}

std::string Draft::fresh_name(const std::string& hint) const {
  NameSupply names;
  walk(body, [&](const Stmt& stmt) {
    if (stmt->is<BlockStmt>()) names.reserve(stmt->to<BlockStmt>().name);
  });
  return names.fresh(hint);
}

void Draft::replace(const Stmt& old, const Body& with) {
  const Path path = find_path(body, [&](const Stmt& stmt) { return stmt == old; });
  RELAXC_ASSERT(!path.empty());
  body = spliced(body, path, with);
}

void Draft::edit_body(const PrimVar& loop, FunctionRef<void(Body&)> change) {
  if (!loop) return change(body);
  const Stmt old = path_of(loop).back();
  replace(old, {edit(old->to<ForStmt>(), [&](ForStmt& nest) { change(nest.body); })});
}

void Draft::rewrite_accesses(const std::string& block, FunctionRef<Body(const Body&)> change) {
  const Path path = path_of(block);
  Stmt inner = map_bodies(path.back(), change);
  for (size_t i = path.size() - 1;; --i) {
    if (inner->is<BlockStmt>()) inner = with_inferred_regions(inner->to<BlockStmt>());
    if (i == 0) return replace(path[0], {inner});
    inner = map_bodies(path[i - 1], [&](const Body& around) { return spliced(around, {&path[i], 1}, {inner}); });
  }
}

bool Draft::is_parameter(const Buffer& buffer) const {
  return std::ranges::any_of(params, [&](const PrimParam& p) { return p.buffer && p.buffer->data == buffer->data; });
}

PrimExprs Draft::loops_around_allocation(const Buffer& buffer) const {
  const Path path = find_path(body, [&](const Stmt& stmt) {
    return allocates(stmt, buffer) && (stmt->is<BlockStmt>() || stmt->to<BufferStmt>().allocates);
  });
  return mapped(loops_in(path), [](const ForStmt* nest) { return nest->var; });
}

void Draft::deallocate(const Buffer& buffer) {
  if (std::erase(allocations, buffer) > 0) return;
  const Stmt home = find_path(body, [&](const Stmt& stmt) { return allocates(stmt, buffer); }).back();
  if (home->is<BufferStmt>()) return replace(home, {});
  replace(home, {edit(home->to<BlockStmt>(), [&](BlockStmt& block) { std::erase(block.allocations, buffer); })});
}

void Draft::allocate_in(const PrimVar& loop, const Buffer& buffer) {
  if (!loop) return allocations.push_back(buffer);
  edit_body(loop, [&](Body& inner) { inner.insert(inner.begin(), allocate(buffer)); });
}

std::vector<const ForStmt*> loops_in(const Path& path) {
  std::vector<const ForStmt*> loops;
  for (const Stmt& stmt : path) {
    if (const auto* nest = stmt->as<ForStmt>()) loops.push_back(nest);
  }
  return loops;
}

size_t shared_length(const Path& a, const Path& b) { return std::ranges::mismatch(a, b).in1 - a.begin(); }

size_t own_nest(const Path& path) {
  size_t first = path.size() - 1;
  while (first > 0 && path[first - 1]->is<ForStmt>() && path[first - 1]->to<ForStmt>().body.size() == 1) --first;
  return first;
}

Body inside(const std::vector<const ForStmt*>& loops, Body body) {
  for (const ForStmt* nest : reversed(loops)) body = {edit(*nest, [&](ForStmt& copy) { copy.body = body; })};
  return body;
}

Body substituted(const Body& body, Substitution values) {
  StmtMutator mutator;
  mutator.vars = std::move(values);
  return mutator.mutate(body);
}

PrimExprs clauses_of(const PrimExpr& condition) {
  if (!condition) return {};
  if (condition->kind != PrimKind::kAnd) return {condition};
  return concatenated(clauses_of(condition->operands[0]), clauses_of(condition->operands[1]));
}

PrimExpr all_of(const PrimExprs& conditions) {
  PrimExpr all;
  for (const PrimExpr& condition : conditions) {
    if (condition && !condition.is_int(1)) all = all ? logical_and(all, condition) : condition;
  }
  return all;
}

}  // namespace relaxc::primitives
