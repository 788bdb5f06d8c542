#pragma once

#include <unordered_map>

#include "ir/builder.h"
#include "support/function_ref.h"

namespace relaxc {

/// Rebuilds Relax through a `Builder`, binding by binding. As it stands it normalises, and applies the replacements
/// that it is given; a pass overrides `rewrite` or `visit`. Types follow: when an operand's type changes, the calls
/// that use it are inferred again, and never lose what was known.
class Mutator {
 public:
  explicit Mutator(Builder& builder) : builder_(builder) {}
  Mutator(const Mutator&) = delete;
  Mutator& operator=(const Mutator&) = delete;
  virtual ~Mutator() = default;

  /// `expr` in normal form, with the replacements made.
  Expr mutate(const Expr& expr);
  Expr mutate_to_leaf(const Expr& expr);
  Function mutate(const Function& function) { return mutate(Expr(function))->as<FunctionNode>(); }
  /// Emits the bindings of `sequence` where the builder stands, and returns its result as a leaf.
  Expr splice(const SeqNode& sequence);
  /// A null type stays null.
  Type mutate(const Type& type);

  /// From now on, uses of `var` become the leaf `value`.
  void replace(const Var& var, Expr value) { vars_[var] = std::move(value); }
  void replace(const PrimVar& symbol, PrimExpr value) { symbols_[symbol] = std::move(value); }
  /// Makes each variable and symbol that is defined from now on a new one, so that code can be copied.
  void refresh_definitions() { refreshes_ = true; }

 protected:
  Builder& builder() { return builder_; }

  /// What to bind in place of `value`, which is the value of `binding` after `mutate`. May be nested, and may emit.
  virtual Expr rewrite(const Binding& /*binding*/, const Expr& value) { return value; }
  virtual void visit(const Binding& binding);
  virtual void visit(const BindingBlock& block);
  virtual Expr visit_global(const Expr& global) { return global; }

  /// Appends `binding` with `value`, which is in normal form. The variable is kept if its type still fits.
  Var rebind(const Binding& binding, const Expr& value);
  PrimExpr mutate(const PrimExpr& expr);

 private:
  Expr mutate_call(const CallNode& call);
  Expr mutate_tuple_item(const TupleItemNode& item);
  Expr mutate_if(const IfNode& branch);
  Expr mutate_function(const FunctionNode& function);
  Expr mutate_scope(const Expr& body, const Vars& params);
  AttrValue mutate(const AttrValue& value);
  void define_symbols(const Type& type);
  /// `var`, or the new variable that takes its place from now on.
  Var redefine(const Var& var, const Type& type);

  Builder& builder_;
  std::unordered_map<Var, Expr> vars_;
  Substitution symbols_;
  bool refreshes_ = false;
};

/// `module` with `transform` applied to each Relax function. The builder holds the module, and can add to it.
Module map_functions(const Module& module, FunctionRef<Function(Builder&, const Function&)> transform);

/// `module` with each Relax function rebuilt by a new `M`, made from the builder and `args`.
template <class M, class... Args>
Module mutate_functions(const Module& module, Args&&... args) {
  return map_functions(module, [&](Builder& builder, const Function& f) { return M(builder, args...).mutate(f); });
}

/// `module` with the value of each binding replaced by what `rewrite` returns for it; null keeps the value.
Module rewrite_values(const Module& module, FunctionRef<Expr(Builder&, const Expr& value)> rewrite);

}  // namespace relaxc
