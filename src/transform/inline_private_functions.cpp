#include "analysis/uses.h"
#include "ir/mutator.h"
#include "ir/traverse.h"
#include "support/containers.h"
#include "transform/cleanup.h"
#include "transform/inline_call.h"
#include "transform/passes.h"

namespace relaxc {
namespace {

/// In the whole module. Past this, a function that calls another twice, which calls another twice, would grow without
/// bound.
constexpr size_t kMaxInlinedBindings = 200'000;

struct Candidate {
  Function function;
  size_t bindings = 0;
  bool has_branch = false;
};

class Inliner {
 public:
  explicit Inliner(const Module& module) : module_(module) {}

  Module run() {
    Module result = module_;
    for (auto& [name, function] : result.functions) {
      if (function->is<FunctionNode>()) function = expanded(name).function;
    }
    return remove_if_unused(std::move(result), inlined_);
  }

 private:
  bool may_inline(const std::string& name) {
    const auto [verdict, is_new] = verdicts_.try_emplace(name);
    const Expr function = module_.find(name);
    if (!is_new || !function->is<FunctionNode>() || is_public(function)) return verdict->second;
    const Attrs& attrs = attrs_of(function);
    return verdict->second = !attrs.flag(attr::kPrimitive) && !attrs.flag(attr::kForcePure) &&
                             !reachable_functions(module_, {name}).contains(name);
  }

  /// The function `name` with the calls in it inlined.
  const Candidate& expanded(const std::string& name) {
    if (const Candidate* done = find_in(done_, name)) return *done;
    Module alone;
    alone.functions[name] = module_.find(name);
    size_t added = 0;
    alone = rewrite_values(alone, [&](Builder& builder, const Expr& value) -> Expr {
      const auto* call = value->as<CallNode>();
      const auto* global = call ? call->callee->as<GlobalNode>() : nullptr;
      if (!global || !may_inline(global->name)) return {};
      const Candidate& callee = expanded(global->name);
      if ((callee.has_branch && builder.in_dataflow()) || total_added_ + callee.bindings > kMaxInlinedBindings)
        return {};
      added += callee.bindings + 1;
      total_added_ += callee.bindings + 1;
      inlined_.push_back(global->name);
      return inline_call(builder, *callee.function, call->args);
    });
    Candidate result{alone.find(name)->as<FunctionNode>()};
    if (added > 0) result.function = settle_dataflow_scopes(result.function);
    for_each_binding(result.function, [&](const Binding& binding) {
      ++result.bindings;
      result.has_branch |= binding.value->is<IfNode>();
    });
    return done_[name] = std::move(result);
  }

  const Module& module_;
  std::map<std::string, bool> verdicts_;
  std::map<std::string, Candidate> done_;
  std::vector<std::string> inlined_;
  size_t total_added_ = 0;
};

}  // namespace

Module inline_private_functions(const Module& module) { return Inliner(module).run(); }

}  // namespace relaxc
