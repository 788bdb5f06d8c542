// The functions of the C API. No exception leaves them.

#include "capi/signatures.h"
#include "capi/values.h"
#include "runtime/allocator.h"
#include "runtime/executable.h"
#include "runtime/registry.h"
#include "support/cancellation.h"
#include "support/file.h"
#include "support/function_ref.h"
#include "support/version.h"

struct RelaxcExecutable {
  std::shared_ptr<relaxc::Executable> executable;
  relaxc::capi::Signatures signatures;
};

struct RelaxcCancellation : relaxc::Cancellation {};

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
  RelaxcValue given_back{};  // `result` may be one of `args`.
  const int status = guarded([&] {
    require(result, "result");
    if (count > 0) require(args, "args");
    const Executable& loaded = *require(executable, "executable")->executable;
    const ProgramFunction& callee = function ? loaded.function(function) : loaded.entry();
    Values values(count);
    for (size_t i = 0; i < std::min(count, callee.params.size()); ++i) values[i] = borrow(args[i], callee.params[i]);
    given_back = hand_over(owned(loaded.call(callee, values)));
  });
  if (result) *result = given_back;
  return status;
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

void relaxc_release_memory() { guarded(release_cached_memory); }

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
