// A task multiplies a block of rows by some panels. If a whole panel would crowd the cache, the reduction is cut into
// *sweeps*, each of which passes over all the rows and adds to their sums.

#include "arith/build.h"
#include "arith/evaluate.h"
#include "schedule/plan/leaves.h"
#include "support/bytes.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// Rows in a block. More would reuse a panel little better, unless the block has to make it.
constexpr int64_t kMaxBlockRows = 96;
constexpr int64_t kMaxPackingBlockRows = 512;
/// Blocks shrink, down to this many tiles, to make enough tasks for threads to finish together.
constexpr int64_t kMinBlockTiles = 4;
constexpr int64_t kEnoughTasks = 16;
/// And down to one tile, rather than leave threads with nothing.
constexpr int64_t kFewestTasks = 4;
/// A value that costs no more than this is computed straight from the registers.
constexpr int64_t kCheapEpilogue = 50;
/// An innermost loop with no more multiplications than this would be mostly its own overhead.
constexpr int kUnrolledProducts = 64;

/// One row has too few sums in a panel to keep the core busy, and one narrow stream is not all that memory can deliver.
int panels_at_once(const PlanBuilder& builder, const Product& product, int rows) {
  constexpr int kBytesInStep = 256;
  const TileShape& tile = product.tile;
  int64_t wanted =
      std::min<int64_t>(builder.target.chains / (rows * tile.vectors),
                        ceildiv(product.stage.axes.back().extent, tile.panel_width()).as_int().value_or(1));
  if (product.source == Product::Source::kWeights)
    wanted = std::min<int64_t>(wanted,
                               kBytesInStep / tile.panel_width() / static_cast<int>(product.roles.right->dtype.size()));
  return static_cast<int>(std::max<int64_t>(wanted, 1));
}

/// How many unknown extents are multiplied in `count`.
int degree_of(const PrimExpr& count) {
  int degree = count->kind == PrimKind::kVar ? 1 : 0;
  for (const PrimExpr& part : count->operands)
    degree = count->kind == PrimKind::kMul ? degree + degree_of(part) : std::max(degree, degree_of(part));
  return degree;
}

class ProductPlanner {
 public:
  ProductPlanner(PlanBuilder& builder, const Product& product)
      : builder_(builder),
        product_(product),
        tile_(product.tile),
        columns_(product.stage.axes.back()),
        rows_(builder.fused(product.roles.rows, row_values_)),
        depth_(product.stage.reduction.value().axes),
        left_(product.roles.left),
        right_(product.roles.right),
        how_(product.multiplication.value_or(Multiplication())) {
    if (how_.packing.bits == 0 && !how_.scaled) coalesce_terms();
    if (!how_.scaled) separate_guard();
    const std::optional<int64_t> known = builder.analyzer.simplify(rows_.extent).as_int();
    if (known && *known > 0 && *known < tile_.rows) tile_.rows = static_cast<int>(*known);
    if (product.source != Product::Source::kPlain)
      tile_.panels = builder.choose.up_to(panels_at_once(builder, product, tile_.rows), 3);
  }

  Steps plan(Threads threads) {
    const Axes& batch = product_.roles.batch;
    const Axis groups{prim_var("p"), builder_.analyzer.simplify(ceildiv(columns_.extent, tile_.width()))};
    std::vector<Cut> cuts = mapped(batch, [](const Axis& axis) { return Cut{axis, 1}; });
    // Tasks follow the order of the output, so that threads write apart: groups of channels come after the rows.
    const auto position = [&](const Axis& axis) { return index_of(vars_of(product_.stage.axes), axis.var); };
    const auto outer = std::ranges::count_if(batch, [&](const Axis& axis) {
      return product_.roles.rows.empty() || position(axis) < position(product_.roles.rows.back());
    });
    Steps steps;
    const bool is_shared = threads == Threads::kAll;
    const PrimExpr block = is_shared ? block_rows(groups.extent, steps) : rows_.extent;
    const PrimExpr work =
        floordiv(product(extents_of(depth_)), how_.word) * tile_.width() * minimum(rows_.extent, kMaxBlockRows);
    const bool is_small = is_shared && builder_.analyzer.bounds(work).max < 4 * kTaskPoints;
    cuts.insert(cuts.begin() + outer, {rows_, block, tile_.rows});
    cuts.push_back(
        {groups, !is_shared
                     ? groups.extent
                     : (is_small ? 4 * kTaskPoints / std::max<int64_t>(builder_.analyzer.bounds(work).max, 1) : 1)});
    return concatenated(steps, builder_.in_parts(cuts, threads, [&](const Stretches& parts) {
      Substitution at;
      for (size_t i = 0; i + 1 < cuts.size(); ++i) at[cuts[i].axis.var] = parts[i].first;
      return task(at, parts[outer], parts.back());
    }));
  }

