#include "frontend/graph_builder.h"

#include "frontend/codes.h"
#include "frontend/symbolic.h"
#include "frontend/term.h"
#include "ir/traverse.h"
#include "ops/common.h"
#include "ops/expansion.h"

namespace relaxc::frontend {
namespace {

bool is_constant(const PrimExpr& expr) { return expr->kind == PrimKind::kConst; }

/// Whether `expr` is a small polynomial in symbols.
bool is_plain(const PrimExpr& expr) {
  using enum PrimKind;
  if (expr->kind == kConst || expr->kind == kVar) return true;
  return expr->size <= kLargestUnnamedExtent && (expr->kind == kAdd || expr->kind == kSub || expr->kind == kMul) &&
         std::ranges::all_of(expr->operands, is_plain);
}

Expr constant_of(DType dtype, const Extents& shape, const PrimExprs& elements) {
  Tensor tensor = Tensor::allocate(dtype, shape);
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.set(i, elements[i]->value);
  return make_constant(std::move(tensor));
}

PrimExpr count_below(const PrimExprs& axes, size_t limit) {
  PrimExpr count = 0;
  for (const PrimExpr& axis : axes) count = count + select(axis < limit, 1, 0);
  return count;
}

/// Each extent of `shape`, with each that it meets in a broadcast with `tensors`.
void for_each_meeting(PrimExprs& shape, const Exprs& tensors, FunctionRef<void(PrimExpr&, const PrimExpr&)> visit) {
  for (const Expr& tensor : tensors) {
    const PrimExprs& theirs = shape_of(tensor);
    for (size_t back = 1; back <= std::min(shape.size(), theirs.size()); ++back)
      visit(shape[shape.size() - back], theirs[theirs.size() - back]);
  }
}

/// Casts are kept, as they define symbols and check extents.
void remove_unused(std::vector<Binding>& bindings, const Expr& result) {
  std::unordered_set<Expr> used = {result};
  std::vector<Binding> kept;
  for (const Binding& binding : reversed(bindings)) {
    if (!binding.cast && !used.contains(binding.var)) continue;
    walk(binding.value, [&](const Expr& part) { used.insert(part); });
    kept.push_back(binding);
  }
  bindings.assign(kept.rbegin(), kept.rend());
}

}  // namespace

const PrimExprs& shape_of(const Expr& tensor) {
  if (const std::optional<PrimExprs>& shape = tensor->type->to<TensorType>().shape) return *shape;
  throw Error(codes::kUnknownShape, {}, "{} must have one rank here, but that depends on a branch", describe(tensor));
}

Expr scalar_like(const Expr& tensor, double value) {
  return make_constant(Tensor::scalar(Scalar::of(dtype_of(tensor), value)));
}

GraphBuilder::GraphBuilder(Vars params, bool may_branch) : params_(std::move(params)) {
  for (const Var& param : params_) analyzer_.assume_extents(shape_of(param));
  builder_.begin_sequence(params_);
  if (!may_branch) builder_.begin_dataflow();
}

void GraphBuilder::set_origin(Span span, std::string name) {
  builder_.set_span(std::move(span));
  name_ = std::move(name);
}

Expr GraphBuilder::op(std::string_view name, Exprs args, Attrs attrs) {
  for (const Expr& arg : args) {
    if (cases_.contains(arg)) shape_of(arg);  // Which refuses one of several ranks.
  }
  const Expr value = builder_.normalize(with_span(call_op(name, std::move(args), std::move(attrs)), builder_.span()));
  const auto& call = value->to<CallNode>();
  const std::optional<PrimExprs> elements =
      symbolic_result(call, [&](const Expr& operand) { return elements_of(operand); }, analyzer_);
  if (elements && std::ranges::all_of(*elements, is_constant)) {
    return constant_of(dtype_of(value), *constant_extents(shape_of(value)), *elements);
  }
  if (elements && elements->size() == 1 && dtype_of(value) == kInt64 && name != "full" && is_plain(elements->at(0))) {
    // If it is used as data, it is then a number in the kernel that uses it, and how it was found is dead.
    return op("full", {make_shape(shape_of(value)), make_prim_value(elements->at(0))}, {{"dtype", kInt64}});
  }
  return follow(with_shape(builder_.emit(value, name_), call), elements);
}

Expr GraphBuilder::follow(const Expr& value, std::optional<PrimExprs> elements) {
  // Arithmetic on floats is left to run time, so that none gets into a shape.
  if (elements && !dtype_of(value).is_float()) elements_[value] = std::move(*elements);
  return value;
}

PrimVar GraphBuilder::name_for(const PrimExpr& extent) {
  auto& names = known_.names;
  const auto found = std::ranges::find_if(names, [&](const auto& entry) { return same_tree(entry.first, extent); });
  if (found != names.end()) return found->second;
  PrimVar name = names.emplace_back(extent, prim_var("extent")).second;
  analyzer_.assume_extents({name});
  return name;
}

Expr GraphBuilder::with_shape(const Expr& value, const CallNode& call) {
  const std::optional<PrimExprs> declared = extents_of(value->type);
  TypeContext context(call, TypeContext::Precision::kExact);
  const std::optional<PrimExprs> exact = declared ? declared : extents_of(call.op()->infer(context));
  const int rank = value->type->to<TensorType>().rank;
  RELAXC_ASSERT(rank != kUnknownRank);
  const PrimExprs shape = mapped(all_axes(rank), [&](int axis) {
    if (!exact) return name_for(context.unknown_extent());
    return (*exact)[axis]->size > kLargestUnnamedExtent ? name_for((*exact)[axis]) : (*exact)[axis];
  });
  for (const PrimExpr& extent : shape) assume(extent >= 0);
  return shape == declared ? value : Expr(builder_.match_cast(value, tensor_type(shape, dtype_of(value)), name_));
}

void GraphBuilder::assume(const PrimExpr& condition) {
  // Facts slow every proof down, and one that is false would prove anything.
  if (!analyzer_.can_prove(condition) && !analyzer_.can_prove(logical_not(condition))) analyzer_.assume(condition);
}

bool GraphBuilder::must_be_equal(const PrimExpr& a, const PrimExpr& b) {
  const auto agree_if = [&](const PrimExpr& condition) {
    const Analyzer::Assumption assumption(analyzer_, condition);
    return analyzer_.can_prove(logical_and(ne(a, 1), ne(b, 1))) || analyzer_.can_prove(eq(a, b));
  };
  PrimExprs symbols;
  collect_vars(a + b, symbols);
  if (symbols.size() != 1) return agree_if(prim_bool(true));
  return agree_if(eq(symbols[0], 0)) && agree_if(eq(symbols[0], 1)) && agree_if(symbols[0] > 1);
}

Expr GraphBuilder::stretched(const Expr& tensor, const PrimExprs& shape) {
  PrimExprs given = shape_of(tensor);
  if (same_trees(given, shape)) return tensor;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (!same_tree(given[axis], shape[axis])) given[axis] = select(eq(given[axis], 1), shape[axis], given[axis]);
  }
  // The kernel checks this too, but in the name of all that is fused with it, and in its own layout.
  builder_.match_cast(builder_.emit(make_shape(given), "operand_to_broadcast"), shape_type(shape), name_);
  return op("broadcast_to", {tensor, make_shape(shape)});
}

