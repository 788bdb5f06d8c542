// The rows are taken a *tile* at a time, with every sum of the tile in a register: each step loads one row of the
// panel, and broadcasts one element of each row of the left factor. The panel stays in cache while the tiles pass. The
// stage's value (a bias, an activation, a residual) is computed from a tile's sums as soon as they are complete.

#include <bit>

#include "arith/build.h"
#include "schedule/emit/nests.h"
#include "support/bytes.h"
#include "support/containers.h"

namespace relaxc {
namespace {

constexpr int kLineBytes = Bytes::kAlignment;
/// About what memory delivers to one of several streams while a load is on its way.
constexpr int kAheadBytes = 1024;

/// Some rows that are summed together.
struct Tile {
  PrimExpr first_row;
  int rows;
  /// Where it leaves its sums.
  Buffer sums;
  PrimExpr first_in_sums;
  /// Null, or where it starts to prefetch the next panel, and how far each prefetch advances.
  PrimExpr fetched;
  PrimExpr pace;
};

Multiplication plain_multiplication(DType dtype) {
  const PrimVar left = prim_var("left", dtype);
  const PrimVar stored = prim_var("stored", dtype);
  return {.left = left, .stored = stored, .product = left * stored};
}

class ProductEmitter {
 public:
  ProductEmitter(NestBuilder& builder, const ProductNest& nest)
      : builder_(builder),
        nest_(nest),
        shape_(nest.tile),
        how_(nest.multiplication.value_or(plain_multiplication(nest.panels->dtype))),
        dtype_(how_.scaled ? how_.scaled->dtype : how_.product->dtype),
        steps_(extents_of(nest.depth)) {
    steps_.back() = ceildiv(steps_.back(), how_.packing.group());
  }

  /// Covers the rows with whole tiles, and then one of each smaller power of two that the rest needs.
  Body emit() {
    Body body;
    const PrimExpr whole = builder_.name("tiles", floordiv(nest_.rows.extent, shape_.rows), body);
    const PrimExpr rest = builder_.name("rest", floormod(nest_.rows.extent, shape_.rows), body);
    const PrimExpr pace =
        nest_.prefetch == Prefetch::kNextPanel
            ? builder_.name("pace", ceildiv(shape_.width(), maximum(whole, 1) * prefetches_per_step()), body)
            : PrimExpr();
    append(body, builder_.loop("tile", whole, [&](const PrimExpr& index) {
      const PrimExpr first = index * shape_.rows;
      const PrimExpr steps = product(steps_);
      Body own;
      const PrimExpr fetched =
          pace ? builder_.name(
                     "fetched",
                     nest_.starts.back() + steps * (shape_.panel_width() + index * prefetches_per_step() * pace), own)
               : pace;
      return concatenated(own, finishing(first, shape_.rows, [&](const Buffer& sums, const PrimExpr& offset) {
                            return emit({first, shape_.rows, sums, offset, fetched, pace});
                          }));
    }));
    const auto tails = [&](const Buffer& sums, const PrimExpr& offset) {
      Body all;
      for (int rows = static_cast<int>(std::bit_floor(static_cast<unsigned>(shape_.rows - 1))); rows >= 1; rows /= 2) {
        const PrimExpr done = floordiv(rest, 2 * rows) * (2 * rows);
        append(all, builder_.when(rest - done >= rows, [&] {
          return emit({whole * shape_.rows + done, rows, sums, offset + done, {}, {}});
        }));
      }
      return all;
    };
    return concatenated(body, builder_.when(rest > 0, [&] { return finishing(whole * shape_.rows, rest, tails); }));
  }

 private:
  /// One keeps up with a panel that is a cache line wide. A wider one has more rows to hide behind than it has lines.
  int prefetches_per_step() const { return shape_.width() * nest_.panels->dtype.size() > kLineBytes ? 2 : 1; }

