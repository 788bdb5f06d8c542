#pragma once

#include <unordered_map>
#include <vector>

#include "ir/module.h"
#include "ops/kernel.h"

namespace relaxc {

/// Joins the bodies of the kernels that a function calls, in terms of its symbols. The tensors between them become
/// buffers of the new kernel.
class KernelJoiner {
 public:
  using Buffers = std::vector<Buffer>;

  explicit KernelJoiner(const Module& module) : module_(module) {}

  /// Gives `tensor`, or each field of a tuple, a buffer. False unless all are tensors with a shape and a dtype.
  bool define(const Expr& tensor);
  /// False if `sequence` does anything but call kernels, and pick or reshape their results.
  bool add(const SeqNode& sequence);
  /// Empty if `expr` is not made of tensors that have buffers.
  Buffers buffers_of(const Expr& expr);

  /// `make_kernel`, which is trusted to stay in range only if all the joined kernels are.
  Kernel kernel(const Buffers& inputs, const Buffers& outputs, const Body& statements) const;

  Body body;
  /// The buffers that `body` fills.
  Buffers allocations;
  /// The constants that it reads, each of which has a buffer.
  Exprs constants;

 private:
  bool add(const Binding& binding);
  bool add_reshape(const Var& result, const Expr& source);

  const Module& module_;
  std::unordered_map<Expr, Buffers> buffers_;
  bool is_in_bounds_ = true;
};

/// Statements that copy `from` to `to` in row-major order, with `leading` before the indices of `to`.
Stmt copy_nest(const Buffer& from, const Buffer& to, const PrimExprs& leading = {});

}  // namespace relaxc
