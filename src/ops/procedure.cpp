#include "ops/procedure.h"

#include "support/containers.h"

namespace relaxc {

PrimExpr Procedure::let(const std::string& name, const PrimExpr& value) {
  if (value->operands.empty() && !value->buffer) return value;
  PrimVar var = prim_var(name, value->dtype);
  body_.push_back(let_stmt(var, value));
  return var;
}

Buffer Procedure::array(const std::string& name, DType dtype, const PrimExprs& shape) {
  Buffer buffer = make_buffer(name, dtype, shape);
  body_.push_back(allocate(buffer));
  return buffer;
}

Buffer Procedure::variable(const std::string& name, const PrimExpr& initial) {
  Buffer buffer = array(name, initial->dtype, {});
  set(buffer, initial);
  return buffer;
}

void Procedure::set(const Buffer& array, Indices indices, const PrimExpr& value) {
  body_.push_back(store(array, indices, value));
}

Body Procedure::nested(FunctionRef<void()> body) {
  Body outer = std::exchange(body_, {});
  body();
  return std::exchange(body_, std::move(outer));
}

void Procedure::repeat(const PrimExpr& count, FunctionRef<void(const PrimExpr&)> body, LoopKind kind) {
  const PrimVar index = prim_var("i");
  Body inner = nested([&] { body(index); });
  body_.push_back(loop(index, count, std::move(inner), kind));
}

void Procedure::repeat(const PrimExprs& shape, FunctionRef<void(Indices)> body) {
  const PrimExprs indices = mapped(shape, [](const PrimExpr&) { return prim_var("i"); });
  Body nest = nested([&] { body(indices); });
  for (size_t axis = shape.size(); axis-- > 0;) nest = {loop(indices[axis], shape[axis], std::move(nest))};
  append(body_, nest);
}

void Procedure::repeat_while(const PrimExpr& condition, FunctionRef<void()> body) {
  WhileStmt stmt;
  stmt.condition = condition;
  stmt.body = nested(body);
  body_.emplace_back(make(std::move(stmt)));
}

void Procedure::when(const PrimExpr& condition, FunctionRef<void()> body) {
  choose(condition, body, [] {});
}

void Procedure::choose(const PrimExpr& condition, FunctionRef<void()> if_true, FunctionRef<void()> if_false) {
  Body then_body = nested(if_true);
  Body else_body = nested(if_false);
  body_.push_back(if_stmt(condition, std::move(then_body), std::move(else_body)));
}

}  // namespace relaxc
