// Operators that make a tensor from a rule for its elements.

#include <numbers>

#include "ops/common.h"
#include "ops/families.h"
#include "ops/gradient.h"

namespace relaxc {
namespace {

using Kind = Param::Kind;

const Param kShape("shape", Kind::kShape);
const Param kFillValue("fill_value", Kind::kLeaf);
const Param kDiagonal("k", Kind::kLeaf, 0);
const Attr<DType> kDType("dtype");
const Attr<DType> kOptionalDType("dtype", kVoid);
const Attr<DType> kEyeDType("dtype", kFloat32);
const Attr<int64_t> kDepth("depth");
const Attr<int64_t> kAxis("axis", -1);

Type shaped(TypeContext& c, DType dtype) {
  require_extents(c, c.shape(0).extents.value_or(PrimExprs()));
  return c.result_shaped_by(0, dtype);
}

Type infer_filled(TypeContext& c) {
  if (c.attr(kDType).is_void()) throw c.error(codes::kInvalidArgument, "{} needs a dtype", c.op_name());
  return shaped(c, c.attr(kDType));
}

Type infer_like(TypeContext& c) {
  return c.result_like(c.tensor(0), or_else(c.attr(kOptionalDType), c.tensor(0).dtype));
}

Type infer_full_like(TypeContext& c) {
  scalar_dtype(c, 1);
  return infer_like(c);
}

template <int Value>
PrimExpr always(LoopContext& /*c*/, Indices /*i*/) {
  return Value;
}

PrimExpr fill_value(LoopContext& c, Indices /*i*/) { return c.scalar(1); }

bool counts_integers(TypeContext& c) {
  return c.prim(0).dtype.is_integer() && c.prim(1).dtype.is_integer() && c.prim(2).dtype.is_integer();
}

Expr complete_arange(TypeContext& c) {
  if (is_left_out(c, 1)) return with_args(c, {make_prim_value(0), c.arg(0), c.call().args.back()});
  return with_attrs(c, {{"dtype", or_else(c.attr(kOptionalDType), counts_integers(c) ? kInt64 : kFloat32)}});
}

PrimExpr arange_length(TypeContext& c) {
  const DType dtype = counts_integers(c) ? kInt64 : kFloat64;
  const auto value = [&](size_t i) { return cast(dtype, c.prim(i).value ? c.prim(i).value : c.unknown_extent()); };
  const PrimExpr distance = value(1) - value(0);
  const PrimExpr step = value(2);
  c.require(ne(step, 0), "arange is given a step of 0", {}, codes::kInvalidArgument);
  if (dtype.is_float()) return maximum(cast(kInt64, unary(PrimKind::kCeil, distance / step)), 0);
  PrimExpr length = ceildiv(select(step > 0, distance, -distance), maximum(unary(PrimKind::kAbs, step), 1));
  // Symbols are nearly always extents, and `arange(n)` is more useful with the length `n` than with `max(n, 0)`.
  PrimExprs symbols;
  collect_vars(length, symbols);
  Analyzer hopeful;
  hopeful.assume_extents(symbols);
  if (!hopeful.can_prove(length >= 0)) return maximum(length, 0);
  c.require(length >= 0, "arange is given the negative length {}", {length});
  return length;
}

Type infer_arange(TypeContext& c) {
  if (c.arg_count() != 3) throw c.error(codes::kArgumentCount, "arange takes a start, an end and a step");
  return c.result({arange_length(c)}, c.attr(kOptionalDType));
}

PrimExpr arange(LoopContext& c, Indices i) {
  const DType dtype = counts_integers(c.types()) ? kInt64 : kFloat64;
  return cast(dtype, c.scalar(0)) + cast(dtype, i[0]) * cast(dtype, c.scalar(2));
}

Expr complete_eye(TypeContext& c) {
  c.integer(0);
  return is_left_out(c, 1) ? with_args(c, {c.arg(0), c.arg(0), c.call().args.back()}) : Expr();
}

Type infer_eye(TypeContext& c) {
  const PrimExprs shape = {c.integer(0), c.integer(1)};
  require_extents(c, shape);
  c.integer(c.arg_count() - 1);
  return c.result(shape, c.attr(kEyeDType));
}

Type infer_eye_like(TypeContext& c) {
  c.tensor_of_rank(0, 2);
  c.integer(1);
  return infer_like(c);
}

/// Compares the diagonal that the last two indices are on with the one that the last argument names.
template <PrimKind Comparison>
PrimExpr is_on_side(LoopContext& c, Indices i) {
  return binary(Comparison, i.back() - i[i.size() - 2], cast(kInt64, c.scalar(c.arg_count() - 1)));
}

Type infer_triangle(TypeContext& c) {
  if (!or_else(scalar_dtype(c, 1), kInt64).is_integer()) throw c.wrong_argument(1, codes::kDTypeMismatch, "an integer");
  return &tensor_of_least_rank(c, 0, 2);
}

template <PrimKind Comparison>
PrimExpr triangle(LoopContext& c, Indices i) {
  return select(is_on_side<Comparison>(c, i), c.input(0)[i], 0);
}

Type infer_one_hot(TypeContext& c) {
  const TensorType& indices = c.integer_tensor(0);
  const DType dtype = scalar_dtype(c, 1);
  if (scalar_dtype(c, 2) != dtype) throw c.wrong_argument(2, codes::kDTypeMismatch, strf("a scalar of {}", dtype));
  const int64_t depth = at_least(c, kDepth, 0);
  if (!is_ranked(indices)) return c.result_of_rank(kUnknownRank, dtype);
  return c.result(merge_axes(c.extents(indices), {depth}, {c.axis(c.attr(kAxis), indices.rank + 1)}), dtype);
}

PrimExpr one_hot(LoopContext& c, Indices i) {
  const int axis = c.types().axis(c.attr(kAxis), static_cast<int>(i.size()));
  return select(eq(cast(kInt64, c.input(0)[without_axes(i, {axis})]), i[axis]), c.scalar(1), c.scalar(2));
}

Type infer_hamming_window(TypeContext& c) {
  if (!c.attr(kDType).is_float())
    throw c.error(codes::kDTypeMismatch, "hamming_window gives floats, not {}", c.attr(kDType));
  for (const size_t arg : {1, 2, 3}) c.prim(arg);
  const PrimExprs shape = {c.integer(0)};
  require_extents(c, shape);
  return c.result(shape, c.attr(kDType));
}

PrimExpr hamming_window(LoopContext& c, Indices i) {
  const PrimExpr& size = c.result_shape()[0];
  const PrimExpr period = cast(kFloat64, select(cast(kBool, c.scalar(1)), size, size - 1));
  const PrimExpr wave = unary(PrimKind::kCos, cast(kFloat64, i[0]) * (2 * std::numbers::pi) / period);
  return select(eq(size, 1), 1, cast(kFloat64, c.scalar(2)) - cast(kFloat64, c.scalar(3)) * wave);
}

Exprs triangle_gradient(GradientContext& g) {
  return {g.dy().call(g.call().op()->name, Exprs(g.call().args.begin() + 1, g.call().args.end()))};
}

Exprs filled_gradient(GradientContext& g) {
  const auto* value = g.call().args[1]->type->as<TensorType>();
  return value ? Exprs{nullptr, g.dy().op("sum").op("astype", {{"dtype", value->dtype}})} : Exprs();
}

}  // namespace

OpFamily creation_ops() {
  static const OpDef ops[] = {
      {.name = "zeros",
       .doc = "A tensor of zeros.",
       .params = {kShape, kDType},
       .infer = infer_filled,
       .element = always<0>,
       .gradient = no_gradient},
      {.name = "ones",
       .doc = "A tensor of ones.",
       .params = {kShape, kDType},
       .infer = infer_filled,
       .element = always<1>,
       .gradient = no_gradient},
      {.name = "full",
       .doc = "A tensor filled with one scalar.",
       .params = {kShape, kFillValue, kOptionalDType},
       .infer = [](TypeContext& c) { return shaped(c, or_else(c.attr(kOptionalDType), scalar_dtype(c, 1))); },
       .element = fill_value,
       .gradient = filled_gradient},
      {.name = "zeros_like",
       .doc = "Zeros, in the shape of `x`.",
       .params = {"x", kOptionalDType},
       .infer = infer_like,
       .element = always<0>,
       .gradient = no_gradient},
      {.name = "ones_like",
       .doc = "Ones, in the shape of `x`.",
       .params = {"x", kOptionalDType},
       .infer = infer_like,
       .element = always<1>,
       .gradient = no_gradient},
      {.name = "full_like",
       .doc = "One scalar, in the shape of `x`.",
       .params = {"x", kFillValue, kOptionalDType},
       .infer = infer_full_like,
       .element = fill_value,
       .gradient = filled_gradient},
      {.name = "arange",
       .doc = "The numbers from `start` up to `end`, or from 0 up to `start`.",
       .params = {{"start", Kind::kLeaf}, optional_input("end", Kind::kLeaf), {"step", Kind::kLeaf, 1}, kOptionalDType},
       .canonical = complete_arange,
       .infer = infer_arange,
       .element = arange},
      {.name = "eye",
       .doc = "A matrix of `n` rows and `m` columns, with ones on diagonal `k` and zeros elsewhere.",
       .params = {{"n", Kind::kLeaf}, optional_input("m", Kind::kLeaf), kDiagonal, kEyeDType},
       .canonical = complete_eye,
       .infer = infer_eye,
       .element = is_on_side<PrimKind::kEq>},
      {.name = "eye_like",
       .doc = "`eye`, in the shape of `x`.",
       .params = {"x", kDiagonal, kOptionalDType},
       .infer = infer_eye_like,
       .element = is_on_side<PrimKind::kEq>,
       .gradient = no_gradient},
      {.name = "tril",
       .doc = "Each matrix in `x`, with zeros above diagonal `k`.",
       .params = {"x", kDiagonal},
       .infer = infer_triangle,
       .element = triangle<PrimKind::kLe>,
       .gradient = triangle_gradient},
      {.name = "triu",
       .doc = "Each matrix in `x`, with zeros below diagonal `k`.",
       .params = {"x", kDiagonal},
       .infer = infer_triangle,
       .element = triangle<PrimKind::kGe>,
       .gradient = triangle_gradient},
      {.name = "one_hot",
       .doc = "A new axis of extent `depth`, with `on_value` where the position equals the index and `off_value` "
              "elsewhere.",
       .params = {"indices", {"on_value", Kind::kLeaf}, {"off_value", Kind::kLeaf}, kDepth, kAxis},
       .infer = infer_one_hot,
       .element = one_hot},
      {.name = "hamming_window",
       .doc = "`alpha - beta * cos` over one period.",
       .params = {{"window_size", Kind::kLeaf},
                  {"periodic", Kind::kLeaf},
                  {"alpha", Kind::kLeaf},
                  {"beta", Kind::kLeaf},
                  kDType},
       .infer = infer_hamming_window,
       .element = hamming_window},
  };
  return ops;
}

}  // namespace relaxc
