#include "script/read/body_reader.h"

#include "arith/build.h"
#include "script/codes.h"
#include "script/syntax/literal.h"
#include "support/containers.h"

namespace relaxc::script {
namespace {

constexpr size_t kMaxDiagnostics = 100;
/// Reading a statement takes about as much stack as this many levels of an expression.
constexpr int kLevelsPerStatement = 4;

struct Macro final : Item {
  Macro(const Definition& definition, std::weak_ptr<Scope> scope) : definition(definition), scope(std::move(scope)) {}

  std::string describe() const override { return strf("the macro `{}`", definition.name); }

  std::optional<Value> call(Evaluator& e, const Arguments& arguments) const override {
    if (!e.reader) throw Error(codes::kMisplaced, {}, "a macro can be expanded only inside a function");
    e.spend(100);
    const Span site = e.span();
    const Override inside(
        e.scope, definition.options.is_hygienic ? std::make_shared<Scope>(Scope{scope.lock()}) : e.inner_scope());
    e.bind_parameters((*definition.node)[2], definition.name, arguments);
    try {
      return e.reader->expand(definition.body());
    } catch (Error& error) {
      if (!error.diagnostics().empty() && error.diagnostics().back().notes.size() < 3) {
        error.note(site, "`{}` is expanded here", definition.name);
      }
      throw;
    }
  }

