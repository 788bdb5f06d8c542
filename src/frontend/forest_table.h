#pragma once

#include <vector>

#include "frontend/forest.h"
#include "support/tensor.h"

// A forest in the form that its kernel walks, in which every node does the same thing:
//
//   position = nodes[position + kChildren] + (key of the column nodes[position + kColumn] < nodes[position])
//
// - A *key* is an unsigned integer that is ordered as a float is: half its range, plus or minus the float's magnitude.
// - A *column* is a feature with a key for NaN, the least or the greatest, so that missing values need no test.
// - A test for equality or membership is a few such comparisons.
// - Siblings are interleaved, so that their positions differ by one.
// - A leaf leads to itself, since it reads `kLeafColumn`, whose key is below nothing. In place of a bound it has its
//   *payload*. So walks of different lengths can go in step.

namespace relaxc::frontend {

struct ForestTable {
  static constexpr int64_t kColumn = 2;
  static constexpr int64_t kChildren = 4;
  static constexpr int64_t kLeafColumn = 0;
  static constexpr int kMostSteps = 32;

  enum class Payload : uint8_t {
    /// The bits of the weight of the only target.
    kWeight,
    /// A row of `weights`, which has one for each target.
    kDenseRow,
    /// A row of `weights`, which are for that row of `targets`.
    kSparseRow,
  };

  /// Keys.
  Tensor nodes;
  /// The position of each tree. The trees that pad this have no weights.
  std::vector<int64_t> roots;
  /// For each tree, how many steps a walk is likely to need, up to `kMostSteps`.
  std::vector<int64_t> steps;
  /// Whether no walk needs more.
  bool steps_suffice = true;
  /// For each column.
  std::vector<int64_t> features;
  std::vector<int64_t> nan_keys;

  Payload payload = Payload::kWeight;
  /// A weight that is not there is 0 in a sum, and NaN in a minimum or a maximum.
  Tensor weights;
  Tensor targets;
};

/// For features of the dtype `real`, float32 or float64, with trees in multiples of `together`. Raises an `Error` if a
/// tree has a cycle.
ForestTable tabulate(const Forest& forest, DType real, int64_t together);

}  // namespace relaxc::frontend
