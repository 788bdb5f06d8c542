// The right operand is cut into *panels* a few vectors wide, each laid out so that the reduction reads it from start to
// end. A task multiplies one panel by a block of rows. It takes the rows a *tile* at a time, with every accumulator of
// the tile in a register: each step loads one row of the panel, and broadcasts one element of each row of the left
// operand. The panel stays in the L2 cache while the tiles pass, and meanwhile the next one is prefetched. Last, the
// stage's value (a bias, an activation, a residual) is computed from the sums while they are still in cache.

#include <bit>

#include "arith/build.h"
#include "schedule/nests.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// More rows would need more address registers than x86-64 has.
constexpr int kMaxTileRows = 8;
/// Rows in a block. More would reuse a panel little better, and leave fewer tasks.
constexpr int64_t kMaxBlockRows = 128;

struct TileShape {
  int rows;
  int vectors;
};

/// The tile that does the most useful arithmetic for each load, counting what its last panel wastes.
TileShape choose_tile(const Target& target, int lanes, const PrimExpr& columns) {
  // Nothing is known of a symbolic extent, but it may well be small.
  constexpr int64_t kAssumedColumns = 64;
  const int64_t width = std::max<int64_t>(columns.as_int().value_or(kAssumedColumns), 1);
  TileShape best{};
  double best_merit = 0;
  for (int vectors = 1; vectors <= (columns.as_int() ? 4 : 2); ++vectors) {
    const int rows = std::min((target.vector_registers - vectors - 1) / vectors, kMaxTileRows);
    const double useful =
        static_cast<double>(width) / static_cast<double>(align_up(width, size_t{1} * vectors * lanes));
    const double merit = useful * useful * rows * vectors / (rows + vectors + 2.0 * rows * vectors / kMaxTileRows + 2);
    if (merit > best_merit) best = {rows, vectors};
    best_merit = std::max(best_merit, merit);
  }
  return best;
}

class ContractionNest {
 public:
  ContractionNest(NestBuilder& builder, const Stage& stage, const Contraction& contraction, const Packer* packer)
      : builder_(builder),
        batch_(contraction.batch),
        columns_(stage.axes.back()),
        depth_(stage.reduction.value().axes),
        right_(contraction.right),
        result_(stage.reduction.value().result),
        dtype_(result_->dtype),
        lanes_(builder.target.lanes(dtype_)),
        tile_(choose_tile(builder.target, lanes_, columns_.extent)),
        width_(tile_.vectors * lanes_),
        panels_{prim_var("panel"), builder.analyzer.simplify(ceildiv(columns_.extent, width_))} {
    Substitution values;
    rows_ = builder.fused(contraction.rows, values);
    left_ = builder.at(contraction.left, values);
    epilogue_ = builder.at(Stage{stage.output, stage.indices, {}, std::nullopt, stage.value}, values);
    if (packer && packer->is_constant(right_)) prepack(*packer);
  }

  Body build(Threads threads) {
    if (threads == Threads::kOne) {
      return builder_.loops(concatenated(batch_, {panels_}),
                            [&](const Substitution& at) { return task(at, {0, rows_.extent}); });
    }
    // Blocks of nearly equal size, so that one row too many does not make a block of its own.
    const PrimExpr rows = maximum(rows_.extent, 1);
    const PrimExpr block_rows = ceildiv(ceildiv(rows, ceildiv(rows, kMaxBlockRows)), tile_.rows) * tile_.rows;
    const Axes axes = concatenated(batch_, {rows_, panels_});
    PrimExprs sizes(axes.size(), 1);
    sizes[batch_.size()] = maximum(block_rows, tile_.rows);
    return builder_.parallel_tiles(axes, sizes, [&](const std::vector<NestBuilder::Tile>& tiles) {
      Substitution at;
      for (size_t i = 0; i < axes.size(); ++i) at[axes[i].var] = tiles[i].first;
      at.erase(rows_.var);
      return task(at, tiles[batch_.size()]);
    });
  }

 private:
  /// The part of the reduction that one sweep over the rows covers.
  struct Sweep {
    Axes depth;
    PrimExpr left;
    Buffer panel;
    PrimExpr panel_start;
    /// Whether the sums start from zero.
    PrimExpr is_first;
  };

  /// The element of a panel at `column`, which is zero past the end of the operand.
  PrimExpr panel_element(const PrimExpr& right, const PrimExpr& column) {
    const PrimExpr value = substitute(right, {{columns_.var, column}});
    return builder_.analyzer.can_prove_divisible(columns_.extent, width_)
               ? value
               : if_then_else(column < columns_.extent, value, 0);
  }

