// A value that is stored in another order gets a *twin*. The value itself is restored from its twin, and dies unless
// something needs it as it was.

#include "analysis/aliases.h"
#include "ir/mutator.h"
#include "ops/common.h"
#include "ops/registry.h"
#include "transform/cleanup.h"
#include "transform/graph_rewriter.h"
#include "transform/optional_passes.h"
#include "transform/storage_order.h"

namespace relaxc {
namespace {

struct Twin {
  Expr value;
  StorageOrder order;
  /// Of a tuple, how many fields are stored in that order. They come first.
  size_t stored_fields = 0;
};
using MaybeTwin = std::optional<Twin>;

const std::string& text_of(const CallNode& call, std::string_view name) { return *call.attrs[name].as<std::string>(); }

/// The axes in the attribute `name`, from 0. None stands for all.
Ints axes_in(const CallNode& call, std::string_view name, int rank) {
  const AttrValue& given = call.attrs[name];
  const std::vector<int> all = all_axes(rank);
  const Ints axes = given.is_none()  ? Ints(all.begin(), all.end())
                    : given.as_int() ? Ints{*given.as_int()}
                                     : AttrTraits<Ints>::read(given);
  return mapped(axes, [&](int64_t axis) { return (axis + rank) % rank; });
}

class LayoutConverter : public Mutator {
 public:
  LayoutConverter(Builder& builder, const Function& function, const DesiredLayouts& desired)
      : Mutator(builder), aliases_(function, builder.module()), desired_(desired) {}

  bool has_changed = false;

 private:
  void visit(const Binding& binding) override {
    MaybeTwin twin = aliases_.touches_written(binding) ? std::nullopt : twin_of(binding);
    if (!twin) return Mutator::visit(binding);
    has_changed = true;
    const Binding plain{binding.var, binding.value, {}, binding.span};
    if (twin->order.changes_nothing()) {
      rebind(plain, builder().normalize(twin->value));
      return;
    }
    twin->value = builder().leaf(twin->value);
    Exprs fields;
    for (size_t i = 0; twin->stored_fields > 0 && i < flatten_once(binding.var->type).size(); ++i) {
      const Expr field = builder().emit(make_tuple_item(twin->value, static_cast<int64_t>(i)));
      fields.push_back(i < twin->stored_fields ? builder().leaf(twin->order.restored(field)) : field);
    }
    rebind(plain, builder().normalize(fields.empty() ? twin->order.restored(twin->value) : make_tuple(fields)));
    twins_.emplace(binding.var, std::move(*twin));
  }

  MaybeTwin twin_of(const Binding& binding) {
    const Twin* source = find_in(twins_, binding.value);
    if (binding.cast) {
      if (!source || source->order.has_splits() || !source->order.suits(binding.cast) ||
          !binding.cast->to<TensorType>().shape)
        return std::nullopt;
      const Type type = edit(mutate(binding.cast)->to<TensorType>(), [&](TensorType& stored) {
        stored.shape = mapped(source->order.parts,
                              [&](const StorageOrder::Part& part) { return stored.shape.value()[part.axis]; });
      });
      return Twin{builder().match_cast(source->value, type), source->order};
    }
    if (source) return *source;
    if (const auto* item = binding.value->as<TupleItemNode>()) {
      const Twin* tuple = find_in(twins_, item->tuple);
      if (!tuple) return std::nullopt;
      return Twin{make_tuple_item(tuple->value, item->index),
                  std::cmp_less(item->index, tuple->stored_fields) ? tuple->order : StorageOrder()};
    }
    const auto* call = binding.value->as<CallNode>();
    if (!call || !call->op() || call->args.empty()) return std::nullopt;
    if (const auto* layouts = find_in(desired_, strf("relax.{}", call->op()->name)))
      return in_desired_layouts(*call, *layouts);
    if (call->op()->is(Trait::kElementwise)) return on_all(*call, call->args);
    if (call->is_op("concat"))
      return call->args[0]->is<TupleNode>() ? on_all(*call, call->args[0]->to<TupleNode>().fields) : std::nullopt;
    const Twin* data = find_in(twins_, call->args[0]);
    return data && data->stored_fields == 0 ? following(*call, data->order) : std::nullopt;
  }

  /// The original `operand`, stored in `order`.
  Expr in_order(const Expr& operand, const StorageOrder& order) {
    const Twin* twin = find_in(twins_, operand);
    return twin && twin->order == order ? twin->value : builder().leaf(order.stored(mutate(operand)));
  }

