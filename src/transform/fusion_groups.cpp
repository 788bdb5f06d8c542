#include "transform/fusion_groups.h"

#include <algorithm>
#include <optional>

#include "support/containers.h"

namespace relaxc {
namespace {

using enum OpPattern;

constexpr size_t kMaxGroupSize = 256;

class Partitioner {
 public:
  explicit Partitioner(const std::vector<FusionNode>& nodes) : nodes_(nodes), dominators_(nodes.size()) {
    for (size_t i = 0; i < nodes.size(); ++i) groups_.push_back({i, nodes[i].pattern});
    for (size_t i = nodes.size(); i-- > 0;) dominators_[i] = post_dominator(i);
  }

  std::vector<size_t> run() {
    for (size_t node = nodes_.size(); node-- > 0;) {
      if (nodes_[node].role.widens || nodes_[node].is_constant) join_consumer(node);
    }
    for (const bool is_first_round : {true, false}) {
      for (size_t node = 0; node < nodes_.size(); ++node) try_to_merge(node, is_first_round);
    }
    // Maps go from the back, so that a chain of them follows its consumer.
    for (size_t node = nodes_.size(); node-- > 0;) {
      if (nodes_[node].pattern <= kInjective) share_tiles(node);
    }
    for (size_t node = 0; node < nodes_.size(); ++node) {
      if (nodes_[node].pattern > kInjective) share_tiles(node);
    }
    std::vector<size_t> result;
    for (size_t node = 0; node < nodes_.size(); ++node) result.push_back(root(node));
    return result;
  }

 private:
  struct Dominator {
    size_t node;
    /// The highest of the edges on the way to it.
    OpPattern way;
  };

  struct Group {
    size_t parent;
    OpPattern pattern;
    size_t size = 1;
  };

  /// Missing also if it is too far away to merge with, which keeps the search linear.
  std::optional<Dominator> post_dominator(size_t node) const {
    const std::vector<FusionNode::Edge>& edges = nodes_[node].edges;
    if (nodes_[node].is_output || edges.empty()) return std::nullopt;
    Dominator common{edges[0].consumer, kElemWise};
    size_t steps = 0;
    for (const FusionNode::Edge& edge : edges) {
      common.way = std::max(common.way, edge.pattern);
      for (size_t other = edge.consumer; other != common.node;) {
        size_t& earlier = other < common.node ? other : common.node;
        const std::optional<Dominator>& next = dominators_[earlier];
        if (!next || ++steps > kMaxGroupSize * edges.size()) return std::nullopt;
        common.way = std::max(common.way, next->way);
        earlier = next->node;
      }
    }
    return common;
  }

  size_t root(size_t node) {
    while (groups_[node].parent != node) node = groups_[node].parent = groups_[groups_[node].parent].parent;
    return node;
  }

  OpPattern pattern_of(size_t node) { return groups_[root(node)].pattern; }

  /// `start`, and the nodes on the paths from it to `end`. Stops early once there are too many to merge.
  std::vector<size_t> between(size_t start, size_t end) const {
    std::vector<size_t> found = {start};
    for (size_t i = 0; i < found.size() && found.size() <= kMaxGroupSize; ++i) {
      for (const FusionNode::Edge& edge : nodes_[found[i]].edges) {
        if (edge.consumer != end && !contains(found, edge.consumer)) found.push_back(edge.consumer);
      }
    }
    return found;
  }

  void try_to_merge(size_t node, bool is_first_round) {
    const std::optional<Dominator>& dominator = dominators_[node];
    if (!dominator || root(node) == root(dominator->node)) return;
    const auto [end, way] = *dominator;
    const OpPattern own = pattern_of(node);
    if (own == kOutEWiseFusable && is_first_round && way == kElemWise) {
      merge_if(node, end, kBroadcast, kBroadcast);
    } else if (own <= kBroadcast && way <= kCommReduce) {
      merge_if(node, end, kInjective, kOutEWiseFusable);
    } else if (own == kInjective && !is_first_round) {
      merge_if(node, end, kInjective, kInjective);
    }
  }

  void merge_if(size_t start, size_t end, OpPattern highest_on_the_way, OpPattern highest_at_the_end) {
    if (pattern_of(end) > highest_at_the_end) return;
    std::vector<size_t> merging;
    size_t size = groups_[root(end)].size;
    for (const size_t node : between(start, end)) {
      if (node != start && pattern_of(node) > highest_on_the_way) return;
      if (root(node) == root(end) || contains(merging, root(node))) continue;
      size += groups_[merging.emplace_back(root(node))].size;
    }
    if (size > kMaxGroupSize) return;
    const size_t target = root(end);
    groups_[target].size = size;
    for (const size_t group : merging) {
      groups_[group].parent = target;
      if (groups_[group].pattern == kOutEWiseFusable) groups_[target].pattern = kOutEWiseFusable;
    }
  }

  /// The first use of the group of `node`, if all are by one other group.
  const FusionNode::Edge* sole_exit(size_t node) {
    const FusionNode& last = nodes_[root(node)];
    const auto agrees = [&](const FusionNode::Edge& edge) {
      return root(edge.consumer) == root(last.edges[0].consumer);
    };
    return !last.is_output && !last.edges.empty() && std::ranges::all_of(last.edges, agrees) ? last.edges.data()
                                                                                             : nullptr;
  }

  void join_consumer(size_t node) {
    const FusionNode::Edge* exit = sole_exit(node);
    if (!exit || pattern_of(exit->consumer) == kOpaque || groups_[root(exit->consumer)].size == kMaxGroupSize) return;
    groups_[node].parent = root(exit->consumer);
    ++groups_[root(node)].size;
  }

  void share_tiles(size_t node) {
    const FusionNode& producer = nodes_[node];
    const FusionNode::Edge* exit = sole_exit(node);
    if (!exit || pattern_of(exit->consumer) == kOpaque) return;
    Group& own = groups_[root(node)];
    Group& theirs = groups_[root(exit->consumer)];
    // A map speaks only for a group that does no more than it does.
    const bool computes = producer.role.kind == KernelRole::Kind::kExpansion || producer.role.keeps_rows;
    if (producer.pattern <= kInjective && (computes ? own.pattern > kInjective : own.size > 1)) return;
    if (own.size + theirs.size > kMaxGroupSize) return;
    // A map that keeps rows, and has joined a later kernel, speaks for that one. So the scores of a softmax can be a
    // sum of two products, or be padded.
    const FusionNode::Edge* use = exit;
    while (!can_share_tiles(producer.role, nodes_[use->consumer].role, use->operand)) {
      const FusionNode& consumer = nodes_[use->consumer];
      if (producer.pattern <= kInjective || !consumer.role.keeps_rows || root(use->consumer) == use->consumer) return;
      use = consumer.edges.data();
    }
    theirs.size += own.size;
    own.parent = root(exit->consumer);
  }

  const std::vector<FusionNode>& nodes_;
  std::vector<std::optional<Dominator>> dominators_;
  std::vector<Group> groups_;
};

}  // namespace

std::vector<size_t> partition_for_fusion(const std::vector<FusionNode>& nodes) { return Partitioner(nodes).run(); }

}  // namespace relaxc
