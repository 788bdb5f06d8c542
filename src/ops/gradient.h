#pragma once

#include "ir/builder.h"
#include "ir/op.h"

// What an operator's rule for its gradient is written with:
//
//     .gradient = [](GradientContext& g) -> Exprs { return {g.fit(g.dy() * g.x(1), 0), g.fit(g.dy() * g.x(0), 1)}; }

namespace relaxc {

/// Calls of operators, nested and not yet bound. A number beside one takes its dtype.
class Formula {
 public:
  Formula(Expr expr, DType dtype) : expr_(std::move(expr)), dtype_(dtype) {}
  operator const Expr&() const { return expr_; }

  /// Calls an operator with this as its first argument.
  Formula op(std::string_view name, Attrs attrs = {}) const { return call(name, {}, std::move(attrs)); }
  Formula call(std::string_view name, const Exprs& others, Attrs attrs = {}) const;
  Formula like(double value) const;
  /// This where `condition` holds, and elsewhere `other`, or 0.
  Formula where(const Expr& condition) const { return where(condition, like(0)); }
  Formula where(const Expr& condition, const Expr& other) const;
  /// Keeps the axes.
  Formula reduce(std::string_view name, const Ints& axes) const {
    return op(name, {{"axis", axes}, {"keepdims", true}});
  }
  Formula reshape(const PrimExprs& shape) const { return call("reshape", {make_shape(shape)}); }
  Formula broadcast_to(const PrimExprs& shape) const { return call("broadcast_to", {make_shape(shape)}); }
  Formula permute(const Ints& axes) const { return op("permute_dims", {{"axes", axes}}); }
  /// The bounds must lie on the axes.
  Formula slice(const Ints& axes, const PrimExprs& begin, const PrimExprs& end) const;

  Formula operator-() const { return op("negative"); }
  Formula operator+(const Formula& b) const { return call("add", {b}); }
  Formula operator-(const Formula& b) const { return call("subtract", {b}); }
  Formula operator*(const Formula& b) const { return call("multiply", {b}); }
  Formula operator/(const Formula& b) const { return call("divide", {b}); }
  Formula operator+(double b) const { return *this + like(b); }
  Formula operator-(double b) const { return *this - like(b); }
  Formula operator*(double b) const { return *this * like(b); }
  Formula operator<(const Formula& b) const { return call("less", {b}); }
  Formula operator>(double b) const { return call("greater", {like(b)}); }
  friend Formula operator-(double a, const Formula& b) { return b.like(a) - b; }
  friend Formula operator/(double a, const Formula& b) { return b.like(a) / b; }

 private:
  Expr expr_;
  DType dtype_;
};

/// One call, its result, and the gradient with respect to that.
class GradientContext {
 public:
  GradientContext(Builder& builder, const CallNode& call, Expr result, Expr gradient)
      : builder_(builder), call_(call), result_(std::move(result)), gradient_(std::move(gradient)) {}

  const CallNode& call() const { return call_; }
  template <class T>
  T attr(const Attr<T>& attribute) const {
    return attribute.of(call_);
  }
  /// The attribute `name`, which is an axis of the first argument, several, or None for all. They count from 0.
  Ints axes(std::string_view name) const;

  /// A prim value counts as a tensor of rank 0.
  Formula x(size_t i = 0) const;
  Formula y() const { return {result_, dtype()}; }
  Formula dy() const { return {gradient_, dtype()}; }
  /// Each raises an `Error` if it is not known.
  PrimExprs shape(size_t i = 0) const { return shape_of(call_.args[i]->type); }
  PrimExprs result_shape() const { return shape_of(result_->type); }
  PrimExprs shape_of(const Type& type) const;

  /// `count` in the dtype of the result.
  Formula number(const PrimExpr& count) const;
  /// For a formula that is used twice.
  Formula bound(const Formula& formula) const;
  /// `gradient`, which has the shape `from` or else the result's, summed along the axes that argument `i` is broadcast
  /// along.
  Formula fit(const Formula& gradient, size_t i) const { return fit(gradient, result_shape(), shape(i)); }
  static Formula fit(const Formula& gradient, const PrimExprs& from, const PrimExprs& to);
  /// An error, to be thrown: "the gradient of `nn.conv2d` needs `what`".
  Error needs(std::string_view what) const;

 private:
  DType dtype() const;

  Builder& builder_;
  const CallNode& call_;
  Expr result_;
  Expr gradient_;
};

/// The rule of an operator whose result does not change with small changes of its arguments.
inline Exprs no_gradient(GradientContext& /*context*/) { return {}; }
/// The rule of one that only gives its first argument another shape.
Exprs reshaped_gradient(GradientContext& g);
/// The rule of a function of one element, whose slope follows from its argument and its result.
template <auto Slope>
Exprs by_slope(GradientContext& g) {
  return {g.dy() * Slope(g.x(), g.y())};
}

}  // namespace relaxc
