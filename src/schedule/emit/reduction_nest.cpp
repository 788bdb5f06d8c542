#include <functional>

#include "arith/build.h"
#include "arith/evaluate.h"
#include "schedule/emit/accumulators.h"
#include "schedule/emit/nests.h"
#include "support/bytes.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// The outputs that are computed together.
struct Block {
  PrimExpr first_row;
  int rows;
  int columns;
  /// Gives the lanes of a column along outputs, and its one lane along terms.
  std::function<Vectorizer(const PrimExpr& column)> lanes_of;
  int unrolled;
  /// Null for what is left after the whole blocks.
  PrimExpr first_column = {};
};

class ReductionEmitter {
 public:
  ReductionEmitter(NestBuilder& builder, const ReductionNest& nest) : builder_(builder), nest_(nest) {
    Axes axes = nest.stage.axes;
    const auto take_last = [&](bool is_wanted) {
      if (!is_wanted || axes.empty()) return Axis{prim_var("unit"), 1};
      Axis last = axes.back();
      axes.pop_back();
      return last;
    };
    columns_ = take_last(true);
    rows_ = take_last(nest.rows > 1);
    outer_ = std::move(axes);
  }

  Body emit() {
    return builder_.loops(outer_, [&](const Substitution& values) {
      const Stage plane = builder_.at(nest_.stage, values);
      const auto singly = [&](const PrimExpr& first) {
        return builder_.loop(rows_.var->text, rows_.extent - first,
                             [&](const PrimExpr& row) { return along_columns(plane, first + row, 1, 1, 0); });
      };
      const auto whole = [&](const PrimExpr& first) {
        return along_columns(plane, first, nest_.rows, nest_.columns, nest_.unrolled);
      };
      return builder_.blocks(rows_, 0, nest_.rows, nest_.rows_overlap, whole, singly);
    });
  }

 private:
  Body along_columns(const Stage& plane, const PrimExpr& first_row, int rows, int columns, int unrolled) {
    const int lanes = nest_.is_along_terms ? 1 : nest_.lanes;
    const auto reduce = [&](const Block& block) {
      return nest_.is_along_terms ? along_terms(plane, block) : along_outputs(plane, block);
    };
    const auto whole = [&](const PrimExpr& first) {
      const auto lanes_of = [&](const PrimExpr& column) {
        return Vectorizer(builder_.analyzer, columns_.var, first + column * lanes, lanes);
      };
      return reduce({first_row, rows, columns, lanes_of, unrolled, first});
    };
    const auto singly = [&](const PrimExpr& from) {
      return builder_.vector_loop(columns_, from, lanes, nest_.tail, [&](Vectorizer& vectorizer) {
        return reduce({first_row, rows, 1, [&](const PrimExpr&) { return vectorizer; }, unrolled});
      });
    };
    return columns == 1 ? singly(0) : builder_.blocks(columns_, 0, columns * lanes, false, whole, singly);
  }

  using AtPlace = FunctionRef<Body(const PrimExpr& row, const PrimExpr& column)>;

  Body for_each_place(const Block& block, AtPlace body) {
    const Axes axes = {{prim_var("row"), block.rows}, {prim_var("column"), block.columns}};
    const auto one = [&](const Substitution& at) { return body(at.at(axes[0].var), at.at(axes[1].var)); };
    return builder_.loops(nest_.streamed ? Axes{axes[1], axes[0]} : axes, one, LoopKind::kUnrolled);
  }

  /// Prefetches what the stream holds some way after the `count` elements that `term` reads from the point `at` on.
  Body prefetches(const PrimExpr& term, const Substitution& at, int64_t count) {
    constexpr int64_t kAheadBytes = 2048;
    const PrimExprs loads = nest_.streamed ? loads_of({.value = term}, nest_.streamed) : PrimExprs();
    Body body;
    for (int64_t done = 0; !loads.empty() && done < count && done * loads[0]->dtype.size() < kAheadBytes;) {
      const auto size = static_cast<int64_t>(loads[0]->dtype.size());
      const PrimExpr index = substitute(loads[0]->operands[0], at) + done + kAheadBytes / size;
      body.push_back(evaluate(prefetch(load(nest_.streamed, {builder_.analyzer.simplify(index)}))));
      done += static_cast<int64_t>(Bytes::kAlignment) / size;
    }
    return body;
  }

