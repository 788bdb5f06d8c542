#pragma once

#include <string>
#include <unordered_map>

#include "eval/scalar_machine.h"
#include "ir/expr.h"
#include "runtime/value.h"

namespace relaxc {

/// The variables and symbols of one call of a Relax function.
class RelaxFrame {
 public:
  void bind(const Var& var, Value value) { values_[var] = std::move(value); }
  const Value& operator[](const Var& var) const;

  /// Whether every symbol in `expr` has a value.
  bool can_evaluate(const PrimExpr& expr) const;
  Scalar evaluate(const PrimExpr& expr) { return symbols_.evaluate(expr); }
  Extents evaluate(const PrimExprs& extents);
  /// The shape of a type that has one.
  Extents shape_of(const TensorType& type);

  /// Gives each symbol that stands alone in `type`, and has no value yet, the one that it has in `value`.
  void define_symbols(const Type& type, const Value& value);
  /// Raises an `Error` unless `value`, which a message calls `what`, has `type`.
  void check(const Type& type, const Value& value, const std::string& what);

 private:
  /// Why `value` does not have `type`: a code, and what there is to add to the two of them.
  struct Mismatch {
    Code code;
    std::string detail;
  };

  std::optional<Mismatch> compare(const Type& type, const Value& value);
  std::optional<Mismatch> compare(int rank, const std::optional<PrimExprs>& extents, const Extents& actual);

  std::unordered_map<Var, Value> values_;
  ScalarMachine symbols_;
};

}  // namespace relaxc
