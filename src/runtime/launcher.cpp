#include "runtime/launcher.h"

#include <algorithm>
#include <bit>
#include <set>
#include <span>
#include <utility>

#include "runtime/process_wide.h"
#include "runtime/registry.h"
#include "runtime/scratch.h"
#include "runtime/thread_pool.h"
#include "support/cancellation.h"
#include "support/codes.h"
#include "support/containers.h"

namespace relaxc {
namespace {

size_t scratch_depth() {
  const Scratch* scratch = Scratch::of_this_thread();
  return scratch ? scratch->depth() : 0;
}

/// Runs generated code, and frees the scratch memory that it leaves.
template <class Function, class... Args>
void run_generated(Function function, Args... args) {
  const size_t depth = scratch_depth();
  function(args...);
  if (Scratch* scratch = Scratch::of_this_thread()) scratch->pop_to(depth);
}

/// A `Code` does not own its name, and the kernel that reports this one may be unloaded before the error is read.
Code code_named(std::string_view name) { return {*ProcessWide<std::set<std::string>>()->emplace(name).first}; }

void call_registered(const char* name, const uint32_t* dtypes, uint64_t* slots, int64_t count) {
  Values args;
  for (int64_t i = 0; i < count; ++i) {
    const auto dtype = std::bit_cast<DType>(dtypes[i]);
    args.push_back(dtype.is_handle() ? Value(std::string(std::bit_cast<const char*>(slots[i])))
                                     : Value(Scalar::from_bits(dtype, slots[i])));
  }
  const Value result = registered_function(name)(args);
  const auto dtype = std::bit_cast<DType>(dtypes[count]);
  slots[0] = result.as<Scalar>() && !dtype.is_void() ? result.scalar().cast(dtype).to_bits() : 0;
}

}  // namespace

template <class Action>
int32_t Launcher::guarded(Action&& action) {
  try {
    action();
    return 0;
  } catch (...) {
    if (!has_failed_.exchange(true)) failure_ = std::current_exception();
    return 1;
  }
}

Launcher::Launcher(int threads)
    : KernelContext(), team_(Team::of_this_thread()), threads_(team_ ? team_->threads : threads) {
  parallel_for = [](KernelContext* context, TaskFunction task, uint64_t* slots, int64_t count) {
    return from(context).run_in_parallel(task, slots, count);
  };
  allocate = [](KernelContext* context, int64_t bytes) {
    void* memory = nullptr;
    from(context).guarded([&] { memory = Scratch::push(bytes); });
    return memory;
  };
  release = [](KernelContext* /*context*/, void* memory) { Scratch::of_this_thread()->pop_through(memory); };
  fail = [](KernelContext* context, const char* code, const char* message, const int64_t* details, int64_t count) {
    from(context).guarded([&] {
      const auto values = mapped(std::span(details, count), [](int64_t value) { return std::to_string(value); });
      throw Error(code_named(code), {}, "{}", fill_placeholders(message, values));
    });
  };
  call_packed = [](KernelContext* context, const char* name, const uint32_t* dtypes, uint64_t* slots, int64_t count) {
    return from(context).guarded([&] { call_registered(name, dtypes, slots, count); });
  };
}

int32_t Launcher::run_in_parallel(TaskFunction task, uint64_t* slots, int64_t count) {
  // Only the calling thread can be asked to stop. Workers learn of it as of any failure.
  const auto run = [&](int64_t begin, int64_t end) {
    if (has_failed_.load(std::memory_order_relaxed) || guarded(stop_if_asked) != 0) return;
    if (begin < end) run_generated(task, slots, static_cast<KernelContext*>(this), begin, end);
  };
  if (count > 1 && threads_ > 1) {
    if (!pool_ && guarded([&] { pool_ = &ThreadPool::of_size(threads_); }) != 0) return 1;
    pool_.load()->run(count, run, upcoming_, team_ ? team_->fork : nullptr);
  } else {
    run(0, count);
  }
  return has_failed_ ? 1 : 0;
}

void Launcher::launch(KernelFunction kernel, uint64_t* slots, std::span<const std::byte> upcoming) {
  upcoming_ = upcoming;
  run_generated(kernel, slots, static_cast<KernelContext*>(this));
  if (!has_failed_) return;
  has_failed_ = false;
  std::rethrow_exception(std::exchange(failure_, nullptr));
}

}  // namespace relaxc
