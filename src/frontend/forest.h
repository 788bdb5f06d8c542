#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace relaxc::frontend {

/// Decision trees, as a model describes them. They may share nodes.
struct Forest {
  /// What a node asks of its feature. NaN fails every test but `kNotEqual`, unless the node says that it passes.
  enum class Test : uint8_t { kAtMost, kLess, kAtLeast, kGreater, kEqual, kNotEqual, kMember, kLeaf };
  enum class Aggregate : uint8_t { kAverage, kSum, kMin, kMax };

  struct Weight {
    int64_t target;
    double value;
  };

  struct Node {
    Test test = Test::kLeaf;
    bool nan_passes = false;
    int64_t feature = 0;
    double threshold = 0;
    /// Positions in `nodes`.
    int64_t if_true = 0;
    int64_t if_false = 0;
    /// Its stretch of `weights` if it is a leaf, or of `members`.
    int64_t first = 0;
    int64_t count = 0;
  };

  std::vector<Node> nodes;
  std::vector<int64_t> roots;
  std::vector<Weight> weights;
  std::vector<double> members;
  /// For each target, what is added to the aggregate of its weights. That is 0 if a row reaches none.
  std::vector<double> base;
  Aggregate aggregate = Aggregate::kSum;
  /// What a diagnostic calls a node.
  std::function<std::string(int64_t)> name_of;
};

}  // namespace relaxc::frontend
