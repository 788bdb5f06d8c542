#pragma once

#include "schedule/plan/panels.h"

// How a tile multiplies words of bytes on a target.

namespace relaxc {

inline constexpr int kByte = 8;
inline constexpr int kWordBytes = 4;

/// The dot product of two kinds of bytes, and what a tile needs for it.
struct Dot {
  PrimKind kind;
  /// Whether the right factor is its first operand.
  bool swaps;
  TileNeeds needs;
  /// Whether the bytes have to be widened for it.
  bool widens = false;

  /// What the operation gives, which for `kDotPairs` is two sums.
  PrimExpr parts(const PrimExpr& left, const PrimExpr& right) const;
  PrimExpr operator()(const PrimExpr& left, const PrimExpr& right) const;
};

/// With `pairs_fit`, the sum of two neighbouring products is known to fit in 16 bits.
Dot choose_dot(PlanBuilder& builder, DType left, DType right, bool pairs_fit);

/// A product of int16 by int8, for targets that multiply only int16 exactly.
struct WideDot {
  Multiplication how;
  TileNeeds needs;
};

/// Makes `left`, a byte of which each element has so many `uses`, read a copy in int16, which `steps` make with all
/// threads. Missing unless that pays, and it reads one buffer in whole fours along `terms`.
std::optional<WideDot> widen_left(PlanBuilder& builder, PrimExpr& left, const Axis& terms, const PrimExpr& uses,
                                  Steps& steps);

PrimExpr sum_of_halves(const PrimExpr& word);

/// One that still lacks its product.
Multiplication multiplication(DType left, DType stored, Packing packing);

}  // namespace relaxc
