// Operators that rearrange or repeat the elements of tensors.

#include "ops/common.h"
#include "ops/families.h"
#include "ops/gradient.h"

namespace relaxc {
namespace {

using Kind = Param::Kind;

const Param kShape("shape", Kind::kShape);
const Param kTensors("tensors", Kind::kTuple);
const Attr<std::optional<Ints>> kOrder("axes");
const Attr<Ints> kAxes("axis");
const Attr<std::optional<Ints>> kOptionalAxes("axis");
const Attr<int64_t> kAxis("axis");
const Attr<int64_t> kFirstAxis("axis", 0);
const Attr<std::optional<int64_t>> kOptionalAxis("axis");
const Attr<AttrValue> kConcatAxis("axis", 0);
const Attr<int64_t> kRepeats("repeats");
const Attr<Ints> kTiles("repeats");
const Attr<std::string> kIndexing("indexing", "ij");
const Attr<int64_t> kUpscale("upscale_factor");

/// Works out an extent of -1, and one of 0, which copies the input's unless the input is known to be empty.
Expr resolve_reshape(TypeContext& c) {
  const auto* written = c.arg(1)->as<ShapeNode>();
  if (!written) return {};
  PrimExprs shape = written->extents;
  const auto count = [&](int64_t value) { return std::ranges::count(shape, value, &PrimExpr::as_int); };
  const int64_t free_count = count(-1);
  if (free_count == 0 && count(0) == 0) return {};
  if (free_count > 1)
    throw c.error(codes::kInvalidArgument, "reshape can work out only one extent, but is given -1 twice");
  const std::optional<PrimExprs> from = c.tensor(0).shape;
  if (free_count == 0 && (!from || product(*from).is_int(0))) return {};
  if (!from) {
    throw c.wrong_argument(0, codes::kUnknownShape, "a tensor of known shape")
        .help("an extent of -1 is worked out from the others; name them with `R.match_cast`");
  }
  PrimExpr known = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis].is_int(0) && axis < from->size()) shape[axis] = (*from)[axis];
    if (!shape[axis].is_int(-1)) known = known * shape[axis];
  }
  if (free_count == 1 && known.is_int(0)) {
    throw c.error(codes::kShapeMismatch, "reshape cannot work out an extent of -1 beside one of 0");
  }
  for (PrimExpr& extent : shape) {
    if (extent.is_int(-1)) extent = c.analyzer().simplify(floordiv(product(*from), known));
  }
  return same_trees(shape, written->extents) ? Expr() : with_args(c, {c.arg(0), make_shape(shape)});
}

Type infer_reshape(TypeContext& c) {
  const TensorType& x = c.tensor(0);
  const std::optional<PrimExprs>& shape = c.shape(1).extents;
  if (shape) require_extents(c, *shape);
  if (x.shape && shape) {
    require_equal(c, product(*x.shape), product(*shape), "is given {} elements, but a shape that holds {}");
  }
  return c.result_shaped_by(1, x.dtype);
}

Type infer_flatten(TypeContext& c) {
  const TensorType& x = c.tensor(0);
  if (x.rank == 1) return &x;
  return is_ranked(x) ? c.result({product(c.extents(x))}, x.dtype) : c.result_of_rank(1, x.dtype);
}

Type infer_batch_flatten(TypeContext& c) {
  const TensorType& x = tensor_of_least_rank(c, 0, 2);
  if (!is_ranked(x)) return c.result_of_rank(2, x.dtype);
  const PrimExprs shape = c.extents(x);
  return c.result({shape[0], product(subrange(shape, 1))}, x.dtype);
}

std::vector<int> permutation(TypeContext& c, int rank) {
  if (const std::optional<Ints> order = c.attr(kOrder)) return c.axes(*order, rank);
  const std::vector<int> forwards = all_axes(rank);
  return {forwards.rbegin(), forwards.rend()};
}

