// Each operator computes in float32 inside. This keeps the digits, and the range, from one to the next: a value in a
// chain gets a *wide* twin, which the next link reads. The value itself becomes a cast of its twin, and dies unless
// something else needs it.

#include "analysis/aliases.h"
#include "analysis/uses.h"
#include "arith/build.h"
#include "ir/mutator.h"
#include "ir/traverse.h"
#include "ops/families.h"
#include "ops/registry.h"
#include "support/containers.h"
#include "transform/cleanup.h"
#include "transform/passes.h"

namespace relaxc {
namespace {

enum class Link : uint8_t {
  kNone,
  /// Rounds its result.
  kArithmetic,
  /// Only moves or picks elements, so it is of use in float32 only in the middle of a chain.
  kCarrier,
  /// Arithmetic that takes its second operand in either width, so that weights can stay narrow.
  kProduct,
  /// Starts a chain from codes.
  kDecoding,
  /// Ends a chain without rounding, since its result is not a 16-bit float.
  kReader,
  /// A change of precision from float32, whose operand is its twin.
  kNarrowing,
  /// A conversion to float32, which is its operand's twin.
  kWidening,
};

constexpr std::string_view kCarriers[] = {
    "abs",   "broadcast_to",  "clip",          "concat",          "expand_dims",  "flatten", "max",     "maximum",
    "min",   "minimum",       "negative",      "nn.relu",         "permute_dims", "reshape", "squeeze", "strided_slice",
    "where", "nn.max_pool1d", "nn.max_pool2d", "nn.max_pool3d",   "nn.pad",       "flip",    "repeat",  "tile",
    "tril",  "triu",          "take",          "gather_elements", "gather_nd"};

bool is_half(const Type& type) {
  const auto* tensor = type ? type->as<TensorType>() : nullptr;
  return tensor && tensor->dtype.is_float() && tensor->dtype.bits == 16;
}

bool is_float32(const Type& type) { return type->is<TensorType>() && type->to<TensorType>().dtype == kFloat32; }

Type widened(const Type& type) {
  return edit(type->to<TensorType>(), [](TensorType& tensor) { tensor.dtype = kFloat32; });
}

/// Positions are found before rounding makes ties.
bool can_read_wide(const Expr& value) {
  const auto* call = value->as<CallNode>();
  if (!call || std::ranges::none_of(call->args, [](const Expr& arg) { return is_half(arg->type); })) return false;
  return call->is_op("argmax") || call->is_op("argmin") || call->is_op("argsort") || call->is_op("quantize") ||
         (call->is_op("matmul") && is_float32(call->type));
}

Link link_of(const Binding& binding) {
  const CallNode* cast = as_op_call(binding.value, "astype");
  const CallNode* change = cast ? cast : as_op_call(binding.value, "builtin.change_precision");
  if (change && !binding.cast) {
    const Type& from = change->args[0]->type;
    if (!cast && is_half(change->type) && is_float32(from)) return Link::kNarrowing;
    return is_half(from) && is_float32(change->type) ? Link::kWidening : Link::kNone;
  }
  if (!binding.cast && can_read_wide(binding.value)) return Link::kReader;
  if (!is_half(binding.var->type)) return Link::kNone;
  if (binding.cast) return is_half(binding.cast) && is_half(binding.value->type) ? Link::kCarrier : Link::kNone;
  const auto* call = binding.value->as<CallNode>();
  const OpDef* op = call ? call->op() : nullptr;
  if (!op || !is_half(call->type)) return Link::kNone;
  if (op->name == "dequantize") return Link::kDecoding;
  // To ask for a dtype is to cast.
  for (const std::string_view name : {"dtype", "out_dtype"}) {
    if (const DType* dtype = call->attrs[name].as<DType>(); dtype && !dtype->is_void()) return Link::kNone;
  }
  if (std::ranges::count(kCarriers, op->name) > 0) return Link::kCarrier;
  if (call->attrs["out_dtype"].as<DType>()) return Link::kProduct;
  for (const OpFamily family : {binary_ops(), unary_ops(), reduction_ops(), scan_ops(), normalization_ops(),
                                pooling_ops(), linear_algebra_ops(), attention_ops()}) {
    if (std::ranges::count(family, op->name, &OpDef::name) > 0) return Link::kArithmetic;
  }
  return Link::kNone;
}

class Widener : public Mutator {
 public:
  Widener(Builder& builder, const Function& function) : Mutator(builder), aliases_(function, builder.module()) {
    std::vector<Binding> bindings;
    for_each_binding(function, [&](const Binding& binding) { bindings.push_back(binding); });
    for (const Binding& binding : reversed(bindings)) {
      const Link link = role(binding);
      if (link == Link::kCarrier ? wanted_.contains(binding.var) : link != Link::kNone)
        for_each_var_use(binding, [&](const Var& var) { wanted_.insert(var); });
      if (link == Link::kNone) for_each_var_use(binding, [&](const Var& var) { stored_.insert(var); });
    }
    for_each_var_use(function->sequence().result, [&](const Var& var) { stored_.insert(var); });
  }

