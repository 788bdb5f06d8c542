// Each convolution is made to write its channels innermost, followed by a transposition back. Every operator that can
// work in either layout then moves that transposition after itself, until it meets the next convolution and cancels.

#include <numeric>
#include <unordered_set>

#include "ops/common.h"
#include "ops/families.h"
#include "ops/layout.h"
#include "transform/graph_rewriter.h"
#include "transform/passes.h"

namespace relaxc {
namespace {

constexpr int kChannelAxis = 1;
/// An image with fewer channels is read where it lies: its rows are longer runs than its pixels would be.
constexpr int64_t kFewestChannelsToMove = 8;

/// The axes of a channels-first tensor, in the order in which a channels-last one has them.
Ints last_order(int rank) {
  Ints axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  std::rotate(axes.begin() + kChannelAxis, axes.begin() + kChannelAxis + 1, axes.end());
  return axes;
}

/// Where the channels-last tensor has `axis`.
int64_t moved(int64_t axis, int rank) { return index_of(last_order(rank), axis < 0 ? axis + rank : axis); }

Ints moved(const Ints& axes, int rank) {
  return mapped(axes, [&](int64_t axis) { return moved(axis, rank); });
}

template <class T>
std::vector<T> in_last_order(const std::vector<T>& items) {
  return mapped(last_order(static_cast<int>(items.size())), [&](int64_t axis) { return items[axis]; });
}

std::string first_layout(int rank) { return logical_axes("NC", rank - kLeadingAxes); }
std::string last_layout(int rank) { return logical_axes("N", rank - kLeadingAxes) + "C"; }

bool has_layout(const CallNode& call, std::string_view name, const std::string& layout) {
  const auto* text = call.attrs[name].as<std::string>();
  return text && *text == layout;
}

bool is_elementwise(const OpDef& op) {
  const auto is_in = [&](OpFamily family) { return std::ranges::find(family, op.name, &OpDef::name) != family.end(); };
  return op.element && (is_in(unary_ops()) || is_in(binary_ops())) && op.name != "nn.prelu";
}

class Placer {
 public:
  Placer(const Graph& graph, const CallNode& call, std::unordered_set<Expr>& placed)
      : graph_(graph), call_(call), placed_(placed), rank_(call.type->to<TensorType>().rank) {}

  /// The call with its channels last and a transposition after it, or null.
  Expr rewrite() {
    const OpDef& op = *call_.op();
    if (op.name.starts_with("nn.conv")) return restored(convolution());
    if (is_elementwise(op)) return restored(on_all(call_.args, [&](Exprs args) { return with(std::move(args), {}); }));
    if (op.name == "concat") return restored(concatenation());
    const Expr x = call_.args.empty() ? Expr() : source(call_.args[0]);
    if (!x) return {};
    if (op.name == "reshape") return restored(reshaped_image(x));
    if (call_.attrs.contains("keepdims")) return reduction(x);
    return x->type->to<TensorType>().rank == rank_ ? restored(along_axes(x)) : Expr();
  }

 private:
  /// The channels-last tensor that this pass transposed to get `expr`, or null.
  Expr source(const Expr& expr) const {
    const CallNode* transposition = graph_.call(expr, "permute_dims");
    if (!transposition || !placed_.contains(transposition->args[0])) return {};
    const int rank = expr->type->to<TensorType>().rank;
    const bool restores = structural_equal(transposition->attrs["axes"], AttrValue(first_order(rank)));
    return restores ? transposition->args[0] : Expr();
  }

  static Ints first_order(int rank) {
    const std::vector<int> axes = all_axes(rank);
    return moved(Ints(axes.begin(), axes.end()), rank);
  }

  Expr restored(const Expr& last) {
    if (!last) return {};
    const Expr value = *placed_.insert(graph_.emit(last)).first;
    return call_op("permute_dims", {value}, {{"axes", first_order(rank_)}});
  }

  /// `expr` with its channels last, as broadcasting would align it with the result.
  Expr with_channels_last(const Expr& expr) const {
    const TensorType* type = as_known_tensor(expr);
    if (!type || type->rank == 0) return expr;
    if (const Expr last = source(expr); last && type->rank == rank_) return last;
    const PrimExprs shape = concatenated(PrimExprs(rank_ - type->rank, 1), extents_of(type).value_or(PrimExprs()));
    const Expr whole = type->rank == rank_ ? expr : call_op("reshape", {expr, make_shape(shape)});
    return call_op("permute_dims", {whole}, {{"axes", last_order(rank_)}});
  }

  Expr with(Exprs args, const Attrs& changes) const {
    Attrs attrs = call_.attrs;
    for (const auto& [name, value] : changes) attrs.set(name, value);
    return call_op(call_.op()->name, std::move(args), attrs);
  }

  Expr with_data(Expr x, const Attrs& changes) const {
    Exprs args = call_.args;
    args[0] = std::move(x);
    return with(std::move(args), changes);
  }

