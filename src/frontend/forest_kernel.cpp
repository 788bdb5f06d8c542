// A step down a tree waits for two loads, and its direction cannot be predicted. So steps have no branch (see
// forest_table.h), and several walks take them together:
//
//   parallel for block of rows:              its keys and sums stay in cache, and each tree is fetched once for it
//     keys[row, column] = key of x
//     for tree, for 8 rows:                  walk them, and add their leaves to sums[row]
//     for each row left over, for 8 trees:   the same
//     scores[row] = sums[row] + base

#include "frontend/forest_kernel.h"

#include <bit>
#include <numeric>

#include "frontend/codes.h"
#include "frontend/forest_table.h"
#include "ops/common.h"
#include "ops/procedure.h"

namespace relaxc::frontend {
namespace {

/// A step takes about twelve cycles and occupies a core for under two. More positions would not fit in registers.
constexpr int kWalks = 8;
/// For the keys and sums of a block: a part of any L2 cache.
constexpr int64_t kBlockBytes = 128 << 10;
/// A batch is split into this many blocks, if each still has enough steps to be worth a thread.
constexpr int64_t kBlocks = 32;
constexpr int64_t kLeastStepsInBlock = 8192;

struct Walk {
  PrimExpr tree;
  /// The row is at `lane` in one of the groups of `kWalks` in its block.
  PrimExpr group;
  PrimExpr lane;

  PrimExpr row() const { return group * kWalks + lane; }
};

class ForestKernel {
 public:
  ForestKernel(const Forest& forest, const Term& x)
      : forest_(forest),
        table_(tabulate(forest, x.dtype(), kWalks)),
        steps_in_row_(std::reduce(table_.steps.begin(), table_.steps.end()) + std::ssize(forest.roots) + 1),
        x_(k_.read("x", x)),
        nodes_(k_.read_table("nodes", make_constant(table_.nodes))),
        roots_(k_.read("roots", constant_vector(kUInt32, table_.roots))),
        steps_(k_.read("steps", constant_vector(kUInt32, table_.steps))),
        features_(k_.read_table("features", constant_vector(kInt64, table_.features))),
        nan_keys_(k_.read_table("nan_keys", constant_vector(nodes_.dtype(), table_.nan_keys))),
        base_(k_.read("base", constant_vector(kFloat64, forest.base))) {
    using enum ForestTable::Payload;
    if (table_.payload != kWeight) weights_ = k_.read("weights", make_constant(table_.weights));
    if (table_.payload == kSparseRow) targets_ = k_.read("targets", make_constant(table_.targets));
  }

  Term run(GraphBuilder& graph) {
    require_features();
    const PrimExpr count = x_.shape()[0];
    const Buffer scores = k_.scratch("scores", x_.dtype(), {count, targets()});
    const PrimExpr height = p_.let("height", block_height(count));
    p_.repeat(
        ceildiv(count, height),
        [&](const PrimExpr& block) {
          first_row_ = p_.let("first", block * height);
          const PrimExpr rows = p_.let("rows", minimum(count - first_row_, height));
          start_block(rows);
          walk_block(rows);
          p_.repeat({rows, targets()}, [&](Indices i) { p_.set(scores, {first_row_ + i[0], i[1]}, score(i)); });
        },
        LoopKind::kParallel);
    k_.emit(p_.finish());
    return {graph, graph.run(k_, "walk_trees", {scores})[0]};
  }

 private:
  int64_t targets() const { return std::ssize(forest_.base); }
  int64_t columns() const { return std::ssize(table_.features); }
  bool is_sum() const { return forest_.aggregate <= Forest::Aggregate::kSum; }
  /// Otherwise most would go unread, and each step makes the one that it needs.
  bool stores_keys() const { return columns() <= std::min<int64_t>(steps_in_row_, UINT32_MAX / kWalks); }

