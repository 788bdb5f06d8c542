#include "analysis/data_arithmetic.h"

#include "arith/analyzer.h"
#include "arith/build.h"
#include "ir/stmt_traverse.h"
#include "support/containers.h"

namespace relaxc {
namespace {

using enum PrimKind;

/// `expr`, in its wrapping form if it has one. Its operands stay as they are.
PrimExpr wrapping(const PrimExpr& expr) {
  if (!is_index_dtype(expr->dtype.element())) return expr;
  const PrimExprs& operands = expr->operands;
  // The one quotient that can overflow.
  if ((expr->kind == kDiv || expr->kind == kFloorDiv) && operands[1].is_int(-1))
    return exact_op(kWrappingMul, operands);
  return wrapping_form(expr->kind) == expr->kind ? expr : exact_op(wrapping_form(expr->kind), operands);
}

class DataMarker : public StmtMutator {
 public:
  explicit DataMarker(bool in_bounds) : in_bounds_(in_bounds) {}

  using StmtMutator::mutate;

  PrimExpr mutate(const PrimExpr& expr) override { return expr ? mark(expr, false).expr : expr; }

 private:
  struct Marked {
    PrimExpr expr;
    bool is_data;
  };

  Marked mark(const PrimExpr& expr, bool is_exact) {
    if (expr->kind == kLet) note(expr->operands[0], expr->operands[1]);
    const bool stays_exact = is_exact && (wrapping_form(expr->kind) != expr->kind || expr->kind == kRamp);
    bool is_data = is_source(expr);
    const PrimExpr result = map_operands(expr, [&](const PrimExpr& operand) {
      const Marked marked = mark(operand, expr->kind == kLoad ? in_bounds_ : stays_exact);
      is_data |= marked.is_data;
      return marked.expr;
    });
    return {is_data && !stays_exact ? wrapping(result) : result, is_data};
  }

  bool is_source(const PrimExpr& expr) const {
    return expr->kind == kLoad || is_opaque_call(expr) || (expr.is_var() && data_.contains(expr));
  }

  void note(const PrimVar& var, const PrimExpr& value) {
    if (any_node(value, [&](const PrimExpr& part) { return is_source(part); })) data_.insert(var);
  }

  void visit(const Stmt& stmt, Body& out) override {
    if (const auto* binding = stmt->as<LetStmt>()) note(binding->var, binding->value);
    if (!stmt->is<StoreStmt>()) return StmtMutator::visit(stmt, out);
    out.push_back(edit(stmt->to<StoreStmt>(), [&](StoreStmt& write) {
      write.indices = mapped(write.indices, [&](const PrimExpr& index) { return mark(index, in_bounds_).expr; });
      write.value = mutate(write.value);
      write.mask = mutate(write.mask);
    }));
  }

  bool in_bounds_;
  /// The variables that hold data.
  PrimVarSet data_;
};

}  // namespace

Body with_wrapping_data(const Body& body, bool in_bounds) { return DataMarker(in_bounds).mutate(body); }

PrimExpr as_data(const PrimExpr& value) {
  if (value->kind == kLoad) return value;
  const bool has_condition = value->kind == kSelect || value->kind == kIfThenElse || value->kind == kCheck;
  return wrapping(map_operands(value, [&](const PrimExpr& operand) {
    return has_condition && operand == value->operands[0] ? operand : as_data(operand);
  }));
}

}  // namespace relaxc
