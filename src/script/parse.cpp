#include "script/parse.h"

#include "analysis/codes.h"
#include "analysis/uses.h"
#include "analysis/well_formed.h"
#include "script/codes.h"
#include "script/library/library.h"
#include "script/meta/operators.h"
#include "script/read/module_reader.h"
#include "script/spelling.h"
#include "support/containers.h"

namespace relaxc::script {
namespace {

bool has_line(std::string_view text, std::string_view line) {
  for (size_t at = text.find(line); at != std::string_view::npos; at = text.find(line, at + 1)) {
    const std::string_view before = text.substr(0, text.substr(0, at).find_last_not_of(" \t") + 1);
    if (before.empty() || before.ends_with('\n') || before.ends_with('\r') || before == "\xEF\xBB\xBF") return true;
  }
  return false;
}

Dialect choose_dialect(const SyntaxTree& tree, Dialect asked) {
  const std::string& text = tree.source()->text();
  for (const Dialect dialect : {Dialect::kClassic, Dialect::kCurrent}) {
    if (has_line(text, dialect_comment(dialect))) return dialect;
  }
  if (asked != Dialect::kAuto) return asked;
  static constexpr std::string_view kNewMembers[] = {"sblock", "sblock_alloc_buffer", "let", "bind", "inline", "Any",
                                                     "ty",     "alloc_local"};
  bool has_new = has_line(text, "# from tvm.script import tirx");
  bool has_old = false;
  for_each_node(tree.root(), [&](const Node& node) {
    const std::string_view word = node.text;
    switch (node.kind) {
      case Syntax::kKeyword: has_new |= word == "s_tir" || word == "out_ty" || word == "ty_args"; break;
      case Syntax::kName: has_new |= word == "tirx" || word.ends_with(".tirx"); break;
      case Syntax::kString: has_new |= word.substr(1).starts_with("tirx."); break;
      case Syntax::kDef: has_new |= !node[0].children.empty() && !node[1].children.empty(); break;
      case Syntax::kAttribute:
        if (node[0].text != "T" && node[0].text != "R" && node[0].text != "I") break;
        has_new |= contains(kNewMembers, word) || (word == "meta_var" && node[0].text == "I");
        has_old |= word == "block";
        break;
      default: break;
    }
  });
  return has_new && !has_old ? Dialect::kCurrent : Dialect::kClassic;
}

/// A function outside a class may have any `global_symbol`. That becomes its name, unless either name is in use.
void name_by_symbols(Module& module) {
  for (const std::string& name : module.names()) {
    const Expr function = module.find(name);
    const auto* symbol = attrs_of(function)[attr::kGlobalSymbol].as<std::string>();
    if (!function->is<FunctionNode>() || !symbol || module.find(*symbol)) continue;
    const auto refers_to_it = [&](const auto& entry) { return contains(referenced_globals(entry.second), name); };
    if (std::ranges::any_of(module.functions, refers_to_it)) continue;
    module.functions.erase(name);
    module.functions[*symbol] = function;
  }
}

/// Reads the top level of a file: imports, constants and definitions. The rest is Python, and is skipped.
class FileReader {
 public:
  FileReader(const SyntaxTree& tree, const ParseOptions& options)
      : evaluator_(tree.source(), choose_dialect(tree, options.dialect), predefined_names(), options.host),
        checks_(options.check) {
    read(tree.root());
  }

