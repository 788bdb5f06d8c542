#pragma once

#include "frontend/term.h"

namespace relaxc::frontend {

struct SuppressionLimits {
  /// How many boxes to keep in each class of each image. It is from 0 to the number of boxes.
  PrimExpr most;
  /// Of rank 0. A box goes if it has a larger share of their union in common with a better one.
  Expr overlap;
  /// Of rank 0, or null. A box needs a higher score.
  Expr least_score;
  /// Whether a box is a centre and a size, and not two opposite corners.
  bool gives_centres;
};

/// Non-maximum suppression of `boxes`, which are [image, box, 4], by `scores`, which are [image, class, box]. The
/// result has a row of image, class and box for each that is kept, the best of each class first.
Term suppressed(const Term& boxes, const Term& scores, const SuppressionLimits& limits);

}  // namespace relaxc::frontend
