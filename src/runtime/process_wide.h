#pragma once

#include <pthread.h>

#include <mutex>

namespace relaxc {

/// The process's one `T`, locked for as long as this handle lives: `ProcessWide<Table>()->add(entry)`.
///
/// A fork waits for the lock, so the child finds the `T` whole and unlocked. For that not to deadlock, never hold two.
/// The `T` is never destroyed, since workers and the host's objects outlive every static.
template <class T>
class ProcessWide {
 public:
  ProcessWide() : lock_(shared().mutex) {}

  T* operator->() const { return &shared().value; }
  T& operator*() const { return shared().value; }

 private:
  struct Shared {
    std::mutex mutex;
    T value;
  };

  static Shared& shared() {
    static Shared* const instance = [] {
      const auto unlock = [] { shared().mutex.unlock(); };
      pthread_atfork([] { shared().mutex.lock(); }, unlock, unlock);
      return new Shared;
    }();
    return *instance;
  }

  std::scoped_lock<std::mutex> lock_;
};

}  // namespace relaxc
