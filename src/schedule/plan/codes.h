#pragma once

#include <optional>

#include "arith/prim_expr.h"

// A factor of a product may follow from a *code*: a number of few bits, which is all that has to be stored of it.

namespace relaxc {

struct CodedFactor {
  /// All that depends on the term.
  PrimExpr code;
  /// If they are fewer than its dtype has, the code is not negative.
  int bits;
  /// The factor, in which `hole` stands for the code.
  PrimVar hole;
  PrimExpr decoded;
};

/// The narrowest code of at most 16 bits, if `factor` depends on `term` through nothing else.
std::optional<CodedFactor> find_code(const PrimExpr& factor, const PrimVar& term);

/// A code of 5 or 6 bits fills no byte evenly, so it is stored in two parts, as `low | high << low_bits`. Any other is
/// all `low`.
struct Planes {
  PrimExpr low;
  int low_bits = 0;
  PrimExpr high = {};
  int high_bits = 0;
};
Planes planes_of(const CodedFactor& factor);

/// `(code - zero) * scale + offset` in float32, for an integer code. Any part may be null.
struct Affine {
  PrimExpr zero;
  PrimExpr scale;
  PrimExpr offset;
};
std::optional<Affine> as_affine(const CodedFactor& factor);

/// `expr` before the casts that widen it.
PrimExpr unwidened(const PrimExpr& expr);

/// `factor` as an int8 or a uint8, if it is one that is only widened and padded with zeros. Otherwise null.
PrimExpr as_byte(const PrimExpr& factor);

}  // namespace relaxc
