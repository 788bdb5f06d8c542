#include "analysis/hidden_effects.h"

#include <unordered_map>

#include "analysis/effects.h"
#include "analysis/uses.h"
#include "ir/traverse.h"
#include "ops/loop.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// Whether `call` runs code that is not in the module, or overwrites an argument.
bool is_taken_on_trust(const CallNode& call) {
  static constexpr std::string_view kTakenOnTrust[] = {"call_dps_packed", "call_inplace_packed", "call_pure_packed",
                                                       "call_py_func",    "call_tir_inplace",    "invoke_pure_closure"};
  const Expr function = function_called_by(call);
  return function ? !function->is<GlobalNode>() : contains(kTakenOnTrust, call.op()->name);
}

bool hides_effect(const Binding& binding, FunctionRef<bool(const std::string&)> global_does) {
  const auto* shape = binding.cast ? binding.value->type->as<ShapeType>() : nullptr;
  bool found = shape && shape->extents;
  for_each_call_made(binding.value, [&](const CallNode& call) {
    const Expr function = function_called_by(call);
    const auto* global = function ? function->as<GlobalNode>() : nullptr;
    found |= global ? global_does(global->name) : is_taken_on_trust(call);
  });
  return found;
}

}  // namespace

bool may_hide_effect(const Binding& binding) {
  return hides_effect(binding, [](const std::string&) { return true; });
}

HiddenEffects::HiddenEffects(const Module& module) {
  std::unordered_map<std::string, std::vector<std::string>> users;
  std::vector<std::string> pending;
  for (const auto& [name, function] : module.functions) {
    bool has_effect = function->is<ExternFuncNode>();
    walk(function, [&](const Expr& expr) {
      const auto* call = expr->as<CallNode>();
      has_effect |= call && (is_taken_on_trust(*call) || effect_of(*call) == Effect::kImpure);
    });
    if (has_effect) pending.push_back(name);
    for (const std::string& used : referenced_globals(function)) users[used].push_back(name);
  }
  globals_.insert(pending.begin(), pending.end());
  for (size_t next = 0; next < pending.size(); ++next) {
    for (const std::string& user : users[pending[next]]) {
      if (globals_.insert(user).second) pending.push_back(user);
    }
  }
}

bool HiddenEffects::operator()(const Binding& binding) const {
  return hides_effect(binding, [&](const std::string& name) { return globals_.contains(name); });
}

}  // namespace relaxc
