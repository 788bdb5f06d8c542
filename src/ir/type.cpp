#include "ir/type.h"

#include "arith/build.h"
#include "ir/codes.h"
#include "ir/expr.h"
#include "support/containers.h"

namespace relaxc {
namespace {

int checked_rank(int64_t rank) {
  if (rank < kUnknownRank) throw Error(codes::kInvalidArgument, {}, "a rank must be at least -1, but is {}", rank);
  if (rank > kMaxRank) throw Error(codes::kLimit, {}, "rank {} is above the limit of {}", rank, kMaxRank);
  return static_cast<int>(rank);
}

std::optional<PrimExprs> map_extents(const std::optional<PrimExprs>& extents,
                                     FunctionRef<PrimExpr(const PrimExpr&)> on_expr) {
  if (!extents) return std::nullopt;
  PrimExprs result = mapped(*extents, on_expr);
  if (contains(result, PrimExpr())) return std::nullopt;
  return result;
}

std::string describe(const TensorType& tensor) {
  std::vector<std::string> parts;
  if (tensor.shape) parts.push_back(tuple_text(*tensor.shape));
  if (tensor.shape_var) parts.push_back(tensor.shape_var->name);
  const bool has_shape = !parts.empty();
  if (!tensor.dtype.is_void()) parts.push_back(strf("{}\"{}\"", has_shape ? "" : "dtype=", tensor.dtype));
  if (!has_shape && tensor.rank != kUnknownRank) parts.push_back(strf("ndim={}", tensor.rank));
  if (tensor.device) parts.push_back(strf("vdevice={}", tensor.device->target["kind"]));
  return parts.empty() ? "R.Tensor" : strf("R.Tensor({})", join(parts));
}

}  // namespace

Type object_type() {
  static const Type type = make(ObjectType());
  return type;
}

Type prim_type(DType dtype) {
  PrimType type;
  type.dtype = dtype;
  return make(std::move(type));
}

Type prim_type(const PrimExpr& value) {
  PrimType type;
  type.dtype = value->dtype;
  type.value = value;
  return make(std::move(type));
}

Type shape_type(const PrimExprs& extents) {
  ShapeType type;
  type.rank = checked_rank(std::ssize(extents));
  type.extents = as_extents(extents);
  return make(std::move(type));
}

Type shape_type_of_rank(int rank) {
  ShapeType type;
  type.rank = checked_rank(rank);
  return make(std::move(type));
}

Ref<TensorType> tensor_type(const PrimExprs& shape, DType dtype, Ref<VDevice> device) {
  TensorType type;
  type.dtype = dtype;
  type.rank = checked_rank(std::ssize(shape));
  type.shape = as_extents(shape);
  // Operators that use an extent twice could otherwise double it at every step.
  constexpr uint32_t kLargestExtent = 512;
  if (std::ranges::any_of(shape, [](const PrimExpr& extent) { return extent->size > kLargestExtent; })) {
    throw Error(codes::kLimit, {}, "the formula for an extent has more than {} parts", kLargestExtent)
        .help("give it a name with `R.match_cast`");
  }
  type.device = std::move(device);
  return make(std::move(type));
}

Ref<TensorType> tensor_type_of_rank(int rank, DType dtype, Ref<VDevice> device) {
  if (rank == 0) return tensor_type({}, dtype, std::move(device));
  TensorType type;
  type.dtype = dtype;
  type.rank = checked_rank(rank);
  type.device = std::move(device);
  return make(std::move(type));
}

Ref<TensorType> tensor_type_shaped_by(const Var& shape, DType dtype, Ref<VDevice> device) {
  const ShapeType* shape_type = shape->type ? shape->type->as<ShapeType>() : nullptr;
  if (!shape_type) throw Error(codes::kTypeMismatch, {}, "`{}` is not a shape", shape->name);
  TensorType type;
  type.dtype = dtype;
  type.rank = shape_type->rank;
  type.shape_var = shape;
  type.device = std::move(device);
  return make(std::move(type));
}

Type dtensor_type(Ref<TensorType> tensor, Ref<DeviceMesh> mesh, std::string placement) {
  DTensorType type;
  type.tensor = std::move(tensor);
  type.mesh = std::move(mesh);
  type.placement = std::move(placement);
  return make(std::move(type));
}

Type tuple_type(Types fields) {
  TupleType type;
  type.fields = std::move(fields);
  return make(std::move(type));
}

Type void_type() { return tuple_type({}); }

Type func_type(Types params, Type result, bool pure) {
  FuncType type;
  type.params = std::move(params);
  type.result = std::move(result);
  type.pure = pure;
  return make(std::move(type));
}

Type opaque_func_type(Type result, bool pure, FuncType::Derivation derivation) {
  FuncType type;
  type.result = std::move(result);
  type.pure = pure;
  type.derivation = derivation;
  return make(std::move(type));
}

PrimExprs as_extents(const PrimExprs& extents) {
  return mapped(extents, [](const PrimExpr& extent) {
    if (!extent->dtype.is_integer() || extent->dtype.is_vector()) {
      throw Error(codes::kDTypeMismatch, extent->span, "an extent must be an integer, but `{}` is {}", extent,
                  extent->dtype);
    }
    return cast(kInt64, extent);
  });
}

std::optional<Extents> constant_extents(const PrimExprs& extents) {
  Extents result;
  for (const PrimExpr& extent : extents) {
    const std::optional<int64_t> value = extent.as_int();
    if (!value) return std::nullopt;
    result.push_back(*value);
  }
  return result;
}

bool is_void(const Type& type) { return type->is<TupleType>() && type->to<TupleType>().fields.empty(); }

Types flatten_once(const Type& type) { return type->is<TupleType>() ? type->to<TupleType>().fields : Types{type}; }

std::optional<PrimExprs> extents_of(const Type& type) {
  if (const auto* shape = type->as<ShapeType>()) return shape->extents;
  if (const auto* distributed = type->as<DTensorType>()) return extents_of(distributed->tensor);
  const auto* tensor = type->as<TensorType>();
  if (!tensor) return std::nullopt;
  return tensor->shape_var ? extents_of(tensor->shape_var->type) : tensor->shape;
}

Type map_type(const Type& type, FunctionRef<PrimExpr(const PrimExpr&)> on_expr, FunctionRef<Var(const Var&)> on_var) {
  const auto recurse = [&](const Type& part) { return map_type(part, on_expr, on_var); };
  if (!type) return type;
  switch (type->kind) {
    case TypeKind::kObject: return type;
    case TypeKind::kPrim: {
      const auto& prim = type->to<PrimType>();
      const PrimExpr value = prim.value ? on_expr(prim.value) : PrimExpr();
      return value == prim.value ? type : Type(edit(prim, [&](PrimType& t) { t.value = value; }));
    }
    case TypeKind::kShape: {
      const auto& shape = type->to<ShapeType>();
      const auto extents = map_extents(shape.extents, on_expr);
      return extents == shape.extents ? type : Type(edit(shape, [&](ShapeType& t) { t.extents = extents; }));
    }
    case TypeKind::kTensor: {
      const auto& tensor = type->to<TensorType>();
      const auto shape = map_extents(tensor.shape, on_expr);
      const Var shape_var = tensor.shape_var ? on_var(tensor.shape_var) : Var();
      if (shape == tensor.shape && shape_var == tensor.shape_var) return type;
      return edit(tensor, [&](TensorType& t) {
        t.shape = shape;
        t.shape_var = shape_var;
      });
    }
    case TypeKind::kDTensor: {
      const auto& distributed = type->to<DTensorType>();
      const Type tensor = recurse(distributed.tensor);
      if (tensor == distributed.tensor) return type;
      return dtensor_type(tensor->as<TensorType>(), distributed.mesh, distributed.placement);
    }
    case TypeKind::kTuple: {
      Types fields = mapped(type->to<TupleType>().fields, recurse);
      return fields == type->to<TupleType>().fields ? type : tuple_type(std::move(fields));
    }
    case TypeKind::kFunc: {
      const auto& func = type->to<FuncType>();
      const auto params = func.params ? std::optional(mapped(*func.params, recurse)) : std::nullopt;
      const Type result = recurse(func.result);
      if (params == func.params && result == func.result) return type;
      return edit(func, [&](FuncType& t) {
        t.params = params;
        t.result = result;
      });
    }
  }
  RELAXC_UNREACHABLE();
}

void for_each_extent(const Type& type, FunctionRef<void(const PrimExpr&)> visit) {
  const auto visit_all = [&](const std::optional<PrimExprs>& extents) {
    if (extents) std::ranges::for_each(*extents, visit);
  };
  if (!type) return;
  if (const auto* prim = type->as<PrimType>(); prim && prim->value) visit(prim->value);
  if (const auto* shape = type->as<ShapeType>()) visit_all(shape->extents);
  if (const auto* tensor = type->as<TensorType>()) visit_all(tensor->shape);
  if (const auto* distributed = type->as<DTensorType>()) for_each_extent(distributed->tensor, visit);
  if (const auto* tuple = type->as<TupleType>()) {
    for (const Type& field : tuple->fields) for_each_extent(field, visit);
  }
}

PrimExprs definable_symbols(const Type& type) {
  PrimExprs symbols;
  for_each_extent(type, [&](const PrimExpr& extent) {
    if (extent.is_var() && !contains(symbols, extent)) symbols.push_back(extent);
  });
  return symbols;
}

std::string to_string(const Type& type) {
  if (!type) return "no type";
  switch (type->kind) {
    case TypeKind::kObject: return "R.Object";
    case TypeKind::kPrim: {
      const auto& prim = type->to<PrimType>();
      return prim.value ? strf("R.Prim(\"{}\", value={})", prim.dtype, prim.value) : strf("R.Prim(\"{}\")", prim.dtype);
    }
    case TypeKind::kShape: {
      const auto& shape = type->to<ShapeType>();
      if (shape.extents) return strf("R.Shape([{}])", join(*shape.extents));
      return shape.rank == kUnknownRank ? "R.Shape" : strf("R.Shape(ndim={})", shape.rank);
    }
    case TypeKind::kTensor: return describe(type->to<TensorType>());
    case TypeKind::kDTensor: return "R.D" + describe(*type->to<DTensorType>().tensor).substr(2);
    case TypeKind::kTuple: return strf("R.Tuple({})", join(type->to<TupleType>().fields));
    case TypeKind::kFunc: {
      const auto& func = type->to<FuncType>();
      return strf("R.Callable({}, {}, purity={})", func.params ? tuple_text(*func.params) : "...", func.result,
                  func.pure ? "True" : "False");
    }
  }
  RELAXC_UNREACHABLE();
}

}  // namespace relaxc
