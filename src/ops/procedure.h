#pragma once

#include <string>

#include "ops/kernel_builder.h"

namespace relaxc {

/// Writes sequential code, for the definitions that are algorithms: sorts, scans and searches.
///
///     Procedure p;
///     const Buffer total = p.variable("total", 0);
///     p.repeat(n, [&](const PrimExpr& i) { p.set(total, value_of(total) + x[{i}]); });
///     return p.finish();
class Procedure {
 public:
  /// Names the value that `value` has now.
  PrimExpr let(const std::string& name, const PrimExpr& value);
  /// Memory that lasts to the end of the enclosing loop or branch.
  Buffer array(const std::string& name, DType dtype, const PrimExprs& shape);
  Buffer variable(const std::string& name, const PrimExpr& initial);

  void set(const Buffer& variable, const PrimExpr& value) { set(variable, {}, value); }
  void set(const Buffer& array, Indices indices, const PrimExpr& value);
  void repeat(const PrimExpr& count, FunctionRef<void(const PrimExpr& i)> body, LoopKind kind = LoopKind::kSerial);
  /// Visits the points of `shape` in row-major order.
  void repeat(const PrimExprs& shape, FunctionRef<void(Indices)> body);
  void repeat_while(const PrimExpr& condition, FunctionRef<void()> body);
  void when(const PrimExpr& condition, FunctionRef<void()> body);
  void choose(const PrimExpr& condition, FunctionRef<void()> if_true, FunctionRef<void()> if_false);

  Body finish() { return std::move(body_); }

 private:
  /// The statements that `body` writes.
  Body nested(FunctionRef<void()> body);

  Body body_;
};

inline PrimExpr value_of(const Buffer& variable) { return load(variable, {}); }

}  // namespace relaxc