Expr GraphBuilder::elementwise(std::string_view name, Exprs args) {
  for (Expr& arg : args) {
    PrimExprs shape = shape_of(arg);
    for_each_meeting(shape, args, [&](PrimExpr& own, const PrimExpr& theirs) {
      const bool is_plainer = theirs->size < own->size || (theirs->size == own->size && compare(theirs, own) < 0);
      if (is_plainer && !own.as_int() && must_be_equal(own, theirs)) own = theirs;
    });
    arg = cast(arg, shape);
  }
  // An extent that cannot be 1, such as that of an image after it was doubled, is the result's.
  for (Expr& arg : args) {
    PrimExprs shape = shape_of(arg);
    for_each_meeting(shape, args, [&](PrimExpr& own, const PrimExpr& theirs) {
      if (!own.as_int() && !theirs.as_int() && !analyzer_.can_prove_equal(own, theirs) &&
          analyzer_.can_prove(ne(theirs, 1)))
        own = theirs;
    });
    arg = stretched(arg, shape);
  }
  return op(name, std::move(args));
}

Expr GraphBuilder::astype(const Expr& tensor, DType dtype) {
  const DType from = dtype_of(tensor);
  if (from == dtype) return tensor;
  // Only a Cast in the model has to round: how a translation computes must not end a chain of 16-bit arithmetic.
  const bool is_precision = accumulator_dtype(from) == dtype || accumulator_dtype(dtype) == from;
  return op(is_precision ? "builtin.change_precision" : "astype", {tensor}, {{"dtype", dtype}});
}