  void require_features() {
    const int64_t last = std::ranges::max(table_.features);
    const PrimExpr given = x_.shape()[1];
    if (given.as_int().value_or(INT64_MAX) <= last)
      throw Error(codes::kShapeMismatch, {}, "the trees read feature {}, but the input has only {}", last, given);
    if (given.as_int()) return;
    k_.emit({evaluate(checked(given > last, given, codes::kShapeMismatch,
                              "the trees read feature {}, but the input has only {}", {last, given}))});
  }

  PrimExpr block_height(const PrimExpr& count) const {
    const int64_t row_bytes = (stores_keys() ? columns() * nodes_.dtype().size() : 0) + targets() * kFloat64.size();
    const int64_t most = std::max<int64_t>(kBlockBytes / (row_bytes * kWalks), 1);
    // Rounded, so that similar forests share a kernel.
    const auto steps = static_cast<int64_t>(std::bit_ceil<uint64_t>(steps_in_row_ * kWalks));
    const int64_t least = std::clamp<int64_t>(kLeastStepsInBlock / steps, 1, most);
    return clamped(ceildiv(count, kBlocks * kWalks), least, most) * kWalks;
  }

  PrimExpr field(const PrimExpr& position, int64_t offset) const { return cast(kInt64, nodes_[{position + offset}]); }

  PrimExpr make_key(const PrimExpr& row, const PrimExpr& column) {
    const DType key = nodes_.dtype();
    const auto bits_of = [&](double value) {
      return prim_const(Scalar::from_bits(key, Scalar::of(x_.dtype(), value).to_bits()));
    };
    const PrimExpr half = bits_of(-0.0);
    const PrimExpr bits = p_.let("bits", reinterpret(key, x_[{first_row_ + row, features_[{column}]}]));
    const PrimExpr magnitude = p_.let("magnitude", binary(PrimKind::kBitAnd, bits, half - 1));
    const PrimExpr is_number = magnitude <= bits_of(std::numeric_limits<double>::infinity());
    return select(is_number, select(bits < half, half + magnitude, half - magnitude), nan_keys_[{column}]);
  }

  PrimExpr key_at(const Walk& walk, const PrimExpr& column) {
    if (!stores_keys()) {
      const PrimExpr all_ones_at_leaf = 0 - cast(nodes_.dtype(), eq(column, ForestTable::kLeafColumn));
      return binary(PrimKind::kBitOr, make_key(walk.row(), column), all_ones_at_leaf);
    }
    // LLVM would hoist a sum of 64 bits, as a pointer for each lane, for which there are no registers.
    const PrimExpr start = walk.lane * columns();
    return load(keys_, {walk.group,
                        start.as_int() ? cast(kInt64, cast(kUInt32, column) + cast(kUInt32, start)) : start + column});
  }

  void start_block(const PrimExpr& rows) {
    sums_ = p_.array("sums", kFloat64, {rows, targets()});
    const double nothing = is_sum() ? 0 : std::numeric_limits<double>::quiet_NaN();
    p_.repeat(sums_->shape, [&](Indices i) { p_.set(sums_, i, prim_const(kFloat64, nothing)); });
    if (!stores_keys()) return;
    keys_ = p_.array("keys", nodes_.dtype(), {ceildiv(rows, kWalks), kWalks * columns()});
    p_.repeat(rows, [&](const PrimExpr& row) {
      const PrimExpr group = p_.let("group", floordiv(row, kWalks));
      const PrimExpr start = p_.let("start", floormod(row, kWalks) * columns());
      p_.set(keys_, {group, start}, nan_keys_[{ForestTable::kLeafColumn}]);
      p_.repeat(columns() - 1, [&](const PrimExpr& i) { p_.set(keys_, {group, start + i + 1}, make_key(row, i + 1)); });
    });
  }

  void walk_block(const PrimExpr& rows) {
    const PrimExpr groups = p_.let("groups", floordiv(rows, kWalks));
    p_.repeat(select(groups > 0, std::ssize(forest_.roots), 0), [&](const PrimExpr& tree) {
      p_.repeat(groups, [&](const PrimExpr& group) {
        walk(mapped(all_axes(kWalks), [&](int i) { return Walk{tree, group, i}; }));
      });
    });
    p_.repeat(std::ssize(table_.roots) / kWalks, [&](const PrimExpr& group) {
      p_.repeat(rows - groups * kWalks, [&](const PrimExpr& rest) {
        walk(mapped(all_axes(kWalks), [&](int i) { return Walk{group * kWalks + i, groups, rest}; }));
      });
    });
  }

