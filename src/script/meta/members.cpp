// Attributes and subscripts of IR and of sequences.

#include "arith/build.h"
#include "ir/builder.h"
#include "script/codes.h"
#include "script/meta/builtin.h"
#include "script/meta/convert.h"
#include "script/meta/operators.h"
#include "script/read/tir_builder.h"
#include "support/containers.h"

namespace relaxc::script {
namespace {

Value method(std::string_view name, std::string_view signature, BuiltinFunction function) {
  return make_item<Builtin>(std::string(name), Signature(signature), std::move(function));
}

/// `x.shape`, `x.strides` or `x.dtype` of a tensor, which are asked at run time.
struct TensorField final : Item {
  TensorField(Expr tensor, std::string_view field) : tensor(std::move(tensor)), field(field) {}

  std::string describe() const override { return strf("the run-time `{}` of {}", field, relaxc::describe(tensor)); }

  std::optional<Value> subscript(Evaluator& e, const Value& index) const override {
    if (field == "dtype") return std::nullopt;
    return call_operator(e, field == "shape" ? "inspect.tensor_shape_i" : "inspect.tensor_stride_i", {tensor, index});
  }

  std::optional<Value> attribute(Evaluator& e, std::string_view name) const override {
    if (field != "dtype" || (name != "bits" && name != "lanes" && name != "type_code")) return std::nullopt;
    return call_operator(e, strf("inspect.tensor_dtype_{}", name == "type_code" ? "code" : name), {tensor});
  }

