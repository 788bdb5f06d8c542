#pragma once

#include <string_view>
#include <variant>

#include "frontend/graph_builder.h"

namespace relaxc::frontend {

/// A tensor in a graph that is being built, for writing a translation as a formula. Its arithmetic broadcasts.
class Term {
 public:
  /// A tensor, or a number, which is rounded to the dtype of the tensor beside it: widen that first.
  using Operand = std::variant<Expr, double>;

  Term(GraphBuilder& graph, Expr tensor) : graph_(&graph), tensor_(std::move(tensor)) {}
  /// Emits a call of an operator, whose arguments may be such calls too.
  static Term of(GraphBuilder& graph, const Expr& call);
  /// `value`, as a tensor of rank 0.
  static Term scalar(GraphBuilder& graph, const PrimExpr& value, DType dtype = kInt64);
  /// 0 to `count - 1`.
  static Term iota(GraphBuilder& graph, const PrimExpr& count, DType dtype = kInt64);

  operator const Expr&() const { return tensor_; }
  GraphBuilder& graph() const { return *graph_; }
  PrimExprs shape() const { return shape_of(tensor_); }
  int rank() const { return rank_of(tensor_); }
  DType dtype() const { return dtype_of(tensor_); }
  PrimExpr extent(int64_t axis) const;
  /// The one element of this tensor, which must not be negative, as an extent.
  PrimExpr as_extent() const;

  /// Calls an operator with this tensor as its first argument.
  Term op(std::string_view name, Attrs attrs = {}) const { return call(name, {}, std::move(attrs)); }
  Term call(std::string_view name, const Exprs& others, Attrs attrs = {}) const;
  /// As `call`, for an operator whose operands broadcast together.
  Term with(std::string_view name, const Operand& other) const;
  Term operator+(const Operand& other) const { return with("add", other); }
  Term operator-(const Operand& other) const { return with("subtract", other); }
  Term operator*(const Operand& other) const { return with("multiply", other); }
  Term operator/(const Operand& other) const { return with("divide", other); }
  /// This tensor where `condition` holds, and `other` elsewhere.
  Term where(const Expr& condition, const Operand& other) const;
  Term reduce(std::string_view name, const Ints& axes, bool keeps_axes = true) const;
  /// A constant of rank 0 with this dtype.
  Term like(double value) const { return {*graph_, scalar_like(tensor_, value)}; }

  Term astype(DType dtype) const { return {*graph_, graph_->astype(tensor_, dtype)}; }
  /// As float32, if it is a narrower float.
  Term widened() const { return dtype().is_float() && dtype().bits < 32 ? astype(kFloat32) : *this; }
  /// As `widened`, and as float64 if it is not a float.
  Term as_real() const { return dtype().is_float() ? widened() : astype(kFloat64); }
  Term reshape(const PrimExprs& shape) const { return {*graph_, graph_->reshape(tensor_, shape)}; }
  Term broadcast_to(const PrimExprs& shape) const;
  Term permute(const Ints& axes) const { return op("permute_dims", {{"axes", axes}}); }
  /// This tensor with axes of extent 1 after its own, so that it starts at `axis` of a tensor of that `rank`.
  Term along(int axis, int rank) const;
  /// With `axis` at the position `to`, and the others in their order.
  Term moved(int axis, int to) const;
  /// With a new axis of extent 1.
  Term unsqueeze(int axis) const { return op("expand_dims", {{"axis", Ints{axis}}}); }
  Term flat() const;
  Term take(const Expr& indices, int axis, const char* mode = "fast") const {
    return call("take", {indices}, {{"axis", axis}, {"mode", mode}});
  }
  Term matmul(const Expr& other) const { return call("matmul", {other}); }
  /// As `matmul`, but a product of narrower floats is left in float32.
  Term wide_matmul(const Expr& other) const;
  /// The slice at `index`, without `axis`.
  Term at(int axis, const PrimExpr& index) const;
  /// Both bounds must lie on the axis.
  Term slice(int axis, const PrimExpr& begin, const PrimExpr& end) const;
  Term concat(const Expr& other, int axis) const;
  /// With `fill` before and after each axis. No width may be negative.
  Term pad(const PrimExprs& before, const PrimExprs& after, const Term& fill) const;

 private:
  Expr tensor_of(const Operand& operand) const;

  GraphBuilder* graph_;
  Expr tensor_;
};

Term concatenation(GraphBuilder& graph, const Exprs& parts, int64_t axis);
/// `axis` counted from the front.
int axis_of(int64_t axis, int rank);
/// `first` to `rank - 1`.
Ints axes_from(int first, int rank);
Expr tuple_of(const PrimExprs& values);

}  // namespace relaxc::frontend
