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
Bytes allocate_huge_pages(size_t size) {
  const size_t length = size + kHugePage;
  void* const base = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED) throw out_of_memory(size);
  const auto address = reinterpret_cast<uintptr_t>(base);
  std::byte* const start = static_cast<std::byte*>(base) + (align_up(address, kHugePage) - address);
  madvise(start, size, MADV_HUGEPAGE);
  return {std::shared_ptr<void>(base, [length](void* mapping) { munmap(mapping, length); }), start, size};
}

}  // namespace

Bytes Bytes::allocate(size_t size) {
  if (size > PTRDIFF_MAX) throw out_of_memory(size);
  if (size >= 2 * kHugePage) return allocate_huge_pages(size);
  void* const data = std::aligned_alloc(kAlignment, align_up(std::max<size_t>(size, 1), kAlignment));
  if (!data) throw out_of_memory(size);
  return {std::shared_ptr<void>(data, [](void* memory) { std::free(memory); }), data, size};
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
