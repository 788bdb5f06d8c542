#include "ir/module.h"

#include "support/containers.h"

namespace relaxc {

Expr Module::find(std::string_view name) const {
  const Expr* function = find_in(functions, name);
  return function ? *function : Expr();
}

Expr Module::global(std::string_view name) const {
  const Expr function = find(name);
  RELAXC_ASSERT(function);
  return make_global(std::string(name), function->type);
}

std::vector<std::string> Module::names() const {
  return mapped(functions, [](const auto& entry) { return entry.first; });
}

const Attrs& attrs_of(const Expr& function) {
  if (const auto* relax = function->as<FunctionNode>()) return relax->attrs;
  if (const auto* kernel = function->as<PrimFuncNode>()) return kernel->attrs;
  RELAXC_ASSERT(function->is<ExternFuncNode>());
  return function->to<ExternFuncNode>().attrs;
}

Expr with_attr(const Expr& function, std::string_view name, AttrValue value) {
  const auto change = [&](auto& node) { node.attrs.set(name, std::move(value)); };
  if (const auto* relax = function->as<FunctionNode>()) return edit(*relax, change);
  if (const auto* kernel = function->as<PrimFuncNode>()) return edit(*kernel, change);
  RELAXC_ASSERT(function->is<ExternFuncNode>());
  return edit(function->to<ExternFuncNode>(), change);
}

bool is_public(const Expr& function) { return attrs_of(function).contains(attr::kGlobalSymbol); }

}  // namespace relaxc
