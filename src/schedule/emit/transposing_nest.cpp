// A map that reads along one axis and writes along another goes a square at a time. It computes the square in vectors
// along the first, transposes it in registers, and stores it in vectors along the second.

#include "arith/build.h"
#include "schedule/emit/nests.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// Shuffles are cheapest when they move elements within parts of a vector of this size, or whole parts.
constexpr int kPartBytes = 16;

/// Interleaves each two rows that are `distance` apart, in pieces of `unit` elements and within each `group` of lanes.
Buffer interleaved(const Buffer& square, int side, int distance, int unit, int group, Body& body) {
  const Buffer next = make_buffer("shuffled", square->dtype, square->shape, "local");
  body.push_back(allocate(next));
  const PrimExpr lane = ramp(0, 1, side);
  const PrimExpr piece = floordiv(floormod(lane, group), unit);
  const PrimExpr column = floordiv(lane, group) * group + floordiv(piece, 2) * unit + floormod(lane, unit);
  const PrimExpr offsets = floormod(piece, 2) * (distance * side) + column;
  for (int row = 0; row < side; ++row) {
    const PrimExpr base = (row & ~distance) * side + ((row & distance) != 0 ? group / 2 : 0);
    body.push_back(store(next, {ramp(row * side, 1, side)},
                         load(square, {exact_op(PrimKind::kAdd, {broadcast(base, side), offsets})})));
  }
  return next;
}

/// Transposes each small square of parts, and then the square that those make.
Buffer transposed(Buffer square, int side, Body& body) {
  const int part = std::min(side, kPartBytes / static_cast<int>(square->dtype.size()));
  for (int distance = part / 2; distance >= 1; distance /= 2)
    square = interleaved(square, side, distance, 1, part, body);
  for (int distance = side / 2; distance >= part; distance /= 2)
    square = interleaved(square, side, distance, part, side, body);
  return square;
}

}  // namespace

Body emit_nest(NestBuilder& builder, const TransposingNest& nest) {
  const int side = nest.side;
  const Axis& read = nest.stage.axes[nest.read];
  const Axis& written = nest.stage.axes.back();
  // The last square moves back over its neighbour.
  const auto squares = [&](const Axis& axis, NestBuilder::AtIndex inside) {
    return builder.loop(axis.var->text, ceildiv(axis.extent, side), [&](const PrimExpr& index) {
      Body body;
      const PrimExpr first = builder.name("first", minimum(index * side, axis.extent - side), body);
      return concatenated(body, inside(first));
    });
  };
  const auto one_square = [&](const Stage& plane, const PrimExpr& first_read, const PrimExpr& first_written) {
    const Buffer square = make_buffer("square", plane.output->dtype, {side * side}, "local");
    const auto compute = [&](const PrimExpr& row) {
      Vectorizer vectorizer(builder.analyzer, read.var, first_read, side);
      const PrimExpr value = substitute(plane.value, {{written.var, first_written + row}});
      return Body{store(square, {ramp(row * side, 1, side)}, vectorizer(value))};
    };
    Body body = concatenated({allocate(square)}, builder.loop("row", side, compute, unrolled_if(nest.unrolls)));
    const Buffer result = transposed(square, side, body);
    const auto put = [&](const PrimExpr& row) {
      Vectorizer vectorizer(builder.analyzer, written.var, first_written, side);
      return Body{vectorizer.store(plane.output, substitute(plane.indices, {{read.var, first_read + row}}),
                                   load(result, {row * side + vectorizer.lane()}))};
    };
    return concatenated(body, builder.loop("row", side, put, LoopKind::kUnrolled));
  };
  Axes others = all_but_last(nest.stage.axes);
  others.erase(others.begin() + static_cast<ptrdiff_t>(nest.read));
  return builder.loops(others, [&](const Substitution& values) {
    const Stage plane = builder.at(nest.stage, values);
    return squares(read, [&](const PrimExpr& first_read) {
      return squares(written, [&](const PrimExpr& first) { return one_square(plane, first_read, first); });
    });
  });
}

}  // namespace relaxc