  /// Runs `compute` for `count` rows, telling it where their sums go, and then the epilogue if there is one.
  Body finishing(const PrimExpr& first, const PrimExpr& count,
                 FunctionRef<Body(const Buffer& sums, const PrimExpr& offset)> compute) {
    if (nest_.sums) return compute(nest_.sums, first);
    const Buffer sums = make_buffer("sums", dtype_, {shape_.rows * shape_.width()}, "local");
    const Body body = concatenated({allocate(sums)}, compute(sums, 0));
    const Axis& column = nest_.epilogue.axes[1];
    const auto with_columns = [&](const PrimExpr& columns) {
      const auto one_row = [&](const PrimExpr& row) {
        const Stage line =
            builder_.at(nest_.epilogue, {{nest_.epilogue.axes[0].var, first + row},
                                         {nest_.result, load(sums, {row * shape_.width() + column.var})}});
        const auto put = [&](Vectorizer& v) { return Body{v.store(line.output, line.indices, line.value)}; };
        return builder_.vector_loop({column.var, columns}, 0, nest_.epilogue_lanes, nest_.tail, put,
                                    unrolled_if(shape_.panels == 1 && columns.as_int()));
      };
      return builder_.loop("row", count, one_row, unrolled_if(nest_.unrolls_rows && columns.is_int(shape_.width())));
    };
    const auto from_case = [&](const auto& self, size_t i) -> Body {
      const PrimExpr& columns = nest_.column_counts[i];
      if (i + 1 == nest_.column_counts.size()) return with_columns(columns);
      return builder_.choose(
          eq(column.extent, columns), [&] { return with_columns(columns); }, [&] { return self(self, i + 1); });
    };
    return concatenated(body, from_case(from_case, 0));
  }

  PrimExprs vector_at(const PrimExpr& offset) {
    const PrimExpr first = builder_.analyzer.simplify(offset);
    return {shape_.lanes == 1 ? first : ramp(first, 1, shape_.lanes)};
  }

  /// `column` counts elements.
  Body for_each_register(int rows, FunctionRef<Stmt(const PrimExpr& row, const PrimExpr& column)> stmt,
                         int panels = 0) {
    const Axes axes = {{prim_var("row"), rows},
                       {prim_var("vector"), shape_.vectors * (panels > 0 ? panels : shape_.panels)}};
    const auto one = [&](const Substitution& at) {
      return Body{stmt(at.at(axes[0].var), at.at(axes[1].var) * shape_.lanes)};
    };
    return builder_.loops(axes, one, LoopKind::kUnrolled);
  }

  /// `left` with the place where each row of each operand starts taken from a table, which `body` fills. Where `counts`
  /// is 0 for a row, it starts where its operand does.
  PrimExpr with_origins(const PrimExpr& left, const Axes& depth, int rows, const Buffer& counts, Body& body) {
    Substitution start;
    for (const Axis& axis : depth) start[axis.var] = 0;
    const PrimVar& row_var = nest_.rows.var;
    return rewrite(left, [&](const PrimExpr& e) {
      if (e->kind != PrimKind::kLoad || e->buffer == nest_.coordinates) return e;
      const PrimExpr origin = substitute(e->operands[0], start);
      const PrimExpr offset = builder_.analyzer.simplify(e->operands[0] - origin);
      const auto is_risky = [&](const PrimExpr& part) {
        return part->buffer ? part->buffer != nest_.coordinates
                            : part->kind == PrimKind::kCheck || is_division(part->kind);
      };
      if (!counts && (!has_load(origin) || uses_var(offset, row_var) || any_node(origin, is_risky))) return e;
      const Buffer origins = make_buffer("origins", kInt64, {rows}, "local");
      const auto find = [&](const PrimExpr& row) {
        const PrimExpr own = builder_.analyzer.simplify(substitute(origin, {{row_var, row}}));
        return Body{store(origins, {row}, counts ? select(load(counts, {row}), own, 0) : own)};
      };
      body.push_back(allocate(origins));
      append(body, builder_.loop("row", rows, find, LoopKind::kUnrolled));
      return load(e->buffer, {load(origins, {row_var}) + offset});
    });
  }