Type infer_permute_dims(TypeContext& c) {
  const TensorType& x = c.tensor(0);
  const std::optional<Ints> order = c.attr(kOrder);
  const int rank = order ? static_cast<int>(order->size()) : x.rank;
  if (rank == kUnknownRank) return c.result_of_rank(rank, x.dtype);
  const PrimExprs shape = extents_at_rank(c, 0, rank);
  return c.result(at_axes(shape, permutation(c, rank)), x.dtype);
}

Type infer_expand_dims(TypeContext& c) {
  const TensorType& x = c.tensor(0);
  const Ints added = c.attr(kAxes);
  if (added.empty() || !is_ranked(x)) return added.empty() ? &x : c.result_of_rank(kUnknownRank, x.dtype);
  const std::vector<int> axes = c.axes(added, x.rank + static_cast<int>(added.size()));
  return c.result(merge_axes(c.extents(x), PrimExprs(axes.size(), 1), axes), x.dtype);
}

/// An axis whose extent is a constant other than 1 stays.
std::vector<int> squeezed_axes(TypeContext& c, const PrimExprs& shape) {
  const int rank = static_cast<int>(shape.size());
  const std::optional<Ints> given = c.attr(kOptionalAxes);
  std::vector<int> axes = given ? c.axes(*given, rank) : all_axes(rank);
  std::erase_if(axes, [&](int axis) { return shape[axis].as_int().value_or(1) != 1; });
  return axes;
}

Type infer_squeeze(TypeContext& c) {
  const TensorType& x = c.tensor(0);
  const bool is_decided = c.attr(kOptionalAxes) ? is_ranked(x) : x.shape && constant_extents(*x.shape);
  if (!is_decided) return c.result_of_rank(kUnknownRank, x.dtype);
  const PrimExprs shape = c.extents(x);
  const std::vector<int> axes = squeezed_axes(c, shape);
  for (const int axis : axes) require_equal(c, shape[axis], 1, "is given an axis of extent {} to remove, not {}");
  return c.result(without_axes(shape, axes), x.dtype);
}

PrimExpr squeeze(LoopContext& c, Indices i) {
  const std::vector<int> axes = squeezed_axes(c.types(), c.input(0).shape());
  return c.input(0)[merge_axes(i, PrimExprs(axes.size(), 0), axes)];
}

Type infer_broadcast_to(TypeContext& c) {
  const TensorType& x = c.tensor(0);
  const ShapeType& target = c.shape(1);
  if (target.extents) require_extents(c, *target.extents);
  if (is_ranked(x, target)) {
    require_broadcasts_to(c, 0, c.extents(x),
                          target.extents.value_or(c.extents(*tensor_type_of_rank(target.rank, kVoid))));
  }
  return c.result_shaped_by(1, x.dtype);
}

/// The shapes of the tensors to join, which have one rank. Empty if that is unknown.
std::vector<PrimExprs> joined_shapes(TypeContext& c, const TensorTypes& parts) {
  if (parts.empty()) throw c.error(codes::kArgumentCount, "{} needs at least one tensor", c.op_name());
  const int rank = (*std::ranges::max_element(parts, {}, [](const auto& part) { return part->rank; }))->rank;
  if (rank == kUnknownRank) return {};
  return mapped(parts, [&](const Ref<TensorType>& part) {
    if (part->rank == rank || !is_ranked(*part))
      return c.extents(is_ranked(*part) ? *part : *tensor_type_of_rank(rank, kVoid));
    throw c.error(codes::kRankMismatch, "{} needs tensors of one rank, but is given ranks {} and {}", c.op_name(),
                  part->rank, rank);
  });
}

void require_same_extents(TypeContext& c, const std::vector<PrimExprs>& shapes, int except_axis) {
  for (const PrimExprs& shape : shapes) {
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      if (axis == except_axis || same_tree(shapes[0][axis], shape[axis])) continue;
      require_equal(c, shapes[0][axis], shape[axis],
                    strf("is given extents {{}} and {{}} at axis {}, which must be equal", axis));
    }
  }
}

