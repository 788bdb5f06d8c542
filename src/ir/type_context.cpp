#include "ir/type_context.h"

#include "arith/build.h"
#include "ir/equal.h"
#include "ir/lattice.h"
#include "support/containers.h"

namespace relaxc {
namespace {

void for_each_tensor(const Type& type, FunctionRef<void(const TensorType&)> visit) {
  if (const auto* tensor = type->as<TensorType>()) visit(*tensor);
  if (const auto* tuple = type->as<TupleType>()) {
    for (const Type& field : tuple->fields) for_each_tensor(field, visit);
  }
}

/// Whether `extent` is `part`, or what broadcasting `part` with others gave.
bool is_broadcast_of(const PrimExpr& extent, const PrimExpr& part) {
  if (same_tree(extent, part)) return true;
  const PrimExprs& sides = extent->operands;
  return extent->kind == PrimKind::kSelect && same_tree(sides[0], eq(sides[2], 1)) &&
         (is_broadcast_of(sides[1], part) || is_broadcast_of(sides[2], part));
}

}  // namespace

TypeContext::TypeContext(const CallNode& call, Precision precision) : call_(call), precision_(precision) {
  check_input_count(*call.op(), call.args.size(), call.span);
  for (const Expr& arg : call.args) {
    if (!arg->type) throw error(codes::kMissingType, "{} is passed to {}, but has no type", describe(arg), op_name());
    for_each_tensor(arg->type, [&](const TensorType& tensor) {
      if (tensor.shape) analyzer_.assume_extents(*tensor.shape);
    });
  }
}

std::string TypeContext::arg_name(size_t i) const { return describe(arg(i)); }

Error TypeContext::wrong_argument(size_t i, Code code, std::string_view wanted) const {
  std::string_view role;
  size_t position = 0;
  for (const Param& param : call_.op()->params) {
    if (param.is_input() && position++ <= i) role = param.name;
  }
  Error result = error(code, "{} needs {} as `{}`, but {} is {}", op_name(), wanted, role, arg_name(i), arg(i)->type);
  if (arg(i)->is<VarNode>() && arg(i)->span.line != 0) result.note(arg(i)->span, "{} is defined here", arg_name(i));
  return result;
}

Ref<TensorType> TypeContext::resolved(const TensorType& tensor) const {
  const std::optional<PrimExprs> extents = tensor.shape_var ? extents_of(&tensor) : std::nullopt;
  return extents ? tensor_type(*extents, tensor.dtype, tensor.device) : &tensor;
}

const TensorType& TypeContext::tensor(size_t i) {
  const auto* distributed = arg(i)->type->as<DTensorType>();
  const auto* tensor = distributed ? distributed->tensor.get() : arg(i)->type->as<TensorType>();
  if (!tensor) throw wrong_argument(i, codes::kTypeMismatch, "a tensor");
  return tensor->shape_var ? made_.emplace_back(resolved(*tensor))->to<TensorType>() : *tensor;
}

const TensorType& TypeContext::float_tensor(size_t i) {
  const TensorType& type = tensor(i);
  if (!type.dtype.is_void() && !type.dtype.is_float()) throw wrong_argument(i, codes::kDTypeMismatch, "a float tensor");
  return type;
}

const TensorType& TypeContext::integer_tensor(size_t i) {
  const TensorType& type = tensor(i);
  if (type.dtype.is_void() || type.dtype.is_integer()) return type;
  throw wrong_argument(i, codes::kDTypeMismatch, "an integer tensor");
}

const TensorType& TypeContext::tensor_of_rank(size_t i, int rank) {
  const TensorType& type = tensor(i);
  if (type.rank == kUnknownRank || type.rank == rank) return type;
  throw wrong_argument(i, codes::kRankMismatch, strf("a tensor of rank {}", rank));
}

std::vector<Ref<TensorType>> TypeContext::tensors(size_t i) {
  const auto* tuple = arg(i)->type->as<TupleType>();
  if (!tuple) throw wrong_argument(i, codes::kTypeMismatch, "a tuple of tensors");
  return mapped(tuple->fields, [&](const Type& field) {
    if (!field->is<TensorType>()) throw wrong_argument(i, codes::kTypeMismatch, "a tuple of tensors");
    return resolved(field->to<TensorType>());
  });
}

const ShapeType& TypeContext::shape(size_t i) const {
  if (!arg(i)->type->is<ShapeType>()) throw wrong_argument(i, codes::kTypeMismatch, "a shape");
  return arg(i)->type->to<ShapeType>();
}

const PrimType& TypeContext::prim(size_t i) const {
  if (!arg(i)->type->is<PrimType>()) throw wrong_argument(i, codes::kTypeMismatch, "a prim value");
  return arg(i)->type->to<PrimType>();
}

PrimExpr TypeContext::unknown_extent() { return *unknowns_.insert(prim_var("?")).first; }

PrimExprs TypeContext::extents(const TensorType& tensor) {
  if (tensor.shape) return *tensor.shape;
  RELAXC_ASSERT(tensor.rank != kUnknownRank);
  PrimExprs stand_ins(tensor.rank);
  for (PrimExpr& extent : stand_ins) extent = unknown_extent();
  return stand_ins;
}

PrimExpr TypeContext::integer(size_t i) {
  const PrimType& type = prim(i);
  if (!type.dtype.is_integer() && !type.dtype.is_bool()) throw wrong_argument(i, codes::kDTypeMismatch, "an integer");
  return type.value ? cast(kInt64, type.value) : unknown_extent();
}

PrimExprs TypeContext::integers(size_t i) {
  const auto* tuple = arg(i)->type->as<TupleType>();
  if (!tuple) throw wrong_argument(i, codes::kTypeMismatch, "a tuple of integers");
  return mapped(tuple->fields, [&](const Type& field) {
    const auto* prim = field->as<PrimType>();
    if (!prim || !prim->dtype.is_integer()) throw wrong_argument(i, codes::kTypeMismatch, "a tuple of integers");
    return prim->value ? cast(kInt64, prim->value) : unknown_extent();
  });
}

DType TypeContext::common_dtype(size_t i, size_t j) {
  const DType a = tensor(i).dtype;
  const DType b = tensor(j).dtype;
  if (a.is_void() || b.is_void()) return kVoid;
  if (a == b) return a;
  throw error(codes::kDTypeMismatch, "{} needs operands of one dtype, but {} is {} and {} is {}", op_name(),
              arg_name(i), a, arg_name(j), b)
      .help("convert one with `R.astype`");
}

int TypeContext::axis(int64_t axis, int rank) const {
  if (axis < -rank || axis >= rank) {
    throw error(codes::kInvalidAxis, "{} is given axis {}, which is out of range for rank {}", op_name(), axis, rank);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::vector<int> TypeContext::axes(const Ints& axes, int rank) const {
  std::vector<int> result;
  for (const int64_t given : axes) {
    const int position = axis(given, rank);
    if (contains(result, position)) throw error(codes::kInvalidAxis, "{} is given axis {} twice", op_name(), position);
    result.push_back(position);
  }
  return result;
}

void TypeContext::require(const PrimExpr& condition, const std::string& message, const PrimExprs& details, Code code) {
  const PrimExpr verdict = analyzer_.simplify(condition);
  if (verdict.is_int(1)) return;
  if (verdict.is_int(0)) {
    throw error(code, "{}",
                fill_placeholders(message, mapped(details, [](const PrimExpr& e) { return to_string(e); })));
  }
  requirements_.push_back(checked(verdict, 0, code, message, details));
}

PrimExprs TypeContext::broadcast(const PrimExprs& a, const PrimExprs& b) {
  PrimExprs result = a.size() >= b.size() ? a : b;
  for (size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
    const PrimExpr& x = a[a.size() - back];
    const PrimExpr& y = b[b.size() - back];
    PrimExpr& extent = result[result.size() - back];
    if (x.is_int(1) || y.is_int(1) || analyzer_.can_prove_equal(x, y)) {
      extent = x.is_int(1) ? y : x;
      continue;
    }
    require(logical_or(eq(x, y), logical_or(eq(x, 1), eq(y, 1))),
            strf("{} cannot broadcast extents {{}} and {{}} at axis -{}", op_name(), back), {x, y});
    if (!wants_exact()) {
      extent = unknown_extent();
    } else if (y.as_int() || is_broadcast_of(y, x)) {
      extent = y;
    } else {
      extent = is_broadcast_of(x, y) ? x : select(eq(x, 1), y, x);
    }
  }
  return result;
}

Ref<VDevice> TypeContext::device() const {
  Ref<VDevice> found;
  for (const Expr& arg : call_.args) {
    for_each_tensor(arg->type, [&](const TensorType& tensor) {
      if (found && tensor.device && !same_device(found, tensor.device)) {
        throw error(codes::kTypeMismatch, "the operands of {} are on different devices", op_name());
      }
      if (tensor.device) found = tensor.device;
    });
  }
  return found;
}

Ref<TensorType> TypeContext::result(const PrimExprs& shape, DType dtype) {
  const PrimExprs simple = analyzer_.simplify(shape);
  const auto is_unknown = [&](const PrimExpr& e) { return unknowns_.contains(e); };
  if (std::ranges::any_of(simple, [&](const PrimExpr& extent) { return any_node(extent, is_unknown); })) {
    return result_of_rank(static_cast<int>(shape.size()), dtype);
  }
  return tensor_type(simple, dtype, device());
}

Ref<TensorType> TypeContext::result_of_rank(int rank, DType dtype) {
  return tensor_type_of_rank(rank, dtype, device());
}

Ref<TensorType> TypeContext::result_like(const TensorType& like, DType dtype) {
  const Ref<VDevice> place = device();
  if (like.dtype == dtype && like.device == place) return &like;
  return edit(like, [&](TensorType& type) {
    type.dtype = dtype;
    type.device = place;
  });
}

Ref<TensorType> TypeContext::result_shaped_by(size_t i, DType dtype) {
  const ShapeType& type = shape(i);
  if (type.extents) return tensor_type(*type.extents, dtype, device());
  const auto* var = arg(i)->as<VarNode>();
  return var && !var->is_dataflow ? tensor_type_shaped_by(var, dtype, device()) : result_of_rank(type.rank, dtype);
}

Type infer_call_type(const CallNode& call) {
  try {
    if (const OpDef* op = call.op()) {
      TypeContext context(call);
      if (!op->infer) throw context.error(codes::kInvalidArgument, "{} stands for other operators", op->name);
      return op->infer(context);
    }
    const FuncType* callee = call.callee->type ? call.callee->type->as<FuncType>() : nullptr;
    if (!callee)
      throw Error(codes::kNotCallable, {}, "{} is called, but is {}", describe(call.callee), call.callee->type);
    Analyzer analyzer;
    return derive_call_result(*callee, call, analyzer);
  } catch (Error& error) {
    throw error.locate(call.span);
  }
}

}  // namespace relaxc
