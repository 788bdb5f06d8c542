#include "support/bytes.h"

#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdlib>

#include "support/cancellation.h"
#include "support/codes.h"

namespace relaxc {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;
constexpr size_t kLeastInHugePages = 2 * kHugePage;

Error out_of_memory(size_t size) { return {codes::kOutOfMemory, {}, "cannot allocate {} bytes", size}; }

/// Mapped directly, so that it goes back to the system when freed.
Bytes map_pages(size_t size, size_t spare) {
  const size_t length = size + spare;
  void* const base = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED) throw out_of_memory(size);
  return {std::shared_ptr<void>(base, [length](void* mapping) { munmap(mapping, length); }), base, length};
}

Bytes allocate_huge_pages(size_t size) {
  const Bytes pages = map_pages(size, kHugePage);
  const auto address = reinterpret_cast<uintptr_t>(pages.data());
  Bytes aligned = pages.slice(align_up(address, kHugePage) - address, size);
  madvise(aligned.data(), size, MADV_HUGEPAGE);
  return aligned;
}

}  // namespace

Bytes Bytes::allocate(size_t size) {
  if (size > PTRDIFF_MAX) throw out_of_memory(size);
  if (size >= kLeastInHugePages) return allocate_huge_pages(size);
  void* const data = std::aligned_alloc(kAlignment, align_up(std::max<size_t>(size, 1), kAlignment));
  if (!data) throw out_of_memory(size);
  return {std::shared_ptr<void>(data, [](void* memory) { std::free(memory); }), data, size};
}

// A huge page usually costs a sixth of what as many small ones do. It costs several times as much where the system
// must first compact its memory, or in a virtual machine whose host has taken the idle pages back.
Bytes Bytes::allocate_to_fill(size_t size) {
  constexpr std::chrono::microseconds kTimeForSmallPages(1000);
  Bytes memory = allocate(size);
  if (size < kLeastInHugePages) return memory;
  size_t done = 0;
  auto deadline = std::chrono::steady_clock::now() + 2 * kTimeForSmallPages;
  for (; done < size && std::chrono::steady_clock::now() < deadline; done += kHugePage) {
    stop_if_asked();
    memory.data()[done] = {};
    deadline += kTimeForSmallPages;
  }
  for (; done < size; done += kBytesBetweenStops) {
    stop_if_asked();
    // The last advice lets the system merge the pages in its own time.
    for (const int advice : {MADV_NOHUGEPAGE, MADV_POPULATE_WRITE, MADV_HUGEPAGE})
      madvise(memory.data() + done, std::min(size - done, kBytesBetweenStops), advice);
  }
  return memory;
}

Bytes Bytes::zeros(size_t size) {
  Bytes pages = map_pages(size, size == 0 ? 1 : 0).slice(0, size);
  madvise(pages.data(), size, MADV_NOHUGEPAGE);
  return pages;
}

Bytes Bytes::copy_of(std::string_view content) {
  Bytes copy = allocate_to_fill(content.size());
  copy_stoppably(copy.data(), content.data(), content.size());
  return copy;
}

Bytes Bytes::slice(size_t offset, size_t size) const {
  RELAXC_ASSERT(offset <= size_ && size <= size_ - offset);
  Bytes part = *this;
  part.data_ += offset;
  part.size_ = size;
  return part;
}

Bytes Bytes::as_read_only() const {
  Bytes marked = *this;
  marked.is_read_only_ = true;
  return marked;
}

}  // namespace relaxc
