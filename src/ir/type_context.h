#pragma once

#include <optional>
#include <string>
#include <vector>

#include "arith/analyzer.h"
#include "ir/codes.h"
#include "ir/op.h"

namespace relaxc {

/// What an operator's type rule works with. Its arguments are typed, and there are as many as the operator takes.
class TypeContext {
 public:
  enum class Precision : uint8_t {
    /// The types of the language: a shape that depends on how symbols compare at run time is unknown.
    kDeclared,
    /// For lowering: such a shape is an expression that makes the comparison.
    kExact,
  };

  explicit TypeContext(const CallNode& call, Precision precision = Precision::kDeclared);

  const CallNode& call() const { return call_; }
  std::string_view op_name() const { return call_.op()->name; }
  bool wants_exact() const { return precision_ == Precision::kExact; }
  /// Knows that the extents of the arguments are not negative.
  Analyzer& analyzer() { return analyzer_; }

  size_t arg_count() const { return call_.args.size(); }
  const Expr& arg(size_t i) const { return call_.args[i]; }
  /// For messages: "`x`".
  std::string arg_name(size_t i) const;
  template <class T>
  T attr(const Attr<T>& attribute) const {
    return attribute.of(call_);
  }

  // Each of these raises an error unless the argument is of that kind. Unknown dtypes and ranks pass.

  /// If its shape is held by a variable whose extents are known, they are filled in.
  const TensorType& tensor(size_t i);
  const TensorType& float_tensor(size_t i);
  const TensorType& integer_tensor(size_t i);
  const TensorType& tensor_of_rank(size_t i, int rank);
  /// The fields of a tuple of tensors.
  std::vector<Ref<TensorType>> tensors(size_t i);
  const ShapeType& shape(size_t i) const;
  const PrimType& prim(size_t i) const;

  // A rule works on extents whether or not they are known: each that is not has a stand-in, and a result whose shape
  // mentions one keeps only its rank.

  PrimExpr unknown_extent();
  /// The extents of `tensor`, whose rank is known.
  PrimExprs extents(const TensorType& tensor);
  /// The value of an integer prim value, as int64.
  PrimExpr integer(size_t i);
  /// The values of a tuple of integer prim values, as int64.
  PrimExprs integers(size_t i);

  /// The dtype that two tensor arguments share; void if either is unknown.
  DType common_dtype(size_t i, size_t j);
  /// `axis` counted from the front.
  int axis(int64_t axis, int rank) const;
  /// The axes counted from the front, in the given order. None may repeat.
  std::vector<int> axes(const Ints& axes, int rank) const;

  /// Fails now if `condition` is provably false, and at run time if it turns out to be. `message` has a `{}` for each
  /// of the integer `details`.
  void require(const PrimExpr& condition, const std::string& message, const PrimExprs& details = {},
               Code code = codes::kShapeMismatch);
  /// The conditions that `require` could not decide, as `checked` expressions.
  const PrimExprs& requirements() const { return requirements_; }

  /// NumPy's broadcast of two shapes. With declared precision, extents that cannot be compared give an unknown one.
  PrimExprs broadcast(const PrimExprs& a, const PrimExprs& b);

  // Result types, on the device of the arguments. Extents are simplified.
  Ref<TensorType> result(const PrimExprs& shape, DType dtype);
  Ref<TensorType> result_of_rank(int rank, DType dtype);
  /// A tensor shaped like `like`.
  Ref<TensorType> result_like(const TensorType& like, DType dtype);
  /// A tensor whose shape is the value of argument `i`.
  Ref<TensorType> result_shaped_by(size_t i, DType dtype);

  /// An error at the call, to be thrown.
  template <class... Args>
  Error error(Code code, Pattern<sizeof...(Args)> pattern, const Args&... args) const {
    return Error(code, call_.span, pattern, args...);
  }
  /// "add needs `wanted` as `x1`, but `y` is R.Shape".
  Error wrong_argument(size_t i, Code code, std::string_view wanted) const;

 private:
  Ref<TensorType> resolved(const TensorType& tensor) const;
  Ref<VDevice> device() const;

  const CallNode& call_;
  Precision precision_;
  Analyzer analyzer_;
  PrimExprs requirements_;
  PrimVarSet unknowns_;
  /// Keeps alive the types that `tensor` made.
  Types made_;
};

/// The type of a call, of an operator or of a function, whose callee and arguments are typed.
Type infer_call_type(const CallNode& call);

}  // namespace relaxc
