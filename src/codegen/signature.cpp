#include "codegen/signature.h"

#include <map>

#include "arith/build.h"
#include "ir/stmt.h"
#include "support/codes.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// What each `SlotOp` up to `kMax` is in the IR.
constexpr PrimKind kArithmetic[] = {PrimKind::kAdd,      PrimKind::kSub, PrimKind::kMul, PrimKind::kFloorDiv,
                                    PrimKind::kFloorMod, PrimKind::kMin, PrimKind::kMax};
/// A longer formula, counted in nodes, is recorded as unknown.
constexpr uint32_t kLargestFormula = 64;

Dimension dimension_of(const PrimExpr& extent) {
  using enum Dimension::Kind;
  if (const auto value = extent.as_int()) return {kConstant, *value};
  if (extent.is_var()) return {kSymbol, 0, extent->text};
  if (extent->size > kLargestFormula) return {};
  const int op = index_of(kArithmetic, extent->kind);
  if (op < 0) return {kUnknown, 0, to_string(extent)};
  return {kComputed, op, to_string(extent), mapped(extent->operands, dimension_of)};
}

std::optional<std::vector<Dimension>> shape_of(int rank, const std::optional<PrimExprs>& extents) {
  if (extents) return mapped(*extents, dimension_of);
  return rank == kUnknownRank ? std::nullopt : std::optional(std::vector<Dimension>(rank));
}

Parameter parameter_of(std::string name, const Type& type) {
  Parameter parameter{.name = std::move(name), .type = to_string(type)};
  if (const auto* shape = type->as<ShapeType>()) {
    parameter.kind = Parameter::Kind::kShape;
    parameter.shape = shape_of(shape->rank, shape->extents);
  }
  if (const auto* tensor = type->as<TensorType>()) {
    parameter.kind = Parameter::Kind::kTensor;
    parameter.dtype = tensor->dtype;
    parameter.shape = shape_of(tensor->rank, tensor->shape);
  }
  if (const auto* prim = type->as<PrimType>()) {
    parameter.kind = Parameter::Kind::kScalar;
    parameter.dtype = prim->dtype;
    if (prim->value && prim->dtype.is_integer()) parameter.shape = {dimension_of(prim->value)};
  }
  if (const auto* tuple = type->as<TupleType>()) {
    parameter.kind = Parameter::Kind::kTuple;
    for (const Type& field : tuple->fields) {
      parameter.fields.push_back(parameter_of(strf("{}[{}]", parameter.name, parameter.fields.size()), field));
    }
  }
  return parameter;
}

void mark_state(std::vector<Parameter>& parameters, const FunctionNode& function) {
  const auto* tied = function.attrs[attr::kTied].as<AttrList>();
  for (const AttrValue& entry : tied ? *tied : AttrList()) {
    const auto numbers = mapped(entry.as<AttrList>() ? *entry.as<AttrList>() : AttrList(), [](const AttrValue& number) {
      return static_cast<int32_t>(number.as_int().value_or(INT32_MIN));
    });
    if (numbers.size() != 3 || numbers[0] < 0 || numbers[0] >= std::ssize(parameters) || numbers[1] < 0 ||
        numbers[2] < -1)
      throw Error(codes::kInvalidArgument, function.span, "{} is not what `{}` holds", entry, attr::kTied);
    parameters[numbers[0]].tied_result = numbers[1];
    parameters[numbers[0]].updated_axis = numbers[2];
  }
}

class TypeBuilder {
 public:
  Type type_of(const Parameter& parameter) {
    using enum Parameter::Kind;
    const int rank = parameter.shape ? static_cast<int>(parameter.shape->size()) : kUnknownRank;
    const PrimExprs extents = mapped(parameter.shape.value_or(std::vector<Dimension>()),
                                     [&](const Dimension& dimension) { return extent_of(dimension); });
    const bool is_known = parameter.shape && !contains(extents, PrimExpr());
    switch (parameter.kind) {
      case kTensor:
        return is_known ? tensor_type(extents, parameter.dtype) : tensor_type_of_rank(rank, parameter.dtype);
      case kShape: return is_known ? shape_type(extents) : shape_type_of_rank(rank);
      case kScalar:
        return is_known && rank == 1 ? prim_type(cast(parameter.dtype, extents[0])) : prim_type(parameter.dtype);
      case kTuple: return tuple_type(mapped(parameter.fields, [&](const Parameter& field) { return type_of(field); }));
      default: return object_type();
    }
  }

 private:
  /// Null if it is unknown.
  PrimExpr extent_of(const Dimension& dimension) {
    using enum Dimension::Kind;
    switch (dimension.kind) {
      case kConstant: return prim_const(kInt64, dimension.value);
      case kSymbol: return symbols_.try_emplace(dimension.text, prim_var(dimension.text)).first->second;
      case kComputed: {
        const PrimExpr a = extent_of(dimension.operands[0]);
        const PrimExpr b = extent_of(dimension.operands[1]);
        return a && b ? binary(kArithmetic[dimension.value], a, b) : PrimExpr();
      }
      default: return {};
    }
  }

  std::map<std::string, PrimVar> symbols_;
};

}  // namespace

std::vector<Parameter> parameters_of(const Expr& function) {
  if (const auto* relax = function->as<FunctionNode>()) {
    auto parameters = mapped(relax->params, [](const Var& param) { return parameter_of(param->name, param->type); });
    mark_state(parameters, *relax);
    return parameters;
  }
  const Types types = function->type->to<FuncType>().params.value_or(Types());
  std::vector<Parameter> parameters;
  for (const PrimParam& param : function->to<PrimFuncNode>().params) {
    parameters.push_back(parameter_of(param.buffer ? param.buffer->name : param.var->text, types[parameters.size()]));
  }
  return parameters;
}

Parameter result_of(const Expr& function, const std::vector<std::string>& names) {
  const auto name_of = [&](size_t i) { return i < names.size() ? names[i] : strf("output{}", i); };
  const Type type = function->type->to<FuncType>().result;
  Parameter result = parameter_of(type->is<TupleType>() ? "output" : name_of(0), type);
  for (size_t i = 0; i < result.fields.size(); ++i) result.fields[i].name = name_of(i);
  return result;
}

Types types_of(const std::vector<Parameter>& parameters) {
  TypeBuilder builder;
  return mapped(parameters, [&](const Parameter& parameter) { return builder.type_of(parameter); });
}

}  // namespace relaxc
