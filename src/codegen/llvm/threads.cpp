#include "codegen/llvm/threads.h"

#include <llvm/Support/ErrorHandling.h>
#include <malloc.h>
#include <pthread.h>

#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <vector>

#include "runtime/process_wide.h"
#include "support/error.h"
#include "support/thread.h"

namespace relaxc {
namespace {

using namespace std::chrono_literals;

/// A thread beyond the first is worth having only if its stack and its heap leave plenty for the others.
constexpr size_t kRoomPerThread = size_t{256} << 20;
/// How many times the usual memory LLVM takes when each allocation is a page at least.
constexpr size_t kWasteWithoutHeap = 4;

/// The sum of the claims that are alive.
struct Claims {
  size_t bytes = 0;
};

std::atomic<int> running_threads{0};

/// Without 128 MB of addresses to spare, glibc makes no heap for a new thread, and maps each allocation by itself.
bool has_heap() {
  void* const trial = std::malloc(1);
  const bool is_small = trial && malloc_usable_size(trial) < 1024;
  std::free(trial);
  return is_small;
}

/// A forked child has none of the threads, nor their claims.
void prepare_for_forks() {
  [[maybe_unused]] static const int registered = [] {
    static_cast<void>(ProcessWide<Claims>());  // First, so that the child has unlocked it when the handler runs.
    return pthread_atfork(nullptr, nullptr, [] {
      running_threads = 0;
      ProcessWide<Claims>()->bytes = 0;
    });
  }();
}

/// LLVM's statics must outlive a thread that is still inside it.
void wait_for_threads() {
  while (running_threads > 0) std::this_thread::sleep_for(1ms);
}

/// What the threads share with the caller, who may leave before them.
struct Crew {
  void serve() {
    {
      const CancellationScope scope(&stopping);
      work(abandoned);
    }
    const std::scoped_lock lock(mutex);
    ++finished;
    changed.notify_one();
  }

  bool finishes_within(size_t count, std::chrono::milliseconds time) {
    std::unique_lock lock(mutex);
    return changed.wait_for(lock, time, [&] { return finished == count; });
  }

  std::function<void(const Cancellation&)> work;
  Cancellation stopping;
  Cancellation abandoned;
  std::mutex mutex;
  std::condition_variable changed;
  size_t finished = 0;
};

std::thread start_member(const std::shared_ptr<Crew>& crew) {
  ++running_threads;
  try {
    return start_thread([crew] {
      crew->serve();
      --running_threads;
    });
  } catch (...) {
    --running_threads;
    throw;
  }
}

}  // namespace

void run_on_llvm_threads(size_t most, std::function<void(const Cancellation&)> work) {
  prepare_for_forks();
  const auto crew = std::make_shared<Crew>();
  crew->work = std::move(work);
  while (most > 1 && !has_room_for(most * kRoomPerThread)) most /= 2;
  std::vector<std::thread> threads;
  threads.reserve(most);
  try {
    while (threads.size() < most) threads.push_back(start_member(crew));
  } catch (const std::exception&) {
    if (threads.empty()) throw;
  }
  try {
    while (!crew->finishes_within(threads.size(), 20ms)) stop_if_asked();
  } catch (...) {
    crew->stopping.cancel();
    if (crew->finishes_within(threads.size(), 250ms)) {
      for (std::thread& thread : threads) thread.join();
    } else {
      crew->abandoned.cancel();
      for (std::thread& thread : threads) thread.detach();
      std::atexit(wait_for_threads);  // Each time, since the last to be registered runs first.
    }
    throw;
  }
  for (std::thread& thread : threads) thread.join();
}

// The host may use the same LLVM library, so the handler is there only while a claim is.
MemoryClaim::MemoryClaim(size_t bytes) : bytes_(std::max<size_t>(has_heap() ? bytes : bytes * kWasteWithoutHeap, 1)) {
  const ProcessWide<Claims> claims;
  if (claims->bytes == 0)
    llvm::install_bad_alloc_error_handler([](void*, const char*, bool) { throw std::bad_alloc(); });
  claims->bytes += bytes_;
  is_granted_ = has_room_for(claims->bytes);
}

MemoryClaim::~MemoryClaim() {
  const ProcessWide<Claims> claims;
  claims->bytes -= bytes_;
  if (claims->bytes == 0) llvm::remove_bad_alloc_error_handler();
}

}  // namespace relaxc
