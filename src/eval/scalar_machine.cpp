#include "eval/scalar_machine.h"

#include <cstring>

#include "arith/evaluate.h"
#include "runtime/registry.h"
#include "support/codes.h"
#include "support/containers.h"

namespace relaxc {
namespace {

using enum PrimKind;

[[noreturn]] void fail_undefined(const Span& span, const std::string& name) {
  throw Error(codes::kUndefinedName, span, "`{}` is used, but has no value", name);
}

[[noreturn]] void fail_division(const PrimExpr& expr) {
  throw Error(codes::kDivisionByZero, expr->span, "an integer is divided by zero");
}

}  // namespace

const Bytes& memory_of(const Value& object) { return object.as<Bytes>() ? object.storage() : object.tensor().bytes; }

Tensor poisoned_tensor(DType dtype, const Extents& shape) {
  if (!is_computable(dtype.element())) throw Error(codes::kUnsupported, {}, "cannot compute with {}", dtype);
  Tensor tensor = Tensor::allocate(dtype, shape);
  std::memset(tensor.bytes.data(), dtype.is_bool() ? 1 : 0xFF, tensor.bytes.size());
  return tensor;
}

void ScalarMachine::bind(const PrimVar& var, const Scalar& value) {
  variables_[var.get()].lanes.assign(1, value.dtype == var->dtype ? value : value.cast(var->dtype));
}

void ScalarMachine::bind(const PrimVar& var, const PrimExpr& value) {
  if (var->dtype.is_handle()) return bind_handle(var, value_of(value));
  if (!var->dtype.is_vector()) return bind(var, evaluate(value));
  std::vector<Scalar>& lanes = variables_[var.get()].lanes;
  lanes.resize(var->dtype.lanes);
  for (int lane = 0; lane < var->dtype.lanes; ++lane) lanes[lane] = evaluate(value, lane);
}

void ScalarMachine::bind_handle(const PrimVar& var, Value object) {
  Variable& handle = variables_[var.get()];
  handle.lanes.assign(1, {kUInt64, object.is_null() ? 0 : 1});
  handle.object = std::move(object);
}

ScalarMachine::Variable& ScalarMachine::variable(const PrimVar& var) {
  const auto found = variables_.find(var.get());
  if (found == variables_.end()) fail_undefined(var->span, var->text);
  return found->second;
}

BufferView ScalarMachine::layout_of(const Buffer& buffer) {
  const auto number = [&](const PrimExpr& expr) { return integer(expr); };
  BufferView view{{}, mapped(buffer->shape, number), mapped(buffer->strides, number)};
  if (buffer->elem_offset) view.offset = integer(buffer->elem_offset);
  if (!view.strides.empty()) return view;
  Extents(view.extents).volume();
  view.strides.assign(view.extents.size(), 1);
  for (size_t axis = view.extents.size(); axis-- > 1;) view.strides[axis - 1] = view.strides[axis] * view.extents[axis];
  return view;
}

void ScalarMachine::declare(const Buffer& buffer) {
  BufferView view = layout_of(buffer);
  view.memory = memory_of(variable(buffer->data).object);
  declare(buffer, std::move(view));
}

void ScalarMachine::allocate(const Buffer& buffer) {
  BufferView view = layout_of(buffer);
  Extents shape = view.extents;
  if ((!buffer->strides.empty() || view.offset != 0) && shape.volume() > 0) {
    int64_t last = view.offset;
    for (size_t axis = 0; axis < view.extents.size(); ++axis) last += (view.extents[axis] - 1) * view.strides[axis];
    shape = {last + 1};
  }
  const Tensor tensor = poisoned_tensor(buffer->dtype, shape);
  view.memory = tensor.bytes;
  bind_handle(buffer->data, tensor);
  declare(buffer, std::move(view));
}

const BufferView& ScalarMachine::view(const Buffer& buffer) const {
  const auto found = views_.find(buffer.get());
  if (found == views_.end()) fail_undefined(buffer->span, buffer->name);
  return found->second;
}

std::byte* ScalarMachine::address(const Buffer& buffer, std::span<const PrimExpr> indices, int lane) {
  const BufferView& place = view(buffer);
  const int width = buffer->dtype.lanes;
  const int index_lane = width == 1 ? lane : lane / width;
  int64_t position = place.offset;
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    const int64_t index = evaluate(indices[axis], index_lane).integer;
    if (index < 0 || index >= place.extents[axis]) fail_access(buffer, indices, index_lane);
    position += index * place.strides[axis];
  }
  const size_t size = buffer->dtype.element().size();
  const size_t start = (position * width + lane - index_lane * width) * size;
  if (position < 0 || start + size > place.memory.size()) {
    throw Error(codes::kIndexOutOfRange, {}, "element {} of `{}` lies outside the {} bytes of its memory", position,
                buffer->name, place.memory.size());
  }
  return place.memory.data() + start;
}

