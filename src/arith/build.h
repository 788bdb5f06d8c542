#pragma once

#include <concepts>
#include <string>
#include <variant>

#include "arith/prim_expr.h"

// Constructors of scalar expressions. They promote operands as TVMScript does and fold what is constant, except for
// `exact_op`. Operands that do not suit an operation raise an `Error` with no place.

namespace relaxc {

/// An operand: an expression, or a C++ number, which takes the dtype of the operand beside it.
class PrimOperand {
 public:
  PrimOperand(PrimExpr expr) : value_(std::move(expr)) {}
  template <std::integral T>
  PrimOperand(T value) : value_(static_cast<int64_t>(value)) {}
  template <std::floating_point T>
  PrimOperand(T value) : value_(static_cast<double>(value)) {}

  /// Void for a number.
  DType dtype() const;
  /// With no dtype to take, a number is int64 or float64.
  PrimExpr beside(DType dtype) const;

 private:
  std::variant<PrimExpr, int64_t, double> value_;
};

PrimVar prim_var(std::string name, DType dtype = kInt64, Span span = {});
/// A new variable like `var`.
PrimVar fresh_copy(const PrimVar& var);
PrimExpr prim_const(const Scalar& value);
/// `value` converted to `dtype`, and broadcast if that is a vector.
PrimExpr prim_const(DType dtype, const PrimOperand& value);
PrimExpr prim_bool(bool value);
PrimExpr prim_string(std::string text);

/// A dense buffer with memory of its own.
Buffer make_buffer(std::string name, DType dtype, PrimExprs shape, std::string scope = "global");
/// The dtype of an access to `buffer`: a vector if an index is one. Checks the indices and the mask, if any.
DType access_dtype(const Buffer& buffer, const PrimExprs& indices, const PrimExpr& mask);
PrimExpr load(const Buffer& buffer, PrimExprs indices, const PrimExpr& mask = {});
/// The position of an element, in elements from `buffer->data`, as an int64.
PrimExpr flat_offset(const Buffer& buffer, const PrimExprs& indices);
/// The indices of the element at row-major position `offset` in `shape`.
PrimExprs unflatten(PrimExpr offset, const PrimExprs& shape);
/// The row-major position of `indices` in `shape`.
PrimExpr flatten(const PrimExprs& indices, const PrimExprs& shape);
PrimExpr product(const PrimExprs& factors);

/// A scalar is broadcast if `dtype` is a vector.
PrimExpr cast(DType dtype, const PrimExpr& value);
PrimExpr reinterpret(DType dtype, const PrimExpr& value);
PrimExpr ramp(const PrimExpr& base, const PrimOperand& stride, int lanes);
/// Returns `value` itself if it has `lanes` lanes already.
PrimExpr broadcast(const PrimExpr& value, int lanes);
PrimExpr let(const PrimVar& var, const PrimExpr& value, const PrimExpr& body);
PrimExpr select(const PrimExpr& condition, const PrimOperand& then_value, const PrimOperand& else_value);
PrimExpr if_then_else(const PrimExpr& condition, const PrimOperand& then_value, const PrimOperand& else_value);
PrimExpr opaque_call(DType dtype, std::string name, PrimExprs args);
PrimExpr prefetch(const PrimExpr& load);
/// `value` where `condition` holds. Elsewhere the program fails with `message`, each `{}` filled by an integer detail.
PrimExpr checked(const PrimExpr& condition, const PrimExpr& value, Code code, std::string message,
                 const PrimExprs& details = {});

/// The operation exactly as given: no promotion and no folding.
PrimExpr exact_op(PrimKind kind, PrimExprs operands);
PrimExpr unary(PrimKind kind, const PrimExpr& operand);
PrimExpr binary(PrimKind kind, const PrimOperand& a, const PrimOperand& b);
/// A node like `expr` on other operands, through the constructors above: lanes may change, and constants fold.
PrimExpr rebuild(const PrimExpr& expr, PrimExprs operands);

inline PrimExpr operator+(const PrimOperand& a, const PrimOperand& b) { return binary(PrimKind::kAdd, a, b); }
inline PrimExpr operator-(const PrimOperand& a, const PrimOperand& b) { return binary(PrimKind::kSub, a, b); }
inline PrimExpr operator*(const PrimOperand& a, const PrimOperand& b) { return binary(PrimKind::kMul, a, b); }
/// Truncates on integers; indices want `floordiv`.
inline PrimExpr operator/(const PrimOperand& a, const PrimOperand& b) { return binary(PrimKind::kDiv, a, b); }
inline PrimExpr operator-(const PrimExpr& a) { return a * -1; }
inline PrimExpr operator<(const PrimOperand& a, const PrimOperand& b) { return binary(PrimKind::kLt, a, b); }
inline PrimExpr operator<=(const PrimOperand& a, const PrimOperand& b) { return binary(PrimKind::kLe, a, b); }
inline PrimExpr operator>(const PrimOperand& a, const PrimOperand& b) { return binary(PrimKind::kGt, a, b); }
inline PrimExpr operator>=(const PrimOperand& a, const PrimOperand& b) { return binary(PrimKind::kGe, a, b); }
inline PrimExpr eq(const PrimOperand& a, const PrimOperand& b) { return binary(PrimKind::kEq, a, b); }
inline PrimExpr ne(const PrimOperand& a, const PrimOperand& b) { return binary(PrimKind::kNe, a, b); }
inline PrimExpr floordiv(const PrimOperand& a, const PrimOperand& b) { return binary(PrimKind::kFloorDiv, a, b); }
inline PrimExpr floormod(const PrimOperand& a, const PrimOperand& b) { return binary(PrimKind::kFloorMod, a, b); }
/// For a positive divisor.
inline PrimExpr ceildiv(const PrimExpr& a, const PrimExpr& b) { return floordiv(a + (b - 1), b); }
inline PrimExpr minimum(const PrimOperand& a, const PrimOperand& b) { return binary(PrimKind::kMin, a, b); }
inline PrimExpr maximum(const PrimOperand& a, const PrimOperand& b) { return binary(PrimKind::kMax, a, b); }
/// On scalars, `b` is evaluated only if `a` leaves the answer open.
inline PrimExpr logical_and(const PrimExpr& a, const PrimExpr& b) { return binary(PrimKind::kAnd, a, b); }
inline PrimExpr logical_or(const PrimExpr& a, const PrimExpr& b) { return binary(PrimKind::kOr, a, b); }
inline PrimExpr logical_not(const PrimExpr& a) { return unary(PrimKind::kNot, a); }

}  // namespace relaxc