Expr GraphBuilder::reshape(const Expr& tensor, const PrimExprs& shape) {
  PrimExprs extents = analyzer_.simplify(shape);
  if (same_trees(extents, shape_of(tensor))) return tensor;
  for (PrimExpr& extent : extents) extent = extent->size > kLargestUnnamedExtent ? named({extent})[0] : extent;
  if (!product(extents).is_int(0)) return op("reshape", {tensor, make_shape(extents)});
  // To `R.reshape`, an extent of 0 could mean that of its input.
  require_equal(product(shape_of(tensor)), 0);
  return op("broadcast_to", {scalar_like(tensor, 0), make_shape(extents)});
}

Expr GraphBuilder::vector_of(const PrimExprs& extents) {
  if (std::ranges::all_of(extents, is_constant)) return constant_of(kInt64, {std::ssize(extents)}, extents);
  return follow(op("shape_to_tensor", {make_shape(extents)}), extents);
}

std::optional<PrimExprs> GraphBuilder::elements_of(const Expr& tensor) const {
  if (const PrimExprs* elements = find_in(elements_, tensor)) return *elements;
  const auto* constant = tensor->as<ConstantNode>();
  if (!constant || constant->value.size() > kMostSymbolicElements) return std::nullopt;
  PrimExprs elements;
  for (int64_t i = 0; i < constant->value.size(); ++i) elements.push_back(prim_const(constant->value.get(i)));
  return elements;
}

bool GraphBuilder::is_filled_with(const Expr& tensor, int64_t value) const {
  const Expr made = builder_.value_of(tensor);
  const CallNode* spread = made ? as_op_call(made, "broadcast_to") : nullptr;
  const std::optional<PrimExprs> elements = elements_of(spread ? spread->args[0] : tensor);
  return elements && std::ranges::all_of(*elements, [&](const PrimExpr& element) { return element.is_int(value); });
}

PrimExprs GraphBuilder::integers_of(const Expr& tensor) {
  if (!dtype_of(tensor).is_integer()) {
    throw Error(codes::kDTypeMismatch, {}, "{} must hold integers, but is {}", describe(tensor), tensor->type);
  }
  if (const std::optional<PrimExprs> elements = elements_of(tensor)) {
    return mapped(*elements,
                  [&](const PrimExpr& element) { return analyzer_.simplify(relaxc::cast(kInt64, element)); });
  }
  const std::optional<int64_t> count = product(shape_of(tensor)).as_int();
  if (!count || count > kMaxRank) {
    throw Error(count ? codes::kUnsupported : codes::kUnknownShape, {},
                "{} must have a small, fixed number of elements, but is {}", describe(tensor), tensor->type);
  }
  if (count == 0) return {};
  // A symbol is never negative, so each element is the difference of two.
  const Expr flat = astype(reshape(tensor, {*count}), kInt64);
  const auto between = [&](int64_t low, int64_t high) {
    const Expr part = op("abs", {op("clip", {flat, make_prim_value(low), make_prim_value(high)})});
    PrimExprs symbols = bind_extents(builder_, part);
    analyzer_.assume_extents(symbols);
    return symbols;
  };
  PrimExprs values = between(0, kBeyondAnyExtent);
  const PrimExprs below = between(-kBeyondAnyExtent, 0);
  for (size_t i = 0; i < values.size(); ++i) values[i] = values[i] - below[i];
  return values;
}

