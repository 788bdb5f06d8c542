#include "runtime/registry.h"

#include <cstdio>
#include <map>

#include "runtime/process_wide.h"
#include "support/codes.h"
#include "support/containers.h"

namespace relaxc {
namespace {

using Registry = std::map<std::string, Callable>;

/// Empty if there is none.
Callable find_function(const std::string& name) {
  const ProcessWide<Registry> registry;
  const Callable* function = find_in(*registry, name);
  return function ? *function : Callable();
}

}  // namespace

void register_function(const std::string& name, Callable function) {
  const ProcessWide<Registry> registry;
  std::swap((*registry)[name], function);  // The earlier one is destroyed outside the lock.
  if (!(*registry)[name]) registry->erase(name);
}

void write_output(const std::string& text) {
  if (const Callable write = find_function("relaxc.write")) {
    write(Values{text});
  } else {
    std::fwrite(text.data(), 1, text.size(), stdout);
    std::fflush(stdout);
  }
}

Callable registered_function(const std::string& name) {
  if (Callable function = find_function(name)) return function;
  throw Error(codes::kUndefinedName, {}, "no function is registered as `{}`", name)
      .suggest(name, mapped(*ProcessWide<Registry>(), [](const auto& entry) { return entry.first; }));
}

}  // namespace relaxc
