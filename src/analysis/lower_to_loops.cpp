#include "analysis/lower_to_loops.h"

#include "analysis/data_arithmetic.h"
#include "arith/analyzer.h"
#include "arith/build.h"
#include "ir/module.h"
#include "ir/stmt_traverse.h"
#include "support/codes.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// Whether the value of `expr` can change from one moment to the next.
bool reads_memory(const PrimExpr& expr) {
  return any_node(expr, [](const PrimExpr& e) { return e->kind == PrimKind::kLoad || is_opaque_call(e); });
}

PrimExpr wide(const PrimExpr& e) { return cast(kInt64.with_lanes(e->dtype.lanes), e); }

PrimExprs strides_of(const Buffer& buffer) {
  if (!buffer->strides.empty()) return buffer->strides;
  PrimExprs strides(buffer->shape.size(), 1);
  for (size_t i = strides.size(); i-- > 1;) strides[i - 1] = strides[i] * wide(buffer->shape[i]);
  return strides;
}

class BlockRemover : public StmtMutator {
 public:
  explicit BlockRemover(bool is_trusted) : is_trusted_(is_trusted) {}

 private:
  void visit(const Stmt& stmt, Body& out) override {
    const auto* block = stmt->as<BlockStmt>();
    if (!block) return StmtMutator::visit(stmt, out);
    const PrimExpr predicate = mutate(block->predicate);
    Body body;
    PrimExpr is_first = prim_bool(true);
    for (const BlockAxis& axis : block->axes) {
      bind(axis.var, mutate(axis.value), body);
      if (axis.kind == AxisKind::kReduce)
        is_first = logical_and(is_first, eq(mutate(axis.var), mutate(axis.domain.min)));
    }
    for (const Buffer& buffer : block->allocations) body.push_back(allocate(define(buffer, true)));
    for (const SubBuffer& part : block->sub_buffers) alias(part, body);
    if (block->init) body.push_back(if_stmt(is_first, mutate(*block->init)));
    append(body, mutate(block->body));
    append(out, predicate ? Body{if_stmt(predicate, std::move(body))} : body);
  }

  void bind(const PrimVar& var, const PrimExpr& value, Body& out) {
    if (reads_memory(value)) return out.push_back(let_stmt(var, cast(var->dtype, value)));
    vars[var] = cast(var->dtype, value);
  }

  void alias(const SubBuffer& part, Body& out) {
    const Region source = mutate(part.source);
    const size_t dropped = source.ranges.size() - part.buffer->shape.size();
    const PrimExprs strides = strides_of(source.buffer);
    PrimExprs starts;
    for (size_t i = 0; i < source.ranges.size(); ++i) {
      const auto& [min, extent] = source.ranges[i];
      const PrimExpr fits = logical_and(min >= 0, min + extent <= source.buffer->shape[i]);
      starts.push_back(is_trusted_ ? min
                                   : checked(fits, min, codes::kIndexOutOfRange,
                                             strf("the region of `{}` from {{}} with extent {{}} is out of range",
                                                  source.buffer->name),
                                             {min, extent}));
    }
    BufferNode view = *part.buffer;
    view.data = source.buffer->data;
    view.elem_offset = prim_var(view.name + "_offset");
    out.push_back(let_stmt(view.elem_offset, flat_offset(source.buffer, starts)));
    view.strides.assign(strides.begin() + static_cast<ptrdiff_t>(dropped), strides.end());
    const auto match = [&](const PrimExpr& declared, const PrimExpr& actual) {
      if (declared.is_var() && !vars.contains(declared) && declared != actual) bind(declared, actual, out);
    };
    for (size_t i = 0; i < view.shape.size(); ++i) {
      view.shape[i] = source.ranges[dropped + i].extent;
      match(part.buffer->shape[i], view.shape[i]);
      if (!part.buffer->strides.empty()) match(part.buffer->strides[i], view.strides[i]);
    }
    match(part.buffer->elem_offset, view.elem_offset);
    vars[part.buffer->data] = view.data;
    out.push_back(declare_alias(buffers[part.buffer] = make(std::move(view))));
  }

  bool is_trusted_;
};

class BoundsChecker : public StmtMutator {
 public:
  explicit BoundsChecker(const PrimFuncNode& func) {
    for (const PrimParam& param : func.params) {
      if (!param.buffer) continue;
      analyzer_.assume_extents(param.buffer->shape);
      sizes_[param.buffer->data] = bytes_of(param.buffer);
    }
  }

  using StmtMutator::mutate;

  PrimExpr mutate(const PrimExpr& expr) override {
    if (!expr) return expr;
    const PrimExprs& operands = expr->operands;
    switch (expr->kind) {
      case PrimKind::kPrefetch: return expr;
      case PrimKind::kLoad: {
        const PrimExpr mask = mutate(expr->mask());
        return load(expr->buffer, guard(expr->buffer, expr->indices(), mask), mask);
      }
      case PrimKind::kIfThenElse:
        return rebuild(
            expr, {mutate(operands[0]), under(operands[0], operands[1]), under(logical_not(operands[0]), operands[2])});
      case PrimKind::kAnd: return exact_op(expr->kind, {mutate(operands[0]), under(operands[0], operands[1])});
      default: return StmtMutator::mutate(expr);
    }
  }

