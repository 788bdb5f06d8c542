#pragma once

#include <mutex>
#include <vector>

#include "support/bytes.h"

namespace relaxc {

/// The memory in which one thread's kernels work: a stack of blocks that stay allocated for its next kernel.
class Scratch {
 public:
  /// Null until the thread has pushed something.
  static Scratch* of_this_thread() noexcept;
  /// A block of this thread, aligned as `Bytes::allocate` aligns.
  static void* push(size_t size);
  /// Frees the blocks of every thread that is using none.
  static void release_idle();

  size_t depth() const { return depth_; }
  void pop_to(size_t depth);
  /// Pops `memory`, and all that was pushed after it.
  void pop_through(const void* memory);

 private:
  /// Held by the thread while its depth is above 0.
  std::mutex in_use_;
  std::vector<Bytes> blocks_;
  size_t depth_ = 0;
};

}  // namespace relaxc