/// With no axis, the tensors are flattened first.
Expr flatten_concat(TypeContext& c) {
  if (!c.attr(kConcatAxis).is_none()) return {};
  const auto count = std::ssize(c.tensors(0));
  const auto* written = c.arg(0)->as<TupleNode>();
  Exprs flat;
  for (int64_t i = 0; i < count; ++i) {
    flat.push_back(call_op("flatten", {written ? written->fields[i] : make_tuple_item(c.arg(0), i)}));
  }
  return call_op("concat", {make_tuple(flat)});
}

int concat_axis(TypeContext& c, size_t rank) {
  const std::optional<int64_t> axis = c.attr(kConcatAxis).as_int();
  if (!axis) throw c.error(codes::kInvalidArgument, "`axis` of concat must be a constant integer");
  return c.axis(*axis, static_cast<int>(rank));
}

Type infer_concat(TypeContext& c) {
  const TensorTypes parts = c.tensors(0);
  const DType dtype = shared_dtype(c, parts);
  const std::vector<PrimExprs> shapes = joined_shapes(c, parts);
  if (shapes.empty()) return c.result_of_rank(kUnknownRank, dtype);
  const int axis = concat_axis(c, shapes[0].size());
  require_same_extents(c, shapes, axis);
  PrimExpr total = 0;
  for (const PrimExprs& shape : shapes) total = c.analyzer().simplify(total + shape[axis]);
  return c.result(replaced(shapes[0], axis, total), dtype);
}

/// `part(n)` for the last n from `first` up to `end` whose `starts[n]` is not above `index`.
PrimExpr choose_part(const PrimExpr& index, const PrimExprs& starts, size_t first, size_t end,
                     FunctionRef<PrimExpr(size_t)> part) {
  if (end - first == 1) return part(first);
  const size_t middle = (first + end) / 2;
  return if_then_else(index < starts[middle], choose_part(index, starts, first, middle, part),
                      choose_part(index, starts, middle, end, part));
}

PrimExpr concat(LoopContext& c, Indices i) {
  const int axis = concat_axis(c.types(), i.size());
  std::vector<Array> parts = c.inputs(0);
  std::erase_if(parts, [&](const Array& part) { return part.shape()[axis].is_int(0); });
  if (parts.empty()) return 0;
  PrimExprs starts = {0};
  for (const Array& part : parts) starts.push_back(c.types().analyzer().simplify(starts.back() + part.shape()[axis]));
  return choose_part(i[axis], starts, 0, parts.size(),
                     [&](size_t n) { return parts[n][replaced(i, axis, i[axis] - starts[n])]; });
}

Type infer_stack(TypeContext& c) {
  const TensorTypes parts = c.tensors(0);
  const DType dtype = shared_dtype(c, parts);
  const std::vector<PrimExprs> shapes = joined_shapes(c, parts);
  if (shapes.empty()) return c.result_of_rank(kUnknownRank, dtype);
  require_same_extents(c, shapes, -1);
  const int axis = c.axis(c.attr(kFirstAxis), static_cast<int>(shapes[0].size()) + 1);
  return c.result(merge_axes(shapes[0], {parts.size()}, {axis}), dtype);
}

PrimExpr stack(LoopContext& c, Indices i) {
  const std::vector<Array>& parts = c.inputs(0);
  const int axis = c.types().axis(c.attr(kFirstAxis), static_cast<int>(i.size()));
  const std::vector<int> starts = all_axes(static_cast<int>(parts.size()));
  return choose_part(i[axis], {starts.begin(), starts.end()}, 0, parts.size(),
                     [&](size_t n) { return parts[n][without_axes(i, {axis})]; });
}

Type infer_flip(TypeContext& c) {
  const TensorType& x = c.tensor(0);
  if (is_ranked(x)) c.axis(c.attr(kAxis), x.rank);
  return &x;
}

PrimExpr flip(LoopContext& c, Indices i) {
  const Array& x = c.input(0);
  const int axis = c.types().axis(c.attr(kAxis), x.rank());
  return x[replaced(i, axis, x.shape()[axis] - 1 - i[axis])];
}

