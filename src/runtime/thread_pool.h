#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <vector>

#include "support/function_ref.h"

namespace relaxc {

/// Runs loops on a fixed number of threads, the caller's included. Workers start on first use, spin briefly between
/// loops and sleep between calls.
class ThreadPool {
 public:
  using Task = FunctionRef<void(int64_t begin, int64_t end)>;

  /// The process's pool of that size. Pools are shared so that idle ones do not compete, and are remade after a fork.
  static ThreadPool& of_size(int threads);

  /// Covers 0 to `count` with calls of `task`, which must not throw. Each thread starts on a contiguous share of its
  /// own, then helps with the others'. While the pool is busy, further callers run their loops alone. A caller that
  /// has long to wait for the others calls `task` with an empty range now and then. Until the next loop, the
  /// workers prefetch the starts of their shares of `upcoming`, which need not stay mapped.
  void run(int64_t count, Task task, std::span<const std::byte> upcoming = {});

 private:
  struct alignas(64) Share {
    std::atomic<int64_t> next;
    int64_t end = 0;
  };

  explicit ThreadPool(int threads) : shares_(threads) {}
  void start_workers();
  [[noreturn]] void serve(size_t worker);
  void work(size_t worker);
  void read_ahead(std::span<const std::byte> upcoming, size_t worker, uint32_t epoch) const;

  std::vector<Share> shares_;
  bool has_workers_ = false;
  alignas(64) std::atomic<bool> is_busy_{false};
  /// Odd while a loop is open for workers to join. What describes the loop shares its cache line.
  alignas(64) std::atomic<uint32_t> epoch_{0};
  const Task* task_ = nullptr;
  int64_t step_ = 1;
  std::span<const std::byte> upcoming_;
  alignas(64) std::atomic<int> joined_{0};
};

/// The CPUs that this process may use, by its affinity and its container's quota.
int available_threads();

}  // namespace relaxc
