#include <bit>
#include <protozero/pbf_writer.hpp>

#include "runtime/artifact/artifact.h"
#include "runtime/artifact/schema.h"
#include "runtime/verify.h"
#include "support/containers.h"
#include "support/file.h"

namespace relaxc {
namespace {

/// A message in the wire format of Protocol Buffers, in which every integer is a `sint64`.
template <class Field>
class Message {
 public:
  operator std::string_view() const { return bytes_; }

  /// Zero is what a missing field means.
  template <class Integer>
  Message& number(Field field, Integer value) {
    if (value != Integer()) writer().add_sint64(tag(field), static_cast<int64_t>(value));
    return *this;
  }
  Message& dtype(Field field, DType value) {
    return value == kVoid ? *this : number(field, std::bit_cast<uint32_t>(value));
  }
  template <class Range>
  Message& numbers(Field field, const Range& values) {
    writer().add_packed_sint64(tag(field), values.begin(), values.end());
    return *this;
  }
  /// A string, or another message.
  Message& bytes(Field field, std::string_view value) {
    writer().add_bytes(tag(field), value.data(), value.size());
    return *this;
  }
  template <class Range, class Encode = std::identity>
  Message& each(Field field, const Range& items, Encode encode = {}) {
    for (const auto& item : items) bytes(field, encode(item));
    return *this;
  }

 private:
  static uint32_t tag(Field field) { return static_cast<uint32_t>(field); }
  protozero::pbf_writer writer() { return protozero::pbf_writer(bytes_); }

