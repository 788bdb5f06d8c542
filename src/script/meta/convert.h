#pragma once

#include "script/meta/evaluator.h"

// Parse-time values as IR. What a literal means depends on where it stands, so there is a conversion for each kind of
// place. Each raises an `Error` with no place if the value does not suit.

namespace relaxc::script {

/// "expected `wanted`, but found the number 3".
Error wrong_value(std::string_view wanted, const Value& found);

/// Also of a constant expression.
int64_t to_int(const Value& value);
bool to_bool(const Value& value);
const std::string& to_text(const Value& value);
/// None is void.
DType to_dtype(const Value& value);
/// A Python number, or "inf" or "nan", as a value of `dtype`. An integer must fit.
Scalar to_scalar(const Value& value, DType dtype);
/// The items of anything that can be unpacked.
Values to_values(const Value& value);
/// The items of a list or tuple; any other value alone.
Values as_values(const Value& value);

/// A literal is int32 (int64 if it must be) or float32.
PrimExpr to_prim(Evaluator& evaluator, const Value& value);
/// As `to_prim`, and a string or a buffer is taken too.
PrimExpr to_call_argument(Evaluator& evaluator, const Value& value);
/// As `to_prim`, and a string is a quoted extent.
PrimExpr to_extent(Evaluator& evaluator, const Value& value);
/// One extent, a sequence of them, or a shape.
PrimExprs to_extents(Evaluator& evaluator, const Value& value);
/// A slice becomes a ramp.
PrimExprs to_indices(Evaluator& evaluator, const Buffer& buffer, const Value& index);
Region to_region(Evaluator& evaluator, const Value& value);

/// An expression, or a sequence of them as a tuple.
Expr to_expr(Evaluator& evaluator, const Value& value);
/// As `to_expr`, and a number is an int64 or float64 prim value, and a string is a string.
Expr to_leaf(Evaluator& evaluator, const Value& value);
/// A number or nested sequences of numbers. With a void `dtype` it is int32, float32 or bool.
Tensor to_tensor(const Value& value, DType dtype);
Type to_type(Evaluator& evaluator, const Value& value);

AttrValue to_attr(Evaluator& evaluator, const Value& value);
/// A dict, with its keys in the classic spelling.
Attrs to_attrs(Evaluator& evaluator, const Value& value);
/// A lambda is called with `rank` indices if it takes any number.
Ref<IndexMap> to_index_map(Evaluator& evaluator, const Value& value, DType dtype = kInt64, int rank = 0);

Value box_info(GlobalInfo info);

}  // namespace relaxc::script
