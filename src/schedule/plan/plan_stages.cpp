#include "schedule/plan/plan_stages.h"

#include <numeric>
#include <span>

#include "arith/build.h"
#include "schedule/plan/band.h"
#include "schedule/plan/leaves.h"
#include "schedule/plan/limits.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// What a tile of a group without contractions may hold: well within the L1 cache.
constexpr int64_t kRowTileElements = 4096;
constexpr int64_t kMaxRowTile = 1024;
/// With contractions, a tile is a multiple of the rows of any tile of registers.
constexpr int64_t kContractionTile = 24;

/// Each task takes a tile of the shared axes through all the stages.
class GroupPlanner {
 public:
  GroupPlanner(PlanBuilder& builder, const Stages& found, RowGroup group)
      : builder_(builder), buffers_(builder.buffers), found_(found), group_(std::move(group)) {
    for (Axes& axes : group_.shared) {
      for (Axis& axis : axes) axis.extent = builder.analyzer.simplify(maximum(buffers_.names(axis.extent), 0));
    }
  }

  Steps plan() {
    const Axes& shared = group_.shared.back();
    const std::optional<size_t> rows = shared_rows();
    if (!rows) {
      // If the shared axis is the one that vectors run along, a tile is some whole vectors.
      Ints units(shared.size(), 1);
      if (shared.back().var == group_.stages.back().axes.back().var)
        units.back() = int64_t{2} * builder_.target.lanes(kFloat32);
      Steps steps;
      const std::vector<Cut> cuts = builder_.cuts_of(shared, tile_size(), units, steps);
      const std::vector<std::optional<Product>> none(group_.stages.size());
      return concatenated(
          steps, builder_.in_parts(cuts, Threads::kAll, [&](const Stretches& tiles) { return task(tiles, none); }));
    }
    // With one row, as in a step of decoding, making panels would be most of the work.
    const int64_t tile = builder_.choose.among(kContractionTile, {int64_t{5}});
    return builder_.either(
        eq(shared[*rows].extent, 1), [&] { return in_tiles(*rows, 1, false); },
        [&] { return in_tiles(*rows, tile, builder_.choose.whether(true)); });
  }

 private:
  /// A task takes `size` of the axis `tiled`. With `shares_panels`, panels that would be the same for each tile are
  /// made beforehand.
  Steps in_tiles(size_t tiled, int64_t size, bool shares_panels) {
    Steps steps;
    std::vector<std::optional<Product>> products(group_.stages.size());
    for (size_t s = 0; shares_panels && s < products.size(); ++s) {
      if (const std::optional<Product> plain = with_fixed_operand(s, tiled))
        products[s] = with_shared_panels(builder_, *plain, steps);
    }
    std::vector<Cut> cuts = mapped(group_.shared.back(), [](const Axis& axis) { return Cut{axis, 1}; });
    // Without panels, the few rows along other axes share each pass over the right factor.
    for (const size_t i : shares_panels ? std::vector<size_t>() : row_axes()) {
      if (cuts[i].axis.extent.as_int().value_or(INT64_MAX) <= kContractionTile) cuts[i].size = cuts[i].axis.extent;
    }
    const auto position = static_cast<ptrdiff_t>(tiled);
    std::rotate(cuts.begin() + position, cuts.begin() + position + 1, cuts.end());
    cuts.back().size = size;
    cuts.back().unit = size;
    append(steps, builder_.in_parts(cuts, Threads::kAll, [&](Stretches tiles) {
      std::rotate(tiles.begin() + position, tiles.end() - 1, tiles.end());
      return task(tiles, products);
    }));
    return steps;
  }

