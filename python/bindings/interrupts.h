#pragma once

#include <cstdint>

#include "bindings.h"
#include "support/cancellation.h"

namespace relaxc::python {

/// While it lives, long work on the main thread gives Python's signal handlers a turn now and then. An exception from
/// one, such as `KeyboardInterrupt`, stops the work.
class Interruptible final : StopScope {
 public:
  Interruptible();

 private:
  void check() override;

  int64_t next_turn_ms_;
};

/// Releases the interpreter's lock, for work that can be interrupted.
class Unlocked {
  Interruptible interruptible_;
  nb::gil_scoped_release released_;
};

}  // namespace relaxc::python
