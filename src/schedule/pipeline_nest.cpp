#include "schedule/pipeline_nest.h"

#include <span>

#include "analysis/operations.h"
#include "arith/build.h"
#include "ir/stmt_traverse.h"
#include "schedule/extent_names.h"
#include "schedule/nests.h"
#include "schedule/panels.h"
#include "schedule/row_groups.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// What a tile of a group without contractions may hold: well within the L1 cache.
constexpr int64_t kRowTileElements = 4096;
constexpr int64_t kMaxRowTile = 1024;
/// With contractions, a tile is a multiple of the rows of any tile of registers.
constexpr int64_t kContractionTile = 24;

/// So few weights are not worth prefetching.
constexpr int64_t kFewWeights = 20000;

class PipelineNest {
 public:
  PipelineNest(const Pipeline& pipeline, const std::vector<PrimParam>& params, const std::vector<Buffer>& constants,
               const Target& target)
      : pipeline_(pipeline), constants_(constants), builder_(target), symbols_(builder_.analyzer) {
    for (const PrimParam& param : params) {
      if (!param.buffer) continue;
      builder_.analyzer.assume_extents(param.buffer->shape);
      symbols_.name_divisions_in(param.buffer->shape);
    }
    for (const Buffer& buffer : pipeline.intermediates) symbols_.name_divisions_in(buffer->shape);
    for (const PrimParam& param : params) {
      if (param.buffer) builder_.analyzer.assume_extents(symbols_(param.buffer->shape));
    }
  }

  ScheduledBody build() {
    Body nests;
    for (const RowGroup& group : group_by_rows(pipeline_.stages)) {
      append(nests, group.shared.empty() ? lone_nest(flattened(group.stages[0])) : group_nest(group));
    }
    Body body = concatenated(pipeline_.checks, symbols_.definitions());
    for (const auto& [buffer, flat] : whole_) {
      const auto reads = [&](const Stmt& stmt) { return mentions(stmt, flat); };
      if (std::ranges::any_of(nests, reads))
        body.push_back(contains(pipeline_.intermediates, buffer) ? allocate(flat) : declare_alias(flat));
    }
    PrimExpr operations = 0;
    for (const Stage& stage : pipeline_.stages) operations = operations + operations_of(stage);
    return {with_operations(builder_.analyzer.simplify(operations), concatenated(body, nests)), precomputed_};
  }

 private:
  /// Where the part of an intermediate that one task computes is kept.
  struct Window {
    Buffer flat;
    PrimExprs origin;
    PrimExprs shape;
  };

  static bool mentions(const Stmt& stmt, const Buffer& buffer) {
    bool found = false;
    walk({stmt}, [&](const Stmt& s) { found |= s->is<StoreStmt>() && s->to<StoreStmt>().buffer == buffer; });
    walk_exprs({stmt}, [&](const PrimExpr& e) { found |= e->buffer == buffer; });
    return found;
  }

  PrimExprs shape_of(const Buffer& buffer) { return symbols_(as_extents(buffer->shape)); }

  Buffer flat_view(const Buffer& buffer) {
    const auto known = std::ranges::find(whole_, buffer, &std::pair<Buffer, Buffer>::first);
    if (known != whole_.end()) return known->second;
    const PrimExpr size = builder_.analyzer.simplify(product(shape_of(buffer)));
    return whole_.emplace_back(buffer, edit(*buffer, [&](BufferNode& flat) { flat.shape = {size}; })).second;
  }

  std::pair<Buffer, PrimExpr> locate(const Buffer& buffer, PrimExprs indices) {
    const Window* window = find_in(windows_, buffer);
    if (!window) return {flat_view(buffer), flatten(indices, shape_of(buffer))};
    for (size_t i = 0; i < indices.size(); ++i) indices[i] = indices[i] - window->origin[i];
    return {window->flat, flatten(indices, window->shape)};
  }

  Stage flattened(const Stage& given) {
    const Stage stage = symbols_(given);
    for (const Axis& axis : stage.reduction ? concatenated(stage.axes, stage.reduction->axes) : stage.axes) {
      builder_.analyzer.bind_range(axis.var, 0, axis.extent);
    }
    Stage flat = map_exprs(stage, [&](const PrimExpr& expr) {
      return rewrite(expr, [&](const PrimExpr& node) {
        if (node->kind != PrimKind::kLoad) return node;
        const auto [buffer, offset] = locate(node->buffer, node->indices());
        return load(buffer, {offset});
      });
    });
    const auto [output, offset] = locate(stage.output, stage.indices);
    flat.output = output;
    flat.indices = {offset};
    return builder_.at(flat, {});
  }

  /// Null for a window.
  Buffer original_of(const Buffer& flat) const {
    const auto known = std::ranges::find(whole_, flat, &std::pair<Buffer, Buffer>::second);
    return known == whole_.end() ? Buffer() : known->first;
  }

