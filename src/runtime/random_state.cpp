#include "runtime/random_state.h"

#include <atomic>
#include <random>

#include "runtime/process_wide.h"

namespace relaxc {
namespace {

struct Seed {
  std::optional<uint64_t> chosen;
};

uint64_t next_seed() {
  if (const std::optional<uint64_t> chosen = ProcessWide<Seed>()->chosen) return *chosen;
  std::random_device system;
  return std::uniform_int_distribution<uint64_t>()(system);
}

}  // namespace

void set_random_seed(std::optional<uint64_t> seed) { ProcessWide<Seed>()->chosen = seed; }

Callable make_random_state() {
  return [seed = next_seed(), calls = std::make_shared<std::atomic<int64_t>>(0)](Arguments /*args*/) -> Value {
    const Tensor state = Tensor::allocate(kUInt64, {2});
    state.set(0, {kUInt64, static_cast<int64_t>(seed)});
    state.set(1, {kUInt64, (*calls)++});
    return state;
  };
}

}  // namespace relaxc
