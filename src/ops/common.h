#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "ops/loop_context.h"
#include "ops/registry.h"
#include "support/containers.h"

// Pieces of type rules and of definitions that several families share.

namespace relaxc {

using TensorTypes = std::vector<Ref<TensorType>>;

template <class... Tensors>
bool is_ranked(const Tensors&... tensors) {
  return ((tensors.rank != kUnknownRank) && ...);
}

/// The rule of an operator whose result is like its first argument.
Type infer_same(TypeContext& c);
Type infer_same_float(TypeContext& c);
/// The rule of an operator that has no result.
Type infer_void(TypeContext& c);

/// Whether the optional input `i` is missing, or holds the place of a missing one as an empty tuple.
inline bool is_left_out(TypeContext& c, size_t i) { return i >= c.arg_count() || is_void(c.arg(i)->type); }
/// Argument `i` as a tensor; a prim value acts as one of rank 0.
Ref<TensorType> tensor_or_prim(TypeContext& c, size_t i);
/// The dtype of argument `i`, which must be a prim value or a tensor of rank 0.
DType scalar_dtype(TypeContext& c, size_t i);
/// Raises an error unless argument `i` is a tensor of at least that rank, or of an unknown one.
const TensorType& tensor_of_least_rank(TypeContext& c, size_t i, int rank);
/// The extents of argument `i`, which must be a tensor of that rank if its rank is known.
PrimExprs extents_at_rank(TypeContext& c, size_t i, int rank);
/// The dtype that all of `tensors` share; void if any is unknown.
DType shared_dtype(TypeContext& c, const TensorTypes& tensors);
/// The type that broadcasting `operands` together gives.
Ref<TensorType> broadcast_result(TypeContext& c, const TensorTypes& operands, DType dtype);

/// Raises an error if an extent is a negative constant.
void require_extents(TypeContext& c, const PrimExprs& shape);
/// `complaint` follows the operator's name in the message, and has a `{}` for each of `a` and `b`.
void require_equal(TypeContext& c, const PrimExpr& a, const PrimExpr& b, std::string_view complaint);
/// Argument `i` must have exactly that shape.
void require_shape(TypeContext& c, size_t i, const PrimExprs& shape);
/// Argument `i`, of the given `shape`, must broadcast to `target` without changing it.
void require_broadcasts_to(TypeContext& c, size_t i, const PrimExprs& shape, const PrimExprs& target);
/// The value of an attribute that must be at least `least`.
int64_t at_least(TypeContext& c, const Attr<int64_t>& attribute, int64_t least);
/// Raises an error unless `value`, given for the parameter `name`, is among `choices`.
void require_choice(TypeContext& c, std::string_view name, const std::string& value,
                    const std::vector<std::string>& choices);
/// The value of an attribute that must be among `choices`.
std::string choice(TypeContext& c, const Attr<std::string>& attribute, const std::vector<std::string>& choices);

/// The call with other arguments, or other values for some attributes: for `OpDef::canonical`.
Expr with_args(TypeContext& c, Exprs args);
/// Null if the attributes have those values already.
Expr with_attrs(TypeContext& c, const Attrs& changes);

constexpr DType or_else(DType dtype, DType fallback) { return dtype.is_void() ? fallback : dtype; }

/// 0 to `rank - 1`.
std::vector<int> all_axes(int rank);
PrimExprs replaced(PrimExprs items, int axis, PrimExpr item);
/// The items from `begin` up to `end`.
PrimExprs subrange(const PrimExprs& items, size_t begin, size_t end = SIZE_MAX);
inline PrimExpr clamped(const PrimOperand& value, const PrimOperand& low, const PrimOperand& high) {
  return minimum(maximum(value, low), high);
}
/// Whether `0 <= index < extent`.
inline PrimExpr is_within(const PrimExpr& index, const PrimExpr& extent) {
  return logical_and(index >= 0, index < extent);
}
/// No extent is this large, so such a bound is the end of its axis, and sums of bounds cannot overflow.
inline constexpr int64_t kBeyondAnyExtent = int64_t{1} << 49;
/// A formula with more nodes than this is given a name, and keeps it, so that extents do not grow from layer to layer.
inline constexpr uint32_t kLargestUnnamedExtent = 24;
/// Where either `bound` of a Python slice with that `step` lies on an axis: from -1 to `extent`.
PrimExpr slice_bound(const PrimExpr& extent, const PrimExpr& bound, const PrimExpr& step);
/// What no value of `dtype` is below: minus infinity for a float.
PrimExpr least_value(DType dtype);

/// Combines `term` over `axes` of `shape`; the result lacks those axes.
Array reduce_over(LoopContext& c, const std::string& name, const PrimExprs& shape, const std::vector<int>& axes,
                  Reducer reducer, FunctionRef<PrimExpr(Indices)> term);
/// The element of the first argument that is at the row-major position that `indices` have in the result.
PrimExpr same_position(LoopContext& c, Indices indices);

}  // namespace relaxc
