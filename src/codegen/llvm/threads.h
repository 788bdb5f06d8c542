#pragma once

#include <cstddef>
#include <exception>
#include <functional>
#include <memory>

#include "support/cancellation.h"

// Running LLVM in someone else's process. It needs a large stack, cannot be stopped within a pass, and is built without
// exceptions, so it is not prepared for an allocation to fail.

namespace relaxc {

/// Runs `work`, which must not throw, on up to `most` new threads: as many as there is room for, and at least one.
///
/// If the caller is stopped, `stop_if_asked` throws on those threads too. Any that has not ended a moment later is
/// left behind, with `abandoned` set, so `work` must own all that it uses.
void run_on_llvm_threads(size_t most, std::function<void(const Cancellation& abandoned)> work);

/// Asks whether there is room for what LLVM is about to allocate on this thread, besides what other claims that are
/// alive expect to. Should LLVM run out of memory all the same, it throws `std::bad_alloc`.
class MemoryClaim {
 public:
  explicit MemoryClaim(size_t bytes);
  MemoryClaim(const MemoryClaim&) = delete;
  MemoryClaim& operator=(const MemoryClaim&) = delete;
  ~MemoryClaim();

  bool is_granted() const { return is_granted_; }

 private:
  size_t bytes_;
  bool is_granted_;
};

struct DeleteUnlessThrowing {
  template <class T>
  void operator()(T* object) const {
    if (std::uncaught_exceptions() == 0) delete object;
  }
};

/// Owns an object of LLVM. An exception that has come through LLVM leaves those half changed, so it leaks them.
template <class T>
using LlvmPtr = std::unique_ptr<T, DeleteUnlessThrowing>;

}  // namespace relaxc