  void prepack(const Packer& packer) {
    const Axis column{prim_var("column"), width_};
    const Axes axes = concatenated(concatenated(batch_, {panels_}), concatenated(depth_, {column}));
    PrimExprs used;
    collect_vars(right_, used);
    const auto is_axis = [&](const PrimVar& var) { return var == columns_.var || contains(vars_of(axes), var); };
    if (!constant_extents(extents_of(axes)) || !std::ranges::all_of(used, is_axis)) return;
    packed_ = packer.precompute({make_buffer("panels", dtype_, extents_of(axes)), vars_of(axes), axes, std::nullopt,
                                 panel_element(right_, panels_.var * width_ + column.var)});
  }

  Body task(const Substitution& at, const NestBuilder::Tile& rows) {
    const Buffer sums = make_buffer("sums", dtype_, {builder_.analyzer.simplify(rows.count * width_)}, "local");
    const PrimExpr first_column = at.at(panels_.var) * width_;

    // The reduction is cut up only if a whole panel would crowd the cache.
    const PrimExpr inner_size = product(extents_of({depth_.begin() + 1, depth_.end()})) * width_;
    const int64_t cache_share = builder_.target.l2_bytes / 3 / static_cast<int64_t>(dtype_.size());
    const PrimExpr step = builder_.analyzer.simplify(maximum(floordiv(cache_share, maximum(inner_size, 1)), 1));
    const Axis& outer = depth_.front();
    Body body = builder_.loop("sweep", maximum(ceildiv(outer.extent, step), 1), [&](const PrimExpr& index) {
      Body inner;
      Sweep sweep{.depth = depth_, .is_first = eq(index, 0)};
      sweep.depth[0] = {fresh_copy(outer.var),
                        builder_.name("depth", minimum(outer.extent - index * step, step), inner)};
      Substitution here = at;
      here[outer.var] = index * step + sweep.depth[0].var;
      here[rows_.var] = rows.first + rows_.var;
      sweep.left = substitute(left_, here);
      if (packed_) {
        const Axes leading = concatenated(batch_, {panels_, outer});
        sweep.panel = packed_;
        sweep.panel_start =
            flatten(concatenated(substitute(vars_of(concatenated(batch_, {panels_})), at), {index * step}),
                    extents_of(leading)) *
            inner_size;
      } else {
        sweep.panel =
            make_buffer("panel", dtype_, {builder_.analyzer.simplify(sweep.depth[0].extent * inner_size)}, "local");
        sweep.panel_start = 0;
        inner.push_back(allocate(sweep.panel));
        append(inner, pack(sweep, substitute(right_, here), first_column));
      }
      return concatenated(inner, sweep_rows(sweep, sums, rows.count));
    });
    body.insert(body.begin(), allocate(sums));

    const Axes axes = {{fresh_copy(rows_.var), rows.count}, {fresh_copy(columns_.var), width_}};
    Substitution here = at;
    here[rows_.var] = rows.first + axes[0].var;
    here[columns_.var] = first_column + axes[1].var;
    here[result_] = load(sums, {axes[0].var * width_ + axes[1].var});
    Stage finish = builder_.at(epilogue_, here);
    finish.axes = axes;
    if (!builder_.analyzer.can_prove_divisible(columns_.extent, width_)) {
      finish.axes[1].extent = builder_.name("columns", minimum(columns_.extent - first_column, width_), body);
    }
    return concatenated(body, map_nest(builder_, finish, Threads::kOne));
  }

  /// Fills the sweep's panel, reading `right` in the direction in which it lies in memory.
  Body pack(const Sweep& sweep, const PrimExpr& right, const PrimExpr& first_column) {
    const Axis column{prim_var("column"), width_};
    const Axes axes = concatenated(sweep.depth, {column});
    const Stage copy{sweep.panel,
                     {flatten(vars_of(axes), extents_of(axes))},
                     axes,
                     std::nullopt,
                     panel_element(right, first_column + column.var)};
    if (builder_.is_contiguous(right, columns_.var)) return map_nest(builder_, copy, Threads::kOne);
    return builder_.loops(concatenated({column}, sweep.depth),
                          [&](const Substitution& at) { return Body{builder_.store_at(copy, at)}; });
  }

