// Runs what `relaxc compile` wrote. Link with -lrelaxc_runtime.
//
// A function that returns `int` returns 0, or -1 after a failure that `relaxc_last_error` explains. A failure, running
// out of memory included, leaves everything usable. Every function may be called from many threads at once, on one
// executable too, and after a fork.

#ifndef RELAXC_RUNTIME_H
#define RELAXC_RUNTIME_H

#include <stddef.h>
#include <stdint.h>

#if __has_include(<dlpack/dlpack.h>)
#include <dlpack/dlpack.h>
#else
#include "dlpack.h"  // A copy is installed beside this file.
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define RELAXC_API __attribute__((visibility("default")))

/// Of the library: "0.1.0".
RELAXC_API const char* relaxc_version(void);

// Errors

/// The diagnostic of this thread's last failure, or "". It lasts until the thread's next failure.
RELAXC_API const char* relaxc_last_error(void);
/// Its code, such as "shape-mismatch", which keeps its meaning from release to release.
RELAXC_API const char* relaxc_last_error_code(void);

// Values

typedef enum RelaxcKind {
  RELAXC_NONE,
  RELAXC_TENSOR,
  RELAXC_INT,
  RELAXC_FLOAT,
  RELAXC_BOOL,
  RELAXC_SHAPE,
  RELAXC_STRING,
  RELAXC_TUPLE,
  /// A closure or storage, which can only be passed back. In a signature, also a type that says no more.
  RELAXC_OBJECT,
} RelaxcKind;

/// Make one with an initialiser, which zeroes the rest: `{.kind = RELAXC_TENSOR, .as.tensor = &x}`.
typedef struct RelaxcValue {
  /// A `RelaxcKind`.
  int32_t kind;
  /// How many extents or fields there are.
  size_t count;
  union {
    /// In the CPU's memory. The runtime's own are dense, and have `strides` unless their rank is 0. Yours may have null
    /// `strides` if they are dense, and are copied if they are not.
    const DLTensor* tensor;
    /// Also a bool.
    int64_t integer;
    double real;
    const int64_t* extents;
    const char* string;
    const struct RelaxcValue* fields;
    const void* object;
  } as;
  /// Not null if this value owns what it points to, and so has to be released. Fields never do.
  void* owner;
} RelaxcValue;

/// Makes a `copy` that owns all it points to, with the elements of tensors copied.
RELAXC_API int relaxc_copy(const RelaxcValue* value, RelaxcValue* copy);
/// Frees what `value` owns, if anything, and makes it `RELAXC_NONE`.
RELAXC_API void relaxc_release(RelaxcValue* value);

// Executables

typedef struct RelaxcExecutable RelaxcExecutable;

enum {
  /// Copies the weights into huge pages of this process, after which the file is not needed.
  RELAXC_LOAD_HUGE_PAGES = 1,
  /// Reads all of the weights to check them. The rest of the file is always checked.
  RELAXC_LOAD_VERIFY_WEIGHTS = 2,
};

/// Maps an artifact, so processes share its weights. It is native code, to be trusted like a library.
RELAXC_API int relaxc_load(const char* path, unsigned flags, RelaxcExecutable** executable);
/// The same from memory, which is copied.
RELAXC_API int relaxc_load_bytes(const void* data, size_t size, unsigned flags, RelaxcExecutable** executable);
/// No call of it may be running. Its results stay valid. Null is ignored.
RELAXC_API void relaxc_unload(RelaxcExecutable* executable);

/// How many threads a call may use, the caller's included. 0, as after loading, means all that the process's affinity
/// and container quota allow.
RELAXC_API int relaxc_set_threads(RelaxcExecutable* executable, int threads);
/// That number, with 0 worked out.
RELAXC_API size_t relaxc_threads(const RelaxcExecutable* executable);

/// Checks `args` against the signature of the public `function`, and runs it. Null stands for `main`, or the only
/// function. Several results come as a tuple. Release the `result`, which is `RELAXC_NONE` after a failure.
///
/// The tensors in `args` are only borrowed. No tensor in the result shares their memory, unless it is state, but a
/// closure may.
RELAXC_API int relaxc_call(const RelaxcExecutable* executable, const char* function, const RelaxcValue* args,
                           size_t count, RelaxcValue* result);

/// Gives the memory that is being kept for later calls back to the system.
RELAXC_API void relaxc_release_memory(void);

/// Seeds the random numbers of the executables that are loaded from now on. Otherwise each takes a seed from the
/// system.
RELAXC_API void relaxc_set_seed(uint64_t seed);

// Cancelling

/// A way to stop calls from another thread. It can serve any number of calls, at once or in turn.
typedef struct RelaxcCancellation RelaxcCancellation;

