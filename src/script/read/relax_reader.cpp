#include "script/read/relax_reader.h"

#include "arith/build.h"
#include "ir/equal.h"
#include "ir/lattice.h"
#include "ir/op.h"
#include "ir/type_context.h"
#include "ops/registry.h"
#include "ops/user_ops.h"
#include "script/codes.h"
#include "script/library/library.h"
#include "script/meta/convert.h"
#include "support/containers.h"

namespace relaxc::script {
namespace {

/// The name in the last binding that `statement` makes, or null.
const Node* last_name(const Node& statement) {
  if (statement.kind == Syntax::kIf) return last_name(statement[1]);
  if (statement.kind == Syntax::kWith) return last_name(statement.last());
  const Node* name = nullptr;
  if (statement.kind == Syntax::kGroup) {
    for (size_t i = statement.children.size(); !name && i-- > 0;) name = last_name(statement[i]);
  }
  for_each_assigned_name(statement, [&](const Node& each) { name = &each; });
  return name;
}

/// Variables cannot change kind once they are used, so the outputs of a block are found before it is read.
std::unordered_set<const Node*> find_exported(Nodes statements) {
  std::unordered_set<std::string_view> wanted;
  std::unordered_set<const Node*> exported;
  const auto export_if_wanted = [&](const Node& name) {
    if (wanted.erase(name.text) != 0) exported.insert(&name);
  };
  for (const Node* statement : reversed(statements)) {
    const bool is_call = statement->kind == Syntax::kExpression && (*statement)[0].kind == Syntax::kCall;
    if (statement->kind == Syntax::kReturn || (is_call && (*statement)[0][0].text == "output")) {
      for_each_node(*statement, [&](const Node& node) {
        if (node.kind == Syntax::kName) wanted.insert(node.text);
      });
    }
    for_each_assigned_name(*statement, export_if_wanted);
    if (const Node* name = statement->kind == Syntax::kIf ? last_name(*statement) : nullptr) export_if_wanted(*name);
  }
  return exported;
}

/// A branch that ends in `result = leaf` has that leaf as its result.
Expr without_final_copy(const Expr& branch) {
  const auto& sequence = branch->to<SeqNode>();
  if (sequence.blocks.empty() || sequence.blocks.back().is_dataflow) return branch;
  const Binding& last = sequence.blocks.back().bindings.back();
  if (last.var != sequence.result || last.cast || !is_leaf(last.value) || last.var->type != last.value->type)
    return branch;
  return edit(sequence, [&](SeqNode& copy) {
    copy.result = last.value;
    copy.blocks.back().bindings.pop_back();
    if (copy.blocks.back().bindings.empty()) copy.blocks.pop_back();
  });
}

/// A branch that binds no name gives what its last call does, which is void.
Expr with_last_as_result(const Expr& branch) {
  const auto& sequence = branch->to<SeqNode>();
  if (sequence.blocks.empty() || sequence.blocks.back().is_dataflow) return branch;
  const Var& last = sequence.blocks.back().bindings.back().var;
  return is_void(last->type) ? Expr(edit(sequence, [&](SeqNode& copy) { copy.result = last; })) : branch;
}

/// `R.call_te` and `R.emit_te`. The host makes the kernel, and gives its name, itself, its arguments and its results'
/// type.
struct TensorExprCall final : Item {
  std::string describe() const override { return "`R.call_te`"; }
  std::optional<Value> call(Evaluator& e, const Arguments& arguments) const override {
    RelaxReader& reader = RelaxReader::of(e, "call_te");
    Arguments typed = arguments;
    for (Value& given : typed.positional) {
      if (const auto* expr = given.as<Expr>(); expr && !(*expr)->type) given = Expr(reader.emit(*expr, {}));
    }
    const Value runner = e.host() ? e.host()->tensor_expr_runner() : Value();
    if (runner.is_none()) throw Error(codes::kNeedsPython, {}, "a tensor expression is Python, which is not run");
    const Values parts = to_values(e.call(runner, typed));
    const Expr kernel = to_expr(e, parts.at(1));
    auto& functions = e.module->functions;
    const auto equal =
        std::ranges::find_if(functions, [&](const auto& entry) { return structural_equal(entry.second, kernel); });
    std::string name = equal == functions.end() ? to_text(parts[0]) : equal->first;
    for (int i = 1; equal == functions.end() && !functions.emplace(name, kernel).second; ++i)
      name = strf("{}{}", to_text(parts[0]), i);
    const Expr call =
        call_op("call_tir", {e.module->global(name), to_expr(e, parts.at(2))}, {}, {to_type(e, parts.at(3))});
    return call;
  }
};

bool calls_user_op(const CallNode& call) { return call.op() && is_user_op(*call.op()); }

/// Whether it gives a kernel a variable for the tuple of its inputs, which only `relax.Call` can spell.
bool hides_kernel_inputs(const CallNode& call) {
  return call.op() && call.op()->name.starts_with("call_tir") && call.args.size() > 1 && call.args[1]->is<VarNode>() &&
         call.type_args.size() == 1;
}

/// Whether an unchecked script may have written it in another form than the canonical one on purpose.
bool keeps_its_form(const Expr& value) {
  const auto* call = value->as<CallNode>();
  return call && (calls_user_op(*call) || hides_kernel_inputs(*call));
}

}  // namespace

RelaxReader& RelaxReader::of(const Evaluator& evaluator, std::string_view name) {
  if (auto* reader = dynamic_cast<RelaxReader*>(evaluator.reader)) return *reader;
  throw Error(codes::kMisplaced, {}, "`R.{}` belongs in the body of a Relax function", name);
}

void RelaxReader::read(const Node& statement, Nodes& /*rest*/) {
  const Span span = evaluator_.span_of(statement);
  if (return_) throw Error(codes::kInvalidReturn, span, "nothing can follow the `return`");
  builder_.set_span(span);
  switch (statement.kind) {
    case Syntax::kExpression: return read_expression(statement);
    case Syntax::kReturn: return read_return(statement);
    case Syntax::kWith: return read_dataflow(statement);
    case Syntax::kIf: return read_if(statement);
    case Syntax::kDef: return read_local_function(statement);
    case Syntax::kAssign:
      if (statement.children.size() > 2)
        throw Error(codes::kInvalidStatement, span, "Relax binds one target at a time");
      return assign(statement[0], evaluator_.evaluate(statement[1]), {});
    case Syntax::kAnnotated: {
      if (!statement.children[2]) throw Error(codes::kInvalidStatement, span, "an annotated name needs a value");
      const Value value = evaluator_.evaluate(statement[2]);
      const Value annotation = evaluator_.evaluate(statement[1]);
      const auto* exact = annotation.as<Type>() ? nullptr : annotation.as<ExactType>();
      return assign(statement[0], value, {exact ? exact->type : to_type(evaluator_, annotation), exact != nullptr});
    }
    default:
      if (statement.text != "pass") throw unsupported(statement, "a Relax function");
  }
}

void RelaxReader::read_expression(const Node& statement) {
  const Value value = evaluator_.evaluate(statement[0]);
  if (value.is_none() || value.as<std::string>()) return;
  const Expr normal = builder_.normalize(to_expr(evaluator_, value));
  if (!is_void(normal->type)) {
    throw Error(codes::kUnusedValue, {}, "this gives {}, which is not used", normal->type)
        .help("assign it to `_` if that is meant");
  }
  bind(nullptr, normal, normal->type);
}

void RelaxReader::read_return(const Node& statement) {
  if (in_branch_)
    throw Error(codes::kInvalidReturn, {}, "a branch cannot return")
        .help("bind one name in both branches, and return it after them");
  Value value;
  const bool has_value = !statement.children[0] ||
                         report_.attempt(evaluator_, statement, [&] { value = evaluator_.evaluate(statement[0]); });
  return_ = &statement;  // Only now, since a macro in the value has statements of its own.
  if (!has_value) return;
  if (value.as<Sequence>()) check_size(value);
  if (dataflow_) builder_.end_dataflow();
  const Expr result = value.is_none() ? make_tuple({}) : to_leaf(evaluator_, value);
  result_ = builder_.leaf(!checks_ && keeps_its_form(result) ? normalize(result, {}) : result);
}

void RelaxReader::read_dataflow(const Node& statement) {
  const Nodes items = statement[0].children;
  if (items.size() != 1 || items[0]->kind == Syntax::kAs || !evaluator_.evaluate(*items[0]).as<DataflowBlock>()) {
    throw Error(codes::kInvalidStatement, {}, "the only `with` of Relax is `with R.dataflow():`");
  }
  if (builder_.in_dataflow()) throw Error(codes::kMisplaced, {}, "dataflow blocks cannot be nested");
  Dataflow block{find_exported(statement[1].children)};
  const std::shared_ptr<Scope> inner = evaluator_.inner_scope();
  {
    const Override in_block(dataflow_, &block);
    const Override scope(evaluator_.scope, inner);
    builder_.begin_dataflow();
    read_statements(statement[1].children);
    builder_.end_dataflow();
  }
  for (const auto& [name, value] : inner->names) {
    const auto* expr = value.as<Expr>();
    const VarNode* var = expr ? (*expr)->as<VarNode>() : nullptr;
    if (!var || !var->is_dataflow) evaluator_.scope->names.insert_or_assign(name, value);
  }
  closed_scopes_.push_back({inner, true});
}

void RelaxReader::output(std::span<const Value> values) {
  if (!dataflow_) throw Error(codes::kMisplaced, {}, "`R.output` belongs in a dataflow block");
  if (std::exchange(dataflow_->is_closed, true))
    throw Error(codes::kInvalidOutput, {}, "a dataflow block has only one `R.output`");
  for (const Value& value : values) {
    const auto* expr = value.as<Expr>();
    if (expr && dataflow_->outputs.contains((*expr)->as<VarNode>())) continue;
    throw Error(codes::kInvalidOutput, {},
                "`R.output` takes the names of variables bound in this block, but is given {}", describe(value));
  }
}

void RelaxReader::read_if(const Node& statement) {
  if (!statement.children[2]) throw Error(codes::kInvalidBranch, {}, "an `if` in Relax needs an `else`");
  const Node* name = last_name(statement[1]);
  const Node* other = last_name(statement[2]);
  const size_t faults = report_.faults();
  const Span span = builder_.span();
  const Expr condition = builder_.leaf(to_leaf(evaluator_, evaluator_.evaluate(statement[0])));
  const Expr then_branch = read_branch(statement[1], name);
  const Expr else_branch = read_branch(statement[2], other);
  if (report_.faults() > faults) throw Error(std::vector<Diagnostic>());
  if (!then_branch || !else_branch || !name != !other)
    throw Error(codes::kInvalidBranch, span, "each branch must end by binding the result of the `if`");
  if (name && name->text != other->text) {
    throw Error(codes::kInvalidBranch, evaluator_.span_of(*other),
                "both branches must end by binding one name, but this is `{}`", other->text)
        .note(evaluator_.span_of(*name), "the other branch binds `{}`", name->text);
  }
  Analyzer analyzer;
  const Type type = join_types(then_branch->type, else_branch->type, analyzer);
  builder_.set_span(span);
  const Var result = bind(name, with_type(make_if(condition, then_branch, else_branch, span), type), type);
  if (name) evaluator_.define(name->text, result);
}

/// Null if `result` does not name a variable of the branch. With no `result`, the branch gives an empty tuple.
Expr RelaxReader::read_branch(const Node& suite, const Node* result) {
  const Override in_branch(in_branch_, true);
  const Override no_block(dataflow_, nullptr);
  const Override symbols(scalar_symbols_, {});
  const Override scope(evaluator_.scope, evaluator_.inner_scope());
  builder_.begin_sequence();
  try {
    read_statements(suite.children);
  } catch (const Error&) {
    builder_.abandon_sequence();
    throw;
  }
  closed_scopes_.push_back({evaluator_.scope, false});
  if (!result)
    return with_last_as_result(builder_.end_sequence(builder_.leaf(make_tuple({})), evaluator_.span_of(suite)));
  const Value* value = find_in(evaluator_.scope->names, result->text);
  if (value && value->as<Expr>())
    return without_final_copy(builder_.end_sequence(*value->as<Expr>(), evaluator_.span_of(*result)));
  builder_.abandon_sequence();
  return {};
}

void RelaxReader::explain_undefined(std::string_view name) const {
  for (const auto& [scope, is_dataflow] : reversed(closed_scopes_)) {
    const Value* value = find_in(scope->names, name);
    if (!value) continue;
    Error error = is_dataflow ? Error(codes::kDataflowScope, {}, "`{}` is used outside its dataflow block", name)
                                    .help("list it in `R.output`")
                              : Error(codes::kBranchScope, {}, "`{}` is defined in a branch, and used after it", name)
                                    .help("only the name that both branches bind last outlives an `if`");
    if (const auto* var = value->as<Expr>()) error.note((*var)->span, "`{}` is defined here", name);
    throw error;
  }
  if (outer_) outer_->explain_undefined(name);
}

void RelaxReader::assign(const Node& target, const Value& value, const Annotation& annotation) {
  if (target.kind == Syntax::kName) return assign_name(target, value, annotation);
  const auto* expr = value.as<Expr>();
  evaluator_.unpack(target, expr ? builder_.leaf(*expr) : value, [&](const Node& name, const Value& part) {
    if (name.kind != Syntax::kName)
      throw Error(codes::kInvalidStatement, evaluator_.span_of(name), "Relax can only assign to a name");
    assign_name(name, part, {});
  });
}

void RelaxReader::assign_name(const Node& name, const Value& value, const Annotation& annotation) {
  const auto define = [&](const Value& meaning) { evaluator_.define(name.text, meaning); };
  const Type& annotated = annotation.type;
  Expr expr = value.as<Expr>() ? *value.as<Expr>() : Expr();
  if (!expr) {
    if (const auto* alias = value.as<Alias>()) return define(alias->value);
    if (const auto* declaration = value.as<Declaration>()) {
      const Value* earlier = evaluator_.scope->find(name.text);
      const PrimExpr* known = earlier ? earlier->as<PrimExpr>() : nullptr;
      return define(declared(name, *declaration, known && known->is_var() ? *known : symbols_.find(name.text)));
    }
    if (const auto* cast = value.as<MatchCast>()) {
      if (annotated && !annotation.is_exact && !structural_equal(annotated, cast->type)) {
        throw Error(codes::kWrongAnnotation, {}, "`{}` is annotated as {}, but cast to {}", name.text, annotated,
                    cast->type);
      }
      const Expr source = builder_.normalize(cast->value);
      if (Analyzer analyzer; base_check(cast->type, source->type, analyzer) == BaseCheck::kContradiction) {
        throw Error(mismatch_code(cast->type, source->type), {}, "{} is {}, so it can never be cast to {}",
                    relaxc::describe(source), source->type, cast->type);
      }
      return define(bind(&name, source, annotated ? annotated : cast->type, cast->type));
    }
    const auto* scalar = annotated ? annotated->as<PrimType>() : nullptr;
    const auto* sequence = value.as<Sequence>();
    if (value.is_number()) {
      expr = scalar ? make_prim_value(prim_const(to_scalar(value, scalar->dtype)))
                    : make_constant(to_tensor(value, kVoid));
    } else if ((sequence && sequence->is_tuple) || (value.as<PrimExpr>() && (scalar || evaluator_.is_current()))) {
      expr = to_leaf(evaluator_, value);
    } else {
      return define(value);
    }
  }
  const Expr normal = normalize(expr, annotated);
  if (normal->is<TupleNode>()) check_size(normal->type);
  if (normal->is<PrimValueNode>()) check_size(normal);
  define(bind(&name, normal, annotation.is_exact ? annotated : normal->type));
}

Expr RelaxReader::normalize(const Expr& value, const Type& annotation) {
  const auto* call = value->as<CallNode>();
  const auto as_written = [&] {
    return edit(*call, [&](CallNode& copy) {
      copy.args = mapped(copy.args, [&](const Expr& arg) { return builder_.leaf(arg); });
      copy.type = annotation ? annotation : (calls_user_op(copy) ? infer_call_type(copy) : copy.type_args[0]);
    });
  };
  if (!checks_ && keeps_its_form(value)) return as_written();
  Expr normal;
  try {
    normal = builder_.normalize(value);
  } catch (const Error&) {
    if (checks_ || !call || (!annotation && call->type_args.size() != 1)) throw;
    normal = as_written();
  }
  if (!annotation) return normal;
  if (normal->is<CallNode>()) return with_type(normal, annotation);
  Analyzer analyzer;
  if (base_check(annotation, normal->type, analyzer) != BaseCheck::kContradiction) return normal;
  throw Error(codes::kWrongAnnotation, {}, "{} is annotated as {}, but is {}", relaxc::describe(normal), annotation,
              normal->type);
}

Var RelaxReader::new_var(const Node* name, const Type& type) {
  if (dataflow_ && dataflow_->is_closed)
    throw Error(codes::kInvalidOutput, {}, "`R.output` must follow all the bindings of its block");
  const bool is_output = dataflow_ && dataflow_->exported.contains(name);
  Var var = make_var(name ? std::string(name->text) : "_", type, builder_.in_dataflow() && !is_output,
                     name ? evaluator_.span_of(*name) : builder_.span());
  if (is_output) dataflow_->outputs.insert(var);
  return var;
}

Var RelaxReader::bind(const Node* name, const Expr& value, const Type& type, const Type& cast) {
  Var var = new_var(name, type);
  builder_.append({var, value, cast, builder_.span()});
  return var;
}

Var RelaxReader::emit(const Expr& value, const Type& annotation) {
  const Expr normal = normalize(value, annotation);
  return bind(nullptr, normal, normal->type);
}

PrimExpr RelaxReader::symbol_for(const Expr& scalar) {
  if (const PrimVar* known = find_in(scalar_symbols_, scalar)) return *known;
  const Expr leaf = builder_.leaf(scalar);
  const auto* type = leaf->type->as<PrimType>();
  if (!type || type->value) return type ? type->value : PrimExpr();
  PrimVar symbol = prim_var(leaf->to<VarNode>().name, type->dtype, leaf->span);
  bind(nullptr, leaf, prim_type(symbol), prim_type(symbol));
  return scalar_symbols_[scalar] = symbol;
}

void add_relax_statements(Library& library) {
  Namespace& R = library.relax;
  R.define("dataflow", "", [](Evaluator&, const Bound&) { return make_item<DataflowBlock>(); });
  R.define("match_cast", "value, struct_info",
           [](Evaluator& e, const Bound& a) { return make_item<MatchCast>(to_expr(e, a[0]), to_type(e, a[1])); });
  R.define("output", "*vars", [](Evaluator& e, const Bound& a) {
    RelaxReader::of(e, "output").output(a.rest);
    return Value();
  });
  R.define("func_attr", "attrs", [](Evaluator& e, const Bound& a) {
    RelaxReader::of(e, "func_attr").add_attrs(to_attrs(e, a[0]));
    return Value();
  });
  R.define("emit", "value, annotate_struct_info=", [](Evaluator& e, const Bound& a) {
    return make_item<Alias>(
        RelaxReader::of(e, "emit").emit(to_expr(e, a[0]), a[1].is_none() ? Type() : to_type(e, a[1])));
  });
  for (const std::string_view name : {"call_te", "emit_te"}) R.set(name, make_item<TensorExprCall>());
  R.define("emit_with_ty emit_with_sinfo", "op, args, ty_args=", [](Evaluator& e, const Bound& a) -> Value {
    const std::string& name = to_text(a[0]);
    const OpDef* op = find_op(name.starts_with("relax.") ? name.substr(6) : name);
    if (!op) throw Error(codes::kUndefinedName, {}, "there is no operator `{}`", name);
    const auto each = [&](const Value& given, auto convert) {
      return mapped(given.is_none() ? Values() : as_values(given), [&](const Value& item) { return convert(e, item); });
    };
    return Expr(make_call(make_op(*op), each(a[1], to_leaf), {}, each(a[2], to_type), e.span()));
  });
  // These two were read with the signature.
  R.define("is_pure is_impure", "purity=", [](Evaluator& e, const Bound&) {
    RelaxReader::of(e, "is_pure");
    return Value();
  });
}

}  // namespace relaxc::script
