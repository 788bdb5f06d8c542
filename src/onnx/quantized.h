#pragma once

#include <optional>

#include "onnx/node_context.h"

// What the quantised operators share. Narrow tensors reach `dequantize` or `builtin.subtract_zero_point` as they are,
// which is the form in which the compiler keeps them narrow.

namespace relaxc::onnx {

/// Where scales and zero points that are not single numbers lie: along an axis, or in blocks along it.
struct Granularity {
  int64_t axis = -1;
  int64_t block_size = 0;
};

Term quantize(const Term& x, const Term& scale, const Term& zero, Granularity granularity = {});
Term dequantize(const Term& codes, const Term& scale, const Term& zero, Granularity granularity = {},
                DType dtype = kFloat32);

/// `values`, with rank 0 if there is just one.
Term squeezed_if_single(const Term& values);
/// Input `i` in that form, or else a 0 like `codes`.
Term zero_point(NodeContext& c, size_t i, const Term& codes);
/// Input `i`, decoded if it has a small type.
Term numbers_in(NodeContext& c, size_t i);

/// Stands for `(codes - zero) * scale`.
struct Quantized {
  /// The inputs at these positions. The zero point may be left out.
  static Quantized of_inputs(NodeContext& c, size_t codes, size_t scale, size_t zero);
  /// `x` in uint8, with the one scale and zero point that span its range and 0.
  static Quantized dynamically(const Term& x);

  Term real() const { return dequantize(codes, scale, zero); }
  /// Part of a matrix whose scale and zero point are single, or one for each column.
  Quantized columns(const PrimExpr& begin, const PrimExpr& end) const;

  Term codes;
  Term scale;
  Term zero;
};

/// `codes - zero` in int32, as an operand of an exact product.
Term centered(const Term& codes, const Term& zero);
/// `values`, lined up with `axis` of a tensor of that `rank` if they are a vector.
Term lined_up(const Term& values, int axis, int rank);
/// The matrix product of the codes less their zero points, which may be vectors for the rows of `a` and the columns of
/// `b`.
Term exact_product(const Term& a, const Term& a_zero, const Term& b, const Term& b_zero);
/// The product that this stands for, in float32.
Term real_product(const Quantized& a, const Quantized& b);

}  // namespace relaxc::onnx
