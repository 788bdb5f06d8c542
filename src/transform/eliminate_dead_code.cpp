#include <algorithm>

#include "analysis/hidden_effects.h"
#include "ir/mutator.h"
#include "transform/cleanup.h"
#include "transform/passes.h"

namespace relaxc {
namespace {

Module prune(const Module& module, FunctionRef<bool(const Binding&)> is_kept) {
  Module pruned = map_functions(module, [&](Builder&, const Function& f) { return remove_dead_bindings(f, is_kept); });
  std::vector<std::string> candidates = pruned.names();
  // Extern functions stand for something outside, and with no public function there is no telling what is wanted.
  std::erase_if(candidates, [&](const std::string& name) { return pruned.find(name)->is<ExternFuncNode>(); });
  const bool has_entry =
      std::ranges::any_of(candidates, [&](const std::string& name) { return is_public(pruned.find(name)); });
  return has_entry ? remove_if_unused(std::move(pruned), candidates) : pruned;
}

}  // namespace

Module eliminate_dead_code(const Module& module) {
  return prune(module, [](const Binding&) { return false; });
}

Module remove_dead_computations(const Module& module) { return prune(module, HiddenEffects(module)); }

}  // namespace relaxc
