#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/value.h"
#include "support/cpu.h"
#include "support/span.h"

// What the compiler hands to the runtime: bytecode, constants and native code, as plain data. Artifacts store it,
// and every later release runs those: enumerations only grow, at their ends, and nothing changes its meaning.

namespace relaxc {

/// A function has *registers*, which hold values, and *slots*, which hold symbols and other 64-bit integers.
/// Below, `v` is a value operand: a register, or if negative the constant `~v`. `s` is a slot, and `t` a text.
enum class Opcode : uint8_t {
  kMove,      ///< register = v
  kTuple,     ///< register = (v...)
  kField,     ///< register = v[index]
  kShape,     ///< register = shape(s...)
  kScalar,    ///< register = the scalar with the bits s, of `dtype`
  kFunction,  ///< register = the function `index` of this program
  kExtern,    ///< register = the registered function named t[index]

  kCall,       ///< register = function `index`(v...)
  kCallValue,  ///< register = v(v...)
  kBuiltin,    ///< register = builtin `index`(v...)
  kLaunch,     ///< slot = kernel `index`(s...)

  kJump,        ///< go to `index`
  kJumpUnless,  ///< go to `index` unless v is true
  kReturn,      ///< return v

  kCompute,  ///< slot = the `SlotOp` `index` of (s...)
  kData,     ///< slot = the address of the elements of v, for the `Use` `index`
  kExtent,   ///< slot = extent `index` of the tensor or shape v, or the bits of the scalar v

  // Checks of v, which messages call t. A rank of -1 and a void dtype pass.
  kCheckTensor,    ///< (v, t) has `dtype` and rank `index`
  kCheckShape,     ///< (v, t) has rank `index`
  kCheckScalar,    ///< (v, t) has `dtype`
  kCheckTuple,     ///< (v, t) has `index` fields
  kCheckFunction,  ///< (v, t)
  kCheckExtent,    ///< (v, t, s, t) has s, which the second text explains, where `kExtent` would look
};

/// Arithmetic on slots. Overflow and division by zero are errors.
enum class SlotOp : uint8_t { kAdd, kSub, kMul, kFloorDiv, kFloorMod, kMin, kMax, kEq, kLt, kSelect };

/// What a kernel does with a tensor. It is unknown if the kernel passes addresses on, and in programs of release 0.1.0.
enum class Use : uint8_t { kUnknown, kRead, kWrite };

struct Instruction {
  Opcode opcode;
  DType dtype;
  /// The register or slot that is written.
  int32_t result = 0;
  int32_t index = 0;
  /// Into `Program::places`: where errors are reported.
  int32_t place = 0;
  std::vector<int32_t> operands;
};

/// One extent in a signature.
struct Dimension {
  enum class Kind : uint8_t { kUnknown, kConstant, kSymbol, kComputed };

  Kind kind = Kind::kUnknown;
  /// The constant, or the `SlotOp`, up to `kMax`, that computes it from two `operands`.
  int64_t value = 0;
  /// The symbol's name, or the formula. May be empty.
  std::string text;
  std::vector<Dimension> operands;
};

/// What a caller needs to know to pass a value, or to use a result.
struct Parameter {
  enum class Kind : uint8_t { kAny, kTensor, kShape, kScalar, kTuple };

  std::string name;
  /// As the source writes it.
  std::string type;
  Kind kind = Kind::kAny;
  DType dtype;
  Device device;
  /// Of a tensor or a shape whose rank is known. For a scalar, the one value that it must have.
  std::optional<std::vector<Dimension>> shape;
  std::vector<Parameter> fields;
  /// Of state, which is written in place: the position of the result that it becomes, and the axis of its updates.
  int32_t tied_result = -1;
  int32_t updated_axis = 0;
};

struct ProgramFunction {
  std::string name;
  bool is_public = false;
  /// They arrive in the first registers.
  std::vector<Parameter> params;
  /// Of a public function.
  Parameter result;
  /// Empty unless the source names them.
  std::vector<std::string> result_names;
  int32_t register_count = 0;
  /// How the slots start: constants, and zero for the rest.
  std::vector<int64_t> slots;
  std::vector<Instruction> code;
};

/// What a profile says of a kernel.
struct KernelInfo {
  /// Made of the names of the operators that were fused into it.
  std::string name;
  /// The function that counts its arithmetic operations, given the arguments of a launch; -1 if there is none.
  int32_t counter = -1;
};

struct Program {
  /// The compiler and its version.
  std::string producer;
  CpuNeeds cpu;
  std::vector<ProgramFunction> functions;
  Values constants;
  /// Holds the elements of every constant tensor.
  Bytes weights;
  std::vector<std::string> texts;
  std::vector<std::string> builtins;
  /// The first is empty.
  std::vector<Span> places;
  std::vector<KernelInfo> kernels;
  /// A shared object with the kernels.
  Bytes image;
};

}  // namespace relaxc
