#include "analysis/patterns.h"

#include <algorithm>

#include "arith/analyzer.h"
#include "arith/build.h"
#include "ir/stmt_traverse.h"
#include "support/containers.h"

namespace relaxc {
namespace {

using enum OpPattern;

bool is_in_order_subset(const PrimExpr& load, const PrimExprs& stored) {
  auto next = stored.begin();
  const PrimExprs indices = load->indices();
  for (size_t i = 0; i < indices.size(); ++i) {
    if (indices[i].is_int(0) && load->buffer->shape[i].is_int(1)) continue;
    // Broadcasting an extent that is only perhaps 1 multiplies the index by 0 or 1.
    const bool is_scaled = indices[i]->kind == PrimKind::kMul && indices[i]->operands[1]->kind == PrimKind::kSelect;
    next = std::find(next, stored.end(), is_scaled ? indices[i]->operands[0] : indices[i]);
    if (next == stored.end()) return false;
    ++next;
  }
  return true;
}

bool uses_any(const PrimExpr& expr, const PrimExprs& vars) {
  return any_node(expr, [&](const PrimExpr& node) { return contains(vars, node); });
}

PrimExpr without_casts(const PrimExpr& e) { return e->kind == PrimKind::kCast ? without_casts(e->operands[0]) : e; }

/// Whether the store accumulates a product of two loads, each of which serves several outputs.
bool is_contraction(const StoreStmt& write) {
  if (write.value->kind != PrimKind::kAdd) return false;
  const PrimExpr term = without_casts(write.value->operands[1]);
  return term->kind == PrimKind::kMul && std::ranges::all_of(term->operands, [&](const PrimExpr& factor) {
           const auto ignores = [&](const PrimExpr& index) { return index.is_var() && !uses_var(factor, index); };
           return without_casts(factor)->kind == PrimKind::kLoad && std::ranges::any_of(write.indices, ignores);
         });
}

OpPattern pattern_of(const BlockStmt& block) {
  const StoreStmt* write = nullptr;
  bool is_regular = true;
  walk(block.body, [&](const Stmt& stmt) {
    const auto* next = stmt->as<StoreStmt>();
    is_regular &= !stmt->is<ForStmt>() && !stmt->is<WhileStmt>() &&
                  !(next && write && !same_trees(next->indices, write->indices));
    if (next) write = next;
  });
  if (!write || !is_regular) return kOpaque;
  PrimExprs loads;
  walk_exprs(block.body, [&](const PrimExpr& node) {
    if (node->kind == PrimKind::kLoad) loads.push_back(node);
  });
  PrimExprs reduced;
  PrimExprs unstored;
  for (const BlockAxis& axis : block.axes) {
    if (axis.kind == AxisKind::kReduce) reduced.push_back(axis.var);
    if (!contains(write->indices, axis.var)) unstored.push_back(axis.var);
  }
  if (!reduced.empty()) {
    const bool slides = std::ranges::any_of(loads, [&](const PrimExpr& load) {
      return std::ranges::any_of(load->indices(),
                                 [&](const PrimExpr& i) { return !i.is_var() && uses_any(i, reduced); });
    });
    return slides || is_contraction(*write) ? kOutEWiseFusable : kCommReduce;
  }

  const bool stores_plainly =
      std::ranges::all_of(write->indices, [](const PrimExpr& i) { return i.is_var() || i.is_int(0); });
  const auto pattern_of_load = [&](const PrimExpr& load) {
    if (same_trees(load->indices(), write->indices)) return kElemWise;
    if (is_in_order_subset(load, write->indices)) return kBroadcast;
    return stores_plainly && !uses_any(load, unstored) ? kInjective : kOpaque;
  };
  const std::vector<OpPattern> patterns = mapped(loads, pattern_of_load);
  const OpPattern highest = patterns.empty() ? kElemWise : std::ranges::max(patterns);
  return highest == kBroadcast && contains(patterns, kElemWise) ? kElemWise : highest;
}

}  // namespace

OpPattern infer_op_pattern(const PrimFuncNode& func) {
  const BlockStmt* root = root_block(func);
  OpPattern highest = kElemWise;
  OpPattern last = kOpaque;
  size_t stores_in_blocks = 0;
  size_t stores = 0;
  const auto count_stores = [](const Body& body, size_t& count) {
    walk(body, [&](const Stmt& stmt) { count += stmt->is<StoreStmt>() ? 1 : 0; });
  };
  walk(func.body, [&](const Stmt& stmt) {
    const auto* block = stmt->as<BlockStmt>();
    if (!block || block == root) return;
    last = pattern_of(*block);
    highest = std::max(highest, last);
    count_stores({stmt}, stores_in_blocks);
  });
  count_stores(func.body, stores);
  if (stores == 0 || stores != stores_in_blocks) return kOpaque;
  return highest == kCommReduce && last <= kInjective ? kOutEWiseFusable : highest;
}

KernelRole role_of(const PrimFuncNode& func) {
  std::vector<const StoreStmt*> writes;
  walk(func.body, [&](const Stmt& stmt) {
    if (const auto* write = stmt->as<StoreStmt>()) writes.push_back(write);
  });
  const OpPattern pattern = infer_op_pattern(func);
  if (pattern == kOutEWiseFusable) {
    const auto sums = std::ranges::find_if(writes, [](const StoreStmt* write) { return is_contraction(*write); });
    const auto slides = [](const StoreStmt* write) {
      return any_node(write->value, [](const PrimExpr& e) {
        return e->buffer &&
               std::ranges::any_of(e->operands, [](const PrimExpr& i) { return i->kind == PrimKind::kAdd; });
      });
    };
    if (writes.empty() || std::ranges::any_of(writes, slides)) return KernelRole::kOther;
    if (sums == writes.end()) return KernelRole::kRowwise;
    const PrimExprs& factors = without_casts((*sums)->value->operands[1])->operands;
    const auto is_operand = [&](size_t i) {
      return func.params.size() > i && without_casts(factors[i])->buffer == func.params[i].buffer;
    };
    if (*sums != writes.back() || !is_operand(0) || !is_operand(1)) return KernelRole::kOther;
    const auto is_batch = [&](const PrimExpr& i) {
      return i.is_var() && uses_var(factors[0], i) && uses_var(factors[1], i);
    };
    return std::ranges::any_of((*sums)->indices, is_batch) ? KernelRole::kBatchedProduct : KernelRole::kProduct;
  }
  if (pattern > kInjective || writes.size() != 1 || writes[0]->indices.empty()) return KernelRole::kOther;
  const PrimExpr& value = writes[0]->value;
  const auto is_costly = [&](const PrimExpr& e) {
    return e != value && (e->buffer || e->kind == PrimKind::kCheck || is_division(e->kind));
  };
  if (value->kind != PrimKind::kLoad || value->operands.empty() || any_node(value, is_costly))
    return KernelRole::kOther;
  const PrimExpr& last = writes[0]->indices.back();
  const auto step =
      last.is_var() ? Analyzer().as_linear(flat_offset(value->buffer, value->indices()), last) : std::nullopt;
  return step && step->stride.is_int(1) ? KernelRole::kView : KernelRole::kTransposition;
}

bool has_reshape_pattern(const PrimFuncNode& func) {
  std::vector<Buffer> buffers;
  Analyzer analyzer;
  for (const PrimParam& param : func.params) {
    if (!param.buffer) continue;
    buffers.push_back(param.buffer);
    analyzer.assume_extents(param.buffer->shape);
  }
  const BlockStmt* root = root_block(func);
  Body body = root ? root->body : func.body;
  // A check that the sizes agree is made by a view too.
  std::erase_if(body, [](const Stmt& stmt) {
    const PrimExpr value = stmt->is<EvaluateStmt>() ? stmt->to<EvaluateStmt>().value : PrimExpr();
    return value && value->kind == PrimKind::kCheck && value->operands[0]->kind == PrimKind::kEq;
  });
  PrimExprs extents;
  while (body.size() == 1 && body[0]->is<ForStmt>()) {
    const Stmt outer = body[0];
    const auto& nest = outer->to<ForStmt>();
    if (nest.step) return false;
    analyzer.bind_range(nest.var, nest.min, nest.extent);
    extents.push_back(cast(kInt64, nest.extent));
    body = nest.body;
  }
  const BlockStmt* block = body.size() == 1 ? body[0]->as<BlockStmt>() : nullptr;
  if (buffers.size() < 2 || !block || block->predicate || block->body.size() != 1) return false;
  const auto* write = block->body[0]->as<StoreStmt>();
  if (!write || write->buffer != buffers.back() || write->value->buffer != buffers.front()) return false;
  Substitution values;
  for (const BlockAxis& axis : block->axes) {
    if (axis.kind != AxisKind::kSpatial) return false;
    values[axis.var] = cast(axis.var->dtype, axis.value);
  }
  const PrimExpr source = flat_offset(buffers.front(), substitute(write->value->indices(), values));
  const PrimExpr target = flat_offset(buffers.back(), substitute(write->indices, values));
  // Scripts wrap the source's outermost index too, which changes nothing when the sizes agree.
  const PrimExpr wrapped = floormod(target, product(as_extents(buffers.front()->shape)));
  return analyzer.can_prove_equal(product(extents), product(as_extents(buffers.back()->shape))) &&
         (analyzer.can_prove_equal(source, target) || analyzer.can_prove_equal(source, wrapped));
}

}  // namespace relaxc