  /// The contraction `stage` reading panels that are made at compile time, if its right operand allows that.
  std::optional<Stage> with_packed_weights(const Stage& stage) {
    const Stage panels = panels_of(builder_, stage);
    const bool varies = any_node(panels.value, [&](const PrimExpr& e) {
      return e.is_var() ? !contains(panels.indices, e) : e->buffer && !contains(constants_, original_of(e->buffer));
    });
    if (varies || !constant_extents(panels.output->shape)) return std::nullopt;
    precomputed_.push_back(map_exprs(panels, [&](const PrimExpr& expr) {
      return rewrite(expr, [&](const PrimExpr& e) {
        const Buffer original = e->buffer ? original_of(e->buffer) : Buffer();
        return original ? load(original, unflatten(e->operands[0], as_extents(original->shape))) : e;
      });
    }));
    return reading_panels(builder_, stage, flat_view(panels.output));
  }

  /// The contraction `stage` reading panels, which `body` makes.
  Stage with_shared_panels(const Stage& stage, Body& body) {
    Stage panels = panels_of(builder_, stage);
    const PrimExprs shape = panels.output->shape;
    panels.output = make_buffer("panels", panels.output->dtype, {builder_.analyzer.simplify(product(shape))});
    panels.indices = {flatten(panels.indices, shape)};
    const Axes outer(panels.axes.begin(), panels.axes.end() - std::ssize(stage.reduction.value().axes) - 1);
    body.push_back(allocate(panels.output));
    append(body, builder_.parallel_tiles(outer, PrimExprs(outer.size(), 1), [&](const auto& tiles) {
      return map_nest(builder_, builder_.restricted(panels, outer, tiles), Threads::kOne);
    }));
    return reading_panels(builder_, stage, panels.output);
  }

  Body lone_nest(const Stage& stage) {
    const Stage simple = builder_.coalesced(builder_.with_groups_split(stage));
    const std::optional<Stage> packed =
        as_contraction(simple) ? with_packed_weights(in_memory_order(builder_, simple)) : std::nullopt;
    if (!packed) return stage_nest(builder_, simple, Threads::kAll);
    const bool are_few = product(precomputed_.back().output->shape).as_int() <= kFewWeights;
    return contraction_nest(builder_, *packed, Threads::kAll, are_few ? Operand::kPanels : Operand::kWeights);
  }

  Body group_nest(const RowGroup& group) {
    const std::optional<size_t> rows = shared_rows(group);
    if (!rows) return tiled_nest(group, group.shared.back().size() - 1, tile_size(group), false);
    // With one row, as in a step of decoding, making panels would be most of the work.
    return builder_.choose(
        eq(symbols_(group.shared.back()[*rows].extent), 1), [&] { return tiled_nest(group, *rows, 1, false); },
        [&] { return tiled_nest(group, *rows, kContractionTile, true); });
  }

  /// Each task takes `size` of the shared axis `tiled`, and one point of the others. With `shares_panels`, panels that
  /// would be the same for each tile are made beforehand.
  Body tiled_nest(const RowGroup& group, size_t tiled, const PrimExpr& size, bool shares_panels) {
    const auto in_order = [&](Axes shared) {
      std::rotate(shared.begin() + static_cast<ptrdiff_t>(tiled), shared.begin() + static_cast<ptrdiff_t>(tiled) + 1,
                  shared.end());
      return symbols_(shared);
    };
    Body body;
    std::vector<PrimExpr> panels(group.stages.size());
    for (size_t s = 0; shares_panels && s < group.stages.size(); ++s) {
      if (!has_fixed_operand(group, s, tiled)) continue;
      panels[s] = as_contraction(with_shared_panels(flattened(group.stages[s]), body)).value().right;
    }
    PrimExprs sizes(group.shared.back().size(), 1);
    sizes.back() = symbols_(size);
    const auto task = [&](const std::vector<NestBuilder::Tile>& tiles) {
      Body inner;
      for (size_t s = 0; s < group.stages.size(); ++s) {
        const Axes shared = in_order(group.shared[s]);
        if (is_private(group.stages[s].output, group)) append(inner, open_window(group, s, shared, tiles));
        Stage stage = flattened(group.stages[s]);
        if (panels[s]) stage.reduction.value().term = as_contraction(stage).value().left * panels[s];
        stage = builder_.restricted(stage, shared, tiles);
        append(inner, panels[s] ? contraction_nest(builder_, stage, Threads::kOne, Operand::kPanels)
                                : stage_nest(builder_, stage, Threads::kOne));
      }
      return inner;
    };
    append(body, builder_.parallel_tiles(in_order(group.shared.back()), sizes, task));
    windows_.clear();
    return body;
  }