  std::vector<Module> finish(const Ref<Source>& source) {
    std::vector<Diagnostic> diagnostics = report_.take();
    for (const std::shared_ptr<OpenModule>& open : modules_) {
      if (!open->checks) continue;
      if (open->is_bare) name_by_symbols(open->module);
      for (Diagnostic& found : check_well_formed(open->module)) {
        if (open->is_bare && found.code == codes::kGlobalSymbolMismatch) continue;
        const auto covers = [&](const auto& lines) {
          return found.span.line >= lines.first && found.span.line <= lines.second;
        };
        found.span = found.span.or_else(Span{source});
        if (std::ranges::none_of(open->faulty_lines, covers)) diagnostics.push_back(std::move(found));
      }
    }
    if (!diagnostics.empty()) {
      std::multimap<std::pair<uint32_t, uint32_t>, Diagnostic> by_place;
      for (const Diagnostic& each : diagnostics) by_place.emplace(std::pair(each.span.line, each.span.column), each);
      throw Error(mapped(by_place, [](const auto& entry) { return entry.second; }));
    }
    RELAXC_ASSERT(report_.faults() == 0);
    if (modules_.empty()) {
      throw Error(codes::kNoScript, Span{source}, "there is no TVMScript at the top level of this file")
          .help(
              "a module is a class under `@I.ir_module`, and a function a `def` under `@R.function` or `@T.prim_func`");
    }
    return mapped(modules_, [](const std::shared_ptr<OpenModule>& open) { return std::move(open->module); });
  }

 private:
  static bool is_limit(const Error* error) {
    return error && !error->diagnostics().empty() && error->code() == codes::kLimit;
  }

  void read(const Node& suite) {
    for (const Node* statement : suite.children) {
      if (statement->kind == Syntax::kDef || statement->kind == Syntax::kClass) {
        if (!report_.attempt(evaluator_, *statement, [&] { read_definition(*statement); }))
          forget_names(evaluator_, *statement);
        continue;
      }
      try {
        read_python(*statement);
      } catch (const Error& error) {
        // What it computed has been freed, and the script may not need it. A few such statements are forgiven.
        if (is_limit(&error) && refills_left_-- == 0) throw;
        if (is_limit(&error)) evaluator_.refill();
        skip(*statement, &error);
      }
    }
  }

  void read_python(const Node& statement) {
    const auto assign = [&](const Node& target, const Value& value) {
      if (target.kind != Syntax::kName) return skip(statement);
      const auto* declaration = value.as<Declaration>();
      evaluator_.define(target.text, declaration ? Value(declaration->var) : value);
    };
    switch (statement.kind) {
      case Syntax::kImport: return read_import(statement);
      case Syntax::kAssign: {
        const Value value = evaluator_.evaluate(statement.last());
        for (const Node* target : statement.children.first(statement.children.size() - 1))
          evaluator_.unpack(*target, value, assign);
        return;
      }
      case Syntax::kAnnotated:
        if (statement.children[2]) assign(statement[0], evaluator_.evaluate(statement[2]));
        return;
      case Syntax::kAugmented: {
        const Value before = evaluator_.evaluate(statement[0]);
        return assign(statement[0],
                      apply_binary(evaluator_, statement.text, before, evaluator_.evaluate(statement[1])));
      }
      case Syntax::kIf:
        if (const std::optional<bool> holds = python_truth(evaluator_.evaluate(statement[0]))) {
          if (const Node* chosen = statement.children[*holds ? 1 : 2]) read(*chosen);
          return;
        }
        [[fallthrough]];
      default: return skip(statement);
    }
  }

