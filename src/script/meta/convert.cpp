#include "script/meta/convert.h"

#include <charconv>

#include "arith/analyzer.h"
#include "arith/build.h"
#include "ir/global_info.h"
#include "ir/regions.h"
#include "script/codes.h"
#include "script/meta/builtin.h"
#include "script/spelling.h"
#include "support/containers.h"

namespace relaxc::script {
namespace {

/// The value of a Relax scalar, or null.
PrimExpr value_of(Evaluator& e, const Expr& expr) {
  const PrimType* type = expr->type ? expr->type->as<PrimType>() : nullptr;
  if (type && type->value) return type->value;
  return e.reader && e.is_current() && (type || !expr->type) ? e.reader->symbol_for(expr) : PrimExpr();
}

IndexRange range_of(Evaluator& e, const Slice& slice, const PrimExpr& extent) {
  if (slice.start.is_none() && slice.stop.is_none()) return {prim_const(extent->dtype, 0), extent};
  const PrimExpr start = slice.start.is_none() ? prim_const(kInt32, 0) : to_prim(e, slice.start);
  return range_between(start, slice.stop.is_none() ? extent : to_prim(e, slice.stop));
}

PrimExpr ramp_of(Evaluator& e, const Slice& slice, const PrimExpr& extent) {
  const IndexRange range = range_of(e, slice, extent);
  const PrimExpr step = slice.step.is_none() ? prim_const(kInt32, 1) : to_prim(e, slice.step);
  const std::optional<int64_t> lanes = Analyzer().simplify(ceildiv(range.extent, step)).as_int();
  if (!lanes || *lanes < 1 || *lanes > INT16_MAX) {
    throw Error(codes::kInvalidArgument, {}, "a slice that is loaded or stored needs a constant length, but has `{}`",
                range.extent);
  }
  return *lanes == 1 ? range.min : ramp(range.min, step, static_cast<int>(*lanes));
}

void check_rank(const Buffer& buffer, const Values& indices) {
  if (indices.size() == buffer->shape.size()) return;
  throw Error(codes::kRankMismatch, {}, "`{}` has rank {}, but is given {}", buffer->name, buffer->shape.size(),
              counted(indices.size(), "index", "indices"));
}

IndexRange range_at(const PrimExpr& index) {
  if (index->kind != PrimKind::kRamp) return {index, prim_const(index->dtype, 1)};
  return {index->operands[0], index->operands[1] * (index->dtype.lanes - 1) + 1};
}

/// Collects the numbers of nested sequences, which must form a box.
void flatten_numbers(const Value& value, const Extents& shape, size_t axis, std::vector<const Value*>& out) {
  const auto* sequence = value.as<Sequence>();
  if (axis == shape.size() && !sequence) return out.push_back(&value);
  if (axis == shape.size() || !sequence || std::ssize(sequence->items) != shape[axis]) {
    throw Error(codes::kShapeMismatch, {}, "the rows of this constant differ in length");
  }
  for (const Value& item : sequence->items) flatten_numbers(item, shape, axis + 1, out);
}

}  // namespace

Error wrong_value(std::string_view wanted, const Value& found) {
  return Error(codes::kInvalidArgument, {}, "expected {}, but found {}", wanted, describe(found));
}

int64_t to_int(const Value& value) {
  const auto* expr = value.as<PrimExpr>();
  const std::optional<int64_t> integer = expr ? expr->as_int() : value.as_int();
  if (!integer) throw wrong_value("a constant integer", value);
  return *integer;
}

bool to_bool(const Value& value) {
  const auto* expr = value.as<PrimExpr>();
  const std::optional<int64_t> integer = expr ? expr->as_int() : value.as_int();
  if (!integer) throw wrong_value("True or False", value);
  return *integer != 0;
}

const std::string& to_text(const Value& value) {
  if (const auto* text = value.as<std::string>()) return *text;
  if (const auto* expr = value.as<Expr>(); expr && (*expr)->is<StringNode>()) return (*expr)->to<StringNode>().value;
  throw wrong_value("a string", value);
}

DType to_dtype(const Value& value) {
  if (const auto* name = value.as<std::string>()) {
    if (const std::optional<DType> dtype = DType::parse(*name)) return *dtype;
    if (name->starts_with("float8") || name->starts_with("float6_") || name->starts_with("float4") ||
        name->ends_with("_float8")) {
      throw Error(codes::kUnsupported, {}, "the dtype \"{}\" is not supported", *name);
    }
    throw Error(codes::kInvalidArgument, {}, "\"{}\" is not a dtype", *name)
        .suggest(*name, {"float32", "float16", "float64", "bfloat16", "int32", "int64", "int8", "uint8", "bool"});
  }
  if (value.is_none()) return kVoid;
  if (const auto* scalar = value.as<ScalarType>()) return scalar->dtype;
  if (const auto* declaration = value.as<Declaration>()) return declaration->var->dtype;
  if (const auto* expr = value.as<Expr>(); expr && (*expr)->is<DTypeNode>()) return (*expr)->to<DTypeNode>().value;
  if (const auto* type = value.as<Type>(); type && (*type)->is<PrimType>()) return (*type)->to<PrimType>().dtype;
  throw wrong_value("a dtype", value);
}

Scalar to_scalar(const Value& value, DType dtype) {
  if (dtype.is_void() || dtype.is_handle() || dtype.is_vector()) {
    throw Error(codes::kDTypeMismatch, {}, "a constant cannot be of the dtype {}", dtype);
  }
  if (const auto* real = value.as<double>()) return Scalar::of(dtype, *real);
  if (const auto* expr = value.as<PrimExpr>(); expr && (*expr)->kind == PrimKind::kConst)
    return (*expr)->value.cast(dtype);
  if (const auto* text = value.as<std::string>(); text && dtype.is_float()) {
    double real = 0;
    const char* const end = text->data() + text->size();
    const auto read = std::from_chars(text->data() + (text->starts_with('+') ? 1 : 0), end, real);
    if (read.ec == std::errc() && read.ptr == end) return Scalar::of(dtype, real);
  }
  if (!value.is_number()) throw wrong_value("a number", value);
  const auto* large = value.as<uint64_t>();
  const Scalar given = large ? Scalar{kUInt64, static_cast<int64_t>(*large)} : Scalar{kInt64, *value.as_int()};
  const Scalar result = given.cast(dtype);
  const bool keeps_sign = given.integer >= 0 || dtype.is_unsigned() == given.dtype.is_unsigned();
  if (!dtype.is_integer() || (result.integer == given.integer && keeps_sign)) return result;
  throw Error(codes::kInvalidArgument, {}, "{} does not fit in {}", given, dtype);
}

Values to_values(const Value& value) {
  if (const auto* sequence = value.as<Sequence>()) return sequence->items;
  if (const auto* dict = value.as<Dict>()) return mapped(dict->entries, [](const auto& entry) { return entry.first; });
  if (const auto* alias = value.as<Alias>()) {
    return mapped(to_values(alias->value), [](const Value& item) { return make_item<Alias>(item); });
  }
  if (const auto* expr = value.as<Expr>(); expr && (*expr)->type) {
    const Type& type = (*expr)->type;
    if (const auto* tuple = (*expr)->as<TupleNode>()) return {tuple->fields.begin(), tuple->fields.end()};
    if (const auto* shape = type->as<ShapeType>(); shape && shape->extents)
      return {shape->extents->begin(), shape->extents->end()};
    if (const auto* tuple = type->as<TupleType>()) {
      Values items;
      for (int64_t i = 0; i < std::ssize(tuple->fields); ++i) items.emplace_back(make_tuple_item(*expr, i));
      return items;
    }
  }
  throw wrong_value("a tuple or a list", value);
}

Values as_values(const Value& value) { return value.as<Sequence>() ? value.as<Sequence>()->items : Values{value}; }

PrimExpr to_prim(Evaluator& e, const Value& value) {
  if (const auto* expr = value.as<PrimExpr>()) return *expr;
  if (const auto* integer = value.as<int64_t>()) {
    return prim_const(Scalar{*integer == static_cast<int32_t>(*integer) ? kInt32 : kInt64, *integer});
  }
  if (const auto* flag = value.as<bool>()) return prim_bool(*flag);
  if (value.is_number()) return prim_const(to_scalar(value, value.as<double>() ? kFloat32 : kUInt64));
  if (const auto* slice = value.as<BufferSlice>())
    return load(slice->buffer, to_indices(e, slice->buffer, list_of(slice->indices)));
  if (const auto* declaration = value.as<Declaration>()) return declaration->var;
  if (const auto* alias = value.as<Alias>()) return to_prim(e, alias->value);
  const auto* expr = value.as<Expr>();
  if (PrimExpr known = expr ? value_of(e, *expr) : PrimExpr()) return known;
  throw wrong_value("a scalar expression", value);
}

PrimExpr to_call_argument(Evaluator& e, const Value& value) {
  if (const auto* text = value.as<std::string>()) return prim_string(*text);
  if (const auto* buffer = value.as<Buffer>()) return (*buffer)->data;
  return to_prim(e, value);
}

PrimExpr to_extent(Evaluator& e, const Value& value) {
  const auto* text = value.as<std::string>();
  return text ? to_prim(e, e.evaluate_quoted(*text)) : to_prim(e, value);
}

PrimExprs to_extents(Evaluator& e, const Value& value) {
  const auto each = [&](const Values& items) {
    return mapped(items, [&](const Value& item) { return to_extent(e, item); });
  };
  if (const auto* sequence = value.as<Sequence>()) return each(sequence->items);
  const auto* expr = value.as<Expr>();
  const bool is_shape = expr && (*expr)->type && (*expr)->type->is<ShapeType>();
  return each(is_shape ? to_values(value) : Values{value});
}

PrimExprs to_indices(Evaluator& e, const Buffer& buffer, const Value& index) {
  const Values given = as_values(index);
  check_rank(buffer, given);
  PrimExprs indices;
  for (const Value& item : given) {
    const auto* slice = item.as<Slice>();
    indices.push_back(slice ? ramp_of(e, *slice, buffer->shape[indices.size()]) : to_prim(e, item));
  }
  return indices;
}

Region to_region(Evaluator& e, const Value& value) {
  if (const auto* buffer = value.as<Buffer>()) return full_region(*buffer);
  if (const auto* access = value.as<PrimExpr>(); access && (*access)->kind == PrimKind::kLoad) {
    return {(*access)->buffer, mapped((*access)->indices(), range_at)};
  }
  const auto* part = value.as<BufferSlice>();
  if (!part) throw wrong_value("a region of a buffer", value);
  check_rank(part->buffer, part->indices);
  Region region{part->buffer, {}};
  for (const Value& index : part->indices) {
    const PrimExpr& extent = part->buffer->shape[region.ranges.size()];
    if (const auto* slice = index.as<Slice>()) {
      region.ranges.push_back(slice->step.is_none() ? range_of(e, *slice, extent)
                                                    : range_at(ramp_of(e, *slice, extent)));
    } else {
      const auto* range = index.as<Boxed<IndexRange>>();
      region.ranges.push_back(range ? range->value : range_at(to_prim(e, index)));
    }
  }
  return region;
}

Expr to_expr(Evaluator& e, const Value& value) {
  if (const auto* expr = value.as<Expr>()) return *expr;
  if (value.as<Sequence>()) return to_leaf(e, value);
  if (e.is_current() && (value.as<PrimExpr>() || value.is_number()))
    return make_prim_value(to_prim(e, value), e.span());
  Error error = wrong_value("a Relax expression", value);
  if (value.is_number()) error.help("make a tensor of it with `R.const`");
  throw error;
}

Expr to_leaf(Evaluator& e, const Value& value) {
  if (const auto* expr = value.as<Expr>()) return *expr;
  if (const auto* text = value.as<std::string>()) return make_string(*text, e.span());
  if (const auto* integer = value.as<int64_t>()) return make_prim_value(*integer, e.span());
  if (const auto* real = value.as<double>()) return make_prim_value(prim_const(kFloat64, *real), e.span());
  if (value.is_number() || value.as<PrimExpr>()) return make_prim_value(to_prim(e, value), e.span());
  if (const auto* alias = value.as<Alias>()) return to_leaf(e, alias->value);
  const auto* sequence = value.as<Sequence>();
  if (!sequence) throw wrong_value("a Relax expression", value);
  return make_tuple(mapped(sequence->items, [&](const Value& item) { return to_leaf(e, item); }), e.span());
}

Tensor to_tensor(const Value& value, DType dtype) {
  if (std::optional<Tensor> foreign = value.as<Item>() ? value.as<Item>()->as_tensor() : std::nullopt) {
    return to_tensor(make_item<Boxed<Tensor>>(std::move(*foreign), "an array"), dtype);
  }
  if (const auto* array = value.as<Boxed<Tensor>>()) {
    if (dtype.is_void() || dtype == array->value.dtype) return array->value;
    const Tensor tensor = Tensor::allocate(to_scalar(false, dtype).dtype, array->value.shape);
    for (int64_t i = 0; i < tensor.size(); ++i) tensor.set(i, array->value.get(i));
    return tensor;
  }
  Extents shape;
  for (const Sequence* row = value.as<Sequence>(); row;
       row = row->items.empty() ? nullptr : row->items[0].as<Sequence>()) {
    shape.push_back(std::ssize(row->items));
  }
  std::vector<const Value*> numbers;
  flatten_numbers(value, shape, 0, numbers);
  if (dtype.is_void()) {
    const bool has_real = numbers.empty() || std::ranges::any_of(numbers, &Value::as<double>);
    dtype = has_real ? kFloat32 : (std::ranges::all_of(numbers, &Value::as<bool>) ? kBool : kInt32);
    if (const auto* typed = value.as<PrimExpr>()) dtype = (*typed)->dtype;
  }
  const Tensor tensor = Tensor::allocate(to_scalar(false, dtype).dtype, shape);
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.set(i, to_scalar(*numbers[i], dtype));
  return tensor;
}

Type to_type(Evaluator& e, const Value& value) {
  if (const auto* type = value.as<Type>()) return *type;
  if (value.is_none()) return void_type();
  if (const auto* scalar = value.as<ScalarType>()) return prim_type(scalar->dtype);
  if (const auto* builtin = value.as<Builtin>(); builtin && builtin->is_type) return to_type(e, e.call(value, {}));
  throw Error(codes::kTypeMismatch, {}, "expected a type such as `R.Tensor`, but found {}", describe(value));
}

AttrValue to_attr(Evaluator& e, const Value& value) {
  if (value.is_none()) return {};
  if (const auto* flag = value.as<bool>()) return *flag;
  if (const auto* integer = value.as<int64_t>()) return *integer;
  if (const auto* real = value.as<double>()) return *real;
  if (const auto* text = value.as<std::string>()) return *text;
  if (const auto* sequence = value.as<Sequence>()) {
    return mapped(sequence->items, [&](const Value& item) { return to_attr(e, item); });
  }
  if (const auto* expr = value.as<Expr>()) {
    if (const auto* constant = (*expr)->as<ConstantNode>()) return constant->value;
    if (const auto* shape = (*expr)->as<ShapeNode>()) return shape->extents;
    if (const auto* text = (*expr)->as<StringNode>()) return text->value;
    if (const auto* dtype = (*expr)->as<DTypeNode>()) return dtype->value;
    if (const auto* global = (*expr)->as<GlobalNode>()) return global->name;
    if ((*expr)->is<TupleNode>()) return to_attr(e, list_of(to_values(value)));
  }
  if (value.as<Dict>()) return to_attrs(e, value);
  if (value.as<Lambda>()) return to_index_map(e, value);
  if (const auto* boxed = value.as<Boxed<AttrValue>>()) return boxed->value;
  if (const auto* array = value.as<Boxed<Tensor>>()) return array->value;
  if (const auto* scalar = value.as<ScalarType>()) return scalar->dtype;
  if (const auto* info = value.as<Boxed<GlobalInfo>>(); info && e.module)
    return global_info_name(*e.module, info->value);
  const PrimExpr expr = to_call_argument(e, value);
  return expr->kind == PrimKind::kConst && expr->dtype.is_bool() ? AttrValue(expr.is_int(1)) : AttrValue(expr);
}

Attrs to_attrs(Evaluator& e, const Value& value) {
  if (value.is_none()) return {};
  const auto* dict = value.as<Dict>();
  if (!dict) throw wrong_value("a dict", value);
  Attrs attrs;
  for (const auto& [key, item] : dict->entries) {
    const auto* symbol = key.as<PrimExpr>();
    attrs.set(symbol && symbol->is_var() ? (*symbol)->text : attr_key_in(Dialect::kClassic, to_text(key)),
              to_attr(e, item));
  }
  return attrs;
}

Ref<IndexMap> to_index_map(Evaluator& e, const Value& value, DType dtype, int rank) {
  if (const auto* boxed = value.as<Boxed<AttrValue>>(); boxed && boxed->value.as<Ref<IndexMap>>()) {
    return *boxed->value.as<Ref<IndexMap>>();
  }
  const Item* item = value.as<Item>();
  const std::optional<std::vector<std::string>> names = item ? item->parameter_names() : std::nullopt;
  if (!names) throw wrong_value("a lambda or `T.index_map`", value);
  IndexMap map;
  for (const std::string& name : *names) {
    if (name != "*") map.inputs.push_back(prim_var(name, dtype));
    while (name == "*" && std::ssize(map.inputs) < rank) map.inputs.push_back(prim_var("i", dtype));
  }
  for (const Value& output : as_values(e.call(value, {{map.inputs.begin(), map.inputs.end()}}))) {
    map.outputs.push_back(output.as_int() ? prim_const(to_scalar(output, dtype)) : to_prim(e, output));
  }
  return make(std::move(map));
}

Value box_info(GlobalInfo info) { return make_item<Boxed<GlobalInfo>>(std::move(info), "a global info"); }

}  // namespace relaxc::script
