#pragma once

#include <map>
#include <string>
#include <vector>

#include "codegen/bytecode/program_writer.h"

namespace relaxc {

/// Writes the bytecode of one function: registers, arithmetic on symbols, and checks of values against types.
class FunctionWriter {
 public:
  /// The parameters take the first registers.
  FunctionWriter(ProgramWriter& program, const std::string& name, const Expr& function);

  ProgramFunction finish() { return std::move(function_); }

  /// Where errors in the instructions that follow are reported.
  void set_place(const Span& span) { place_ = program_.place(span); }
  /// Returns the instruction's position.
  size_t write(Instruction instruction);
  /// Writes an instruction that gives a value, and returns the new register that holds it.
  int32_t write_value(Opcode opcode, int32_t index, std::vector<int32_t> operands, DType dtype = {});
  /// The same for one that gives a slot.
  int32_t write_slot(Opcode opcode, int32_t index, std::vector<int32_t> operands);
  /// That of the next instruction written.
  size_t position() const { return function_.code.size(); }
  /// Makes the jump at `position` go to the next instruction written.
  void land(size_t position) { function_.code[position].index = static_cast<int32_t>(function_.code.size()); }

  int32_t new_register();
  /// The register may be used for another value. A constant operand is ignored.
  void free_register(int32_t operand);

  /// The slot that holds `expr`, whose symbols are defined.
  int32_t slot_of(const PrimExpr& expr);
  bool is_defined(const PrimVar& symbol) const { return slots_.contains(symbol); }
  void define(const PrimVar& symbol, int32_t slot);

  /// Runs `body`, then forgets the slots that it computed: they are not there on other paths.
  void in_branch(FunctionRef<void()> body);

  struct Match {
    int32_t value;
    Type type;
    /// What messages call the value.
    std::string subject;
  };
  /// Checks the values against their types. A symbol that is not defined yet, and stands alone in any of them, takes
  /// its value from there. `operand_of` gives the shape variables that the types mention.
  void match(const std::vector<Match>& matches, FunctionRef<int32_t(const Var&)> operand_of);

 private:
  struct PendingExtent {
    int32_t value;
    int32_t subject;
    int32_t axis;
    PrimExpr extent;
  };
  struct TreeOrder {
    bool operator()(const PrimExpr& a, const PrimExpr& b) const { return compare(a, b) < 0; }
  };

  void match_structure(const Match& match, FunctionRef<int32_t(const Var&)> operand_of,
                       std::vector<PendingExtent>& pending, std::vector<int32_t>& temporaries);
  int32_t compute(const PrimExpr& expr);
  /// For what the interpreter has no instruction for: floats, narrow integers, lazy conditions.
  int32_t compute_by_kernel(const PrimExpr& expr);

  ProgramWriter& program_;
  ProgramFunction function_;
  int32_t place_ = 0;
  std::vector<int32_t> free_registers_;
  std::map<PrimExpr, int32_t, TreeOrder> slots_;
  /// The keys of `slots_`, oldest first.
  PrimExprs computed_;
  /// Where each symbol got its value, for messages.
  std::unordered_map<PrimVar, std::string> origins_;
};

}  // namespace relaxc
