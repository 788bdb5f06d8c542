// Tree ensembles: the two ways in which ONNX lists them, and what a classifier makes of their scores.

#include <cmath>
#include <numeric>

#include "frontend/forest_kernel.h"
#include "onnx/ml_scores.h"
#include "support/containers.h"

namespace relaxc::onnx {
namespace {

constexpr int64_t kMostTargets = 1 << 24;

Reals elements_of(const Tensor& tensor) {
  Reals values(tensor.size());
  for (int64_t i = 0; i < tensor.size(); ++i) values[i] = tensor.get(i).as_double();
  return values;
}

Reals tensor_elements(NodeContext& c, std::string_view name) {
  const std::optional<Tensor> tensor = c.find_numbers(name);
  return tensor ? elements_of(*tensor) : Reals();
}

/// The list `name`, which from opset 3 may be a tensor of another name.
Reals reals_in(NodeContext& c, const std::string& name) {
  Reals listed = c.get<Reals>(name, {});
  Reals held = c.opset() >= 3 ? tensor_elements(c, name + "_as_tensor") : Reals();
  if (!listed.empty() && !held.empty())
    throw Error(codes::kInvalidModel, {}, "only one of `{}` and `{}_as_tensor` may be given", name, name);
  return held.empty() ? std::move(listed) : std::move(held);
}

/// Reads attributes that have an entry for each of the same things as the `first`.
class Lists {
 public:
  Lists(NodeContext& c, const std::string& first)
      : c_(c), first_(c.get<Ints>(first, {})), reason_(strf("that of `{}`", first)) {}

  const Ints& first() const { return first_; }
  template <class List>
  List checked(std::string_view name, List list) const {
    require_length(name, list.size(), first_.size(), reason_);
    return list;
  }
  Ints integers(const std::string& name) const { return checked(name, c_.get<Ints>(name, {})); }
  /// Zeros, if it is left out.
  Ints flags(const std::string& name) const {
    Ints given = c_.get<Ints>(name, {});
    return given.empty() ? Ints(first_.size()) : checked(name, std::move(given));
  }

