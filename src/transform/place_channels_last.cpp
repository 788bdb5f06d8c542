// Each convolution is made to write its channels innermost, followed by a transposition back. Every operator that can
// work in either layout then moves that transposition after itself, until it meets the next convolution and cancels.

#include <numeric>
#include <unordered_set>

#include "analysis/uses.h"
#include "ir/traverse.h"
#include "ops/common.h"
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

/// The variables from which a convolution or a transposition is computed, either of which may want the channels last.
VarSet upstream_of_layouts(const Module& module) {
  VarSet found;
  for (const auto& [name, function] : module.functions) {
    std::vector<const Binding*> bindings;
    if (function->is<FunctionNode>())
      for_each_binding(function, [&](const Binding& binding) { bindings.push_back(&binding); });
    for (const Binding* binding : reversed(bindings)) {
      const auto* call = binding->value->as<CallNode>();
      const bool wants = call && call->op() && (call->op()->is(Trait::kConvolution) || call->is_op("permute_dims"));
      if (wants || found.contains(binding->var)) for_each_var_use(*binding, [&](const Var& var) { found.insert(var); });
    }
  }
  return found;
}

/// For each variable that a cast gives a known shape, what is cast.
using Casts = std::unordered_map<Expr, Expr>;

Casts casts_in(const Module& module) {
  Casts casts;
  for (const auto& [name, function] : module.functions) {
    if (!function->is<FunctionNode>()) continue;
    for_each_binding(function, [&](const Binding& binding) {
      if (binding.cast && as_known_tensor(binding.var)) casts[binding.var] = binding.value;
    });
  }
  return casts;
}

class Placer {
 public:
  Placer(const Graph& graph, const CallNode& call, const Casts& casts, std::unordered_set<Expr>& placed, bool is_last)
      : graph_(graph),
        call_(call),
        casts_(casts),
        placed_(placed),
        is_last_(is_last),
        rank_(call.type->to<TensorType>().rank) {}

  /// The call with its channels last and a transposition after it, or null.
  Expr rewrite() {
    const OpDef& op = *call_.op();
    if (op.is(Trait::kConvolution)) return restored(convolution());
    if (op.is(Trait::kElementwise))
      return restored(on_all(call_.args, [&](Exprs args) { return with(std::move(args), {}); }));
    if (op.name == "concat") return restored(concatenation());
    const Expr x = call_.args.empty() ? Expr() : source(call_.args[0]);
    // Better to transpose back before what enlarges an image than after it.
    const bool resamples = op.is(Trait::kLooksUp) || (op.is(Trait::kLaidOut) && !call_.attrs.contains("out_layout"));
    if (!x || (is_last_ && resamples)) return {};
    if (op.name == "reshape") return restored(reshaped_image(x));
    if (call_.attrs.contains("keepdims")) return reduction(x);
    return x->type->to<TensorType>().rank == rank_ ? restored(along_axes(x)) : Expr();
  }

