#include "onnx/quantized.h"

#include "ops/common.h"

namespace relaxc::onnx {
namespace {

Term converted(std::string_view name, const Term& x, const Term& scale, const Term& zero, Granularity granularity,
               DType dtype) {
  if (scale.rank() == 0 && zero.rank() == 0) granularity = {};
  return x.call(name, {scale, zero},
                {{"axis", granularity.axis}, {"out_dtype", dtype}, {"block_size", granularity.block_size}});
}

}  // namespace

Term quantize(const Term& x, const Term& scale, const Term& zero, Granularity granularity) {
  return converted("quantize", x, scale, zero, granularity, zero.dtype());
}

Term dequantize(const Term& codes, const Term& scale, const Term& zero, Granularity granularity, DType dtype) {
  return converted("dequantize", codes, scale, zero, granularity, dtype);
}

Term squeezed_if_single(const Term& values) { return product(values.shape()).is_int(1) ? values.reshape({}) : values; }

Term zero_point(NodeContext& c, size_t i, const Term& codes) {
  return c.has_input(i) ? squeezed_if_single(c.term(i)) : codes.like(0);
}

Term numbers_in(NodeContext& c, size_t i) {
  const SmallType* type = c.small_type(i);
  return type ? decoded(c.term(i), *type) : c.term(i);
}

Quantized Quantized::of_inputs(NodeContext& c, size_t codes, size_t scale, size_t zero) {
  return {c.term(codes), squeezed_if_single(numbers_in(c, scale)), zero_point(c, zero, c.term(codes))};
}

Quantized Quantized::dynamically(const Term& x) {
  const Term low = x.op("min").with("minimum", 0.0);
  const Term range = x.op("max").with("maximum", 0.0) - low;
  const Term scale = (range / 255.0).where(range.with("not_equal", 0.0), 1.0);
  const Term zero = (low.op("negative") / scale).op("round").astype(kUInt8);
  return {quantize(x, scale, zero), scale, zero};
}

Quantized Quantized::columns(const PrimExpr& begin, const PrimExpr& end) const {
  const auto part = [&](const Term& all) {
    if (all.rank() == 0) return all;
    all.graph().require_equal(all.extent(-1), codes.extent(-1));
    return all.slice(all.rank() - 1, begin, end);
  };
  return {part(codes), part(scale), part(zero)};
}

Term centered(const Term& codes, const Term& zero) { return codes.call("builtin.subtract_zero_point", {zero}); }

Term lined_up(const Term& values, int axis, int rank) {
  return values.rank() == 1 ? values.along(axis_of(axis, rank), rank) : values;
}

Term exact_product(const Term& a, const Term& a_zero, const Term& b, const Term& b_zero) {
  return centered(a, lined_up(a_zero, -2, a.rank())).matmul(centered(b, b_zero));
}

Term real_product(const Quantized& a, const Quantized& b) {
  const Term sum = exact_product(a.codes, a.zero, b.codes, b.zero);
  return sum.astype(kFloat32) * (lined_up(a.scale, -2, sum.rank()).widened() * b.scale.widened());
}

}  // namespace relaxc::onnx
