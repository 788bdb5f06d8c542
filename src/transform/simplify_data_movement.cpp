#include <numeric>

#include "ops/common.h"
#include "transform/graph_pattern.h"
#include "transform/passes.h"

namespace relaxc {
namespace {

bool are_equal(const PrimExprs& a, const PrimExprs& b) { return Analyzer().can_prove_equal(a, b); }

/// Whether both shapes end in the same `count` extents, none of which is a constant 0.
bool end_alike(const PrimExprs& a, const PrimExprs& b, size_t count) {
  return a.size() >= count && b.size() >= count &&
         are_equal(subrange(a, a.size() - count), subrange(b, b.size() - count)) &&
         are_equal({product(subrange(a, 0, a.size() - count))}, {product(subrange(b, 0, b.size() - count))}) &&
         !product(b).is_int(0);
}

/// `x` in `shape`, going back past a reshape that made it.
Expr reshaped(const Graph& graph, const Expr& x, const PrimExprs& shape) {
  const CallNode* inner = graph.call(x, "reshape");
  const Expr& source = inner ? inner->args[0] : x;
  return as_known_tensor(source) && are_equal(known_extents(source), shape)
             ? source
             : call_op("reshape", {source, make_shape(shape)});
}

Expr simplify_transposition(const Graph& graph, const CallNode& outer) {
  Ints axes = permutation_of(outer);
  const CallNode* inner = graph.call(outer.args[0], "permute_dims");
  if (inner) axes = mapped(axes, [first = permutation_of(*inner)](int64_t axis) { return first[axis]; });
  const Expr& source = (inner ? inner : &outer)->args[0];
  if (std::ranges::is_sorted(axes)) return source;
  const PrimExprs from = known_extents(source);
  Ints moving = axes;
  std::erase_if(moving, [&](int64_t axis) { return !from.empty() && from[axis].is_int(1); });
  if (std::ranges::is_sorted(moving) && !product(from).is_int(0)) return reshaped(graph, source, known_extents(&outer));
  return inner ? call_op("permute_dims", {source}, {{"axes", axes}}) : Expr();
}

/// A product with a matrix, perhaps with a bias, computed in `shape` rather than reshaped afterwards. Exporters flatten
/// the rows of one, and the reshape back would keep it from fusing with what follows.
Expr product_in_shape(const Graph& graph, const Expr& x, const PrimExprs& shape) {
  if (!end_alike(known_extents(x), shape, 1)) return {};
  if (graph.sole_use(x, "add")) {
    using P = GraphPattern;
    const P rows = P::call("matmul", {P::anything(), P::anything()});
    const P bias = P::anything();
    return Captures::find(graph, rows + bias, x, [&](const Captures& found) {
      const Expr inner = known_extents(found[bias]).size() == 1 ? product_in_shape(graph, found[rows], shape) : Expr();
      return inner ? call_op("add", {inner, found[bias]}) : Expr();
    });
  }
  const CallNode* matmul = graph.sole_use(x, "matmul");
  const PrimExprs left = matmul ? known_extents(matmul->args[0]) : PrimExprs();
  if (left.empty() || left.back().is_int(0) || known_extents(matmul->args[1]).size() != 2) return {};
  const Expr rows = reshaped(graph, matmul->args[0], replaced(shape, static_cast<int>(shape.size()) - 1, left.back()));
  return call_op("matmul", {rows, matmul->args[1]}, matmul->attrs);
}

/// A slice of the last axis that is then split into heads, as a slice of the heads. A kernel can read that in place.
Expr slice_of_heads(const Graph& graph, const Expr& x, const PrimExprs& shape) {
  const CallNode* slice = graph.sole_use(x, "strided_slice");
  const PrimExprs whole = slice ? known_extents(slice->args[0]) : PrimExprs();
  const auto last = std::ssize(whole) - 1;
  if (whole.empty() || shape.size() != whole.size() + 1 ||
      !are_equal(subrange(whole, 0, last), subrange(shape, 0, last)))
    return {};
  const Ints axes = as_integers(slice->args[1]).value_or(Ints());
  const Ints begin = as_integers(slice->args[2]).value_or(Ints{-1});
  const int64_t width = shape.back().as_int().value_or(0);
  const int64_t heads = shape[last].as_int().value_or(0);
  const int64_t columns = whole.back().as_int().value_or(0);
  if ((axes != Ints{last} && axes != Ints{-1}) || (slice->args.size() > 4 && as_integers(slice->args[4]) != Ints{1}) ||
      heads == 0 || width == 0 || columns == 0 || begin[0] < 0 || begin[0] % width != 0 || columns % width != 0)
    return {};
  const auto one = [](int64_t value) { return make_tuple({make_prim_value(value)}); };
  const Expr all =
      call_op("reshape", {slice->args[0], make_shape(replaced(shape, static_cast<int>(last), columns / width))});
  return call_op("strided_slice", {all, one(last), one(begin[0] / width), one(begin[0] / width + heads)});
}

/// A slice that is then given a batch of one, as a slice of such a batch. The view of a cache is then read in place.
Expr slice_of_batch(const Graph& graph, const Expr& x, const PrimExprs& shape) {
  const CallNode* slice = graph.sole_use(x, "strided_slice");
  const PrimExprs whole = slice ? known_extents(slice->args[0]) : PrimExprs();
  const std::optional<Ints> axes = slice ? as_integers(slice->args[1]) : std::nullopt;
  if (whole.empty() || !axes || !are_equal(shape, concatenated(PrimExprs{1}, known_extents(x)))) return {};
  Exprs args = slice->args;
  args[0] = call_op("expand_dims", {args[0]}, {{"axis", Ints{0}}});
  args[1] = make_tuple(mapped(*axes, [](int64_t axis) -> Expr { return make_prim_value(axis < 0 ? axis : axis + 1); }));
  return call_op("strided_slice", std::move(args), slice->attrs);
}

/// A transposition of matrices with its batch axes reshaped, as a transposition in the new batch axes.
Expr transposition_in_shape(const Graph& graph, const Expr& x, PrimExprs shape) {
  const CallNode* transposition = graph.sole_use(x, "permute_dims");
  if (!transposition || !graph.call(transposition->args[0], "reshape") || !end_alike(known_extents(x), shape, 2))
    return {};
  const auto swapping_last = [](size_t rank) {
    Ints axes(rank);
    std::iota(axes.begin(), axes.end(), 0);
    std::swap(axes[rank - 2], axes[rank - 1]);
    return axes;
  };
  if (permutation_of(*transposition) != swapping_last(known_extents(x).size())) return {};
  std::swap(shape[shape.size() - 2], shape.back());
  return call_op("permute_dims", {reshaped(graph, transposition->args[0], shape)},
                 {{"axes", swapping_last(shape.size())}});
}

/// A softmax of rows that is reshaped before and after, in the shape that it ends in.
Expr softmax_in_shape(const Graph& graph, const Expr& x, const PrimExprs& shape) {
  const CallNode* softmax = graph.sole_use(x, "nn.softmax");
  const PrimExprs own = softmax ? known_extents(x) : PrimExprs();
  if (!softmax || !graph.call(softmax->args[0], "reshape") || !end_alike(own, shape, 1)) return {};
  const int64_t axis = softmax->attrs["axis"].as_int().value_or(0);
  const bool is_by_rows = axis == -1 || axis == std::ssize(own) - 1;
  return is_by_rows ? call_op("nn.softmax", {reshaped(graph, softmax->args[0], shape)}, {{"axis", -1}}) : Expr();
}

Expr simplify_reshape(const Graph& graph, const CallNode& outer) {
  const Expr& x = outer.args[0];
  const CallNode* inner = graph.call(x, "reshape");
  const Expr& source = inner ? inner->args[0] : x;
  if (structural_equal(source->type, outer.type)) return source;
  if (inner) return call_op("reshape", {source, outer.args[1]});
  if (Expr moved = product_in_shape(graph, x, known_extents(&outer))) return moved;
  if (Expr moved = slice_of_heads(graph, x, known_extents(&outer))) return moved;
  if (Expr moved = slice_of_batch(graph, x, known_extents(&outer))) return moved;
  if (Expr moved = softmax_in_shape(graph, x, known_extents(&outer))) return moved;
  return transposition_in_shape(graph, x, known_extents(&outer));
}

Expr simplify(const Graph& graph, const Expr& value) {
  if (!as_known_tensor(value)) return {};
  if (const CallNode* call = graph.call(value, "permute_dims")) return simplify_transposition(graph, *call);
  if (const CallNode* call = graph.call(value, "reshape")) return simplify_reshape(graph, *call);
  if (const CallNode* call = graph.call(value, "expand_dims"))
    return slice_of_batch(graph, call->args[0], known_extents(value));
  Expr source;
  for (const std::string_view name : {"astype", "broadcast_to", "concat"}) {
    if (const CallNode* call = graph.call(value, name)) source = call->args[0];
  }
  if (const auto* parts = source ? source->as<TupleNode>() : nullptr; parts && parts->fields.size() == 1)
    source = Expr(parts->fields[0]);
  return source && structural_equal(source->type, value->type) ? source : Expr();
}

}  // namespace

Module simplify_data_movement(const Module& module) { return rewrite_graphs(module, simplify); }

}  // namespace relaxc
