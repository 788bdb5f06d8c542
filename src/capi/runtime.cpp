// The functions of the C API. No exception leaves them.

#include "capi/signatures.h"
#include "capi/values.h"
#include "runtime/allocator.h"
#include "runtime/executable.h"
#include "runtime/random_state.h"
#include "runtime/registry.h"
#include "runtime/state.h"
#include "support/cancellation.h"
#include "support/file.h"
#include "support/function_ref.h"
#include "support/version.h"

struct RelaxcExecutable {
  std::shared_ptr<relaxc::Executable> executable;
  relaxc::capi::Signatures signatures;
};

struct RelaxcCancellation : relaxc::Cancellation {};

struct RelaxcState : relaxc::State {
  using State::State;
};

namespace relaxc::capi {
namespace {

struct LastError {
  const char* text = "";
  const char* code = "";
  std::string storage;
  /// Tells a failure that has just happened from an earlier one.
  uint64_t count = 0;
};
thread_local LastError last_error;

int fail_for_lack_of_memory() noexcept {
  last_error.text = "error[out-of-memory]: there is not enough memory";
  last_error.code = codes::kOutOfMemory.name.data();
  ++last_error.count;
  return -1;
}

int fail(Code code, FunctionRef<std::string()> text) noexcept {
  try {
    last_error.storage = text();
  } catch (const std::bad_alloc&) {
    return fail_for_lack_of_memory();
  }
  last_error.text = last_error.storage.c_str();
  last_error.code = code.name.data();
  ++last_error.count;
  return -1;
}

int guarded(FunctionRef<void()> action) noexcept {
  try {
    action();
    return 0;
  } catch (const Error& error) {
    return fail(error.code(), [&] { return render(error.diagnostics().front()); });
  } catch (const Cancelled& stop) {
    return fail(codes::kCancelled, [&] { return render({codes::kCancelled, {}, stop.what()}); });
  } catch (const std::bad_alloc&) {
    return fail_for_lack_of_memory();
  } catch (const std::exception& error) {
    return fail({"internal"}, [&] { return std::string(error.what()); });
  }
}

template <class T>
T* require(T* pointer, std::string_view name) {
  if (!pointer) throw Error(codes::kInvalidArgument, {}, "`{}` is null", name);
  return pointer;
}

RelaxcExecutable* load(const Bytes& file, const std::string& name, unsigned flags) {
  if ((flags & ~(RELAXC_LOAD_HUGE_PAGES | RELAXC_LOAD_VERIFY_WEIGHTS)) != 0)
    throw Error(codes::kInvalidArgument, {}, "the load flags {:#x} are not all known", flags);
  const LoadOptions options{.huge_pages = (flags & RELAXC_LOAD_HUGE_PAGES) != 0,
                            .verify_weights = (flags & RELAXC_LOAD_VERIFY_WEIGHTS) != 0};
  const std::shared_ptr<Executable> executable = Executable::load(file, name, 0, options);
  return new RelaxcExecutable{executable, Signatures(executable->program())};
}

const ProgramFunction& function_of(const RelaxcExecutable* executable, const char* name) {
  const Executable& loaded = *require(executable, "executable")->executable;
  return name ? loaded.function(name) : loaded.entry();
}

Values borrow_all(const RelaxcValue* args, size_t count, const std::vector<Parameter>& params) {
  if (count > 0) require(args, "args");
  Values values(count);
  for (size_t i = 0; i < std::min(count, params.size()); ++i) values[i] = borrow(args[i], params[i]);
  return values;
}

/// `owned`, but for the results that are the caller's own state.
Value owned_result(const Value& result, const ProgramFunction& callee) {
  const auto is_state = [&](int32_t i) { return std::ranges::count(callee.params, i, &Parameter::tied_result) > 0; };
  if (!result.as<Values>()) return is_state(0) ? result : owned(result);
  Values fields = result.tuple();
  for (int32_t i = 0; i < std::ssize(fields); ++i) {
    if (!is_state(i)) fields[i] = owned(fields[i]);
  }
  return Value(std::move(fields));
}

/// Sets `result` only at the end, since it may be one of the arguments.
int give(RelaxcValue* result, FunctionRef<Value()> compute) noexcept {
  RelaxcValue given_back{};
  const int status = guarded([&] {
    require(result, "result");
    given_back = hand_over(compute());
  });
  if (result) *result = given_back;
  return status;
}

/// Releases a value at the end of its scope.
struct Held {
  ~Held() { release(value); }
  RelaxcValue value;
};

/// A function of the host program, as a `Callable`.
struct HostFunction {
  Value operator()(Arguments args) const {
    const Held given{hand_over(Value(Values(args.begin(), args.end())))};
    Held result{};
    const uint64_t earlier_failures = last_error.count;
    if (function(context.get(), given.value.as.fields, args.size(), &result.value) != 0) {
      stop_if_asked();  // That may be why it failed.
      throw Error(codes::kFunctionFailed, {}, "`{}` failed{}", name,
                  last_error.count == earlier_failures ? "" : strf(": {}", last_error.text));
    }
    return owned(borrow(result.value, {.name = "the result of " + name}));
  }

