#include "runtime/thread_pool.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "runtime/cpu_quota.h"
#include "support/thread.h"

namespace relaxc {
namespace {

/// Longer than the gaps between the kernels of one call, and shorter than anyone would notice between calls.
constexpr std::chrono::microseconds kSpinTime(500);
/// A share is taken in this many pieces, so that a delayed thread can be helped.
constexpr int64_t kStepsPerShare = 16;
/// A core's own cache holds this much beside what it is working on.
constexpr size_t kMostReadAhead = 256 << 10;

/// Spins until `done`, or for `kSpinTime`. Yields now and then, in case whoever it waits for needs this core.
bool spin_until(FunctionRef<bool()> done) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int i = 0; i < 256; ++i) {
      if (done()) return true;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#elif defined(__aarch64__)
      asm volatile("yield");
#endif
    }
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

/// Never freed, since workers outlive every static.
struct Pools {
  std::mutex mutex;
  std::map<int, ThreadPool*> by_size;
};
std::atomic<Pools*> pools{nullptr};

thread_local const Team* current_team = nullptr;

}  // namespace

ThreadPool& ThreadPool::of_size(int threads) {
  [[maybe_unused]] static const int registered = [] {
    pools = new Pools;
    return pthread_atfork(nullptr, nullptr, [] { pools = new Pools; });  // The child has none of the workers.
  }();
  Pools& all = *pools;
  const std::scoped_lock lock(all.mutex);
  ThreadPool*& pool = all.by_size[threads];
  if (!pool) pool = new ThreadPool(threads);
  return *pool;
}

void ThreadPool::run(int64_t count, Task task, std::span<const std::byte> upcoming, Fork fork) {
  const int64_t threads = std::ssize(shares_);
  if (count < 2 || threads < 2 || is_busy_.exchange(true, std::memory_order_acquire)) return task(0, count);
  for (int64_t i = 0; i < threads; ++i) {
    shares_[i].next.store((count * i + threads - 1) / threads, std::memory_order_relaxed);
    shares_[i].end = (count * (i + 1) + threads - 1) / threads;
  }
  step_ = std::max<int64_t>(count / (threads * kStepsPerShare), 1);
  task_ = &task;
  fork ? run_on_others(fork) : run_on_workers(upcoming);
  is_busy_.store(false, std::memory_order_release);
}

void ThreadPool::run_on_workers(std::span<const std::byte> upcoming) {
  if (!has_workers_) start_workers();
  upcoming_ = upcoming;
  ++epoch_;
  epoch_.notify_all();
  work(0);
  ++epoch_;  // A worker that has not woken by now is not waited for.
  while (!spin_until([&] { return joined_ == 0; })) (*task_)(0, 0);
}

void ThreadPool::run_on_others(Fork fork) {
  // The caller keeps the first share, so that each core meets the same part of a tensor in one loop after another.
  std::atomic<size_t> others = 0;
  auto body = [&, caller = std::this_thread::get_id()] { work(std::this_thread::get_id() == caller ? 0 : ++others); };
  fork([](void* data) { (*static_cast<decltype(body)*>(data))(); }, &body, shares_.size(), 0);
}

void ThreadPool::start_workers() {
  has_workers_ = true;
  try {
    for (size_t worker = 1; worker < shares_.size(); ++worker) start_thread([this, worker] { serve(worker); }).detach();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the threads that exist take over the rest.
  }
}

void ThreadPool::serve(size_t worker) {
  uint32_t seen = 0;
  while (true) {
    if (!spin_until([&] { return epoch_ != seen; })) epoch_.wait(seen);
    seen = epoch_;
    if (seen % 2 == 0) continue;
    ++joined_;
    const bool is_open = epoch_ == seen;
    const std::span<const std::byte> upcoming = is_open ? upcoming_ : std::span<const std::byte>();
    if (is_open) work(worker);
    --joined_;
    read_ahead(upcoming, worker, seen);
  }
}

void ThreadPool::read_ahead(std::span<const std::byte> upcoming, size_t worker, uint32_t epoch) const {
  const size_t share = upcoming.size() / shares_.size();
  const std::span<const std::byte> own = upcoming.subspan(worker * share, std::min(share, kMostReadAhead));
  for (size_t at = 0; at < own.size() && epoch_.load(std::memory_order_relaxed) - epoch < 2; at += 64)
    __builtin_prefetch(&own[at], 0, 2);
}

void ThreadPool::work(size_t worker) {
  for (size_t i = 0; i < shares_.size(); ++i) {
    Share& share = shares_[(worker + i) % shares_.size()];
    for (int64_t begin = 0; (begin = share.next.fetch_add(step_, std::memory_order_relaxed)) < share.end;) {
      (*task_)(begin, std::min(begin + step_, share.end));
    }
  }
}

Team::Team(int threads, ThreadPool::Fork fork)
    : threads(threads), fork(fork), outer_(std::exchange(current_team, this)) {}

Team::~Team() { current_team = outer_; }

const Team* Team::of_this_thread() { return current_team; }

int available_threads() {
  cpu_set_t cpus;
  int64_t count =
      sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : std::thread::hardware_concurrency();
  count = std::min(count, cpu_quota().value_or(count));
  return static_cast<int>(std::max<int64_t>(count, 1));
}

}  // namespace relaxc
