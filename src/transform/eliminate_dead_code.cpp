#include <algorithm>

#include "ir/mutator.h"
#include "transform/cleanup.h"
#include "transform/passes.h"

namespace relaxc {

Module eliminate_dead_code(const Module& module) {
  Module pruned = map_functions(module, [](Builder&, const Function& f) { return remove_dead_bindings(f); });
  std::vector<std::string> candidates = pruned.names();
  // Extern functions stand for something outside, and with no public function there is no telling what is wanted.
  std::erase_if(candidates, [&](const std::string& name) { return pruned.find(name)->is<ExternFuncNode>(); });
  const bool has_entry =
      std::ranges::any_of(candidates, [&](const std::string& name) { return is_public(pruned.find(name)); });
  return has_entry ? remove_if_unused(std::move(pruned), candidates) : pruned;
}

}  // namespace relaxc
