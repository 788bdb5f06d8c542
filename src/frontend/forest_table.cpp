#include "frontend/forest_table.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <map>
#include <span>

#include "frontend/codes.h"
#include "support/cancellation.h"
#include "support/codes.h"
#include "support/containers.h"

namespace relaxc::frontend {
namespace {

/// Adding a weight to a target of its own costs about as much as adding this many in a vector.
constexpr int64_t kDenseWeightsPerSparse = 4;
/// Of the nodes or the weights, so that 32 bits hold any position.
constexpr int64_t kLargestTable = int64_t{1} << 31;

void require_room(int64_t entries) {
  if (entries > kLargestTable)
    throw Error(codes::kLimit, {}, "the trees need a table of more than {} numbers", kLargestTable);
}

/// The keys of one dtype.
struct Keys {
  DType dtype() const { return DType::unsigned_integer(real.bits); }
  uint64_t greatest() const { return UINT64_MAX >> (64 - real.bits); }

  /// The least key of a number that is not below `value`, or is above it if the bound `is_strict`.
  uint64_t bound(double value, bool is_strict) const {
    const Scalar nearest = Scalar::of(real, value);
    const uint64_t half = greatest() / 2 + 1;
    const uint64_t magnitude = nearest.to_bits() & (half - 1);
    const bool falls_short = is_strict ? nearest.real <= value : nearest.real < value;
    return (nearest.real < 0 ? half - magnitude : half + magnitude) + (falls_short ? 1 : 0);
  }

  DType real;
};

/// A node that has the one test, or a leaf.
struct Split {
  bool is_leaf() const { return column == ForestTable::kLeafColumn; }

  /// Or the payload.
  uint64_t bound = 0;
  int64_t column = ForestTable::kLeafColumn;
  /// For a key that is not below the bound, and for one that is.
  std::array<int64_t, 2> children = {};
};

/// Of the paths from a node to its leaves.
struct Depths {
  /// 0 until it is known.
  uint64_t leaves = 0;
  int64_t most = 0;
};

class Tabulator {
 public:
  /// The first splits stand for the forest's nodes, and the one after them is a leaf with no weights.
  Tabulator(const Forest& forest, DType real) : forest_(forest), keys_{real}, splits_(forest.nodes.size() + 1) {
    table_.features = {0};
    table_.nan_keys = {static_cast<int64_t>(keys_.greatest())};
  }

  ForestTable run(int64_t together) {
    for (size_t i = 0; i < forest_.nodes.size(); ++i) {
      if (forest_.nodes[i].test == Forest::Test::kLeaf) continue;
      const Split split = split_for(forest_.nodes[i]);
      splits_[i] = split;
    }
    give_payloads();
    std::vector<int64_t> roots = forest_.roots;
    while (roots.empty() || std::ssize(roots) % together != 0) roots.push_back(std::ssize(forest_.nodes));
    depths_.resize(splits_.size());
    is_entered_.resize(splits_.size());
    for (const int64_t root : roots) {
      stop_if_asked();
      const Depths depths = measure(root);
      // No tree is shallower on average than a balanced one, and most rows may leave a lopsided one early.
      table_.steps.push_back(std::min<int64_t>(std::bit_width(depths.leaves - 1), depths.most));
      table_.steps_suffice &= table_.steps.back() == depths.most;
    }
    place(roots);
    return std::move(table_);
  }

 private:
  int64_t column_of(int64_t feature, bool nan_is_least) {
    const auto [entry, is_new] = columns_.try_emplace({feature, nan_is_least}, table_.features.size());
    if (is_new) {
      table_.features.push_back(feature);
      table_.nan_keys.push_back(nan_is_least ? 0 : static_cast<int64_t>(keys_.greatest()));
    }
    return entry->second;
  }

