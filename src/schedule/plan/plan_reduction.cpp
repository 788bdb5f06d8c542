#include <bit>
#include <cmath>

#include "arith/build.h"
#include "schedule/plan/codes.h"
#include "schedule/plan/leaves.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// A term that costs more than this hides the latency of combining by itself.
constexpr int64_t kLargeTerm = 100;
/// A window with no more elements than this is unrolled whole, and one with no more in a row shares their loads.
constexpr int64_t kSmallWindow = 9;
constexpr int64_t kMostSharedTaps = 32;
/// Taken for an extent that is symbolic.
constexpr int64_t kLong = 64;
/// In vectors.
constexpr int64_t kShortSum = 32;
/// The most parts into which a long reduction with few outputs is cut.
constexpr int kMostParts = 16;

int64_t length_of(const Axis& axis) { return axis.extent.as_int().value_or(kLong); }

class ReductionPlanner {
 public:
  ReductionPlanner(PlanBuilder& builder, const Stage& stage)
      : builder_(builder), nest_{.stage = in_memory_order(builder, builder.coalesced(stage))} {
    nest_.lanes = builder.choose.among(builder.lanes_for(stage), {1, 2, 4});
    nest_.splits = builder.choose.among(kSplits / 2, {0});
    const PrimExpr& term = reduction().term;
    if (plain_form(term->kind) != PrimKind::kMul) return;
    const auto is_short = [](const PrimExpr& factor) { return as_byte(factor) || unwidened(factor)->dtype == kInt16; };
    uses_dots_ = reduction().combiner == PrimKind::kAdd && term->dtype == kInt32 &&
                 builder.target.dot_unit(kInt16, kInt16) && std::ranges::all_of(term->operands, is_short) &&
                 builder.choose.whether(true);
    for (const int side : {0, 1}) {
      if (builder.buffers.reads_only_constants(term->operands[side])) weights_ = side;
    }
  }

  Steps plan(Threads threads) {
    if (threads == Threads::kOne) find_stream();
    choose_direction();
    if (nest_.is_along_terms) {
      shape_along_terms();
    } else {
      shape_along_outputs();
    }
    nest_.rows_overlap |= nest_.tail == Tail::kOverlapping;
    const int64_t outputs = product(extents_of(axes())).as_int().value_or(INT64_MAX);
    const bool is_one_block = outputs <= int64_t{kLong} && threads == Threads::kAll;
    return is_one_block &&
                   builder_.choose.whether(terms().as_int().value_or(INT64_MAX / kLong) * outputs >= 8 * kTaskPoints)
               ? in_parts_of_terms(outputs)
               : in_tasks(threads);
  }

 private:
  Axes& axes() { return nest_.stage.axes; }
  Reduction& reduction() { return nest_.stage.reduction.value(); }
  PrimExpr terms() { return builder_.analyzer.simplify(product(extents_of(reduction().axes))); }
  /// The term without its weights, which can be laid out to suit.
  const PrimExpr& data() { return weights_ < 0 ? reduction().term : reduction().term->operands[1 - weights_]; }
  bool is_light() { return cost_of(reduction().term) < kLargeTerm; }

  /// Within a task, a few rows may pass over a long operand that no cache holds, as a step of attention does over its
  /// keys.
  void find_stream() {
    const std::optional<Contraction> roles = as_contraction(nest_.stage);
    const PrimExprs loads = roles ? loads_of({.value = roles->right}) : PrimExprs();
    if (loads.size() != 1 || has_load(loads[0]->operands[0]) || !builder_.buffers.original_of(loads[0]->buffer)) return;
    if (builder_.choose.whether(!loads[0]->buffer->shape[0].as_int())) nest_.streamed = loads[0]->buffer;
  }

  /// For each term, with vectors of `expr` along `axis`.
  double cost_along(const Axis& axis, const PrimExpr& expr) {
    const int lanes = nest_.lanes;
    const int64_t length = std::max<int64_t>(length_of(axis), 1);
    const int64_t vectors = (length + lanes - 1) / lanes;
    return static_cast<double>((loading_cost(builder_, expr, axis.var, lanes) + 1) * vectors) /
           static_cast<double>(length);
  }

  /// So many outputs make a block if their sums are so short that combining the lanes is much of the work.
  int short_outputs_together() {
    const int64_t vectors = terms().as_int().value_or(INT32_MAX) / nest_.lanes;
    if (axes().empty() || vectors > (is_light() ? kShortSum : 1)) return 1;
    const int most = is_light() && vectors <= kShortSum / 8 ? 8 : 4;
    return block_along(0, most, most);
  }

