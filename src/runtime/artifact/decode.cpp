#include <bit>
#include <map>
#include <protozero/pbf_reader.hpp>
#include <set>
#include <utility>

#include "runtime/artifact/artifact.h"
#include "runtime/artifact/schema.h"
#include "runtime/verify.h"
#include "support/cancellation.h"
#include "support/containers.h"
#include "support/side_by_side.h"

namespace relaxc {
namespace {

template <class Integer>
Integer narrowed(int64_t value) {
  if (!std::in_range<Integer>(value)) throw damaged_artifact(strf("the number {} is out of range", value));
  return static_cast<Integer>(value);
}

/// Walks the fields of a message. Those that are not asked for are skipped, so that later releases can add some.
class Message {
 public:
  explicit Message(std::string_view bytes, int depth = 0) : reader_(bytes.data(), bytes.size()), depth_(depth) {
    if (depth > schema::kMaxDepth) throw damaged_artifact("its messages are nested too deep");
  }

  bool next() {
    if (std::exchange(is_unread_, true)) reader_.skip();
    return reader_.next();
  }
  template <class Field>
  Field field() const {
    return static_cast<Field>(reader_.tag());
  }

  template <class Integer = int64_t>
  Integer number() {
    return narrowed<Integer>(take(protozero::pbf_wire_type::varint).get_sint64());
  }
  template <class Integer>
  std::vector<Integer> numbers() {
    std::vector<Integer> values;
    for (const int64_t value : take(kDelimited).get_packed_sint64()) values.push_back(narrowed<Integer>(value));
    return values;
  }
  template <class Enum>
  Enum choice(std::string_view what, Enum last, Enum first = {}) {
    const int64_t value = number();
    if (value < static_cast<int64_t>(first) || value > static_cast<int64_t>(last))
      throw newer_artifact(strf("{} {}", what, value));
    return static_cast<Enum>(value);
  }
  Device::Kind device_type() { return choice("device type", Device::Kind::kCpu, Device::Kind::kCpu); }
  DType dtype() {
    const auto bits = number<uint32_t>();
    const auto dtype = std::bit_cast<DType>(bits);
    if (dtype.kind > DType::Kind::kHandle || DType::parse(to_string(dtype)) != dtype)
      throw newer_artifact(strf("dtype {:#x}", bits));
    return dtype;
  }
  std::string text() { return take(kDelimited).get_string(); }
  std::string_view bytes() {
    const protozero::data_view view = take(kDelimited).get_view();
    return {view.data(), view.size()};
  }
  Message message() { return Message(bytes(), depth_ + 1); }

 private:
  static constexpr auto kDelimited = protozero::pbf_wire_type::length_delimited;

  protozero::pbf_reader& take(protozero::pbf_wire_type type) {
    if (reader_.wire_type() != type) throw damaged_artifact("a field has the wrong type");
    is_unread_ = false;
    return reader_;
  }

