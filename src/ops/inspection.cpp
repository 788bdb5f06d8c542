// Operators that ask about a value, or show it, at run time. The runtime implements them.

#include "ops/common.h"
#include "ops/families.h"

namespace relaxc {
namespace {

using Kind = Param::Kind;

const Param kFormat("format", Kind::kLeaf, "");

Type infer_shape_of(TypeContext& c) {
  const TensorType& x = c.tensor(0);
  return x.shape ? shape_type(*x.shape) : shape_type_of_rank(x.rank);
}

Type infer_size(TypeContext& c) {
  c.tensor(0);
  return c.result({}, kInt64);
}

Type infer_shape_to_tensor(TypeContext& c) {
  const ShapeType& shape = c.shape(0);
  return is_ranked(shape) ? c.result({shape.rank}, kInt64) : c.result_of_rank(1, kInt64);
}

Type infer_tensor_to_shape(TypeContext& c) {
  c.integer_tensor(0);
  const int64_t rank = extents_at_rank(c, 0, 1)[0].as_int().value_or(kUnknownRank);
  if (rank > kMaxRank) throw c.error(codes::kLimit, "rank {} is above the limit of {}", rank, kMaxRank);
  return shape_type_of_rank(static_cast<int>(rank));
}

/// A format is a string, which has no type of its own.
void require_format(TypeContext& c) {
  const size_t last = c.arg_count() - 1;
  if (!c.arg(last)->type->is<ObjectType>()) throw c.wrong_argument(last, codes::kTypeMismatch, "a string");
}

Type infer_print(TypeContext& c) {
  require_format(c);
  return void_type();
}

Type infer_assert(TypeContext& c) {
  const Ref<TensorType> condition = tensor_or_prim(c, 0);
  if (condition->dtype != kBool || condition->rank != 0)
    throw c.wrong_argument(0, codes::kTypeMismatch, "a scalar bool");
  if (!c.arg(1)->type->is<TupleType>()) throw c.wrong_argument(1, codes::kTypeMismatch, "a tuple");
  return infer_print(c);
}

/// The type of a query, given its answer if that is known already.
Type answer(DType dtype, bool is_known, const PrimExpr& value) {
  return is_known ? prim_type(cast(dtype, value)) : prim_type(dtype);
}

/// The axis that is asked about, if it and the shape are known.
std::optional<int64_t> queried_axis(TypeContext& c) {
  const TensorType& x = c.tensor(0);
  const std::optional<int64_t> axis = c.integer(1).as_int();
  if (axis && (axis < 0 || (is_ranked(x) && axis >= x.rank))) {
    throw c.error(codes::kInvalidAxis, "{} has no axis {}", c.arg_name(0), *axis);
  }
  return x.shape ? axis : std::nullopt;
}

Type infer_extent(TypeContext& c) {
  const std::optional<int64_t> axis = queried_axis(c);
  return axis ? prim_type((*c.tensor(0).shape)[*axis]) : prim_type(kInt64);
}

Type infer_stride(TypeContext& c) {
  const std::optional<int64_t> axis = queried_axis(c);
  return axis ? prim_type(product(subrange(*c.tensor(0).shape, *axis + 1))) : prim_type(kInt64);
}

template <int Bits>
Type infer_unsigned(TypeContext& c) {
  c.tensor(0);
  return prim_type(DType::unsigned_integer(Bits));
}

OpDef query(std::string_view name, std::string_view doc, decltype(OpDef::infer) infer) {
  return {.name = name, .doc = doc, .params = {"tensor"}, .infer = infer};
}

}  // namespace

OpFamily inspection_ops() {
  static const OpDef ops[] = {
      {.name = "shape_of", .doc = "The shape of a tensor.", .params = {"expr"}, .infer = infer_shape_of},
      {.name = "size", .doc = "The number of elements of a tensor.", .params = {"expr"}, .infer = infer_size},
      {.name = "shape_to_tensor",
       .doc = "The extents of a shape, as a vector of int64.",
       .params = {{"expr", Kind::kShape}},
       .infer = infer_shape_to_tensor},
      {.name = "tensor_to_shape",
       .doc = "The shape whose extents are the elements of a vector.",
       .params = {"expr"},
       .infer = infer_tensor_to_shape},
      {.name = "print",
       .doc = "Prints a line: `format` with a value in place of each `{}`, or the values with spaces between them.",
       .params = {{"values", Kind::kRest}, kFormat},
       .effect = Effect::kImpure,
       .infer = infer_print},
      {.name = "assert_op",
       .doc = "Fails unless `condition` holds, with the message that `print` would make of the other arguments.",
       .params = {{"condition", Kind::kLeaf}, {"format_args", Kind::kTuple, AttrValue(AttrList())}, kFormat},
       .effect = Effect::kImpure,
       .infer = infer_assert},
      query("inspect.tensor_ndim", "`tensor.ndim`.",
            [](TypeContext& c) { return answer(kInt32, is_ranked(c.tensor(0)), c.tensor(0).rank); }),
      query("inspect.tensor_dtype_bits", "`tensor.dtype.bits`.",
            [](TypeContext& c) { return answer(kUInt8, !c.tensor(0).dtype.is_void(), c.tensor(0).dtype.bits); }),
      query("inspect.tensor_dtype_lanes", "`tensor.dtype.lanes`.",
            [](TypeContext& c) { return answer(kUInt16, !c.tensor(0).dtype.is_void(), c.tensor(0).dtype.lanes); }),
      query("inspect.tensor_dtype_code", "`tensor.dtype.type_code`, as DLPack numbers them.", infer_unsigned<8>),
      query("inspect.tensor_byte_offset", "`tensor.byte_offset`, which is always 0.", infer_unsigned<64>),
      query("inspect.tensor_elem_offset", "`tensor.elem_offset`, which is always 0.", infer_unsigned<64>),
      {.name = "inspect.tensor_shape_i",
       .doc = "`tensor.shape[axis]`.",
       .params = {"tensor", {"axis", Kind::kLeaf}},
       .infer = infer_extent},
      {.name = "inspect.tensor_stride_i",
       .doc = "`tensor.strides[axis]`, in elements.",
       .params = {"tensor", {"axis", Kind::kLeaf}},
       .infer = infer_stride},
  };
  return ops;
}

}  // namespace relaxc