 private:
  /// Panels are laid out in the order of the reduction, so they do not keep reduced axes apart.
  void coalesce_terms() {
    Stage sum = product_.stage;
    sum.reduction.value().term = exact_op(PrimKind::kMul, {left_, cast(left_->dtype, right_)});
    if (how_.product) sum.value = how_.product;
    sum = builder_.with_terms_coalesced(builder_.at(sum, {}));
    const Reduction& merged = sum.reduction.value();
    depth_ = merged.axes;
    left_ = merged.term->operands[0];
    right_ = right_->dtype == left_->dtype ? merged.term->operands[1] : merged.term->operands[1]->operands[0];
    if (how_.product) how_.product = sum.value;
  }

  /// Padding is tested once for each tap, if that leaves the innermost loop a plain one.
  void separate_guard() {
    const Guarded parts = split_guard(left_, identity_of(PrimKind::kAdd, left_->dtype));
    const PrimVar& innermost = depth_.back().var;
    const auto is_plain = [&](const PrimExpr& load) {
      return !has_load(load->operands[0]) && stride_of(builder_.analyzer, load, innermost).value_or(-1) >= 0;
    };
    const auto may_fail = [](const PrimExpr& e) {
      return e->kind == PrimKind::kCheck || e->kind == PrimKind::kIfThenElse ||
             (is_division(e->kind) && !e->dtype.is_float() && !is_speculable(e));
    };
    const auto can_wait = [&](const PrimExpr& condition) {
      return is_speculable(condition) && !uses_var(condition, innermost);
    };
    if (parts.conditions.empty() || !std::ranges::all_of(parts.conditions, can_wait) ||
        any_node(parts.value, may_fail) || !std::ranges::all_of(loads_of({.value = parts.value}), is_plain) ||
        !builder_.choose.whether(true))
      return;
    left_ = parts.value;
    guard_ = prim_bool(true);
    for (const PrimExpr& condition : parts.conditions)
      guard_ = guard_.is_int(1) ? condition : exact_op(PrimKind::kBitAnd, {guard_, condition});
  }

  /// Blocks are of nearly equal size, so that one row too many does not make a block of its own.
  PrimExpr block_rows(const PrimExpr& groups, Steps& steps) {
    const PrimExpr rows = builder_.positive("rows", rows_.extent, steps);
    const PrimExpr others = maximum(product(extents_of(product_.roles.batch)) * groups, 1);
    const int64_t most = builder_.choose.among(
        product_.source == Product::Source::kPlain ? kMaxPackingBlockRows : kMaxBlockRows, {int64_t{7}});
    const PrimExpr wanted =
        maximum(minimum(ceildiv(kEnoughTasks, others), floordiv(rows, kMinBlockTiles * tile_.rows)),
                minimum(ceildiv(product_.source == Product::Source::kPlain ? 2 : kFewestTasks, others),
                        floordiv(rows, tile_.rows)));
    const PrimExpr blocks = builder_.positive("blocks", maximum(ceildiv(rows, most), wanted), steps);
    return builder_.positive("block", ceildiv(rows, blocks), steps);
  }

  /// The parts of the stage in terms of the rows of one task.
  struct Block {
    Axis rows;
    Buffer coordinates;
    PrimExpr left;
    PrimExpr guard;
    Multiplication how;
    Stage epilogue;
  };