  double cost_along_terms() {
    Stage merged = nest_.stage;
    merged.reduction.value().term = data();
    const Reduction sum = builder_.with_terms_coalesced(merged).reduction.value();
    // Combining the lanes takes a shuffle and a step for each halving, unless several outputs share those.
    const double combining = short_outputs_together() > 1 ? 4 : 2 * std::bit_width(static_cast<unsigned>(nest_.lanes));
    return cost_along(sum.axes.back(), sum.term) +
           combining / static_cast<double>(std::max<int64_t>(terms().as_int().value_or(4 * kLong), 1));
  }

  void choose_direction() {
    const double along_terms = cost_along_terms();
    double along_outputs = axes().empty() ? HUGE_VAL : cost_along(axes().back(), data());
    if (axes().size() >= 2 && length_of(axes().back()) < nest_.lanes) {
      // Along another axis than the last, the outputs are stored one by one.
      Axis& before = axes()[axes().size() - 2];
      const double along_rows = 2 * cost_along(before, data());
      if (builder_.choose.whether(along_rows < std::min(along_outputs, along_terms))) {
        std::swap(before, axes().back());
        along_outputs = along_rows;
      }
    }
    nest_.is_along_terms = builder_.choose.whether(along_terms < along_outputs);
  }

  /// Whether outputs along the axis that is `back` from the last have an operand in common.
  bool shares_along(size_t back) {
    if (axes().size() <= back) return false;
    const PrimVar& var = axes()[axes().size() - 1 - back].var;
    return any_node(reduction().term, [&](const PrimExpr& e) {
      return e->buffer && !uses_var(e, var) && uses_any(e, vars_of(reduction().axes));
    });
  }

  /// At most `most` outputs along the axis that is `back` from the last: as many as waste least where blocks overlap.
  int block_along(size_t back, int most, int guess) {
    const std::optional<int64_t> extent = axes()[axes().size() - 1 - back].extent.as_int();
    if (!extent) return std::min(most, guess);
    const int64_t blocks = std::max<int64_t>((*extent + most - 1) / most, 1);
    return static_cast<int>(std::max<int64_t>((*extent + blocks - 1) / blocks, 1));
  }

  /// What to pack of the weights. Null if it would be much larger than what they are decoded from.
  PrimExpr stored_weights() {
    constexpr int64_t kFewWeights = 1 << 14;
    const PrimExpr stored = unwidened(reduction().term->operands[weights_]);
    const auto would_grow = [&](const PrimExpr& e) {
      return e->buffer && e->dtype.bits < stored->dtype.bits && e->buffer->shape[0].as_int() > kFewWeights;
    };
    return any_node(stored, would_grow) ? PrimExpr() : stored;
  }

  /// Lays the weights out in the order of `layout`, if they are known by then.
  void pack_weights(const Axes& layout) {
    const PrimExpr weights = stored_weights();
    if (!weights) return;
    Axes used;
    std::ranges::copy_if(layout, std::back_inserter(used),
                         [&](const Axis& axis) { return uses_var(weights, axis.var); });
    const Buffer packed = builder_.buffers.precompute(
        {make_buffer("packed", weights->dtype, extents_of(used)), vars_of(used), used, std::nullopt, weights});
    if (packed) replace_weights(load(packed, {flatten(vars_of(used), extents_of(used))}));
  }

  void replace_weights(const PrimExpr& packed) {
    reduction().term = exact_op(reduction().term->kind, {data(), cast(data()->dtype, packed)});
    weights_ = 1;
  }

  void shape_along_terms() {
    Chooser& choose = builder_.choose;
    if (weights_ >= 0) pack_weights(concatenated(axes(), reduction().axes));
    nest_.stage = builder_.with_terms_coalesced(nest_.stage);
    nest_.tail = builder_.tail_for(nest_.stage);
    // Several rows read at once also stream from memory faster than one.
    const bool shares = is_light() && shares_along(0);
    if (!axes().empty()) nest_.columns = choose.up_to(shares ? block_along(0, 4, 4) : short_outputs_together(), 4);
    const auto length = static_cast<uint64_t>(length_of(reduction().axes.back()));
    nest_.lanes = static_cast<int>(std::min<uint64_t>(nest_.lanes, std::bit_ceil(length)));
    // Interleaving leaves a wide tail, which only a long sum makes up for.
    if (length / nest_.lanes >= 16 &&
        builder_.vectors_at_once(reduction().term, reduction().axes.back(), nest_.lanes) > 1)
      nest_.lanes *= 4;
    // A stream's vectors are used at once, by all the rows. Otherwise it is a row's that are.
    const int registers = builder_.target.vector_registers - 1;
    const int room = nest_.streamed ? registers / (nest_.columns + 1) : (registers - nest_.columns) / nest_.columns;
    if (axes().size() >= 2)
      nest_.rows = choose.up_to(is_light() && shares_along(1) ? block_along(1, std::clamp(room, 1, 4), 4) : 1, 4);
    const int64_t vectors = reduction().axes.back().extent.as_int().value_or(INT32_MAX) / nest_.lanes;
    const int wanted = std::clamp(builder_.target.chains / (nest_.rows * nest_.columns), 1, 4);
    nest_.partials = choose.up_to(is_light() && vectors >= int64_t{2} * wanted ? wanted : 1, 3);
    nest_.unrolled = choose.whether(vectors * nest_.rows * nest_.columns < builder_.target.chains) ? 1 : 0;
  }