  protozero::pbf_reader reader_;
  int depth_;
  bool is_unread_ = false;
};

Dimension decode_dimension(Message in) {
  using enum schema::Dimension;
  Dimension out;
  while (in.next()) {
    switch (in.field<schema::Dimension>()) {
      case kKind: out.kind = in.choice("dimension kind", Dimension::Kind::kComputed); break;
      case kValue: out.value = in.number(); break;
      case kText: out.text = in.text(); break;
      case kOperand: out.operands.push_back(decode_dimension(in.message())); break;
    }
  }
  const bool is_arithmetic = out.value >= 0 && out.value <= static_cast<int64_t>(SlotOp::kMax);
  if (out.kind == Dimension::Kind::kComputed && (!is_arithmetic || out.operands.size() != 2))
    throw damaged_artifact("a dimension is malformed");
  return out;
}

std::vector<Dimension> decode_shape(Message in) {
  std::vector<Dimension> out;
  while (in.next()) {
    if (in.field<schema::Shape>() == schema::Shape::kDimension) out.push_back(decode_dimension(in.message()));
  }
  return out;
}

Parameter decode_parameter(Message in) {
  using enum schema::Parameter;
  Parameter out;
  while (in.next()) {
    switch (in.field<schema::Parameter>()) {
      case kName: out.name = in.text(); break;
      case kType: out.type = in.text(); break;
      case kKind: out.kind = in.choice("parameter kind", Parameter::Kind::kTuple); break;
      case kDType: out.dtype = in.dtype(); break;
      case kDeviceType: out.device.kind = in.device_type(); break;
      case kDeviceIndex: out.device.index = in.number<int16_t>(); break;
      case kShape: out.shape = decode_shape(in.message()); break;
      case kField: out.fields.push_back(decode_parameter(in.message())); break;
      case kTiedResult: out.tied_result = narrowed<int32_t>(int64_t{in.number<uint32_t>()} - 1); break;
      case kUpdatedAxis: out.updated_axis = in.number<int32_t>(); break;
    }
  }
  return out;
}

Instruction decode_instruction(Message in) {
  using enum schema::Instruction;
  Instruction out{};
  while (in.next()) {
    switch (in.field<schema::Instruction>()) {
      case kOpcode: out.opcode = in.choice("opcode", Opcode::kCheckExtent); break;
      case kDType: out.dtype = in.dtype(); break;
      case kResult: out.result = in.number<int32_t>(); break;
      case kIndex: out.index = in.number<int32_t>(); break;
      case kPlace: out.place = in.number<int32_t>(); break;
      case kOperands: append(out.operands, in.numbers<int32_t>()); break;
    }
  }
  return out;
}

ProgramFunction decode_function(Message in) {
  using enum schema::Function;
  ProgramFunction out;
  while (in.next()) {
    switch (in.field<schema::Function>()) {
      case kName: out.name = in.text(); break;
      case kPublic: out.is_public = in.number() != 0; break;
      case kParameter: out.params.push_back(decode_parameter(in.message())); break;
      case kResult: out.result = decode_parameter(in.message()); break;
      case kResultName: out.result_names.push_back(in.text()); break;
      case kRegisters: out.register_count = in.number<int32_t>(); break;
      case kSlots: append(out.slots, in.numbers<int64_t>()); break;
      case kInstruction: out.code.push_back(decode_instruction(in.message())); break;
    }
  }
  return out;
}

Bytes elements_in(const Bytes& weights, size_t offset, DType dtype, const Extents& shape) {
  if (dtype.is_void()) throw damaged_artifact("a constant has no dtype");
  const size_t size = Tensor::size_in_bytes(dtype, shape);
  if (offset % Bytes::kAlignment != 0 || offset > weights.size() || size > weights.size() - offset)
    throw damaged_artifact("a constant lies outside the weights");
  return weights.slice(offset, size);
}

Value decode_constant(Message in, const Bytes& weights) {
  using enum schema::Constant;
  using Kind = schema::ConstantKind;
  Kind kind = Kind::kNull;
  DType dtype;
  Device device;
  std::vector<int64_t> extents;
  size_t offset = 0;
  int64_t bits = 0;
  std::string text;
  Values fields;
  while (in.next()) {
    switch (in.field<schema::Constant>()) {
      case kKind: kind = in.choice("constant kind", Kind::kTuple); break;
      case kDType: dtype = in.dtype(); break;
      case kExtents: append(extents, in.numbers<int64_t>()); break;
      case kOffset: offset = in.number<size_t>(); break;
      case kBits: bits = in.number(); break;
      case kText: text = in.text(); break;
      case kField: fields.push_back(decode_constant(in.message(), weights)); break;
      case kDeviceType: device.kind = in.device_type(); break;
      case kDeviceIndex: device.index = in.number<int16_t>(); break;
    }
  }
  switch (kind) {
    case Kind::kNull: return {};
    case Kind::kTensor: return Tensor{dtype, device, extents, elements_in(weights, offset, dtype, extents)};
    case Kind::kShape: return Extents(extents);
    case Kind::kScalar:
      if (dtype.is_void() || dtype.is_vector()) throw damaged_artifact(strf("a scalar has dtype {}", dtype));
      return Scalar::from_bits(dtype, bits);
    case Kind::kDType: return dtype;
    case Kind::kString: return text;
    case Kind::kTuple: return Value(std::move(fields));
  }
  RELAXC_UNREACHABLE();
}

Span decode_place(Message in) {
  using enum schema::Place;
  Span out;
  while (in.next()) {
    switch (in.field<schema::Place>()) {
      case kName: out.source = make(Source(in.text())); break;
      case kLine: out.line = out.end_line = in.number<uint32_t>(); break;
      case kColumn: out.column = out.end_column = in.number<uint32_t>(); break;
    }
  }
  return out;
}

KernelInfo decode_kernel(Message in) {
  using enum schema::Kernel;
  KernelInfo out;
  while (in.next()) {
    switch (in.field<schema::Kernel>()) {
      case kName: out.name = in.text(); break;
      case kCounter: out.counter = narrowed<int32_t>(int64_t{in.number<uint32_t>()} - 1); break;
    }
  }
  return out;
}

void decode_program(Message in, Program& out) {
  using enum schema::Program;
  while (in.next()) {
    switch (in.field<schema::Program>()) {
      case kFunction: out.functions.push_back(decode_function(in.message())); break;
      case kConstant: out.constants.push_back(decode_constant(in.message(), out.weights)); break;
      case kText: out.texts.push_back(in.text()); break;
      case kBuiltin: out.builtins.push_back(in.text()); break;
      case kPlace: out.places.push_back(decode_place(in.message())); break;
      case kKernel: out.kernels.push_back(decode_kernel(in.message())); break;
    }
  }
}

void decode_info(Message in, Program& out) {
  using enum schema::Info;
  while (in.next()) {
    switch (in.field<schema::Info>()) {
      case kProducer: out.producer = in.text(); break;
      case kTarget: out.cpu.name = in.text(); break;
      case kArchitecture: out.cpu.architecture = in.text(); break;
      case kFeature: out.cpu.features.push_back(in.text()); break;
    }
  }
}

Program decode_target(std::string_view info, std::string_view program, std::string_view code, const Bytes& weights) {
  Program out{.weights = weights, .image = Bytes::copy_of(code)};  // A copy, so that only weights need the file.
  decode_info(Message(info), out);
  decode_program(Message(program), out);
  verify_bytecode(out);
  return out;
}

Program decode_alternative(Message in, const Bytes& weights) {
  using enum schema::Alternative;
  std::optional<std::string_view> info;
  std::optional<std::string_view> program;
  std::optional<std::string_view> code;
  while (in.next()) {
    switch (in.field<schema::Alternative>()) {
      case kInfo: info = in.bytes(); break;
      case kProgram: program = in.bytes(); break;
      case kCode: code = in.bytes(); break;
    }
  }
  if (!info || !program || !code) throw damaged_artifact("one of its targets is incomplete");
  return decode_target(*info, *program, *code, weights);
}

/// Adds them to `programs`, which has the first.
void decode_alternatives(Message in, const Bytes& weights, std::vector<Program>& programs) {
  std::set<std::string> names = {programs.front().cpu.name};
  while (in.next()) {
    if (in.field<schema::Alternatives>() != schema::Alternatives::kAlternative) continue;
    const std::string& name = programs.emplace_back(decode_alternative(in.message(), weights)).cpu.name;
    if (!names.insert(name).second) throw damaged_artifact(strf("it has target {:?} twice", name));
  }
}

/// Most of the time is the system's, in providing the pages. In a virtual machine that can be ten times the rest.
Bytes in_huge_pages(const Bytes& weights, int threads) {
  constexpr size_t kPart = size_t{4} << 20;
  Bytes copy = Bytes::allocate(weights.size());
  run_side_by_side((weights.size() + kPart - 1) / kPart, threads, [&](size_t part) {
    stop_if_asked();
    const size_t first = part * kPart;
    std::copy_n(weights.data() + first, std::min(kPart, weights.size() - first), copy.data() + first);
  });
  return copy;
}

}  // namespace

std::vector<Program> decode_artifact(const Bytes& file, const LoadOptions& options, int threads) {
  const std::string_view required[] = {schema::kInfoSection, schema::kProgramSection, schema::kCodeSection,
                                       schema::kWeightsSection};
  std::map<std::string, Bytes> contents;
  for (const Section& section : split_sections(file)) {
    const bool is_known = contains(required, section.tag) || section.tag == schema::kAlternativesSection;
    if (!section.is_optional && !is_known) throw newer_artifact(strf("section {:?}", section.tag));
    if (section.tag != schema::kWeightsSection || options.verify_weights) section.verify();
    if (section.tag == schema::kWeightsSection && section.offset % Bytes::kAlignment != 0)
      throw damaged_artifact("its weights are not aligned");
    if (!contents.emplace(section.tag, section.content).second)
      throw damaged_artifact(strf("it has section {:?} twice", section.tag));
  }
  for (const std::string_view tag : required) {
    if (!contents.contains(std::string(tag))) throw damaged_artifact(strf("it has no section {:?}", tag));
  }

  const auto content = [&](const char* tag) { return contents[tag].view(); };
  const Bytes& stored = contents[schema::kWeightsSection];
  const Bytes weights = options.huge_pages ? in_huge_pages(stored, threads) : stored;
  std::vector<Program> programs;
  try {
    programs.push_back(decode_target(content(schema::kInfoSection), content(schema::kProgramSection),
                                     content(schema::kCodeSection), weights));
    decode_alternatives(Message(content(schema::kAlternativesSection)), weights, programs);
  } catch (const protozero::exception& problem) {
    throw damaged_artifact(strf("a message is malformed ({})", problem.what()));
  }
  return programs;
}

}  // namespace relaxc
