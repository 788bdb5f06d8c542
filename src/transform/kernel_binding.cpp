#include "transform/kernel_binding.h"

#include "arith/analyzer.h"
#include "arith/build.h"
#include "support/containers.h"

namespace relaxc {

std::optional<BoundKernel> bind_kernel(const Module& module, const Expr& value) {
  std::optional<KernelCall> call = as_op_call(value, "call_tir") ? as_kernel_call(value) : std::nullopt;
  const PrimFuncNode* func = call ? module.resolve<PrimFuncNode>(call->callee) : nullptr;
  if (!call || !func || contains(call->outputs, Type())) return std::nullopt;
  Types given = mapped(call->inputs, [](const Expr& input) { return input->type; });
  append(given, call->outputs);
  if (call->trailing_scalars) {
    for (const PrimExpr& scalar : extents_of(call->trailing_scalars->type).value_or(PrimExprs()))
      given.push_back(prim_type(scalar));
  }
  if (given.size() != func->params.size()) return std::nullopt;

  std::vector<std::pair<PrimExpr, PrimExpr>> equalities;
  for (size_t i = 0; i < given.size(); ++i) {
    const auto& [var, buffer] = func->params[i];
    const auto* prim = given[i]->as<PrimType>();
    const auto* tensor = given[i]->as<TensorType>();
    if (!buffer && prim && prim->value) {
      equalities.emplace_back(var, prim->value);
      continue;
    }
    const bool is_dense = buffer && buffer->strides.empty() && !buffer->elem_offset;
    if (!is_dense || !tensor || !tensor->shape || tensor->dtype != buffer->dtype ||
        tensor->shape->size() != buffer->shape.size()) {
      return std::nullopt;
    }
    for (size_t axis = 0; axis < buffer->shape.size(); ++axis)
      equalities.emplace_back(buffer->shape[axis], (*tensor->shape)[axis]);
  }
  Substitution symbols;
  for (const auto& [own, theirs] : equalities) {
    if (!own.is_var()) continue;
    if (own->dtype != theirs->dtype && theirs->kind != PrimKind::kConst) return std::nullopt;
    symbols.try_emplace(own, cast(own->dtype, theirs));
  }
  Analyzer analyzer;
  for (const auto& [own, theirs] : equalities) {
    if (!analyzer.can_prove_equal(substitute(own, symbols), theirs)) return std::nullopt;
  }
  return BoundKernel{std::move(*call), func, std::move(symbols)};
}

}  // namespace relaxc
