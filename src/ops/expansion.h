#pragma once

#include <string>
#include <vector>

#include "ops/loop_context.h"

// For operators whose result has a shape that depends on data. Their `expand` runs a kernel that counts, gives the
// counts names, and runs a kernel that fills a result of that shape.

namespace relaxc {

/// A buffer with the dtype and the shape of `tensor`.
Buffer buffer_for(std::string name, const Expr& tensor);

/// Statements that check what the type rule of `call` leaves to run time.
Body requirements_of(const CallNode& call);

/// Loops over `shape`, around a block that runs `body` for each point, in any order or in parallel.
Stmt spatial_nest(const std::string& name, const PrimExprs& shape, FunctionRef<Body(Indices)> body);

/// A call of a new kernel whose `inputs` are given `args`. Several outputs make a tuple.
Expr run_kernel(Builder& builder, const std::string& name, const std::vector<Buffer>& inputs, const Exprs& args,
                const std::vector<Buffer>& outputs, const Body& body);

/// Defines a new symbol for each element of `counts`, a vector of constant length with no negative element.
PrimExprs bind_extents(Builder& builder, const Expr& counts);

}  // namespace relaxc
