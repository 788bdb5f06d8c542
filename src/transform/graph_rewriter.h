#pragma once

#include <optional>
#include <string_view>
#include <unordered_map>

#include "analysis/aliases.h"
#include "ir/builder.h"
#include "support/function_ref.h"

namespace relaxc {

/// What a pattern is matched against.
class ValueSource {
 public:
  virtual ~ValueSource() = default;
  /// `expr`, or what it was bound to, past any aliases, if computing that again would give the same. Else `expr`.
  virtual Expr definition(const Expr& expr) const = 0;
  virtual int uses(const Expr& expr) const = 0;
};

/// Lets a rule look back from one binding at how its operands were computed.
class Graph final : public ValueSource {
 public:
  Graph(Builder& builder, const std::unordered_map<Var, int>& uses, const Aliases& aliases, Var var)
      : builder_(builder), uses_(uses), aliases_(aliases), var_(std::move(var)) {}

  /// What the module that is being rewritten binds the value to.
  const Var& var() const { return var_; }

  /// `expr`, or what it was bound to, past any aliases. Null if that is not known.
  Expr value(const Expr& expr) const;
  Expr definition(const Expr& expr) const override;
  /// The same, if it is a call of the operator `name`. `expr` may be null.
  const CallNode* call(const Expr& expr, std::string_view name) const;
  /// The same, but only if nothing else uses the value, so that absorbing it saves computing it.
  const CallNode* sole_use(const Expr& expr, std::string_view name) const;

  /// How often `expr` is used. What a rule has made counts as used once.
  int uses(const Expr& expr) const override;

  /// Binds `expr`, for a rule that needs its type or uses it twice.
  Expr emit(const Expr& expr) const { return builder_.leaf(expr); }
  Builder& builder() const { return builder_; }

 private:
  Builder& builder_;
  const std::unordered_map<Var, int>& uses_;
  const Aliases& aliases_;
  Var var_;
};

/// The value of a constant with one element that cannot raise the rank of a tensor of `rank`.
std::optional<double> as_scalar(const Expr& expr, int rank);

/// A constant of rank 0.
template <class Number>
Expr scalar_constant(DType dtype, Number value) {
  return make_constant(Tensor::scalar(Scalar::of(dtype, value)));
}

/// The values of a tuple of constant prim values.
std::optional<Ints> as_integers(const Expr& expr);

/// The axes of a call of `permute_dims` whose rank is known, each from 0.
Ints permutation_of(const CallNode& call);

/// The type of `expr`, if it is a tensor whose shape and dtype are known.
const TensorType* as_known_tensor(const Expr& expr);
/// Void if it is not a tensor.
DType dtype_of(const Expr& expr);
/// Its extents, or none if it is not such a tensor.
PrimExprs known_extents(const Expr& expr);

/// Replaces the value of each binding with what `rule` returns for it, unless that is null. Then drops what has died.
Module rewrite_graphs(const Module& module, FunctionRef<Expr(const Graph&, const Expr& value)> rule);
/// The same for one function of the builder's module.
Function rewrite_graph(Builder& builder, const Function& function,
                       FunctionRef<Expr(const Graph&, const Expr& value)> rule);

}  // namespace relaxc
