// A Relax function from the outside: its parameters, its result and its attributes.

#include "script/codes.h"
#include "script/meta/convert.h"
#include "script/read/relax_reader.h"
#include "support/containers.h"

namespace relaxc::script {
namespace {

/// `R.Prim("int64")`, which names no value.
bool is_plain_prim(const Node& annotation) {
  return annotation.kind == Syntax::kCall && annotation.children.size() == 2 && annotation[0].text == "Prim" &&
         annotation[1].text != "value";
}

bool mentions(const Type& type, const PrimVar& symbol) {
  bool found = false;
  for_each_extent(type, [&](const PrimExpr& extent) { found |= uses_var(extent, symbol); });
  return found;
}

bool holds_function(const Type& type) {
  const auto* tuple = type ? type->as<TupleType>() : nullptr;
  return tuple ? std::ranges::any_of(tuple->fields, holds_function) : type && type->is<FuncType>();
}

/// Whether the body names the function itself, or a function of its class that leads back to it.
bool leads_to_itself(const Definition& definition) {
  std::map<std::string_view, const Node*> unseen = {{definition.node->text, definition.node}};
  for (const Node* sibling : definition.siblings) {
    if (sibling->kind == Syntax::kDef) unseen.emplace(sibling->text, sibling);
  }
  std::vector<const Node*> pending = {definition.node};
  for (size_t next = 0; next < pending.size(); ++next) {
    for_each_node(pending[next]->last(), [&](const Node& node) {
      if (node.kind != Syntax::kName && node.kind != Syntax::kAttribute) return;
      if (const auto named = unseen.extract(node.text)) pending.push_back(named.mapped());
    });
  }
  return !unseen.contains(definition.node->text);
}

}  // namespace

RelaxReader::RelaxReader(Evaluator& evaluator, Report& report, Definition definition, bool checks, RelaxReader* outer)
    : BodyReader(evaluator, report, std::move(definition)),
      checks_(checks),
      outer_(outer),
      builder_(outer ? outer->builder_ : own_builder_) {}

Type RelaxReader::read_signature() {
  const Nodes parameters = definition_.parameters();
  Types types(parameters.size());
  PrimExprs scalars(parameters.size());
  params_.resize(parameters.size());
  const auto define = [&](size_t i) {
    params_[i] = make_var(std::string(parameters[i]->text), types[i], false, evaluator_.span_of(*parameters[i]));
    evaluator_.define(parameters[i]->text, params_[i]);
  };
  const auto read_type = [&](const Node& annotation, Type& type) {
    return report_.attempt(evaluator_, annotation,
                           [&] { type = to_type(evaluator_, evaluator_.evaluate(annotation)); });
  };

  // A scalar parameter is itself a symbol, also in the annotations before it.
  bool is_whole = true;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const Node& annotation = (*parameters[i])[0];
    const bool is_scalar = annotation.kind == Syntax::kAttribute && DType::parse(annotation.text);
    if (!is_scalar && !(evaluator_.is_current() && is_plain_prim(annotation))) continue;
    if (!read_type(annotation, types[i])) throw Error(std::vector<Diagnostic>());
    if (const auto* prim = types[i]->as<PrimType>()) scalars[i] = declare_scalar(*parameters[i], prim->dtype);
  }
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (scalars[i]) continue;
    if (read_type((*parameters[i])[0], types[i])) {
      define(i);
    } else {
      evaluator_.define(parameters[i]->text, make_item<Unusable>());
      is_whole = false;
    }
  }
  if (!is_whole || (definition_.result() && !read_type(*definition_.result(), result_annotation_))) return {};
  symbols_.is_open = false;
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (!scalars[i]) continue;
    const auto uses_it = [&](const Type& type) { return mentions(type, scalars[i]); };
    if (!is_plain_prim((*parameters[i])[0]) || uses_it(result_annotation_) || std::ranges::any_of(types, uses_it)) {
      types[i] = prim_type(scalars[i]);
    } else {
      symbols_.by_name.erase(scalars[i]->text);
    }
    define(i);
  }

  // Purity belongs to the declaration, so the early ways to state it are looked for before the body is read.
  for (const Node* statement : definition_.body().children) {
    if (statement->kind != Syntax::kExpression || (*statement)[0].kind != Syntax::kCall) continue;
    const Node& call = (*statement)[0];
    if (call[0].text == "is_impure") set_pure(false);
    if (call.children.size() != 2) continue;
    if (call[0].text == "is_pure") set_pure(to_bool(evaluator_.evaluate(call[1])));
    if (call[0].text != "func_attr" || call[1].kind != Syntax::kDict) continue;
    for (const Node* entry : call[1].children) {
      if (entry->kind != Syntax::kPair || ((*entry)[0].text != "\"IsPure\"" && (*entry)[0].text != "'IsPure'"))
        continue;
      set_pure(to_bool(evaluator_.evaluate((*entry)[1])));
    }
  }
  return func_type(std::move(types), result_annotation_ ? result_annotation_ : object_type(),
                   definition_.options.is_pure);
}

Expr RelaxReader::read_body() {
  const Span span = evaluator_.span_of(*definition_.node);
  const size_t faults = report_.faults();
  builder_.begin_sequence(params_);
  try {
    read_statements(definition_.body().children);
  } catch (const Error&) {
    builder_.abandon_sequence();
    throw;
  }
  if (!return_ && report_.faults() == faults) {
    report_.add(Error(codes::kInvalidReturn, span, "`{}` must end in a `return`", definition_.name));
  }
  const bool is_public = !outer_ && !definition_.options.is_private;
  if (!is_public && attrs_.contains(attr::kGlobalSymbol)) {
    report_.add(
        Error(codes::kInvalidSignature, span, "`{}` is private, so it cannot have a global_symbol", definition_.name));
  }
  const Expr result = result_ ? result_ : make_var("result", object_type());
  const Expr body = builder_.end_sequence(result, return_ ? evaluator_.span_of(*return_) : span);
  attrs_.erase("IsPure");
  // A result whose type holds the function's own would nest once more each time that it is printed and read.
  const bool may_hold_itself = result_annotation_ && holds_function(body->type) && leads_to_itself(definition_);
  const Type result_type = may_hold_itself ? result_annotation_ : settle_result_type(result_annotation_, body->type);
  return make_function(params_, body, result_type, definition_.options.is_pure, attrs(is_public), span);
}

void RelaxReader::read_local_function(const Node& statement) {
  const std::optional<Definition> definition = read_decorators(evaluator_, statement);
  const auto kind = definition ? std::optional(definition->options.kind) : std::nullopt;
  if (kind == Decorator::Kind::kMacro) return evaluator_.define(statement.text, make_macro(evaluator_, *definition));
  if (kind != Decorator::Kind::kFunction) {
    throw Error(codes::kMisplaced, {}, "a function inside a Relax function must be an `@R.function`");
  }
  const size_t faults = report_.faults();
  RelaxReader reader(evaluator_, report_, *definition, checks_, this);
  const Type declared = reader.declare();
  bool calls_itself = false;
  for_each_node(definition->body(),
                [&](const Node& node) { calls_itself |= node.kind == Syntax::kName && node.text == statement.text; });
  Var var = declared && calls_itself ? new_var(&statement, declared) : Var();
  if (var) evaluator_.define(statement.text, var);
  const Expr function = declared ? reader.define() : Expr();
  if (report_.faults() > faults) throw Error(std::vector<Diagnostic>());
  if (!var) var = new_var(&statement, function->type);
  builder_.append({var, function, {}, evaluator_.span_of(statement)});
  evaluator_.define(statement.text, var);
}

}  // namespace relaxc::script
