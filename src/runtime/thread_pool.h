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
  /// OpenMP's `GOMP_parallel`: calls `body` on so many threads, the caller's included, and waits for them.
  using Fork = void (*)(void (*body)(void*), void* data, unsigned threads, unsigned flags);

  /// The process's pool of that size. Pools are shared so that idle ones do not compete, and are remade after a fork.
  static ThreadPool& of_size(int threads);

  /// Covers 0 to `count` with calls of `task`, which must not throw. Each thread starts on a contiguous share of its
  /// own, then helps with the others'. While the pool is busy, further callers run their loops alone. A caller that
  /// has long to wait for the others calls `task` with an empty range now and then. Until the next loop, the
  /// workers prefetch the starts of their shares of `upcoming`, which need not stay mapped. With `fork`, the threads
  /// that it starts take the place of the workers.
  void run(int64_t count, Task task, std::span<const std::byte> upcoming = {}, Fork fork = nullptr);

 private:
  struct alignas(64) Share {
    std::atomic<int64_t> next;
    int64_t end = 0;
  };

  explicit ThreadPool(int threads) : shares_(threads) {}
  void run_on_workers(std::span<const std::byte> upcoming);
  void run_on_others(Fork fork);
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

/// While it lives, the calls that this thread makes use another library's threads. Two sets of workers that spin
/// between loops would take the cores from each other.
class Team {
 public:
  /// Without a `fork`, only their number is taken over.
  Team(int threads, ThreadPool::Fork fork);
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team();

  /// Null if there is none.
  static const Team* of_this_thread();

  const int threads;
  const ThreadPool::Fork fork;

 private:
  const Team* outer_;
};

/// The CPUs that this process may use, by its affinity and its container's quota.
int available_threads();

}  // namespace relaxc
