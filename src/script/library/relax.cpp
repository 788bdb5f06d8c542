// The types and the leaves of Relax.

#include "arith/build.h"
#include "ir/global_info.h"
#include "ops/user_ops.h"
#include "script/codes.h"
#include "script/library/library.h"
#include "script/meta/convert.h"
#include "script/meta/operators.h"
#include "script/spelling.h"
#include "script/syntax/literal.h"
#include "support/containers.h"

namespace relaxc::script {
namespace {

/// A device or a mesh, given itself or by its name in the module.
template <class Info>
Ref<Info> to_info(const Evaluator& e, const Value& value, Ref<Info> (*find)(const Module&, std::string_view)) {
  const auto* boxed = value.as<Boxed<GlobalInfo>>();
  if (const auto* info = boxed ? std::get_if<Ref<Info>>(&boxed->value) : nullptr) return *info;
  return e.module ? find(*e.module, to_text(value)) : find({}, to_text(value));
}

int to_rank(const Value& value) {
  const int64_t rank = value.is_none() ? kUnknownRank : to_int(value);
  if (rank < kUnknownRank) throw Error(codes::kInvalidArgument, {}, "`ndim` must be at least -1, but is {}", rank);
  return static_cast<int>(std::min<int64_t>(rank, INT32_MAX));
}

void check_rank(int given, int actual) {
  if (given == kUnknownRank || actual == kUnknownRank || given == actual) return;
  throw Error(codes::kRankMismatch, {}, "`ndim` is {}, but the shape has rank {}", given, actual);
}

Ref<TensorType> tensor(Evaluator& e, const Value& shape, const Value& dtype_name, const Value& place, int rank) {
  if (shape.as<std::string>() && dtype_name.is_none()) return tensor(e, {}, shape, place, rank);
  const DType dtype = to_dtype(dtype_name);
  Ref<VDevice> device = place.is_none() ? nullptr : to_info(e, place, find_device);
  if (shape.is_none()) return tensor_type_of_rank(rank, dtype, std::move(device));
  const auto* expr = shape.as<Expr>();
  if (!expr && !shape.as<Sequence>()) throw wrong_value("a tuple of extents", shape);
  const VarNode* var = expr ? (*expr)->as<VarNode>() : nullptr;
  Ref<TensorType> type = var ? tensor_type_shaped_by(var, dtype, std::move(device))
                             : tensor_type(to_extents(e, shape), dtype, std::move(device));
  check_rank(rank, type->rank);
  return type;
}

Value shape(Evaluator& e, const Bound& a) {
  const int rank = to_rank(a[1]);
  const PrimExprs extents = a[0].is_none() ? PrimExprs() : to_extents(e, list_of(to_values(a[0])));
  if (a[0].is_none() || (extents.empty() && rank != 0)) return shape_type_of_rank(rank);
  check_rank(rank, static_cast<int>(extents.size()));
  return shape_type(extents);
}

Value prim(Evaluator& e, const Bound& a) {
  const DType dtype = to_dtype(a[0]);
  if (a[1].is_none()) {
    if (a[0].is_none()) throw Error(codes::kArgumentCount, {}, "R.Prim needs a dtype or a value");
    return prim_type(dtype);
  }
  if (a[1].is_number()) return dtype.is_void() ? to_leaf(e, a[1])->type : prim_type(prim_const(to_scalar(a[1], dtype)));
  if (const auto* name = a[1].as<std::string>(); name && is_identifier(*name) && e.symbols && e.symbols->is_open) {
    if (!dtype.is_void() && dtype != kInt64) e.symbols->find_or_add(*name, dtype, e.span());
  }
  const PrimExpr value = to_extent(e, a[1]);
  if (dtype.is_void() || dtype == value->dtype) return prim_type(value);
  throw Error(codes::kDTypeMismatch, {}, "`{}` is {}, not {}", value, value->dtype, dtype);
}

Types to_types(Evaluator& e, std::span<const Value> values) {
  if (values.size() == 1 && values[0].as<Sequence>()) values = values[0].as<Sequence>()->items;
  for (const Value& value : values) check_size(value);
  return mapped(values, [&](const Value& value) { return to_type(e, value); });
}

Value callable(Evaluator& e, const Bound& a) {
  const bool is_opaque = a[0].is_none() || (a[0].as<Sequence>() == nullptr && !a[3].is_none());
  const bool pure = a[2].is_none() ? !is_opaque : to_bool(a[2]);
  const Type result = a[1].is_none() ? object_type() : to_type(e, a[1]);
  if (!is_opaque) return func_type(to_types(e, {&a[0], 1}), result, pure);
  using enum FuncType::Derivation;
  return opaque_func_type(result, pure,
                          a[3].is_none() ? kNone : (to_text(a[3]).ends_with("_args") ? kTypeArgs : kEmpty));
}

Value distributed(Evaluator& e, const Bound& a) {
  return dtensor_type(tensor(e, a[0], a[1], {}, to_rank(a[4])), to_info(e, a[2], find_mesh), to_text(a[3]));
}

Value constant(Evaluator& e, const Bound& a) {
  const auto* type = a[1].as<Type>();
  const auto* placed = type ? (*type)->as<DTensorType>() : nullptr;
  const Expr result = make_constant(to_tensor(a[0], placed ? placed->tensor->dtype : to_dtype(a[1])), e.span());
  return placed ? with_type(result, *type) : result;
}

Value prim_value(Evaluator& e, const Bound& a) {
  if (a[0].is_number() && !a[1].is_none())
    return make_prim_value(prim_const(to_scalar(a[0], to_dtype(a[1]))), e.span());
  return a[0].is_number() ? to_leaf(e, a[0]) : make_prim_value(to_prim(e, a[0]), e.span());
}

Value tuple(Evaluator& e, const Bound& a) {
  const auto* list = a.rest.size() == 1 ? a.rest[0].as<Sequence>() : nullptr;
  return to_leaf(e, list && !list->is_tuple ? a.rest[0] : list_from(a.rest));
}

}  // namespace

void add_relax_names(Library& library) {
  auto& [I, R, T, X] = library;
  const auto object = [](Evaluator&, const Bound&) -> Value { return object_type(); };
  R.define_type("Object Any ObjectStructInfo", "", object);
  I.define_type("StringType", "", object);
  R.define_type("Tensor TensorStructInfo TensorType", "shape=, dtype=, vdevice=, ndim=",
                [](Evaluator& e, const Bound& a) -> Value { return tensor(e, a[0], a[1], a[2], to_rank(a[3])); });
  R.define_type("Shape ShapeStructInfo", "values=, ndim=", shape);
  R.define_type("Prim PrimStructInfo", "dtype=, value=", prim);
  X.define_type("Prim", "dtype=, value=", prim);
  R.define_type("Tuple TupleStructInfo", "*fields",
                [](Evaluator& e, const Bound& a) -> Value { return tuple_type(to_types(e, a.rest)); });
  R.define_type("Callable FuncStructInfo", "params=, ret=, purity=, derive_func=", callable);
  R.define_type("DTensor dist.DTensor", "shape=, dtype=, device_mesh=, placement=, ndim=", distributed);
  X.define("Exact", "type", [](Evaluator& e, const Bound& a) { return make_item<ExactType>(to_type(e, a[0])); });

  R.define("const dist.const", "value, dtype=", constant);
  X.define("const", "base64, shape, dtype", [](Evaluator& e, const Bound& a) -> Value {
    return make_constant(tensor_from_bytes(to_dtype(a[2]), to_constant_shape(a[1]), from_base64(to_text(a[0]))),
                         e.span());
  });
  R.define("shape ShapeExpr", "values", [](Evaluator& e, const Bound& a) -> Value {
    return make_shape(to_extents(e, list_of(to_values(a[0]))), e.span());
  });
  R.define("prim_value PrimValue", "value, dtype=", prim_value);
  R.define("str StringImm", "value",
           [](Evaluator& e, const Bound& a) -> Value { return make_string(to_text(a[0]), e.span()); });
  I.set("StringImm", R.members.at("str"));
  R.define("dtype DataTypeImm", "value",
           [](Evaluator& e, const Bound& a) -> Value { return make_dtype(to_dtype(a[0]), e.span()); });
  R.define("ExternFunc extern", "global_symbol, struct_info=", [](Evaluator& e, const Bound& a) -> Value {
    const Expr function = make_extern_func(to_text(a[0]), e.span());
    return a[1].is_none() ? function : with_type(function, to_type(e, a[1]));
  });
  R.define("tuple", "*fields", tuple);
  R.define("Call", "op, args, attrs=, sinfo_args=", [](Evaluator& e, const Bound& a) -> Value {
    Exprs args = mapped(to_values(a[1]), [&](const Value& arg) { return to_leaf(e, arg); });
    return make_call(to_expr(e, a[0]), std::move(args), to_attrs(e, a[2]),
                     a[3].is_none() ? Types() : to_types(e, {&a[3], 1}), e.span());
  });
  X.define("op", "name", [](Evaluator&, const Bound& a) -> Value { return make_op(op_of_full_name(to_text(a[0]))); });
  R.define("TupleGetItem", "tuple_value, index", [](Evaluator& e, const Bound& a) -> Value {
    return make_tuple_item(to_expr(e, a[0]), to_int(a[1]), e.span());
  });
}

}  // namespace relaxc::script
