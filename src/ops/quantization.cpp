// Conversions between floats and the integers that stand for them.

#include "ops/common.h"
#include "ops/families.h"

namespace relaxc {
namespace {

const Attr<int64_t> kAxis("axis", -1);
const Attr<DType> kQuantized("out_dtype", kInt8);
const Attr<DType> kDequantized("out_dtype", kFloat32);
const Attr<int64_t> kBlockSize("block_size", 0);
const Attr<int64_t> kWholeBlockSize("block_size");
const Attr<int64_t> kBits("bits");

constexpr int kByte = 8;

/// The scale and the zero point each have one element, or one for each position along the axis, or for each block.
Type converted_type(TypeContext& c, DType dtype) {
  const TensorType& x = c.tensor(0);
  const int64_t block = at_least(c, kBlockSize, 0);
  c.float_tensor(1);
  for (const size_t arg : {1, 2}) {
    const TensorType& parameter = c.tensor(arg);
    if (!is_ranked(x, parameter) || parameter.rank == 0) continue;
    PrimExprs wanted = {1};
    if (x.rank > 0) {
      const int axis = c.axis(c.attr(kAxis), x.rank);
      const PrimExprs shape = c.extents(x);
      wanted = block > 0 ? replaced(shape, axis, ceildiv(shape[axis], block)) : PrimExprs{shape[axis]};
    }
    const PrimExprs given = c.extents(parameter);
    for (size_t back = 1; block > 0 && back <= std::min(given.size(), wanted.size()); ++back) {
      const PrimExpr& own = given[given.size() - back];
      if (c.analyzer().can_prove_different(own, 1) &&
          c.analyzer().can_prove_different(own, wanted[wanted.size() - back]))
        throw c.error(codes::kShapeMismatch, "{} in blocks of {} needs {} to have the shape {}, but it has {}",
                      c.op_name(), block, c.arg_name(arg), tuple_text(wanted), tuple_text(given));
    }
    require_broadcasts_to(c, arg, given, wanted);
  }
  return c.result_like(x, dtype);
}

PrimExpr parameter(LoopContext& c, size_t arg, Indices i) {
  const Array& values = c.input(arg);
  if (values.rank() == 0 || i.empty()) return values[PrimExprs(values.rank(), 0)];
  const int axis = c.types().axis(c.attr(kAxis), static_cast<int>(i.size()));
  const PrimExprs& shape = c.result_shape();
  const int64_t block = c.attr(kBlockSize);
  if (block == 0) return values[c.broadcast_indices(values.shape(), {shape[axis]}, {i[axis]})];
  return values[c.broadcast_indices(values.shape(), replaced(shape, axis, ceildiv(shape[axis], block)),
                                    replaced(i, axis, floordiv(i[axis], block)))];
}

Type infer_quantize(TypeContext& c) {
  c.float_tensor(0);
  return converted_type(c, c.attr(kQuantized));
}

PrimExpr quantize(LoopContext& c, Indices i) {
  const PrimExpr steps = widened(c.input(0)[i]) / widened(parameter(c, 1, i));
  const PrimExpr zero = cast(steps->dtype, parameter(c, 2, i));
  if (c.result_dtype().is_float()) return steps + zero;
  const PrimExpr whole = unary(PrimKind::kNearbyint, steps);
  return zero->kind == PrimKind::kConst && zero->value.is_zero() ? whole : whole + zero;
}

Type infer_dequantize(TypeContext& c) {
  if (!c.attr(kDequantized).is_float())
    throw c.error(codes::kDTypeMismatch, "dequantize gives floats, not {}", c.attr(kDequantized));
  return converted_type(c, c.attr(kDequantized));
}

PrimExpr dequantize(LoopContext& c, Indices i) {
  const PrimExpr x = c.input(0)[i];
  const PrimExpr zero = parameter(c, 2, i);
  const DType real = accumulator_dtype(c.result_dtype());
  const DType exact = x->dtype.is_float() || zero->dtype.is_float() ? real : (x->dtype.bits < 32 ? kInt32 : kInt64);
  return cast(real, cast(exact, x) - cast(exact, zero)) * cast(real, parameter(c, 1, i));
}

Type infer_centered(TypeContext& c) {
  const TensorType& x = c.integer_tensor(0);
  const TensorType& zero = c.integer_tensor(1);
  if (is_ranked(x, zero)) require_broadcasts_to(c, 1, c.extents(zero), c.extents(x));
  return c.result_like(x, kInt32);
}

/// How many codes a byte holds.
int64_t codes_in_byte(TypeContext& c) {
  const int64_t bits = c.attr(kBits);
  if (bits != 1 && bits != 2 && bits != 4)
    throw c.error(codes::kInvalidArgument, "`bits` of {} must be 1, 2 or 4, but is {}", c.op_name(), bits);
  return kByte / bits;
}

template <bool kPacks>
Type infer_repacked(TypeContext& c) {
  const TensorType& x = tensor_of_least_rank(c, 0, 1);
  const int64_t count = codes_in_byte(c);
  if (!x.dtype.is_void() && x.dtype != kInt8 && x.dtype != kUInt8)
    throw c.wrong_argument(0, codes::kDTypeMismatch, "a tensor of int8 or uint8");
  if (!is_ranked(x)) return c.result_like(x, x.dtype);
  PrimExprs shape = c.extents(x);
  shape.back() = kPacks ? ceildiv(shape.back(), count) : shape.back() * count;
  return c.result(shape, x.dtype);
}

PrimExpr unpack_bits(LoopContext& c, Indices i) {
  const int64_t bits = c.attr(kBits);
  const int64_t count = codes_in_byte(c.types());
  const PrimExpr byte = c.input(0)[replaced(i, c.input(0).rank() - 1, floordiv(i.back(), count))];
  const PrimExpr shifted =
      binary(PrimKind::kShiftRight, cast(kInt32, byte), cast(kInt32, floormod(i.back(), count) * bits));
  // A signed code is an unsigned one with its top bit flipped, less that bit.
  const int64_t sign = byte->dtype.is_signed() ? int64_t{1} << (bits - 1) : 0;
  const PrimExpr flipped = sign == 0 ? shifted : binary(PrimKind::kBitXor, shifted, sign);
  return binary(PrimKind::kBitAnd, flipped, (1 << bits) - 1) - sign;
}

PrimExpr pack_bits(LoopContext& c, Indices i) {
  const Array& x = c.input(0);
  const int64_t bits = c.attr(kBits);
  const int64_t count = codes_in_byte(c.types());
  const bool is_whole = c.types().analyzer().can_prove_divisible(x.shape().back(), count);
  PrimExpr byte;
  for (int64_t place = 0; place < count; ++place) {
    const PrimExpr position = i.back() * count + place;
    const PrimExpr code = if_then_else(is_whole || place == 0 ? prim_bool(true) : position < x.shape().back(),
                                       x[replaced(i, x.rank() - 1, position)], 0);
    const PrimExpr shifted =
        binary(PrimKind::kShiftLeft, binary(PrimKind::kBitAnd, code, (1 << bits) - 1), place * bits);
    byte = byte ? binary(PrimKind::kBitOr, byte, shifted) : shifted;
  }
  return byte;
}

/// The type of the codes, and then those of `parameters`, which have `groups` along the last axis.
Type grouped_types(TypeContext& c, DType codes, const std::vector<DType>& parameters,
                   FunctionRef<PrimExpr(const PrimExpr& length)> groups) {
  const TensorType& x = tensor_of_least_rank(c, 0, 1);
  c.float_tensor(0);
  Types types = {c.result_like(x, codes)};
  for (const DType dtype : parameters) {
    types.push_back(is_ranked(x) ? c.result(replaced(c.extents(x), x.rank - 1, groups(c.extents(x).back())), dtype)
                                 : c.result_like(x, dtype));
  }
  return tuple_type(types);
}

Type infer_quantize_rows(TypeContext& c) {
  return grouped_types(c, kUInt8, {kFloat32, kUInt8}, [](const PrimExpr&) { return PrimExpr(1); });
}

/// What to multiply by to count the `steps` that make up `range`.
PrimExpr inverse_scale(const PrimExpr& range, double steps) {
  constexpr double kLeastRange = 1e-30;
  return steps / maximum(range, kLeastRange);
}

void quantize_rows(LoopContext& c) {
  constexpr double kSteps = 255;
  const Array& x = c.input(0);
  const int last = x.rank() - 1;
  const PrimExprs rows = subrange(x.shape(), 0, last);
  const auto element = [&](Indices i) { return cast(kFloat32, x[i]); };
  const Array least = reduce_over(c, "least", x.shape(), {last}, Reducer::kMin, element);
  const Array greatest = reduce_over(c, "greatest", x.shape(), {last}, Reducer::kMax, element);
  const auto range = [&](Indices row) { return maximum(greatest[row], 0) - minimum(least[row], 0); };
  const Array inverse = c.compute("inverse", rows, [&](Indices row) { return inverse_scale(range(row), kSteps); });
  const Array zero = c.compute(
      "zero", rows, [&](Indices row) { return unary(PrimKind::kNearbyint, -minimum(least[row], 0) * inverse[row]); });
  c.output([&](Indices i) {
    const PrimExprs row = subrange(i, 0, last);
    return unary(PrimKind::kNearbyint, element(i) * inverse[row] + zero[row]);
  });
  c.output([&](Indices i) { return range(subrange(i, 0, last)) / kSteps; });
  c.output([&](Indices i) { return zero[subrange(i, 0, last)]; });
}

Type infer_quantize_blocks(TypeContext& c) {
  const int64_t block = at_least(c, kWholeBlockSize, 1);
  return grouped_types(c, kInt8, {kFloat32}, [&](const PrimExpr& length) {
    c.require(eq(floormod(length, block), 0), "quantize_blocks cannot cut rows of {} into blocks of {}",
              {length, block});
    return floordiv(length, block);
  });
}

void quantize_blocks(LoopContext& c) {
  constexpr double kSteps = 127;
  const Array& x = c.input(0);
  const int last = x.rank() - 1;
  const int64_t block = c.attr(kWholeBlockSize);
  const Array largest = c.reduce("largest", c.result_shape(1), {block}, Reducer::kMax, [&](Indices at, Indices over) {
    return unary(PrimKind::kAbs, cast(kFloat32, x[replaced(at, last, at[last] * block + over[0])]));
  });
  const Array inverse =
      c.compute("inverse", largest.shape(), [&](Indices at) { return inverse_scale(largest[at], kSteps); });
  c.output([&](Indices i) {
    return unary(PrimKind::kNearbyint, cast(kFloat32, x[i]) * inverse[replaced(i, last, floordiv(i[last], block))]);
  });
  c.output([&](Indices at) { return largest[at] / kSteps; });
}

}  // namespace

OpFamily quantization_ops() {
  static const OpDef ops[] = {
      {.name = "quantize",
       .doc = "`round(data / scale) + zero_point`, saturated. Each of those is one number, or a vector along `axis`. "
              "With a `block_size` they are shaped like `data`, but have one number for each block along `axis`.",
       .params = {"data", "scale", "zero_point", kAxis, kQuantized, kBlockSize},
       .trait = Trait::kAlongAxis,
       .infer = infer_quantize,
       .element = quantize},
      {.name = "dequantize",
       .doc = "`(data - zero_point) * scale`, with parameters as for `quantize`.",
       .params = {"data", "scale", "zero_point", kAxis, kDequantized, kBlockSize},
       .trait = Trait::kAlongAxis,
       .infer = infer_dequantize,
       .element = dequantize},
      {.name = "unpack_bits",
       .doc =
           "Splits each byte along the last axis into codes of 1, 2 or 4 `bits`, the lowest first. Those of int8 are "
           "signed.",
       .params = {"data", kBits},
       .infer = infer_repacked<false>,
       .element = unpack_bits},
      {.name = "pack_bits",
       .doc =
           "The inverse of `unpack_bits`. It takes the low bits of each code, and zeros fill the last byte of a row.",
       .params = {"data", kBits},
       .infer = infer_repacked<true>,
       .element = pack_bits},
      {.name = "builtin.subtract_zero_point",
       .doc = "`data - zero_point` in int32. A product of two of these is computed on the narrow integers.",
       .params = {"data", "zero_point"},
       .trait = Trait::kElementwise,
       .infer = infer_centered,
       .element = [](LoopContext& c,
                     Indices i) { return cast(kInt32, c.input(0)[i]) - cast(kInt32, c.broadcast(c.input(1), i)); }},
      {.name = "builtin.quantize_rows",
       .doc = "Codes in uint8, and the scale and the zero point that make each row's codes span its range and 0.",
       .params = {"data"},
       .infer = infer_quantize_rows,
       .loops = quantize_rows},
      {.name = "builtin.quantize_blocks",
       .doc = "Codes in int8, and the scale that takes the largest magnitude in each block of a row to 127.",
       .params = {"data", kWholeBlockSize},
       .infer = infer_quantize_blocks,
       .loops = quantize_blocks},
  };
  return ops;
}

}  // namespace relaxc