  /// The reduced axis along which a window moves as the rows do, so that neighbouring rows read the same elements.
  std::optional<size_t> sliding_axis() {
    const PrimExprs loads = loads_of({.value = data()});
    if (axes().size() < 2 || loads.empty()) return std::nullopt;
    const int64_t row = stride_of(builder_.analyzer, loads.back(), axes()[axes().size() - 2].var).value_or(0);
    for (size_t i = reduction().axes.size(); row > 0 && i-- > 0;) {
      const Axis& axis = reduction().axes[i];
      const int64_t tap = stride_of(builder_.analyzer, loads.back(), axis.var).value_or(0);
      const int64_t taps = axis.extent.as_int().value_or(INT64_MAX);
      if (tap > 0 && taps <= kMostSharedTaps && (row % tap == 0 ? row / tap < taps : tap % row == 0 && tap / row <= 4))
        return i;
    }
    return std::nullopt;
  }

  void shape_along_outputs() {
    Chooser& choose = builder_.choose;
    const std::optional<size_t> sliding = is_light() ? sliding_axis() : std::nullopt;
    Axes& reduced = reduction().axes;
    if (sliding)
      std::rotate(reduced.begin() + static_cast<ptrdiff_t>(*sliding),
                  reduced.begin() + static_cast<ptrdiff_t>(*sliding) + 1, reduced.end());
    const bool has_weights =
        weights_ >= 0 && !axes().empty() && uses_var(reduction().term->operands[weights_], axes().back().var);
    if (!sliding && !has_weights) nest_.stage = builder_.with_terms_coalesced(nest_.stage);
    if (axes().empty()) return;

    const int64_t length = length_of(axes().back());
    if (length < nest_.lanes && length >= 4)
      nest_.lanes = builder_.target.has_cheap_masks ? nest_.lanes : static_cast<int>(length);
    const int chains = builder_.target.chains;
    if (sliding || (is_light() && shares_along(1))) {
      // Beside a sum for each row, the weights of the taps that one element meets are in registers.
      const int taps = sliding ? static_cast<int>(length_of(reduction().axes.back())) : 1;
      const int spare = builder_.target.vector_registers - 2;
      nest_.rows = block_along(1, std::min(chains, std::max(spare - taps, spare / 2)), chains / 2);
    }
    if (axes().size() >= 2) nest_.rows = choose.up_to(nest_.rows, 5);
    // Most taps of a block lie inside the input, as only the relation between its extent and the output's shows.
    if (nest_.rows > 1 && !guard_of(reduction()).empty()) builder_.buffers.names.reveal();
    // Each block of columns is a pass over a stream.
    const int wanted = nest_.streamed ? (builder_.target.vector_registers - 1) / nest_.rows - 1 : chains / nest_.rows;
    nest_.columns = choose.up_to(vectors_per_block(nest_.rows == 1 ? 4 : std::clamp(wanted, 1, 4)), 3);
    const bool is_small = terms().as_int().value_or(INT64_MAX) <= kSmallWindow && is_light();
    nest_.unrolled = sliding && nest_.rows > 1 ? 1 : (is_small ? static_cast<int>(reduction().axes.size()) : 0);
    if (terms().as_int() <= kMostSharedTaps && terms().as_int())
      nest_.unrolled = choose.among(nest_.unrolled, {0, 1, 2});

    const bool is_grouped = group_size(nest_.stage) > 0;
    const bool is_packed =
        has_weights &&
        (is_grouped || !is_contiguous(builder_, reduction().term->operands[weights_], axes().back().var)) &&
        pack_in_panels();
    // Groups and panels are found from where a vector starts.
    nest_.tail = builder_.tail_for(nest_.stage, !is_grouped && !is_packed);
    // Under a mask, what the lanes of a group share would have to be gathered.
    if (is_grouped && choose.whether(true)) nest_.tail = Tail::kNarrow;
    // Alone, a row of windows shares no loads, and tests each tap.
    nest_.rows_overlap = sliding && loads_of(nest_.stage, nest_.stage.output).empty() && choose.whether(true);
  }

