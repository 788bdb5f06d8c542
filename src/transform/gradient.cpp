// Reverse-mode differentiation. The function's bindings are copied, and then visited from the last to the first. Each
// hands its *adjoint*, the gradient with respect to its variable, on to its operands.

#include "transform/gradient.h"

#include "analysis/effects.h"
#include "analysis/uses.h"
#include "ops/common.h"
#include "ops/gradient.h"
#include "transform/cleanup.h"

namespace relaxc {
namespace {

/// Whether all the tensors in `type` hold floats, or if not `all`, whether any may.
bool holds_floats(const Type& type, bool all) {
  if (const auto* tensor = type->as<TensorType>()) return tensor->dtype.is_float() || (!all && tensor->dtype.is_void());
  if (!type->is<TupleType>()) return !all && type->is<ObjectType>();
  const auto test = [&](const Type& field) { return holds_floats(field, all); };
  const Types& fields = type->to<TupleType>().fields;
  return all ? std::ranges::all_of(fields, test) : std::ranges::any_of(fields, test);
}

Var target_of(const Function& function, int64_t index) {
  const Expr& result = function->sequence().result;
  const Exprs results = result->is<TupleNode>() ? result->to<TupleNode>().fields : Exprs{result};
  if (index < 0 || index >= std::ssize(results)) {
    throw Error(codes::kInvalidArgument, result->span, "the function has {}, so `target_index` cannot be {}",
                counted(results.size(), "result"), index);
  }
  const Expr& target = results[index];
  const auto* tensor = target->type->as<TensorType>();
  if (target->is<VarNode>() && tensor && tensor->rank == 0 && tensor->dtype.is_float()) return target->as<VarNode>();
  throw Error(codes::kTypeMismatch, target->span, "only a variable with one float can be differentiated, but {} is {}",
              describe(target), target->type);
}

class Differentiator {
 public:
  Differentiator(Builder& builder, const Vars& sources, const GradientRule& custom)
      : builder_(builder), custom_(custom), active_(sources.begin(), sources.end()) {}

  void copy(const Binding& binding) {
    if (binding.value->is<IfNode>() || effect_of(binding.value) == Effect::kImpure)
      throw Error(codes::kUnsupported, binding.span, "a function with a branch or an effect cannot be differentiated");
    bool is_active = false;
    for_each_var_use(binding.value, [&](const Var& var) { is_active |= active_.contains(var); });
    if (is_active && holds_floats(binding.var->type, false)) active_.insert(binding.var);
    Binding plain = binding;
    if (const CallNode* call = as_op_call(binding.value, "call_tir_with_grad"))
      plain.value = builder_.normalize(call_op("call_tir", call->args, {}, call->type_args));
    builder_.append(plain);
  }

  void start_at(const Var& target) { add_to(target, filled("ones", target->type), true); }

  void hand_on(const Binding& binding) {
    const Expr* found = find_in(adjoints_, binding.var);
    bool has_active_operand = false;
    for_each_var_use(binding.value, [&](const Var& var) { has_active_operand |= active_.contains(var); });
    if (!found || !has_active_operand) return;
    const Expr adjoint = *found;
    builder_.set_span(binding.span);
    if (const auto* item = binding.value->as<TupleItemNode>()) return add_to_field(item->tuple, item->index, adjoint);
    const Call call = binding.value->as<CallNode>();
    if (!call) return add_to(binding.value, adjoint);
    std::optional<Exprs> gradients = custom_ ? custom_(binding.var, call, adjoint) : std::nullopt;
    if (!gradients) gradients = gradients_of(builder_, binding.var, call, adjoint);
    if (!gradients) throw no_rule(*call);
    if (gradients->size() > call->args.size())
      throw Error(codes::kArgumentCount, call->span, "the rule gives more gradients than the call has arguments");
    for (size_t i = 0; i < gradients->size(); ++i) {
      if ((*gradients)[i] && !as_op_call((*gradients)[i], "grad.no_grad")) add_to(call->args[i], (*gradients)[i]);
    }
  }

  Var output(const Var& source) {
    if (!adjoints_.contains(source)) add_to(source, filled("zeros", source->type));
    return builder_.emit_output(adjoints_.at(source), source->name + "_adjoint_out");
  }

 private:
  static Error no_rule(const CallNode& call) {
    if (!call.op()) {
      return Error(codes::kUnsupported, call.span, "a call of {} cannot be differentiated", describe(call.callee))
          .help("run `InlinePrivateFunctions` first");
    }
    return Error(codes::kUnsupported, call.span, "`{}` has no rule for its gradient", call.op()->name)
        .help("give it one with `register_gradient`, or cut it off with `R.grad.no_grad`");
  }

