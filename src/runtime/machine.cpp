#include "runtime/machine.h"

#include <bit>
#include <chrono>

#include "runtime/registry.h"
#include "support/cancellation.h"
#include "support/codes.h"
#include "support/containers.h"

namespace relaxc {
namespace {

constexpr size_t kMaxCallDepth = 200'000;
/// Calls through closures and registered functions do use the thread's stack.
constexpr int kMaxNestedMachines = 200;
/// A thread does not keep the stacks that a deep recursion left.
constexpr size_t kMaxKeptRegisters = 4096;

thread_local int nested_machines = 0;

double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

int64_t compute(SlotOp op, int64_t a, int64_t b) {
  int64_t result = 0;
  bool overflows = false;
  switch (op) {
    case SlotOp::kAdd: overflows = __builtin_add_overflow(a, b, &result); break;
    case SlotOp::kSub: overflows = __builtin_sub_overflow(a, b, &result); break;
    case SlotOp::kMul: overflows = __builtin_mul_overflow(a, b, &result); break;
    case SlotOp::kMin: return std::min(a, b);
    case SlotOp::kMax: return std::max(a, b);
    case SlotOp::kEq: return a == b ? 1 : 0;
    case SlotOp::kLt: return a < b ? 1 : 0;
    default: {
      if (b == 0) throw Error(codes::kDivisionByZero, {}, "a shape computation divides {} by zero", a);
      if (b == -1) return op == SlotOp::kFloorDiv ? compute(SlotOp::kSub, 0, a) : 0;
      const bool adjusts = a % b != 0 && (a < 0) != (b < 0);
      return op == SlotOp::kFloorDiv ? a / b - (adjusts ? 1 : 0) : a % b + (adjusts ? b : 0);
    }
  }
  if (overflows) throw Error(codes::kLimit, {}, "a shape computation on {} and {} overflows 64 bits", a, b);
  return result;
}

int64_t compute(const Instruction& instruction, const int64_t* slots) {
  const auto operand = [&](size_t i) { return slots[instruction.operands[i]]; };
  const auto op = static_cast<SlotOp>(instruction.index);
  return op == SlotOp::kSelect ? operand(operand(0) != 0 ? 1 : 2) : compute(op, operand(0), operand(1));
}

int64_t extent_of(const Value& value, int32_t axis) {
  if (const auto* scalar = value.as<Scalar>()) {
    return scalar->dtype.is_float() ? static_cast<int64_t>(scalar->to_bits()) : scalar->integer;
  }
  const auto* tensor = value.as<Tensor>();
  const Extents& shape = tensor ? tensor->shape : value.shape();
  if (axis < 0 || axis >= std::ssize(shape))
    throw Error(codes::kRankMismatch, {}, "{} has no axis {}", describe(value), axis);
  return shape[axis];
}

/// Executes one of the instructions that lead up to a launch. False for any other, and for a check that fails.
bool prepare_launch(const Instruction& instruction, std::span<const Value* const> args, int64_t* slots) {
  const std::vector<int32_t>& operands = instruction.operands;
  const int32_t index = instruction.index;
  if (instruction.opcode == Opcode::kCompute) {
    slots[instruction.result] = compute(instruction, slots);
    return true;
  }
  if (operands.empty() || static_cast<size_t>(operands[0]) >= args.size()) return false;
  const Value& arg = *args[operands[0]];
  if (const auto* scalar = arg.as<Scalar>()) {
    if (instruction.opcode != Opcode::kExtent)
      return instruction.opcode == Opcode::kCheckScalar && scalar->dtype == instruction.dtype;
    slots[instruction.result] = extent_of(arg, index);
    return true;
  }
  const auto* tensor = arg.as<Tensor>();
  if (!tensor) return false;
  const bool has_axis = static_cast<size_t>(index) < tensor->shape.size();
  switch (instruction.opcode) {
    case Opcode::kCheckTensor: return tensor->dtype == instruction.dtype && std::ssize(tensor->shape) == index;
    case Opcode::kCheckExtent: return has_axis && tensor->shape[index] == slots[operands[2]];
    case Opcode::kExtent:
      if (has_axis) slots[instruction.result] = tensor->shape[index];
      return has_axis;
    case Opcode::kData:
      slots[instruction.result] = std::bit_cast<int64_t>(tensor->bytes.data());
      return !tensor->bytes.is_read_only() || index == static_cast<int32_t>(Use::kRead);
    default: return false;
  }
}

/// `value` with copies of the constants in it, so that a caller who writes to a result cannot change the program.
Value detached(const Value& value, const Bytes& weights) {
  if (const auto* tensor = value.as<Tensor>())
    return tensor->bytes.shares_owner_with(weights) ? tensor->clone() : value;
  const auto* fields = value.as<Values>();
  if (!fields || fields->empty()) return value;
  return Value(mapped(*fields, [&](const Value& field) { return detached(field, weights); }));
}

/// `value` with copies of the read-only tensors in it.
Value writable(const Value& value) {
  if (const auto* tensor = value.as<Tensor>()) return tensor->bytes.is_read_only() ? tensor->clone() : value;
  const auto* fields = value.as<Values>();
  return fields ? Value(mapped(*fields, writable)) : value;
}

}  // namespace

Machine::Stacks& Machine::spare_stacks() {
  static thread_local Stacks spare;
  return spare;
}

Machine::Machine(const Executable& executable, Profile* profile)
    : executable_(executable),
      program_(executable.program()),
      profile_(profile),
      launcher_(executable.threads()),
      stacks_(std::exchange(spare_stacks(), {})) {
  ++nested_machines;
}

Machine::~Machine() {
  --nested_machines;
  stacks_.frames.clear();
  stacks_.registers.clear();
  stacks_.slots.clear();
  stacks_.args.clear();
  if (stacks_.registers.capacity() <= kMaxKeptRegisters) spare_stacks() = std::move(stacks_);
}

Value Machine::run(const ProgramFunction& function, Arguments args) {
  if (nested_machines > kMaxNestedMachines) {
    throw Error(codes::kLimit, {}, "calls through closures are nested more than {} deep", kMaxNestedMachines);
  }
  try {
    stacks_.args.assign(args.begin(), args.end());
    for (Value& arg : stacks_.args) admit(arg);
    enter(function);
    return interpret();
  } catch (Error& error) {
    for (const Frame& frame : reversed(stacks_.frames)) {
      if (const Span& place = program_.places[frame.next[-1].place]) throw error.locate(place);
    }
    throw;
  }
}

void Machine::enter(const ProgramFunction& function) {
  stop_if_asked();  // Every loop calls a function, so whatever repeats comes through here.
  if (stacks_.args.size() != function.params.size()) {
    throw Error(codes::kArgumentCount, {}, "`{}` takes {} ({}), but is given {}", function.name,
                counted(function.params.size(), "argument"),
                join(mapped(function.params, [](const Parameter& param) { return param.name; })), stacks_.args.size());
  }
  if (stacks_.frames.size() == kMaxCallDepth) {
    throw Error(codes::kLimit, {}, "calls of `{}` are nested more than {} deep", function.name, kMaxCallDepth);
  }
  const Frame frame{&function, function.code.data(), stacks_.registers.size(), stacks_.slots.size()};
  std::ranges::move(stacks_.args, std::back_inserter(stacks_.registers));
  stacks_.registers.resize(frame.registers + function.register_count);
  append(stacks_.slots, function.slots);
  stacks_.frames.push_back(frame);
}

Value Machine::interpret() {
  while (true) {
    Frame& frame = stacks_.frames.back();
    const Instruction& instruction = *frame.next++;
    if (instruction.opcode != Opcode::kReturn) {
      execute(instruction);
      continue;
    }
    Value result = detached(value(instruction.operands[0]), program_.weights);
    stacks_.registers.resize(frame.registers);
    stacks_.slots.resize(frame.slots);
    stacks_.frames.pop_back();
    if (stacks_.frames.empty()) return result;
    reg(stacks_.frames.back().next[-1].result) = std::move(result);
  }
}

Arguments Machine::gather(const Instruction& instruction, size_t first) {
  stacks_.args.clear();
  for (size_t i = first; i < instruction.operands.size(); ++i) stacks_.args.push_back(value(instruction.operands[i]));
  return stacks_.args;
}

void Machine::execute(const Instruction& instruction) {
  const std::vector<int32_t>& operands = instruction.operands;
  const int32_t index = instruction.index;
  const auto give = [&](Value result) { reg(instruction.result) = std::move(result); };
  const auto give_slot = [&](int64_t result) { slot(instruction.result) = result; };
  const auto jump = [&] { stacks_.frames.back().next = &stacks_.frames.back().function->code[index]; };
  switch (instruction.opcode) {
    case Opcode::kMove: return give(value(operands[0]));
    case Opcode::kTuple: return give(Value(mapped(operands, [&](int32_t operand) { return value(operand); })));
    case Opcode::kField: {
      const Values& fields = value(operands[0]).tuple();
      if (index >= 0 && index < std::ssize(fields)) return give(fields[index]);
      throw Error(codes::kIndexOutOfRange, {}, "a tuple of {} has no field {}", counted(fields.size(), "field"), index);
    }
    case Opcode::kShape: {
      Extents shape;
      for (const int32_t operand : operands) shape.push_back(slot(operand));
      return give(std::move(shape));
    }
    case Opcode::kScalar: return give(Scalar::from_bits(instruction.dtype, slot(operands[0])));
    case Opcode::kFunction:
      return give(Value([owner = executable_.shared_from_this(), index](Arguments args) {
        return owner->call(owner->program().functions[index], args);
      }));
    case Opcode::kExtern: return give(Value(registered_function(program_.texts[index])));
    case Opcode::kCall:
      if (call_kernel_entry(instruction)) return;
      gather(instruction);
      return enter(program_.functions[index]);
    case Opcode::kCallValue:
      give(value(operands[0]).function()(gather(instruction, 1)));
      return admit(reg(instruction.result));
    case Opcode::kBuiltin:
      give(executable_.builtins_[index](gather(instruction)));
      return admit(reg(instruction.result));
    case Opcode::kLaunch: return give_slot(launch(instruction));
    case Opcode::kJump: return jump();
    case Opcode::kJumpUnless: return value(operands[0]).truth() ? void() : jump();
    case Opcode::kCompute: return give_slot(compute(instruction, &slot(0)));
    case Opcode::kData: return give_slot(std::bit_cast<int64_t>(data_for_kernel(instruction)));
    case Opcode::kExtent: return give_slot(extent_of(value(operands[0]), index));
    default: return check(instruction);
  }
}

bool Machine::call_kernel_entry(const Instruction& call) {
  const ProgramFunction& entry = program_.functions[call.index];
  const std::vector<Instruction>& code = entry.code;
  if (code.size() < 2 || call.operands.size() != entry.params.size() || (profile_ && profile_->measures_work))
    return false;
  const Instruction& last = code.back();
  const Instruction* const launching = &last - 1;
  if (launching->opcode != Opcode::kLaunch || last.opcode != Opcode::kReturn || last.operands[0] >= 0) return false;
  stacks_.lent.clear();
  for (const int32_t operand : call.operands) stacks_.lent.push_back(&value(operand));

  stop_if_asked();
  const size_t first_slot = stacks_.slots.size();
  append(stacks_.slots, entry.slots);
  Frame& frame = stacks_.frames.emplace_back(Frame{&entry, code.data(), stacks_.registers.size(), first_slot});
  bool is_ready = true;
  while (is_ready && frame.next != launching)
    is_ready = prepare_launch(*frame.next++, stacks_.lent, stacks_.slots.data() + first_slot);
  if (is_ready) launch(*frame.next++);
  stacks_.frames.pop_back();
  stacks_.slots.resize(first_slot);
  if (is_ready) reg(call.result) = detached(value(last.operands[0]), program_.weights);
  return is_ready;
}

void Machine::admit(Value& value) const {
  if (executable_.has_unknown_uses_) value = writable(value);
}

std::byte* Machine::data_for_kernel(const Instruction& instruction) {
  const int32_t operand = instruction.operands[0];
  const Bytes& bytes = value(operand).tensor().bytes;
  if (!bytes.is_read_only() || instruction.index == static_cast<int32_t>(Use::kRead)) return bytes.data();
  const ProgramFunction& function = *stacks_.frames.back().function;
  const bool is_parameter = operand >= 0 && operand < std::ssize(function.params);
  throw Error(codes::kInvalidArgument, {}, "`{}` writes to `{}`, but the tensor is read-only", function.name,
              is_parameter ? function.params[operand].name : "an argument")
      .help("pass a copy that can be written to");
}

int64_t Machine::launch(const Instruction& instruction) {
  std::vector<uint64_t>& slots = stacks_.kernel_slots;
  slots.resize(instruction.operands.size() + 1);
  for (size_t i = 0; i < instruction.operands.size(); ++i) slots[i] = slot(instruction.operands[i]);
  const double start = profile_ ? now() : 0;
  launcher_.launch(executable_.kernels_[instruction.index], slots.data(), upcoming_weights());
  if (profile_) record({.kernel = instruction.index, .start = start, .seconds = now() - start});
  return static_cast<int64_t>(slots[0]);
}

std::span<const std::byte> Machine::upcoming_weights() const {
  if (stacks_.frames.size() < 2) return {};
  const Frame& caller = stacks_.frames.end()[-2];
  const auto& upcoming = executable_.upcoming_[caller.function - program_.functions.data()];
  const size_t call = caller.next - 1 - caller.function->code.data();
  return call < upcoming.size() ? upcoming[call] : std::span<const std::byte>();
}

void Machine::record(Profile::Launch launch) {
  const Frame& frame = stacks_.frames.back();
  launch.place = (stacks_.frames.size() > 1 ? (&frame)[-1] : frame).next[-1].place;
  if (const int32_t counter = program_.kernels[launch.kernel].counter; profile_->measures_work && counter >= 0) {
    const Arguments args(stacks_.registers.data() + frame.registers, frame.function->params.size());
    launch.operations = executable_.call(program_.functions[counter], args).scalar().integer;
    for (const Value& arg : args) {
      if (const auto* tensor = arg.as<Tensor>()) launch.bytes += static_cast<int64_t>(tensor->bytes.size());
    }
  }
  profile_->launches.push_back(launch);
}

void Machine::check(const Instruction& instruction) {
  const Value& given = value(instruction.operands[0]);
  const std::string& subject = program_.texts[instruction.operands[1]];
  const int32_t index = instruction.index;
  const auto require = [&](bool holds, Code code, const auto& wanted) {
    if (!holds) throw Error(code, {}, "{} must {}, but is {}", subject, wanted(), describe(given));
  };
  const auto require_kind = [&](const void* payload, const char* wanted) {
    require(payload != nullptr, codes::kTypeMismatch, [&] { return strf("be {}", wanted); });
  };
  const auto require_dtype = [&](DType dtype) {
    require(instruction.dtype.is_void() || dtype == instruction.dtype, codes::kDTypeMismatch,
            [&] { return strf("have dtype {}", instruction.dtype); });
  };
  const auto require_rank = [&](const Extents& shape) {
    require(index < 0 || std::ssize(shape) == index, codes::kRankMismatch, [&] { return strf("have rank {}", index); });
  };
  switch (instruction.opcode) {
    case Opcode::kCheckTensor:
      require_kind(given.as<Tensor>(), "a tensor");
      require_dtype(given.tensor().dtype);
      return require_rank(given.tensor().shape);
    case Opcode::kCheckShape: require_kind(given.as<Extents>(), "a shape"); return require_rank(given.shape());
    case Opcode::kCheckScalar:
      require_kind(given.as<Scalar>(), "a prim value");
      return require_dtype(given.scalar().dtype);
    case Opcode::kCheckFunction: return require_kind(given.as<Callable>(), "a function");
    case Opcode::kCheckTuple:
      require_kind(given.as<Values>(), "a tuple");
      return require(std::ssize(given.tuple()) == index, codes::kTypeMismatch,
                     [&] { return "have " + counted(index, "field"); });
    default: {
      const int64_t expected = slot(instruction.operands[2]);
      const std::string& reason = program_.texts[instruction.operands[3]];
      return require(extent_of(given, index) == expected, codes::kShapeMismatch, [&] {
        if (!given.as<Scalar>()) return strf("have extent {}{} at axis {}", expected, reason, index);
        return strf("equal {}{}", Scalar::from_bits(given.scalar().dtype, expected), reason);
      });
    }
  }
}

}  // namespace relaxc
