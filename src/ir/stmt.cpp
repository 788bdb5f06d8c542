#include "ir/stmt.h"

#include "arith/build.h"
#include "ir/stmt_traverse.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// Whether `expr` calls something that does more than compute or read.
bool has_effect(const PrimExpr& expr) {
  static constexpr std::string_view kHarmless[] = {"address_of",
                                                   "anylist_getitem",
                                                   "call_llvm_pure_intrin",
                                                   "call_pure_extern",
                                                   "get_active_lane_mask",
                                                   "handle_add_byte_offset",
                                                   "isnullptr",
                                                   "likely",
                                                   "undef",
                                                   "q_multiply_shift",
                                                   "tvm_access_ptr",
                                                   "tvm_struct_get",
                                                   "tvm_tuple",
                                                   "type_annotation",
                                                   "vectorcombine",
                                                   "vectorhigh",
                                                   "vectorlow",
                                                   "vscale"};
  return is_opaque_call(expr) && !contains(kHarmless, expr->text);
}

/// Whether the body writes only memory of its own, and calls nothing that has an effect.
bool is_pure(const Body& body) {
  PrimVarSet owned;
  bool pure = true;
  walk(body, [&](const Stmt& stmt) {
    if (const auto* definition = stmt->as<BufferStmt>(); definition && definition->allocates) {
      owned.insert(definition->buffer->data);
    }
    if (const auto* block = stmt->as<BlockStmt>()) {
      for (const Buffer& buffer : block->allocations) owned.insert(buffer->data);
      for (const SubBuffer& part : block->sub_buffers) {
        if (owned.contains(part.source.buffer->data)) owned.insert(part.buffer->data);
      }
    }
    if (const auto* write = stmt->as<StoreStmt>()) pure &= owned.contains(write->buffer->data);
    pure &= !stmt->is<AssertStmt>();
    for_each_expr(stmt, [&](const PrimExpr& expr) { pure &= !any_node(expr, has_effect); });
  });
  return pure;
}

Type signature_of(const PrimFuncNode& func) {
  // Relax symbols are int64, so narrower variables appear in the type as int64 twins.
  Substitution twins;
  const auto widened = [&](const PrimExpr& extent) {
    const auto widen = [&](const auto& self, const PrimExpr& e) -> PrimExpr {
      if (!e->dtype.is_integer() || e->dtype == kInt64) return e;
      if (e.is_var()) return twins.try_emplace(e, prim_var(e->text)).first->second;
      if (!is_prim_op(e->kind)) return cast(kInt64, e);
      return rebuild(e, mapped(e->operands, [&](const PrimExpr& operand) { return self(self, operand); }));
    };
    return widen(widen, extent);
  };
  Types params = mapped(func.params, [&](const PrimParam& param) -> Type {
    if (param.buffer) return tensor_type(mapped(param.buffer->shape, widened), param.buffer->dtype);
    return param.var->dtype.is_handle() ? object_type() : prim_type(param.var->dtype);
  });
  const Type result = func.result_dtype.is_void() ? void_type() : prim_type(func.result_dtype);
  return func_type(std::move(params), result, is_pure(func.body));
}

Stmt buffer_stmt(Buffer buffer, bool allocates) {
  BufferStmt stmt;
  stmt.buffer = std::move(buffer);
  stmt.allocates = allocates;
  return make(std::move(stmt));
}

}  // namespace

Stmt store(const Buffer& buffer, PrimExprs indices, const PrimExpr& value, const PrimExpr& mask) {
  StoreStmt stmt;
  stmt.value = cast(access_dtype(buffer, indices, mask), value);
  stmt.buffer = buffer;
  stmt.indices = std::move(indices);
  stmt.mask = mask;
  return make(std::move(stmt));
}

Stmt let_stmt(PrimVar var, PrimExpr value) {
  LetStmt stmt;
  stmt.var = std::move(var);
  stmt.value = std::move(value);
  return make(std::move(stmt));
}

Stmt allocate(Buffer buffer) { return buffer_stmt(std::move(buffer), true); }

Stmt declare_alias(Buffer buffer) { return buffer_stmt(std::move(buffer), false); }

Stmt evaluate(PrimExpr value) {
  EvaluateStmt stmt;
  stmt.value = std::move(value);
  return make(std::move(stmt));
}

Stmt loop(PrimVar var, PrimExpr extent, Body body, LoopKind kind) {
  ForStmt stmt;
  stmt.min = prim_const(var->dtype, 0);
  stmt.extent = cast(var->dtype, extent);
  stmt.var = std::move(var);
  stmt.loop_kind = kind;
  stmt.body = std::move(body);
  return make(std::move(stmt));
}

Stmt if_stmt(PrimExpr condition, Body then_body, Body else_body) {
  IfStmt stmt;
  stmt.condition = std::move(condition);
  stmt.then_body = std::move(then_body);
  stmt.else_body = std::move(else_body);
  return make(std::move(stmt));
}

PrimParam buffer_param(const Buffer& buffer) { return {prim_var(buffer->name + "_handle", kHandle), buffer}; }

PrimFunc make_prim_func(std::vector<PrimParam> params, Body body, Attrs attrs, DType result_dtype, Span span) {
  PrimFuncNode func;
  func.params = std::move(params);
  func.body = std::move(body);
  func.attrs = std::move(attrs);
  func.result_dtype = result_dtype;
  func.span = std::move(span);
  func.type = signature_of(func);
  return make(std::move(func));
}

PrimFunc with_body(const PrimFunc& func, Body body) {
  return make_prim_func(func->params, std::move(body), func->attrs, func->result_dtype, func->span);
}

const BlockStmt* root_block(const PrimFuncNode& func) {
  const BlockStmt* block = func.body.size() == 1 ? func.body[0]->as<BlockStmt>() : nullptr;
  return block && block->axes.empty() ? block : nullptr;
}

}  // namespace relaxc