  Body prefetches(const Tile& tile, const PrimExpr& step) {
    Body body;
    const auto fetch = [&](const PrimExpr& index) {
      body.push_back(evaluate(prefetch(load(nest_.panels, {builder_.analyzer.simplify(index)}))));
    };
    const int width = shape_.panel_width();
    for (int i = 0; tile.pace && i < prefetches_per_step(); ++i)
      fetch(tile.fetched + (step * prefetches_per_step() + i) * tile.pace);
    const auto size = static_cast<int>(nest_.panels->dtype.size());
    if (nest_.prefetch != Prefetch::kAhead) return body;
    // From the end of its panel, a stream goes on in the one that takes its place in the next tile.
    const PrimExpr length = product(steps_) * width;
    const PrimExpr ahead = step * width + kAheadBytes / size;
    const PrimExpr offset =
        builder_.name("ahead", ahead + select(ahead < length, 0, length * (shape_.panels - 1)), body);
    for (int byte = 0; byte < width * size; byte += kLineBytes) {
      for (const PrimExpr& start : nest_.starts) fetch(start + offset + byte / size);
    }
    return body;
  }

  /// Prefetches what the next tile of columns reads from side panels for `block`.
  Body side_prefetches(const Substitution& block) {
    Body body;
    if (nest_.prefetch == Prefetch::kNone) return body;
    for (const PrimExpr& side : concatenated(loads_of({.value = how_.product}), loads_of({.value = how_.scaled}))) {
      for (size_t i = 0; uses_var(side, nest_.column) && !has_load(side->operands[0]) && i < nest_.first_columns.size();
           ++i) {
        const PrimExpr column = nest_.first_columns[i] + shape_.width();
        body.push_back(evaluate(prefetch(builder_.at(
            substitute(side, block), {{nest_.column, column}, {nest_.depth.back().var, 0}, {nest_.rows.var, 0}}))));
      }
    }
    return body;
  }

  /// `expr` in the vector that starts `column` into a panel. `at` is given that column within the panel, for each lane.
  PrimExpr in_columns(int panel, const PrimExpr& column, FunctionRef<PrimExpr(const PrimExpr& own)> at) {
    const PrimVar own = prim_var("column");
    const PrimExpr expr =
        nest_.column ? substitute(at(own), {{nest_.column, nest_.first_columns[panel] + own}}) : at(own);
    return Vectorizer(builder_.analyzer, own, column, shape_.lanes)(expr);
  }

  /// `left` at the term `first`, or the word that starts there. If `count` is not null, it has only so many terms.
  PrimExpr left_operand(const PrimExpr& left, const PrimExpr& first, const PrimExpr& count) {
    const Axis& terms = nest_.depth.back();
    if (how_.word == 1) return builder_.at(left, {{terms.var, first}});
    const auto word_at = [&](const PrimExpr& start, const PrimExpr& active) {
      return reinterpret(kInt32, Vectorizer(builder_.analyzer, terms.var, start, how_.word, active)(left));
    };
    // Bytes are slow to mask. The panel has zeros for those that are missing, so any will do in their place.
    const int64_t known = count ? builder_.analyzer.simplify(count).as_int().value_or(0) : 0;
    if (known == 0) return word_at(first, count);
    if (builder_.analyzer.can_prove(terms.extent >= how_.word))
      return binary(PrimKind::kShiftRight, word_at(terms.extent - how_.word, {}),
                    (how_.word - known) * left->dtype.bits);
    PrimExpr word = prim_const(kInt32, 0);
    for (int64_t i = 0; i < known; ++i) {
      const PrimExpr byte = cast(kInt32, cast(kUInt8, builder_.at(left, {{terms.var, first + i}})));
      word = binary(PrimKind::kBitOr, word, binary(PrimKind::kShiftLeft, byte, i * left->dtype.bits));
    }
    return word;
  }

