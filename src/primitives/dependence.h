#pragma once

#include <optional>
#include <string>
#include <vector>

#include "primitives/draft.h"
#include "primitives/iterations.h"

// What may not change its order. Two accesses depend on each other if they may touch one element, and one writes it.

namespace relaxc::primitives {

struct Access {
  /// Null for a statement that may do anything, such as an external call or a `break`.
  Buffer buffer;
  /// In terms of the loops.
  PrimExprs indices;
  bool writes = false;
  Path path;
  /// The predicates around it.
  PrimExprs conditions;
  /// The innermost one around it, or empty.
  std::string block;

  bool is_in(const Stmt& stmt) const;
  /// "the block `Y`".
  std::string who() const;
};
/// In the order of the text.
using Accesses = std::vector<Access>;

Accesses accesses_in(const Draft& draft);
/// Those of the memory of `buffer`.
Accesses accesses_to(const Accesses& all, const Buffer& buffer);
Accesses filtered(Accesses accesses, FunctionRef<bool(const Access&)> is_kept);
/// Whether the text has `a` before `b`, neither of which holds the other.
bool comes_before(const Draft& draft, const Path& a, const Path& b);

/// An analysis in which the loops in the first `fixed` statements of `path` stay fixed.
Iterations iterations_within(const Draft& draft, const Path& path, size_t fixed);

/// The loops from `path[first]` to the end of `path` in two different iterations of which no two of `accesses` touch
/// one element. They all lie in the last, and go to one buffer.
PrimVarSet loops_kept_apart(const Draft& draft, const Accesses& accesses, const Path& path, size_t first);

/// The smallest box around what `accesses` touch in one iteration of the last of `path`, or in all if that is empty.
std::vector<IndexRange> box_around(const Draft& draft, const Accesses& accesses, const Path& path);

/// The written buffers that outlive an iteration of the loop at `path`, each with its accesses in that loop.
std::vector<Accesses> shared_by_iterations(const Draft& draft, const Accesses& all, const Path& path);
/// Says what passes from one iteration to another through `accesses`.
Error dependence_error(const Accesses& accesses, const ForStmt& loop);
/// Why the iterations of the loop at `path` cannot run side by side, if they cannot.
std::optional<Error> carried_dependence(const Draft& draft, const Accesses& all, const Path& path);

/// Whether the loops around the block at `path` run through each point of its axes exactly once.
bool visits_each_point_once(const Path& path);

}  // namespace relaxc::primitives
