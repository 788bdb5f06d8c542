#include "support/bytes.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "support/cancellation.h"
#include "support/codes.h"

namespace relaxc {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;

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
  if (size >= 2 * kHugePage) return allocate_huge_pages(size);
  void* const data = std::aligned_alloc(kAlignment, align_up(std::max<size_t>(size, 1), kAlignment));
  if (!data) throw out_of_memory(size);
  return {std::shared_ptr<void>(data, [](void* memory) { std::free(memory); }), data, size};
}

Bytes Bytes::zeros(size_t size) {
  Bytes pages = map_pages(size, size == 0 ? 1 : 0).slice(0, size);
  madvise(pages.data(), size, MADV_NOHUGEPAGE);
  return pages;
}

Bytes Bytes::copy_of(std::string_view content) {
  Bytes copy = allocate(content.size());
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
