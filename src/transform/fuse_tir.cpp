#include "analysis/uses.h"
#include "arith/build.h"
#include "ir/lattice.h"
#include "ir/mutator.h"
#include "ir/stmt_traverse.h"
#include "ir/traverse.h"
#include "ops/registry.h"
#include "support/containers.h"
#include "transform/cleanup.h"
#include "transform/kernel_binding.h"
#include "transform/passes.h"

namespace relaxc {
namespace {

using Buffers = std::vector<Buffer>;

/// A longer name is a path through a model, which says little about a kernel that all its layers share.
constexpr size_t kLongestName = 24;

/// Joins the bodies of the kernels that a function calls. Tensors between them become buffers of the new kernel.
class KernelJoiner {
 public:
  explicit KernelJoiner(const Module& module) : module_(module) {}

  /// Its inputs are the tensors among the function's parameters, with tuples flattened. Missing if the function does
  /// anything but call kernels and pick their results.
  std::optional<Kernel> join(const FunctionNode& function) {
    Buffers inputs;
    for (const Var& param : function.params) {
      if (param->type->is<ShapeType>() || param->type->is<PrimType>()) continue;
      if (!define(param)) return std::nullopt;
      append(inputs, buffers_[param]);
    }
    for (const BindingBlock& block : function.sequence().blocks) {
      for (const Binding& binding : block.bindings) {
        if (binding.cast || !add(binding)) return std::nullopt;
      }
    }
    const Buffers outputs = buffers_of(function.sequence().result);
    if (outputs.empty() || outputs.size() != flatten_once(function.result_type).size()) return std::nullopt;
    for (const Buffer& output : outputs) {
      if (std::erase(allocations_, output) != 1) return std::nullopt;
    }
    Kernel kernel = make_kernel(inputs, outputs, rooted(allocations_, body_));
    if (!is_in_bounds_) kernel.func = edit(*kernel.func, [](PrimFuncNode& func) { func.attrs.erase(attr::kInBounds); });
    return kernel;
  }

 private:
  bool define(const Var& var) {
    for (const Type& part : flatten_once(var->type)) {
      const auto* tensor = part->as<TensorType>();
      if (!tensor || !tensor->shape || tensor->dtype.is_void()) return false;
      buffers_[var].push_back(
          make_buffer(var->name.size() > kLongestName ? "tensor" : var->name, tensor->dtype, *tensor->shape));
    }
    return true;
  }

  /// Empty if `expr` is not made of tensors that this kernel has.
  Buffers buffers_of(const Expr& expr) {
    if (const auto* item = expr->as<TupleItemNode>()) {
      const Buffers fields = buffers_of(item->tuple);
      return fields.empty() ? fields : Buffers{fields[item->index]};
    }
    const auto* tuple = expr->as<TupleNode>();
    if (!tuple) return buffers_[expr];
    Buffers result;
    for (const Expr& field : tuple->fields) {
      if (!field->type->is<TensorType>() || buffers_of(field).empty()) return {};
      append(result, buffers_of(field));
    }
    return result;
  }

  bool add(const Binding& binding) {
    const std::optional<BoundKernel> kernel = bind_kernel(module_, binding.value);
    if (!kernel) return !(buffers_[binding.var] = buffers_of(binding.value)).empty();
    bool returns = false;
    walk(kernel->func->body, [&](const Stmt& stmt) { returns |= stmt->is<JumpStmt>(); });
    if (returns || !define(binding.var)) return false;
    append(allocations_, buffers_[binding.var]);

    Substitution vars = kernel->symbols;
    std::unordered_map<Buffer, Buffer> buffers;
    const Exprs& inputs = kernel->call.inputs;
    for (size_t i = 0; i < kernel->func->params.size(); ++i) {
      const Buffer& own = kernel->func->params[i].buffer;
      if (!own) continue;
      const Buffers given =
          i < inputs.size() ? buffers_of(inputs[i]) : Buffers{buffers_[binding.var][i - inputs.size()]};
      if (given.empty()) return false;
      buffers[own] = given[0];
      vars[own->data] = given[0]->data;
    }
    const Body body = instantiate(kernel->func->body, std::move(vars), std::move(buffers));
    const BlockStmt* root = root_block(*kernel->func) ? body[0]->as<BlockStmt>() : nullptr;
    const bool unwraps = root && root->sub_buffers.empty() && !root->predicate && !root->init;
    if (unwraps) append(allocations_, root->allocations);
    append(body_, unwraps ? root->body : body);
    is_in_bounds_ &= kernel->func->attrs.flag(attr::kInBounds);
    return true;
  }

  const Module& module_;
  std::unordered_map<Expr, Buffers> buffers_;
  Buffers allocations_;
  Body body_;
  bool is_in_bounds_ = true;
};

}  // namespace

Module fuse_tir(const Module& module) {
  std::map<std::string, Kernel> kernels;
  std::vector<std::string> absorbed;
  Module rest = module;
  for (const auto& [name, function] : module.functions) {
    if (!function->is<FunctionNode>() || !attrs_of(function).flag(attr::kPrimitive) || is_public(function)) continue;
    if (std::optional<Kernel> kernel = KernelJoiner(module).join(function->to<FunctionNode>())) kernels[name] = *kernel;
  }
  // A kernel takes over its function's name, so every reference to the function has to be a call that can be rewritten.
  const auto lower = [&](const Expr& value) -> Expr {
    const auto* call = value->as<CallNode>();
    const auto* callee = call ? module.resolve<FunctionNode>(call->callee) : nullptr;
    const Kernel* kernel = callee ? find_in(kernels, call->callee->to<GlobalNode>().name) : nullptr;
    if (!kernel ||
        !std::ranges::all_of(flatten_once(call->type), [](const Type& t) { return extents_of(t).has_value(); }))
      return {};
    Substitution symbols;
    Exprs inputs;
    for (size_t i = 0; i < call->args.size(); ++i) {
      const Type& expected = callee->params[i]->type;
      match_symbols(expected, call->args[i]->type, symbols);
      if (expected->is<TensorType>()) inputs.push_back(call->args[i]);
      for (int64_t field = 0; expected->is<TupleType>() && field < std::ssize(flatten_once(expected)); ++field) {
        inputs.push_back(make_tuple_item(call->args[i], field));
      }
    }
    for (const PrimVar& scalar : kernel->scalars) {
      if (!symbols.contains(scalar)) return {};
      inputs.push_back(make_prim_value(symbols.at(scalar)));
    }
    const Expr global = make_global(call->callee->to<GlobalNode>().name, kernel->func->type);
    return with_span(call_op("call_tir", {global, make_tuple(std::move(inputs))}, {}, {call->type}), call->span);
  };
  for (const auto& [name, function] : module.functions) {
    std::unordered_set<Expr> rewritable;
    walk(function, [&](const Expr& expr) {
      if (lower(expr)) rewritable.insert(expr->to<CallNode>().callee);
    });
    walk(function, [&](const Expr& expr) {
      if (expr->is<GlobalNode>() && !rewritable.contains(expr)) kernels.erase(expr->to<GlobalNode>().name);
    });
  }
  for (const auto& [name, kernel] : kernels) {
    append(absorbed, referenced_globals(module.find(name)));
    rest.functions[name] = kernel.func;
  }
  return remove_if_unused(rewrite_values(rest, [&](Builder&, const Expr& value) { return lower(value); }), absorbed);
}

}  // namespace relaxc