  /// Loops over all but the last `kept` axes of `run`, and gives `body` the term. A condition of the guard that does
  /// not depend on `inner` is tested as soon as it can be.
  Body over_terms(const Reduction& run, size_t kept, int unrolled, PrimExprs inner,
                  FunctionRef<Body(const PrimExpr&)> body) {
    const size_t looped = run.axes.size() - kept;
    const auto nest = [&](const auto& self, size_t depth, PrimExpr term) -> Body {
      const PrimExprs unbound =
          concatenated(inner, vars_of({run.axes.begin() + static_cast<ptrdiff_t>(depth), run.axes.end()}));
      PrimExpr test = prim_bool(true);
      for (const PrimExpr& condition : guard_of({{}, run.combiner, term, {}})) {
        if (uses_any(condition, unbound) || !is_speculable(condition)) continue;
        test = logical_and(test, condition);
        term = assuming(term, condition, true);
      }
      return builder_.when(test, [&] {
        int splits = nest_.splits;
        if (depth == looped) return builder_.branches(term, unbound, splits, body);
        const Axis& axis = run.axes[depth];
        const auto step = [&](const PrimExpr& i) { return self(self, depth + 1, substitute(term, {{axis.var, i}})); };
        return builder_.loop(axis.var->text, axis.extent, step, unrolled_if(depth + unrolled >= run.axes.size()));
      });
    };
    return nest(nest, 0, run.term);
  }

  Reduction reduction_of(const Stage& plane, const Block& block) const {
    Reduction reduction = plane.reduction.value();
    if (reduction.axes.empty()) reduction.axes = {{prim_var("unit"), 1}};
    if (block.rows == 1) reduction.term = substitute(reduction.term, {{rows_.var, block.first_row}});
    return reduction;
  }

  /// Computes and stores the stage's value from `total`, in the lanes of `vectorizer`.
  Stmt finish(const Stage& plane, const PrimExpr& row, Vectorizer& vectorizer, const PrimExpr& total) const {
    const PrimVar& result = plane.reduction.value().result;
    const Substitution values = {{rows_.var, row}, {result, cast(result->dtype, total)}};
    return vectorizer.store(plane.output, substitute(plane.indices, values), substitute(plane.value, values));
  }

  /// Each lane computes an output of its own.
  Body along_outputs(const Stage& plane, const Block& block) {
    const auto accumulate = [&](const Reduction& run, const Accumulators& sums) {
      const bool shares = block.rows > 1 && block.unrolled > 0 && run.axes.back().extent.as_int();
      const auto add_terms = [&](const PrimExpr& term) {
        const auto share = [&](const PrimExpr& column) {
          return add_sharing(term, run.axes.back(), block, column, sums);
        };
        if (shares) return builder_.loop("column", block.columns, share, LoopKind::kUnrolled);
        const Substitution first = {{rows_.var, block.first_row}, {columns_.var, block.first_column}};
        const Body fetches =
            block.first_column ? prefetches(term, first, int64_t{block.columns} * nest_.lanes) : Body();
        return concatenated(fetches, for_each_place(block, [&](const PrimExpr& row, const PrimExpr& column) {
                              const PrimExpr own = substitute(term, {{rows_.var, block.first_row + row}});
                              return Body{sums.add(row * block.columns + column, block.lanes_of(column)(own))};
                            }));
      };
      return concatenated(sums.start(),
                          over_terms(run, shares ? 1 : 0, block.unrolled, {rows_.var, columns_.var}, add_terms));
    };
    const Sums shape{block.rows * block.columns, 1, block.lanes_of(0).lanes(), 1};
    return reduce_in_runs(builder_, reduction_of(plane, block), shape, accumulate, [&](const Accumulators& totals) {
      return for_each_place(block, [&](const PrimExpr& row, const PrimExpr& column) {
        Vectorizer vectorizer = block.lanes_of(column);
        const PrimExpr total = totals.at(row * block.columns + column, vectorizer.lane());
        return Body{finish(plane, block.first_row + row, vectorizer, total)};
      });
    });
  }