  /// Where finding a row would take divisions, as it does in an image, `steps` make a table of the coordinates.
  Block open_block(const Substitution& at, const Stretch& rows, Steps& steps) {
    const Axes& axes = product_.roles.rows;
    Block block{.rows = {fresh_copy(rows_.var), builder_.analyzer.simplify(rows.count)}};
    builder_.analyzer.bind_range(block.rows.var, 0, rows.count);
    const auto rank = std::ssize(axes);
    const Buffer table = make_buffer("coordinates", kInt64, {builder_.analyzer.simplify(rows.count * rank)}, "local");
    Substitution divided = at;
    Substitution listed = at;
    for (int64_t i = 0; i < rank; ++i) {
      const PrimExpr* index = find_in(row_values_, axes[i].var);
      divided[axes[i].var] = substitute(index ? *index : rows_.var, {{rows_.var, rows.first + block.rows.var}});
      listed[axes[i].var] = load(table, {block.rows.var * rank + i});
    }
    const auto in_block = [&](const PrimExpr& expr) {
      const auto place = [&](const Substitution& values) {
        const PrimExpr placed = builder_.at(expr, values);
        return placed->dtype == kInt64 && is_speculable(expr) ? builder_.analyzer.simplify(placed) : placed;
      };
      PrimExpr plain = place(divided);
      if (rank < 2 || (count_divisions(plain) <= count_divisions(expr) && !guard_)) return plain;
      if (count_divisions(plain) <= count_divisions(expr) && expr != left_ && expr != guard_) return plain;
      block.coordinates = table;
      return place(listed);
    };
    block.left = in_block(left_);
    if (guard_) block.guard = in_block(guard_);
    block.how = how_;
    block.how.product = substitute(how_.product, at);
    if (how_.scaled) block.how.scaled = in_block(how_.scaled);
    block.epilogue =
        map_exprs({product_.stage.output, product_.stage.indices, {}, std::nullopt, product_.stage.value}, in_block);
    if (block.coordinates)
      append(steps, Steps{{allocate(table)}, {Coordinates{table, extents_of(axes), rows.first, block.rows.extent}}});
    return block;
  }

  Steps task(Substitution at, const Stretch& rows, const Stretch& groups) {
    at.erase(rows_.var);
    Steps steps;
    const Block block = open_block(at, rows, steps);
    const PrimExpr right = substitute(right_, at);
    return concatenated(
        steps, builder_.in_parts({{{prim_var("p"), groups.count}, 1}}, Threads::kOne, [&](const Stretches& own) {
          return one_group(block, right, groups.first + own[0].first);
        }));
  }

