#include "ir/codes.h"
#include "ir/mutator.h"
#include "support/containers.h"
#include "transform/optional_passes.h"

namespace relaxc {
namespace {

using Names = std::map<std::string, std::string>;

class Renamer : public Mutator {
 public:
  Renamer(Builder& builder, const Names& names) : Mutator(builder), names_(names) {}

 private:
  Expr visit_global(const Expr& global) override {
    const std::string* name = find_in(names_, global->to<GlobalNode>().name);
    return name ? Expr(edit(global->to<GlobalNode>(), [&](GlobalNode& own) { own.name = *name; })) : global;
  }

  const Names& names_;
};

}  // namespace

Module normalize_global_vars(const Module& module) {
  Names names;
  Module result = module;
  result.functions.clear();
  for (const auto& [name, function] : module.functions) {
    const auto* symbol = attrs_of(function)[attr::kGlobalSymbol].as<std::string>();
    if (!symbol) continue;
    if (!result.functions.emplace(names[name] = *symbol, function).second)
      throw Error(codes::kInvalidArgument, function->span, "two functions have the global_symbol `{}`", *symbol);
  }
  for (const auto& [name, function] : module.functions) {
    if (names.contains(name)) continue;
    std::string& own = names[name] = name;
    for (int i = 1; !result.functions.emplace(own, function).second; ++i) own = strf("{}{}", name, i);
  }
  return map_functions(result, [&](Builder& builder, const Function& f) { return Renamer(builder, names).mutate(f); });
}

Module attach_global_symbols(const Module& module) {
  Module result = module;
  for (auto& [name, function] : result.functions) {
    const bool has_body = function->is<FunctionNode>() || function->is<PrimFuncNode>();
    if (has_body && !is_public(function)) function = with_attr(function, attr::kGlobalSymbol, name);
  }
  return result;
}

}  // namespace relaxc
