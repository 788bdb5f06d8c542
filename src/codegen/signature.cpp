#include "codegen/signature.h"

#include "ir/stmt.h"
#include "support/containers.h"

namespace relaxc {
namespace {

Parameter parameter_of(std::string name, const Type& type) {
  Parameter parameter{.name = std::move(name), .type = to_string(type)};
  if (type->is<ShapeType>()) parameter.kind = Parameter::Kind::kShape;
  if (const auto* tensor = type->as<TensorType>()) {
    parameter.kind = Parameter::Kind::kTensor;
    parameter.dtype = tensor->dtype;
  }
  if (const auto* prim = type->as<PrimType>()) {
    parameter.kind = Parameter::Kind::kScalar;
    parameter.dtype = prim->dtype;
  }
  if (const auto* tuple = type->as<TupleType>()) {
    parameter.kind = Parameter::Kind::kTuple;
    for (const Type& field : tuple->fields) {
      parameter.fields.push_back(parameter_of(strf("{}[{}]", parameter.name, parameter.fields.size()), field));
    }
  }
  return parameter;
}

}  // namespace

std::vector<Parameter> parameters_of(const Expr& function) {
  if (const auto* relax = function->as<FunctionNode>()) {
    return mapped(relax->params, [](const Var& param) { return parameter_of(param->name, param->type); });
  }
  const Types types = function->type->to<FuncType>().params.value_or(Types());
  std::vector<Parameter> parameters;
  for (const PrimParam& param : function->to<PrimFuncNode>().params) {
    parameters.push_back(parameter_of(param.buffer ? param.buffer->name : param.var->text, types[parameters.size()]));
  }
  return parameters;
}

}  // namespace relaxc
