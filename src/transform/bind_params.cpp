// Both passes that replace part of a signature with values.

#include <set>

#include "analysis/uses.h"
#include "arith/build.h"
#include "ir/codes.h"
#include "ir/lattice.h"
#include "ir/mutator.h"
#include "support/containers.h"
#include "transform/cleanup.h"
#include "transform/passes.h"

namespace relaxc {
namespace {

bool is_chosen(const Module& module, const Function& function, const std::string& only) {
  if (only.empty()) return is_public(function);
  if (module.find(only)) return module.find(only) == function;
  throw Error(codes::kUndefinedName, {}, "the module has no function `{}`", only).suggest(only, module.names());
}

template <class Given>
void require_all_met(const Given& given, const std::set<std::string>& met, std::string_view what) {
  for (const auto& [name, value] : given) {
    if (met.contains(name)) continue;
    Error error(codes::kUndefinedName, {}, "there is no {} named `{}` to bind", what, name);
    throw met.empty() ? std::move(error) : error.help("there are: {}", join(met));
  }
}

}  // namespace

Function bind_params(const Function& function, const std::unordered_map<Var, Expr>& values) {
  Builder builder;
  Mutator binder(builder);
  FunctionNode shorter = *function;
  shorter.params.clear();
  for (const Var& param : function->params) {
    const Expr* value = find_in(values, param);
    if (!value) {
      shorter.params.push_back(param);
      continue;
    }
    const Type& given = (*value)->type;
    if (!given || !is_leaf(*value) || !free_vars(*value).empty())
      throw Error(codes::kInvalidArgument, param->span, "`{}` can be bound only to a constant, a shape or a scalar",
                  param->name);
    Substitution symbols;
    match_symbols(binder.mutate(param->type), given, symbols);
    for (const auto& [symbol, extent] : symbols) binder.replace(symbol, extent);
    const Type expected = binder.mutate(param->type);
    Analyzer analyzer;
    if (base_check(expected, given, analyzer) == BaseCheck::kContradiction)
      throw Error(mismatch_code(expected, given), param->span, "`{}` is {}, but is bound to {}", param->name, expected,
                  given);
    binder.replace(param, *value);
    const std::optional<int64_t> inputs = shorter.attrs[attr::kNumInput].as_int();
    if (inputs && std::ssize(shorter.params) < *inputs) shorter.attrs.set(attr::kNumInput, *inputs - 1);
  }
  return binder.mutate(make(std::move(shorter)));
}

Function bind_symbols(const Function& function, const Substitution& values) {
  Builder builder;
  Mutator binder(builder);
  for (const auto& [symbol, value] : values) binder.replace(symbol, cast(symbol->dtype, value));
  const Function bound = binder.mutate(function);
  if (const PrimExprs symbols = undefined_symbols(bound); !symbols.empty())
    throw Error(codes::kUndefinedName, function->span, "after binding, nothing in the function defines `{}`",
                symbols[0]);
  return bound;
}

Module bind_params(const Module& module, const std::map<std::string, Tensor>& values, const std::string& only) {
  std::set<std::string> met;
  Module result = map_functions(module, [&](Builder&, const Function& function) {
    if (!is_chosen(module, function, only)) return function;
    std::unordered_map<Var, Expr> own;
    for (const Var& param : function->params) {
      met.insert(param->name);
      if (const Tensor* tensor = find_in(values, param->name)) own[param] = make_constant(*tensor);
    }
    return bind_params(function, own);
  });
  require_all_met(values, met, "parameter");
  return result;
}

Module bind_symbolic_vars(const Module& module, const std::map<std::string, int64_t>& values, const std::string& only) {
  std::set<std::string> met;
  Module result = map_functions(module, [&](Builder&, const Function& function) {
    if (!is_chosen(module, function, only)) return function;
    Substitution own;
    for (const Var& param : function->params) {
      for (const PrimVar& symbol : definable_symbols(param->type)) {
        met.insert(symbol->text);
        if (const int64_t* value = find_in(values, symbol->text)) own[symbol] = *value;
      }
    }
    return bind_symbols(function, own);
  });
  require_all_met(values, met, "dimension");
  return result;
}

}  // namespace relaxc