void ScalarMachine::fail_access(const Buffer& buffer, std::span<const PrimExpr> indices, int lane) {
  throw Error(codes::kIndexOutOfRange, {}, "index {} is out of range for `{}`, whose shape is {}",
              tuple_text(mapped(indices, [&](const PrimExpr& index) { return evaluate(index, lane); })), buffer->name,
              tuple_text(view(buffer).extents));
}

Scalar ScalarMachine::load(const PrimExpr& expr, int lane) {
  const Buffer& buffer = expr->buffer;
  const size_t rank = buffer->shape.size();
  const DType dtype = expr->dtype.element();
  if (expr->operands.size() > rank && !holds(expr->operands.back(), lane / buffer->dtype.lanes)) return {dtype};
  return Scalar::load(dtype, address(buffer, std::span(expr->operands).first(rank), lane));
}

void ScalarMachine::store(const Buffer& buffer, const PrimExprs& indices, const PrimExpr& value, const PrimExpr& mask) {
  // Every lane is computed before any is written, as the value may read what the store overwrites.
  pending_.clear();
  for (int lane = 0; lane < value->dtype.lanes; ++lane) {
    if (mask && !holds(mask, lane / buffer->dtype.lanes)) continue;
    const Scalar element = evaluate(value, lane);
    pending_.emplace_back(address(buffer, indices, lane), element);
  }
  if (!pending_.empty() && view(buffer).memory.is_read_only())
    throw Error(codes::kInvalidArgument, {}, "`{}` is written to, but the tensor is read-only", buffer->name);
  for (const auto& [target, element] : pending_) element.store(target);
}

Scalar ScalarMachine::evaluate(const PrimExpr& expr, int lane) {
  const PrimExprNode& node = *expr;
  const PrimExprs& operands = node.operands;
  if (!node.dtype.is_vector()) lane = 0;
  switch (node.kind) {
    case kConst: return node.value;
    case kVar: {
      Variable& bound = variable(expr);
      if (bound.lanes[lane].dtype.is_void()) bound.lanes[lane] = evaluate(bound.definition, lane);
      return bound.lanes[lane];
    }
    case kLoad: return load(expr, lane);
    case kCall: return call(expr, lane);
    case kLet: return evaluate_let(expr, lane);
    case kRamp: {
      const uint64_t step = static_cast<uint64_t>(integer(operands[1])) * lane;
      return Scalar::of(node.dtype.element(), static_cast<int64_t>(integer(operands[0]) + step));
    }
    case kBroadcast: return evaluate(operands[0]);
    case kCast: return evaluate(operands[0], lane).cast(node.dtype.element());
    case kReinterpret: return reinterpret(expr, lane);
    case kSelect: {
      const Scalar sides[] = {evaluate(operands[1], lane), evaluate(operands[2], lane)};
      return sides[holds(operands[0], lane) ? 0 : 1];
    }
    case kIfThenElse: return evaluate(operands[holds(operands[0], lane) ? 1 : 2], lane);
    case kCheck:
      if (!holds(operands[0], lane)) fail_check(expr, lane);
      return evaluate(operands[1], lane);
    case kString:
    case kPrefetch: return {};
    default: break;
  }
  if (is_lane_reduction(node.kind)) return reduce_lanes(expr);
  const Scalar a = evaluate(operands[0], lane);
  const bool is_settled = (node.kind == kAnd && a.is_zero()) || (node.kind == kOr && !a.is_zero());
  if (is_settled && !node.dtype.is_vector()) return a;
  const std::optional<Scalar> result = evaluate_op(node.kind, a, operands.size() > 1 ? evaluate(operands[1], lane) : a);
  if (!result) fail_division(expr);
  return *result;
}

