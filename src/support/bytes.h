#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

namespace relaxc {

/// A range of memory that keeps its owner alive: an allocation, a mapped file or a foreign tensor.
/// Copies share the memory.
class Bytes {
 public:
  /// Of what `allocate` returns: a cache line, and the widest vector.
  static constexpr size_t kAlignment = 64;

  Bytes() = default;
  Bytes(std::shared_ptr<const void> owner, void* data, size_t size)
      : owner_(std::move(owner)), data_(static_cast<std::byte*>(data)), size_(size) {}

  /// Uninitialised memory, in huge pages if it is large. Throws `Error` if there is not enough.
  static Bytes allocate(size_t size);
  /// The same, for memory that is about to be written whole. It has small pages if huge ones are slow to come.
  static Bytes allocate_to_fill(size_t size);
  /// Pages of zeros, which take up memory only once they are written.
  static Bytes zeros(size_t size);
  static Bytes copy_of(std::string_view content);

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }
  std::string_view view() const { return {reinterpret_cast<const char*>(data_), size_}; }
  Bytes slice(size_t offset, size_t size) const;
  /// Whether no other `Bytes` shares this owner.
  bool is_sole_owner() const { return owner_.use_count() == 1; }
  bool shares_owner_with(const Bytes& other) const { return owner_ == other.owner_; }

  /// The same memory, marked as not to be written. Copies and slices keep the mark, and whoever writes must heed it.
  Bytes as_read_only() const;
  bool is_read_only() const { return is_read_only_; }

 private:
  std::shared_ptr<const void> owner_;
  std::byte* data_ = nullptr;
  size_t size_ = 0;
  bool is_read_only_ = false;
};

constexpr size_t align_up(size_t size, size_t alignment) { return (size + alignment - 1) / alignment * alignment; }

}  // namespace relaxc