  /// Adds to `registers` the terms that one element of each panel serves, from `first` on along the last reduced axis.
  /// `outer` has the values of the others. If `count` is not null, only so many terms are left.
  Body one_step(const Tile& tile, const Buffer& registers, const PrimExpr& left, Substitution outer,
                const PrimExpr& first, const PrimExpr& count) {
    const int width = shape_.panel_width();
    const PrimVar& term = nest_.depth.back().var;
    outer[term] = floordiv(first, how_.packing.group());
    const PrimExpr step = flatten(substitute(vars_of(nest_.depth), outer), steps_);
    outer.erase(term);
    const auto add_part = [&](const PrimExpr& part) {
      const PrimExpr position = first + part * how_.word;
      const PrimExpr product = substitute(substitute(how_.product, outer), {{term, position}});
      Body body;
      for (int panel = 0; panel < shape_.panels; ++panel) {
        const auto add = [&](const PrimExpr& row, const PrimExpr& column) {
          const PrimExpr in_row = substitute(substitute(left, outer), {{nest_.rows.var, row}});
          const PrimExpr factor = left_operand(in_row, position, count);
          const PrimExpr products = in_columns(panel, column, [&](const PrimExpr& own) {
            return substitute(product, {{how_.stored, load(nest_.panels, {nest_.starts[panel] + step * width + own})}});
          });
          const PrimExprs own = vector_at(row * shape_.width() + panel * width + column);
          return store(registers, own,
                       binary(how_.adder, load(registers, own), substitute(products, {{how_.left, factor}})));
        };
        append(body, for_each_register(tile.rows, add, 1));
      }
      return body;
    };
    const PrimExpr parts = how_.word == 1 && count ? count : PrimExpr(how_.packing.group() / how_.word);
    return concatenated(
        builder_.loop("part", parts, add_part, unrolled_if(builder_.analyzer.simplify(parts).as_int().has_value())),
        prefetches(tile, step));
  }

  /// Fills `registers` with the sums over `depth`. `outer` has the values of the reduced axes before those.
  Body multiply(const Tile& tile, const Buffer& registers, const PrimExpr& left, const Axes& depth,
                const Substitution& outer) {
    const Axis& innermost = depth.back();
    return concatenated(cleared(registers, tile.rows), builder_.loops(all_but_last(depth), [&](Substitution at) {
      at.insert(outer.begin(), outer.end());
      const auto whole = [&](const PrimExpr& first) { return one_step(tile, registers, left, at, first, {}); };
      const auto rest = [&](const PrimExpr& first) {
        return one_step(tile, registers, left, at, first, innermost.extent - first);
      };
      return builder_.blocks(innermost, 0, how_.packing.group(), false, whole, rest, unrolled_if(nest_.unrolls));
    }));
  }

  /// Adds to `totals` what each block of terms counts for.
  Body add_blocks(const Tile& tile, const Buffer& totals, const PrimExpr& left) {
    const int width = shape_.panel_width();
    return builder_.loops(all_but_last(nest_.depth), [&](const Substitution& block) {
      const Buffer sums = make_buffer("block_sums", how_.block_sum->dtype, totals->shape, "local");
      Body body = concatenated({allocate(sums)}, multiply(tile, sums, left, {nest_.depth.back()}, block));
      append(body, side_prefetches(block));
      for (int panel = 0; panel < shape_.panels; ++panel) {
        const auto add = [&](const PrimExpr& row, const PrimExpr& column) {
          const PrimExpr first = row * shape_.width() + panel * width;
          const PrimExpr scaled = in_columns(panel, column, [&](const PrimExpr& own) {
            return substitute(substitute(how_.scaled, block),
                              {{nest_.rows.var, tile.first_row + row}, {how_.block_sum, load(sums, {first + own})}});
          });
          return store(totals, vector_at(first + column), load(totals, vector_at(first + column)) + scaled);
        };
        append(body, for_each_register(tile.rows, add, 1));
      }
      return body;
    });
  }