  /// `apply` on `operands` with their channels last, if one of them is like that already.
  Expr on_all(const Exprs& operands, FunctionRef<Expr(Exprs)> apply) const {
    const auto is_placed = [&](const Expr& x) { return source(x) && x->type->to<TensorType>().rank == rank_; };
    const auto is_known = [](const Expr& x) { return as_known_tensor(x) || x->type->is<PrimType>(); };
    if (!std::ranges::any_of(operands, is_placed) || !std::ranges::all_of(operands, is_known)) return {};
    return apply(mapped(operands, [&](const Expr& x) { return with_channels_last(x); }));
  }

  Expr convolution() const {
    const TensorType* data = as_known_tensor(call_.args[0]);
    const TensorType* weight = as_known_tensor(call_.args[1]);
    if (!data || !weight || rank_ != call_.op()->name[std::string_view("nn.conv").size()] - '0' + kLeadingAxes ||
        !has_layout(call_, "data_layout", first_layout(rank_)) || !has_layout(call_, "out_layout", first_layout(rank_)))
      return {};
    if (Expr phases = call_.op()->name.ends_with("transpose") ? in_phases() : Expr()) return phases;
    Exprs args = call_.args;
    Attrs changes = {{"out_layout", last_layout(rank_)}};
    const int64_t channels = extents_of(data).value()[kChannelAxis].as_int().value_or(kFewestChannelsToMove);
    const bool is_grouped = call_.attrs["groups"].as_int() != 1;
    if (source(args[0]) || channels >= kFewestChannelsToMove || is_grouped) {
      args[0] = with_channels_last(args[0]);
      changes.set("data_layout", last_layout(rank_));
    }
    // Other weights are packed from whatever layout they have, but a depthwise one is read in place.
    if (is_grouped && has_layout(call_, "kernel_layout", logical_axes("OI", rank_ - kLeadingAxes))) {
      Ints order = last_order(rank_);
      std::ranges::rotate(order, order.begin() + 1);
      args[1] = call_op("permute_dims", {args[1]}, {{"axes", order}});
      changes.set("kernel_layout", logical_axes("", rank_ - kLeadingAxes) + "IO");
    }
    return with(std::move(args), changes);
  }

  /// A transposed convolution whose strides divide its kernel, without the zeros between its elements. Each *phase*, a
  /// position modulo the strides, is a plain convolution with some of the taps, and the phases are then interleaved.
  Expr in_phases() const {
    const int dimensions = rank_ - kLeadingAxes;
    const auto list = [&](std::string_view name) { return AttrTraits<Ints>::read(call_.attrs[name]); };
    const std::optional<Extents> weight = constant_extents(extents_of(call_.args[1]->type).value());
    const Ints strides = list("strides");
    const Ints padding = list("padding");
    if (!weight || weight->volume() == 0 || call_.attrs["groups"].as_int() != 1 ||
        list("dilation") != Ints(dimensions, 1) || !has_layout(call_, "kernel_layout", logical_axes("IO", dimensions)))
      return {};
    const PrimExprs image = in_last_order(extents_of(call_.args[0]->type).value());
    const PrimExprs result = in_last_order(extents_of(call_.type).value());
    PrimExprs split = {(*weight)[0], (*weight)[1]};
    PrimExprs merged = {(*weight)[1] * product({strides.begin(), strides.end()}), (*weight)[0]};
    Ints overhang;
    for (int axis = 0; axis < dimensions; ++axis) {
      const int64_t size = (*weight)[kLeadingAxes + axis];
      if (size % strides[axis] != 0 || list("output_padding")[axis] > padding[dimensions + axis]) return {};
      append(split, PrimExprs{size / strides[axis], strides[axis]});
      merged.emplace_back(size / strides[axis]);
      overhang.push_back(size / strides[axis] - 1);
    }

    // [input, output, (tap, phase)...] to [(phase..., output), input, tap...].
    Expr taps = call_op("reshape", {call_.args[1], make_shape(split)});
    Ints order = {1, 0};
    for (int axis = 0; axis < dimensions; ++axis) {
      taps = call_op("flip", {taps}, {{"axis", kLeadingAxes + 2 * axis}});
      order.insert(order.begin() + axis, kLeadingAxes + 2 * axis + 1);
      order.push_back(kLeadingAxes + 2 * axis);
    }
    taps = call_op("reshape", {call_op("permute_dims", {taps}, {{"axes", order}}), make_shape(merged)});
    const Expr phases =
        call_op(strf("nn.conv{}d", dimensions), {with_channels_last(call_.args[0]), taps},
                {{"padding", overhang}, {"data_layout", last_layout(rank_)}, {"out_dtype", call_.attrs["out_dtype"]}});

    // [batch, position..., (phase..., output)] to [batch, (position, phase)..., output].
    PrimExprs apart = {image[0]};
    PrimExprs whole = {image[0]};
    Ints interleaving = {0};
    Exprs bounds[3];
    for (int axis = 0; axis < dimensions; ++axis) {
      apart.push_back(image[1 + axis] + overhang[axis]);
      whole.push_back(apart.back() * strides[axis]);
      append(interleaving, Ints{1 + axis, 1 + dimensions + axis});
      bounds[0].push_back(make_prim_value(1 + axis));
      bounds[1].push_back(make_prim_value(padding[axis]));
      bounds[2].push_back(make_prim_value(result[1 + axis] + padding[axis]));
    }
    append(apart, strides);
    apart.push_back(result.back());
    whole.push_back(result.back());
    interleaving.push_back(1 + 2 * dimensions);
    const Expr mixed =
        call_op("permute_dims", {call_op("reshape", {phases, make_shape(apart)})}, {{"axes", interleaving}});
    return call_op("strided_slice",
                   {call_op("reshape", {mixed, make_shape(whole)}), make_tuple(bounds[0]), make_tuple(bounds[1]),
                    make_tuple(bounds[2])},
                   {{"assume_inbound", true}});
  }