  Expr tensor;
  std::string field;
};

std::optional<Value> attribute_of(Evaluator& e, const Expr& expr, std::string_view name) {
  if (name == "struct_info" || name == "ty") {
    if (expr->type) return expr->type;
    if (const auto* item = expr->as<TupleItemNode>(); item && item->tuple->type && is_leaf(item->tuple))
      return Builder().normalize(expr)->type;
    throw Error(codes::kMissingType, {}, "{} has no type until it is bound to a variable", relaxc::describe(expr));
  }
  if (name == "astype") {
    return method("astype", "dtype",
                  [expr](Evaluator& inner, const Bound& a) { return call_operator(inner, "astype", {expr, a[0]}); });
  }
  if (const auto* shape = expr->as<ShapeNode>(); shape && name == "values") return list_from(shape->extents);
  if (const auto* prim = expr->as<PrimValueNode>(); prim && name == "value") return prim->value;
  if (const auto* tuple = expr->as<TupleNode>(); tuple && name == "fields") return list_from(tuple->fields);
  if (name == "shape" || name == "strides" || name == "dtype") return make_item<TensorField>(expr, name);
  if (name == "ndim" || name == "byte_offset" || name == "elem_offset") {
    return call_operator(e, strf("inspect.tensor_{}", name), {expr});
  }
  return std::nullopt;
}

std::optional<Value> attribute_of(const Type& type, std::string_view name) {
  if (const auto* tensor = type->as<TensorType>()) {
    if (name == "dtype") return to_string(tensor->dtype);
    if (name == "ndim") return int64_t{tensor->rank};
    if (name == "shape" && tensor->shape_var) return tensor->shape_var;
    if (name == "shape") return tensor->shape ? Value(make_shape(*tensor->shape)) : Value();
    if (name == "vdevice") return tensor->device ? box_info(tensor->device) : Value();
  }
  if (const auto* shape = type->as<ShapeType>()) {
    if (name == "ndim") return int64_t{shape->rank};
    if (name == "values") return shape->extents ? list_from(*shape->extents) : Value();
  }
  if (const auto* prim = type->as<PrimType>()) {
    if (name == "dtype") return to_string(prim->dtype);
    if (name == "value") return prim->value ? Value(prim->value) : Value();
  }
  if (const auto* tuple = type->as<TupleType>(); tuple && name == "fields") return list_from(tuple->fields);
  if (const auto* func = type->as<FuncType>()) {
    if (name == "ret") return func->result;
    if (name == "params") return func->params ? list_from(*func->params) : Value();
  }
  return std::nullopt;
}

PrimExpr optional_prim(Evaluator& e, const Value& value) { return value.is_none() ? PrimExpr() : to_prim(e, value); }

/// The indices of `vload` and `vstore`, whose last is widened to the lanes of `dtype` unless one is a vector already.
PrimExprs vector_indices(Evaluator& e, const Buffer& buffer, const Value& begin, DType dtype) {
  PrimExprs indices = to_indices(e, buffer, begin);
  const int lanes = dtype.lanes / buffer->dtype.lanes;
  const bool has_vector = std::ranges::any_of(indices, [](const PrimExpr& i) { return i->dtype.is_vector(); });
  if (lanes > 1 && !has_vector && !indices.empty()) indices.back() = ramp(indices.back(), 1, lanes);
  return indices;
}

/// `A.view(extents...)` or `A.view(dtype)`.
Value view_of(Evaluator& e, const Buffer& buffer, std::span<const Value> arguments) {
  BufferNode view = *buffer;
  view.name = e.next_name(buffer->name);
  view.strides.clear();
  if (arguments.size() == 1 && arguments[0].as<std::string>() && !view.shape.empty()) {
    view.dtype = to_dtype(arguments[0]);
    view.shape.back() = floordiv(view.shape.back() * (buffer->dtype.bits * buffer->dtype.lanes),
                                 std::max(view.dtype.bits * view.dtype.lanes, 1));
  } else {
    view.shape = to_extents(e, arguments.size() == 1 ? arguments[0] : list_from(arguments));
  }
  const Buffer result = make(std::move(view));
  TirBuilder::of(e, "view").emit(declare_alias(result));
  return result;
}

std::optional<Value> attribute_of(const Buffer& buffer, std::string_view name) {
  if (name == "data") return buffer->data;
  if (name == "shape") return list_from(buffer->shape);
  if (name == "strides") return list_from(buffer->strides);
  if (name == "dtype") return to_string(buffer->dtype);
  if (name == "name") return buffer->name;
  if (name == "elem_offset") return buffer->elem_offset ? buffer->elem_offset : prim_const(kInt32, 0);
  if (name == "scope") return method("scope", "", [buffer](Evaluator&, const Bound&) { return Value(buffer->scope); });
  if (name == "view") {
    return method("view", "*shape", [buffer](Evaluator& e, const Bound& a) { return view_of(e, buffer, a.rest); });
  }
  if (name == "vload") {
    return method("vload", "begin, dtype=, predicate=", [buffer](Evaluator& e, const Bound& a) -> Value {
      return load(buffer, vector_indices(e, buffer, a[0], to_dtype(a[1])), optional_prim(e, a[2]));
    });
  }
  if (name == "vstore") {
    return method("vstore", "begin, value, predicate=", [buffer](Evaluator& e, const Bound& a) -> Value {
      const PrimExpr value = to_prim(e, a[1]);
      TirBuilder::of(e, "vstore")
          .emit(store(buffer, vector_indices(e, buffer, a[0], value->dtype), value, optional_prim(e, a[2])));
      return {};
    });
  }
  if (name != "access_ptr") return std::nullopt;
  return method("access_ptr", "access_mask, ptr_type=, content_lanes=, offset=, extent=",
                [buffer](Evaluator& e, const Bound& a) -> Value {
                  const std::string* letters = a[0].as<std::string>();
                  const int64_t mask =
                      letters ? (contains(*letters, 'r') ? 1 : 0) + (contains(*letters, 'w') ? 2 : 0) : to_int(a[0]);
                  const PrimExpr offset = a[3].is_none() ? prim_const(kInt32, 0) : to_prim(e, a[3]);
                  return opaque_call(
                      kHandle, "tvm_access_ptr",
                      {opaque_call(buffer->dtype, "type_annotation", {}), buffer->data, offset,
                       a[4].is_none() ? product(buffer->shape) - offset : to_prim(e, a[4]), prim_const(kInt32, mask)});
                });
}

std::optional<Value> attribute_of(const PrimExpr& expr, std::string_view name) {
  if (name == "dtype") return to_string(expr->dtype);
  if (name == "name" && expr.is_var()) return expr->text;
  if (name == "value" && expr->kind == PrimKind::kConst) {
    return expr->dtype.is_float() ? Value(expr->value.real) : Value(expr->value.integer);
  }
  if (name != "astype") return std::nullopt;
  return method("astype", "dtype", [expr](Evaluator&, const Bound& a) -> Value { return cast(to_dtype(a[0]), expr); });
}

Value item_of(const Values& items, bool is_tuple, const Value& index) {
  const int64_t size = std::ssize(items);
  const auto* slice = index.as<Slice>();
  if (!slice) {
    const int64_t position = to_int(index);
    if (position >= -size && position < size) return items[position < 0 ? position + size : position];
    throw Error(codes::kIndexOutOfRange, {}, "index {} is out of range for {}", position, counted(size, "item"));
  }
  const int64_t step = slice->step.is_none() ? 1 : std::clamp(to_int(slice->step), -size - 1, size + 1);
  if (step == 0) throw Error(codes::kInvalidArgument, {}, "a slice's step cannot be 0");
  const int64_t least = step > 0 ? 0 : -1;
  const auto end = [&](const Value& given, bool is_upper) {
    if (given.is_none()) return is_upper ? least + size : least;
    const int64_t position = to_int(given);
    return std::clamp(position < 0 ? position + size : position, least, least + size);
  };
  Values result;
  const int64_t stop = end(slice->stop, step > 0);
  for (int64_t i = end(slice->start, step < 0); step > 0 ? i < stop : i > stop; i += step) result.push_back(items[i]);
  return make_item<Sequence>(std::move(result), is_tuple);
}

}  // namespace

Value get_attribute(Evaluator& e, const Value& object, std::string_view name) {
  std::optional<Value> result;
  const auto* item = object.as<Item>();
  if (item) result = item->attribute(e, name);
  if (const auto* expr = object.as<Expr>()) result = attribute_of(e, *expr, name);
  if (const auto* type = object.as<Type>()) result = attribute_of(*type, name);
  if (const auto* buffer = object.as<Buffer>()) result = attribute_of(*buffer, name);
  if (const auto* expr = object.as<PrimExpr>()) result = attribute_of(*expr, name);
  if (result) return *std::move(result);
  if (object.as<BufferSlice>()) return get_attribute(e, to_prim(e, object), name);
  throw Error(codes::kUnknownMember, {}, "{} has no member `{}`", describe(object), name)
      .suggest(name,
               item ? item->attribute_names() : std::vector<std::string>{"astype", "dtype", "shape", "struct_info"});
}

Value get_item(Evaluator& e, const Value& object, const Value& index) {
  if (const auto* buffer = object.as<Buffer>()) {
    Values indices = as_values(index);
    if (std::ranges::none_of(indices, [](const Value& i) { return i.as<Slice>() || i.as<Boxed<IndexRange>>(); })) {
      return load(*buffer, to_indices(e, *buffer, index));
    }
    return make_item<BufferSlice>(*buffer, std::move(indices));
  }
  if (const auto* expr = object.as<Expr>()) {
    const Type& type = (*expr)->type;
    if (type && type->is<ShapeType>() && extents_of(type)) return item_of(to_values(object), false, index);
    return make_tuple_item(*expr, to_int(index), e.span());
  }
  if (const auto* sequence = object.as<Sequence>()) return item_of(sequence->items, sequence->is_tuple, index);
  const auto* item = object.as<Item>();
  if (std::optional<Value> result = item ? item->subscript(e, index) : std::nullopt) return *std::move(result);
  throw Error(codes::kInvalidOperand, {}, "{} cannot be indexed", describe(object));
}

}  // namespace relaxc::script
