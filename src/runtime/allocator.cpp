#include "runtime/allocator.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <vector>

namespace relaxc {
namespace {

/// Enough for an arena and the scratch memory of each of a few concurrent calls.
constexpr size_t kMaxBlocks = 64;
/// A block is not spent on a request this many times smaller, which would keep it from a call that needs it.
constexpr size_t kMaxSlack = 16;
constexpr size_t kSmallestBlock = 4096;

/// Keeps one reference to each block, so a block is free exactly when that is the only one.
class BlockCache {
 public:
  static BlockCache& instance() {
    static BlockCache* const cache = [] {
      pthread_atfork([] { instance().mutex_.lock(); }, [] { instance().mutex_.unlock(); },
                     [] { instance().mutex_.unlock(); });
      return new BlockCache;
    }();
    return *cache;
  }

  Bytes take(size_t size) {
    const size_t wanted = std::max(size, kSmallestBlock);
    const std::scoped_lock lock(mutex_);
    for (const Bytes& block : blocks_) {
      if (block.size() >= wanted && block.size() / kMaxSlack <= wanted && block.is_sole_owner()) {
        std::atomic_thread_fence(std::memory_order_acquire);  // Pairs with the last user's release of its reference.
        return block.slice(0, size);
      }
    }
    // The new block takes the place of free ones a little smaller, so growing shapes do not leave a trail of blocks.
    std::erase_if(blocks_, [&](const Bytes& block) {
      return block.size() < wanted && block.size() >= wanted / kMaxSlack && block.is_sole_owner();
    });
    if (blocks_.size() == kMaxBlocks) return Bytes::allocate(size);
    const Bytes block = Bytes::allocate(wanted);
    blocks_.insert(std::ranges::lower_bound(blocks_, wanted, {}, &Bytes::size), block);
    return block.slice(0, size);
  }

  void clear() {
    const std::scoped_lock lock(mutex_);
    blocks_.clear();
  }

 private:
  std::mutex mutex_;
  /// Smallest first.
  std::vector<Bytes> blocks_;
};

}  // namespace

Bytes allocate_storage(size_t size) { return BlockCache::instance().take(size); }

void release_cached_memory() { BlockCache::instance().clear(); }

}  // namespace relaxc
