// A task multiplies one panel by a block of rows. It takes the rows a *tile* at a time, with every accumulator of the
// tile in a register: each step loads one row of the panel, and broadcasts one element of each row of the left operand.
// The panel stays in the L2 cache while the tiles pass, and meanwhile the next one is prefetched. The stage's value (a
// bias, an activation, a residual) is computed from a tile's sums as soon as they are complete.

#include <bit>

#include "arith/build.h"
#include "schedule/nests.h"
#include "schedule/panels.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// Rows in a block. More would reuse a panel little better, unless the block has to make it.
constexpr int64_t kMaxBlockRows = 96;
constexpr int64_t kMaxPackingBlockRows = 512;
/// Blocks shrink, down to this many tiles, to make enough tasks for threads to finish together.
constexpr int64_t kMinBlockTiles = 4;
constexpr int64_t kEnoughTasks = 16;
/// A value that costs no more than this is computed straight from the registers.
constexpr int64_t kCheapEpilogue = 50;
/// An innermost loop with no more multiplications than this would be mostly its own overhead.
constexpr int kUnrolledProducts = 64;
constexpr int kPrefetchesPerStep = 2;
/// How far ahead a tile of one row prefetches its own panel. It waits for memory, as in a step of decoding.
constexpr int kStreamingBytes = 4096;

class ContractionNest {
 public:
  ContractionNest(NestBuilder& builder, const Stage& stage, Operand operand)
      : builder_(builder),
        stage_(stage),
        operand_(operand),
        contraction_(as_contraction(stage).value()),
        columns_(stage.axes.back()),
        depth_(stage.reduction.value().axes),
        result_(stage.reduction.value().result),
        tile_(choose_tile(builder.target, stage)),
        panels_{prim_var("panel"), builder.analyzer.simplify(ceildiv(columns_.extent, tile_.width()))} {
    Substitution values;
    rows_ = builder.fused(contraction_.rows, values);
    left_ = builder.at(contraction_.left, values);
    epilogue_ = builder.at(Stage{stage.output, stage.indices, {}, std::nullopt, stage.value}, values);
  }

  Body build(Threads threads) {
    const Axes& batch = contraction_.batch;
    if (threads == Threads::kOne) {
      return builder_.loops(concatenated(batch, {panels_}),
                            [&](const Substitution& at) { return task(at, {0, rows_.extent}); });
    }
    Body body;
    // Tasks follow the order of the output, so that threads write apart: groups of channels come after the rows.
    const auto position = [&](const Axis& axis) { return index_of(vars_of(stage_.axes), axis.var); };
    const auto outer = std::ranges::count_if(batch, [&](const Axis& axis) {
      return contraction_.rows.empty() || position(axis) < position(contraction_.rows.back());
    });
    Axes axes = concatenated(batch, {panels_});
    axes.insert(axes.begin() + outer, rows_);
    PrimExprs sizes(axes.size(), 1);
    sizes[outer] = block_rows(body);
    return concatenated(body, builder_.parallel_tiles(axes, sizes, [&](const std::vector<NestBuilder::Tile>& tiles) {
      Substitution at;
      for (size_t i = 0; i < axes.size(); ++i) at[axes[i].var] = tiles[i].first;
      at.erase(rows_.var);
      return task(at, tiles[outer]);
    }));
  }

 private:
  /// The part of the reduction that one sweep over a task's rows covers.
  struct Sweep {
    Axes depth;
    /// In terms of the task's rows.
    PrimExpr left;
    Buffer panel;
    PrimExpr panel_start;
    /// Whether no earlier sweep has left sums.
    PrimExpr is_first;
  };

  /// Where a tile leaves its sums.
  struct Sums {
    Buffer buffer;
    PrimExpr first_row;
  };

  /// Blocks are of nearly equal size, so that one row too many does not make a block of its own.
  PrimExpr block_rows(Body& body) {
    const PrimExpr rows = builder_.positive("rows", rows_.extent, body);
    const PrimExpr others = maximum(product(extents_of(contraction_.batch)) * panels_.extent, 1);
    const PrimExpr fewest = ceildiv(rows, operand_ == Operand::kPlain ? kMaxPackingBlockRows : kMaxBlockRows);
    const PrimExpr wanted = minimum(ceildiv(kEnoughTasks, others), floordiv(rows, kMinBlockTiles * tile_.rows));
    const PrimExpr blocks = builder_.positive("blocks", maximum(fewest, wanted), body);
    return builder_.positive("block_tiles", ceildiv(ceildiv(rows, blocks), tile_.rows), body) * tile_.rows;
  }

