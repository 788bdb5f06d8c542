// Conversions between floats and the integers that stand for them.

#include "ops/common.h"
#include "ops/families.h"

namespace relaxc {
namespace {

const Attr<int64_t> kAxis("axis", -1);
const Attr<DType> kQuantized("out_dtype", kInt8);
const Attr<DType> kDequantized("out_dtype", kFloat32);

/// The scale and the zero point each have one element, or one for each position along the axis.
Type converted_type(TypeContext& c, DType dtype) {
  const TensorType& x = c.tensor(0);
  c.float_tensor(1);
  for (const size_t arg : {1, 2}) {
    const TensorType& parameter = c.tensor(arg);
    if (!is_ranked(x, parameter) || parameter.rank == 0) continue;
    require_broadcasts_to(c, arg, c.extents(parameter),
                          {x.rank == 0 ? 1 : c.extents(x)[c.axis(c.attr(kAxis), x.rank)]});
  }
  return c.result_like(x, dtype);
}

PrimExpr parameter(LoopContext& c, size_t arg, Indices i) {
  const Array& values = c.input(arg);
  if (values.rank() == 0 || i.empty()) return values[PrimExprs(values.rank(), 0)];
  const int axis = c.types().axis(c.attr(kAxis), static_cast<int>(i.size()));
  return values[c.broadcast_indices(values.shape(), {c.result_shape()[axis]}, {i[axis]})];
}

Type infer_quantize(TypeContext& c) {
  c.float_tensor(0);
  return converted_type(c, c.attr(kQuantized));
}

PrimExpr quantize(LoopContext& c, Indices i) {
  const PrimExpr steps = widened(c.input(0)[i]) / widened(parameter(c, 1, i));
  return (c.result_dtype().is_float() ? steps : unary(PrimKind::kNearbyint, steps)) +
         cast(steps->dtype, parameter(c, 2, i));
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

}  // namespace

OpFamily quantization_ops() {
  static const OpDef ops[] = {
      {.name = "quantize",
       .doc = "`round(data / scale) + zero_point`, saturated. Each of those is one number, or a vector along `axis`.",
       .params = {"data", "scale", "zero_point", kAxis, kQuantized},
       .infer = infer_quantize,
       .element = quantize},
      {.name = "dequantize",
       .doc = "`(data - zero_point) * scale`.",
       .params = {"data", "scale", "zero_point", kAxis, kDequantized},
       .infer = infer_dequantize,
       .element = dequantize},
  };
  return ops;
}

}  // namespace relaxc