  /// `call` with its first arguments in `orders`.
  Expr with(const CallNode& call, const std::vector<StorageOrder>& orders, const Attrs& changes) {
    Exprs args;
    for (const Expr& arg : call.args)
      args.push_back(args.size() < orders.size() ? in_order(arg, orders[args.size()]) : mutate(arg));
    Attrs attrs = call.attrs;
    for (const auto& [name, value] : changes) attrs.set(name, value);
    return make_call(call.callee, std::move(args), std::move(attrs));
  }

  MaybeTwin in_desired_layouts(const CallNode& call, const std::vector<std::string>& layouts) {
    const std::vector<std::string> names = call.op()->is(Trait::kConvolution)
                                               ? std::vector<std::string>{"data_layout", "kernel_layout"}
                                               : std::vector<std::string>{"layout"};
    std::vector<StorageOrder> orders;
    Attrs changes;
    for (size_t i = 0; i < names.size() && i < layouts.size(); ++i) {
      const std::string layout = i > 0 && layouts[i] == "default" ? text_of(call, names[i]) : layouts[i];
      const std::optional<StorageOrder> order = StorageOrder::between(text_of(call, names[i]), layout);
      if (!order || !order->suits(call.args[i]->type)) return std::nullopt;
      orders.push_back(*order);
      changes.set(names[i], layout);
    }
    const bool has_own = call.attrs.contains("out_layout");
    const std::string& wanted = layouts[layouts.size() > names.size() && has_own ? names.size() : 0];
    const std::optional<StorageOrder> result =
        StorageOrder::between(text_of(call, has_own ? "out_layout" : names[0]), wanted);
    if (!result || !result->suits(call.type)) return std::nullopt;
    if (has_own) changes.set("out_layout", wanted);
    return Twin{with(call, orders, changes), *result};
  }

  /// For an operator all of whose `operands` line up with its result.
  MaybeTwin on_all(const CallNode& call, const Exprs& operands) {
    const auto first = std::ranges::find_if(operands, [&](const Expr& operand) { return twins_.contains(operand); });
    if (first == operands.end()) return std::nullopt;
    const StorageOrder order = twins_.at(*first).order;
    const auto is_scalar = [](const Expr& x) {
      return !x->type->is<TensorType>() || x->type->to<TensorType>().rank == 0;
    };
    if (!std::ranges::all_of(operands, [&](const Expr& x) { return is_scalar(x) || order.suits(x->type); }))
      return std::nullopt;
    Exprs args = mapped(operands, [&](const Expr& x) { return is_scalar(x) ? mutate(x) : in_order(x, order); });
    if (!call.is_op("concat")) return Twin{make_call(call.callee, std::move(args), call.attrs), order};
    return Twin{call_op("concat", {make_tuple(std::move(args))},
                        {{"axis", order.position(call.attrs["axis"].as_int().value_or(0))}}),
                order};
  }

  /// For an operator that is told which axes of its first argument to work along.
  MaybeTwin following(const CallNode& call, const StorageOrder& order) {
    const OpDef& op = *call.op();
    const auto positions = [&](const Ints& axes) {
      return mapped(axes, [&](int64_t axis) { return order.position(axis); });
    };
    const auto are_whole = [&](const Ints& axes) {
      return std::ranges::all_of(axes, [&](int64_t axis) { return order.factor(axis) == 1; });
    };
    if (op.is(Trait::kLaidOut)) {
      const std::string& layout = text_of(call, "layout");
      const bool is_plain = std::ssize(layout) == order.rank() &&
                            (!call.attrs.contains("out_layout") || text_of(call, "out_layout") == layout);
      return is_plain ? in_desired_layouts(call, {order.layout(layout)}) : std::nullopt;
    }
    if (call.attrs.contains("keepdims")) return reduction(call, order);
    if (op.name == "split") return split(call, order);
    if (op.is(Trait::kAlongAxis) || op.name == "nn.batch_norm") {
      const std::optional<int64_t> axis = call.attrs["axis"].as_int();
      if (!axis || !are_whole({*axis}) || call.attrs["block_size"].as_int().value_or(0) > 0) return std::nullopt;
      return Twin{with(call, {order}, {{"axis", order.position(*axis)}}), order, op.name == "nn.batch_norm"};
    }
    if (op.name == "nn.layer_norm" || op.name == "nn.rms_norm") {
      const Ints axes = axes_in(call, "axes", order.rank());
      return are_whole(axes) && std::ranges::is_sorted(axes) && std::ranges::is_sorted(positions(axes))
                 ? MaybeTwin({with(call, {order}, {{"axes", positions(axes)}}), order})
                 : std::nullopt;
    }
    if (order.has_splits()) return std::nullopt;
    if (op.name == "permute_dims") return Twin{with(call, {order}, {{"axes", positions(permutation_of(call))}}), {}};
    if (op.name == "expand_dims") return Twin{with(call, {order}, {}), expanded(call, order)};
    if (op.name == "squeeze" && !call.attrs["axis"].is_none()) {
      const Ints axes = axes_in(call, "axis", order.rank());
      if (call.type->to<TensorType>().rank != order.rank() - std::ssize(axes)) return std::nullopt;
      return Twin{with(call, {order}, {{"axis", positions(axes)}}), order.without(axes)};
    }
    const std::optional<Ints> sliced = op.name == "strided_slice" ? as_integers(call.args[1]) : std::nullopt;
    if (!sliced) return std::nullopt;
    CallNode moved = call;
    moved.args[1] = make_tuple(mapped(positions(*sliced), [](int64_t axis) { return make_prim_value(axis); }));
    return Twin{with(moved, {order}, {}), order};
  }

