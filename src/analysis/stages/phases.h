#pragma once

#include <variant>
#include <vector>

#include "analysis/stages/stage.h"

namespace relaxc {

struct Phase;
using Phases = std::vector<Phase>;

/// A loop whose iterations must run in order, such as the steps of a recurrent layer.
struct Sequential {
  Axis axis;
  Phases phases;
};

/// A part of a kernel that ends before the next begins. What is neither stages nor a loop over them stays as written.
struct Phase {
  std::variant<Stages, Sequential, Stmt> what;
};

/// The body of `func`, after `lower_to_loops`, with as much of it as possible in stages. No two buffers may overlap.
Phases find_phases(const PrimFuncNode& func);

/// Whether different iterations of `nest` touch different elements of every outer buffer that it writes.
bool has_independent_iterations(const ForStmt& nest);

}  // namespace relaxc