  /// Whether stage `s` is a contraction whose rows are tiled, and whose right operand is there before the group starts.
  bool has_fixed_operand(const RowGroup& group, size_t s, size_t tiled) {
    const std::optional<Contraction> contraction = as_contraction(flattened(group.stages[s]));
    const auto is_made_here = [&](const PrimExpr& e) {
      return e->buffer && std::ranges::find(group.stages, original_of(e->buffer), &Stage::output) != group.stages.end();
    };
    return contraction && contains(vars_of(contraction->rows), group.shared[s][tiled].var) &&
           !contains(vars_of(group.shared[s]), group.stages[s].axes.back().var) &&
           !any_node(contraction->right, is_made_here);
  }

  /// The shared axis that contractions in `group` have as rows, if there is one.
  static std::optional<size_t> shared_rows(const RowGroup& group) {
    std::optional<size_t> rows;
    for (size_t s = 0; s < group.stages.size(); ++s) {
      const std::optional<Contraction> contraction = as_contraction(group.stages[s]);
      for (size_t i = 0; contraction && i < group.shared[s].size(); ++i) {
        if (contains(vars_of(contraction->rows), group.shared[s][i].var)) rows = i;
      }
    }
    return rows;
  }

  /// How much of its last shared axis a task takes, in a group with no such rows.
  PrimExpr tile_size(const RowGroup& group) const {
    PrimExpr work = 1;
    for (size_t s = 0; s < group.stages.size(); ++s) {
      const Stage& stage = group.stages[s];
      Axes own = stage.axes;
      std::erase_if(own, [&](const Axis& axis) { return contains(vars_of(group.shared[s]), axis.var); });
      work = maximum(work, product(extents_of(stage.reduction ? concatenated(own, stage.reduction->axes) : own)));
    }
    // If the shared axis is the one that vectors run along, a tile is some whole vectors.
    const bool is_innermost = group.shared.back().back().var == group.stages.back().axes.back().var;
    const int unit = is_innermost ? 2 * builder_.target.lanes(kFloat32) : 1;
    return minimum(maximum(floordiv(kRowTileElements, work * unit), 1) * unit, kMaxRowTile);
  }

  bool is_private(const Buffer& buffer, const RowGroup& group) const {
    const auto readers = [&](const std::vector<Stage>& stages) {
      return std::ranges::count_if(stages, [&](const Stage& stage) { return !loads_of(stage, buffer).empty(); });
    };
    return contains(pipeline_.intermediates, buffer) && readers(group.stages) == readers(pipeline_.stages);
  }

  /// The window that stage `s` is the last to read, and only where it writes, so that it can write over it.
  const Window* spent_window(const RowGroup& group, size_t s) {
    const Stage& stage = group.stages[s];
    for (size_t earlier = 0; earlier < s && !stage.reduction; ++earlier) {
      const Buffer& buffer = group.stages[earlier].output;
      const PrimExprs loads = loads_of(stage, buffer);
      const auto is_in_place = [&](const PrimExpr& load) { return same_trees(load->operands, stage.indices); };
      const auto reads = [&](const Stage& later) { return !loads_of(later, buffer).empty(); };
      if (!loads.empty() && buffer->dtype == stage.output->dtype && same_trees(buffer->shape, stage.output->shape) &&
          std::ranges::all_of(loads, is_in_place) &&
          std::ranges::none_of(std::span(group.stages).subspan(s + 1), reads))
        return find_in(windows_, buffer);
    }
    return nullptr;
  }

  Body open_window(const RowGroup& group, size_t s, const Axes& shared, const std::vector<NestBuilder::Tile>& tiles) {
    const Stage& stage = group.stages[s];
    if (const Window* spent = spent_window(group, s)) {
      windows_[stage.output] = Window(*spent);
      return {};
    }
    Window window{.origin = PrimExprs(stage.indices.size(), 0), .shape = shape_of(stage.output)};
    for (size_t i = 0; i < shared.size(); ++i) {
      const int position = index_of(stage.indices, shared[i].var);
      window.origin[position] = tiles[i].first;
      window.shape[position] = tiles[i].count;
    }
    window.flat = make_buffer(stage.output->name, stage.output->dtype,
                              {builder_.analyzer.simplify(product(window.shape))}, "local");
    return {allocate((windows_[stage.output] = window).flat)};
  }

  const Pipeline& pipeline_;
  const std::vector<Buffer>& constants_;
  NestBuilder builder_;
  ExtentNames symbols_;
  /// Each buffer that is kept whole, and its view of rank 1.
  std::vector<std::pair<Buffer, Buffer>> whole_;
  std::unordered_map<Buffer, Window> windows_;
  std::vector<Stage> precomputed_;
};

}  // namespace

ScheduledBody pipeline_nest(const Pipeline& pipeline, const std::vector<PrimParam>& params,
                            const std::vector<Buffer>& constants, const Target& target) {
  return PipelineNest(pipeline, params, constants, target).build();
}

}  // namespace relaxc
