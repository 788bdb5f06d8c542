#include "runtime/verify.h"

#include "runtime/artifact/sections.h"
#include "runtime/builtins.h"

namespace relaxc {
namespace {

/// What an opcode's fields refer to: a `v`alue, `r`egister, `s`lot, `t`ext, `f`unction, `b`uiltin, `k`ernel,
/// `i`nstruction or slot `o`peration. A `.` is any number.
struct Form {
  char result;
  char index;
  std::string_view operands;
  /// Of any number of further operands.
  char rest = 0;
};

Form form_of(const Instruction& instruction) {
  using enum Opcode;
  switch (instruction.opcode) {
    case kMove:
    case kField: return {'r', '.', "v"};
    case kTuple: return {'r', '.', "", 'v'};
    case kShape: return {'r', '.', "", 's'};
    case kScalar: return {'r', '.', "s"};
    case kFunction: return {'r', 'f', ""};
    case kExtern: return {'r', 't', ""};
    case kCall: return {'r', 'f', "", 'v'};
    case kCallValue: return {'r', '.', "v", 'v'};
    case kBuiltin: return {'r', 'b', "", 'v'};
    case kLaunch: return {'s', 'k', "", 's'};
    case kJump: return {'.', 'i', ""};
    case kJumpUnless: return {'.', 'i', "v"};
    case kReturn: return {'.', '.', "v"};
    case kCompute: return {'s', 'o', instruction.index == static_cast<int32_t>(SlotOp::kSelect) ? "sss" : "ss"};
    case kData:
    case kExtent: return {'s', '.', "v"};
    case kCheckTensor:
    case kCheckShape:
    case kCheckScalar:
    case kCheckTuple:
    case kCheckFunction: return {'.', '.', "vt"};
    case kCheckExtent: return {'.', '.', "vtst"};
  }
  RELAXC_UNREACHABLE();
}

bool is_in(int64_t index, size_t count) { return index >= 0 && static_cast<size_t>(index) < count; }

bool refers_to(char kind, int32_t number, const ProgramFunction& function, const Program& program) {
  switch (kind) {
    case 'v': return is_in(number, function.register_count) || is_in(~number, program.constants.size());
    case 'r': return is_in(number, function.register_count);
    case 's': return is_in(number, function.slots.size());
    case 't': return is_in(number, program.texts.size());
    case 'f': return is_in(number, program.functions.size());
    case 'b': return is_in(number, program.builtins.size());
    case 'k': return is_in(number, program.kernels.size());
    case 'i': return is_in(number, function.code.size());
    case 'o': return is_in(number, static_cast<size_t>(SlotOp::kSelect) + 1);
    default: return kind == '.';
  }
}

bool is_sound(const Instruction& instruction, const ProgramFunction& function, const Program& program) {
  const Form form = form_of(instruction);
  const auto refers = [&](char kind, int32_t number) { return refers_to(kind, number, function, program); };
  const std::vector<int32_t>& operands = instruction.operands;
  if (!refers(form.result, instruction.result) || !refers(form.index, instruction.index) ||
      !is_in(instruction.place, program.places.size()) || operands.size() < form.operands.size()) {
    return false;
  }
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!refers(i < form.operands.size() ? form.operands[i] : form.rest, operands[i])) return false;
  }
  if (instruction.opcode == Opcode::kScalar) return !instruction.dtype.is_void() && !instruction.dtype.is_vector();
  return instruction.opcode != Opcode::kBuiltin ||
         operands.size() >= fewest_arguments(program.builtins[instruction.index]);
}

void verify_function(const ProgramFunction& function, const Program& program) {
  // Each register is a parameter or some instruction's result, which bounds the memory that a call takes.
  const int64_t own_registers = function.register_count - std::ssize(function.params);
  if (!is_in(own_registers, function.code.size() + 1))
    throw damaged_artifact(strf("function {:?} cannot have {} registers", function.name, function.register_count));
  if (function.code.empty() || function.code.back().opcode != Opcode::kReturn)
    throw damaged_artifact(strf("function {:?} does not end by returning", function.name));
  for (const Instruction& instruction : function.code) {
    if (is_sound(instruction, function, program)) continue;
    throw damaged_artifact(
        strf("instruction {} of function {:?} is malformed", &instruction - function.code.data(), function.name));
  }
}

}  // namespace

void verify_bytecode(const Program& program) {
  for (const std::string& name : program.builtins) {
    if (!find_builtin(name)) throw newer_artifact(strf("the builtin {:?}", name));
  }
  for (const KernelInfo& kernel : program.kernels) {
    if (kernel.counter != -1 && !is_in(kernel.counter, program.functions.size()))
      throw damaged_artifact(strf("kernel {:?} names a function that is not there", kernel.name));
  }
  for (const ProgramFunction& function : program.functions) verify_function(function, program);
}

}  // namespace relaxc
