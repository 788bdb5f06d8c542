#include "script/print.h"

#include "script/codes.h"
#include "script/meta/builtin.h"
#include "script/print/printer.h"
#include "script/spelling.h"
#include "script/syntax/literal.h"
#include "support/containers.h"

namespace relaxc::script {
namespace {

/// Globals keep their names where Python allows it.
void name_members(Document& document) {
  NameSupply supply;
  const auto is_usable = [](const std::string& name) { return is_identifier(name) && !is_reserved(name); };
  for (const auto& [name, function] : document.module.functions) {
    if (is_usable(name)) supply.reserve(name);
  }
  for (const auto& [name, function] : document.module.functions) {
    document.members[name] =
        is_usable(name) ? name : supply.fresh(as_identifier(name) + (is_reserved(as_identifier(name)) ? "f" : ""));
  }
}

void print_global(Document& document, const std::string& name, const Expr& function, Writer& out) {
  if (const auto* external = function->as<ExternFuncNode>()) {
    const auto* source = external->attrs["python_source"].as<std::string>();
    if (!source)
      return out.line(strf("{} = R.ExternFunc({})", document.member(name), string_literal(external->symbol)));
    out.line("@I.pyfunc");
    return for_each_part(*source, "\n", [&](std::string_view line) { out.line(line); });
  }
  if (document.member(name) != name) out.line("@X.named(" + string_literal(name) + ")");
  if (const auto* kernel = function->as<PrimFuncNode>()) return print_prim_func(document, name, *kernel, out);
  if (const auto* relax = function->as<FunctionNode>()) return print_function(document, name, *relax, out);
  throw Error(codes::kInvalidGlobal, function->span, "`{}` is not a function", name);
}

void print_members(Document& document, Writer& out) {
  const Module& module = document.module;
  const size_t start = out.text().size();
  Printer printer(document, kInt64);
  Attrs attrs = module.attrs;
  attrs.erase("base_py_module");
  if (!attrs.empty()) out.line("I.module_attrs(" + printer.attrs(attrs) + ")");
  const auto entry = [&](const auto& each) {
    const auto info = [&](const GlobalInfo& item) { return printer.global_info(item); };
    return strf("{}: [{}]", string_literal(each.first), join(mapped(each.second, info)));
  };
  if (!module.global_infos.empty())
    out.line("I.module_global_infos({" + join(mapped(module.global_infos, entry)) + "})");
  for (const ExprKind kind : {ExprKind::kExternFunc, ExprKind::kPrimFunc, ExprKind::kFunction}) {
    for (const auto& [name, function] : module.functions) {
      const bool is_other = function->kind != ExprKind::kExternFunc && function->kind != ExprKind::kPrimFunc;
      if ((is_other ? ExprKind::kFunction : function->kind) != kind) continue;
      if (out.text().size() > start) out.line("");
      print_global(document, name, function, out);
    }
  }
  if (out.text().size() == start) out.line("pass");
}

/// `body` under the dialect's comment and the table of constants.
std::string finish(const Document& document, const Writer& body) {
  std::string text = strf("{}\n", dialect_comment(document.options.dialect));
  if (document.constants.empty()) return text + body.text();
  if (!document.options.with_constants) return text + "# Large constants are left out.\n" + body.text();
  text += "metadata = {\"relax.expr.Constant\": [\n";
  for (const Tensor& tensor : document.constants) {
    text += "    X.const(\"" + to_base64(tensor.bytes.view());
    text += strf("\", {}, \"{}\"),\n", tuple_text(Ints(tensor.shape.begin(), tensor.shape.end())), tensor.dtype);
  }
  text += "]}\n\n";
  text += body.text();
  return text;
}

}  // namespace
}  // namespace relaxc::script

namespace relaxc {

std::string print_script(const Module& module, const PrintOptions& options) {
  const Module spelled = options.dialect == Dialect::kCurrent ? script::without_tir_vars(module) : module;
  script::Document document{options, spelled};
  script::name_members(document);
  script::Writer out(0);
  out.line(document.is_current() ? "@I.ir_module(s_tir=True)" : "@I.ir_module");
  out.suite(module.attrs.flag("base_py_module") ? "class Module(BasePyModule)" : "class Module",
            [&] { script::print_members(document, out); });
  return script::finish(document, out);
}

std::string print_script(const Expr& function, const PrintOptions& options) {
  const Module none;
  script::Document document{options, none};
  const bool has_attrs = function->is<FunctionNode>() || function->is<PrimFuncNode>();
  const std::string* symbol = has_attrs ? attrs_of(function)[attr::kGlobalSymbol].as<std::string>() : nullptr;
  script::Writer out(0);
  script::print_global(document, symbol ? *symbol : "main", function, out);
  return script::finish(document, out);
}

}  // namespace relaxc