  Expr concatenation() const {
    const auto* parts = call_.args[0]->as<TupleNode>();
    const std::optional<int64_t> axis = call_.attrs["axis"].as_int();
    if (!parts || !axis) return {};
    return on_all(parts->fields,
                  [&](Exprs fields) { return with({make_tuple(std::move(fields))}, {{"axis", moved(*axis, rank_)}}); });
  }

  /// A reshape of the spatial axes alone.
  Expr reshaped_image(const Expr& x) const {
    const PrimExprs from = extents_of(call_.args[0]->type).value();
    const PrimExprs to = extents_of(call_.type).value();
    if (rank_ <= kLeadingAxes || !Analyzer().can_prove_equal(subrange(from, 0, 2), subrange(to, 0, 2))) return {};
    return call_op("reshape", {x, make_shape(in_last_order(to))});
  }

  Expr reduction(const Expr& x) {
    if (!call_.attrs["axis"].as<AttrList>()) return {};
    const int rank = x->type->to<TensorType>().rank;
    const Ints axes = moved(AttrTraits<Ints>::read(call_.attrs["axis"]), rank);
    const Expr reduced = with_data(x, {{"axis", axes}});
    if (call_.attrs.flag("keepdims")) return restored(reduced);
    // What is left is in the same order in both layouts unless it has both channels and a spatial axis.
    const bool drops_image = std::ssize(axes) - std::ranges::count(axes, 0) == rank - kLeadingAxes;
    return contains(axes, rank - 1) || drops_image ? reduced : Expr();
  }

  /// The operators that keep the rank, and are told which axes to work along.
  Expr along_axes(const Expr& x) const {
    const std::string_view name = call_.op()->name;
    if (rank_ <= kLeadingAxes + 3 && has_layout(call_, "layout", first_layout(rank_))) {
      if (name.starts_with("image.resize")) return with_data(x, {{"layout", last_layout(rank_)}});
      if (!has_layout(call_, "out_layout", first_layout(rank_))) return {};
      return with_data(x, {{"layout", last_layout(rank_)}, {"out_layout", last_layout(rank_)}});
    }
    if (name == "nn.pad") {
      const Ints widths = AttrTraits<Ints>::read(call_.attrs["pad_width"]);
      if (std::ssize(widths) != int64_t{2} * rank_) return {};
      Ints reordered;
      for (const int64_t axis : last_order(rank_)) append(reordered, Ints{widths[2 * axis], widths[2 * axis + 1]});
      return with_data(x, {{"pad_width", reordered}});
    }
    if (name == "strided_slice") return sliced(x);
    const std::optional<int64_t> axis = call_.attrs["axis"].as_int();
    constexpr std::string_view kWithOneAxis[] = {"flip", "nn.log_softmax", "nn.prelu", "nn.softmax", "repeat", "take"};
    return axis && contains(kWithOneAxis, name) ? with_data(x, {{"axis", moved(*axis, rank_)}}) : Expr();
  }

  Expr sliced(const Expr& x) const {
    const std::optional<Ints> axes = as_integers(call_.args[1]);
    if (!axes) return {};
    Exprs args = call_.args;
    args[0] = x;
    args[1] = make_tuple(mapped(moved(*axes, rank_), [](int64_t axis) { return make_prim_value(axis); }));
    return with(std::move(args), {});
  }

  const Graph& graph_;
  const CallNode& call_;
  std::unordered_set<Expr>& placed_;
  int rank_;
};

}  // namespace

Module place_channels_last(const Module& module) {
  std::unordered_set<Expr> placed;
  return rewrite_graphs(module, [&](const Graph& graph, const Expr& value) {
    const auto& call = value->to<CallNode>();
    return call.op() && as_known_tensor(value) ? Placer(graph, call, placed).rewrite() : Expr();
  });
}

}  // namespace relaxc
