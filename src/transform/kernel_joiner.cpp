#include "transform/kernel_joiner.h"

#include "arith/build.h"
#include "ir/lattice.h"
#include "ir/stmt_traverse.h"
#include "ops/common.h"
#include "transform/kernel_binding.h"

namespace relaxc {
namespace {

/// A longer name is a path through a model, which says little about a kernel that all its layers share.
constexpr size_t kLongestName = 24;

}  // namespace

bool KernelJoiner::define(const Expr& tensor) {
  const auto* var = tensor->as<VarNode>();
  const std::string name = !var ? "weight" : (var->name.size() > kLongestName ? "tensor" : var->name);
  for (const Type& part : flatten_once(tensor->type)) {
    const auto* type = part->as<TensorType>();
    if (!type || !type->shape || type->dtype.is_void()) return false;
    buffers_[tensor].push_back(make_buffer(name, type->dtype, *type->shape));
  }
  return true;
}

KernelJoiner::Buffers KernelJoiner::buffers_of(const Expr& expr) {
  if (const auto* item = expr->as<TupleItemNode>()) {
    const Buffers fields = buffers_of(item->tuple);
    return fields.empty() ? fields : Buffers{fields[item->index]};
  }
  if (expr->is<ConstantNode>() && !buffers_.contains(expr)) define(constants.emplace_back(expr));
  const auto* tuple = expr->as<TupleNode>();
  if (!tuple) return buffers_[expr];
  Buffers result;
  for (const Expr& field : tuple->fields) {
    if (!field->type->is<TensorType>() || buffers_of(field).empty()) return {};
    append(result, buffers_of(field));
  }
  return result;
}

bool KernelJoiner::add(const SeqNode& sequence) {
  return std::ranges::all_of(sequence.blocks, [&](const BindingBlock& block) {
    return std::ranges::all_of(block.bindings, [&](const Binding& binding) { return add(binding); });
  });
}

bool KernelJoiner::add_reshape(const Var& result, const Expr& source) {
  const Buffers from = buffers_of(source);
  if (from.empty() || !define(result)) return false;
  const Buffer& to = allocations.emplace_back(buffers_[result][0]);
  body.push_back(copy_nest(from[0], to));
  return Analyzer().can_prove_equal(product(from[0]->shape), product(to->shape));
}

bool KernelJoiner::add(const Binding& binding) {
  if (binding.cast && !is_base_of(binding.cast, binding.value->type)) return false;
  if (const CallNode* view = as_op_call(binding.value, "reshape")) return add_reshape(binding.var, view->args[0]);
  const std::optional<BoundKernel> kernel = bind_kernel(module_, binding.value);
  if (!kernel) {
    const Buffers same = buffers_of(binding.value);
    return !(buffers_[binding.var] = same).empty();
  }
  bool returns = false;
  walk(kernel->func->body, [&](const Stmt& stmt) { returns |= stmt->is<JumpStmt>(); });
  if (returns || binding.cast || !define(binding.var)) return false;
  append(allocations, buffers_[binding.var]);

  Substitution vars = kernel->symbols;
  std::unordered_map<Buffer, Buffer> buffers;
  const Exprs& inputs = kernel->call.inputs;
  for (size_t i = 0; i < kernel->func->params.size(); ++i) {
    const Buffer& own = kernel->func->params[i].buffer;
    if (!own) continue;
    const Buffers given = i < inputs.size() ? buffers_of(inputs[i]) : Buffers{buffers_[binding.var][i - inputs.size()]};
    if (given.empty()) return false;
    buffers[own] = given[0];
    vars[own->data] = given[0]->data;
  }
  const Body own = instantiate(kernel->func->body, std::move(vars), std::move(buffers));
  const BlockStmt* root = root_block(*kernel->func) ? own[0]->as<BlockStmt>() : nullptr;
  const bool unwraps = root && root->sub_buffers.empty() && !root->predicate && !root->init;
  if (unwraps) append(allocations, root->allocations);
  append(body, unwraps ? root->body : own);
  is_in_bounds_ &= kernel->func->attrs.flag(attr::kInBounds);
  return true;
}

Kernel KernelJoiner::kernel(const Buffers& inputs, const Buffers& outputs, const Body& statements) const {
  Kernel kernel = make_kernel(inputs, outputs, statements);
  if (!is_in_bounds_) kernel.func = edit(*kernel.func, [](PrimFuncNode& func) { func.attrs.erase(attr::kInBounds); });
  return kernel;
}

Stmt copy_nest(const Buffer& from, const Buffer& to, const PrimExprs& leading) {
  const PrimExprs shape = subrange(to->shape, leading.size());
  const PrimExprs at = mapped(shape, [](const PrimExpr&) { return prim_var("i"); });
  const PrimExprs source = same_trees(shape, from->shape) ? at : unflatten(flatten(at, shape), from->shape);
  if (product(shape).is_int(0)) return evaluate(0);
  Stmt nest = store(to, concatenated(leading, at), load(from, source));
  for (size_t axis = shape.size(); axis-- > 0;) nest = loop(at[axis], shape[axis], {nest});
  return nest;
}

}  // namespace relaxc