  Body task(const Substitution& at, const NestBuilder::Tile& rows) {
    // The reduction is cut up only if a whole panel would crowd the cache.
    const PrimExpr inner_size = product(extents_of({depth_.begin() + 1, depth_.end()})) * tile_.width();
    const int64_t cache_share = builder_.target.l2_bytes / 3 / static_cast<int64_t>(result_->dtype.size());
    const PrimExpr step = builder_.analyzer.simplify(maximum(floordiv(cache_share, maximum(inner_size, 1)), 1));
    const PrimExpr sweeps = builder_.analyzer.simplify(maximum(ceildiv(depth_[0].extent, step), 1));
    const auto each_sweep = [&](FunctionRef<Body(const Sweep&)> over_rows) {
      return builder_.loop("sweep", sweeps, [&](const PrimExpr& index) {
        Body body;
        const Sweep sweep = open_sweep(at, rows.first, index, step, body);
        return concatenated(body, over_rows(sweep));
      });
    };
    if (sweeps.is_int(1)) {
      return each_sweep([&](const Sweep& sweep) {
        return in_tiles(sweep, rows.count, [&](const NestBuilder::Tile& part, FunctionRef<Body(const Sums&)> compute) {
          const Buffer sums = make_buffer("sums", result_->dtype, {tile_.rows * tile_.width()}, "local");
          return concatenated(concatenated({allocate(sums)}, compute({sums, 0})),
                              finish(at, sums, {rows.first + part.first, part.count}));
        });
      });
    }
    const Buffer sums =
        make_buffer("sums", result_->dtype, {builder_.analyzer.simplify(rows.count * tile_.width())}, "local");
    const Body all = each_sweep([&](const Sweep& sweep) {
      return in_tiles(sweep, rows.count, [&](const NestBuilder::Tile& part, FunctionRef<Body(const Sums&)> compute) {
        return compute({sums, part.first});
      });
    });
    return concatenated(concatenated({allocate(sums)}, all), finish(at, sums, rows));
  }

  /// Sweep `index`, of those that take `step` of the outermost reduced axis each. Adds to `body` what prepares it.
  Sweep open_sweep(Substitution at, const PrimExpr& first_row, const PrimExpr& index, const PrimExpr& step,
                   Body& body) {
    const Axis& outer = depth_[0];
    Sweep sweep{.depth = depth_, .is_first = eq(index, 0)};
    sweep.depth[0] = {fresh_copy(outer.var), builder_.name("depth", minimum(outer.extent - index * step, step), body)};
    at[outer.var] = index * step + sweep.depth[0].var;
    at[rows_.var] = first_row + rows_.var;
    sweep.left = substitute(left_, at);
    const PrimExpr right = substitute(contraction_.right, at);
    const PrimExpr first_column = at.at(panels_.var) * tile_.width();
    if (operand_ != Operand::kPlain) {
      Substitution origin = {{columns_.var, first_column}};
      for (const Axis& axis : sweep.depth) origin[axis.var] = 0;
      sweep.panel = right->buffer;
      sweep.panel_start = builder_.name("start", substitute(right->operands[0], origin), body);
      return sweep;
    }
    const Axes axes = concatenated(sweep.depth, {{prim_var("column"), tile_.width()}});
    sweep.panel =
        make_buffer("panel", result_->dtype, {builder_.analyzer.simplify(product(extents_of(axes)))}, "local");
    sweep.panel_start = 0;
    body.push_back(allocate(sweep.panel));
    const Stage copy{sweep.panel,
                     {flatten(vars_of(axes), extents_of(axes))},
                     axes,
                     std::nullopt,
                     panel_element(builder_, stage_, right, first_column + axes.back().var)};
    append(body, map_nest(builder_, copy, Threads::kOne));
    return sweep;
  }

