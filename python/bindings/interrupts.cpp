// Stopping work from Python: by a signal, or from another thread.

#include "interrupts.h"

#include <unistd.h>

#include <ctime>

#include "support/thread.h"

namespace relaxc::python {
namespace {

/// A turn takes the interpreter's lock, which a busy Python thread gives up only after 5 ms.
constexpr int64_t kMsBetweenTurns = 200;

/// By the clock that is cheapest to read.
int64_t now_ms() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return time.tv_sec * 1000 + time.tv_nsec / 1'000'000;
}

nb::object run_under(const Cancellation& cancellation, nb::handle function, const nb::args& args,
                     const nb::kwargs& kwargs) {
  const CancellationScope scope(&cancellation);
  stop_if_asked();
  return function(*args, **kwargs);
}

}  // namespace

Interruptible::Interruptible() : next_turn_ms_(now_ms() + kMsBetweenTurns) { prepare_to_throw(); }

void Interruptible::check() {
  if (now_ms() < next_turn_ms_) return;
  if (gettid() != getpid()) {  // Python runs handlers only on the main thread.
    next_turn_ms_ = INT64_MAX;
    return;
  }
  const nb::gil_scoped_acquire locked;
  next_turn_ms_ = now_ms() + kMsBetweenTurns;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

void bind_interrupts(nb::module_& module) {
  nb::class_<Cancellation>(module, "Cancellation",
                           "A way to stop calls and compilations from another thread. It can serve any number of them.")
      .def(nb::init<>())
      .def("run", run_under,
           "Calls a function with the arguments that follow it. What relaxc does for it on this thread can be "
           "cancelled.")
      .def("cancel", &Cancellation::cancel,
           "Makes what it runs, now and until it is reset, raise an `Error` with the code `cancelled`. It does not "
           "wait.")
      .def("reset", &Cancellation::reset, "Lets later calls run.")
      .def_prop_ro("is_cancelled", &Cancellation::is_cancelled);
  module.def("stop_if_asked", stop_if_asked);
}

}  // namespace relaxc::python
