#include "script/read/module_reader.h"

#include "script/codes.h"
#include "script/meta/convert.h"
#include "script/read/relax_reader.h"
#include "script/read/tir_reader.h"
#include "support/containers.h"

namespace relaxc::script {
namespace {

using Kind = Decorator::Kind;

/// A module's class. From inside the module its members are globals, and from outside they are the functions.
struct ModuleClass final : Item {
  ModuleClass(std::string name, std::shared_ptr<OpenModule> open) : name(std::move(name)), open(std::move(open)) {}

  std::string describe() const override { return strf("the module `{}`", name); }

  std::optional<Value> attribute(Evaluator& e, std::string_view member) const override {
    const Value* value = find_in(open->members, member);
    if (!value) return std::nullopt;
    if (value->as<Unusable>()) throw Error(std::vector<Diagnostic>());
    const auto* global = value->as<Expr>();
    if (!global || e.module == &open->module) return *value;
    return open->module.find((*global)->to<GlobalNode>().name);
  }

  std::optional<Value> subscript(Evaluator& e, const Value& index) const override {
    return attribute(e, to_text(index));
  }

  std::vector<std::string> attribute_names() const override {
    return mapped(open->members, [](const auto& entry) { return entry.first; });
  }

  std::string name;
  std::shared_ptr<OpenModule> open;
};

/// The text of a `def`, moved to the margin.
std::string source_of(const Span& span, const Node& def) {
  std::string text;
  const size_t margin = span.source->line(def.begin.line).find_first_not_of(" \t");
  for (uint32_t number = def.begin.line; number <= def.last().end.line; ++number) {
    const std::string_view line = span.source->line(number);
    text += line.substr(std::min({margin, line.find_first_not_of(" \t"), line.size()}));
    text += '\n';
  }
  return text;
}

class ModuleReader {
 public:
  ModuleReader(Evaluator& evaluator, Report& report, OpenModule& open)
      : evaluator_(evaluator), report_(report), open_(open), module_(evaluator.module, &open.module) {}

  void read_class(const Node& node) {
    const auto is_base = [](const Node* base) { return base->text == "BasePyModule"; };
    is_python_module_ = std::ranges::any_of(node[1].children, is_base);
    for (const Node* statement : node.last().children) {
      if (statement->kind == Syntax::kDef) continue;
      if (!report_.attempt(evaluator_, *statement, [&] { read_statement(*statement); }))
        forget_names(evaluator_, *statement);
    }
    if (is_python_module_) open_.module.attrs.set("base_py_module", true);

    std::vector<std::unique_ptr<BodyReader>> readers;
    for (const Node* def : node.last().children) {
      if (def->kind != Syntax::kDef) continue;
      if (report_.attempt(evaluator_, *def, [&] { readers.push_back(declare_member(*def, node.last().children)); }))
        continue;
      open_.members.try_emplace(std::string(def->text), make_item<Unusable>());
    }
    // A PrimFunc's purity and the types of its handles come from its body, and its callers need them.
    for (const Kind kind : {Kind::kPrimFunc, Kind::kFunction}) {
      for (const std::unique_ptr<BodyReader>& reader : readers) {
        if (reader && reader->definition().options.kind == kind) define(*reader);
      }
    }
  }

  /// Null if the signature has an error.
  std::unique_ptr<BodyReader> declare(const Definition& definition) {
    std::unique_ptr<BodyReader> reader;
    if (definition.options.kind == Kind::kPrimFunc) {
      reader = std::make_unique<TirReader>(evaluator_, report_, definition);
    } else {
      reader = std::make_unique<RelaxReader>(evaluator_, report_, definition, open_.checks);
    }
    const Type type = reader->declare();
    open_.members[std::string(definition.node->text)] =
        type ? Value(make_global(definition.name, type)) : make_item<Unusable>();
    if (!type) return nullptr;
    // Until its body is read, the function's place is held by a stand-in.
    open_.module.functions[definition.name] = with_type(make_extern_func(definition.name), type);
    return reader;
  }

  void define(BodyReader& reader) {
    const Definition& definition = reader.definition();
    const size_t faults = report_.faults();
    Value& member = open_.members[std::string(definition.node->text)];
    report_.attempt(evaluator_, *definition.node, [&] { open_.module.functions[definition.name] = reader.define(); });
    if (report_.faults() == faults) {
      member = open_.module.global(definition.name);
      return;
    }
    open_.faulty_lines.emplace_back(definition.node->begin.line, definition.body().end.line);
    if (!definition.result()) member = make_item<Unusable>();
  }