RELAXC_API int relaxc_cancellation_create(RelaxcCancellation** cancellation);
/// No call may be using it. Null is ignored.
RELAXC_API void relaxc_cancellation_destroy(RelaxcCancellation* cancellation);
/// Makes the calls that have it, now and until it is reset, fail with the code "cancelled". It does not wait for them.
/// A signal handler may call this. Null is ignored.
RELAXC_API void relaxc_cancel(RelaxcCancellation* cancellation);
/// Lets later calls run. Null is ignored.
RELAXC_API void relaxc_cancellation_reset(RelaxcCancellation* cancellation);

/// `relaxc_call`, which `cancellation` can stop unless it is null. A tensor that the function writes to may then be
/// partly written. A registered function is not interrupted, but the calls that it makes on the same thread are.
RELAXC_API int relaxc_call_cancellable(const RelaxcExecutable* executable, const char* function,
                                       const RelaxcValue* args, size_t count, const RelaxcCancellation* cancellation,
                                       RelaxcValue* result);

// State: the tensors that a function updates in place, such as the cache of a language model

/// It holds those tensors from call to call, and knows how many rows of them each of its sequences has filled. It
/// serves one call at a time, and keeps what it needs of its executable alive.
typedef struct RelaxcState RelaxcState;

/// An empty state for `function`, which is as for `relaxc_call`. No sequence grows beyond `limit` rows, unless that is
/// 0.
RELAXC_API int relaxc_state_create(const RelaxcExecutable* executable, const char* function, int64_t sequences,
                                   int64_t limit, RelaxcState** state);
RELAXC_API int relaxc_state_copy(const RelaxcState* state, RelaxcState** copy);
/// Null is ignored.
RELAXC_API void relaxc_state_destroy(RelaxcState* state);

/// Calls the function with the state and `args`, which are its other arguments, and gives its other results. `rows` has
/// a number for each sequence, by which that grows. The call may write as many rows as the largest of them after the
/// end of each. If it fails, or is stopped by a `cancellation` that is not null, the state is as it was.
RELAXC_API int relaxc_state_append(RelaxcState* state, const int64_t* rows, const RelaxcValue* args, size_t count,
                                   const RelaxcCancellation* cancellation, RelaxcValue* result);
/// Fills `lengths` with a number for each sequence.
RELAXC_API int relaxc_state_lengths(const RelaxcState* state, int64_t* lengths);
/// Forgets the rows of a sequence from `length` on.
RELAXC_API int relaxc_state_truncate(RelaxcState* state, int64_t sequence, int64_t length);

// Signatures. They last as long as their executable. Later releases may add members at the ends of these structs.

typedef struct RelaxcParameter {
  const char* name;
  /// As TVMScript writes it.
  const char* type;
  /// A `RelaxcKind`.
  int32_t kind;
  /// Of a tensor or a number. It has 0 bits if it is unknown.
  DLDataType dtype;
  DLDevice device;
  /// Of a tensor or a shape, or -1 if it is unknown.
  int32_t rank;
  /// -1 where an extent is not a constant. There `extent_names` has its symbol or formula, and elsewhere "".
  const int64_t* extents;
  const char* const* extent_names;
  size_t field_count;
  const struct RelaxcParameter* const* fields;
  /// Of state, the position of the result that it becomes. Otherwise -1.
  int32_t tied_result;
} RelaxcParameter;

typedef struct RelaxcSignature {
  const char* name;
  size_t parameter_count;
  const RelaxcParameter* const* parameters;
  const RelaxcParameter* result;
} RelaxcSignature;

/// Of the public function `index`, counted from 0. Null past the last.
RELAXC_API const RelaxcSignature* relaxc_signature(const RelaxcExecutable* executable, size_t index);

// Functions that programs call by name, through `R.call_packed` and its relatives

/// `args` last until it returns. `result` starts as `RELAXC_NONE`, and is read after it returns: make it a number, an
/// argument, something that lives on, or what `relaxc_copy` gives, which is then released. To fail the call, return
/// what `relaxc_fail` returns. It may be called from several threads at once, and must not throw or jump out.
typedef int (*RelaxcPackedFunction)(void* context, const RelaxcValue* args, size_t count, RelaxcValue* result);

/// Registers `function` for the whole process, in place of any earlier one of that name; null removes that. Unless it
/// is null, `finalize` gets `context` once the function is replaced and no call is using it.
RELAXC_API int relaxc_register_function(const char* name, RelaxcPackedFunction function, void* context,
                                        void (*finalize)(void* context));

/// Makes `message` this thread's last error, and returns -1.
RELAXC_API int relaxc_fail(const char* message);

#ifdef __cplusplus
}
#endif

#endif  // RELAXC_RUNTIME_H