  /// Whole tiles, then one of each smaller power of two that the remaining rows need.
  Body sweep_rows(const Sweep& sweep, const Buffer& sums, const PrimExpr& count) {
    Body body;
    const PrimExpr whole = builder_.name("tiles", floordiv(count, tile_.rows), body);
    // Between them, the whole tiles prefetch the next panel at an even pace.
    const PrimExpr pace = packed_ ? builder_.name("pace", ceildiv(width_, maximum(whole, 1)), body) : PrimExpr();
    append(body, builder_.loop("tile", whole, [&](const PrimExpr& index) {
      return tile(sweep, sums, index * tile_.rows, tile_.rows, index, pace);
    }));
    const PrimExpr rest = builder_.name("rest", floormod(count, tile_.rows), body);
    for (int rows = static_cast<int>(std::bit_floor(static_cast<unsigned>(tile_.rows - 1))); rows >= 1; rows /= 2) {
      const PrimExpr is_needed = builder_.analyzer.simplify(floormod(rest, 2 * rows) >= rows);
      if (is_needed.is_int(0)) continue;
      const Body tail = tile(sweep, sums, count - floormod(rest, 2 * rows), rows, {}, {});
      append(body, is_needed.is_int(1) ? tail : Body{if_stmt(is_needed, tail)});
    }
    return body;
  }

  Body tile(const Sweep& sweep, const Buffer& sums, const PrimExpr& first_row, int rows, const PrimExpr& number,
            const PrimExpr& pace) {
    const Buffer registers = make_buffer("registers", dtype_, {rows * width_}, "local");
    const auto vector_at = [&](const PrimExpr& offset) {
      return PrimExprs{ramp(builder_.analyzer.simplify(offset), 1, lanes_)};
    };
    const auto for_each_register = [&](FunctionRef<Stmt(const PrimExpr& row, const PrimExpr& column)> stmt) {
      const auto each_vector = [&](const PrimExpr& row) {
        return builder_.loop(
            "vector", tile_.vectors, [&](const PrimExpr& v) { return Body{stmt(row, v * lanes_)}; },
            LoopKind::kUnrolled);
      };
      return builder_.loop("row", rows, each_vector, LoopKind::kUnrolled);
    };
    const auto in_registers = [&](const PrimExpr& row, const PrimExpr& column) {
      return vector_at(row * width_ + column);
    };
    const auto in_sums = [&](const PrimExpr& row, const PrimExpr& column) {
      return vector_at((first_row + row) * width_ + column);
    };

    Body body = for_each_register(
        [&](const PrimExpr& row, const PrimExpr& column) { return store(registers, in_registers(row, column), 0); });
    body.insert(body.begin(), allocate(registers));
    if (!sweep.is_first.is_int(1)) {
      body.push_back(
          if_stmt(logical_not(sweep.is_first), for_each_register([&](const PrimExpr& row, const PrimExpr& column) {
                    return store(registers, in_registers(row, column), load(sums, in_sums(row, column)));
                  })));
    }
    append(body, builder_.loops(sweep.depth, [&](const Substitution& at) {
      const PrimExpr step = flatten(substitute(vars_of(sweep.depth), at), extents_of(sweep.depth));
      Body inner = for_each_register([&](const PrimExpr& row, const PrimExpr& column) {
        Substitution here = at;
        here[rows_.var] = first_row + row;
        const PrimExpr term =
            builder_.at(sweep.left, here) * load(sweep.panel, vector_at(sweep.panel_start + step * width_ + column));
        return store(registers, in_registers(row, column), load(registers, in_registers(row, column)) + term);
      });
      if (pace) {
        const PrimExpr steps = product(extents_of(sweep.depth));
        const PrimExpr ahead = sweep.panel_start + steps * width_ + (number * steps + step) * pace;
        inner.push_back(evaluate(prefetch(load(sweep.panel, {builder_.analyzer.simplify(ahead)}))));
      }
      return inner;
    }));
    return concatenated(body, for_each_register([&](const PrimExpr& row, const PrimExpr& column) {
                          return store(sums, in_sums(row, column), load(registers, in_registers(row, column)));
                        }));
  }

  NestBuilder& builder_;
  Axes batch_;
  Axis rows_;
  Axis columns_;
  Axes depth_;
  PrimExpr left_;
  PrimExpr right_;
  /// The stage's output and value, in terms of `result_`.
  Stage epilogue_;
  PrimVar result_;
  DType dtype_;
  int lanes_;
  TileShape tile_;
  /// Of a panel, in elements.
  int width_;
  Axis panels_;
  /// All the panels, if they were made at compile time.
  Buffer packed_;
};

}  // namespace

Body contraction_nest(NestBuilder& builder, const Stage& stage, const Contraction& contraction, Threads threads,
                      const Packer* packer) {
  return ContractionNest(builder, stage, contraction, packer).build(threads);
}

}  // namespace relaxc
