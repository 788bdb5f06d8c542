#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "runtime/builtins.h"
#include "runtime/image.h"
#include "runtime/program.h"

namespace relaxc {

/// Seconds spent in each kernel, and how often it ran, by its position in `Program::kernel_names`.
struct Profile {
  struct Entry {
    double seconds = 0;
    int64_t launches = 0;
  };
  std::vector<Entry> kernels;
};

/// A loaded program. It can be called from many threads at once, and stays usable after a call fails.
class Executable : public std::enable_shared_from_this<Executable> {
 public:
  /// With `threads` 0, uses all that are available.
  static std::shared_ptr<const Executable> load(Program program, int threads = 0);

  const Program& program() const { return program_; }
  int threads() const { return threads_; }

  /// The public function `name`. Raises an `Error` if there is none.
  const ProgramFunction& function(std::string_view name) const;
  /// `main`, or else the only public function.
  const ProgramFunction& entry() const;

  /// Checks `args` against the function's signature and runs it. Adds to `profile`, if there is one.
  Value call(const ProgramFunction& function, Arguments args, Profile* profile = nullptr) const;

 private:
  friend class Machine;

  Executable(Program program, int threads);

  Program program_;
  int threads_;
  Image image_;
  std::vector<KernelFunction> kernels_;
  std::vector<Builtin> builtins_;
};

}  // namespace relaxc