 private:
  /// From the start of the buffer's memory to the end of its last element.
  static PrimExpr bytes_of(const Buffer& buffer) {
    const PrimExpr last = flat_offset(buffer, mapped(buffer->shape, [](const PrimExpr& extent) { return extent - 1; }));
    return (last + 1) * buffer->dtype.size();
  }

  static PrimExpr usable(const PrimExpr& condition) {
    return condition->dtype.is_vector() || reads_memory(condition) ? prim_bool(true) : condition;
  }

  template <class Code>
  Code under(const PrimExpr& condition, const Code& code) {
    const Analyzer::Assumption assumption(analyzer_, usable(condition));
    return mutate(code);
  }

  bool is_provably_within(const PrimExpr& index, const PrimExpr& extent) {
    if (index->kind == PrimKind::kBroadcast) return is_provably_within(index->operands[0], extent);
    if (index->kind == PrimKind::kRamp) {
      const PrimExpr& first = index->operands[0];
      return is_provably_within(first, extent) &&
             is_provably_within(first + index->operands[1] * (index->dtype.lanes - 1), extent);
    }
    return !index->dtype.is_vector() && analyzer_.can_prove(logical_and(wide(index) >= 0, wide(index) < wide(extent)));
  }

  PrimExprs guard(const Buffer& buffer, const PrimExprs& given, const PrimExpr& mask) {
    PrimExprs indices = mutate(given);
    for (size_t i = 0; i < indices.size(); ++i) {
      if (is_provably_within(indices[i], buffer->shape[i])) continue;
      const PrimExpr index = wide(indices[i]);
      const PrimExpr extent = wide(buffer->shape[i]);
      const PrimExpr fits = logical_and(index >= 0, index < extent);
      indices[i] =
          checked(mask ? logical_or(fits, logical_not(mask)) : fits, index, codes::kIndexOutOfRange,
                  strf("index {{}} is out of range for axis {} of `{}`, which has extent {{}}", i, buffer->name),
                  {index, extent});
    }
    return indices;
  }

  void check_alias(const Buffer& buffer, Body& out) {
    const PrimExpr* available = find_in(sizes_, buffer->data);
    if (!available) throw Error(codes::kUnsupported, buffer->span, "`{}` views memory of unknown size", buffer->name);
    PrimExpr fits =
        logical_and(bytes_of(buffer) <= *available, flat_offset(buffer, PrimExprs(buffer->shape.size(), 0)) >= 0);
    for (const PrimExpr& stride : buffer->strides) fits = logical_and(fits, stride >= 0);
    for (const PrimExpr& extent : buffer->shape) fits = logical_or(fits, extent <= 0);
    if (analyzer_.can_prove(fits)) return;
    out.push_back(evaluate(checked(fits, 0, codes::kIndexOutOfRange,
                                   strf("`{}` reaches {{}} bytes into memory that has {{}}", buffer->name),
                                   {bytes_of(buffer), *available})));
  }

  void visit(const Stmt& stmt, Body& out) override {
    if (const auto* write = stmt->as<StoreStmt>()) {
      const PrimExpr mask = mutate(write->mask);
      return out.push_back(
          store(write->buffer, guard(write->buffer, write->indices, mask), mutate(write->value), mask));
    }
    if (const auto* branch = stmt->as<IfStmt>()) {
      return out.push_back(if_stmt(mutate(branch->condition), under(branch->condition, branch->then_body),
                                   under(logical_not(branch->condition), branch->else_body)));
    }
    if (const auto* definition = stmt->as<BufferStmt>()) {
      if (definition->allocates) {
        sizes_[definition->buffer->data] = bytes_of(definition->buffer);
      } else {
        check_alias(definition->buffer, out);
      }
    }
    if (const auto* nest = stmt->as<ForStmt>(); nest && !reads_memory(nest->min + nest->extent)) {
      analyzer_.bind_range(nest->var, nest->min, nest->extent);
    }
    if (const auto* binding = stmt->as<LetStmt>(); binding && !reads_memory(binding->value)) {
      analyzer_.bind(binding->var, binding->value);
    }
    StmtMutator::visit(stmt, out);
  }

  Analyzer analyzer_;
  /// In bytes, by the variable that holds the memory.
  Substitution sizes_;
};

}  // namespace

PrimFunc lower_to_loops(const PrimFunc& func) {
  const bool is_trusted = func->attrs.flag(attr::kInBounds);
  const Body body = with_wrapping_data(BlockRemover(is_trusted).mutate(func->body), is_trusted);
  if (is_trusted) return with_body(func, body);
  return with_attr(with_body(func, BoundsChecker(*func).mutate(body)), attr::kInBounds, true)->as<PrimFuncNode>();
}

}  // namespace relaxc
