#include "runtime/registry.h"

#include <cstdio>
#include <map>
#include <mutex>

#include "support/codes.h"
#include "support/containers.h"

namespace relaxc {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<std::string, Callable> functions;
};

/// Never destroyed: its functions may belong to an interpreter that has shut down.
Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

}  // namespace

void register_function(const std::string& name, Callable function) {
  const std::scoped_lock lock(registry().mutex);
  std::swap(registry().functions[name], function);
  if (!registry().functions[name]) registry().functions.erase(name);
}

void write_output(const std::string& text) {
  std::unique_lock lock(registry().mutex);
  const Callable* registered = find_in(registry().functions, "relaxc.write");
  const Callable write = registered ? *registered : Callable();
  lock.unlock();
  if (write) {
    write(Values{text});
  } else {
    std::fwrite(text.data(), 1, text.size(), stdout);
    std::fflush(stdout);
  }
}

Callable registered_function(const std::string& name) {
  const std::scoped_lock lock(registry().mutex);
  if (const Callable* function = find_in(registry().functions, name)) return *function;
  throw Error(codes::kUndefinedName, {}, "no function is registered as `{}`", name)
      .suggest(name, mapped(registry().functions, [](const auto& entry) { return entry.first; }));
}

}  // namespace relaxc