Type infer_repeat(TypeContext& c) {
  const TensorType& x = c.tensor(0);
  const int64_t repeats = at_least(c, kRepeats, 0);
  const std::optional<int64_t> given = c.attr(kOptionalAxis);
  if (!is_ranked(x)) return c.result_of_rank(given ? kUnknownRank : 1, x.dtype);
  const PrimExprs shape = given ? c.extents(x) : PrimExprs{product(c.extents(x))};
  const int axis = given ? c.axis(*given, x.rank) : 0;
  return c.result(replaced(shape, axis, shape[axis] * repeats), x.dtype);
}

PrimExpr repeat(LoopContext& c, Indices i) {
  const Array& x = c.input(0);
  if (product(c.result_shape()).is_int(0)) return 0;
  const std::optional<int64_t> given = c.attr(kOptionalAxis);
  const int axis = given ? c.types().axis(*given, x.rank()) : 0;
  const PrimExpr source = floordiv(i[axis], c.attr(kRepeats));
  return x[given ? replaced(i, axis, source) : unflatten(source, x.shape())];
}

Type infer_tile(TypeContext& c) {
  const TensorType& x = c.tensor(0);
  const Ints tiles = c.attr(kTiles);
  require_extents(c, {tiles.begin(), tiles.end()});
  if (!is_ranked(x)) return c.result_of_rank(kUnknownRank, x.dtype);
  PrimExprs shape = concatenated(PrimExprs(std::max<int64_t>(std::ssize(tiles) - x.rank, 0), 1), c.extents(x));
  for (size_t back = 1; back <= tiles.size(); ++back) {
    shape[shape.size() - back] = shape[shape.size() - back] * tiles[tiles.size() - back];
  }
  return c.result(shape, x.dtype);
}

PrimExpr tile(LoopContext& c, Indices i) {
  const Array& x = c.input(0);
  if (product(c.result_shape()).is_int(0)) return 0;
  const size_t added = i.size() - x.rank();
  return x[mapped(all_axes(x.rank()), [&](int axis) {
    const bool is_tiled = !same_tree(x.shape()[axis], c.result_shape()[added + axis]);
    return is_tiled ? floormod(i[added + axis], x.shape()[axis]) : i[added + axis];
  })];
}

/// The axis of the results along which tensor `n` of `count` varies.
size_t grid_axis(TypeContext& c, size_t n, size_t count) {
  return choice(c, kIndexing, {"ij", "xy"}) == "xy" && n < 2 && count > 1 ? 1 - n : n;
}

Type infer_meshgrid(TypeContext& c) {
  const TensorTypes parts = c.tensors(0);
  if (parts.empty()) throw c.error(codes::kArgumentCount, "meshgrid needs at least one tensor");
  PrimExprs shape(parts.size());
  for (size_t n = 0; n < parts.size(); ++n) {
    if (parts[n]->rank > 1) throw c.wrong_argument(0, codes::kRankMismatch, "tensors of rank 1");
    shape[grid_axis(c, n, parts.size())] = parts[n]->shape ? product(*parts[n]->shape) : c.unknown_extent();
  }
  return tuple_type(Types(parts.size(), c.result(shape, shared_dtype(c, parts))));
}

void meshgrid_loops(LoopContext& c) {
  const std::vector<Array>& parts = c.inputs(0);
  for (size_t n = 0; n < parts.size(); ++n) {
    c.output([&](Indices i) { return parts[n][PrimExprs(parts[n].rank(), i[grid_axis(c.types(), n, parts.size())])]; });
  }
}

