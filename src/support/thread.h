#pragma once

#include <cstddef>
#include <functional>
#include <thread>

namespace relaxc {

/// Whether the process's limits would let it have `bytes` more memory now. None is taken.
bool has_room_for(size_t bytes);

/// The first exception on a thread allocates, and the C library ends the process if that fails. This does so early.
void prepare_to_throw();

/// A thread that leaves the host's signals to the host's threads. `body` must not throw.
/// Raises an `Error` if the system has no thread to give, or no memory for one.
std::thread start_thread(std::function<void()> body);

}  // namespace relaxc
