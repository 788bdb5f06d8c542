#pragma once

#include <atomic>
#include <cstddef>
#include <exception>

// Stopping work that is under way. Whoever starts it opens a `StopScope`, and the work calls `stop_if_asked` at least
// every few milliseconds.

namespace relaxc {

/// A request to stop, which any thread or signal handler may make. It stands until it is reset.
class Cancellation {
 public:
  void cancel() noexcept { is_cancelled_ = true; }
  void reset() noexcept { is_cancelled_ = false; }
  bool is_cancelled() const noexcept { return is_cancelled_; }

 private:
  std::atomic<bool> is_cancelled_{false};
};

/// Not an `Error`, so that code which recovers from those lets it pass.
class Cancelled : public std::exception {
 public:
  const char* what() const noexcept override { return "the call was cancelled"; }
};

/// While it lives, `stop_if_asked` asks it whether this thread's work is to go on. Scopes nest, and all are asked.
class StopScope {
 public:
  StopScope(const StopScope&) = delete;
  StopScope& operator=(const StopScope&) = delete;

 protected:
  StopScope();
  ~StopScope();

 private:
  friend void stop_if_asked();
  /// Throws to stop the work.
  virtual void check() = 0;

  StopScope*& innermost_;
  StopScope* outer_;
};

/// Throws `Cancelled` while `cancellation` is cancelled. Null never is.
class CancellationScope final : StopScope {
 public:
  explicit CancellationScope(const Cancellation* cancellation) : cancellation_(cancellation) {}

 private:
  void check() override;

  const Cancellation* cancellation_;
};

/// Takes a few nanoseconds. A scope may run the host's code, so hold no lock, nor initialise a static.
void stop_if_asked();

/// Bulk work takes this many bytes between two calls of `stop_if_asked`.
inline constexpr size_t kBytesBetweenStops = size_t{16} << 20;

/// `memcpy`, which can be stopped if it is long.
void copy_stoppably(void* target, const void* source, size_t size);

}  // namespace relaxc