 private:
  NodeContext& c_;
  Ints first_;
  std::string reason_;
};

int64_t index_below(int64_t value, size_t limit, std::string_view name) {
  if (value >= 0 && std::cmp_less(value, limit)) return value;
  throw Error(codes::kInvalidModel, {}, "`{}` has the value {}, but must be at least 0 and below {}", name, value,
              limit);
}

int64_t feature_id(int64_t value) { return index_below(value, size_t{1} << 48, "nodes_featureids"); }

size_t target_count(NodeContext& c) {
  const int64_t count = c.positive("n_targets");
  if (count > kMostTargets)
    throw Error(codes::kLimit, {}, "`n_targets` is {}, but may be {} at most", count, kMostTargets);
  return count;
}

Forest::Test test_named(const std::string& mode) {
  static const std::vector<std::string> names = {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                                 "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
  if (mode == "LEAF") return Forest::Test::kLeaf;
  if (const int index = index_of(names, mode); index >= 0) return static_cast<Forest::Test>(index);
  throw Error(codes::kInvalidModel, {}, "`nodes_modes` has '{}', which is not one of: LEAF, {}", mode, join(names));
}

/// Finds nodes by their tree and their number in it.
class NodeIds {
 public:
  NodeIds(Ints trees, Ints numbers) : trees_(std::move(trees)), numbers_(std::move(numbers)), sorted_(trees_.size()) {
    const auto id = [this](int64_t node) { return id_of(node); };
    std::iota(sorted_.begin(), sorted_.end(), 0);
    if (!std::ranges::is_sorted(sorted_, {}, id)) std::ranges::sort(sorted_, {}, id);
    if (const auto twice = std::ranges::adjacent_find(sorted_, {}, id); twice != sorted_.end())
      throw Error(codes::kInvalidModel, {}, "{} is listed twice", name_of(*twice));
    for (size_t i = 0; i < sorted_.size(); ++i) {
      std::span<const int64_t>& tree = by_tree_.try_emplace(trees_[sorted_[i]], &sorted_[i], 0).first->second;
      tree = {tree.data(), tree.size() + 1};
    }
  }

  std::string name_of(int64_t node) const { return strf("node {} of tree {}", numbers_[node], trees_[node]); }

  /// `source` is the attribute that refers to it.
  int64_t find(int64_t tree, int64_t number, std::string_view source) const {
    if (const std::span<const int64_t>* nodes = find_in(by_tree_, tree)) {
      const auto found = std::ranges::lower_bound(*nodes, number, {}, [&](int64_t node) { return numbers_[node]; });
      if (found != nodes->end() && numbers_[*found] == number) return *found;
    }
    throw Error(codes::kInvalidModel, {}, "`{}` refers to node {} of tree {}, which does not exist", source, number,
                tree);
  }

  /// The root of a tree is the first of its nodes that is listed.
  Ints roots() const {
    return mapped(by_tree_, [](const auto& entry) { return std::ranges::min(entry.second); });
  }

 private:
  std::pair<int64_t, int64_t> id_of(int64_t node) const { return {trees_[node], numbers_[node]}; }

  Ints trees_;
  Ints numbers_;
  Ints sorted_;
  std::map<int64_t, std::span<const int64_t>> by_tree_;
};

/// From the attributes that start with `prefix`. Old converters give branches weights too, which count for nothing.
void read_weights(NodeContext& c, const std::string& prefix, const NodeIds& ids, Forest& forest) {
  const std::string target_ids = prefix + "_ids";
  const std::string node_ids = prefix + "_nodeids";
  const Lists lists(c, target_ids);
  const Ints trees = lists.integers(prefix + "_treeids");
  Ints leaves = lists.integers(node_ids);
  const Reals values = lists.checked(prefix + "_weights", reals_in(c, prefix + "_weights"));
  const auto is_leaf = [&](int64_t node) { return forest.nodes[node].test == Forest::Test::kLeaf; };
  for (size_t i = 0; i < leaves.size(); ++i) {
    leaves[i] = ids.find(trees[i], leaves[i], node_ids);
    if (is_leaf(leaves[i])) ++forest.nodes[leaves[i]].count;
  }
  int64_t total = 0;
  for (Forest::Node& node : forest.nodes) node.first = std::exchange(total, total + std::exchange(node.count, 0));
  forest.weights.resize(total);
  for (size_t i = 0; i < leaves.size(); ++i) {
    const int64_t target = index_below(lists.first()[i], forest.base.size(), target_ids);
    Forest::Node& node = forest.nodes[leaves[i]];
    if (is_leaf(leaves[i])) forest.weights[node.first + node.count++] = {target, values[i]};
  }
}

/// The forest of a TreeEnsembleClassifier or a TreeEnsembleRegressor, with a base of 0.
Forest listed_forest(NodeContext& c, const std::string& prefix, size_t targets) {
  c.ignore("nodes_hitrates");
  c.ignore("nodes_hitrates_as_tensor");
  const Lists lists(c, "nodes_treeids");
  const auto ids = std::make_shared<const NodeIds>(lists.first(), lists.integers("nodes_nodeids"));
  const auto modes = lists.checked("nodes_modes", c.get<std::vector<std::string>>("nodes_modes", {}));
  const Ints features = lists.integers("nodes_featureids");
  const Reals thresholds = lists.checked("nodes_values", reals_in(c, "nodes_values"));
  const Ints if_true = lists.integers("nodes_truenodeids");
  const Ints if_false = lists.integers("nodes_falsenodeids");
  const Ints nan_passes = lists.flags("nodes_missing_value_tracks_true");
  Forest forest{
      .roots = ids->roots(), .base = Reals(targets), .name_of = [ids](int64_t node) { return ids->name_of(node); }};
  forest.nodes.resize(modes.size());
  for (size_t i = 0; i < modes.size(); ++i) {
    const Forest::Test test = test_named(modes[i]);
    if (test == Forest::Test::kLeaf) continue;
    forest.nodes[i] = {test,
                       nan_passes[i] != 0,
                       feature_id(features[i]),
                       thresholds[i],
                       ids->find(lists.first()[i], if_true[i], "nodes_truenodeids"),
                       ids->find(lists.first()[i], if_false[i], "nodes_falsenodeids")};
  }
  read_weights(c, prefix, *ids, forest);
  return forest;
}

void set_base(Forest& forest, const Reals& base, std::string_view reason) {
  if (base.empty()) return;
  require_length("base_values", base.size(), forest.base.size(), reason);
  forest.base = base;
}

Term scores_of(NodeContext& c, const Forest& forest) {
  return forest_scores(forest, as_samples(as_features(c.term(0))));
}

Exprs tree_regressor(NodeContext& c) {
  Forest forest = listed_forest(c, "target", target_count(c));
  set_base(forest, reals_in(c, "base_values"), "one for each target");
  const std::string aggregate = c.choice("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"});
  forest.aggregate = static_cast<Forest::Aggregate>(index_of(std::array{"AVERAGE", "SUM", "MIN", "MAX"}, aggregate));
  return {transformed(scores_of(c, forest), post_transform_of(c)).astype(kFloat32)};
}

/// Of two classes, only `scored` has weights. Whichever it is, they speak for the second: as its probability if none is
/// negative, and otherwise as a margin.
Exprs binary_tree_classifier(NodeContext& c, const Classes& classes, Forest& forest, int64_t scored,
                             const Reals& base) {
  if (base.size() > 1) require_length("base_values", base.size(), 2, "one for each class");
  forest.base = {base.empty() ? 0 : base[std::min<size_t>(scored, base.size() - 1)]};
  for (Forest::Weight& weight : forest.weights) weight.target = 0;
  const bool is_probability = std::ranges::all_of(forest.weights, [](const Forest::Weight& w) { return w.value >= 0; });
  const Term score = scores_of(c, forest);
  const Term label = classes.second_above(score, is_probability ? 0.5 : 0);
  if (scored == 0 && base.size() < 2)
    return {label, for_both_classes(score, is_probability, post_transform_of(c)).astype(kFloat32)};
  const Term both = score.pad({0, scored}, {0, 1 - scored}, score.like(0));
  return {label, transformed(both, post_transform_of(c)).astype(kFloat32)};
}

Exprs tree_classifier(NodeContext& c) {
  const Classes classes(c, "classlabels_int64s");
  Forest forest = listed_forest(c, "class", classes.count());
  Reals base = reals_in(c, "base_values");
  if (classes.count() == 2) {
    const int64_t scored = forest.weights.empty() ? 0 : forest.weights[0].target;
    if (std::ranges::all_of(forest.weights, [&](const Forest::Weight& w) { return w.target == scored; }))
      return binary_tree_classifier(c, classes, forest, scored, base);
  }
  if (base.size() < classes.count()) base.resize(classes.count());
  set_base(forest, base, "one for each class");
  const Term scores = scores_of(c, forest);
  return {classes.best(scores), transformed(scores, post_transform_of(c)).astype(kFloat32)};
}

/// Gives each node that tests membership the next of the sets, which NaN ends.
void read_members(NodeContext& c, Forest& forest) {
  forest.members = tensor_elements(c, "membership_values");
  auto next = forest.members.begin();
  for (size_t i = 0; i < forest.nodes.size(); ++i) {
    Forest::Node& node = forest.nodes[i];
    if (node.test != Forest::Test::kMember) continue;
    if (next == forest.members.end())
      throw Error(codes::kInvalidModel, {}, "`membership_values` has no set for node {}", i);
    const auto end = std::find_if(next, forest.members.end(), [](double value) { return std::isnan(value); });
    node.first = next - forest.members.begin();
    node.count = end - next;
    next = end == forest.members.end() ? end : end + 1;
  }
}

/// The leaves come after the branches.
Forest indexed_forest(NodeContext& c) {
  c.ignore("nodes_hitrates");
  const Lists branches(c, "nodes_featureids");
  const Lists leaves(c, "leaf_targetids");
  const size_t count = branches.first().size();
  const auto children = [&](const std::string& side) {
    const std::string name = "nodes_" + side + "nodeids";
    const Ints are_leaves = branches.integers("nodes_" + side + "leafs");
    Ints ids = branches.integers(name);
    for (size_t i = 0; i < count; ++i) {
      ids[i] = are_leaves[i] != 0 ? std::ssize(ids) + index_below(ids[i], leaves.first().size(), name)
                                  : index_below(ids[i], count, name);
    }
    return ids;
  };
  const Ints if_true = children("true");
  const Ints if_false = children("false");
  const Reals modes = branches.checked("nodes_modes", tensor_elements(c, "nodes_modes"));
  const Reals thresholds = branches.checked("nodes_splits", tensor_elements(c, "nodes_splits"));
  const Ints nan_passes = branches.flags("nodes_missing_value_tracks_true");
  const Reals weights = leaves.checked("leaf_weights", tensor_elements(c, "leaf_weights"));

  Forest forest{.base = Reals(target_count(c)), .name_of = [](int64_t node) { return strf("node {}", node); }};
  for (const int64_t root : c.get<Ints>("tree_roots")) forest.roots.push_back(index_below(root, count, "tree_roots"));
  for (size_t i = 0; i < count; ++i) {
    const int64_t mode =
        index_below(Scalar::of(kInt64, modes[i]).integer, static_cast<size_t>(Forest::Test::kLeaf), "nodes_modes");
    forest.nodes.push_back({static_cast<Forest::Test>(mode), nan_passes[i] != 0, feature_id(branches.first()[i]),
                            thresholds[i], if_true[i], if_false[i]});
  }
  for (int64_t i = 0; i < std::ssize(weights); ++i) {
    forest.nodes.push_back({.first = i, .count = 1});
    forest.weights.push_back({index_below(leaves.first()[i], forest.base.size(), "leaf_targetids"), weights[i]});
  }
  read_members(c, forest);
  return forest;
}

/// The attribute `name`, as one of an enumeration that ends with `last`.
template <class Enum>
Enum numbered(NodeContext& c, std::string_view name, Enum fallback, Enum last) {
  return static_cast<Enum>(
      index_below(c.get(name, static_cast<int64_t>(fallback)), static_cast<size_t>(last) + 1, name));
}

Exprs tree_ensemble(NodeContext& c) {
  Forest forest = indexed_forest(c);
  forest.aggregate = numbered(c, "aggregate_function", Forest::Aggregate::kSum, Forest::Aggregate::kMax);
  const PostTransform transform = numbered(c, "post_transform", PostTransform::kNone, PostTransform::kProbit);
  return {transformed(scores_of(c, forest), transform).astype(c.term(0).dtype())};
}

}  // namespace

std::span<const Translator> ml_tree_translators() {
  static const Translator translators[] = {
      {"TreeEnsemble", 5, tree_ensemble, kMl},
      {"TreeEnsembleClassifier", 1, tree_classifier, kMl},
      {"TreeEnsembleRegressor", 1, tree_regressor, kMl},
  };
  return translators;
}

}  // namespace relaxc::onnx