  /// Whatever `statement` might bind or change is unknown from here on. `cause` is why it could not be evaluated.
  void skip(const Node& statement, const Error* cause = nullptr) {
    Error why(codes::kNeedsPython, {}, "this name gets its value from Python, which is not run");
    why.note(evaluator_.span_of(statement), "it depends on this statement");
    if (is_limit(cause)) {
      why = *cause;
    } else if (cause && !cause->diagnostics().empty() && cause->code() != codes::kNeedsPython) {
      why.note(cause->diagnostics()[0].span, "{}", cause->diagnostics()[0].message);
    }
    forget_names(evaluator_, statement, why.diagnostics());
    if (statement.kind == Syntax::kDef || statement.kind == Syntax::kClass) return;
    const auto forget_if_mutable = [&](const Node& object) {
      const Value* value = object.kind == Syntax::kName ? evaluator_.scope->find(object.text) : nullptr;
      if (value && (value->as<Dict>() || (value->as<Sequence>() && !value->as<Sequence>()->is_tuple))) {
        evaluator_.define(object.text, make_item<Unusable>(why.diagnostics()));
      }
    };
    for_each_node(statement, [&](const Node& node) {
      if (node.kind == Syntax::kCall && node[0].kind == Syntax::kAttribute) forget_if_mutable(node[0][0]);
      if (node.kind != Syntax::kAssign && node.kind != Syntax::kAugmented && node.text != "del") return;
      const Node* target = node.children.empty() ? nullptr : node.children[0];
      if (!target || target->kind != Syntax::kSubscript) return;
      while (target->kind == Syntax::kSubscript) target = target->children[0];
      forget_if_mutable(*target);
    });
  }

  void read_import(const Node& statement) {
    for (const Node* item : statement.children) {
      const bool is_renamed = item->kind == Syntax::kAs;
      std::string_view path = (is_renamed ? (*item)[0] : *item).text;
      if (!is_renamed) path = path.substr(0, path.find('.'));
      const std::string_view name = is_renamed ? (*item)[1].text : path;
      std::optional<Value> value =
          find_import(evaluator_, statement.text.empty() ? std::string(path) : strf("{}.{}", statement.text, path));
      if (!value) {
        value = make_item<Unusable>(
            Error(codes::kNeedsPython, {}, "`{}` comes from a Python module, which is not run", name)
                .note(evaluator_.span_of(*item), "it is imported here")
                .diagnostics());
      }
      evaluator_.define(name, *value);
    }
  }

  void read_definition(const Node& node) {
    const std::optional<Definition> definition = read_decorators(evaluator_, node);
    if (!definition) return skip(node);
    switch (definition->options.kind) {
      case Decorator::Kind::kMacro:
      case Decorator::Kind::kInline: return evaluator_.define(node.text, make_macro(evaluator_, *definition));
      case Decorator::Kind::kPythonFunction:
        throw Error(codes::kMisplaced, {}, "`@I.pyfunc` needs a class that derives from `BasePyModule`");
      case Decorator::Kind::kModule:
        close_bare_module();
        modules_.push_back(std::make_shared<OpenModule>());
        modules_.back()->checks = checks_ && definition->options.checks;
        return read_class(evaluator_, report_, *definition, modules_.back());
      default:
        if (bare_ && bare_->members.contains(node.text)) close_bare_module();
        if (!bare_) bare_ = modules_.emplace_back(std::make_shared<OpenModule>());
        bare_->is_bare = true;
        bare_->checks &= checks_ && definition->options.checks;
        return read_bare_function(evaluator_, report_, *definition, *bare_);
    }
  }

  /// From here on, the names of its functions stand for the functions, and no longer for globals.
  void close_bare_module() {
    if (!bare_) return;
    for (const auto& [name, member] : bare_->members) {
      Value* value = find_in(evaluator_.scope->names, name);
      if (!value || !member.as<Expr>() || !python_equal(*value, member)) continue;
      *value = bare_->module.find((*member.as<Expr>())->to<GlobalNode>().name);
    }
    bare_ = nullptr;
  }

  Evaluator evaluator_;
  Report report_;
  bool checks_;
  int refills_left_ = 4;
  std::vector<std::shared_ptr<OpenModule>> modules_;
  std::shared_ptr<OpenModule> bare_;
};

}  // namespace
}  // namespace relaxc::script

namespace relaxc {

std::vector<Module> parse_modules(const Ref<Source>& source, const ParseOptions& options) {
  const script::SyntaxTree tree(source);
  return script::FileReader(tree, options).finish(source);
}

Module parse_module(const Ref<Source>& source, const ParseOptions& options) {
  return std::move(parse_modules(source, options).back());
}

}  // namespace relaxc
