#pragma once

#include <optional>

#include "arith/prim_kind.h"
#include "support/scalar.h"

namespace relaxc {

/// What an operation means, for constant folding and for the evaluator alike. `b` is ignored by unary operations.
/// Gives nothing for an integer division by zero. Lane reductions are not scalar operations.
std::optional<Scalar> evaluate_op(PrimKind kind, const Scalar& a, const Scalar& b = {});

/// The binary operation that a lane reduction repeats, and back.
PrimKind combiner_of(PrimKind lane_reduction);
PrimKind lane_reduction_of(PrimKind combiner);

/// What a sum, product, minimum or maximum of nothing is.
Scalar identity_of(PrimKind combiner, DType dtype);

}  // namespace relaxc
