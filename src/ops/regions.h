#pragma once

#include "ops/procedure.h"

// Pooling a region of an image on a grid of bins, as detectors do.

namespace relaxc {

/// One bin, in one channel of one region.
struct RegionBin {
  /// The region, in pixels: (x, y, x, y).
  PrimExprs corners;
  /// The bin's row and column, and how many the grid has of each.
  PrimExprs at;
  Ints grid;
  /// The image's height and width, neither of which is 0.
  PrimExprs extents;
  FunctionRef<PrimExpr(const PrimExpr& y, const PrimExpr& x)> pixel;
};

struct RegionSampling {
  enum class Summary : uint8_t {
    kMean,
    kLargestSample,
    /// The largest of the weighted pixels that the samples are made of, as in ONNX.
    kLargestTerm,
  };

  Summary summary;
  /// The samples along each axis of a bin. If it is not positive, there is one for each pixel.
  int64_t count;
  /// Whether a region is at least a pixel high and wide.
  bool has_least_size;
  /// What is added to each coordinate.
  double shift;
};

/// Sums up bilinear samples of the bin.
PrimExpr sampled_bin(Procedure& p, const RegionBin& bin, const RegionSampling& sampling);

/// The largest of the pixels that the bin touches, once the region is rounded to whole pixels. It is 0 if there are
/// none.
PrimExpr largest_in_bin(Procedure& p, const RegionBin& bin);

}  // namespace relaxc