  std::string name;
  RelaxcPackedFunction function;
  std::shared_ptr<void> context;
};

}  // namespace
}  // namespace relaxc::capi

using namespace relaxc;
using namespace relaxc::capi;

const char* relaxc_version() { return version(); }

const char* relaxc_last_error() { return last_error.text; }

const char* relaxc_last_error_code() { return last_error.code; }

int relaxc_fail(const char* message) {
  return fail(codes::kFunctionFailed, [&] { return std::string(message ? message : ""); });
}

int relaxc_copy(const RelaxcValue* value, RelaxcValue* copy) {
  return guarded([&] {
    RelaxcValue& target = *require(copy, "copy");
    target = hand_over(owned(borrow(*require(value, "value"), {.name = "value"})));
  });
}

void relaxc_release(RelaxcValue* value) {
  if (value) release(*value);
}

int relaxc_load(const char* path, unsigned flags, RelaxcExecutable** executable) {
  return guarded([&] {
    *require(executable, "executable") = nullptr;
    const Bytes file = read_file(require(path, "path"));
    *executable = load(file, path, flags);
  });
}

int relaxc_load_bytes(const void* data, size_t size, unsigned flags, RelaxcExecutable** executable) {
  return guarded([&] {
    *require(executable, "executable") = nullptr;
    *executable = load(Bytes::copy_of({static_cast<const char*>(require(data, "data")), size}), "", flags);
  });
}

void relaxc_unload(RelaxcExecutable* executable) { delete executable; }

int relaxc_set_threads(RelaxcExecutable* executable, int threads) {
  return guarded([&] { require(executable, "executable")->executable->set_threads(threads); });
}

size_t relaxc_threads(const RelaxcExecutable* executable) { return executable ? executable->executable->threads() : 0; }

int relaxc_call(const RelaxcExecutable* executable, const char* function, const RelaxcValue* args, size_t count,
                RelaxcValue* result) {
  return give(result, [&] {
    const ProgramFunction& callee = function_of(executable, function);
    return owned_result(executable->executable->call(callee, borrow_all(args, count, callee.params)), callee);
  });
}

int relaxc_cancellation_create(RelaxcCancellation** cancellation) {
  return guarded([&] {
    *require(cancellation, "cancellation") = nullptr;
    *cancellation = new RelaxcCancellation;
  });
}

void relaxc_cancellation_destroy(RelaxcCancellation* cancellation) { delete cancellation; }

void relaxc_cancel(RelaxcCancellation* cancellation) {
  if (cancellation) cancellation->cancel();
}

void relaxc_cancellation_reset(RelaxcCancellation* cancellation) {
  if (cancellation) cancellation->reset();
}

int relaxc_call_cancellable(const RelaxcExecutable* executable, const char* function, const RelaxcValue* args,
                            size_t count, const RelaxcCancellation* cancellation, RelaxcValue* result) {
  const CancellationScope scope(cancellation);
  return relaxc_call(executable, function, args, count, result);
}

int relaxc_state_create(const RelaxcExecutable* executable, const char* function, int64_t sequences, int64_t limit,
                        RelaxcState** state) {
  return guarded([&] {
    *require(state, "state") = nullptr;
    const ProgramFunction& callee = function_of(executable, function);
    *state = new RelaxcState(executable->executable, callee, sequences, limit);
  });
}

int relaxc_state_copy(const RelaxcState* state, RelaxcState** copy) {
  return guarded([&] {
    *require(copy, "copy") = nullptr;
    *copy = new RelaxcState(*require(state, "state"));
  });
}

void relaxc_state_destroy(RelaxcState* state) { delete state; }

int relaxc_state_append(RelaxcState* state, const int64_t* rows, const RelaxcValue* args, size_t count,
                        const RelaxcCancellation* cancellation, RelaxcValue* result) {
  const CancellationScope scope(cancellation);
  return give(result, [&] {
    const std::span counts(require(rows, "rows"), require(state, "state")->sequences());
    return owned(state->append(counts, borrow_all(args, count, state->parameters())));
  });
}

int relaxc_state_lengths(const RelaxcState* state, int64_t* lengths) {
  return guarded([&] { std::ranges::copy(require(state, "state")->lengths(), require(lengths, "lengths")); });
}

int relaxc_state_truncate(RelaxcState* state, int64_t sequence, int64_t length) {
  return guarded([&] { require(state, "state")->truncate(sequence, length); });
}

void relaxc_release_memory() { guarded(release_cached_memory); }

void relaxc_set_seed(uint64_t seed) {
  guarded([&] { set_random_seed(seed); });
}

const RelaxcSignature* relaxc_signature(const RelaxcExecutable* executable, size_t index) {
  return executable ? executable->signatures.at(index) : nullptr;
}

int relaxc_register_function(const char* name, RelaxcPackedFunction function, void* context, void (*finalize)(void*)) {
  return guarded([&] {
    const std::shared_ptr<void> kept(context, [finalize](void* done) {
      if (finalize) finalize(done);
    });
    require(name, "name");
    register_function(name, function ? Callable(HostFunction{name, function, kept}) : Callable());
  });
}