  /// Covers `count` rows with whole tiles, and then one of each smaller power of two that the rest needs. `around` is
  /// given the rows of each whole tile, or all the rest, and what computes them.
  Body in_tiles(const Sweep& sweep, const PrimExpr& count,
                FunctionRef<Body(const NestBuilder::Tile&, FunctionRef<Body(const Sums&)>)> around) {
    Body body;
    const PrimExpr whole = builder_.name("tiles", floordiv(count, tile_.rows), body);
    const PrimExpr rest = builder_.name("rest", floormod(count, tile_.rows), body);
    // Between them, the whole tiles prefetch the next panel at an even pace.
    const PrimExpr pace =
        operand_ == Operand::kWeights
            ? builder_.positive("pace", ceildiv(tile_.width() / kPrefetchesPerStep, maximum(whole, 1)), body)
            : PrimExpr();
    append(body, builder_.loop("tile", whole, [&](const PrimExpr& index) {
      return around({index * tile_.rows, tile_.rows},
                    [&](const Sums& sums) { return tile(sweep, index * tile_.rows, tile_.rows, sums, index, pace); });
    }));
    const auto tails = [&](const Sums& sums) {
      Body all;
      for (int rows = static_cast<int>(std::bit_floor(static_cast<unsigned>(tile_.rows - 1))); rows >= 1; rows /= 2) {
        const PrimExpr done = floordiv(rest, 2 * rows) * (2 * rows);
        const auto tail = [&] {
          return tile(sweep, whole * tile_.rows + done, rows, {sums.buffer, sums.first_row + done}, {}, {});
        };
        append(all, builder_.choose(rest - done >= rows, tail, [] { return Body(); }));
      }
      return all;
    };
    return concatenated(
        body,
        builder_.choose(rest > 0, [&] { return around({whole * tile_.rows, rest}, tails); }, [] { return Body(); }));
  }

  /// The left operand in terms of the rows of one tile. Where finding a row takes divisions, as it does in an image,
  /// `body` does those beforehand.
  PrimExpr left_of_tile(const Sweep& sweep, const PrimExpr& first_row, int rows, Body& body) {
    const bool is_conditional =
        any_node(sweep.left, [](const PrimExpr& e) { return e->kind == PrimKind::kIfThenElse; });
    Substitution start;
    for (const Axis& axis : sweep.depth) start[axis.var] = 0;
    return rewrite(substitute(sweep.left, {{rows_.var, first_row + rows_.var}}), [&](const PrimExpr& e) {
      if (e->kind != PrimKind::kLoad || has_load(e->operands[0]) || is_conditional) return e;
      const PrimExpr origin = substitute(e->operands[0], start);
      if (!any_node(origin, [&](const PrimExpr& part) { return is_division(part->kind) && uses_var(part, rows_.var); }))
        return e;
      const PrimExpr offset = builder_.analyzer.simplify(e->operands[0] - origin);
      if (uses_var(offset, rows_.var)) return e;
      const Buffer origins = make_buffer("origins", kInt64, {rows}, "local");
      const auto find = [&](const PrimExpr& row) {
        return Body{store(origins, {row}, builder_.analyzer.simplify(substitute(origin, {{rows_.var, row}})))};
      };
      body.push_back(allocate(origins));
      append(body, builder_.loop("row", rows, find, LoopKind::kUnrolled));
      return load(e->buffer, {load(origins, {rows_.var}) + offset});
    });
  }

