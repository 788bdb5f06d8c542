// Both passes that replace part of a signature with values.

#include <set>

#include "arith/build.h"
#include "ir/codes.h"
#include "ir/lattice.h"
#include "ir/mutator.h"
#include "support/containers.h"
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

Module bind_params(const Module& module, const std::map<std::string, Tensor>& values, const std::string& only) {
  std::set<std::string> met;
  Module result = map_functions(module, [&](Builder& builder, const Function& function) {
    if (!is_chosen(module, function, only)) return function;
    Mutator binder(builder);
    FunctionNode shorter = *function;
    shorter.params.clear();
    for (const Var& param : function->params) {
      met.insert(param->name);
      const Tensor* tensor = find_in(values, param->name);
      if (!tensor) {
        shorter.params.push_back(param);
        continue;
      }
      const Expr constant = make_constant(*tensor);
      Substitution symbols;
      match_symbols(binder.mutate(param->type), constant->type, symbols);
      for (const auto& [symbol, extent] : symbols) binder.replace(symbol, extent);
      const Type expected = binder.mutate(param->type);
      Analyzer analyzer;
      if (base_check(expected, constant->type, analyzer) == BaseCheck::kContradiction) {
        throw Error(mismatch_code(expected, constant->type), param->span, "`{}` is {}, but is bound to {}", param->name,
                    expected, constant->type);
      }
      binder.replace(param, constant);
      const std::optional<int64_t> inputs = shorter.attrs[attr::kNumInput].as_int();
      if (inputs && std::ssize(shorter.params) < *inputs) shorter.attrs.set(attr::kNumInput, *inputs - 1);
    }
    return binder.mutate(make(std::move(shorter)));
  });
  require_all_met(values, met, "parameter");
  return result;
}

Module bind_symbolic_vars(const Module& module, const std::map<std::string, int64_t>& values, const std::string& only) {
  std::set<std::string> met;
  Module result = map_functions(module, [&](Builder& builder, const Function& function) {
    if (!is_chosen(module, function, only)) return function;
    Mutator binder(builder);
    for (const Var& param : function->params) {
      for (const PrimVar& symbol : definable_symbols(param->type)) {
        met.insert(symbol->text);
        if (const int64_t* value = find_in(values, symbol->text))
          binder.replace(symbol, prim_const(symbol->dtype, *value));
      }
    }
    return binder.mutate(function);
  });
  require_all_met(values, met, "dimension");
  return result;
}

}  // namespace relaxc