Type infer_pixel_shuffle(TypeContext& c) {
  const TensorType& x = tensor_of_least_rank(c, 0, 3);
  const PrimExpr factor = at_least(c, kUpscale, 1);
  if (!is_ranked(x)) return &x;
  const PrimExprs shape = c.extents(x);
  const PrimExprs last = subrange(shape, x.rank - 3);
  c.require(eq(floormod(last[0], factor * factor), 0), "nn.pixel_shuffle needs a multiple of {} channels, but has {}",
            {factor * factor, last[0]});
  return c.result(concatenated(subrange(shape, 0, x.rank - 3),
                               {floordiv(last[0], factor * factor), last[1] * factor, last[2] * factor}),
                  x.dtype);
}

PrimExpr pixel_shuffle(LoopContext& c, Indices i) {
  const int64_t factor = c.attr(kUpscale);
  const PrimExprs last = subrange(i, i.size() - 3);
  const PrimExpr channel = (last[0] * factor + floormod(last[1], factor)) * factor + floormod(last[2], factor);
  return c.input(
      0)[concatenated(subrange(i, 0, i.size() - 3), {channel, floordiv(last[1], factor), floordiv(last[2], factor)})];
}

Exprs permute_gradient(GradientContext& g) {
  if (g.call().attrs["axes"].is_none()) return {g.dy().op("permute_dims")};
  const Ints axes = g.axes("axes");
  Ints inverse(axes.size());
  for (size_t i = 0; i < axes.size(); ++i) inverse[axes[i]] = static_cast<int64_t>(i);
  return {g.dy().permute(inverse)};
}

/// Of `concat` and `stack`.
Exprs joined_gradient(GradientContext& g) {
  const Types parts = flatten_once(g.call().args[0]->type);
  const std::optional<int64_t> given = g.call().attrs["axis"].as_int();
  const auto rank = std::ssize(g.result_shape());
  const int64_t axis = (given.value_or(0) + rank) % rank;
  const bool keeps_shapes = given && g.call().is_op("concat");
  PrimExprs ends = {0};
  for (const Type& part : parts)
    ends.push_back(ends.back() + (keeps_shapes ? g.shape_of(part)[axis] : (given ? 1 : product(g.shape_of(part)))));
  if (const std::optional<Extents> cuts = constant_extents(ends); cuts && keeps_shapes && parts.size() > 1)
    return {g.dy().op("split", {{"indices_or_sections", Ints(cuts->begin() + 1, cuts->end() - 1)}, {"axis", axis}})};
  Exprs pieces;
  for (size_t i = 0; i < parts.size(); ++i)
    pieces.push_back(g.dy().slice({axis}, {ends[i]}, {ends[i + 1]}).reshape(g.shape_of(parts[i])));
  return {make_tuple(pieces)};
}

Exprs repeat_gradient(GradientContext& g) {
  const bool is_flat = g.call().attrs["axis"].is_none();
  PrimExprs apart = is_flat ? PrimExprs{product(g.shape())} : g.shape();
  const int64_t copies = is_flat ? 1 : g.axes("axis")[0] + 1;
  apart.insert(apart.begin() + copies, g.call().attrs["repeats"].as_int().value_or(1));
  return {g.dy().reshape(apart).reduce("sum", {copies}).reshape(g.shape())};
}

Exprs tile_gradient(GradientContext& g) {
  const size_t rank = g.result_shape().size();
  const PrimExprs own = concatenated(PrimExprs(rank - g.shape().size(), 1), g.shape());
  const Ints given = AttrTraits<Ints>::read(g.call().attrs["repeats"]);
  const Ints repeats = concatenated(Ints(rank - given.size(), 1), given);
  PrimExprs apart;
  Ints copies;
  for (size_t i = 0; i < rank; ++i) {
    copies.push_back(std::ssize(apart));
    append(apart, PrimExprs{repeats[i], own[i]});
  }
  return {g.dy().reshape(apart).reduce("sum", copies).reshape(g.shape())};
}

}  // namespace