 private:
  /// The channels-last tensor that this pass transposed to get `expr`, or null.
  Expr source(const Expr& expr) const {
    if (const Expr* before = find_in(casts_, expr)) {
      const Expr last = source(*before);
      return last ? graph_.builder().match_cast(last, tensor_type(in_last_order(known_extents(expr)), dtype_of(expr)))
                  : last;
    }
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
    if (const CallNode* spread = graph_.call(expr, "broadcast_to"); spread && as_known_tensor(spread->args[0]))
      return call_op("broadcast_to", {with_channels_last(spread->args[0]), make_shape(in_last_order(shape))});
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
    if (!data || !weight || rank_ > kLeadingAxes + 3 || !has_layout(call_, "data_layout", first_layout(rank_)) ||
        !has_layout(call_, "out_layout", first_layout(rank_)))
      return {};
    if (is_better_as_it_is(*weight)) return {};
    Exprs args = call_.args;
    Attrs changes = {{"out_layout", last_layout(rank_)}};
    const int64_t channels = extents_of(data).value()[kChannelAxis].as_int().value_or(kFewestChannelsToMove);
    const bool is_grouped = call_.attrs["groups"].as_int() != 1;
    if (source(args[0]) || channels >= kFewestChannelsToMove || is_grouped || call_.attrs.contains("output_padding")) {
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

  /// Whether the channels would be moved for this convolution alone, which gains too little by that: one that is
  /// pointwise is a matrix product either way, one that is depthwise costs little more than the moves would, and one of
  /// few channels has longer rows than pixels.
  bool is_better_as_it_is(const TensorType& weight) const {
    const PrimExprs kernel = extents_of(&weight).value();
    const auto list = [&](std::string_view name) { return AttrTraits<Ints>::read(call_.attrs[name]); };
    const auto is_few = [](const Type& type) {
      return extents_of(type).value()[kChannelAxis].as_int().value_or(INT64_MAX) <= kFewestChannelsToMove / 2;
    };
    if (!is_last_ || source(call_.args[0]) || graph_.call(call_.args[0], "permute_dims")) return false;
    if (call_.attrs.contains("output_padding")) return is_few(call_.type) && !is_few(call_.args[0]->type);
    if (std::ranges::max(list("strides")) > 1 ||
        !has_layout(call_, "kernel_layout", logical_axes("OI", rank_ - kLeadingAxes)))
      return false;
    const bool is_pointwise =
        product(subrange(kernel, kLeadingAxes)).is_int(1) && std::ranges::max(list("padding")) == 0;
    const bool is_depthwise = kernel[kChannelAxis].is_int(1) && call_.attrs["groups"].as_int() != 1;
    return is_pointwise || is_depthwise || (is_few(call_.args[0]->type) && is_few(call_.type));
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
    const OpDef& op = *call_.op();
    const std::string_view name = op.name;
    if (op.is(Trait::kLaidOut)) {
      Attrs changes;
      for (const std::string_view layout : {"layout", "out_layout"}) {
        if (!call_.attrs.contains(layout)) continue;
        if (rank_ > kLeadingAxes + 3 || !has_layout(call_, layout, first_layout(rank_))) return {};
        changes.set(layout, last_layout(rank_));
      }
      return with_data(x, changes);
    }
    if (name == "nn.pad") {
      const Ints widths = AttrTraits<Ints>::read(call_.attrs["pad_width"]);
      if (std::ssize(widths) != int64_t{2} * rank_) return {};
      Ints reordered;
      for (const int64_t axis : last_order(rank_)) append(reordered, Ints{widths[2 * axis], widths[2 * axis + 1]});
      return with_data(x, {{"pad_width", reordered}});
    }
    if (name == "strided_slice") return sliced(x);
    if (name == "broadcast_to") return with({x, make_shape(in_last_order(extents_of(call_.type).value()))}, {});
    const std::optional<int64_t> axis = call_.attrs["axis"].as_int();
    // Parameters for blocks are laid out as the data is.
    const bool has_blocks = call_.attrs["block_size"].as_int().value_or(0) > 0;
    const bool is_along_axis = (op.is(Trait::kAlongAxis) && !has_blocks) || name == "take";
    return axis && is_along_axis ? with_data(x, {{"axis", moved(*axis, rank_)}}) : Expr();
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
  const Casts& casts_;
  std::unordered_set<Expr>& placed_;
  /// Whether nothing that follows wants the channels last.
  bool is_last_;
  int rank_;
};

}  // namespace

Module place_channels_last(const Module& module) {
  std::unordered_set<Expr> placed;
  const Casts casts = casts_in(module);
  const VarSet upstream = upstream_of_layouts(module);
  return rewrite_graphs(module, [&](const Graph& graph, const Expr& value) {
    const auto& call = value->to<CallNode>();
    return call.op() && as_known_tensor(value)
               ? Placer(graph, call, casts, placed, !upstream.contains(graph.var())).rewrite()
               : Expr();
  });
}

}  // namespace relaxc
