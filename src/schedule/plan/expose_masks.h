#pragma once

#include "analysis/stages/stage.h"
#include "arith/analyzer.h"

namespace relaxc {

/// Rewrites the intermediates of attention as `value if visible else constant`, from which `find_band` can tell what a
/// tile needs. Scores such as `product + (-inf if j > i else 0)` are -inf where they are hidden, so their weights are
/// 0.
void expose_masks(const Analyzer& facts, Stages& found);

}  // namespace relaxc
