#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "arith/analyzer.h"
#include "ir/builder.h"

namespace relaxc::onnx {

// Every tensor that the importer makes has a dtype and a shape.
inline const PrimExprs& shape_of(const Expr& tensor) { return *tensor->type->to<TensorType>().shape; }
inline int rank_of(const Expr& tensor) { return tensor->type->to<TensorType>().rank; }
inline DType dtype_of(const Expr& tensor) { return tensor->type->to<TensorType>().dtype; }

/// A constant of rank 0 with the dtype of `tensor`.
Expr scalar_like(const Expr& tensor, double value);

/// Builds the one dataflow block of an imported function. It gives every value a shape, and follows the elements of
/// small integer tensors as expressions, so that shapes which a model computes need no computing at run time.
class GraphBuilder {
 public:
  explicit GraphBuilder(Vars params);

  /// The place and the name of what is emitted from now on.
  void set_origin(Span span, std::string name);
  /// Knows that no extent of any value is negative.
  Analyzer& analyzer() { return analyzer_; }

  /// Calls an operator that gives one tensor.
  Expr op(std::string_view name, Exprs args, Attrs attrs = {});
  /// As `op`, for an operator whose operands broadcast together.
  Expr elementwise(std::string_view name, Exprs args);
  Expr astype(const Expr& tensor, DType dtype);
  Expr reshape(const Expr& tensor, const PrimExprs& shape);
  /// A vector of int64. No element may be negative.
  Expr vector_of(const PrimExprs& extents);

  /// The elements of `tensor` in row-major order, if they are followed.
  std::optional<PrimExprs> elements_of(const Expr& tensor) const;
  /// The elements of a small integer tensor, as int64. Those that depend on data are read at run time, and are exact
  /// unless they are larger than any extent.
  PrimExprs integers_of(const Expr& tensor);
  /// `extents`, with a new symbol in place of each that is unwieldy.
  PrimExprs named(const PrimExprs& extents);
  /// Fails at run time unless `actual` is `expected`.
  void require_equal(const PrimExpr& actual, const PrimExpr& expected);

  /// The function, without the bindings that nothing needs.
  Function finish(const Exprs& results, Attrs attrs);

 private:
  /// The same symbol for the same expression. The caller defines or checks it with a cast.
  PrimVar name_for(const PrimExpr& extent);
  /// `value`, which `call` gave, with a shape if it had none, and with a name for each extent that is unwieldy.
  Expr with_shape(const Expr& value, const CallNode& call);
  Expr follow(const Expr& value, std::optional<PrimExprs> elements);
  /// Whether one of `a` and `b` is 1 only if the other is, so that they broadcast only if they are equal.
  bool must_be_equal(const PrimExpr& a, const PrimExpr& b);

  Vars params_;
  Builder builder_;
  Analyzer analyzer_;
  std::string name_;
  std::unordered_map<Expr, PrimExprs> elements_;
  std::vector<std::pair<PrimExpr, PrimVar>> names_;
};

}  // namespace relaxc::onnx