  Split split_for(const Forest::Node& node) {
    using enum Forest::Test;
    const std::array passes_below = {node.if_false, node.if_true};
    const std::array fails_below = {node.if_true, node.if_false};
    const bool is_never = std::isnan(node.threshold);
    switch (node.test) {
      case kAtMost:
      case kLess:
        return {is_never ? 1 : keys_.bound(node.threshold, node.test == kAtMost),
                column_of(node.feature, node.nan_passes), passes_below};
      case kAtLeast:
      case kGreater:
        return {is_never ? keys_.greatest() : keys_.bound(node.threshold, node.test == kGreater),
                column_of(node.feature, !node.nan_passes), fails_below};
      case kEqual: return membership(node.feature, {&node.threshold, 1}, node.nan_passes, passes_below);
      case kNotEqual: return membership(node.feature, {&node.threshold, 1}, false, fails_below);
      case kMember:
        return membership(node.feature, std::span(forest_.members).subspan(node.first, node.count), node.nan_passes,
                          passes_below);
      case kLeaf: break;
    }
    RELAXC_UNREACHABLE();
  }

  /// `exits` are for what is not a member, and for what is.
  Split membership(int64_t feature, std::span<const double> members, bool has_nan, std::array<int64_t, 2> exits) {
    std::vector<uint64_t> keys(has_nan ? 1 : 0, 0);
    for (const double member : members) {
      if (Scalar::of(keys_.real, member).real == member) keys.push_back(keys_.bound(member, false));
    }
    std::ranges::sort(keys);
    std::vector<uint64_t> edges;
    for (const uint64_t key : keys) {
      if (edges.empty() || edges.back() <= key) append(edges, std::array{key, key + 1});
    }
    if (edges.empty()) edges = {0, 0};
    return search(column_of(feature, true), edges, exits);
  }

  /// Leads to the first of `exits` if an even number of `edges` are at most the key, and otherwise to the second.
  Split search(int64_t column, std::span<const uint64_t> edges, std::array<int64_t, 2> exits) {
    const auto among = [&](std::span<const uint64_t> rest, size_t passed) {
      if (rest.empty()) return exits[passed % 2];
      splits_.push_back(search(column, rest, {exits[passed % 2], exits[1 - passed % 2]}));
      return std::ssize(splits_) - 1;
    };
    const size_t middle = edges.size() / 2;
    return {edges[middle], column, {among(edges.subspan(middle + 1), middle + 1), among(edges.first(middle), 0)}};
  }

  bool is_sum() const { return forest_.aggregate <= Forest::Aggregate::kSum; }
  double no_weight() const { return is_sum() ? 0 : std::numeric_limits<double>::quiet_NaN(); }

  /// Targets in rising order, each with the bits of its weight.
  using Row = std::vector<std::pair<int64_t, uint64_t>>;

  Row row_of(const Forest::Node& leaf) const {
    std::map<int64_t, double> totals;
    for (const auto& [target, value] : std::span(forest_.weights).subspan(leaf.first, leaf.count)) {
      if (is_sum() && value == 0) continue;
      double& total = totals.try_emplace(target, no_weight()).first->second;
      const bool is_min = forest_.aggregate == Forest::Aggregate::kMin;
      total = is_sum() ? total + value : (is_min ? std::fmin(total, value) : std::fmax(total, value));
    }
    return mapped(totals, [&](const auto& entry) { return std::pair(entry.first, bits_of(entry.second)); });
  }

  uint64_t bits_of(double weight) const { return Scalar::of(keys_.real, weight).to_bits(); }

  void give_payloads() {
    std::map<Row, uint64_t> rows;
    for (size_t i = 0; i <= forest_.nodes.size(); ++i) {
      if (!splits_[i].is_leaf()) continue;
      const Row row = i < forest_.nodes.size() ? row_of(forest_.nodes[i]) : Row();
      if (forest_.base.size() == 1) {
        splits_[i].bound = row.empty() ? bits_of(no_weight()) : row[0].second;
      } else {
        splits_[i].bound = rows.try_emplace(row, rows.size()).first->second;
      }
    }
    if (!rows.empty()) store_rows(rows);
  }