  void walk(const std::vector<Walk>& walks) {
    const std::vector<Buffer> positions =
        mapped(walks, [&](const Walk& each) { return p_.variable("position", cast(kInt64, roots_[{each.tree}])); });
    const auto step = [&] {
      for (int i = 0; i < kWalks; ++i) {
        const PrimExpr at = p_.let("at", value_of(positions[i]));
        const PrimExpr key = key_at(walks[i], p_.let("column", field(at, ForestTable::kColumn)));
        p_.set(positions[i], field(at, ForestTable::kChildren) + cast(kInt64, key < nodes_[{at}]));
      }
    };
    PrimExpr steps = steps_[{walks[0].tree}];
    PrimExpr columns = field(value_of(positions[0]), ForestTable::kColumn);
    for (int i = 1; i < kWalks; ++i) {
      steps = maximum(steps, steps_[{walks[i].tree}]);
      columns = binary(PrimKind::kBitOr, columns, field(value_of(positions[i]), ForestTable::kColumn));
    }
    step();  // Apart, since walks down one tree share its loads.
    // The limit shows that the loop is short, so that it need not ask whether to stop.
    p_.repeat(minimum(cast(kInt64, steps) - 1, ForestTable::kMostSteps), [&](const PrimExpr&) { step(); });
    if (!table_.steps_suffice) p_.repeat_while(ne(columns, ForestTable::kLeafColumn), step);
    for (int i = 0; i < kWalks; ++i) add_leaf(walks[i].row(), p_.let("payload", nodes_[{value_of(positions[i])}]));
  }

  void add_leaf(const PrimExpr& row, const PrimExpr& payload) {
    if (table_.payload == ForestTable::Payload::kWeight) return add_weight(row, 0, reinterpret(x_.dtype(), payload));
    const PrimExpr leaf = cast(kInt64, payload);
    const bool is_dense = table_.payload == ForestTable::Payload::kDenseRow;
    p_.repeat(
        weights_.shape()[1],
        [&](const PrimExpr& i) {
          add_weight(row, is_dense ? i : cast(kInt64, targets_[{leaf, i}]), weights_[{leaf, i}]);
        },
        is_dense ? LoopKind::kVectorized : LoopKind::kSerial);
  }

  void add_weight(const PrimExpr& row, const PrimExpr& target, const PrimExpr& narrow) {
    const PrimExpr weight = cast(kFloat64, narrow);
    const PrimExpr total = load(sums_, {row, target});
    if (is_sum()) return p_.set(sums_, {row, target}, total + weight);
    const PrimExpr is_better = forest_.aggregate == Forest::Aggregate::kMin ? weight < total : weight > total;
    p_.set(sums_, {row, target}, select(logical_or(is_better, unary(PrimKind::kIsNan, total)), weight, total));
  }

  PrimExpr score(Indices at) const {
    PrimExpr total = load(sums_, at);
    if (!is_sum()) total = select(unary(PrimKind::kIsNan, total), 0, total);
    if (forest_.aggregate == Forest::Aggregate::kAverage) total = total / std::max<size_t>(forest_.roots.size(), 1);
    return total + base_[{at[1]}];
  }

  const Forest& forest_;
  ForestTable table_;
  int64_t steps_in_row_;
  KernelBuilder k_;
  Procedure p_;
  Array x_;
  Array nodes_;
  Array roots_;
  Array steps_;
  Array features_;
  Array nan_keys_;
  Array base_;
  Array weights_;
  Array targets_;
  // Of a block.
  PrimExpr first_row_;
  Buffer keys_;
  Buffer sums_;
};

}  // namespace

Term forest_scores(const Forest& forest, const Term& x) { return ForestKernel(forest, x).run(x.graph()); }

}  // namespace relaxc::frontend