PrimExprs GraphBuilder::extents_in(const Expr& tensor) {
  const std::optional<int64_t> count = product(shape_of(tensor)).as_int();
  const bool can_be_read = dtype_of(tensor) == kInt64 && count > 0 && count <= kMaxRank;
  if (elements_of(tensor) || !can_be_read) {
    PrimExprs extents = named(integers_of(tensor));
    if (std::ranges::all_of(extents, [](const PrimExpr& e) { return e.as_int().value_or(0) >= 0; })) return extents;
    throw Error(codes::kInvalidModel, {}, "{} cannot be extents", tuple_text(extents));
  }
  PrimExprs symbols = bind_extents(builder_, reshape(tensor, {*count}));
  analyzer_.assume_extents(symbols);
  return symbols;
}

PrimExprs GraphBuilder::named(const PrimExprs& extents) { return named_above(kLargestUnnamedExtent, extents); }

PrimExprs GraphBuilder::named_above(uint32_t largest, const PrimExprs& extents) {
  PrimExprs given = analyzer_.simplify(extents);
  const PrimExprs names = mapped(given, [&](const PrimExpr& extent) {
    const bool is_fit = extent->size <= largest && analyzer_.can_prove(extent >= 0);
    return is_fit || extent.as_int() ? extent : name_for(extent);
  });
  if (names == given) return given;
  // Through a tensor, as that refuses a negative extent.
  builder_.match_cast(call_op("tensor_to_shape", {call_op("shape_to_tensor", {make_shape(given)})}), shape_type(names));
  return names;
}

PrimExprs GraphBuilder::axes_of(const PrimExprs& axes, int rank) {
  PrimExprs result;
  for (const PrimExpr& given : axes) {
    const std::optional<int64_t> known = given.as_int();
    const PrimExpr axis = known ? PrimExpr(axis_of(*known, rank)) : opaque({select(given < 0, given + rank, given)})[0];
    require_equal(axis, minimum(axis, rank - 1));
    for (const PrimExpr& earlier : result) {
      if (same_tree(earlier, axis)) throw Error(codes::kInvalidAxis, {}, "axis {} is given twice", axis);
      require_equal(select(eq(earlier, axis), 2, 1), 1);
    }
    result.push_back(axis);
  }
  return result;
}

PrimExprs GraphBuilder::per_axis(const PrimExprs& axes, const PrimExprs& values, PrimExprs others) {
  for (size_t axis = 0; axis < others.size(); ++axis) {
    for (size_t i = 0; i < axes.size(); ++i) others[axis] = select(eq(axes[i], axis), values[i], others[axis]);
  }
  return analyzer_.simplify(others);
}

Expr GraphBuilder::cast(const Expr& tensor, const PrimExprs& shape) {
  if (same_trees(shape, shape_of(tensor))) return tensor;
  return builder_.match_cast(tensor, tensor_type(shape, dtype_of(tensor)), name_);
}

PrimExprs GraphBuilder::without(const PrimExprs& shape, const PrimExprs& axes) {
  PrimExprs rest(shape.size() - std::min(axes.size(), shape.size()), 0);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    // One that is removed is overwritten by the next, or lies beyond the end.
    const PrimExpr position = axis - count_below(axes, axis);
    for (size_t i = 0; i < rest.size() && i <= axis; ++i) rest[i] = select(eq(position, i), shape[axis], rest[i]);
  }
  return opaque(rest);
}

PrimExprs GraphBuilder::with_ones(const PrimExprs& shape, const PrimExprs& axes) {
  PrimExprs all(shape.size() + axes.size(), 1);
  for (size_t axis = 0; axis < all.size(); ++axis) {
    const PrimExpr position = axis - count_below(axes, axis);
    for (size_t i = 0; i < shape.size() && i <= axis; ++i) all[axis] = select(eq(position, i), shape[i], all[axis]);
  }
  return opaque(per_axis(axes, PrimExprs(axes.size(), 1), all));
}

void GraphBuilder::require_equal(const PrimExpr& actual, const PrimExpr& expected) {
  if (analyzer_.can_prove_equal(actual, expected)) return;
  builder_.match_cast(make_shape({analyzer_.simplify(actual)}), shape_type({expected}), name_);
}

Type GraphBuilder::instantiate(const Form& form) {
  const PrimExprs shape = mapped(form.shape, [](const PrimExpr& known) { return known ? known : prim_var("extent"); });
  analyzer_.assume_extents(shape);
  return tensor_type(shape, form.dtype);
}

