// A float32 value that is worked on in float16 gets a *twin* in that dtype. The value itself becomes a cast of its
// twin, and dies unless something needs it.

#include "analysis/aliases.h"
#include "ir/codes.h"
#include "ir/mutator.h"
#include "ops/registry.h"
#include "support/containers.h"
#include "transform/cleanup.h"
#include "transform/graph_rewriter.h"
#include "transform/optional_passes.h"

namespace relaxc {
namespace {

/// Besides pools and resizes. What may leave the range of float16, such as `exp`, is not among them.
constexpr std::string_view kFollowers[] = {
    "abs",           "add",      "broadcast_to", "clip",         "concat",  "expand_dims",  "flatten",
    "maximum",       "minimum",  "multiply",     "negative",     "nn.gelu", "nn.gelu_tanh", "nn.leakyrelu",
    "nn.pad",        "nn.relu",  "nn.silu",      "permute_dims", "reshape", "sigmoid",      "squeeze",
    "strided_slice", "subtract", "take",         "tanh",         "where"};

Expr converted(const Expr& value, DType dtype) { return call_op("astype", {value}, {{"dtype", dtype}}); }

bool fits_half(const Expr& expr) {
  const auto* constant = expr->as<ConstantNode>();
  for (int64_t i = 0; constant && i < constant->value.size(); ++i) {
    const Scalar element = constant->value.get(i);
    if (std::isinf(element.cast(kFloat16).as_double()) && !std::isinf(element.as_double())) return false;
  }
  return constant != nullptr;
}

class Narrower : public Mutator {
 public:
  Narrower(Builder& builder, const Function& function, DType out_dtype)
      : Mutator(builder), aliases_(function, builder.module()), out_dtype_(out_dtype) {}

 private:
  /// Calls `visit` with each float32 tensor among `args`.
  static void for_each_wide(const Exprs& args, FunctionRef<void(const Expr&)> visit) {
    for (const Expr& arg : args) {
      if (const auto* tuple = arg->as<TupleNode>()) for_each_wide(tuple->fields, visit);
      if (dtype_of(arg) == kFloat32) visit(arg);
    }
  }

  bool follows(const CallNode& call) const {
    if (!call.op()->is(Trait::kLaidOut) && !contains(kFollowers, call.op()->name)) return false;
    bool has_twin = false;
    bool can_narrow = std::ranges::none_of(
        call.args, [](const Expr& arg) { return arg->is<VarNode>() && arg->type->is<TupleType>(); });
    for_each_wide(call.args, [&](const Expr& arg) {
      has_twin |= twins_.contains(arg) || arg->is<ConstantNode>();
      can_narrow &= twins_.contains(arg) || fits_half(arg);
    });
    return has_twin && can_narrow;
  }

  Expr narrow(const Expr& arg) {
    if (const auto* tuple = arg->as<TupleNode>())
      return make_tuple(mapped(tuple->fields, [&](const Expr& field) { return narrow(field); }));
    if (twins_.contains(arg)) return twins_[arg];
    if (dtype_of(arg) != kFloat32) return mutate(arg);
    Expr& cast = casts_[arg];
    if (!cast || !builder().value_of(cast)) cast = builder().emit(converted(mutate(arg), kFloat16));
    return cast;
  }

  void visit(const Binding& binding) override {
    const auto* call = binding.value->as<CallNode>();
    if (!call || !call->op() || binding.cast || dtype_of(call) != kFloat32 || aliases_.touches_written(binding))
      return Mutator::visit(binding);
    if ((call->is_op("astype") || call->is_op("wrap_param")) && dtype_of(call->args[0]) == kFloat16) {
      twins_[binding.var] = mutate(call->args[0]);
      return Mutator::visit(binding);
    }
    const bool is_product = call->is_op("matmul") || call->op()->is(Trait::kConvolution);
    bool has_floats = false;
    for_each_wide(call->args, [&](const Expr&) { has_floats = true; });
    if (!has_floats || (!is_product && !follows(*call))) return Mutator::visit(binding);
    Attrs attrs = call->attrs;
    if (is_product) attrs.set("out_dtype", out_dtype_);
    const Expr value = builder().normalize(
        make_call(call->callee, mapped(call->args, [&](const Expr& arg) { return narrow(arg); }), attrs));
    if (dtype_of(value) == kFloat32) {
      twins_[binding.var] = builder().emit(converted(rebind(binding, value), kFloat16));
    } else {
      twins_[binding.var] = builder().emit(value, binding.var->name);
      rebind(binding, builder().normalize(converted(twins_[binding.var], kFloat32)));
    }
  }

  Aliases aliases_;
  DType out_dtype_;
  std::unordered_map<Expr, Expr> twins_;
  /// Of values that have no twin, for the products that take them.
  std::unordered_map<Expr, Expr> casts_;
};

/// `function` taking the float32 parameters of these names in float16, and widening them first.
Function with_half_inputs(Builder& builder, const Function& function, const std::vector<std::string>& names) {
  const SeqNode& body = function->sequence();
  BindingBlock casts{!body.blocks.empty() && body.blocks[0].is_dataflow, {}};
  Vars params = function->params;
  for (Var& param : params) {
    if (!contains(names, param->name) || dtype_of(param) != kFloat32) continue;
    const Var wide = param;
    param = make_var(wide->name, edit(wide->type->to<TensorType>(), [](TensorType& type) { type.dtype = kFloat16; }));
    casts.bindings.push_back({wide, converted(param, kFloat32)});
  }
  return Mutator(builder).mutate(make_function(params, make_seq(concatenated({casts}, body.blocks), body.result),
                                               function->result_type, function->pure, function->attrs, function->span));
}

}  // namespace

Module to_mixed_precision(const Module& module, DType out_dtype, const std::vector<std::string>& half_inputs) {
  if (out_dtype != kFloat16 && out_dtype != kFloat32)
    throw Error(codes::kInvalidArgument, {}, "`out_dtype` must be float16 or float32, but is {}", out_dtype);
  return map_functions(module, [&](Builder& builder, const Function& original) {
    const Function function = is_public(original) ? with_half_inputs(builder, original, half_inputs) : original;
    return settle_dataflow_scopes(remove_dead_bindings(Narrower(builder, function, out_dtype).mutate(function)));
  });
}

}  // namespace relaxc
