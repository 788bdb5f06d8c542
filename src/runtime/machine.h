#pragma once

#include <vector>

#include "runtime/executable.h"
#include "runtime/launcher.h"

namespace relaxc {

/// The bytecode interpreter, for one call. Calls within the program use its own stack, not the thread's.
class Machine {
 public:
  Machine(const Executable& executable, Profile* profile);
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;
  ~Machine();

  Value run(const ProgramFunction& function, Arguments args);

 private:
  struct Frame {
    const ProgramFunction* function;
    const Instruction* next;
    size_t registers;
    size_t slots;
  };

  /// Kept by the thread from call to call, so that calls allocate nothing for them.
  struct Stacks {
    std::vector<Frame> frames;
    Values registers;
    std::vector<int64_t> slots;
    Values args;
    std::vector<const Value*> lent;
    std::vector<uint64_t> kernel_slots;
  };
  static Stacks& spare_stacks();

  Value interpret();
  /// Takes the arguments from `stacks_.args`.
  void enter(const ProgramFunction& function);
  void execute(const Instruction& instruction);
  /// Most calls are of a function that only checks its arguments and launches a kernel. This runs such a one on the
  /// caller's values, without copying them. It returns false, with nothing done, for any other call and for one that
  /// must fail.
  bool call_kernel_entry(const Instruction& call);
  /// For a value that may come from outside: copies its read-only tensors, unless all that kernels write to is known.
  void admit(Value& value) const;
  /// Refuses a read-only tensor that the kernel writes to.
  std::byte* data_for_kernel(const Instruction& instruction);
  int64_t launch(const Instruction& instruction);
  /// Those that the caller of this function will pass on next.
  std::span<const std::byte> upcoming_weights() const;
  void record(Profile::Launch launch);
  void check(const Instruction& instruction);

  Value& reg(int32_t index) { return stacks_.registers[stacks_.frames.back().registers + index]; }
  int64_t& slot(int32_t index) { return stacks_.slots[stacks_.frames.back().slots + index]; }
  const Value& value(int32_t operand) { return operand < 0 ? program_.constants[~operand] : reg(operand); }
  Arguments gather(const Instruction& instruction, size_t first = 0);

  const Executable& executable_;
  const Program& program_;
  Profile* profile_;
  Launcher launcher_;
  Stacks stacks_;
};

}  // namespace relaxc