Exprs GraphBuilder::unpack(const Expr& tuple, const std::vector<Form>& forms) {
  const Var all = builder_.emit(tuple, name_);
  Exprs fields;
  for (const Form& form : forms) {
    const Var field = builder_.emit(make_tuple_item(all, std::ssize(fields)), name_);
    fields.push_back(builder_.match_cast(field, instantiate(form), name_));
  }
  return fields;
}

Exprs GraphBuilder::run(const KernelBuilder& kernel, const std::string& name, const std::vector<Buffer>& results) {
  const Var all = builder_.emit(kernel.call(builder_, name, results), name_);
  return results.size() == 1 ? Exprs{all} : fields_of(all);
}

Exprs GraphBuilder::tuple_op(std::string_view name, Exprs args, Attrs attrs) {
  return fields_of(builder_.emit(with_span(call_op(name, std::move(args), std::move(attrs)), builder_.span()), name_));
}

Exprs GraphBuilder::fields_of(const Var& tuple) {
  Exprs fields;
  while (fields.size() < tuple->type->to<TupleType>().fields.size())
    fields.emplace_back(builder_.emit(make_tuple_item(tuple, std::ssize(fields)), name_));
  return fields;
}

bool GraphBuilder::can_use(const PrimExpr& extent) const {
  PrimExprs symbols;
  collect_vars(extent, symbols);
  return std::ranges::all_of(symbols, [&](const PrimExpr& symbol) { return builder_.is_defined(symbol); });
}

Expr GraphBuilder::nested(const Vars& params, FunctionRef<Exprs()> body) {
  const Span span = builder_.span();
  const std::string name = name_;
  // What is named or assumed inside holds only there.
  const Knowledge outer = known_;
  const Analyzer::Assumption scope(analyzer_, prim_bool(true));
  for (const Var& param : params) analyzer_.assume_extents(*extents_of(param->type));
  builder_.begin_sequence(params);
  const auto leave = [&] {
    known_ = outer;
    set_origin(span, name);
  };
  try {
    const Exprs results = body();
    leave();
    return builder_.end_sequence(make_tuple(results), span);
  } catch (...) {
    leave();
    builder_.abandon_sequence();
    throw;
  }
}

Function GraphBuilder::function(const Vars& params, FunctionRef<Exprs()> body) {
  const Expr sequence = nested(params, body);
  return make_function(params, sequence, sequence->type, true, {}, builder_.span());
}

GraphBuilder::Draw GraphBuilder::next_draw() {
  if (!draw_.state) draw_.state = make_var("random_state", tensor_type(PrimExprs{2}, kUInt64));
  ++draw_.number;
  return draw_;
}

bool GraphBuilder::take_random_state() {
  if (!draw_.state) return false;
  params_.push_back(std::exchange(draw_.state, {}));
  return true;
}

void GraphBuilder::in_step(const PrimExpr& index, FunctionRef<void()> build) {
  draw_.steps.push_back(index);
  try {
    build();
  } catch (...) {
    draw_.steps.pop_back();  // The import goes on if this was in a branch.
    throw;
  }
  draw_.steps.pop_back();
}

Module GraphBuilder::finish(const Exprs& results, Attrs attrs) {
  if (!state_.empty())
    attrs.set(attr::kState, mapped(state_, [](const Expr& param) { return param->to<VarNode>().name; }));
  const Var output = builder_.emit_output(results.size() == 1 ? results[0] : make_tuple(results));
  const Function function = builder_.end_function(params_, output, {}, !draw_.state, std::move(attrs), builder_.span());
  Module module = builder_.module();
  module.functions["main"] = edit(*function, [&](FunctionNode& node) {
    node.body = edit(node.sequence(), [&](SeqNode& body) {
      remove_unused(body.blocks.at(0).bindings, body.result);
      if (!draw_.state) return;
      if (body.blocks[0].is_dataflow) body.blocks.emplace(body.blocks.begin());
      std::vector<Binding>& first = body.blocks[0].bindings;
      first.insert(first.begin(),
                   {draw_.state, builder_.normalize(call_op("builtin.random_state", {})), {}, node.span});
    });
  });
  return module;
}

}  // namespace relaxc::frontend
