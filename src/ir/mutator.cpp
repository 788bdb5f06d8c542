#include "ir/mutator.h"

#include "arith/analyzer.h"
#include "arith/build.h"
#include "ir/lattice.h"
#include "ir/type_context.h"
#include "support/cancellation.h"
#include "support/containers.h"

namespace relaxc {
namespace {

bool same_types(const Exprs& a, const Exprs& b) {
  return std::ranges::equal(a, b, [](const Expr& x, const Expr& y) { return structural_equal(x->type, y->type); });
}

/// Of two types that a value is known to have, the old one unless the new one says more.
Type sharper(const Type& old_type, const Type& inferred) {
  return old_type && is_base_of(inferred, old_type) ? old_type : inferred;
}

class ValueRewriter : public Mutator {
 public:
  ValueRewriter(Builder& builder, FunctionRef<Expr(Builder&, const Expr&)> fn) : Mutator(builder), fn_(fn) {}

 private:
  Expr rewrite(const Binding& /*binding*/, const Expr& value) override {
    const Expr replacement = fn_(builder(), value);
    return replacement ? replacement : value;
  }

  FunctionRef<Expr(Builder&, const Expr&)> fn_;
};

/// `call`, untyped, with the fields of each tuple that its operator wants written out. Null if none is known.
Call with_known_tuples(CallNode call, const Builder& builder) {
  const Exprs given = call.args;
  const std::vector<Param>& params = call.op()->params;
  for (size_t i = 0; i < std::min(given.size(), params.size()); ++i) {
    const Expr value = params[i].kind == Param::Kind::kTuple ? builder.value_of(given[i]) : Expr();
    if (value && value->is<TupleNode>()) call.args[i] = value;
  }
  call.type = {};
  return call.args == given ? Call() : make(std::move(call));
}

}  // namespace

Expr Mutator::mutate(const Expr& expr) {
  switch (expr->kind) {
    case ExprKind::kVar: {
      const Expr* replacement = vars_.empty() ? nullptr : find_in(vars_, Var(expr->as<VarNode>()));
      return replacement ? *replacement : expr;
    }
    case ExprKind::kGlobal: return visit_global(expr);
    case ExprKind::kShape: {
      const PrimExprs& before = expr->to<ShapeNode>().extents;
      const PrimExprs after = mapped(before, [&](const PrimExpr& extent) { return mutate(extent); });
      return after == before ? expr : make_shape(after, expr->span);
    }
    case ExprKind::kPrimValue: {
      const PrimExpr value = mutate(expr->to<PrimValueNode>().value);
      return value == expr->to<PrimValueNode>().value ? expr : make_prim_value(value, expr->span);
    }
    case ExprKind::kTuple: {
      const Exprs& before = expr->to<TupleNode>().fields;
      Exprs after = mapped(before, [&](const Expr& field) { return mutate_to_leaf(field); });
      return after == before ? expr : make_tuple(std::move(after), expr->span);
    }
    case ExprKind::kTupleItem: return mutate_tuple_item(expr->to<TupleItemNode>());
    case ExprKind::kCall: return mutate_call(expr->to<CallNode>());
    case ExprKind::kIf: return mutate_if(expr->to<IfNode>());
    case ExprKind::kSeq: return splice(expr->to<SeqNode>());
    case ExprKind::kFunction: return mutate_function(expr->to<FunctionNode>());
    default: return expr;
  }
}

Expr Mutator::mutate_to_leaf(const Expr& expr) {
  const Expr normal = mutate(expr);
  return normal->kind <= ExprKind::kTuple ? normal : Expr(builder_.bind(normal, {}, builder_.in_dataflow()));
}

PrimExpr Mutator::mutate(const PrimExpr& expr) {
  const PrimExpr result = substitute(expr, symbols_);
  if (result == expr) return expr;
  // Mere renaming keeps the form that the user wrote.
  const bool only_renames = !any_node(expr, [&](const PrimExpr& e) {
    const PrimExpr* value = find_in(symbols_, e);
    return value && !value->is_var();
  });
  return only_renames ? result : Analyzer().simplify(result);
}

Type Mutator::mutate(const Type& type) {
  if (!type || (vars_.empty() && symbols_.empty())) return type;
  if (const auto* tensor = type->as<TensorType>(); tensor && tensor->shape_var) {
    const Expr shape = mutate(Expr(tensor->shape_var));
    if (const auto* known = shape->as<ShapeNode>()) return tensor_type(known->extents, tensor->dtype, tensor->device);
  }
  return map_type(
      type, [&](const PrimExpr& expr) { return mutate(expr); },
      [&](const Var& var) {
        const Expr replacement = mutate(Expr(var));
        const VarNode* holder = replacement->as<VarNode>();
        return holder && (holder == var.get() || !holder->is_dataflow) ? Var(holder) : Var();
      });
}

AttrValue Mutator::mutate(const AttrValue& value) {
  const auto each = [&](const auto& items) { return mapped(items, [&](const auto& item) { return mutate(item); }); };
  if (const auto* expr = value.as<PrimExpr>()) return mutate(*expr);
  if (const auto* list = value.as<AttrList>()) return each(*list);
  if (const auto* map = value.as<Ref<IndexMap>>())
    return edit(**map, [&](IndexMap& m) { m.outputs = each(m.outputs); });
  return value;
}

Expr Mutator::mutate_tuple_item(const TupleItemNode& item) {
  const Expr tuple = mutate_to_leaf(item.tuple);
  if (tuple == item.tuple && item.type) return &item;
  const Span& span = item.span.or_else(builder_.span());
  Type type = tuple->type;
  if (type && !type->is<ObjectType>()) {
    const auto* fields = type->as<TupleType>();
    if (!fields) throw Error(codes::kTypeMismatch, span, "{} is indexed as a tuple, but is {}", describe(tuple), type);
    if (item.index < 0 || item.index >= std::ssize(fields->fields)) {
      throw Error(codes::kIndexOutOfRange, span, "{} has {}, so it has no field {}", describe(tuple),
                  counted(fields->fields.size(), "field"), item.index);
    }
    type = Type(fields->fields[item.index]);
  }
  return with_type(make_tuple_item(tuple, item.index, span), type);
}

Expr Mutator::mutate_call(const CallNode& call) {
  stop_if_asked();
  const Expr callee = mutate_to_leaf(call.callee);
  const Exprs args = mapped(call.args, [&](const Expr& arg) { return mutate_to_leaf(arg); });
  const Types type_args = mapped(call.type_args, [&](const Type& type) { return mutate(type); });
  const Type old_type = mutate(call.type);
  const bool is_unchanged = callee == call.callee && args == call.args && type_args == call.type_args &&
                            old_type == call.type && (symbols_.empty() || call.attrs.empty());
  if (call.type && is_unchanged) return &call;

  CallNode result = call;
  result.callee = callee;
  result.args = args;
  result.type_args = type_args;
  result.type = old_type;
  result.span = call.span.or_else(builder_.span());
  if (!symbols_.empty()) {
    for (const auto& [name, value] : call.attrs) result.attrs.set(name, mutate(value));
  }
  if (old_type && type_args == call.type_args && same_types(args, call.args) && same_types({callee}, {call.callee})) {
    return make(std::move(result));
  }
  if (const OpDef* op = result.op(); op && op->canonical) {
    TypeContext context(result);
    if (const Expr canonical = op->canonical(context)) {
      const Span outer = std::exchange(builder_.span_, result.span);
      const Call opened = with_known_tuples(result, builder_);
      Expr normal = builder_.normalize(opened ? Expr(opened) : canonical);
      builder_.span_ = outer;
      return normal;
    }
  }
  result.type = sharper(old_type, infer_call_type(result));
  return make(std::move(result));
}

Expr Mutator::mutate_if(const IfNode& branch) {
  const Expr condition = mutate_to_leaf(branch.condition);
  const Expr then_branch = mutate_scope(branch.then_branch, {});
  const Expr else_branch = mutate_scope(branch.else_branch, {});
  const Expr result = make_if(condition, then_branch, else_branch, branch.span);
  if (!then_branch->type || !else_branch->type) return result;
  Analyzer analyzer;
  return with_type(result, join_types(then_branch->type, else_branch->type, analyzer));
}

Expr Mutator::mutate_function(const FunctionNode& function) {
  for (const Var& param : function.params) define_symbols(param->type);
  Vars params = mapped(function.params, [&](const Var& param) { return redefine(param, mutate(param->type)); });
  const Expr body = mutate_scope(function.body, params);
  return make_function(std::move(params), body, settle_result_type(mutate(function.result_type), body->type),
                       function.pure, function.attrs, function.span);
}

Expr Mutator::mutate_scope(const Expr& body, const Vars& params) {
  const Span outer = builder_.span();
  builder_.begin_sequence(params);
  try {
    const Expr result = mutate_to_leaf(body);
    builder_.set_span(outer);
    return builder_.close_sequence(result, body->span);
  } catch (...) {
    builder_.abandon_sequence();
    throw;
  }
}

Expr Mutator::splice(const SeqNode& sequence) {
  for (const BindingBlock& block : sequence.blocks) visit(block);
  return mutate_to_leaf(sequence.result);
}

void Mutator::visit(const BindingBlock& block) {
  const bool opens = block.is_dataflow && !builder_.in_dataflow();
  if (opens) builder_.begin_dataflow();
  for (const Binding& binding : block.bindings) {
    if (binding.span) builder_.set_span(binding.span);
    visit(binding);
  }
  if (opens) builder_.end_dataflow();
}

void Mutator::visit(const Binding& binding) {
  if (binding.value->is<FunctionNode>() && binding.var->type && !binding.cast) {
    // It may call itself, so its variable is settled first, and keeps its type.
    const Var var = redefine(binding.var, mutate(binding.var->type));
    const Expr value = mutate(binding.value);
    const Expr rewritten = rewrite(binding, value);
    return builder_.append({var, rewritten == value ? value : builder_.normalize(rewritten), {}, binding.span});
  }
  const Expr value = mutate(binding.value);
  const Expr rewritten = rewrite(binding, value);
  rebind(binding, rewritten == value ? value : builder_.normalize(rewritten));
}

Var Mutator::rebind(const Binding& binding, const Expr& value) {
  define_symbols(binding.cast);
  const Type cast = mutate(binding.cast);
  Type type = mutate(binding.var->type);
  if (cast) {
    if (!type) type = cast;
  } else if (!type || (binding.value->type && !structural_equal(binding.value->type, value->type))) {
    type = value->type;
  }
  Var var = redefine(binding.var, type);
  builder_.append({var, value, cast, binding.span});
  return var;
}

void Mutator::define_symbols(const Type& type) {
  if (!refreshes_) return;
  for (const PrimVar& symbol : definable_symbols(type)) {
    if (!symbols_.contains(symbol) && !builder_.is_defined(symbol)) symbols_[symbol] = fresh_copy(symbol);
  }
}

Var Mutator::redefine(const Var& var, const Type& type) {
  if (!refreshes_ && structural_equal(var->type, type)) return var;
  Var fresh = make_var(var->name, type, var->is_dataflow, var->span);
  replace(var, fresh);
  return fresh;
}

Module map_functions(const Module& module, FunctionRef<Function(Builder&, const Function&)> transform) {
  Builder builder(module);
  for (const auto& [name, function] : module.functions) {
    if (!function->is<FunctionNode>()) continue;
    builder.set_span(function->span);
    const Function result = transform(builder, function->as<FunctionNode>());
    builder.module().functions[name] = result;
  }
  return std::move(builder.module());
}

Module rewrite_values(const Module& module, FunctionRef<Expr(Builder&, const Expr&)> rewrite) {
  return mutate_functions<ValueRewriter>(module, rewrite);
}

}  // namespace relaxc
