#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "arith/prim_expr.h"
#include "runtime/value.h"

namespace relaxc {

/// Where the elements of a buffer lie. Strides and the offset count elements.
struct BufferView {
  Bytes memory;
  std::vector<int64_t> extents;
  std::vector<int64_t> strides;
  int64_t offset = 0;
};

/// The values of scalar variables and the memory of buffers, and the evaluation of expressions over them.
///
/// A vector is evaluated one lane at a time. That needs no storage for intermediate values, and makes a vector
/// condition guard each lane by itself.
class ScalarMachine {
 public:
  bool is_bound(const PrimVar& var) const { return variables_.contains(var.get()); }
  /// Converts `value` to the dtype of `var`.
  void bind(const PrimVar& var, const Scalar& value);
  /// Binds `var` to what `value` is now, be that a scalar, a vector or a handle.
  void bind(const PrimVar& var, const PrimExpr& value);
  void bind_handle(const PrimVar& var, Value object);
  void unbind(const PrimVar& var) { variables_.erase(var.get()); }

  /// Makes `buffer` a view of the memory that its `data` is bound to.
  void declare(const Buffer& buffer);
  void declare(const Buffer& buffer, BufferView view) { views_[buffer.get()] = std::move(view); }
  /// Gives `buffer`, and so its `data`, new memory.
  void allocate(const Buffer& buffer);
  const BufferView& view(const Buffer& buffer) const;

  /// A scalar has the same value in every lane.
  Scalar evaluate(const PrimExpr& expr, int lane = 0);
  int64_t integer(const PrimExpr& expr) { return evaluate(expr).integer; }
  bool holds(const PrimExpr& condition, int lane = 0) { return !evaluate(condition, lane).is_zero(); }
  /// `expr` as an argument of a registered function.
  Value value_of(const PrimExpr& expr);

  void store(const Buffer& buffer, const PrimExprs& indices, const PrimExpr& value, const PrimExpr& mask);

 private:
  struct Variable {
    /// A lane whose dtype is void has not been needed yet, and is then computed from `definition`.
    std::vector<Scalar> lanes;
    PrimExpr definition;
    /// What a handle points to.
    Value object;
  };

  Variable& variable(const PrimVar& var);
  BufferView layout_of(const Buffer& buffer);
  /// Checks that the element is within the buffer and within its memory.
  std::byte* address(const Buffer& buffer, std::span<const PrimExpr> indices, int lane);
  Scalar load(const PrimExpr& expr, int lane);
  Scalar evaluate_let(const PrimExpr& expr, int lane);
  Scalar reinterpret(const PrimExpr& expr, int lane);
  Scalar reduce_lanes(const PrimExpr& expr);
  Scalar call(const PrimExpr& expr, int lane);
  [[noreturn]] void fail_check(const PrimExpr& check, int lane);
  [[noreturn]] void fail_access(const Buffer& buffer, std::span<const PrimExpr> indices, int lane);

  std::unordered_map<const PrimExprNode*, Variable> variables_;
  std::unordered_map<const BufferNode*, BufferView> views_;
  /// The lanes that a store has computed and not yet written.
  std::vector<std::pair<std::byte*, Scalar>> pending_;
};

/// The memory of a tensor or of storage.
const Bytes& memory_of(const Value& object);
/// A tensor whose bytes are all ones, so that reading what was never written shows.
Tensor poisoned_tensor(DType dtype, const Extents& shape);

}  // namespace relaxc
