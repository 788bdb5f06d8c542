#pragma once

#include "arith/prim_expr.h"

// Functions that have no instruction, written in our own IR so that they vectorise. The argument must be a variable.

namespace relaxc {

/// The function `kind` of the float32 scalar or vector `x`, or null if it is left to libm.
/// Special values come out as IEEE 754 has them. docs/architecture.md states the error bounds.
PrimExpr float32_formula(PrimKind kind, const PrimExpr& x, bool fuses_multiply_add);
/// Where that formula does not hold, and libm has to take over. Null if it always does.
PrimExpr is_beyond_formula(PrimKind kind, const PrimExpr& x);

/// `fraction * 2^exponent`. Both are floats, and the exponent is whole.
struct Scaled {
  PrimExpr fraction;
  PrimExpr exponent;
};
/// The formula for e^x without its last step, for a target that has an instruction for that.
Scaled exp_before_scaling(const PrimExpr& x);

/// The uint16 bits of the float16 or bfloat16 nearest to the float32 `x`.
PrimExpr narrow_float_bits(DType format, const PrimExpr& x);
/// The float32 that the uint16 `bits` stand for.
PrimExpr widen_float_bits(DType format, const PrimExpr& bits);

/// The float64 `x` as a float32 whose last bit is set if it is inexact, so that rounding it again to 16 bits gives what
/// rounding `x` directly would.
PrimExpr round_to_odd(const PrimExpr& x);

/// The float after `x` in the direction of `y`.
PrimExpr next_after(const PrimExpr& x, const PrimExpr& y);

}  // namespace relaxc
