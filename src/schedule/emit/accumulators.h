#pragma once

#include "schedule/emit/nest_builder.h"

namespace relaxc {

/// Vectors of partial results that live in registers.
class Accumulators {
 public:
  Accumulators(PrimKind combiner, DType dtype, int count, int lanes);

  Body start() const;
  /// Lanes that `mask` switches off add nothing.
  Stmt add(const PrimExpr& which, const PrimExpr& term, const PrimExpr& mask = {}) const;
  PrimExpr at(const PrimExpr& which) const;
  PrimExpr at(const PrimExpr& which, const PrimExpr& lane) const;
  /// `count` of them, from `first` on, combined.
  PrimExpr total(const PrimExpr& first, int count) const;
  /// A buffer, which `body` fills, that has the lanes of each of them combined.
  Buffer combine_lanes(NestBuilder& builder, Body& body) const;

 private:
  PrimExprs position(const PrimExpr& which) const;

  PrimKind combiner_;
  PrimExpr identity_;
  Buffer buffer_;
  int count_;
  int lanes_;
};

/// Starts the accumulators that it is given, and adds the terms of a reduction to them.
using Accumulate = FunctionRef<Body(const Reduction&, const Accumulators&)>;

/// The shape of some accumulators: each of `outputs` is spread over `partials` vectors.
struct Sums {
  int outputs;
  int partials;
  int lanes;
  /// How many terms of one output a step adds.
  int terms_at_once;
};

/// Reduces with `accumulate`, and gives `finish` a vector for each output. A long sum of floats is cut into *runs*,
/// whose sums are added in float64, so that its error stops growing.
Body reduce_in_runs(NestBuilder& builder, const Reduction& reduction, const Sums& shape, Accumulate accumulate,
                    FunctionRef<Body(const Accumulators&)> finish);

}  // namespace relaxc