  Expr filled(std::string_view with, const Type& type) const {
    if (const auto* tuple = type->as<TupleType>())
      return make_tuple(mapped(tuple->fields, [&](const Type& field) { return filled(with, field); }));
    const std::optional<PrimExprs> shape = type->is<TensorType>() ? extents_of(type) : std::nullopt;
    if (!shape) throw Error(codes::kUnknownShape, builder_.span(), "a gradient needs a shape, but this is {}", type);
    return call_op(with, {make_shape(*shape)}, {{"dtype", type->to<TensorType>().dtype}});
  }

  /// `tuple` is a leaf, or is written out.
  static Expr field(const Expr& tuple, size_t i) {
    return tuple->is<TupleNode>() ? tuple->to<TupleNode>().fields[i] : make_tuple_item(tuple, static_cast<int64_t>(i));
  }
  Expr indexable(const Expr& tuple) { return tuple->is<TupleNode>() ? tuple : builder_.leaf(tuple); }

  Expr sum(const Expr& a, const Expr& b, const Type& type) {
    if (!type->is<TupleType>()) return call_op("add", {a, b});
    const Expr first = indexable(a);
    const Expr second = indexable(b);
    Exprs fields;
    for (const Type& each : type->to<TupleType>().fields)
      fields.push_back(sum(field(first, fields.size()), field(second, fields.size()), each));
    return make_tuple(fields);
  }

  void add_to(const Expr& operand, const Expr& gradient, bool even_if_inactive = false) {
    if (const auto* tuple = operand->as<TupleNode>()) {
      const Expr parts = indexable(gradient);
      for (size_t i = 0; i < tuple->fields.size(); ++i) add_to(tuple->fields[i], field(parts, i));
    }
    const Var var = operand->as<VarNode>();
    if (!var || !(even_if_inactive || active_.contains(var))) return;
    Expr& adjoint = adjoints_[var];
    adjoint = builder_.emit(adjoint ? sum(adjoint, gradient, var->type) : gradient, var->name + "_adjoint");
  }

  void add_to_field(const Expr& operand, int64_t index, const Expr& gradient) {
    if (const auto* tuple = operand->as<TupleNode>()) return add_to(tuple->fields[index], gradient);
    const Var var = operand->as<VarNode>();
    Expr& adjoint = adjoints_[var];
    Exprs fields;
    for (const Type& type : flatten_once(var->type)) {
      const bool is_it = std::ssize(fields) == index;
      const Expr before = adjoint ? field(adjoint, fields.size()) : Expr();
      fields.push_back(before ? (is_it ? sum(before, gradient, type) : before)
                              : (is_it ? gradient : filled("zeros", type)));
    }
    adjoint = builder_.emit(make_tuple(fields), var->name + "_adjoint");
  }

  Builder& builder_;
  const GradientRule& custom_;
  /// The sources, and the floats that are computed from them.
  VarSet active_;
  std::unordered_map<Var, Expr> adjoints_;
};

}  // namespace

std::optional<Exprs> gradients_of(Builder& builder, const Var& result, const Call& call, const Expr& gradient) {
  if (!holds_floats(result->type, false)) return Exprs();
  if (!call->op() || !call->op()->gradient) return std::nullopt;
  GradientContext context(builder, *call, result, gradient);
  return call->op()->gradient(context);
}

Function differentiate(Builder& builder, const Function& function, const Vars& sources, int64_t target_index,
                       const GradientRule& custom) {
  const Var target = target_of(function, target_index);
  const Vars own = bound_vars(function);
  for (const Var& source : sources) {
    if (!contains(own, source))
      throw Error(codes::kUndefinedName, source->span, "`{}` is not a variable of the function", source->name);
    if (!holds_floats(source->type, true))
      throw Error(codes::kDTypeMismatch, source->span, "`{}` is {}, which has no gradient", source->name, source->type);
  }
  std::vector<Binding> bindings;
  for (const BindingBlock& block : function->sequence().blocks) append(bindings, block.bindings);
  Differentiator differentiator(builder, sources, custom);
  builder.begin_sequence(function->params);
  builder.begin_dataflow();
  for (const Binding& binding : bindings) differentiator.copy(binding);
  differentiator.start_at(target);
  for (const Binding& binding : reversed(bindings)) differentiator.hand_on(binding);
  const Exprs gradients = mapped(sources, [&](const Var& source) -> Expr { return differentiator.output(source); });
  const Expr result = make_tuple({function->sequence().result, make_tuple(gradients)});
  return with_fresh_definitions(
      remove_dead_bindings(builder.end_function(function->params, result, {}, true, function->attrs, function->span)));
}

}  // namespace relaxc
