// A map that reads along one axis and writes along another goes a square tile at a time. It computes the tile in
// vectors along the first, transposes it in registers, and stores it in vectors along the second.

#include <bit>

#include "arith/build.h"
#include "schedule/nests.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// Of a task, in each of the two directions.
constexpr int64_t kTaskSide = 96;

/// Taking the even elements and then the odd ones, once for each bit of `side`, transposes a square.
Buffer transposed(NestBuilder& builder, Buffer square, int side, Body& body) {
  for (int round = 0; round < std::countr_zero(static_cast<unsigned>(side)); ++round) {
    const Buffer next = make_buffer("shuffled", square->dtype, square->shape, "local");
    const Axes axes = {{prim_var("odd"), 2}, {prim_var("pair"), side / 2}};
    const auto pick = [&](const Substitution& at) {
      const PrimExpr& odd = at.at(axes[0].var);
      const PrimExpr& pair = at.at(axes[1].var);
      return Body{store(next, {ramp((odd * (side / 2) + pair) * side, 1, side)},
                        load(square, {ramp(pair * (2 * side) + odd, 2, side)}))};
    };
    body.push_back(allocate(next));
    append(body, builder.loops(axes, pick, LoopKind::kUnrolled));
    square = next;
  }
  return square;
}

/// `stage` has just the two axes.
Body plane_nest(NestBuilder& builder, const Stage& stage, const Axis& read, const Axis& written) {
  const int side = lanes_for(builder, stage);
  const auto tiles = [&](const Axis& axis, FunctionRef<Body(const NestBuilder::Tile&)> inside) {
    return builder.loop(axis.var->text, ceildiv(axis.extent, side), [&](const PrimExpr& index) {
      Body body;
      const PrimExpr count = builder.analyzer.can_prove_divisible(axis.extent, side)
                                 ? PrimExpr(side)
                                 : builder.name("count", minimum(axis.extent - index * side, side), body);
      return concatenated(body, inside({index * side, count}));
    });
  };
  const auto along = [&](const Axis& axis, const NestBuilder::Tile& tile) {
    return Vectorizer(builder.analyzer, axis.var, tile.first, side, tile.count.is_int(side) ? PrimExpr() : tile.count);
  };
  return tiles(read, [&](const NestBuilder::Tile& rows) {
    return tiles(written, [&](const NestBuilder::Tile& columns) {
      const Buffer square = make_buffer("square", stage.output->dtype, {side * side}, "local");
      Body body = concatenated({allocate(square)}, builder.loop("column", side, [&](const PrimExpr& column) {
        const auto put = [&](const PrimExpr& value) {
          return Body{store(square, {ramp(column * side, 1, side)}, value)};
        };
        return builder.choose(
            column < columns.count,
            [&] { return put(along(read, rows)(builder.at(stage.value, {{written.var, columns.first + column}}))); },
            [&] { return put(prim_const(square->dtype, 0)); });
      }));
      const Buffer result = transposed(builder, square, side, body);
      return concatenated(body, builder.loop("row", rows.count, [&](const PrimExpr& row) {
        Vectorizer vectorizer = along(written, columns);
        return Body{vectorizer.store(stage.output, substitute(stage.indices, {{read.var, rows.first + row}}),
                                     load(result, {row * side + vectorizer.lane()}))};
      }));
    });
  });
}

}  // namespace

std::optional<size_t> axis_to_transpose(NestBuilder& builder, const Stage& stage) {
  const int lanes = lanes_for(builder, stage);
  if (stage.axes.empty() || is_short(stage.axes.back(), lanes) ||
      builder.is_contiguous(stage.value, stage.axes.back().var))
    return std::nullopt;
  for (size_t i = stage.axes.size() - 1; i-- > 0;) {
    const Axis& axis = stage.axes[i];
    const bool is_read = any_node(stage.value, [&](const PrimExpr& e) { return e->buffer && uses_var(e, axis.var); });
    if (is_read && !is_short(axis, lanes) && builder.is_contiguous(stage.value, axis.var)) return i;
  }
  return std::nullopt;
}

Body transposing_nest(NestBuilder& builder, const Stage& stage, size_t axis, Threads threads) {
  const auto planes = [&](const Stage& part, size_t read) {
    Axes others = all_but_last(part.axes);
    others.erase(others.begin() + static_cast<ptrdiff_t>(read));
    return builder.loops(others, [&](const Substitution& at) {
      return plane_nest(builder, builder.at(part, at), part.axes[read], part.axes.back());
    });
  };
  if (threads == Threads::kOne) return planes(stage, axis);
  PrimExprs sizes(stage.axes.size(), 1);
  sizes[axis] = sizes.back() = kTaskSide;
  return builder.parallel_tiles(
      stage.axes, sizes, [&](const auto& tiles) { return planes(builder.restricted(stage, stage.axes, tiles), 0); });
}

}  // namespace relaxc
