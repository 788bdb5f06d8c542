#pragma once

#include <cstdint>

// The contract between generated code and the runtime. Generated code links against nothing of ours: all that it needs
// arrives in a `KernelContext`. Artifacts hold such code, so nothing here ever changes, and a member that is added
// needs a mark in the artifacts that use it, for earlier runtimes to refuse them by.

namespace relaxc {

struct KernelContext;

/// `slots` holds the data pointers, scalars and symbols that the kernel takes, each in the low bits of 64, and
/// afterwards its result in the first. Returns 0, or 1 after calling `fail`.
using KernelFunction = int32_t (*)(uint64_t* slots, KernelContext* context);

/// Runs iterations `begin` to `end` of a parallel loop; `slots` holds what its body captures.
using TaskFunction = int32_t (*)(uint64_t* slots, KernelContext* context, int64_t begin, int64_t end);

/// Generated code calls these by position, so new ones go at the end.
struct KernelContext {
  /// Returns 1 if the call has failed, on any thread, or has been cancelled. A `count` of 0 only asks that.
  int32_t (*parallel_for)(KernelContext* context, TaskFunction task, uint64_t* slots, int64_t count);
  /// Scratch memory for the calling thread, aligned to 64 bytes. Null after a failure, which it has reported.
  void* (*allocate)(KernelContext* context, int64_t bytes);
  /// Frees `memory` and all that this thread allocated after it. What is left is freed when the kernel or task ends.
  void (*release)(KernelContext* context, void* memory);
  /// `message` has a `{}` for each of the `count` details.
  void (*fail)(KernelContext* context, const char* code, const char* message, const int64_t* details, int64_t count);
  /// Calls the registered function `name` with scalars; `dtypes` has a `DType` for each, and then the result's.
  int32_t (*call_packed)(KernelContext* context, const char* name, const uint32_t* dtypes, uint64_t* slots,
                         int64_t count);
};

}  // namespace relaxc
