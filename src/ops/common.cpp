#include "ops/common.h"

#include <limits>
#include <numeric>

namespace relaxc {
namespace {

std::vector<int> unit_axes(const PrimExprs& shape) {
  std::vector<int> axes;
  for (int i = 0; i < std::ssize(shape); ++i) {
    if (shape[i].is_int(1)) axes.push_back(i);
  }
  return axes;
}

}  // namespace

Type infer_same(TypeContext& c) { return &c.tensor(0); }

Type infer_same_float(TypeContext& c) { return &c.float_tensor(0); }

Type infer_void(TypeContext& /*c*/) { return void_type(); }

Ref<TensorType> tensor_or_prim(TypeContext& c, size_t i) {
  const auto* prim = c.arg(i)->type->as<PrimType>();
  return prim ? tensor_type({}, prim->dtype) : &c.tensor(i);
}

DType scalar_dtype(TypeContext& c, size_t i) {
  return c.arg(i)->type->is<PrimType>() ? c.prim(i).dtype : c.tensor_of_rank(i, 0).dtype;
}

const TensorType& tensor_of_least_rank(TypeContext& c, size_t i, int rank) {
  const TensorType& type = c.tensor(i);
  if (!is_ranked(type) || type.rank >= rank) return type;
  throw c.wrong_argument(i, codes::kRankMismatch, strf("a tensor of rank {} or more", rank));
}

PrimExprs extents_at_rank(TypeContext& c, size_t i, int rank) {
  const TensorType& type = c.tensor_of_rank(i, rank);
  return c.extents(is_ranked(type) ? type : *tensor_type_of_rank(rank, kVoid));
}

DType shared_dtype(TypeContext& c, const TensorTypes& tensors) {
  DType known;
  bool is_known = true;
  for (const Ref<TensorType>& tensor : tensors) {
    is_known &= !tensor->dtype.is_void();
    known = or_else(known, tensor->dtype);
    if (or_else(tensor->dtype, known) == known) continue;
    throw c
        .error(codes::kDTypeMismatch, "{} needs tensors of one dtype, but is given {} and {}", c.op_name(), known,
               tensor->dtype)
        .help("convert one with `R.astype`");
  }
  return is_known ? known : kVoid;
}

Ref<TensorType> broadcast_result(TypeContext& c, const TensorTypes& operands, DType dtype) {
  const Var& held_by = operands.front()->shape_var;
  if (held_by && std::ranges::all_of(operands, [&](const auto& operand) { return operand->shape_var == held_by; })) {
    return c.result_like(*operands.front(), dtype);
  }
  PrimExprs shape;
  for (const Ref<TensorType>& operand : operands) {
    if (!is_ranked(*operand)) return c.result_of_rank(kUnknownRank, dtype);
    shape = c.broadcast(shape, c.extents(*operand));
  }
  return c.result(shape, dtype);
}

void require_extents(TypeContext& c, const PrimExprs& shape) {
  for (const PrimExpr& extent : shape) {
    if (extent.as_int().value_or(0) < 0) {
      throw c.error(codes::kInvalidArgument, "{} is given the negative extent {}", c.op_name(), extent);
    }
  }
}

void require_equal(TypeContext& c, const PrimExpr& a, const PrimExpr& b, std::string_view complaint) {
  if (!same_tree(a, b)) c.require(eq(a, b), strf("{} {}", c.op_name(), complaint), {a, b});
}

void require_shape(TypeContext& c, size_t i, const PrimExprs& shape) {
  const PrimExprs given = extents_at_rank(c, i, static_cast<int>(shape.size()));
  for (size_t axis = 0; axis < shape.size(); ++axis)
    require_equal(c, shape[axis], given[axis],
                  strf("needs extent {{}} at axis {} of argument {}, but is given {{}}", axis, i));
}

void require_broadcasts_to(TypeContext& c, size_t i, const PrimExprs& shape, const PrimExprs& target) {
  if (shape.size() > target.size()) {
    throw c.wrong_argument(i, codes::kRankMismatch, strf("a tensor of rank {} or less", target.size()));
  }
  for (size_t back = 1; back <= shape.size(); ++back) {
    const PrimExpr& from = shape[shape.size() - back];
    const PrimExpr& to = target[target.size() - back];
    c.require(logical_or(eq(from, to), eq(from, 1)),
              strf("{} cannot broadcast extent {{}} to {{}} at axis -{}", c.op_name(), back), {from, to});
  }
}

int64_t at_least(TypeContext& c, const Attr<int64_t>& attribute, int64_t least) {
  const int64_t value = c.attr(attribute);
  if (value >= least) return value;
  throw c.error(codes::kInvalidArgument, "`{}` of {} must be at least {}, but is {}", attribute.name, c.op_name(),
                least, value);
}

void require_choice(TypeContext& c, std::string_view name, const std::string& value,
                    const std::vector<std::string>& choices) {
  if (contains(choices, value)) return;
  throw c.error(codes::kInvalidArgument, "`{}` of {} must be one of \"{}\", but is \"{}\"", name, c.op_name(),
                join(choices, "\", \""), value);
}

std::string choice(TypeContext& c, const Attr<std::string>& attribute, const std::vector<std::string>& choices) {
  std::string value = c.attr(attribute);
  require_choice(c, attribute.name, value, choices);
  return value;
}

Expr with_args(TypeContext& c, Exprs args) {
  return make_call(c.call().callee, std::move(args), c.call().attrs, c.call().type_args, c.call().span);
}

Expr with_attrs(TypeContext& c, const Attrs& changes) {
  Attrs attrs = c.call().attrs;
  bool differs = false;
  for (const auto& [name, value] : changes) {
    differs |= to_string(attrs[name]) != to_string(value);
    attrs.set(name, value);
  }
  return differs ? Expr(make_call(c.call().callee, c.call().args, attrs, c.call().type_args, c.call().span)) : Expr();
}

std::vector<int> all_axes(int rank) {
  std::vector<int> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

PrimExprs replaced(PrimExprs items, int axis, PrimExpr item) {
  items[axis] = std::move(item);
  return items;
}

PrimExprs subrange(const PrimExprs& items, size_t begin, size_t end) {
  const std::span<const PrimExpr> part = std::span(items).first(std::min(end, items.size())).subspan(begin);
  return {part.begin(), part.end()};
}

PrimExpr slice_bound(const PrimExpr& extent, const PrimExpr& bound, const PrimExpr& step) {
  PrimExpr low = select(step > 0, 0, -1);
  if ((bound >= kBeyondAnyExtent).is_int(1)) return extent + low;
  if ((bound <= -kBeyondAnyExtent).is_int(1)) return low;
  // The sum is formed only of what cannot overflow.
  const PrimExpr from_end = bound.as_int() ? maximum(bound + extent, low) : extent + maximum(bound, low - extent);
  return select(bound < 0, from_end, minimum(bound, extent + low));
}

PrimExpr least_value(DType dtype) {
  return prim_const(dtype.is_float() ? Scalar::of(dtype, -std::numeric_limits<double>::infinity())
                                     : Scalar::lowest(dtype));
}

Array reduce_over(LoopContext& c, const std::string& name, const PrimExprs& shape, const std::vector<int>& axes,
                  Reducer reducer, FunctionRef<PrimExpr(Indices)> term) {
  return c.reduce(name, without_axes(shape, axes), at_axes(shape, axes), reducer,
                  [&](Indices at, Indices over) { return term(merge_axes(at, over, axes)); });
}

PrimExpr same_position(LoopContext& c, Indices indices) {
  const Array& x = c.input(0);
  // No element is ever read, and there is no position to divide.
  if (product(x.shape()).is_int(0)) return prim_const(x.dtype(), 0);
  // If only axes of extent 1 come and go, there is no need for divisions, which not every extent would let cancel.
  const std::vector<int> from = unit_axes(x.shape());
  const std::vector<int> to = unit_axes(c.result_shape());
  if (same_trees(without_axes(x.shape(), from), without_axes(c.result_shape(), to)))
    return x[merge_axes(without_axes(PrimExprs(indices.begin(), indices.end()), to), PrimExprs(from.size(), 0), from)];
  return x[unflatten(flatten(indices, c.result_shape()), x.shape())];
}

}  // namespace relaxc
