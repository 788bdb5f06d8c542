#include "support/ref.h"

#include <bit>

#include "support/error.h"

namespace relaxc {

void Object::destroy() const noexcept {
  // Dead objects wait in a list threaded through their own counters, so freeing never allocates.
  static thread_local const Object* waiting = nullptr;
  static thread_local bool draining = false;

  references_.store(std::bit_cast<uintptr_t>(waiting), std::memory_order_relaxed);
  waiting = this;
  if (draining) return;
  draining = true;
  while (const Object* dead = waiting) {
    waiting = std::bit_cast<const Object*>(dead->references_.load(std::memory_order_relaxed));
    delete dead;
  }
  draining = false;
}

void fail_downcast() { fail_assertion("a node is not of the kind that was expected", __FILE_NAME__, __LINE__); }

}  // namespace relaxc
