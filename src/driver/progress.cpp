#include "driver/progress.h"

#include <unistd.h>

#include <cstdio>

#include "support/thread.h"

namespace relaxc {

Progress::Progress(size_t step_count) : step_count_(step_count) {
  if (isatty(STDERR_FILENO) != 0) thread_ = start_thread([this] { show(); });
}

Progress::~Progress() {
  {
    const std::scoped_lock lock(mutex_);
    is_finished_ = true;
  }
  finished_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void Progress::begin_step(std::string name) {
  const std::scoped_lock lock(mutex_);
  ++step_;
  name_ = std::move(name);
}

void Progress::show() {
  using namespace std::chrono_literals;
  static constexpr const char* kErase = "\r\x1b[K";
  std::unique_lock lock(mutex_);
  const auto finishes_within = [&](auto time) { return finished_.wait_for(lock, time, [&] { return is_finished_; }); };
  if (finishes_within(1s)) return;
  do {
    const auto seconds = (std::chrono::steady_clock::now() - start_) / 1s;
    // Nothing is allocated, since this thread has nobody to report a failure to.
    std::fprintf(stderr, "%sCompiling: %s (step %zu of %zu, %lld s)", kErase, name_.c_str(), step_, step_count_,
                 static_cast<long long>(seconds));
  } while (!finishes_within(200ms));
  std::fputs(kErase, stderr);
}

}  // namespace relaxc