  Body cleared(const Buffer& registers, int rows) {
    return for_each_register(rows, [&](const PrimExpr& row, const PrimExpr& column) {
      return store(registers, vector_at(row * shape_.width() + column), 0);
    });
  }

  Body emit(const Tile& tile) {
    const Buffer registers = make_buffer("registers", dtype_, {tile.rows * shape_.width()}, "local");
    const Substitution own_rows = {{nest_.rows.var, tile.first_row + nest_.rows.var}};
    const PrimExpr left = substitute(nest_.left, own_rows);
    const auto for_each_sum = [&](int rows, const PrimExpr& first, FunctionRef<PrimExpr(PrimExpr, PrimExpr)> value) {
      return for_each_register(rows, [&](const PrimExpr& row, const PrimExpr& column) {
        const PrimExprs kept = vector_at((tile.first_in_sums + first + row) * shape_.width() + column);
        return store(tile.sums, kept,
                     value(load(tile.sums, kept), load(registers, vector_at((first + row) * shape_.width() + column))));
      });
    };
    const auto added = [](const PrimExpr& earlier, const PrimExpr& own) { return earlier + own; };
    const PrimExpr is_first = nest_.sums ? nest_.is_first : prim_bool(true);
    Body body = {allocate(registers)};
    if (!nest_.guard) {
      const PrimExpr found = with_origins(left, nest_.depth, tile.rows, {}, body);
      append(body, how_.scaled ? concatenated(cleared(registers, tile.rows), add_blocks(tile, registers, found))
                               : multiply(tile, registers, found, nest_.depth, {}));
      // Each sweep starts from zero, so that a long sum is a blocked one.
      const auto keep = [&] {
        return for_each_sum(tile.rows, 0, [](const PrimExpr&, const PrimExpr& own) { return own; });
      };
      return concatenated(body, builder_.choose(is_first, keep, [&] { return for_each_sum(tile.rows, 0, added); }));
    }

    // Each tap is summed apart, unless no row has it, and is then added for the rows that do.
    append(body, builder_.when(is_first, [&] {
      return for_each_sum(tile.rows, 0, [&](const PrimExpr&, const PrimExpr&) { return prim_const(dtype_, 0); });
    }));
    return concatenated(body, builder_.loops(all_but_last(nest_.depth), [&](const Substitution& tap) {
      const Buffer counts = make_buffer("counts", kBool, {tile.rows}, "local");
      const PrimExpr guard = substitute(substitute(nest_.guard, own_rows), tap);
      const auto test = [&](const PrimExpr& row) {
        return Body{store(counts, {row}, builder_.at(guard, {{nest_.rows.var, row}}))};
      };
      PrimExpr any = load(counts, {0});
      for (int row = 1; row < tile.rows; ++row) any = exact_op(PrimKind::kBitOr, {any, load(counts, {row})});
      Body inner;
      const PrimExpr found = with_origins(substitute(left, tap), {nest_.depth.back()}, tile.rows, counts, inner);
      append(inner, multiply(tile, registers, found, {nest_.depth.back()}, tap));
      const auto add_row = [&](const PrimExpr& row) {
        return Body{if_stmt(load(counts, {row}), for_each_sum(1, row, added))};
      };
      append(inner, builder_.loop("row", tile.rows, add_row, LoopKind::kUnrolled));
      const Body tests = concatenated({allocate(counts)}, builder_.loop("row", tile.rows, test, LoopKind::kUnrolled));
      return concatenated(tests, {if_stmt(any, inner)});
    }));
  }

  NestBuilder& builder_;
  const ProductNest& nest_;
  const TileShape& shape_;
  Multiplication how_;
  /// Of the sums.
  DType dtype_;
  /// How many elements a column of a panel has along each reduced axis.
  PrimExprs steps_;
};

}  // namespace

Body emit_nest(NestBuilder& builder, const ProductNest& nest) { return ProductEmitter(builder, nest).emit(); }

}  // namespace relaxc
