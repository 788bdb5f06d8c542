#include "arith/build.h"

#include <algorithm>
#include <atomic>

#include "arith/evaluate.h"
#include "support/codes.h"
#include "support/containers.h"

namespace relaxc {
namespace {

using enum PrimKind;

PrimExprNode node_of(PrimKind kind, DType dtype, PrimExprs operands = {}) {
  PrimExprNode node;
  node.kind = kind;
  node.dtype = dtype;
  node.operands = std::move(operands);
  return node;
}

PrimExpr plain(PrimKind kind, DType dtype, PrimExprs operands) {
  return finish_node(node_of(kind, dtype, std::move(operands)));
}

bool is_number(DType dtype) { return !dtype.is_void() && !dtype.is_handle(); }

int common_lanes(DType a, DType b) {
  if (a.lanes != b.lanes && a.is_vector() && b.is_vector()) {
    throw Error(codes::kDTypeMismatch, {}, "cannot combine {} with {}: their lanes differ", a, b);
  }
  return std::max(a.lanes, b.lanes);
}

DType promoted(DType a, DType b) {
  if (a == b) return a;
  if (!is_number(a) || !is_number(b)) throw Error(codes::kDTypeMismatch, {}, "cannot combine {} with {}", a, b);
  const int lanes = common_lanes(a, b);
  if (a.is_float() && b.is_float() && a.kind != b.kind && a.bits == b.bits) return kFloat32.with_lanes(lanes);
  const auto rank = [](DType t) { return std::tuple(t.is_float(), !t.is_bool(), t.bits, t.is_unsigned()); };
  return (rank(a) < rank(b) ? b : a).with_lanes(lanes);
}

std::pair<PrimExpr, PrimExpr> promote(const PrimOperand& a, const PrimOperand& b) {
  const PrimExpr x = a.beside(b.dtype());
  const PrimExpr y = b.beside(a.dtype());
  const DType dtype = promoted(x->dtype, y->dtype);
  return {cast(dtype, x), cast(dtype, y)};
}

void require_condition(const PrimExpr& condition) {
  if (condition->dtype.is_bool()) return;
  throw Error(codes::kDTypeMismatch, condition->span, "a condition must be bool, but `{}` is {}", condition,
              condition->dtype);
}

void require_domain(const PrimOp& op, DType dtype) {
  const auto require = [&](bool holds, std::string_view wanted) {
    const std::string_view name = op.symbol.empty() ? op.name : op.symbol;
    if (!holds) throw Error(codes::kDTypeMismatch, {}, "`{}` needs {}, but was given {}", name, wanted, dtype);
  };
  switch (op.domain) {
    case PrimOp::Domain::kAny: return require(is_number(dtype), "numbers");
    case PrimOp::Domain::kFloat: return require(dtype.is_float(), "floats");
    case PrimOp::Domain::kBits: return require(dtype.is_integer() || dtype.is_bool(), "integers");
    case PrimOp::Domain::kBool: return require(dtype.is_bool(), "bools");
    case PrimOp::Domain::kWord: return require(dtype.element() == kInt32, "int32");
  }
}

/// Identities that hold for every value, NaN and signed zero included. Null if none applies.
PrimExpr fold_identity(PrimKind kind, const PrimExpr& a, const PrimExpr& b) {
  const auto is_one = [](const PrimExpr& e) { return e->kind == kConst && e->value.as_double() == 1; };
  switch (kind) {
    case kAdd: return a.is_int(0) ? b : (b.is_int(0) ? a : PrimExpr());
    case kSub:
    case kShiftLeft:
    case kShiftRight: return b.is_int(0) ? a : PrimExpr();
    case kMul:
    case kAnd: return is_one(a) || b.is_int(0) ? b : (is_one(b) || a.is_int(0) ? a : PrimExpr());
    case kOr: return a.is_int(0) || b.is_int(1) ? b : (b.is_int(0) || a.is_int(1) ? a : PrimExpr());
    case kDiv: return is_one(b) ? a : PrimExpr();
    case kFloorDiv: return b.is_int(1) ? a : PrimExpr();
    case kMod:
    case kFloorMod: return b.is_int(1) ? prim_const(a->dtype, 0) : PrimExpr();
    default: return {};
  }
}

PrimExpr conditional(PrimKind kind, const PrimExpr& condition, const PrimOperand& a, const PrimOperand& b) {
  require_condition(condition);
  const auto [x, y] = promote(a, b);
  if (condition->kind == kConst) return condition.is_int(0) ? y : x;
  const int lanes = common_lanes(condition->dtype, x->dtype);
  return plain(kind, x->dtype.with_lanes(lanes), {condition, broadcast(x, lanes), broadcast(y, lanes)});
}

}  // namespace

DType PrimOperand::dtype() const {
  const auto* expr = std::get_if<PrimExpr>(&value_);
  return expr ? (*expr)->dtype : kVoid;
}

PrimExpr PrimOperand::beside(DType dtype) const {
  if (const auto* expr = std::get_if<PrimExpr>(&value_)) return *expr;
  if (const auto* integer = std::get_if<int64_t>(&value_)) {
    return prim_const(Scalar::of(is_number(dtype) ? dtype.element() : kInt64, *integer));
  }
  return prim_const(Scalar::of(is_number(dtype) ? dtype.element() : kFloat64, std::get<double>(value_)));
}

PrimVar prim_var(std::string name, DType dtype, Span span) {
  static std::atomic<uint64_t> next_serial{1};
  PrimExprNode node = node_of(kVar, dtype);
  node.text = std::move(name);
  node.serial = next_serial.fetch_add(1, std::memory_order_relaxed);
  node.span = std::move(span);
  return finish_node(std::move(node));
}

PrimVar fresh_copy(const PrimVar& var) { return prim_var(var->text, var->dtype, var->span); }

PrimExpr prim_const(const Scalar& value) {
  PrimExprNode node = node_of(kConst, value.dtype);
  node.value = value;
  return finish_node(std::move(node));
}

PrimExpr prim_const(DType dtype, const PrimOperand& value) { return cast(dtype, value.beside(dtype)); }

PrimExpr prim_bool(bool value) { return prim_const(Scalar{kBool, value ? 1 : 0}); }

PrimExpr prim_string(std::string text) {
  PrimExprNode node = node_of(kString, kHandle);
  node.text = std::move(text);
  return finish_node(std::move(node));
}

Buffer make_buffer(std::string name, DType dtype, PrimExprs shape, std::string scope) {
  BufferNode buffer;
  buffer.data = prim_var(name, kHandle);
  buffer.name = std::move(name);
  buffer.dtype = dtype;
  buffer.shape = std::move(shape);
  buffer.scope = std::move(scope);
  return make(std::move(buffer));
}

DType access_dtype(const Buffer& buffer, const PrimExprs& indices, const PrimExpr& mask) {
  if (indices.size() != buffer->shape.size()) {
    throw Error(codes::kRankMismatch, {}, "`{}` has rank {}, but is given {}", buffer->name, buffer->shape.size(),
                counted(indices.size(), "index", "indices"));
  }
  DType position = kInt64;
  for (const PrimExpr& index : indices) {
    if (!index->dtype.is_integer()) {
      throw Error(codes::kDTypeMismatch, index->span, "an index must be an integer, but `{}` is {}", index,
                  index->dtype);
    }
    position = position.with_lanes(common_lanes(position, index->dtype));
  }
  if (mask && mask->dtype != kBool.with_lanes(position.lanes)) {
    throw Error(codes::kDTypeMismatch, mask->span, "this access needs a mask of {}, but was given {}",
                kBool.with_lanes(position.lanes), mask->dtype);
  }
  return buffer->dtype.with_lanes(buffer->dtype.lanes * position.lanes);
}

PrimExpr load(const Buffer& buffer, PrimExprs indices, const PrimExpr& mask) {
  const DType dtype = access_dtype(buffer, indices, mask);
  if (mask) indices.push_back(mask);
  PrimExprNode node = node_of(kLoad, dtype, std::move(indices));
  node.buffer = buffer;
  return finish_node(std::move(node));
}

PrimExpr flat_offset(const Buffer& buffer, const PrimExprs& indices) {
  const auto wide = [](const PrimExpr& e) { return cast(kInt64.with_lanes(e->dtype.lanes), e); };
  PrimExpr offset = 0;
  if (buffer->strides.empty()) {
    offset = flatten(mapped(indices, wide), mapped(buffer->shape, wide));
  } else {
    for (size_t i = 0; i < indices.size(); ++i) offset = offset + wide(indices[i]) * wide(buffer->strides[i]);
  }
  return buffer->elem_offset ? offset + wide(buffer->elem_offset) : offset;
}

PrimExprs unflatten(PrimExpr offset, const PrimExprs& shape) {
  PrimExprs indices(shape.size());
  for (size_t i = shape.size(); i-- > 0;) {
    indices[i] = i == 0 ? offset : floormod(offset, shape[i]);
    offset = floordiv(offset, shape[i]);
  }
  return indices;
}

PrimExpr flatten(const PrimExprs& indices, const PrimExprs& shape) {
  RELAXC_ASSERT(indices.size() == shape.size());
  PrimExpr offset = 0;
  for (size_t i = 0; i < indices.size(); ++i) offset = offset * shape[i] + indices[i];
  return offset;
}

PrimExpr product(const PrimExprs& factors) {
  PrimExpr result = 1;
  for (const PrimExpr& factor : factors) result = result * factor;
  return result;
}

PrimExpr cast(DType dtype, const PrimExpr& value) {
  if (value->dtype == dtype) return value;
  if (!is_number(dtype) || !is_number(value->dtype) ||
      (value->dtype.is_vector() && value->dtype.lanes != dtype.lanes)) {
    throw Error(codes::kDTypeMismatch, {}, "cannot cast {} to {}", value->dtype, dtype);
  }
  if (dtype.lanes != value->dtype.lanes) return broadcast(cast(dtype.element(), value), dtype.lanes);
  return value->kind == kConst ? prim_const(value->value.cast(dtype)) : plain(kCast, dtype, {value});
}

PrimExpr reinterpret(DType dtype, const PrimExpr& value) {
  if (value->dtype == dtype) return value;
  if (dtype.is_void() || dtype.bits * dtype.lanes != value->dtype.bits * value->dtype.lanes) {
    throw Error(codes::kDTypeMismatch, {}, "cannot reinterpret {} as {}: their sizes differ", value->dtype, dtype);
  }
  return plain(kReinterpret, dtype, {value});
}

PrimExpr ramp(const PrimExpr& base, const PrimOperand& stride, int lanes) {
  const PrimExpr step = stride.beside(base->dtype);
  const auto suits = [](DType dtype) { return dtype.is_integer() && !dtype.is_vector(); };
  if (!suits(base->dtype) || !suits(step->dtype) || lanes < 2 || lanes > INT16_MAX) {
    throw Error(codes::kInvalidArgument, {}, "a ramp needs a scalar integer base and stride, and 2 to {} lanes",
                INT16_MAX);
  }
  return plain(kRamp, base->dtype.with_lanes(lanes), {base, cast(base->dtype, step)});
}

PrimExpr broadcast(const PrimExpr& value, int lanes) {
  if (value->dtype.lanes == lanes) return value;
  if (value->dtype.is_vector() || !is_number(value->dtype) || lanes < 1 || lanes > INT16_MAX) {
    throw Error(codes::kDTypeMismatch, {}, "cannot broadcast {} to {} lanes", value->dtype, lanes);
  }
  return plain(kBroadcast, value->dtype.with_lanes(lanes), {value});
}

PrimExpr let(const PrimVar& var, const PrimExpr& value, const PrimExpr& body) {
  if (!var.is_var() || var->dtype != value->dtype) {
    throw Error(codes::kDTypeMismatch, {}, "`{}` is not a variable that can hold {}", var, value->dtype);
  }
  return plain(kLet, body->dtype, {var, value, body});
}

PrimExpr select(const PrimExpr& condition, const PrimOperand& then_value, const PrimOperand& else_value) {
  return conditional(kSelect, condition, then_value, else_value);
}

PrimExpr if_then_else(const PrimExpr& condition, const PrimOperand& then_value, const PrimOperand& else_value) {
  return conditional(kIfThenElse, condition, then_value, else_value);
}

PrimExpr opaque_call(DType dtype, std::string name, PrimExprs args) {
  PrimExprNode node = node_of(kCall, dtype, std::move(args));
  node.text = std::move(name);
  return finish_node(std::move(node));
}

PrimExpr prefetch(const PrimExpr& load) {
  if (load->kind != kLoad || load->dtype.is_vector()) {
    throw Error(codes::kInvalidArgument, {}, "only one element of a buffer can be prefetched");
  }
  return plain(kPrefetch, kVoid, {load});
}

PrimExpr checked(const PrimExpr& condition, const PrimExpr& value, Code code, std::string message,
                 const PrimExprs& details) {
  require_condition(condition);
  if (condition.is_int(1)) return value;
  const int lanes = common_lanes(condition->dtype, value->dtype);
  PrimExprNode node = node_of(kCheck, value->dtype.with_lanes(lanes), {condition, broadcast(value, lanes)});
  append(node.operands, details);
  node.code = code;
  node.text = std::move(message);
  return finish_node(std::move(node));
}

PrimExpr exact_op(PrimKind kind, PrimExprs operands) {
  const PrimOp& op = prim_op(kind);
  RELAXC_ASSERT(std::ssize(operands) == op.arity);
  const DType dtype = operands.front()->dtype;
  if (operands.back()->dtype != dtype) {
    throw Error(codes::kDTypeMismatch, {}, "the operands of `{}` must have one dtype, but are {} and {}",
                op.symbol.empty() ? op.name : op.symbol, dtype, operands.back()->dtype);
  }
  require_domain(op, dtype);
  switch (op.result) {
    case PrimOp::Result::kSame: return plain(kind, dtype, std::move(operands));
    case PrimOp::Result::kBool: return plain(kind, kBool.with_lanes(dtype.lanes), std::move(operands));
    case PrimOp::Result::kElement: return plain(kind, dtype.element(), std::move(operands));
  }
  RELAXC_UNREACHABLE();
}

PrimExpr unary(PrimKind kind, const PrimExpr& operand) {
  const DType dtype = operand->dtype;
  if (is_lane_reduction(kind) && !dtype.is_vector()) return operand;
  if (dtype.is_integer() || dtype.is_bool()) {
    if (kind >= kFloor && kind <= kNearbyint) return operand;
    if (kind >= kIsNan && kind <= kIsFinite) return broadcast(prim_bool(kind == kIsFinite), dtype.lanes);
  }
  PrimExpr result = exact_op(kind, {operand});
  if (operand->kind != kConst || is_transcendental(kind)) return result;
  const std::optional<Scalar> folded = evaluate_op(kind, operand->value);
  return folded ? prim_const(*folded) : result;
}

PrimExpr binary(PrimKind kind, const PrimOperand& a, const PrimOperand& b) {
  const auto [x, y] = promote(a, b);
  require_domain(prim_op(kind), x->dtype);
  if (x->kind == kConst && y->kind == kConst && !is_transcendental(kind)) {
    if (const std::optional<Scalar> folded = evaluate_op(kind, x->value, y->value)) return prim_const(*folded);
  }
  if (PrimExpr folded = fold_identity(plain_form(kind), x, y)) return folded;
  return exact_op(kind, {x, y});
}

PrimExpr rebuild(const PrimExpr& expr, PrimExprs operands) {
  if (operands == expr->operands && !is_prim_op(expr->kind) && expr->kind != kCast) return expr;
  const auto lanes_of = [&](DType dtype) {
    return dtype.with_lanes(dtype.lanes * operands[0]->dtype.lanes / expr->operands[0]->dtype.lanes);
  };
  switch (expr->kind) {
    case kLoad: {
      const PrimExpr mask = expr->mask() ? operands.back() : PrimExpr();
      operands.resize(expr->buffer->shape.size());
      return load(expr->buffer, std::move(operands), mask);
    }
    case kCall: return opaque_call(expr->dtype, expr->text, std::move(operands));
    case kLet: return let(operands[0], operands[1], operands[2]);
    case kRamp: return ramp(operands[0], operands[1], expr->dtype.lanes);
    case kBroadcast: return broadcast(operands[0], expr->dtype.lanes);
    case kCast: return cast(lanes_of(expr->dtype), operands[0]);
    case kReinterpret: return reinterpret(lanes_of(expr->dtype), operands[0]);
    case kSelect:
    case kIfThenElse: return conditional(expr->kind, operands[0], operands[1], operands[2]);
    case kCheck:
      return checked(operands[0], operands[1], expr->code, expr->text, {operands.begin() + 2, operands.end()});
    case kPrefetch: return prefetch(operands[0]);
    default:
      return operands.size() == 1 ? unary(expr->kind, operands[0]) : binary(expr->kind, operands[0], operands[1]);
  }
}

}  // namespace relaxc