  std::string bytes_;
};

Message<schema::Dimension> encode_dimension(const Dimension& dimension) {
  using enum schema::Dimension;
  return Message<schema::Dimension>()
      .number(kKind, dimension.kind)
      .number(kValue, dimension.value)
      .bytes(kText, dimension.text)
      .each(kOperand, dimension.operands, encode_dimension);
}

Message<schema::Parameter> encode_parameter(const Parameter& parameter) {
  using enum schema::Parameter;
  Message<schema::Parameter> out;
  out.bytes(kName, parameter.name).bytes(kType, parameter.type).number(kKind, parameter.kind);
  out.dtype(kDType, parameter.dtype).number(kDeviceType, parameter.device.kind);
  out.number(kDeviceIndex, parameter.device.index);
  if (parameter.shape)
    out.bytes(kShape, Message<schema::Shape>().each(schema::Shape::kDimension, *parameter.shape, encode_dimension));
  out.each(kField, parameter.fields, encode_parameter);
  return out.number(kTiedResult, parameter.tied_result + 1).number(kUpdatedAxis, parameter.updated_axis);
}

Message<schema::Instruction> encode_instruction(const Instruction& instruction) {
  using enum schema::Instruction;
  return Message<schema::Instruction>()
      .number(kOpcode, instruction.opcode)
      .dtype(kDType, instruction.dtype)
      .number(kResult, instruction.result)
      .number(kIndex, instruction.index)
      .number(kPlace, instruction.place)
      .numbers(kOperands, instruction.operands);
}

Message<schema::Function> encode_function(const ProgramFunction& function) {
  using enum schema::Function;
  return Message<schema::Function>()
      .bytes(kName, function.name)
      .number(kPublic, function.is_public)
      .each(kParameter, function.params, encode_parameter)
      .bytes(kResult, encode_parameter(function.result))
      .each(kResultName, function.result_names)
      .number(kRegisters, function.register_count)
      .numbers(kSlots, function.slots)
      .each(kInstruction, function.code, encode_instruction);
}

Message<schema::Constant> encode_constant(const Value& value, const Bytes& weights) {
  using enum schema::Constant;
  using Kind = schema::ConstantKind;
  Message<schema::Constant> out;
  if (const auto* tensor = value.as<Tensor>()) {
    RELAXC_ASSERT(tensor->bytes.shares_owner_with(weights));
    out.number(kKind, Kind::kTensor).dtype(kDType, tensor->dtype).numbers(kExtents, tensor->shape);
    out.number(kOffset, tensor->bytes.data() - weights.data());
    return out.number(kDeviceType, tensor->device.kind).number(kDeviceIndex, tensor->device.index);
  }
  if (const auto* shape = value.as<Extents>()) return out.number(kKind, Kind::kShape).numbers(kExtents, *shape);
  if (const auto* scalar = value.as<Scalar>())
    return out.number(kKind, Kind::kScalar).dtype(kDType, scalar->dtype).number(kBits, scalar->to_bits());
  if (const auto* dtype = value.as<DType>()) return out.number(kKind, Kind::kDType).dtype(kDType, *dtype);
  if (const auto* text = value.as<std::string>()) return out.number(kKind, Kind::kString).bytes(kText, *text);
  if (value.is_null()) return out;
  return out.number(kKind, Kind::kTuple).each(kField, value.tuple(), [&](const Value& field) {
    return encode_constant(field, weights);
  });
}

/// Keeps neither the source's text nor its folder, so that an artifact does not depend on where it was compiled.
Message<schema::Place> encode_place(const Span& span) {
  using enum schema::Place;
  if (!span) return {};
  const std::string_view name = span.source->name();  // A path, and for ONNX then a colon and the node.
  return Message<schema::Place>()
      .bytes(kName, name.substr(name.substr(0, name.find(": ")).rfind('/') + 1))
      .number(kLine, span.line)
      .number(kColumn, span.column);
}

Message<schema::Kernel> encode_kernel(const KernelInfo& kernel) {
  using enum schema::Kernel;
  return Message<schema::Kernel>().bytes(kName, kernel.name).number(kCounter, kernel.counter + 1);
}

Message<schema::Program> encode_program(const Program& program) {
  using enum schema::Program;
  return Message<schema::Program>()
      .each(kFunction, program.functions, encode_function)
      .each(kConstant, program.constants, [&](const Value& value) { return encode_constant(value, program.weights); })
      .each(kText, program.texts)
      .each(kBuiltin, program.builtins)
      .each(kPlace, program.places, encode_place)
      .each(kKernel, program.kernels, encode_kernel);
}

Message<schema::Info> encode_info(const Program& program) {
  using enum schema::Info;
  return Message<schema::Info>()
      .bytes(kProducer, program.producer)
      .bytes(kTarget, program.cpu.name)
      .bytes(kArchitecture, program.cpu.architecture)
      .each(kFeature, program.cpu.features);
}

Message<schema::Alternative> encode_alternative(const Program& program) {
  using enum schema::Alternative;
  return Message<schema::Alternative>()
      .bytes(kInfo, encode_info(program))
      .bytes(kProgram, encode_program(program))
      .bytes(kCode, program.image.view());
}

}  // namespace

std::vector<Bytes> encode_artifact(std::span<const Program> programs) {
  const Program& first = programs.front();
  for (const Program& program : programs) {
    RELAXC_ASSERT(program.weights.data() == first.weights.data());
    verify_bytecode(program);
  }
  std::vector<Section> sections = {{schema::kInfoSection, Bytes::copy_of(encode_info(first))},
                                   {schema::kProgramSection, Bytes::copy_of(encode_program(first))},
                                   {schema::kCodeSection, first.image}};
  if (programs.size() > 1) {
    Message<schema::Alternatives> rest;
    rest.each(schema::Alternatives::kAlternative, programs.subspan(1), encode_alternative);
    sections.push_back({.tag = schema::kAlternativesSection, .content = Bytes::copy_of(rest), .is_optional = true});
  }
  sections.push_back({schema::kWeightsSection, first.weights});
  return join_sections(sections);
}

void save_artifact(std::span<const Program> programs, const std::string& path) {
  const std::vector<Bytes> pieces = encode_artifact(programs);
  write_file(path, mapped(pieces, [](const Bytes& piece) { return piece.view(); }));
}

}  // namespace relaxc