  /// Adds the terms of all the rows and `taps`. The first operand that differs between rows is loaded once for all the
  /// terms that have it, and those follow each other, so that it soon leaves its register.
  Body add_sharing(const PrimExpr& term, const Axis& taps, const Block& block, const PrimExpr& column,
                   const Accumulators& sums) {
    const auto find_operand = [&](const auto& self, const PrimExpr& e) -> PrimExpr {
      if (!uses_var(e, rows_.var)) return {};
      if (e->kind == PrimKind::kLoad || e->kind == PrimKind::kIfThenElse || e->dtype.is_bool()) return e;
      for (const PrimExpr& operand : e->operands) {
        if (PrimExpr found = self(self, operand)) return found;
      }
      return {};
    };
    const PrimExpr found = find_operand(find_operand, term);
    const PrimExpr operand = found ? found : term;
    const PrimVar hole = prim_var("shared", operand->dtype);
    const PrimExpr rest = rewrite(term, [&](const PrimExpr& e) { return e == operand ? hole : e; });

    Vectorizer vectorizer = block.lanes_of(column);
    const Buffer shared = make_buffer("shared", operand->dtype, {vectorizer.lanes()}, "local");
    const PrimExprs whole = {vectorizer.lanes() == 1 ? PrimExpr(0) : ramp(0, 1, vectorizer.lanes())};
    std::vector<std::pair<PrimExpr, Body>> uses;
    // With the taps outermost, the operands would not come in the order in which they lie.
    for (int row = 0; row < block.rows; ++row) {
      for (int64_t tap = 0; tap < taps.extent.as_int(); ++tap) {
        const Substitution at = {{rows_.var, block.first_row + row}, {taps.var, tap}};
        const PrimExpr value = builder_.analyzer.simplify(substitute(operand, at));
        auto use = std::ranges::find_if(uses, [&](const auto& known) { return same_tree(known.first, value); });
        if (use == uses.end()) use = uses.insert(use, {value, {store(shared, whole, vectorizer(value))}});
        const PrimExpr own = substitute(substitute(rest, at), {{hole, load(shared, {vectorizer.lane()})}});
        use->second.push_back(sums.add(row * block.columns + column, vectorizer(own)));
      }
    }
    Body body = {allocate(shared)};
    for (const auto& [value, statements] : uses) append(body, statements);
    return body;
  }

  /// The lanes share one output, and are combined at the end.
  Body along_terms(const Stage& plane, const Block& block) {
    const int lanes = nest_.lanes;
    const int partials = nest_.partials;
    const auto accumulate = [&](const Reduction& run, const Accumulators& sums) {
      const Axis& inner = run.axes.back();
      const auto add_terms = [&](const PrimExpr& term) {
        const auto add = [&](Vectorizer& vectorizer, const PrimExpr& part) {
          return for_each_place(block, [&](const PrimExpr& row, const PrimExpr& column) {
            const PrimExpr own = block.lanes_of(column)(substitute(term, {{rows_.var, block.first_row + row}}));
            return Body{sums.add((row * block.columns + column) * partials + part, vectorizer(own), vectorizer.mask())};
          });
        };
        const auto whole = [&](const PrimExpr& first) {
          const auto one = [&](const PrimExpr& part) {
            Vectorizer vectorizer(builder_.analyzer, inner.var, first + part * lanes, lanes);
            return add(vectorizer, part);
          };
          return builder_.loop("part", partials, one, LoopKind::kUnrolled);
        };
        const auto singly = [&](const PrimExpr& from) {
          return builder_.vector_loop(
              inner, from, lanes, Tail::kMasked, [&](Vectorizer& vectorizer) { return add(vectorizer, 0); },
              unrolled_if(block.unrolled > 0));
        };
        return partials == 1 ? singly(0) : builder_.blocks(inner, 0, partials * lanes, false, whole, singly);
      };
      return concatenated(sums.start(), over_terms(run, 1, block.unrolled, {rows_.var, columns_.var}, add_terms));
    };
    const Reduction reduction = reduction_of(plane, block);
    const Sums shape{block.rows * block.columns, partials, lanes, partials * lanes};
    const std::optional<int64_t> length = reduction.axes[0].extent.as_int();
    Body body;
    if (block.first_column && reduction.axes.size() == 1 && length) {
      const Substitution first = {
          {rows_.var, block.first_row}, {columns_.var, block.first_column}, {reduction.axes[0].var, 0}};
      body = prefetches(reduction.term, first, block.columns * *length);
    }
    append(body, reduce_in_runs(builder_, reduction, shape, accumulate, [&](const Accumulators& totals) {
             Body combine;
             const Buffer outcomes = totals.combine_lanes(builder_, combine);
             const auto put = [&](const PrimExpr& row) {
               Vectorizer vectorizer(builder_.analyzer, columns_.var, block.lanes_of(0)(columns_.var), block.columns);
               const PrimExpr total = load(outcomes, {row * block.columns + vectorizer.lane()});
               return Body{finish(plane, block.first_row + row, vectorizer, total)};
             };
             return concatenated(combine, builder_.loop("row", block.rows, put, LoopKind::kUnrolled));
           }));
    return body;
  }

  NestBuilder& builder_;
  const ReductionNest& nest_;
  Axes outer_;
  Axis rows_;
  Axis columns_;
};

}  // namespace

Body emit_nest(NestBuilder& builder, const ReductionNest& nest) { return ReductionEmitter(builder, nest).emit(); }

}  // namespace relaxc
