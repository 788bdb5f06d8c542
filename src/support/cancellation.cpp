#include "support/cancellation.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace relaxc {
namespace {

thread_local StopScope* innermost_scope = nullptr;

}  // namespace

StopScope::StopScope() : innermost_(innermost_scope), outer_(std::exchange(innermost_, this)) {}

StopScope::~StopScope() { innermost_ = outer_; }

void CancellationScope::check() {
  if (cancellation_ && cancellation_->is_cancelled()) throw Cancelled();
}

void stop_if_asked() {
  for (StopScope* scope = innermost_scope; scope; scope = scope->outer_) scope->check();
}

void copy_stoppably(void* target, const void* source, size_t size) {
  for (size_t done = 0; done < size; done += kBytesBetweenStops) {
    if (done > 0) stop_if_asked();
    std::memcpy(static_cast<char*>(target) + done, static_cast<const char*>(source) + done,
                std::min(size - done, kBytesBetweenStops));
  }
}

}  // namespace relaxc
