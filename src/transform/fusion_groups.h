#pragma once

#include <vector>

#include "analysis/patterns.h"
#include "analysis/stages/roles.h"

namespace relaxc {

/// One binding of a dataflow block. Nodes are in program order, so consumers come later.
struct FusionNode {
  struct Edge {
    size_t consumer;
    /// How the consumer reads this node: its own pattern, or elementwise where it does not in fact broadcast.
    OpPattern pattern;
    /// Its position among the consumer's inputs.
    int operand = 0;
  };

  OpPattern pattern = OpPattern::kOpaque;
  KernelRole role;
  /// Used outside the block, so it never merges into a consumer.
  bool is_output = false;
  /// A map of constants that folding has left, such as one that decodes weights.
  bool is_constant = false;
  std::vector<Edge> edges;
};

/// For each node, the last node of its group, which is the only one whose value is used outside the group.
///
/// First, a map that widens or is constant joins its only consumer, so that what is stored stays narrow.
/// A node merges with its immediate post-dominator and all between: a contraction into elementwise consumers,
/// elementwise nodes into anything up to a reduction, and then injective nodes into each other. Last, where nodes have
/// roles, a group merges into its only consumer if the two `can_share_tiles`.
std::vector<size_t> partition_for_fusion(const std::vector<FusionNode>& nodes);

}  // namespace relaxc
