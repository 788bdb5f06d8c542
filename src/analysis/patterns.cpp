#include "analysis/patterns.h"

#include <algorithm>

#include "analysis/lower_to_loops.h"
#include "analysis/stages/find_stages.h"
#include "analysis/stages/private_scalars.h"
#include "arith/analyzer.h"
#include "arith/build.h"
#include "ir/module.h"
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
    PrimExprs factors = indices[i]->kind == PrimKind::kMul ? indices[i]->operands : PrimExprs{indices[i]};
    std::erase_if(factors, [](const PrimExpr& factor) { return factor->kind == PrimKind::kSelect; });
    if (factors.size() != 1) return false;
    next = std::find(next, stored.end(), factors[0]);
    if (next == stored.end()) return false;
    ++next;
  }
  return true;
}

OpPattern pattern_of(const Stage& stage) {
  if (stage.reduction) return slides(stage) || as_contraction(stage) ? kOutEWiseFusable : kCommReduce;
  const std::vector<OpPattern> patterns = mapped(loads_of(stage), [&](const PrimExpr& load) {
    if (same_trees(load->indices(), stage.indices)) return kElemWise;
    return is_in_order_subset(load, stage.indices) ? kBroadcast : kInjective;
  });
  const OpPattern highest = patterns.empty() ? kElemWise : std::ranges::max(patterns);
  return highest == kBroadcast && contains(patterns, kElemWise) ? kElemWise : highest;
}

/// Whether the indices of `read` are the digits of the position that `write` stores to, each written in one of the two
/// usual ways. It is proved in the dtype of the indices, which casts would hide.
bool reads_digits(Analyzer& analyzer, const PrimExpr& read, const StoreStmt& write, const Substitution& values) {
  const PrimExprs indices = substitute(read->indices(), values);
  if (indices.empty()) return false;
  const auto alike = [&](const PrimExpr& expr) { return cast(indices[0]->dtype, expr); };
  PrimExpr position = alike(0);
  for (size_t axis = 0; axis < write.indices.size(); ++axis)
    position = position * alike(write.buffer->shape[axis]) + alike(substitute(write.indices[axis], values));
  PrimExpr stride = alike(1);
  for (size_t axis = indices.size(); axis-- > 0;) {
    const PrimExpr extent = alike(read->buffer->shape[axis]);
    if (!analyzer.can_prove_equal(alike(indices[axis]), floordiv(floormod(position, stride * extent), stride)) &&
        !analyzer.can_prove_equal(alike(indices[axis]), floormod(floordiv(position, stride), extent))) {
      return false;
    }
    stride = stride * extent;
  }
  return read->buffer->strides.empty() && write.buffer->strides.empty();
}

}  // namespace

std::optional<Stages> stages_as_written(const PrimFuncNode& func) {
  const PrimFunc loops = lower_to_loops(with_attr(PrimFunc(&func), attr::kInBounds, true)->as<PrimFuncNode>());
  return find_stages(*loops, with_private_scalars(loops->body), Marks::kIgnored);
}

bool is_stencil(const Stages& stages) {
  return std::ranges::any_of(stages.intermediates, [&](const Buffer& buffer) {
    return std::ranges::any_of(stages.stages, [&](const Stage& stage) {
      const PrimExprs loads = loads_of(stage, buffer);
      return std::ranges::any_of(loads, [&](const PrimExpr& load) { return !same_tree(load, loads[0]); });
    });
  });
}

OpPattern pattern_of(const Stages& stages) {
  if (stages.stages.empty()) return kOpaque;
  if (is_stencil(stages)) return kOutEWiseFusable;
  const std::vector<OpPattern> patterns = mapped(stages.stages, [](const Stage& stage) { return pattern_of(stage); });
  const OpPattern highest = std::ranges::max(patterns);
  return highest == kCommReduce && patterns.back() <= kInjective ? kOutEWiseFusable : highest;
}

OpPattern infer_op_pattern(const PrimFuncNode& func) {
  const std::optional<Stages> stages = stages_as_written(func);
  return stages ? pattern_of(*stages) : kOpaque;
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
         (analyzer.can_prove_equal(source, target) || analyzer.can_prove_equal(source, wrapped) ||
          reads_digits(analyzer, write->value, *write, values));
}

}  // namespace relaxc