  Definition definition;
  std::weak_ptr<Scope> scope;
};

/// Whether a decorator that cannot be evaluated was meant to be one of ours, as in `@R.fucntion`.
bool starts_with_namespace(Evaluator& e, const Node& decorator) {
  const Node* root = &decorator;
  while (root->kind == Syntax::kCall || root->kind == Syntax::kAttribute) root = root->children[0];
  try {
    const Value value = e.evaluate(*root);
    return value.as<Decorator>() || (value.as<Namespace>() && value.as<Namespace>()->name.size() == 1);
  } catch (const Error&) {
    return false;
  }
}

bool is_ours(const Node& decorator) {
  const std::string_view name = (decorator.kind == Syntax::kCall ? decorator[0] : decorator).text;
  return name == "ir_module" || name == "prim_func";
}

/// The dtype in a statement of `body` such as `name = T.float16()`.
std::optional<DType> declared_dtype(const Node& body, std::string_view name) {
  for (const Node* statement : body.children) {
    if (statement->kind != Syntax::kAssign || (*statement)[0].text != name) continue;
    const Node& value = statement->last();
    if (value.kind == Syntax::kCall && value.children.size() == 1) return DType::parse(value[0].text);
  }
  return std::nullopt;
}

}  // namespace

void Report::add(const Error& error) {
  ++faults_;
  if (!is_full()) append(diagnostics_, error.diagnostics());
}

bool Report::is_full() const { return diagnostics_.size() >= kMaxDiagnostics; }

bool Report::attempt(const Evaluator& evaluator, const Node& node, FunctionRef<void()> step) {
  try {
    step();
    return true;
  } catch (Error& error) {
    add(error.locate(evaluator.span_of(node)));
    return false;
  }
}

std::optional<Definition> read_decorators(Evaluator& e, const Node& node) {
  std::optional<Decorator> options;
  std::string name(node.text);
  const Node* foreign = nullptr;
  for (const Node* decorator : node[0].children) {
    Value value;
    try {
      value = e.evaluate(*decorator);
    } catch (const Error&) {
      if (is_ours(*decorator) || starts_with_namespace(e, *decorator)) throw;
    }
    if (const auto* ours = value.as<Decorator>()) {
      options.emplace(*ours);
    } else if (const auto* renaming = value.as<GlobalName>()) {
      name = renaming->name;
    } else {
      foreign = decorator;
    }
  }
  if (!options) return std::nullopt;
  if (foreign) throw Error(codes::kNeedsPython, e.span_of(*foreign), "this decorator is Python, which is not run");
  if ((options->kind == Decorator::Kind::kModule) != (node.kind == Syntax::kClass)) {
    throw Error(codes::kMisplaced, e.span_of(node),
                "`@I.ir_module` goes on a class, and the other decorators on a `def`");
  }
  return Definition{&node, *options, std::move(name)};
}

Value make_macro(Evaluator& e, const Definition& definition) { return make_item<Macro>(definition, e.capture()); }

void forget_names(Evaluator& e, const Node& statement, const std::vector<Diagnostic>& why) {
  const auto forget = [&](const Node& name) { e.define(name.text, make_item<Unusable>(why)); };
  for_each_assigned_name(statement, forget);
  if (statement.kind == Syntax::kFor) for_each_target(statement[0], forget);
  if (statement.kind == Syntax::kAs) for_each_target(statement[1], forget);
  if (statement.kind == Syntax::kDef || statement.kind == Syntax::kClass) return;
  for (const Node* part : statement.children) {
    if (part && (statement.kind == Syntax::kGroup || part->kind == Syntax::kGroup)) forget_names(e, *part, why);
  }
}

BodyReader::BodyReader(Evaluator& evaluator, Report& report, Definition definition)
    : evaluator_(evaluator), report_(report), definition_(std::move(definition)), scope_(evaluator.inner_scope()) {
  symbols_.outer = evaluator.symbols;
}

Type BodyReader::declare() {
  const Override scope(evaluator_.scope, scope_);
  const Override symbols(evaluator_.symbols, &symbols_);
  const Override reader(evaluator_.reader, nullptr);
  const size_t faults = report_.faults();
  Type type;
  report_.attempt(evaluator_, *definition_.node, [&] {
    check_parameters();
    for (const Node* name : definition_.type_parameters().children) {
      evaluator_.define(name->text, make_item<TypeVariable>(std::string(name->text)));
    }
    for_each_node((*definition_.node)[2], [&](const Node& node) {
      if (node.kind != Syntax::kTuple && node.kind != Syntax::kList && node.text != "value") return;
      for (const Node* item : node.children) {
        if (item && item->kind == Syntax::kString) symbols_.quoted_names.insert(read_string(item->text));
      }
      if (node.text == "value" && node.children.size() == 1 && node[0].kind == Syntax::kString) {
        const std::string name = read_string(node[0].text);
        if (const std::optional<DType> dtype = declared_dtype(definition_.node->last(), name))
          symbols_.find_or_add(name, *dtype, evaluator_.span_of(node[0]));
      }
    });
    type = read_signature();
  });
  for (const auto& [name, symbol] : symbols_.by_name) scope_->names.try_emplace(name, symbol);
  return report_.faults() == faults ? type : Type();
}

void BodyReader::check_parameters() const {
  std::unordered_set<std::string_view> names;
  for (const Node* parameter : definition_.parameters()) {
    const Span span = evaluator_.span_of(*parameter);
    if (parameter->kind != Syntax::kParameter || parameter->children[1]) {
      throw Error(codes::kInvalidSignature, span, "a parameter cannot be starred or have a default");
    }
    if (!parameter->children[0])
      throw Error(codes::kInvalidSignature, span, "`{}` needs a type annotation", parameter->text);
    if (!names.insert(parameter->text).second)
      throw Error(codes::kDuplicate, span, "two parameters are named `{}`", parameter->text);
  }
}

Expr BodyReader::define() {
  const Override scope(evaluator_.scope, std::make_shared<Scope>(Scope{scope_}));
  const Override symbols(evaluator_.symbols, &symbols_);
  const Override reader(evaluator_.reader, this);
  return read_body();
}

PrimVar BodyReader::declare_scalar(const Node& parameter, DType dtype) {
  PrimVar symbol = prim_var(std::string(parameter.text), dtype, evaluator_.span_of(parameter));
  symbols_.by_name.emplace(parameter.text, symbol);
  evaluator_.define(parameter.text, symbol);
  return symbol;
}

PrimVar BodyReader::declared(const Node& name, const Declaration& declaration, const PrimVar& known) const {
  const DType dtype = declaration.var->dtype;
  if (!known) return prim_var(std::string(name.text), dtype, evaluator_.span_of(name));
  if (known->dtype == dtype) return known;
  throw Error(codes::kDTypeMismatch, evaluator_.span_of(name), "`{}` is declared as {}, but is {} already", name.text,
              dtype, known->dtype)
      .note(known->span, "`{}` is defined here", name.text);
}

void add_new_attrs(Attrs& attrs, const Attrs& more) {
  for (const auto& [key, value] : more) {
    if (attrs.contains(key)) throw Error(codes::kDuplicate, {}, "the function has the attribute `{}` already", key);
    attrs.set(key, value);
  }
}

Attrs BodyReader::attrs(bool is_public) const {
  Attrs result = attrs_;
  if (is_public && !result.contains(attr::kGlobalSymbol)) result.set(attr::kGlobalSymbol, definition_.name);
  return result;
}

void BodyReader::read_statements(Nodes statements) {
  const Evaluator::Nested nested(evaluator_, kLevelsPerStatement);
  while (!statements.empty()) {
    if (report_.is_full()) return report_.add(Error(std::vector<Diagnostic>()));
    const Node& statement = *std::exchange(statements, statements.subspan(1)).front();
    try {
      evaluator_.pending_names.clear();
      // A script can see the names around it anyway.
      if (statement.kind == Syntax::kOther && (statement.text == "nonlocal" || statement.text == "global")) continue;
      if (!returns_from_macro(statement, statements)) read(statement, statements);
    } catch (Error& error) {
      error.locate(evaluator_.span_of(statement));
      if (in_macro()) throw;
      report_.add(error);
      forget_names(evaluator_, statement);
    }
  }
}

bool BodyReader::returns_from_macro(const Node& statement, Nodes& rest) {
  if (!in_macro() || statement.kind != Syntax::kReturn) return false;
  if (statement.children[0]) *macro_result_ = evaluator_.evaluate(statement[0]);
  rest = {};
  return true;
}

Value BodyReader::expand(const Node& body) {
  Value result;
  const Override inside(macro_result_, &result);
  const Override names(evaluator_.pending_names, {});
  read_statements(body.children);
  return result;
}

Error BodyReader::unsupported(const Node& statement, std::string_view where) const {
  std::string what = statement.kind == Syntax::kAugmented ? strf("{}=", statement.text) : std::string(statement.text);
  constexpr std::pair<Syntax, std::string_view> kKeywords[] = {{Syntax::kFor, "for"},       {Syntax::kWhile, "while"},
                                                               {Syntax::kAssert, "assert"}, {Syntax::kImport, "import"},
                                                               {Syntax::kClass, "class"},   {Syntax::kDef, "def"}};
  for (const auto& [kind, keyword] : kKeywords) {
    if (kind == statement.kind) what = keyword;
  }
  return Error(codes::kInvalidStatement, evaluator_.span_of(statement), "`{}` cannot be used in {}", what, where);
}

}  // namespace relaxc::script
