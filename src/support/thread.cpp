#include "support/thread.h"

#include <pthread.h>
#include <sys/mman.h>

#include <csignal>
#include <system_error>

#include "support/codes.h"

namespace relaxc {
namespace {

/// For a thread's own variables, which the C library allocates with no way to report a failure.
constexpr size_t kRoomBeyondStack = size_t{2} << 20;

size_t default_stack_size() {
  pthread_attr_t attributes;
  size_t size = 0;
  pthread_attr_init(&attributes);
  pthread_attr_getstacksize(&attributes, &size);
  pthread_attr_destroy(&attributes);
  return size;
}

/// For a new thread to inherit. Blocks all but those that are about one thread: its faults, and a profiler's ticks.
class BlockedSignals {
 public:
  BlockedSignals() {
    sigset_t blocked;
    sigfillset(&blocked);
    for (const int own : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT, SIGPROF}) sigdelset(&blocked, own);
    pthread_sigmask(SIG_BLOCK, &blocked, &earlier_);
  }
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;
  ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &earlier_, nullptr); }

 private:
  sigset_t earlier_{};
};

}  // namespace

bool has_room_for(size_t bytes) {
  void* const trial = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return trial != MAP_FAILED && munmap(trial, bytes) == 0;
}

void prepare_to_throw() { [[maybe_unused]] const volatile int count = std::uncaught_exceptions(); }

std::thread start_thread(std::function<void()> body) {
  if (!has_room_for(default_stack_size() + kRoomBeyondStack))
    throw Error(codes::kOutOfMemory, {}, "there is not enough memory to start a thread");
  const BlockedSignals blocked;
  try {
    return std::thread([body = std::move(body)] {
      prepare_to_throw();
      body();
    });
  } catch (const std::system_error& error) {
    throw Error(codes::kOutOfMemory, {}, "cannot start a thread: {}", error.code().message());
  }
}

}  // namespace relaxc
