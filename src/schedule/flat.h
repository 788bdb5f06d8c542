#pragma once

#include <optional>

#include "analysis/stages/stage.h"
#include "arith/analyzer.h"

// Arithmetic on flat stages that planning and emitting share.

namespace relaxc {

/// `expr` with `values` substituted, and its indices simplified.
PrimExpr at(Analyzer& analyzer, const PrimExpr& expr, const Substitution& values);
Stage at(Analyzer& analyzer, const Stage& stage, const Substitution& values);

/// Renames the axes of `producer` to the indices at which `load` reads its output.
Substitution axes_at(const Stage& producer, const PrimExpr& load);

/// `expr` where `condition`, which is a part of it, has the value `holds`.
PrimExpr assuming(const PrimExpr& expr, const PrimExpr& condition, bool holds);

/// Whether `expr` can be computed early, whether or not it would be reached, and at no risk of failing.
bool is_speculable(const PrimExpr& expr);

/// A condition changes its value once, where a variable reaches `cut`.
struct Threshold {
  PrimExpr cut;
  bool holds_from_cut;
};
std::optional<Threshold> as_threshold(Analyzer& analyzer, const PrimExpr& condition, const PrimVar& var);

/// How far apart the elements are that a flat `load` reads at consecutive values of `var`, if that is a constant.
std::optional<int64_t> stride_of(Analyzer& analyzer, const PrimExpr& load, const PrimVar& var);

bool uses_any(const PrimExpr& expr, const PrimExprs& vars);
Axes all_but_last(const Axes& axes, size_t count = 1);

}  // namespace relaxc
