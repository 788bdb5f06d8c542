#pragma once

#include <atomic>
#include <memory>
#include <string_view>
#include <vector>

#include "runtime/artifact/artifact.h"
#include "runtime/builtins.h"
#include "runtime/image.h"
#include "runtime/program.h"

namespace relaxc {

/// The kernels that a call launched, in order.
struct Profile {
  struct Launch {
    /// Into `Program::kernels` and `Program::places`.
    int32_t kernel = 0;
    int32_t place = 0;
    /// By the steady clock.
    double start = 0;
    double seconds = 0;
    /// Zero unless `measures_work`. The bytes are the sizes of its tensors.
    int64_t operations = 0;
    int64_t bytes = 0;
  };

  /// Slows the call, between its kernels.
  bool measures_work = false;
  std::vector<Launch> launches;
};

/// The last of `programs` that this machine can run, or null.
const Program* choose_program(const std::vector<Program>& programs);

/// A loaded program. It can be called from many threads at once, and stays usable after a call fails.
class Executable : public std::enable_shared_from_this<Executable> {
 public:
  /// With `threads` 0, uses all that are available. Raises an `Error` if this CPU cannot run the code.
  static std::shared_ptr<Executable> load(Program program, int threads = 0);
  /// The same for the one that `choose_program` picks. The others are kept to be saved.
  static std::shared_ptr<Executable> load(std::vector<Program> programs, int threads = 0);
  /// The same for the artifact `file`, which errors call `name`.
  static std::shared_ptr<Executable> load(const Bytes& file, const std::string& name, int threads = 0,
                                          const LoadOptions& options = {});
  /// Holds code that this machine cannot run, so that it can be saved. Calling it is an error.
  static std::shared_ptr<Executable> for_another_machine(std::vector<Program> programs);

  /// The one that runs, or the first if none can.
  const Program& program() const { return program_; }
  const std::vector<Program>& programs() const { return programs_; }
  int threads() const { return threads_; }
  /// For the calls that start from now on; 0 for all that are available.
  void set_threads(int threads);

  /// The public function `name`. Raises an `Error` if there is none.
  const ProgramFunction& function(std::string_view name) const;
  /// `main`, or else the only public function.
  const ProgramFunction& entry() const;

  /// Checks `args` against the function's signature and runs it. Adds to `profile`, if there is one.
  Value call(const ProgramFunction& function, Arguments args, Profile* profile = nullptr) const;

 private:
  friend class Machine;

  explicit Executable(std::vector<Program> programs);

  const std::vector<Program> programs_;
  const bool runs_here_;
  const Program& program_;
  std::atomic<int> threads_{1};
  Image image_;
  std::vector<KernelFunction> kernels_;
  std::vector<Builtin> builtins_;
  /// `upcoming_weights` of each function.
  std::vector<std::vector<std::span<const std::byte>>> upcoming_;
  bool has_unknown_uses_ = false;
  /// Null unless exactly one function is public.
  const ProgramFunction* only_public_ = nullptr;
};

}  // namespace relaxc