  bool pack_in_panels() {
    const PrimExpr weights = stored_weights();
    if (!weights) return false;
    Axes batch;
    std::ranges::copy_if(all_but_last(axes()), std::back_inserter(batch),
                         [&](const Axis& a) { return uses_var(weights, a.var); });
    const PanelLayout layout{batch, axes().back(), reduction().axes, nest_.lanes * nest_.columns};
    const Buffer packed = builder_.buffers.precompute(layout.making(builder_, weights));
    if (packed) replace_weights(layout.reading(builder_, packed));
    return static_cast<bool>(packed);
  }

  /// How many vectors of a row to compute together: as many as leave none over, if that is nearly as good.
  int vectors_per_block(int most) {
    if (!is_light()) return 1;
    const int64_t vectors = axes().back().extent.as_int().value_or(int64_t{most} * nest_.lanes) / nest_.lanes;
    if (vectors < most) return std::max(static_cast<int>(vectors), 1);
    return vectors % most != 0 && (most == 2 || vectors % (most - 1) == 0) ? most - 1 : most;
  }

  Steps leaf(const Stage& stage) const {
    ReductionNest nest = nest_;
    nest.stage = stage;
    if (uses_dots_) {
      PrimExpr& term = nest.stage.reduction.value().term;
      term =
          exact_op(PrimKind::kDotS16S16, {term->operands[0], binary(PrimKind::kBitAnd, term->operands[1], UINT16_MAX)});
    }
    return {{nest}};
  }

  Steps in_tasks(Threads threads) {
    Ints units(axes().size(), 1);
    if (!units.empty()) units.back() = int64_t{nest_.columns} * (nest_.is_along_terms ? 1 : nest_.lanes);
    if (units.size() >= 2) units[units.size() - 2] = nest_.rows;
    const PrimExpr points = floordiv((is_light() ? 4 : 1) * kTaskPoints, maximum(terms(), 1));
    return builder_.in_tasks(nest_.stage, threads, points, units, [&](const Stage& part) { return leaf(part); });
  }

  /// Threads share the terms. How many parts there are depends on the extents alone, and so does the result.
  Steps in_parts_of_terms(int64_t outputs) {
    const Stage& stage = nest_.stage;
    const Reduction& whole = reduction();
    const Axis& outer = whole.axes.front();
    Steps steps;
    const PrimExpr wanted = floordiv(terms() * outputs, builder_.choose.among(4 * kTaskPoints, {int64_t{3}}));
    const Axis parts{prim_var("part"),
                     builder_.positive("parts", minimum(minimum(wanted, outer.extent), kMostParts), steps)};
    const int unit = whole.axes.size() == 1 ? nest_.lanes * nest_.partials : 1;
    const PrimExpr size = builder_.positive("size", ceildiv(outer.extent, parts.extent * unit), steps) * unit;
    const Buffer partial = make_buffer("parts", whole.term->dtype, {kMostParts * outputs}, "local");
    steps.push_back({allocate(partial)});
    const auto position = [&](const PrimExpr& part) {
      return PrimExprs{part * outputs + flatten(vars_of(axes()), extents_of(axes()))};
    };
    append(steps, builder_.in_parts({{parts, 1}}, Threads::kAll, [&](const Stretches& at) {
      Steps own;
      const PrimExpr first = at[0].first * size;
      const PrimExpr count = builder_.name("terms", maximum(minimum(outer.extent - first, size), 0), own);
      const Stage part{partial, position(at[0].first), axes(), whole, whole.result};
      return concatenated(own, leaf(builder_.restricted(part, {outer}, {{first, count}})));
    }));
    Stage rest = stage;
    builder_.analyzer.bind_range(parts.var, 0, parts.extent);
    rest.reduction = Reduction{{parts}, whole.combiner, load(partial, position(parts.var)), whole.result};
    return concatenated(steps, Steps{{ReductionNest{.stage = rest, .lanes = nest_.lanes, .tail = Tail::kNarrow}}});
  }

  PlanBuilder& builder_;
  ReductionNest nest_;
  /// Which factor of the term is constant, or -1.
  int weights_ = -1;
  /// Whether both factors fit in 16 bits. A dot product with one term is then quicker than a multiplication in 32.
  bool uses_dots_ = false;
};

}  // namespace

Steps plan_reduction(PlanBuilder& builder, const Stage& stage, Threads threads) {
  return ReductionPlanner(builder, stage).plan(threads);
}

}  // namespace relaxc