  Steps one_group(const Block& block, const PrimExpr& right, const PrimExpr& group) {
    Steps steps;
    const PrimVar& result = product_.stage.reduction.value().result;
    const PrimExpr first_column = group * tile_.width();
    const bool is_whole = builder_.analyzer.can_prove_divisible(columns_.extent, tile_.width());
    const Axis column{fresh_copy(columns_.var),
                      is_whole
                          ? PrimExpr(tile_.width())
                          : builder_.name("columns", minimum(columns_.extent - first_column, tile_.width()), steps)};
    Stage epilogue = builder_.at(block.epilogue, {{columns_.var, first_column + column.var}});
    epilogue.axes = {block.rows, column};

    // A third of the L2 cache holds this panel, and another third the next.
    const PrimExpr inner = product(extents_of({depth_.begin() + 1, depth_.end()})) * tile_.panel_width();
    const DType stored = how_.stored ? how_.stored->dtype : result->dtype;
    const int64_t room = builder_.target.l2_bytes / 3 / static_cast<int64_t>(stored.size()) * how_.packing.group();
    const PrimExpr most = maximum(floordiv(builder_.choose.among(room, {int64_t{100}}), maximum(inner, 1)), 1);
    const Axis sweeps{prim_var("sweep"), builder_.analyzer.simplify(maximum(ceildiv(depth_[0].extent, most), 1))};
    if (sweeps.extent.is_int(1)) {
      ProductNest nest = open_sweep(block, right, group, {0, depth_[0].extent}, steps);
      finish_in_tiles(nest, epilogue, result);
      return concatenated(steps, Steps{{nest}});
    }
    const int unit = depth_.size() == 1 ? how_.packing.group() : 1;
    const PrimExpr step = builder_.positive("step", ceildiv(depth_[0].extent, sweeps.extent * unit), steps) * unit;
    const Buffer sums =
        make_buffer("sums", result->dtype, {builder_.analyzer.simplify(block.rows.extent * tile_.width())}, "local");
    steps.push_back({allocate(sums)});
    append(steps, builder_.in_parts({{sweeps, 1}}, Threads::kOne, [&](const Stretches& at) {
      Steps own;
      const PrimExpr first = at[0].first * step;
      const PrimExpr count = builder_.analyzer.can_prove_equal(step * sweeps.extent, depth_[0].extent)
                                 ? step
                                 : builder_.name("depth", maximum(minimum(depth_[0].extent - first, step), 0), own);
      ProductNest nest = open_sweep(block, right, group, {first, count}, own);
      nest.sums = sums;
      nest.is_first = eq(at[0].first, 0);
      return concatenated(own, Steps{{nest}});
    }));
    builder_.analyzer.bind_range(column.var, 0, column.extent);
    epilogue.value = substitute(epilogue.value, {{result, load(sums, {block.rows.var * tile_.width() + column.var})}});
    const bool is_short = column.extent.as_int() && builder_.choose.whether(true);
    return concatenated(
        steps,
        Steps{{MapNest{epilogue, tile_.lanes, builder_.tail_for(epilogue), 0, 0, is_short && tile_.panels == 1}}});
  }

  void finish_in_tiles(ProductNest& nest, const Stage& epilogue, const PrimVar& result) {
    const PrimExpr& columns = epilogue.axes.back().extent;
    const bool is_cheap = cost_of(epilogue.value) <= kCheapEpilogue && tile_.panels == 1;
    const PrimExpr last = builder_.analyzer.simplify(floormod(columns_.extent, tile_.width()));
    nest.epilogue = epilogue;
    nest.result = result;
    nest.epilogue_lanes =
        tile_.lanes *
        (tile_.vectors % 2 == 0 ? builder_.vectors_at_once(epilogue.value, epilogue.axes.back(), tile_.lanes) : 1);
    nest.tail = builder_.tail_for(epilogue, !last.as_int());
    nest.unrolls_rows = builder_.choose.whether(is_cheap);
    // A copy for whole panels keeps the sums in registers, and one for a constant rest needs no masks.
    nest.column_counts = {columns};
    if (!columns.as_int() && builder_.choose.whether(is_cheap || last.as_int()))
      nest.column_counts = {tile_.width(), last.as_int() ? last : columns};
  }

