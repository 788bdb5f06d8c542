#include "runtime/allocator.h"

#include <malloc.h>

#include <array>
#include <bit>
#include <forward_list>

#include "runtime/fence.h"
#include "runtime/process_wide.h"
#include "runtime/scratch.h"
#include "support/error.h"

namespace relaxc {
namespace {

constexpr size_t kMostKept = size_t{512} << 20;
/// A block that this many requests in a row had no use for is freed.
constexpr uint64_t kPatience = 1 << 14;

// Blocks come in four sizes per doubling, so that a growing tensor seldom outgrows its block.
constexpr size_t kClassesPerDoubling = 4;
constexpr size_t kSmallestStep = 64;

constexpr size_t size_of_class(size_t index) {
  return (kClassesPerDoubling + index % kClassesPerDoubling) * kSmallestStep << (index / kClassesPerDoubling);
}

/// The smallest that holds `size`.
constexpr size_t class_of(size_t size) {
  if (size <= size_of_class(0)) return 0;
  const size_t doublings = std::bit_width((size - 1) / size_of_class(0)) - 1;
  return doublings * kClassesPerDoubling + (size - 1) / (kSmallestStep << doublings) - (kClassesPerDoubling - 1);
}
static_assert(class_of(size_of_class(9)) == 9 && class_of(size_of_class(9) + 1) == 10 && class_of(kMostKept) == 84);

struct Block;
/// Blocks move between lists by splicing, which allocates nothing.
using Blocks = std::forward_list<Block>;

struct Block {
  Bytes memory;
  uint64_t freed_at = 0;
  /// While the block is in use, it holds itself, and the reference counts of those who use it.
  Blocks self;
  alignas(std::max_align_t) std::byte counts[48];
};

void move_first(Blocks& from, Blocks& to) { to.splice_after(to.before_begin(), from, from.before_begin()); }

/// Each method moves the blocks that are to be freed to `doomed`, so that they are freed outside the lock.
class FreeBlocks {
 public:
  /// A block of class `wanted`, or one up to twice as large. Empty if there is none.
  Blocks take(size_t wanted, Blocks& doomed) {
    Blocks found;
    for (size_t index = wanted; found.empty() && index <= wanted + kClassesPerDoubling; ++index) {
      if (!by_class_[index].empty()) remove_first(by_class_[index], found);
    }
    // The new block can stand in for these, so growing shapes leave no trail.
    for (size_t index = wanted - std::min(wanted, kClassesPerDoubling); found.empty() && index < wanted; ++index) {
      while (!by_class_[index].empty()) remove_first(by_class_[index], doomed);
    }
    if (++requests_ % kPatience == 0) drop_those_freed_before(requests_ - kPatience, doomed);
    return found;
  }

  void put(Block& block, Blocks& doomed) {
    const size_t size = block.memory.size();
    if (kept_ + size > kMostKept) return move_first(block.self, doomed);
    kept_ += size;
    block.freed_at = requests_;
    move_first(block.self, by_class_[class_of(size)]);
  }

  void drop_those_freed_before(uint64_t time, Blocks& doomed) {
    for (Blocks& blocks : by_class_) {
      Blocks recent;
      while (!blocks.empty()) {
        if (blocks.front().freed_at < time) {
          remove_first(blocks, doomed);
        } else {
          move_first(blocks, recent);
        }
      }
      recent.reverse();
      blocks = std::move(recent);
    }
  }

 private:
  void remove_first(Blocks& from, Blocks& to) {
    kept_ -= from.front().memory.size();
    move_first(from, to);
  }

  /// The last to be freed comes first, since it may still be in the cache.
  std::array<Blocks, class_of(kMostKept) + kClassesPerDoubling + 1> by_class_;
  size_t kept_ = 0;
  uint64_t requests_ = 0;
};

/// Puts the counts of a `shared_ptr` in the block that it owns, and frees the block when they are done with.
template <class T>
struct CountsInBlock {
  using value_type = T;

  explicit CountsInBlock(Block* owner) : block(owner) {}
  template <class U>
  CountsInBlock(const CountsInBlock<U>& other) : block(other.block) {}

  T* allocate(size_t /*one*/) {
    static_assert(sizeof(T) <= sizeof block->counts);
    return reinterpret_cast<T*>(block->counts);
  }
  void deallocate(T* /*counts*/, size_t /*one*/) {
    Blocks doomed;
    ProcessWide<FreeBlocks>()->put(*block, doomed);
  }

  Block* block;
};

Bytes allocate_recycled(size_t size) {
  Blocks doomed;
  Blocks found = ProcessWide<FreeBlocks>()->take(class_of(size), doomed);
  doomed.clear();
  if (found.empty()) found.emplace_front().memory = Bytes::allocate(size_of_class(class_of(size)));
  Block& block = found.front();
  move_first(found, block.self);
  return {
      std::shared_ptr<Block>(&block, [](Block* /*kept*/) {}, CountsInBlock<Block>(&block)), block.memory.data(), size};
}

}  // namespace

Bytes allocate_storage(size_t size) {
  if (is_fencing()) return allocate_fenced(size);
  try {
    return size <= kMostKept ? allocate_recycled(size) : Bytes::allocate(size);
  } catch (const Error&) {
    release_cached_memory();
    return Bytes::allocate(size);
  }
}

Tensor allocate_tensor(DType dtype, const Extents& shape) {
  return {dtype, {}, shape, allocate_storage(Tensor::size_in_bytes(dtype, shape))};
}

void release_cached_memory() {
  Blocks doomed;
  ProcessWide<FreeBlocks>()->drop_those_freed_before(UINT64_MAX, doomed);
  doomed.clear();
  Scratch::release_idle();
  malloc_trim(0);
}

}  // namespace relaxc
