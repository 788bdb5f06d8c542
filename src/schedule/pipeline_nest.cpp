#include "schedule/pipeline_nest.h"

#include "analysis/operations.h"
#include "arith/build.h"
#include "ir/stmt_traverse.h"
#include "schedule/nests.h"
#include "schedule/row_groups.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// What a tile of a group without contractions may hold: well within the L1 cache.
constexpr int64_t kRowTileElements = 4096;
constexpr int64_t kMaxRowTile = 1024;
/// With contractions, a tile has enough rows to repay the packing of their panels.
constexpr int64_t kMinContractionTile = 16;
constexpr int64_t kMaxContractionTile = 128;

class PipelineNest {
 public:
  PipelineNest(const Pipeline& pipeline, const std::vector<PrimParam>& params, const std::vector<Buffer>& constants,
               const Target& target)
      : pipeline_(pipeline), constants_(constants), builder_(target) {
    for (const PrimParam& param : params) {
      if (param.buffer) builder_.analyzer.assume_extents(param.buffer->shape);
    }
  }

  ScheduledBody build() {
    const Packer packer{[&](const PrimExpr& operand) { return is_constant(operand); },
                        [&](const Stage& stage) { return precompute(stage); }};
    Body nests;
    for (const RowGroup& group : group_by_rows(pipeline_.stages)) {
      append(nests, group.shared.empty() ? stage_nest(builder_, flattened(group.stages[0]), Threads::kAll, &packer)
                                         : group_nest(group));
    }
    Body body = pipeline_.checks;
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

  Buffer flat_view(const Buffer& buffer) {
    const auto known = std::ranges::find(whole_, buffer, &std::pair<Buffer, Buffer>::first);
    if (known != whole_.end()) return known->second;
    const PrimExpr size = builder_.analyzer.simplify(product(as_extents(buffer->shape)));
    return whole_.emplace_back(buffer, edit(*buffer, [&](BufferNode& flat) { flat.shape = {size}; })).second;
  }

  std::pair<Buffer, PrimExpr> locate(const Buffer& buffer, PrimExprs indices) {
    const Window* window = find_in(windows_, buffer);
    if (!window) return {flat_view(buffer), flat_offset(buffer, indices)};
    for (size_t i = 0; i < indices.size(); ++i) indices[i] = indices[i] - window->origin[i];
    return {window->flat, flatten(indices, window->shape)};
  }

  Stage flattened(const Stage& stage) {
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

  Buffer original_of(const Buffer& flat) const {
    return std::ranges::find(whole_, flat, &std::pair<Buffer, Buffer>::second)->first;
  }

  bool is_constant(const PrimExpr& operand) const {
    return !any_node(operand,
                     [&](const PrimExpr& e) { return e->buffer && !contains(constants_, original_of(e->buffer)); });
  }

  Buffer precompute(const Stage& stage) {
    precomputed_.push_back(map_exprs(stage, [&](const PrimExpr& expr) {
      return rewrite(expr, [&](const PrimExpr& e) {
        const Buffer original = e->buffer ? original_of(e->buffer) : Buffer();
        return original ? load(original, unflatten(e->operands[0], as_extents(original->shape))) : e;
      });
    }));
    return flat_view(stage.output);
  }

  /// Each task takes a tile of one shared axis and one point of the others.
  Body group_nest(const RowGroup& group) {
    const Axes& axes = group.shared.back();
    const auto [tiled, size] = choose_tile(group);
    std::vector<size_t> order;
    for (size_t i = 0; i < axes.size(); ++i) {
      if (i != tiled) order.push_back(i);
    }
    order.push_back(tiled);
    const auto in_order = [&](const Axes& shared) { return mapped(order, [&](size_t i) { return shared[i]; }); };
    PrimExprs sizes(axes.size(), 1);
    sizes.back() = size;

    return builder_.parallel_tiles(in_order(axes), sizes, [&](const std::vector<NestBuilder::Tile>& tiles) {
      Body body;
      for (size_t s = 0; s < group.stages.size(); ++s) {
        const Stage& stage = group.stages[s];
        const Axes shared = in_order(group.shared[s]);
        if (is_private(stage.output, group)) body.push_back(allocate(open_window(stage, shared, tiles)));
        append(body, stage_nest(builder_, builder_.restricted(flattened(stage), shared, tiles), Threads::kOne));
      }
      return body;
    });
  }

  /// Which shared axis to tile, and by how much.
  std::pair<size_t, PrimExpr> choose_tile(const RowGroup& group) {
    std::optional<size_t> rows;
    PrimExpr kept = 0;
    PrimExpr work = 1;
    for (size_t s = 0; s < group.stages.size(); ++s) {
      const Stage& stage = group.stages[s];
      Axes own = stage.axes;
      std::erase_if(own, [&](const Axis& axis) { return contains(vars_of(group.shared[s]), axis.var); });
      kept = kept + product(extents_of(own)) * stage.output->dtype.size();
      work = maximum(work, product(extents_of(stage.reduction ? concatenated(own, stage.reduction->axes) : own)));
      const std::optional<Contraction> contraction = as_contraction(stage);
      for (size_t i = 0; contraction && i < group.shared[s].size(); ++i) {
        if (contains(vars_of(contraction->rows), group.shared[s][i].var)) rows = i;
      }
    }
    if (rows) {
      const PrimExpr fitting =
          floordiv(builder_.target.l2_bytes / 2, maximum(kept, 1) * kMinContractionTile) * kMinContractionTile;
      return {*rows, minimum(maximum(fitting, kMinContractionTile), kMaxContractionTile)};
    }
    // If the shared axis is the one that vectors run along, a tile is some whole vectors.
    const bool is_innermost = group.shared.back().back().var == group.stages.back().axes.back().var;
    const int unit = is_innermost ? 2 * builder_.target.lanes(kFloat32) : 1;
    return {group.shared.back().size() - 1,
            minimum(maximum(floordiv(kRowTileElements, work * unit), 1) * unit, kMaxRowTile)};
  }

  bool is_private(const Buffer& buffer, const RowGroup& group) const {
    const auto readers = [&](const std::vector<Stage>& stages) {
      return std::ranges::count_if(stages, [&](const Stage& stage) { return !loads_of(stage, buffer).empty(); });
    };
    return contains(pipeline_.intermediates, buffer) && readers(group.stages) == readers(pipeline_.stages);
  }

  Buffer open_window(const Stage& stage, const Axes& shared, const std::vector<NestBuilder::Tile>& tiles) {
    Window window{.origin = PrimExprs(stage.indices.size(), 0), .shape = as_extents(stage.output->shape)};
    for (size_t i = 0; i < shared.size(); ++i) {
      const int position = index_of(stage.indices, shared[i].var);
      window.origin[position] = tiles[i].first;
      window.shape[position] = tiles[i].count;
    }
    window.flat = make_buffer(stage.output->name, stage.output->dtype,
                              {builder_.analyzer.simplify(product(window.shape))}, "local");
    return (windows_[stage.output] = window).flat;
  }

  const Pipeline& pipeline_;
  const std::vector<Buffer>& constants_;
  NestBuilder builder_;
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