  Steps task(const Stretches& tiles, const std::vector<std::optional<Product>>& products) {
    Steps steps;
    RowGroup named = group_;
    name_limits(builder_, named.stages, named.shared, tiles, steps);
    std::optional<Band> band =
        find_band(builder_.analyzer, named, tiles, [&](const Buffer& buffer) { return is_private(buffer); });
    if (!builder_.choose.whether(true)) band.reset();
    const Stretch narrowed = band ? open_band(*band, products, steps) : Stretch();
    for (size_t s = 0; s < group_.stages.size(); ++s) {
      if (is_private(group_.stages[s].output)) append(steps, open_window(s, tiles));
      Axes axes = group_.shared[s];
      Stretches parts = tiles;
      if (const std::optional<Axis> own = band ? band->axes[s] : std::nullopt) {
        axes.push_back(*own);
        parts.push_back(narrowed);
      }
      const Stage stage = buffers_.flattened(named.stages[s]);
      const std::optional<Product>& whole = products[s];
      append(steps, whole ? plan_product(builder_, restricted(*whole, stage, axes, parts), Threads::kOne)
                          : plan_stage(builder_, builder_.restricted(stage, axes, parts), Threads::kOne));
    }
    buffers_.close_windows();
    return steps;
  }

  /// The band, widened to start at a panel.
  Stretch open_band(const Band& band, const std::vector<std::optional<Product>>& products, Steps& steps) {
    int unit = 1;
    for (const std::optional<Product>& each : products) unit = std::lcm(unit, each ? each->tile.panel_width() : 1);
    const PrimExpr end = builder_.name("end", maximum(buffers_.names(band.end), 0), steps);
    const PrimExpr first =
        builder_.name("first", floordiv(minimum(buffers_.names(band.begin), end), unit), steps) * unit;
    return {first, builder_.name("band", maximum(end - first, 0), steps)};
  }

  /// The part of `whole` in some stretches, where its stage is now `flat`.
  Product restricted(const Product& whole, Stage flat, const Axes& axes, const Stretches& parts) {
    Reduction& sum = flat.reduction.value();
    sum.term = exact_op(PrimKind::kMul, {as_contraction(flat).value().left, whole.roles.right});
    sum.axes = whole.stage.reduction.value().axes;
    Product part{builder_.restricted(flat, axes, parts, true), {}, whole.tile, whole.source};
    const PrimExprs& factors = part.stage.reduction.value().term->operands;
    part.roles = {factors[0], factors[1]};
    for (size_t i = 0; i + 1 < flat.axes.size(); ++i) {
      const bool is_row = contains(vars_of(whole.roles.rows), flat.axes[i].var) && !part.stage.axes[i].extent.is_int(1);
      (is_row ? part.roles.rows : part.roles.batch).push_back(part.stage.axes[i]);
    }
    return part;
  }

  /// Stage `s`, if it is a contraction whose rows are tiled, and whose right factor is there before the group starts.
  std::optional<Product> with_fixed_operand(size_t s, size_t tiled) {
    const std::optional<Contraction> given = as_contraction(group_.stages[s]);
    const auto is_made_here = [&](const PrimExpr& e) {
      return e->buffer && std::ranges::find(group_.stages, e->buffer, &Stage::output) != group_.stages.end();
    };
    const Axes& shared = group_.shared[s];
    if (!given || multiplies_bytes(*given) || !contains(vars_of(given->rows), shared[tiled].var) ||
        contains(vars_of(shared), group_.stages[s].axes.back().var) || any_node(given->right, is_made_here))
      return std::nullopt;
    const Stage stage = buffers_.flattened(group_.stages[s]);
    const std::optional<Contraction> roles = as_contraction(stage);
    if (!roles) return std::nullopt;
    return Product{stage, *roles, choose_tile(builder_, stage), Product::Source::kPlain};
  }

  /// The shared axes that contractions in the group have as rows.
  std::vector<size_t> row_axes() const {
    std::vector<size_t> rows;
    for (size_t s = 0; s < group_.stages.size(); ++s) {
      const std::optional<Contraction> contraction = as_contraction(group_.stages[s]);
      for (size_t i = 0; contraction && i < group_.shared[s].size(); ++i) {
        if (contains(vars_of(contraction->rows), group_.shared[s][i].var)) rows.push_back(i);
      }
    }
    return rows;
  }

