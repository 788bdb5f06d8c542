#pragma once

#include <string>
#include <vector>

#include "ir/type_context.h"
#include "ops/kernel_builder.h"

namespace relaxc {

/// What an operator's definition works with. Every shape and dtype is known, and the type rule has accepted the call.
/// To keep its accesses in range, see `checked_index`.
class LoopContext : public KernelBuilder {
 public:
  /// The type rule's context, for attributes, axes, names and the analyzer.
  TypeContext& types() { return types_; }
  template <class T>
  T attr(const Attr<T>& attribute) const {
    return types_.attr(attribute);
  }

  size_t arg_count() const { return types_.arg_count(); }
  /// Argument `i`, which is a tensor or a prim value.
  const Array& input(size_t i) const { return inputs_[i].front(); }
  /// The fields of argument `i`, which is a tuple.
  const std::vector<Array>& inputs(size_t i) const { return inputs_[i]; }
  /// The value of argument `i`, which is a prim value or a tensor of rank 0.
  PrimExpr scalar(size_t i) const { return input(i)[{}]; }

  size_t result_count() const { return results_.size(); }
  const PrimExprs& result_shape(size_t i = 0) const { return results_[i]->shape; }
  DType result_dtype(size_t i = 0) const { return results_[i]->dtype; }

  /// The indices into `shape` that broadcasting it to `target` pairs with `indices`.
  PrimExprs broadcast_indices(const PrimExprs& shape, const PrimExprs& target, Indices indices);
  /// The element of `array` that broadcasting it to the first result's shape puts at `indices`.
  PrimExpr broadcast(const Array& array, Indices indices);
  /// `index`, which comes from argument `arg`, as a position along an axis: negative ones count from the end, and
  /// any other that is out of range is an error at run time.
  PrimExpr checked_index(const PrimExpr& index, const PrimExpr& extent, size_t arg);

  /// Makes the next result from its elements, which are cast to the result's dtype.
  void output(FunctionRef<PrimExpr(Indices)> element);
  /// Makes `array` the next result, cast to the result's dtype.
  void output(const Array& array);

  /// The buffer of the next result, for `emit` to fill.
  Buffer output_buffer();

 private:
  friend struct LoweredCall lower_call(const CallNode& call);

  explicit LoopContext(const CallNode& call);
  Array add_input(const Expr& arg, const Type& type, const std::string& name);
  bool can_prove(const PrimExpr& condition) override { return types_.analyzer().can_prove(condition); }

  TypeContext types_;
  Type result_type_;
  std::vector<std::vector<Array>> inputs_;
  std::vector<Buffer> results_;
  size_t results_made_ = 0;
};

struct LoweredCall {
  Kernel kernel;
  /// The tensors to pass. A field of a tuple that is not written out is an untyped projection.
  Exprs inputs;
  /// As exact as it can be, and with every shape known.
  Type result_type;
};

/// The kernel for a call of an operator that has loops. The shapes and dtypes of its arguments, and the values of
/// its prim arguments, must be known.
LoweredCall lower_call(const CallNode& call);

/// The dtype in which sums of `dtype` are kept: float32 for the 16-bit floats.
constexpr DType accumulator_dtype(DType dtype) { return dtype.is_float() && dtype.bits < 32 ? kFloat32 : dtype; }
/// `value` in its accumulator dtype.
inline PrimExpr widened(const PrimExpr& value) { return cast(accumulator_dtype(value->dtype), value); }

/// The items of `all` that are at `axes`, and those that are not.
PrimExprs at_axes(const PrimExprs& all, const std::vector<int>& axes);
PrimExprs without_axes(const PrimExprs& all, const std::vector<int>& axes);
/// The inverse: `inserted` at `axes`, and `rest` around them.
PrimExprs merge_axes(const PrimExprs& rest, const PrimExprs& inserted, const std::vector<int>& axes);

}  // namespace relaxc