 private:
  void read_statement(const Node& statement) {
    if (statement.kind == Syntax::kExpression) {
      evaluator_.evaluate(statement[0]);
    } else if (statement.kind == Syntax::kAssign && statement.children.size() == 2) {
      evaluator_.unpack(statement[0], evaluator_.evaluate(statement[1]),
                        [&](const Node& name, const Value& value) { assign(name, value); });
    } else if (statement.text != "pass") {
      throw Error(codes::kInvalidStatement, {}, "a module's class holds only functions, assignments and calls");
    }
  }

  void assign(const Node& name, const Value& value) {
    if (name.kind != Syntax::kName)
      throw Error(codes::kInvalidStatement, {}, "a module's class can only assign to a name");
    const auto* expr = value.as<Expr>();
    if (expr && ((*expr)->is<ExternFuncNode>() || (*expr)->is<FunctionNode>() || (*expr)->is<PrimFuncNode>())) {
      const std::string global(name.text);
      check_is_new(name, global);
      return add(name, global, is_public(*expr) ? with_attr(*expr, attr::kGlobalSymbol, global) : *expr);
    }
    evaluator_.define(name.text, value.as<Alias>() ? value.as<Alias>()->value : value);
  }

  void check_is_new(const Node& name, const std::string& global) {
    const auto [first, is_new] = places_.try_emplace(global, &name);
    if (is_new && !open_.members.contains(name.text)) return;
    throw Error(codes::kDuplicate, evaluator_.span_of(name), "the module has a function `{}` already", name.text)
        .note(evaluator_.span_of(*first->second), "the first one is here");
  }

  void add(const Node& name, const std::string& global, const Expr& function) {
    open_.module.functions[global] = function;
    open_.members[std::string(name.text)] = open_.module.global(global);
  }

  /// Null if there is no body left to read.
  std::unique_ptr<BodyReader> declare_member(const Node& def, Nodes siblings) {
    std::optional<Definition> definition = read_decorators(evaluator_, def);
    if (!definition) {
      if (is_python_module_) return nullptr;
      throw Error(codes::kInvalidSignature, {}, "`{}` needs the decorator `@R.function` or `@T.prim_func`", def.text);
    }
    check_is_new(def, definition->name);
    definition->siblings = siblings;
    const Kind kind = definition->options.kind;
    if (kind == Kind::kFunction || kind == Kind::kPrimFunc) return declare(*definition);
    if (kind == Kind::kPythonFunction) {
      add_python_function(*definition);
    } else {
      evaluator_.define(def.text, open_.members[std::string(def.text)] = make_macro(evaluator_, *definition));
    }
    return nullptr;
  }

  void add_python_function(const Definition& definition) {
    if (!is_python_module_)
      throw Error(codes::kMisplaced, {}, "`@I.pyfunc` needs a class that derives from `BasePyModule`");
    const Span span = evaluator_.span_of(*definition.node);
    const Expr function =
        edit(make_extern_func(definition.name, span)->to<ExternFuncNode>(), [&](ExternFuncNode& node) {
          node.attrs = {{"is_pyfunc", true},
                        {"function_type", "python"},
                        {"python_function_name", definition.name},
                        {"python_source", source_of(span, *definition.node)},
                        {"python_packed_func", definition.name}};
        });
    add(*definition.node, definition.name, function);
  }

  Evaluator& evaluator_;
  Report& report_;
  OpenModule& open_;
  Override<Module*> module_;
  std::map<std::string, const Node*> places_;
  bool is_python_module_ = false;
};

}  // namespace

void read_class(Evaluator& evaluator, Report& report, const Definition& definition,
                const std::shared_ptr<OpenModule>& open) {
  evaluator.define(definition.node->text, make_item<ModuleClass>(definition.name, open));
  const Override scope(evaluator.scope, evaluator.inner_scope());
  ModuleReader(evaluator, report, *open).read_class(*definition.node);
}

void read_bare_function(Evaluator& evaluator, Report& report, const Definition& definition, OpenModule& open) {
  ModuleReader reader(evaluator, report, open);
  const auto publish = [&] {
    evaluator.define(definition.node->text, open.members.find(definition.node->text)->second);
  };
  if (const std::unique_ptr<BodyReader> body = reader.declare(definition)) {
    publish();
    reader.define(*body);
  }
  publish();
}

}  // namespace relaxc::script
