#include "runtime/fence.h"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <new>

namespace relaxc {
namespace {

std::atomic<Fence> current_fence = Fence::kNone;

}  // namespace

void set_fence(Fence side) { current_fence = side; }

bool is_fencing() { return current_fence.load(std::memory_order_relaxed) != Fence::kNone; }

Bytes allocate_fenced(size_t size) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t usable = align_up(size, page);
  const size_t total = usable + 2 * page;
  void* const mapping = mmap(nullptr, total, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  const std::shared_ptr<void> owner(mapping, [total](void* start) { munmap(start, total); });
  std::byte* const first = static_cast<std::byte*>(mapping) + page;
  if (mprotect(first, usable, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
  return {owner, first + (current_fence == Fence::kAfter ? usable - size : 0), size};
}

}  // namespace relaxc