OpFamily manipulation_ops() {
  static const OpDef ops[] = {
      {.name = "reshape",
       .doc = "The same elements in another shape. One extent may be -1, and 0 keeps the extent of a non-empty `x`.",
       .params = {"x", kShape},
       .trait = Trait::kView,
       .canonical = resolve_reshape,
       .infer = infer_reshape,
       .element = same_position,
       .gradient = reshaped_gradient},
      {.name = "flatten",
       .doc = "The same elements along one axis.",
       .params = {"x"},
       .infer = infer_flatten,
       .element = same_position,
       .gradient = reshaped_gradient},
      {.name = "nn.batch_flatten",
       .doc = "Flattens all axes but the first.",
       .params = {"data"},
       .infer = infer_batch_flatten,
       .element = same_position,
       .gradient = reshaped_gradient},
      {.name = "permute_dims",
       .doc = "Puts the axes in the order `axes`, or reverses them.",
       .params = {"x", kOrder},
       .infer = infer_permute_dims,
       .element = [](LoopContext& c,
                     Indices i) { return c.input(0)[merge_axes({}, i, permutation(c.types(), c.input(0).rank()))]; },
       .gradient = permute_gradient},
      {.name = "expand_dims",
       .doc = "Adds axes of extent 1, at the positions `axis` of the result.",
       .params = {"x", kAxes},
       .infer = infer_expand_dims,
       .element =
           [](LoopContext& c, Indices i) {
             return c.input(0)[without_axes(i, c.types().axes(c.attr(kAxes), static_cast<int>(i.size())))];
           },
       .gradient = reshaped_gradient},
      {.name = "squeeze",
       .doc = "Removes the axes of extent 1 among `axis`, or all of them. A symbolic extent in `axis` must be 1.",
       .params = {"x", kOptionalAxes},
       .infer = infer_squeeze,
       .element = squeeze,
       .gradient = reshaped_gradient},
      {.name = "broadcast_to",
       .doc = "Repeats `x` along its axes of extent 1 and along new leading ones.",
       .params = {"x", kShape},
       .infer = infer_broadcast_to,
       .element = [](LoopContext& c, Indices i) { return c.broadcast(c.input(0), i); },
       .gradient = [](GradientContext& g) -> Exprs { return {g.fit(g.dy(), 0)}; }},
      {.name = "concat",
       .doc = "Joins the tensors along `axis`. With None, they are flattened first.",
       .params = {kTensors, kConcatAxis},
       .canonical = flatten_concat,
       .infer = infer_concat,
       .element = concat,
       .gradient = joined_gradient},
      {.name = "stack",
       .doc = "Joins tensors of one shape along a new axis.",
       .params = {kTensors, kFirstAxis},
       .infer = infer_stack,
       .element = stack,
       .gradient = joined_gradient},
      {.name = "flip",
       .doc = "Reverses the order along `axis`.",
       .params = {"data", kAxis},
       .trait = Trait::kAlongAxis,
       .infer = infer_flip,
       .element = flip,
       .gradient = [](GradientContext& g) -> Exprs { return {g.dy().op("flip", g.call().attrs)}; }},
      {.name = "repeat",
       .doc = "Repeats each element along `axis`, or of the flattened tensor.",
       .params = {"data", kRepeats, kOptionalAxis},
       .trait = Trait::kAlongAxis,
       .infer = infer_repeat,
       .element = repeat,
       .gradient = repeat_gradient},
      {.name = "tile",
       .doc = "Repeats the whole tensor along its last axes.",
       .params = {"data", kTiles},
       .infer = infer_tile,
       .element = tile,
       .gradient = tile_gradient},
      {.name = "meshgrid",
       .doc = "Broadcasts each vector along the axes of the others. With \"xy\", the first two axes swap.",
       .params = {kTensors, kIndexing},
       .infer = infer_meshgrid,
       .loops = meshgrid_loops},
      {.name = "nn.pixel_shuffle",
       .doc = "Moves groups of channels into squares of pixels: [..., c * r * r, h, w] becomes [..., c, h * r, w * r].",
       .params = {"data", kUpscale},
       .infer = infer_pixel_shuffle,
       .element = pixel_shuffle},
  };
  return ops;
}

}  // namespace relaxc