  /// The nest for a stretch of the outermost reduced axis. Adds to `steps` what prepares it.
  ProductNest open_sweep(const Block& block, const PrimExpr& right, const PrimExpr& group, const Stretch& part,
                         Steps& steps) {
    ProductNest nest{.rows = block.rows, .depth = depth_, .coordinates = block.coordinates, .tile = tile_};
    nest.depth[0] = {fresh_copy(depth_[0].var), part.count};
    builder_.analyzer.bind_range(nest.depth[0].var, 0, part.count);
    const Substitution shift = {{depth_[0].var, part.first + nest.depth[0].var}};
    nest.left = substitute(block.left, shift);
    nest.guard = substitute(guard_ ? block.guard : PrimExpr(), shift);
    if (how_.product) {
      Multiplication& how = nest.multiplication.emplace(block.how);
      how.product = substitute(how.product, shift);
      how.scaled = substitute(how.scaled, shift);
      nest.column = columns_.var;
    }
    const int64_t innermost = nest.depth.back().extent.as_int().value_or(INT32_MAX) / how_.word;
    // LLVM would take an unrolled block row by row, and spill the codes that it has unpacked for them all.
    const bool would_spill = how_.scaled && tile_.rows > 2;
    nest.unrolls = innermost <= kUnrolledProducts &&
                   builder_.choose.whether(innermost * tile_.rows * tile_.vectors * tile_.panels <= kUnrolledProducts &&
                                           !would_spill);
    const int width = tile_.panel_width();
    if (product_.source == Product::Source::kPlain) {
      Stage copy =
          PanelLayout{{}, columns_, nest.depth, width, how_.packing}.making(builder_, substitute(right, shift));
      const Axes within(copy.axes.begin() + 1, copy.axes.end());
      copy.output =
          make_buffer("panel", copy.value->dtype, {builder_.analyzer.simplify(product(extents_of(within)))}, "local");
      copy.indices = {flatten(vars_of(within), extents_of(within))};
      steps.push_back({allocate(copy.output)});
      append(steps, plan_panel(builder_, builder_.restricted(copy, {copy.axes[0]}, {{group, 1}})));
      nest.panels = copy.output;
      nest.starts = {0};
      nest.first_columns = {group * width};
      return nest;
    }
    nest.panels = right->buffer;
    // A last tile that lacks panels repeats one.
    const PrimExpr last = ceildiv(columns_.extent, width) - 1;
    for (int i = 0; i < tile_.panels; ++i) {
      const PrimExpr panel = group * tile_.panels + i;
      Substitution origin = {
          {columns_.var, nest.first_columns.emplace_back((i == 0 ? panel : minimum(panel, last)) * width)}};
      for (const Axis& axis : depth_) origin[axis.var] = axis.var == depth_[0].var ? part.first : PrimExpr(0);
      nest.starts.push_back(builder_.name("start", substitute(right->operands[0], origin), steps));
    }
    if (product_.source == Product::Source::kWeights) {
      const bool has_one_tile = builder_.analyzer.can_prove(block.rows.extent <= tile_.rows);
      // A stream that advances by several cache lines in a step is one that the processor follows best by itself.
      const Prefetch streaming = width * right->dtype.size() <= Bytes::kAlignment ? Prefetch::kAhead : Prefetch::kNone;
      nest.prefetch = builder_.choose.among(has_one_tile ? streaming : Prefetch::kNextPanel,
                                            {Prefetch::kAhead, Prefetch::kNextPanel});
    }
    return nest;
  }

  PlanBuilder& builder_;
  const Product& product_;
  TileShape tile_;
  Axis columns_;
  Substitution row_values_;
  Axis rows_;
  Axes depth_;
  PrimExpr left_;
  PrimExpr right_;
  PrimExpr guard_;
  /// With no product, the factors are simply multiplied.
  Multiplication how_;
};

}  // namespace

Product with_one_row(PlanBuilder& builder, Product product) {
  const Axes rows = std::exchange(product.roles.rows, {});
  Substitution first;
  for (const Axis& axis : rows) first[axis.var] = 0;
  product.stage = builder.restricted(product.stage, rows, Stretches(rows.size(), {0, 1}));
  product.roles.left = builder.at(product.roles.left, first);
  if (std::optional<Multiplication>& how = product.multiplication) how->scaled = substitute(how->scaled, first);
  return product;
}

Steps plan_product(PlanBuilder& builder, const Product& given, Threads threads) {
  const auto plan = [&](const Product& own) { return ProductPlanner(builder, own).plan(threads); };
  // A batch of sequences may be one row, as in a step of decoding. A batch of images hardly is.
  const Axes& rows = given.roles.rows;
  const PrimExpr count = builder.analyzer.simplify(product(extents_of(rows)));
  const int factors = degree_of(count);
  if (given.source == Product::Source::kPlain || (threads == Threads::kOne && !builder.is_repeated) || factors == 0 ||
      !builder.choose.whether(factors <= 2 && rows.size() == 1 && panels_at_once(builder, given, 1) > 1))
    return plan(given);
  return builder.either(eq(count, 1), [&] { return plan(with_one_row(builder, given)); }, [&] { return plan(given); });
}

}  // namespace relaxc