  bool has_changed() const { return !twins_.empty(); }

 private:
  Link role(const Binding& binding) const {
    const Link link = link_of(binding);
    return link == Link::kNone || aliases_.touches_written(binding) ? Link::kNone : link;
  }

  bool is_in_chain(const Binding& binding, Link link) const {
    if (link == Link::kNone) return false;
    const bool is_wanted = wanted_.contains(binding.var);
    // A tuple that is a variable has no twin.
    const auto is_opaque = [](const Expr& arg) { return arg->is<VarNode>() && arg->type->is<TupleType>(); };
    if (!binding.cast && std::ranges::any_of(binding.value->to<CallNode>().args, is_opaque)) return false;
    const auto is_wide = [&](const Expr& operand) { return twins_.contains(operand); };
    // A cache is not widened for the sake of what is appended to it.
    if (const CallNode* concat = binding.cast ? nullptr : as_op_call(binding.value, "concat")) {
      const Exprs& parts = concat->args[0]->to<TupleNode>().fields;
      const auto count = std::ranges::count_if(parts, is_wide);
      return is_wanted && count > 0 && (count == std::ssize(parts) || !stored_.contains(binding.var));
    }
    bool has_wide_operand = false;
    for_each_var_use(binding, [&](const Var& var) { has_wide_operand |= is_wide(var); });
    return link == Link::kCarrier ? is_wanted && has_wide_operand
                                  : is_wanted || has_wide_operand || link == Link::kProduct;
  }

  /// Each use gets a cast of its own, which fuses with it.
  Expr wide(const Expr& operand) {
    if (const auto* tuple = operand->as<TupleNode>())
      return make_tuple(mapped(tuple->fields, [&](const Expr& field) { return wide(field); }));
    if (const Expr* twin = find_in(twins_, operand)) return *twin;
    if (const auto* prim = operand->type->as<PrimType>(); prim && prim->dtype.is_float() && prim->dtype.bits == 16) {
      const Expr known =
          prim->value ? operand : builder().match_cast(mutate(operand), prim_type(prim_var("value", prim->dtype)));
      return make_prim_value(cast(kFloat32, known->type->to<PrimType>().value));
    }
    if (!is_half(operand->type)) return mutate(operand);
    if (const auto* constant = operand->as<ConstantNode>(); constant && constant->value.size() == 1)
      return make_constant(Tensor::scalar(constant->value.get(0).cast(kFloat32)).reshaped(constant->value.shape));
    return builder().leaf(call_op("astype", {mutate(operand)}, {{"dtype", kFloat32}}));
  }

  Expr twin_or_own(const Expr& operand) { return twins_.contains(operand) ? twins_.at(operand) : mutate(operand); }

  Var twin_of(const Binding& binding, Link link) {
    const std::string& name = binding.var->name;
    if (binding.cast) return builder().match_cast(wide(binding.value), widened(mutate(binding.cast)), name);
    const Expr call = edit(binding.value->to<CallNode>(), [&](CallNode& twin) {
      for (Expr& arg : twin.args) {
        const bool may_be_narrow = link == Link::kDecoding || (link == Link::kProduct && &arg != twin.args.data());
        arg = may_be_narrow ? twin_or_own(arg) : wide(arg);
      }
      if (link == Link::kProduct || link == Link::kDecoding) twin.attrs.set("out_dtype", kFloat32);
      twin.type = widened(mutate(twin.type));
    });
    return builder().emit(call, name);
  }

  void visit(const Binding& binding) override {
    const Link link = role(binding);
    if (link == Link::kNarrowing || link == Link::kWidening) {
      const Expr& operand = binding.value->to<CallNode>().args[0];
      if (link == Link::kNarrowing) twins_[binding.var] = mutate(operand);
      const Expr* twin = find_in(twins_, operand);
      return twin ? replace(binding.var, *twin) : Mutator::visit(binding);
    }
    if (link == Link::kReader) {
      rebind(binding, edit(binding.value->to<CallNode>(), [&](CallNode& call) {
               call.args = mapped(call.args, [&](const Expr& arg) { return twin_or_own(arg); });
             }));
      return;
    }
    if (!is_in_chain(binding, link)) return Mutator::visit(binding);
    const Expr twin = twins_[binding.var] = twin_of(binding, link);
    const Expr narrow = call_op("astype", {twin}, {{"dtype", binding.var->type->to<TensorType>().dtype}});
    rebind({binding.var, binding.value, {}, binding.span}, builder().normalize(narrow));
  }

  Aliases aliases_;
  /// The values that arithmetic would read in float32.
  VarSet wanted_;
  /// Those that something needs as they are.
  VarSet stored_;
  std::unordered_map<Expr, Expr> twins_;
};

}  // namespace

Module widen_half_arithmetic(const Module& module) {
  return map_functions(module, [](Builder& builder, const Function& function) {
    Widener widener(builder, function);
    const Function result = widener.mutate(function);
    return widener.has_changed() ? settle_dataflow_scopes(remove_dead_bindings(result)) : function;
  });
}

}  // namespace relaxc