  MaybeTwin reduction(const CallNode& call, const StorageOrder& order) {
    const Ints axes = axes_in(call, "axis", order.rank());
    Ints parts;
    for (int64_t k = 0; k < std::ssize(order.parts); ++k) {
      if (contains(axes, order.parts[k].axis)) parts.push_back(k);
    }
    const bool keeps = call.attrs.flag("keepdims");
    const bool finds_position = call.is_op("argmax") || call.is_op("argmin");
    if (!call.type->is<TensorType>() || (keeps && parts.size() > axes.size()) || (finds_position && parts.size() != 1))
      return std::nullopt;
    return Twin{with(call, {order}, {{"axis", finds_position ? AttrValue(parts[0]) : parts}}),
                keeps ? order : order.without(axes)};
  }

  MaybeTwin split(const CallNode& call, const StorageOrder& order) {
    const int64_t axis = call.attrs["axis"].as_int().value_or(0);
    const Types fields = flatten_once(call.type);
    const bool is_even = call.attrs["indices_or_sections"].as_int() &&
                         std::ranges::all_of(fields, [&](const Type& field) { return order.suits(field); });
    if (order.factor(axis) > 1 && !is_even) return std::nullopt;
    return Twin{with(call, {order}, {{"axis", order.position(axis)}}), order, fields.size()};
  }

  /// The new axes are in the same places in both forms, and the old ones fill the rest.
  static StorageOrder expanded(const CallNode& call, const StorageOrder& order) {
    const int rank = call.type->to<TensorType>().rank;
    const Ints added = axes_in(call, "axis", rank);
    StorageOrder result;
    Ints old;
    for (int64_t axis = 0; axis < rank; ++axis) {
      result.parts.push_back({axis});
      if (!contains(added, axis)) old.push_back(axis);
    }
    for (size_t k = 0; k < old.size(); ++k) result.parts[old[k]].axis = old[order.parts[k].axis];
    return result;
  }

  Aliases aliases_;
  const DesiredLayouts& desired_;
  std::unordered_map<Expr, Twin> twins_;
};

}  // namespace

Module convert_layout(const Module& module, const DesiredLayouts& desired) {
  for (const auto& [name, layouts] : desired) {
    const OpDef* op = name.starts_with("relax.") ? find_op(name.substr(name.find('.') + 1)) : nullptr;
    if (!op || (!op->is(Trait::kConvolution) && !op->is(Trait::kLaidOut)))
      throw Error(codes::kInvalidArgument, {}, "`{}` is not an operator that has a layout, such as `relax.nn.conv2d`",
                  name);
    if (layouts.empty()) throw Error(codes::kInvalidArgument, {}, "no layout is given for `{}`", name);
  }
  return map_functions(module, [&](Builder& builder, const Function& function) {
    LayoutConverter converter(builder, function, desired);
    const Function result = converter.mutate(function);
    return converter.has_changed ? settle_dataflow_scopes(remove_dead_bindings(result)) : function;
  });
}

}  // namespace relaxc
