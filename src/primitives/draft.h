#pragma once

#include <set>
#include <string>
#include <vector>

#include "ir/stmt.h"
#include "primitives/codes.h"
#include "support/function_ref.h"

namespace relaxc::primitives {

/// A statement, after those that it stands in.
using Path = std::vector<Stmt>;

/// A PrimFunc while a user schedules it. A block is known by its name, and a loop by its variable.
struct Draft {
  /// Blocks that share a name are given others.
  explicit Draft(const PrimFunc& func);
  PrimFunc finish() const;

  /// Each raises an `Error` if there is none.
  Path path_of(const std::string& block) const;
  Path path_of(const PrimVar& loop) const;
  std::string fresh_name(const std::string& hint) const;

  /// Puts `with` in the place of `old`. A loop that is left with no work goes too.
  void replace(const Stmt& old, const Body& with);
  /// Changes the body of `loop`, or the function's if that is null.
  void edit_body(const PrimVar& loop, FunctionRef<void(Body&)> change);
  /// Makes each block's regions what it accesses, after `change` has rewritten the stores and loads in it.
  void rewrite_accesses(const std::string& block, FunctionRef<Body(const Body&)> change);

  bool is_parameter(const Buffer& buffer) const;
  /// The loops in each of whose iterations `buffer` is allocated anew.
  PrimExprs loops_around_allocation(const Buffer& buffer) const;
  void deallocate(const Buffer& buffer);
  /// In each iteration of `loop`, or once if that is null.
  void allocate_in(const PrimVar& loop, const Buffer& buffer);

  PrimFunc original;
  std::vector<PrimParam> params;
  /// Those of the root block.
  std::vector<Buffer> allocations;
  Body body;
  /// The blocks whose loops and predicate serve only to visit each point of their axes once, or each that is needed.
  std::set<std::string> regular;
  std::set<std::string> ambiguous_names;
  /// Loops that came marked as parallel or vectorised, and that only their author knows to be independent.
  PrimVarSet trusted;
  bool is_reordered = false;
};

template <class... Args>
Error refusal(const Stmt& at, Pattern<sizeof...(Args)> pattern, const Args&... args) {
  return Error(codes::kInvalidSchedule, at->span, pattern, args...);
}

/// The loops in `path`, outermost first.
std::vector<const ForStmt*> loops_in(const Path& path);
/// How many statements both start with.
size_t shared_length(const Path& a, const Path& b);
/// The position in `path` of the outermost statement that holds nothing but the last one.
size_t own_nest(const Path& path);
/// `body` inside `loops`, whose own bodies are dropped.
Body inside(const std::vector<const ForStmt*>& loops, Body body);
/// `body` with `values` substituted. It defines the same variables and buffers.
Body substituted(const Body& body, Substitution values);
/// The parts of a condition that `and` joins. A null one has none.
PrimExprs clauses_of(const PrimExpr& condition);
/// Null for none, and for those that are plainly true.
PrimExpr all_of(const PrimExprs& conditions);

}  // namespace relaxc::primitives