  void store_rows(const std::map<Row, uint64_t>& rows) {
    int64_t longest = 1;
    for (const auto& [row, number] : rows) longest = std::max(longest, std::ssize(row));
    const bool is_sparse = longest * kDenseWeightsPerSparse < std::ssize(forest_.base);
    const int64_t width = is_sparse ? longest : std::ssize(forest_.base);
    require_room(std::ssize(rows) * width);
    table_.payload = is_sparse ? ForestTable::Payload::kSparseRow : ForestTable::Payload::kDenseRow;
    table_.weights = filled(keys_.real, {std::ssize(rows), width}, no_weight());
    if (is_sparse) table_.targets = filled(kUInt32, table_.weights.shape, 0);
    for (const auto& [row, number] : rows) {
      for (int64_t i = 0; i < std::ssize(row); ++i) {
        const auto [target, bits] = row[i];
        const int64_t at = static_cast<int64_t>(number) * width + (is_sparse ? i : target);
        table_.weights.set(at, Scalar::from_bits(keys_.real, bits));
        if (is_sparse) table_.targets.set(at, {kInt64, target});
      }
    }
  }

  static Tensor filled(DType dtype, const Extents& shape, double value) {
    Tensor tensor = Tensor::allocate(dtype, shape);
    const Scalar element = Scalar::of(dtype, value);
    for (int64_t i = 0; i < tensor.size(); ++i) tensor.set(i, element);
    return tensor;
  }

  Depths measure(int64_t root) {
    const auto is_pending = [&](int64_t node) { return depths_[node].leaves == 0; };
    for (std::vector<int64_t> path = {root}; !path.empty();) {
      const Split& split = splits_[path.back()];
      is_entered_[path.back()] = true;
      const auto* const next = std::ranges::find_if(split.children, is_pending);
      if (split.is_leaf() || next == split.children.end()) {
        depths_[path.back()] = split.is_leaf() ? Depths{.leaves = 1} : above(split);
        path.pop_back();
      } else if (is_entered_[*next]) {
        throw Error(codes::kInvalidModel, {}, "the trees have a cycle: {} leads back to itself",
                    forest_.name_of(*next));
      } else {
        path.push_back(*next);
      }
    }
    return depths_[root];
  }

  Depths above(const Split& split) const {
    const Depths& a = depths_[split.children[0]];
    const Depths& b = depths_[split.children[1]];
    // Where nodes are shared, paths can be too many to count.
    return {std::min(a.leaves + b.leaves, uint64_t{1} << ForestTable::kMostSteps), 1 + std::max(a.most, b.most)};
  }

  /// A node that is shared is written once for each parent, and its children once.
  void place(const std::vector<int64_t>& roots) {
    std::vector<uint64_t> words;
    const auto new_pair = [&] {
      words.resize(words.size() + ForestTable::kChildren + 2);
      return std::ssize(words) - ForestTable::kChildren - 2;
    };
    std::vector<int64_t> children_at(splits_.size(), -1);
    for (const int64_t root : roots) {
      table_.roots.push_back(new_pair());
      for (std::vector<std::array<int64_t, 2>> pending = {{root, table_.roots.back()}}; !pending.empty();) {
        const auto [node, position] = pending.back();
        pending.pop_back();
        const Split& split = splits_[node];
        if (!split.is_leaf() && children_at[node] < 0) {
          children_at[node] = new_pair();
          for (const int side : {0, 1}) pending.push_back({split.children[side], children_at[node] + side});
        }
        words[position] = split.bound;
        words[position + ForestTable::kColumn] = split.column;
        words[position + ForestTable::kChildren] = split.is_leaf() ? position : children_at[node];
      }
    }
    require_room(std::ssize(words));
    table_.nodes = Tensor::allocate(keys_.dtype(), {std::ssize(words)});
    for (int64_t i = 0; i < std::ssize(words); ++i) table_.nodes.set(i, Scalar::from_bits(keys_.dtype(), words[i]));
  }

  const Forest& forest_;
  Keys keys_;
  std::vector<Split> splits_;
  std::map<std::pair<int64_t, bool>, int64_t> columns_;
  std::vector<Depths> depths_;
  std::vector<bool> is_entered_;
  ForestTable table_;
};

}  // namespace

ForestTable tabulate(const Forest& forest, DType real, int64_t together) {
  return Tabulator(forest, real).run(together);
}

}  // namespace relaxc::frontend
