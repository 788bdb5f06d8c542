// Operators that read or write at positions that another tensor gives. A negative index counts from the end.

#include <limits>

#include "ops/common.h"
#include "ops/families.h"
#include "ops/gradient.h"
#include "ops/procedure.h"

namespace relaxc {
namespace {

using Kind = Param::Kind;

const Param kIndexTuple("indices", Kind::kTuple);
const Attr<std::optional<int64_t>> kTakeAxis("axis");
const Attr<std::string> kMode("mode", "fast");
const Attr<int64_t> kAxis("axis", 0);
const Attr<int64_t> kBatchDims("batch_dims", 0);
const Attr<std::string> kReduction("reduction", "update");
const Attr<bool> kAccumulate("accumulate", false);
const Attr<int64_t> kSeqAxis("seq_axis", 1);
const Attr<int64_t> kBatchAxis("batch_axis", 0);

Type infer_take(TypeContext& c) {
  const TensorType& x = c.attr(kTakeAxis) ? c.tensor(0) : c.tensor_of_rank(0, 1);
  const Ref<TensorType> indices = tensor_or_prim(c, 1);
  if (!or_else(indices->dtype, kInt64).is_integer()) throw c.wrong_argument(1, codes::kDTypeMismatch, "integers");
  if (choice(c, kMode, {"fast", "clip", "wrap", "nan"}) == "nan") c.float_tensor(0);
  if (!is_ranked(x, *indices)) return c.result_of_rank(kUnknownRank, x.dtype);
  const PrimExprs shape = c.extents(x);
  const int axis = c.axis(c.attr(kTakeAxis).value_or(0), x.rank);
  return c.result(concatenated(concatenated(subrange(shape, 0, axis), c.extents(*indices)), subrange(shape, axis + 1)),
                  x.dtype);
}

PrimExpr take(LoopContext& c, Indices i) {
  const Array& x = c.input(0);
  const Array& indices = c.input(1);
  const int axis = c.types().axis(c.attr(kTakeAxis).value_or(0), x.rank());
  const PrimExpr& extent = x.shape()[axis];
  const auto at = [&](const PrimExpr& index) {
    return x[concatenated(concatenated(subrange(i, 0, axis), {index}), subrange(i, axis + indices.rank()))];
  };
  PrimExpr index = indices[subrange(i, axis, axis + indices.rank())];
  const std::string mode = c.attr(kMode);
  if (mode != "fast") index = cast(kInt64, index);
  if (mode == "nan") return if_then_else(is_within(index, extent), at(index), std::numeric_limits<double>::quiet_NaN());
  if (mode == "clip") index = maximum(minimum(index, extent - 1), 0);
  if (mode == "wrap") index = floormod(index, maximum(extent, 1));
  return at(c.checked_index(index, extent, 1));
}

/// The indices name a position along `axis`, and lie within the data along every other axis.
void require_element_indices(TypeContext& c) {
  const TensorType& x = c.tensor(0);
  c.integer_tensor(1);
  if (!is_ranked(x)) return;
  const int axis = c.axis(c.attr(kAxis), x.rank);
  const PrimExprs shape = without_axes(c.extents(x), {axis});
  const PrimExprs indices = without_axes(extents_at_rank(c, 1, x.rank), {axis});
  for (size_t i = 0; i < shape.size(); ++i) {
    c.require(indices[i] <= shape[i], strf("{} is given {{}} indices across an axis of extent {{}}", c.op_name()),
              {indices[i], shape[i]});
  }
}

PrimExprs element_position(LoopContext& c, Indices i) {
  const Array& x = c.input(0);
  const int axis = c.types().axis(c.attr(kAxis), x.rank());
  return replaced(i, axis, c.checked_index(c.input(1)[i], x.shape()[axis], 1));
}

Type infer_gather_elements(TypeContext& c) {
  require_element_indices(c);
  return c.result_like(c.tensor(1), c.tensor(0).dtype);
}

/// The shape of what the rows of the indices pick from the data. Missing if its rank is unknown.
std::optional<PrimExprs> picked_shape(TypeContext& c, int64_t batch_rank) {
  const TensorType& x = c.tensor(0);
  c.integer_tensor(1);
  const TensorType& indices = tensor_of_least_rank(c, 1, static_cast<int>(std::min<int64_t>(batch_rank, kMaxRank)) + 1);
  const std::optional<int64_t> depth = indices.shape ? indices.shape->back().as_int() : std::nullopt;
  if (!is_ranked(x) || !depth) {
    if (c.wants_exact()) throw c.wrong_argument(1, codes::kUnknownShape, "a tensor whose last extent is a constant");
    return std::nullopt;
  }
  if (*depth < 0 || *depth > x.rank - batch_rank) {
    throw c.error(codes::kRankMismatch, "{} is given rows of {} indices, but can index only {} of the axes of {}",
                  c.op_name(), *depth, x.rank - batch_rank, c.arg_name(0));
  }
  const PrimExprs shape = c.extents(x);
  for (int64_t i = 0; i < batch_rank; ++i) {
    require_equal(c, shape[i], (*indices.shape)[i], "is given {} batches of data, but {} of indices");
  }
  return concatenated(subrange(*indices.shape, 0, indices.rank - 1), subrange(shape, batch_rank + *depth));
}

/// Where the element `i` of `picked_shape` lies in the data.
PrimExprs picked_position(LoopContext& c, Indices i, int64_t batch_rank) {
  const Array& indices = c.input(1);
  const PrimExprs row = subrange(i, 0, indices.rank() - 1);
  PrimExprs position = subrange(i, 0, batch_rank);
  for (int64_t n = 0; n < *indices.shape().back().as_int(); ++n) {
    position.push_back(c.checked_index(indices[concatenated(row, {n})], c.input(0).shape()[batch_rank + n], 1));
  }
  return concatenated(position, subrange(i, row.size()));
}

Type infer_gather_nd(TypeContext& c) {
  const std::optional<PrimExprs> shape = picked_shape(c, at_least(c, kBatchDims, 0));
  return shape ? c.result(*shape, c.tensor(0).dtype) : c.result_of_rank(kUnknownRank, c.tensor(0).dtype);
}

/// The shape of `data[indices]`, for a tuple of index tensors that broadcast together. Missing if its rank is unknown.
std::optional<PrimExprs> indexed_shape(TypeContext& c) {
  const TensorTypes indices = c.tensors(1);
  const TensorType& x = tensor_of_least_rank(c, 0, static_cast<int>(indices.size()));
  if (indices.empty()) throw c.error(codes::kArgumentCount, "{} needs at least one tensor of indices", c.op_name());
  for (const Ref<TensorType>& index : indices) {
    if (!or_else(index->dtype, kInt64).is_integer())
      throw c.wrong_argument(1, codes::kDTypeMismatch, "integer tensors");
  }
  const Ref<TensorType> common = broadcast_result(c, indices, kInt64);
  if (!is_ranked(x, *common)) return std::nullopt;
  return concatenated(c.extents(*common), subrange(c.extents(x), indices.size()));
}

/// Where the element `i` of `shape`, which is the `indexed_shape`, lies in the data.
PrimExprs indexed_position(LoopContext& c, const PrimExprs& shape, Indices i) {
  const Array& x = c.input(0);
  const size_t common_rank = shape.size() - (x.rank() - c.inputs(1).size());
  PrimExprs position;
  for (const Array& index : c.inputs(1)) {
    const PrimExpr given = index[c.broadcast_indices(index.shape(), subrange(shape, 0, common_rank), i)];
    position.push_back(c.checked_index(given, x.shape()[position.size()], 1));
  }
  return concatenated(position, subrange(i, common_rank));
}

Type infer_index_tensor(TypeContext& c) {
  const std::optional<PrimExprs> shape = indexed_shape(c);
  return shape ? c.result(*shape, c.tensor(0).dtype) : c.result_of_rank(kUnknownRank, c.tensor(0).dtype);
}

std::string reduction_of(TypeContext& c) { return choice(c, kReduction, {"update", "add", "mul", "min", "max"}); }

/// Copies the data, and then applies one update for each point of `shape`, in row-major order.
void scatter(LoopContext& c, const PrimExprs& shape, const std::string& reduction,
             FunctionRef<PrimExprs(Indices)> position, FunctionRef<PrimExpr(Indices)> update) {
  const Buffer out = c.output_buffer();
  c.emit("copy", out->shape, [&](Indices i) { return Body{store(out, i, c.input(0)[i])}; });
  c.emit("scatter", {}, [&](Indices) {
    Procedure p;
    // The last axes that no index depends on are a slice, which is found once.
    const PrimExprs i = mapped(shape, [](const PrimExpr&) { return prim_var("i"); });
    const PrimExprs found = position(i);
    size_t outer = shape.size();
    while (outer > 0 && std::ranges::none_of(found, [&](const PrimExpr& index) {
             return index != i[outer - 1] && uses_var(index, i[outer - 1]);
           }))
      --outer;
    const PrimExprs slice = subrange(shape, outer);
    PrimExprs places = subrange(shape, 0, outer);
    if (outer > 0) places[0] = select(product(slice) > 0, places[0], 0);
    p.repeat(places, [&](Indices place) {
      const PrimExprs whole = concatenated(place, subrange(i, outer));
      const PrimExprs start = mapped(position(whole), [&](const PrimExpr& index) { return p.let("position", index); });
      p.repeat(slice, [&](Indices within) {
        const PrimExprs target = mapped(start, [&](const PrimExpr& index) {
          const int axis = index_of(subrange(i, outer), index);
          return axis < 0 ? index : within[axis];
        });
        const PrimExpr old = out->dtype.is_bool() ? cast(kInt8, load(out, target)) : load(out, target);
        PrimExpr value = update(concatenated(place, within));
        if (reduction == "add") value = old + value;
        if (reduction == "mul") value = old * value;
        if (reduction == "min") value = minimum(old, value);
        if (reduction == "max") value = maximum(old, value);
        p.set(out, target, value);
      });
    });
    return p.finish();
  });
}

void require_updates(TypeContext& c, const PrimExprs& wanted) {
  const PrimExprs given = extents_at_rank(c, 2, static_cast<int>(wanted.size()));
  for (size_t i = 0; i < wanted.size(); ++i) {
    require_equal(c, wanted[i], given[i], strf("needs {{}} updates along axis {}, but is given {{}}", i));
  }
}

Type infer_scatter_elements(TypeContext& c) {
  reduction_of(c);
  c.common_dtype(0, 2);
  require_element_indices(c);
  if (is_ranked(c.tensor(1))) require_updates(c, c.extents(c.tensor(1)));
  return &c.tensor(0);
}

void scatter_elements_loops(LoopContext& c) {
  scatter(
      c, c.input(1).shape(), c.attr(kReduction), [&](Indices i) { return element_position(c, i); },
      [&](Indices i) { return c.input(2)[i]; });
}

Type infer_scatter_nd(TypeContext& c) {
  reduction_of(c);
  c.common_dtype(0, 2);
  if (const std::optional<PrimExprs> shape = picked_shape(c, 0)) require_updates(c, *shape);
  return &c.tensor(0);
}

void scatter_nd_loops(LoopContext& c) {
  scatter(
      c, c.input(2).shape(), c.attr(kReduction), [&](Indices i) { return picked_position(c, i, 0); },
      [&](Indices i) { return c.input(2)[i]; });
}

Type infer_index_put(TypeContext& c) {
  c.common_dtype(0, 2);
  const std::optional<PrimExprs> shape = indexed_shape(c);
  if (shape && is_ranked(c.tensor(2))) require_broadcasts_to(c, 2, c.extents(c.tensor(2)), *shape);
  return &c.tensor(0);
}

void index_put_loops(LoopContext& c) {
  const PrimExprs shape = *indexed_shape(c.types());
  const Array& values = c.input(2);
  scatter(
      c, shape, c.attr(kAccumulate) ? "add" : "update", [&](Indices i) { return indexed_position(c, shape, i); },
      [&](Indices i) { return values[c.broadcast_indices(values.shape(), shape, i)]; });
}

Type infer_reverse_sequence(TypeContext& c) {
  const TensorType& x = c.tensor(0);
  c.integer_tensor(1);
  const PrimExpr lengths = extents_at_rank(c, 1, 1)[0];
  if (!is_ranked(x)) return &x;
  const std::vector<int> axes = c.axes({c.attr(kSeqAxis), c.attr(kBatchAxis)}, x.rank);
  require_equal(c, c.extents(x)[axes[1]], lengths, "is given {} sequences, but {} lengths");
  return &x;
}

PrimExpr reverse_sequence(LoopContext& c, Indices i) {
  const Array& x = c.input(0);
  const std::vector<int> axes = c.types().axes({c.attr(kSeqAxis), c.attr(kBatchAxis)}, x.rank());
  const PrimExpr length = clamped(cast(kInt64, c.input(1)[{i[axes[1]]}]), 0, x.shape()[axes[0]]);
  const PrimExpr& step = i[axes[0]];
  return x[replaced(i, axes[0], select(step < length, length - 1 - step, step))];
}

Exprs take_gradient(GradientContext& g) {
  if (*g.call().attrs["mode"].as<std::string>() != "fast" || !g.call().args[1]->type->is<TensorType>())
    throw g.needs("a tensor of indices, and the mode \"fast\"");
  return {g.dy().call("grad.take_backward", g.call().args, {{"axis", g.call().attrs["axis"]}})};
}

int taken_axis(TypeContext& c) { return c.axis(c.call().attrs["axis"].as_int().value_or(0), c.tensor(1).rank); }

Type infer_take_backward(TypeContext& c) {
  if (!c.wants_exact()) return &c.tensor(1);
  const PrimExprs shape = c.extents(c.tensor(1));
  const PrimExprs leading = concatenated(subrange(shape, 0, taken_axis(c)), c.extents(c.integer_tensor(2)));
  require_shape(c, 0, concatenated(leading, subrange(shape, taken_axis(c) + 1)));
  return &c.tensor(1);
}

void take_backward_loops(LoopContext& c) {
  const Array& gradient = c.input(0);
  const Array& indices = c.input(2);
  const int axis = taken_axis(c.types());
  const Buffer out = c.output_buffer();
  c.emit("zeros", out->shape, [&](Indices at) { return Body{store(out, at, 0)}; });
  c.emit("add", subrange(out->shape, 0, axis), [&](Indices outer) {
    const PrimExprs inner = mapped(subrange(gradient.shape(), axis), [](const PrimExpr&) { return prim_var("i"); });
    const PrimExpr row = c.checked_index(indices[subrange(inner, 0, indices.rank())], out->shape[axis], 2);
    const PrimExprs to = concatenated(concatenated(outer, {row}), subrange(inner, indices.rank()));
    Body body = {store(out, to, load(out, to) + gradient[concatenated(outer, inner)])};
    for (size_t i = inner.size(); i-- > 0;) body = {loop(inner[i], gradient.shape()[axis + i], body)};
    return body;
  });
}

Exprs gather_gradient(GradientContext& g) {
  Attrs attrs = {{"reduction", "add"}};
  const bool is_nd = g.call().is_op("gather_nd");
  if (is_nd && g.call().attrs["batch_dims"].as_int() != 0) throw g.needs("`batch_dims` to be 0");
  if (!is_nd) attrs.set("axis", g.call().attrs["axis"]);
  return {g.x().op("zeros_like").call(is_nd ? "scatter_nd" : "scatter_elements", {g.x(1), g.dy()}, attrs)};
}

}  // namespace

OpFamily indexing_ops() {
  static const OpDef ops[] = {
      {.name = "take",
       .doc =
           "The slices of `x` at `indices` along `axis`. An index out of range is an error in the mode \"fast\"; the "
           "other modes \"clip\" it, \"wrap\" it or give \"nan\".",
       .params = {"x", {"indices", Kind::kLeaf}, kTakeAxis, kMode},
       .trait = Trait::kLooksUp,
       .infer = infer_take,
       .element = take,
       .gradient = take_gradient},
      {.name = "grad.take_backward",
       .doc = "The gradient of `take` with respect to `x`.",
       .params = {"output_grad", "x", "indices", Attr<std::optional<int64_t>>("axis")},
       .infer = infer_take_backward,
       .loops = take_backward_loops},
      {.name = "gather_elements",
       .doc = "For each element of `indices`, the element of `data` at that index along `axis`.",
       .params = {"data", "indices", kAxis},
       .trait = Trait::kLooksUp,
       .infer = infer_gather_elements,
       .element = [](LoopContext& c, Indices i) { return c.input(0)[element_position(c, i)]; },
       .gradient = gather_gradient},
      {.name = "gather_nd",
       .doc = "For each row of `indices`, the slice of `data` whose leading indices, after `batch_dims`, are that row.",
       .params = {"data", "indices", kBatchDims},
       .trait = Trait::kLooksUp,
       .infer = infer_gather_nd,
       .element = [](LoopContext& c, Indices i) { return c.input(0)[picked_position(c, i, c.attr(kBatchDims))]; },
       .gradient = gather_gradient},
      {.name = "index_tensor",
       .doc = "`data[indices]` as in NumPy, for tensors that index the leading axes.",
       .params = {"data", kIndexTuple},
       .trait = Trait::kLooksUp,
       .infer = infer_index_tensor,
       .element = [](LoopContext& c, Indices i) { return c.input(0)[indexed_position(c, c.result_shape(), i)]; }},
      {.name = "scatter_elements",
       .doc = "`data`, with `updates` where `gather_elements` would read. They apply in order, by \"update\", \"add\", "
              "\"mul\", \"min\" or \"max\".",
       .params = {"data", "indices", "updates", kAxis, kReduction},
       .trait = Trait::kLooksUp,
       .infer = infer_scatter_elements,
       .loops = scatter_elements_loops},
      {.name = "scatter_nd",
       .doc = "`data`, with `updates` where `gather_nd` would read, applied as by `scatter_elements`.",
       .params = {"data", "indices", "updates", kReduction},
       .trait = Trait::kLooksUp,
       .infer = infer_scatter_nd,
       .loops = scatter_nd_loops},
      {.name = "index_put",
       .doc = "`data`, with `values` put or added where `index_tensor` would read.",
       .params = {"data", kIndexTuple, "values", kAccumulate},
       .trait = Trait::kLooksUp,
       .infer = infer_index_put,
       .loops = index_put_loops},
      {.name = "reverse_sequence",
       .doc = "Reverses the first `seq_lengths[b]` elements of each sequence b.",
       .params = {"data", "seq_lengths", kSeqAxis, kBatchAxis},
       .trait = Trait::kLooksUp,
       .infer = infer_reverse_sequence,
       .element = reverse_sequence},
  };
  return ops;
}

}  // namespace relaxc
