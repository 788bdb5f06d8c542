#pragma once

#include <atomic>
#include <exception>
#include <span>

#include "runtime/kernel_abi.h"

namespace relaxc {

class Team;
class ThreadPool;

/// Calls kernels, and serves what they ask of the runtime. One is used by one call of a program at a time.
class Launcher : private KernelContext {
 public:
  explicit Launcher(int threads);

  /// Raises the first error that the kernel reports. `upcoming` is what a later kernel will read.
  void launch(KernelFunction kernel, uint64_t* slots, std::span<const std::byte> upcoming);

 private:
  static Launcher& from(KernelContext* context) { return *static_cast<Launcher*>(context); }
  /// Runs `action`, keeping what it throws for `launch`: no exception may cross generated code.
  template <class Action>
  int32_t guarded(Action&& action);
  int32_t run_in_parallel(TaskFunction task, uint64_t* slots, int64_t count);

  const Team* team_;
  int threads_;
  std::span<const std::byte> upcoming_;
  std::atomic<ThreadPool*> pool_{nullptr};
  std::atomic<bool> has_failed_{false};
  std::exception_ptr failure_;
};

}  // namespace relaxc
