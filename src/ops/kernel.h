#pragma once

#include <string>
#include <vector>

#include "ir/builder.h"
#include "ir/stmt.h"

namespace relaxc {

/// A PrimFunc made for one call, and what that call must pass besides its tensors.
struct Kernel {
  /// Takes the input buffers, then the scalars, then the output buffers. It shares no variable with its caller.
  PrimFunc func;
  /// The caller's values for the scalar parameters.
  PrimExprs scalars;
};

/// Makes a function of `body`, which is written in terms of the caller's symbols. A symbol that does not stand alone
/// in the shape of a buffer becomes a scalar parameter. The body is trusted to stay in range.
Kernel make_kernel(const std::vector<Buffer>& inputs, const std::vector<Buffer>& outputs, const Body& body);

/// `body` inside a root block that owns `allocations`.
Body rooted(std::vector<Buffer> allocations, Body body);

/// Adds `kernel` to the builder's module under a name like `hint`, and returns a `call_tir` of it.
Expr call_kernel(Builder& builder, const std::string& hint, const Kernel& kernel, Exprs inputs, const Type& result);

/// A `call_tir` or `call_tir_inplace`, taken apart.
struct KernelCall {
  Expr callee;
  Exprs inputs;
  /// One for each result.
  std::vector<Ref<TensorType>> outputs;
  /// For each result, the input that it overwrites, or -1.
  Ints in_place;
  /// A shape whose extents are passed after the outputs; null if there is none.
  Expr trailing_scalars;
  bool returns_tuple = false;
};

/// Missing if `expr` is some other expression. `expr` is well-formed.
std::optional<KernelCall> as_kernel_call(const Expr& expr);

}  // namespace relaxc
