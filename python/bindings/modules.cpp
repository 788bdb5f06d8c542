// Modules and functions as wholes: editing, printing and comparing them.

#include "api.h"
#include "ir/equal.h"
#include "script/print.h"
#include "support/codes.h"
#include "support/containers.h"

namespace relaxc::python {
namespace {

using script::Dict;
using script::make_item;

bool is_function(const Expr& expr) {
  return expr->is<FunctionNode>() || expr->is<PrimFuncNode>() || expr->is<ExternFuncNode>();
}

Expr to_function(const Meta& value) {
  const Expr* expr = value.as<Expr>();
  if (!expr || !is_function(*expr)) throw wrong_value("a Relax function, a PrimFunc or an extern function", value);
  return *expr;
}

const Dict::Entries& entries_of(const Meta& value) {
  if (!value.as<Dict>()) throw wrong_value("a dict", value);
  return value.as<Dict>()->entries;
}

Meta make_module(Evaluator& e, const Bound& a) {
  Module module;
  for (const auto& [name, function] : entries_of(a[0])) module.functions[to_text(name)] = to_function(function);
  module.attrs = to_attrs(e, a[1]);
  for (const auto& [name, infos] : entries_of(a[2])) {
    module.global_infos[to_text(name)] = mapped(to_values(infos), [](const Meta& value) {
      return unbox<GlobalInfo>(value, "a device with a target, or a mesh");
    });
  }
  return box(std::move(module));
}

Meta module_parts(Evaluator& /*e*/, const Bound& a) {
  const Module& module = unbox<Module>(a[0], "a module");
  Dict::Entries functions;
  Dict::Entries infos;
  for (const auto& [name, function] : module.functions) functions.emplace_back(name, function);
  for (const auto& [name, list] : module.global_infos)
    infos.emplace_back(name, script::list_of(mapped(list, script::box_info)));
  return script::tuple_of(
      {make_item<Dict>(std::move(functions)), from_attr(module.attrs), make_item<Dict>(std::move(infos))});
}

Meta with_attrs(Evaluator& e, const Bound& a) {
  const Expr function = to_function(a[0]);
  const auto change = [&](auto& node) { node.attrs = to_attrs(e, a[1]); };
  if (const auto* relax = function->as<FunctionNode>()) return edit(*relax, change);
  if (const auto* kernel = function->as<PrimFuncNode>()) return edit(*kernel, change);
  return edit(function->to<ExternFuncNode>(), change);
}

/// Any piece of IR but a module, inside an expression that is equal to another such exactly when the pieces are.
Expr as_expression(const Meta& value) {
  const auto holding = [](Exprs args, Attrs attrs = {}, Types types = {}) -> Expr {
    return make_call(make_extern_func(""), std::move(args), std::move(attrs), std::move(types));
  };
  if (const auto* expr = value.as<Expr>()) return *expr;
  if (const auto* type = value.as<Type>()) return holding({}, {}, {*type});
  if (const auto* prim = value.as<PrimExpr>()) return make_prim_value(*prim);
  if (const auto* buffer = value.as<Buffer>()) return make_prim_func({buffer_param(*buffer)}, {});
  if (const auto* body = boxed<Body>(value)) return make_prim_func({}, *body);
  if (const auto* block = boxed<BlockOnly>(value)) return make_prim_func({}, {block->stmt});
  if (const auto* binding = boxed<Binding>(value)) return make_seq({{false, {*binding}}}, make_tuple({}));
  if (const auto* block = boxed<BindingBlock>(value)) return make_seq({*block}, make_tuple({}));
  if (const auto* attribute = boxed<AttrValue>(value)) return holding({}, {{"value", *attribute}});
  if (const auto* tensor = boxed<Tensor>(value)) return make_constant(*tensor);
  if (const auto* items = value.as<script::Sequence>()) return holding(mapped(items->items, as_expression));
  if (const auto* dict = value.as<Dict>()) {
    return holding(mapped(dict->entries, [&](const auto& entry) {
      return holding({as_expression(entry.first), as_expression(entry.second)});
    }));
  }
  if (const std::optional<int64_t> integer = value.as_int()) return holding({}, {{"value", *integer}});
  if (const auto* real = value.as<double>()) return holding({}, {{"value", *real}});
  if (const auto* text = value.as<std::string>()) return holding({}, {{"value", *text}});
  if (boxed<Module>(value) || (class_of(value).empty() && !value.is_none())) throw wrong_value("a piece of IR", value);
  return holding(mapped(fields_of(value), [](const auto& field) { return as_expression(field.second); }),
                 {{"class", class_of(value)}});
}

FreeVars free_vars_of(const Meta& maps) { return to_bool(maps) ? FreeVars::kPaired : FreeVars::kByIdentity; }

/// None, or where they differ and the place in each.
Meta difference(Evaluator& /*e*/, const Bound& a) {
  const Module* first = boxed<Module>(a[0]);
  const Module* second = boxed<Module>(a[1]);
  std::optional<Difference> found = Difference{"their kinds", {}, {}};
  if (first && second) found = first_difference(*first, *second);
  if (!first && !second) found = first_difference(as_expression(a[0]), as_expression(a[1]), free_vars_of(a[2]));
  return found ? script::tuple_of({found->where, to_string(found->first), to_string(found->second)}) : Meta();
}

Meta print(Evaluator& /*e*/, const Bound& a) {
  const PrintOptions options{.dialect = to_bool(a[1]) ? Dialect::kCurrent : Dialect::kClassic,
                             .with_constants = to_bool(a[2])};
  if (const auto* module = boxed<Module>(a[0])) return print_script(*module, options);
  if (const auto* type = a[0].as<Type>()) return to_string(*type);
  if (const auto* prim = a[0].as<PrimExpr>()) return to_string(*prim);
  const Expr* expr = a[0].as<Expr>();
  if (expr && ((*expr)->is<FunctionNode>() || (*expr)->is<PrimFuncNode>())) return print_script(*expr, options);
  return boxed<Body>(a[0]) ? print_script(as_expression(a[0]), options) : Meta();
}

}  // namespace

Module to_module(const Meta& value) {
  if (const auto* module = boxed<Module>(value)) return *module;
  const Expr function = to_function(value);
  const std::string* symbol = attrs_of(function)[attr::kGlobalSymbol].as<std::string>();
  Module module;
  module.functions[symbol ? *symbol : "main"] = symbol ? function : with_attr(function, attr::kGlobalSymbol, "main");
  return module;
}

void add_modules(Namespace& api) {
  api.define("Module", "functions, attrs, global_infos", make_module);
  api.define("as_module", "value", [](Evaluator&, const Bound& a) { return box(to_module(a[0])); });
  api.define("module_parts", "module", module_parts);
  api.define("global_of", "module, name", [](Evaluator&, const Bound& a) {
    const Module& module = unbox<Module>(a[0], "a module");
    if (module.find(to_text(a[1]))) return module.global(to_text(a[1]));
    throw Error(codes::kUndefinedName, {}, "the module has no function `{}`", to_text(a[1]))
        .suggest(to_text(a[1]), module.names());
  });
  api.define("with_attrs", "function, attrs", with_attrs);
  api.define("difference", "lhs, rhs, map_free_vars", difference);
  api.define("hash", "value, map_free_vars", [](Evaluator&, const Bound& a) {
    const Module* module = boxed<Module>(a[0]);
    return module ? structural_hash(*module) : structural_hash(as_expression(a[0]), free_vars_of(a[1]));
  });
  api.define("print", "value, is_current, with_constants", print);
}

}  // namespace relaxc::python
