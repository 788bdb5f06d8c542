#pragma once

#include <string>
#include <vector>

#include "arith/analyzer.h"
#include "arith/build.h"
#include "ir/op.h"
#include "ops/kernel.h"

namespace relaxc {

/// A tensor inside a kernel that is being built: an input, or the result of a stage.
class Array {
 public:
  Array() = default;
  explicit Array(Buffer buffer) : buffer_(std::move(buffer)), shape_(buffer_->shape) {}
  /// A tensor whose elements are all `value`.
  Array(PrimExpr value, PrimExprs shape) : value_(std::move(value)), shape_(std::move(shape)) {}

  DType dtype() const { return buffer_ ? buffer_->dtype : value_->dtype; }
  const PrimExprs& shape() const { return shape_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  /// Null if all its elements are one value.
  const Buffer& buffer() const { return buffer_; }

  PrimExpr operator[](Indices indices) const { return buffer_ ? load(buffer_, indices) : value_; }

 private:
  Buffer buffer_;
  PrimExpr value_;
  PrimExprs shape_;
};

enum class Reducer : uint8_t { kSum, kProduct, kMin, kMax };

/// Writes a kernel in terms of the symbols of the function that will call it.
///
///     KernelBuilder k;
///     const Array x = k.read("x", tensor);
///     const Array twice = k.compute("twice", x.shape(), [&](Indices i) { return x[i] * 2; });
///     return k.call(builder, "double", {twice.buffer()});
///
/// What is written as `compute` and `reduce` stages is fused, tiled and vectorised. `emit` is for the rest (sorting,
/// scans, scatters). Either way, the kernel must keep its own accesses in range.
class KernelBuilder {
 public:
  virtual ~KernelBuilder() = default;

  /// Makes `tensor`, whose shape and dtype are known, the next input.
  Array read(const std::string& name, const Expr& tensor) { return read(name, tensor, tensor->type); }
  /// As `read`, for a vector whose length the kernel learns when it runs. Kernels that differ in nothing else are one.
  Array read_table(const std::string& name, const Expr& vector) {
    return read(name, vector, tensor_type(PrimExprs{prim_var("length")}, vector->type->to<TensorType>().dtype));
  }

  Array compute(const std::string& name, const PrimExprs& shape, FunctionRef<PrimExpr(Indices)> element);
  /// Each element combines `term` over all of `extents`.
  Array reduce(const std::string& name, const PrimExprs& shape, const PrimExprs& extents, Reducer reducer,
               FunctionRef<PrimExpr(Indices at, Indices over)> term);

  Buffer scratch(const std::string& name, DType dtype, const PrimExprs& shape);
  /// Adds a block that runs `body` once for each point of `shape`, in any order or in parallel.
  void emit(const std::string& name, const PrimExprs& shape, FunctionRef<Body(Indices)> body);
  /// Adds statements as they are.
  void emit(const Body& body);

  /// What has been added so far, and the buffers that it fills.
  const Body& body() const { return body_; }
  const std::vector<Buffer>& allocations() const { return allocations_; }

  /// Adds the kernel to the module under a name like `hint`, and returns a call of it. Its `results` are among what
  /// `compute`, `reduce` and `scratch` gave, and several make a tuple.
  Expr call(Builder& builder, const std::string& hint, const std::vector<Buffer>& results) const;

 protected:
  virtual bool can_prove(const PrimExpr& condition) { return Analyzer().can_prove(condition); }
  Array read(const std::string& name, const Expr& tensor, const Type& type);
  Kernel finish(const std::vector<Buffer>& results) const;

  Exprs input_values_;
  std::vector<Buffer> allocations_;

 private:
  /// Adds loops over `spatial` and `reduced`, around a block that `fill` completes.
  void add_block(const std::string& name, const PrimExprs& spatial, const PrimExprs& reduced,
                 FunctionRef<void(BlockStmt&, Indices at, Indices over)> fill);

  std::vector<Buffer> input_buffers_;
  Body body_;
};

}  // namespace relaxc