Scalar ScalarMachine::evaluate_let(const PrimExpr& expr, int lane) {
  const PrimVar& var = expr->operands[0];
  if (var->dtype.is_vector()) {
    Variable& bound = variables_[var.get()];
    bound.lanes.assign(var->dtype.lanes, {});
    bound.definition = expr->operands[1];
  } else {
    bind(var, expr->operands[1]);
  }
  return evaluate(expr->operands[2], lane);
}

Scalar ScalarMachine::reinterpret(const PrimExpr& expr, int lane) {
  const PrimExpr& source = expr->operands[0];
  const int from = source->dtype.bits;
  const int to = expr->dtype.bits;
  if (source->dtype.is_handle() || expr->dtype.is_handle()) {
    throw Error(codes::kUnsupported, expr->span, "the address in a handle cannot be computed with");
  }
  uint64_t bits = 0;
  for (int done = 0; done < to; done += from) {
    const int position = lane * to + done;
    bits |= evaluate(source, position / from).to_bits() >> (position % from) << done;
  }
  return Scalar::from_bits(expr->dtype.element(), to == 64 ? bits : bits & ((uint64_t{1} << to) - 1));
}

Scalar ScalarMachine::reduce_lanes(const PrimExpr& expr) {
  const PrimExpr& vector = expr->operands[0];
  Scalar total = evaluate(vector, 0);
  for (int lane = 1; lane < vector->dtype.lanes; ++lane) {
    total = evaluate_op(combiner_of(expr->kind), total, evaluate(vector, lane)).value_or(total);
  }
  return total;
}

Value ScalarMachine::value_of(const PrimExpr& expr) {
  if (expr->kind == kString) return expr->text;
  if (!expr->dtype.is_handle()) return evaluate(expr);
  if (expr.is_var()) return variable(expr).object;
  if (expr->kind == kCall && expr->text == "address_of" && expr->operands.at(0)->kind == kLoad) {
    const PrimExpr& element = expr->operands[0];
    const Bytes& memory = view(element->buffer).memory;
    const size_t start = address(element->buffer, element->indices(), 0) - memory.data();
    return memory.slice(start, memory.size() - start);
  }
  throw Error(codes::kUnsupported, expr->span, "cannot evaluate the handle `{}`", expr);
}

Scalar ScalarMachine::call(const PrimExpr& expr, int lane) {
  const std::string& name = expr->text;
  if (name == "likely") return evaluate(expr->operands.at(0), lane);
  if (name == "assume" || name == "undef") return {expr->dtype.element()};
  if (name != "call_packed") throw Error(codes::kUnsupported, expr->span, "cannot evaluate `T.{}`", name);
  const Values args = mapped(expr->operands, [&](const PrimExpr& arg) { return value_of(arg); });
  const Value result = registered_function(args.at(0).string())(Arguments(args).subspan(1));
  const auto* number = result.as<Scalar>();
  return number && !expr->dtype.is_void() ? number->cast(expr->dtype) : Scalar{expr->dtype};
}

void ScalarMachine::fail_check(const PrimExpr& check, int lane) {
  const auto shown = [&](const PrimExpr& detail) { return to_string(evaluate(detail, lane)); };
  throw Error(check->code, check->span, "{}",
              fill_placeholders(check->text, mapped(std::span(check->operands).subspan(2), shown)));
}

}  // namespace relaxc
