#include "ir/stmt_traverse.h"

#include "arith/build.h"
#include "support/containers.h"

namespace relaxc {

void for_each_body(const Stmt& stmt, FunctionRef<void(const Body&)> visit) {
  switch (stmt->kind) {
    case StmtKind::kFor: return visit(stmt->to<ForStmt>().body);
    case StmtKind::kWhile: return visit(stmt->to<WhileStmt>().body);
    case StmtKind::kAttr: return visit(stmt->to<AttrStmt>().body);
    case StmtKind::kIf: visit(stmt->to<IfStmt>().then_body); return visit(stmt->to<IfStmt>().else_body);
    case StmtKind::kBlock: {
      const auto& block = stmt->to<BlockStmt>();
      if (block.init) visit(*block.init);
      return visit(block.body);
    }
    default: return;
  }
}

void walk(const Body& body, FunctionRef<void(const Stmt&)> visit) {
  for (const Stmt& stmt : body) {
    visit(stmt);
    for_each_body(stmt, [&](const Body& inner) { walk(inner, visit); });
  }
}

void for_each_expr(const Stmt& stmt, FunctionRef<void(const PrimExpr&)> visit) {
  const auto each = [&](const PrimExprs& exprs) {
    for (const PrimExpr& expr : exprs) {
      if (expr) visit(expr);
    }
  };
  const auto each_of_buffer = [&](const Buffer& buffer) {
    each(buffer->shape);
    each(buffer->strides);
    each({buffer->elem_offset});
  };
  switch (stmt->kind) {
    case StmtKind::kStore: {
      const auto& write = stmt->to<StoreStmt>();
      each(write.indices);
      return each({write.value, write.mask});
    }
    case StmtKind::kLet: return visit(stmt->to<LetStmt>().value);
    case StmtKind::kBuffer: return each_of_buffer(stmt->to<BufferStmt>().buffer);
    case StmtKind::kEvaluate: return visit(stmt->to<EvaluateStmt>().value);
    case StmtKind::kAssert: return visit(stmt->to<AssertStmt>().condition);
    case StmtKind::kFor: return each({stmt->to<ForStmt>().min, stmt->to<ForStmt>().extent, stmt->to<ForStmt>().step});
    case StmtKind::kWhile: return visit(stmt->to<WhileStmt>().condition);
    case StmtKind::kIf: return visit(stmt->to<IfStmt>().condition);
    case StmtKind::kAttr: return each({stmt->to<AttrStmt>().value});
    case StmtKind::kJump: return each({stmt->to<JumpStmt>().value});
    case StmtKind::kBlock: {
      const auto& block = stmt->to<BlockStmt>();
      each({block.predicate});
      for (const BlockAxis& axis : block.axes) each({axis.value, axis.domain.min, axis.domain.extent});
      for (const Buffer& buffer : block.allocations) each_of_buffer(buffer);
      for (const SubBuffer& part : block.sub_buffers) {
        for (const IndexRange& range : part.source.ranges) each({range.min, range.extent});
      }
    }
  }
}

void walk_exprs(const Body& body, FunctionRef<void(const PrimExpr&)> visit) {
  walk(body, [&](const Stmt& stmt) { for_each_expr(stmt, [&](const PrimExpr& expr) { walk(expr, visit); }); });
}

bool is_opaque_call(const PrimExpr& expr) {
  return expr->kind == PrimKind::kCall && expr->text != "likely" && expr->text != "assume" && expr->text != "undef";
}

PrimFunc StmtMutator::mutate(const PrimFunc& func) {
  std::vector<PrimParam> params = func->params;
  for (PrimParam& param : params) param.var = define(param.var);
  for (const PrimParam& param : params) {
    if (param.buffer) define_matched_vars(param.buffer);
  }
  for (PrimParam& param : params) {
    if (param.buffer) param.buffer = define(param.buffer, !vars.contains(param.buffer->data));
  }
  return make_prim_func(std::move(params), mutate(func->body), func->attrs, func->result_dtype, func->span);
}

Body StmtMutator::mutate(const Body& body) {
  Body result;
  result.reserve(body.size());
  for (const Stmt& stmt : body) visit(stmt, result);
  return result;
}

PrimExprs StmtMutator::mutate(const PrimExprs& exprs) {
  return mapped(exprs, [&](const PrimExpr& expr) { return mutate(expr); });
}

PrimExpr StmtMutator::mutate(const PrimExpr& expr) {
  if (!expr) return expr;
  if (expr.is_var()) {
    const PrimExpr* value = find_in(vars, expr);
    return value ? *value : expr;
  }
  if (expr->kind == PrimKind::kLet) {
    const PrimExpr value = mutate(expr->operands[1]);
    const PrimVar var = define(expr->operands[0]);
    return let(var, value, mutate(expr->operands[2]));
  }
  PrimExpr result = map_operands(expr, [&](const PrimExpr& operand) { return mutate(operand); });
  if (!expr->buffer || use(expr->buffer) == expr->buffer) return result;
  return edit(*result, [&](PrimExprNode& node) { node.buffer = use(node.buffer); });
}

Region StmtMutator::mutate(const Region& region) {
  return {use(region.buffer),
          mapped(region.ranges, [&](const IndexRange& r) { return IndexRange{mutate(r.min), mutate(r.extent)}; })};
}

PrimVar StmtMutator::define(const PrimVar& var) { return refreshes && var ? vars[var] = fresh_copy(var) : var; }

void StmtMutator::define_matched_vars(const Buffer& buffer) {
  for (const PrimExpr& part : concatenated(concatenated(buffer->shape, buffer->strides), {buffer->elem_offset})) {
    if (part.is_var() && !vars.contains(part)) define(part);
  }
}

Buffer StmtMutator::define(const Buffer& buffer, bool defines_data) {
  BufferNode node = *buffer;
  node.data = defines_data ? define(node.data) : mutate(node.data);
  node.shape = mutate(node.shape);
  node.strides = mutate(node.strides);
  node.elem_offset = mutate(node.elem_offset);
  const bool is_unchanged = node.data == buffer->data && node.shape == buffer->shape &&
                            node.strides == buffer->strides && node.elem_offset == buffer->elem_offset;
  return is_unchanged && !refreshes ? buffer : buffers[buffer] = make(std::move(node));
}

Buffer StmtMutator::use(const Buffer& buffer) const {
  const Buffer* replacement = find_in(buffers, buffer);
  return replacement ? *replacement : buffer;
}

void StmtMutator::mutate_block(BlockStmt& block) {
  block.predicate = mutate(block.predicate);
  for (BlockAxis& axis : block.axes) {
    axis.value = mutate(axis.value);
    axis.domain = {mutate(axis.domain.min), mutate(axis.domain.extent)};
    axis.var = define(axis.var);
  }
  for (Buffer& buffer : block.allocations) buffer = define(buffer, true);
  for (SubBuffer& part : block.sub_buffers) {
    part.source = mutate(part.source);
    define_matched_vars(part.buffer);
    part.buffer = define(part.buffer, true);
  }
  for (Region& region : block.reads) region = mutate(region);
  for (Region& region : block.writes) region = mutate(region);
  if (block.init) block.init = mutate(*block.init);
  block.body = mutate(block.body);
}

Stmt StmtMutator::mutate_parts(const Stmt& stmt) {
  switch (stmt->kind) {
    case StmtKind::kStore:
      return edit(stmt->to<StoreStmt>(), [&](StoreStmt& s) {
        s.value = mutate(s.value);
        s.indices = mutate(s.indices);
        s.mask = mutate(s.mask);
        s.buffer = use(s.buffer);
      });
    case StmtKind::kLet:
      return edit(stmt->to<LetStmt>(), [&](LetStmt& s) {
        s.value = mutate(s.value);
        s.var = define(s.var);
      });
    case StmtKind::kBuffer:
      return edit(stmt->to<BufferStmt>(), [&](BufferStmt& s) { s.buffer = define(s.buffer, s.allocates); });
    case StmtKind::kEvaluate:
      return edit(stmt->to<EvaluateStmt>(), [&](EvaluateStmt& s) { s.value = mutate(s.value); });
    case StmtKind::kAssert:
      return edit(stmt->to<AssertStmt>(), [&](AssertStmt& s) { s.condition = mutate(s.condition); });
    case StmtKind::kJump: return edit(stmt->to<JumpStmt>(), [&](JumpStmt& s) { s.value = mutate(s.value); });
    case StmtKind::kFor:
      return edit(stmt->to<ForStmt>(), [&](ForStmt& s) {
        s.min = mutate(s.min);
        s.extent = mutate(s.extent);
        s.step = mutate(s.step);
        s.var = define(s.var);
        s.body = mutate(s.body);
      });
    case StmtKind::kWhile:
      return edit(stmt->to<WhileStmt>(), [&](WhileStmt& s) {
        s.condition = mutate(s.condition);
        s.body = mutate(s.body);
      });
    case StmtKind::kIf:
      return edit(stmt->to<IfStmt>(), [&](IfStmt& s) {
        s.condition = mutate(s.condition);
        s.then_body = mutate(s.then_body);
        s.else_body = mutate(s.else_body);
      });
    case StmtKind::kAttr:
      return edit(stmt->to<AttrStmt>(), [&](AttrStmt& s) {
        if (const auto* subject = s.node.as<PrimExpr>()) s.node = mutate(*subject);
        s.value = mutate(s.value);
        s.thread_var = define(s.thread_var);
        s.body = mutate(s.body);
      });
    case StmtKind::kBlock: return edit(stmt->to<BlockStmt>(), [&](BlockStmt& s) { mutate_block(s); });
  }
  RELAXC_UNREACHABLE();
}

Body instantiate(const Body& body, Substitution vars, std::unordered_map<Buffer, Buffer> buffers) {
  StmtMutator mutator;
  mutator.vars = std::move(vars);
  mutator.buffers = std::move(buffers);
  mutator.refreshes = true;
  return mutator.mutate(body);
}

}  // namespace relaxc
