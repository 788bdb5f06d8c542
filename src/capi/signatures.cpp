#include "capi/signatures.h"

#include "capi/values.h"
#include "support/containers.h"

namespace relaxc::capi {
namespace {

RelaxcKind kind_of(const Parameter& parameter) {
  switch (parameter.kind) {
    case Parameter::Kind::kTensor: return RELAXC_TENSOR;
    case Parameter::Kind::kShape: return RELAXC_SHAPE;
    case Parameter::Kind::kScalar: return kind_of_number(parameter.dtype);
    case Parameter::Kind::kTuple: return RELAXC_TUPLE;
    default: return RELAXC_OBJECT;
  }
}

}  // namespace

Signatures::Signatures(const Program& program) {
  for (const ProgramFunction& function : program.functions) {
    if (!function.is_public) continue;
    functions_.push_back(
        {function.name.c_str(), function.params.size(), describe(function.params), describe(function.result)});
  }
}

const RelaxcParameter* Signatures::describe(const Parameter& parameter) {
  Described& out = parameters_.emplace_back();
  const bool has_rank = parameter.shape && parameter.kind != Parameter::Kind::kScalar;
  for (const Dimension& dimension : has_rank ? std::span(*parameter.shape) : std::span<const Dimension>()) {
    out.extents.push_back(dimension.kind == Dimension::Kind::kConstant ? dimension.value : -1);
    out.extent_names.push_back(dimension.text.c_str());
  }
  out.parameter = {.name = parameter.name.c_str(),
                   .type = parameter.type.c_str(),
                   .kind = kind_of(parameter),
                   .dtype = to_dlpack(parameter.dtype),
                   .device = to_dlpack(parameter.device),
                   .rank = has_rank ? static_cast<int32_t>(out.extents.size()) : -1,
                   .extents = out.extents.data(),
                   .extent_names = out.extent_names.data(),
                   .field_count = parameter.fields.size(),
                   .fields = describe(parameter.fields),
                   .tied_result = parameter.tied_result};
  return &out.parameter;
}

const RelaxcParameter* const* Signatures::describe(const std::vector<Parameter>& parameters) {
  return lists_.emplace_back(mapped(parameters, [&](const Parameter& each) { return describe(each); })).data();
}

}  // namespace relaxc::capi
