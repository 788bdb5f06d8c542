#pragma once

#include "ops/procedure.h"

// Non-maximum suppression: of boxes that overlap, only the best is kept.

namespace relaxc {

/// The low edges along both axes, then the high ones. `box` is two opposite corners, or a centre and a size.
PrimExprs edges_of(Procedure& p, const PrimExprs& box, bool gives_centre = false);

/// The share of their union that two boxes have in common, or 0 if they have nothing. Both are given by their edges.
PrimExpr overlap(const PrimExprs& a, const PrimExprs& b);

struct BoxLimits {
  /// How many boxes the result has room for in each class of each image.
  PrimExpr room;
  /// How many to keep, which is no more.
  PrimExpr most;
  /// A box goes if it has a larger overlap with a better one.
  PrimExpr overlap;
  /// May be null. A box needs a higher score.
  PrimExpr least_score;
  bool gives_centres = false;
};

struct ChosenBoxes {
  /// [image, class, rank], best first, and then -1.
  Buffer boxes;
  /// [image, class].
  Buffer counts;
};

/// Adds the suppression of `boxes`, which are [image, box, 4], by `scores`, which are [image, class, box].
ChosenBoxes choose_boxes(KernelBuilder& k, const Array& boxes, const Array& scores, const BoxLimits& limits);

/// Statements that start `rows` with a row of image, class and box for each that was chosen.
Body list_boxes(const Array& chosen, const Array& counts, const Buffer& rows);

}  // namespace relaxc