  Body tile(const Sweep& sweep, const PrimExpr& first_row, int rows, const Sums& sums, const PrimExpr& number,
            const PrimExpr& pace) {
    const int width = tile_.width();
    const Buffer registers = make_buffer("registers", result_->dtype, {rows * width}, "local");
    const auto vector_at = [&](const PrimExpr& offset) {
      return PrimExprs{ramp(builder_.analyzer.simplify(offset), 1, tile_.lanes)};
    };
    const auto for_each_register = [&](FunctionRef<Stmt(const PrimExpr& row, const PrimExpr& column)> stmt) {
      const Axes axes = {{prim_var("row"), rows}, {prim_var("vector"), tile_.vectors}};
      const auto one = [&](const Substitution& at) {
        return Body{stmt(at.at(axes[0].var), at.at(axes[1].var) * tile_.lanes)};
      };
      return builder_.loops(axes, one, LoopKind::kUnrolled);
    };
    const auto in_registers = [&](const PrimExpr& row, const PrimExpr& column) {
      return vector_at(row * width + column);
    };
    const auto in_sums = [&](const PrimExpr& row, const PrimExpr& column) {
      return vector_at((sums.first_row + row) * width + column);
    };

    Body body = {allocate(registers)};
    const PrimExpr left = left_of_tile(sweep, first_row, rows, body);
    append(body, for_each_register([&](const PrimExpr& row, const PrimExpr& column) {
             return store(registers, in_registers(row, column), 0);
           }));
    const auto one_step = [&](const Substitution& at) {
      const PrimExpr step = flatten(substitute(vars_of(sweep.depth), at), extents_of(sweep.depth));
      Body inner = for_each_register([&](const PrimExpr& row, const PrimExpr& column) {
        Substitution here = at;
        here[rows_.var] = row;
        const PrimExpr term =
            builder_.at(left, here) * load(sweep.panel, vector_at(sweep.panel_start + step * width + column));
        return store(registers, in_registers(row, column), load(registers, in_registers(row, column)) + term);
      });
      const auto fetch = [&](const PrimExpr& ahead) {
        inner.push_back(evaluate(prefetch(load(sweep.panel, {builder_.analyzer.simplify(sweep.panel_start + ahead)}))));
      };
      const PrimExpr steps = product(extents_of(sweep.depth));
      for (int i = 0; pace && i < kPrefetchesPerStep; ++i) {
        fetch(steps * width + ((number * steps + step) * kPrefetchesPerStep + i) * pace);
      }
      constexpr auto kLine = static_cast<int>(Bytes::kAlignment);
      const auto size = static_cast<int>(result_->dtype.size());
      for (int byte = 0; rows == 1 && operand_ == Operand::kWeights && byte < width * size; byte += kLine) {
        fetch(step * width + (kStreamingBytes + byte) / size);
      }
      return inner;
    };
    const Axis& innermost = sweep.depth.back();
    const bool unrolls = innermost.extent.as_int().value_or(INT32_MAX) <= kUnrolledProducts / (rows * tile_.vectors);
    append(body, builder_.loops(all_but_last(sweep.depth), [&](const Substitution& outer) {
      const auto step = [&](const PrimExpr& index) {
        Substitution at = outer;
        at[innermost.var] = index;
        return one_step(at);
      };
      return builder_.loop(innermost.var->text, innermost.extent, step,
                           unrolls ? LoopKind::kUnrolled : LoopKind::kSerial);
    }));
    // Each sweep starts from zero, so that a long sum is a blocked one.
    if (!sweep.is_first.is_int(1)) {
      const auto add_earlier = [&](const PrimExpr& row, const PrimExpr& column) {
        const PrimExprs own = in_registers(row, column);
        return store(registers, own, load(registers, own) + load(sums.buffer, in_sums(row, column)));
      };
      body.push_back(if_stmt(logical_not(sweep.is_first), for_each_register(add_earlier)));
    }
    return concatenated(body, for_each_register([&](const PrimExpr& row, const PrimExpr& column) {
                          return store(sums.buffer, in_sums(row, column), load(registers, in_registers(row, column)));
                        }));
  }

  /// Computes the stage's value for `rows`, whose sums are complete.
  Body finish(Substitution at, const Buffer& sums, const NestBuilder::Tile& rows) {
    Body body;
    const PrimExpr first_column = at.at(panels_.var) * tile_.width();
    const bool is_whole = builder_.analyzer.can_prove_divisible(columns_.extent, tile_.width());
    const Axis row{fresh_copy(rows_.var), rows.count};
    const Axis column{fresh_copy(columns_.var),
                      is_whole
                          ? PrimExpr(tile_.width())
                          : builder_.name("columns", minimum(columns_.extent - first_column, tile_.width()), body)};
    at[rows_.var] = rows.first + row.var;
    at[columns_.var] = first_column + column.var;
    at[result_] = load(sums, {row.var * tile_.width() + column.var});
    const Stage point = builder_.at(epilogue_, at);
    const auto nest = [&](const PrimExpr& columns) {
      const bool is_small = rows.count.is_int(tile_.rows) && cost_of(point.value) <= kCheapEpilogue;
      const LoopKind along_row = columns.as_int() ? LoopKind::kUnrolled : LoopKind::kSerial;
      const auto one_row = [&](const Substitution& here) {
        const Stage line = builder_.at(point, here);
        const auto put = [&](Vectorizer& v) { return Body{v.store(line.output, line.indices, line.value)}; };
        return builder_.vector_loop({column.var, columns}, tile_.lanes, put, along_row);
      };
      return builder_.loops({row}, one_row, is_small ? along_row : LoopKind::kSerial);
    };
    if (column.extent.as_int() || cost_of(point.value) > kCheapEpilogue) return concatenated(body, nest(column.extent));
    return concatenated(body, builder_.choose(
                                  eq(column.extent, tile_.width()), [&] { return nest(tile_.width()); },
                                  [&] { return nest(column.extent); }));
  }

  NestBuilder& builder_;
  const Stage& stage_;
  Operand operand_;
  Contraction contraction_;
  Axis rows_;
  Axis columns_;
  Axes depth_;
  /// In terms of `rows_`, as is the epilogue: the stage's output and value, given `result_`.
  PrimExpr left_;
  Stage epilogue_;
  PrimVar result_;
  TileShape tile_;
  Axis panels_;
};

}  // namespace

Body contraction_nest(NestBuilder& builder, const Stage& stage, Threads threads, Operand operand) {
  return ContractionNest(builder, stage, operand).build(threads);
}

}  // namespace relaxc