  /// The last of those that may be long, or else the longest. Missing if there are none.
  std::optional<size_t> shared_rows() const {
    const auto length = [&](size_t i) {
      return std::min(group_.shared.back()[i].extent.as_int().value_or(kContractionTile), kContractionTile);
    };
    std::optional<size_t> rows;
    for (const size_t i : row_axes()) {
      if (!rows || length(i) >= length(*rows)) rows = i;
    }
    return rows;
  }

  /// How many points of the shared axes a task takes, in a group with no such rows.
  PrimExpr tile_size() {
    PrimExpr work = 1;
    for (size_t s = 0; s < group_.stages.size(); ++s) {
      const Stage& stage = group_.stages[s];
      Axes own = stage.axes;
      std::erase_if(own, [&](const Axis& axis) { return contains(vars_of(group_.shared[s]), axis.var); });
      work = maximum(work, product(extents_of(stage.reduction ? concatenated(own, stage.reduction->axes) : own)));
    }
    return minimum(floordiv(kRowTileElements, buffers_.names(work)), kMaxRowTile);
  }

  bool is_private(const Buffer& buffer) const {
    const auto readers = [&](const std::vector<Stage>& stages) {
      return std::ranges::count_if(stages, [&](const Stage& stage) { return !loads_of(stage, buffer).empty(); });
    };
    return contains(found_.intermediates, buffer) && readers(group_.stages) == readers(found_.stages);
  }

  /// The window that stage `s` is the last to read, and only where it writes, so that it can write over it.
  const FlatBuffers::Window* spent_window(size_t s) {
    const Stage& stage = group_.stages[s];
    for (size_t earlier = 0; earlier < s && !stage.reduction; ++earlier) {
      const Buffer& buffer = group_.stages[earlier].output;
      const PrimExprs loads = loads_of(stage, buffer);
      const auto is_in_place = [&](const PrimExpr& load) { return same_trees(load->operands, stage.indices); };
      const auto reads = [&](const Stage& later) { return !loads_of(later, buffer).empty(); };
      if (!loads.empty() && buffer->dtype == stage.output->dtype && same_trees(buffer->shape, stage.output->shape) &&
          std::ranges::all_of(loads, is_in_place) &&
          std::ranges::none_of(std::span(group_.stages).subspan(s + 1), reads))
        return find_in(buffers_.windows, buffer);
    }
    return nullptr;
  }

  Steps open_window(size_t s, const Stretches& tiles) {
    const Stage& stage = group_.stages[s];
    if (const FlatBuffers::Window* spent = spent_window(s); spent && builder_.choose.whether(true)) {
      buffers_.windows[stage.output] = FlatBuffers::Window(*spent);
      return {};
    }
    const auto position = [&](const Axis& axis) { return index_of(stage.indices, axis.var); };
    return {{allocate(buffers_.open_window(stage.output, mapped(group_.shared[s], position), tiles).flat)}};
  }

  PlanBuilder& builder_;
  FlatBuffers& buffers_;
  const Stages& found_;
  RowGroup group_;
};

}  // namespace

Steps plan_stages(PlanBuilder& builder, const Stages& found) {
  Steps steps;
  for (const RowGroup& group : group_by_rows(builder, found.stages)) {
    const Stage& first = group.stages[0];
    if (!group.shared.empty()) {
      append(steps, GroupPlanner(builder, found, group).plan());
    } else if (updates_in_place(first)) {
      append(steps, plan_update(builder, first));
    } else {
      append(steps, plan_stage(builder, builder.buffers.flattened(first), Threads::kAll));
    }
  }
  return concatenated(builder.buffers.take_definitions(found.intermediates), steps);
}

}  // namespace relaxc
