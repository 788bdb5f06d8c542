#include "support/side_by_side.h"

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <vector>

#include "support/cancellation.h"
#include "support/thread.h"

namespace relaxc {

void run_side_by_side(size_t count, size_t threads, FunctionRef<void(size_t)> work) {
  using namespace std::chrono_literals;
  constexpr size_t kRoomPerThread = size_t{256} << 20;
  std::atomic<size_t> next = 0;
  Cancellation stopping;
  std::mutex mutex;
  std::condition_variable changed;
  std::exception_ptr failure;
  size_t finished = 0;
  const auto guarded = [&](FunctionRef<void()> part) {
    try {
      part();
    } catch (...) {
      const std::scoped_lock lock(mutex);
      if (!failure) failure = std::current_exception();
      stopping.cancel();
    }
  };
  const auto take_turns = [&] {
    const CancellationScope scope(&stopping);
    for (size_t turn = 0; !stopping.is_cancelled() && (turn = next++) < count;) work(turn);
  };

  std::vector<std::thread> others;
  others.reserve(threads);
  try {
    while (others.size() + 1 < std::min(threads, count) && has_room_for((others.size() + 2) * kRoomPerThread)) {
      others.push_back(start_thread([&] {
        guarded(take_turns);
        const std::scoped_lock lock(mutex);
        ++finished;
        changed.notify_one();
      }));
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the threads that exist do the rest.
  }
  guarded([&] {
    take_turns();
    const auto have_finished = [&] {
      std::unique_lock lock(mutex);
      return changed.wait_for(lock, 20ms, [&] { return finished == others.size(); });
    };
    while (!have_finished()) stop_if_asked();
  });
  for (std::thread& thread : others) thread.join();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace relaxc
