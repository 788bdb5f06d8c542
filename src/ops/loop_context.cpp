#include "ops/loop_context.h"

#include "support/containers.h"

namespace relaxc {
namespace {

std::string short_name(const OpDef& op) { return std::string(op.name.substr(op.name.rfind('.') + 1)); }

}  // namespace

LoopContext::LoopContext(const CallNode& call)
    : types_(call, TypeContext::Precision::kExact), result_type_(call.op()->infer(types_)) {
  std::vector<std::string> names;
  for (const Param& param : call.op()->params) {
    if (param.is_input()) names.emplace_back(param.name);
  }
  for (size_t i = 0; i < call.args.size(); ++i) {
    const Expr& arg = call.args[i];
    const std::string& name = names[std::min(i, names.size() - 1)];
    std::vector<Array>& fields = inputs_.emplace_back();
    const auto* tuple = arg->type->as<TupleType>();
    if (!tuple) fields.push_back(add_input(arg, arg->type, name));
    for (size_t j = 0; tuple && j < tuple->fields.size(); ++j) {
      const auto* written = arg->as<TupleNode>();
      const Expr field = written ? written->fields[j] : make_tuple_item(arg, static_cast<int64_t>(j));
      fields.push_back(add_input(field, tuple->fields[j], name));
    }
  }
  for (const Type& result : flatten_once(result_type_)) {
    const std::optional<PrimExprs> shape = extents_of(result);
    const DType dtype = result->is<TensorType>() ? result->to<TensorType>().dtype : kVoid;
    if (!shape || dtype.is_void()) {
      throw types_.error(codes::kUnknownShape, "{} cannot be computed, as its result is only known to be {}",
                         types_.op_name(), result);
    }
    results_.push_back(make_buffer("out", dtype, *shape));
  }
  emit(mapped(types_.requirements(), evaluate));
}

Array LoopContext::add_input(const Expr& arg, const Type& type, const std::string& name) {
  if (const auto* prim = type->as<PrimType>(); prim && prim->value) return {prim->value, {}};
  const auto* tensor = type->as<TensorType>();
  if (!tensor) return {};
  const std::optional<PrimExprs> shape = extents_of(type);
  RELAXC_ASSERT(shape && !tensor->dtype.is_void());
  // A table keeps its buffer however small it is, since the checks are in the indices.
  const bool is_table = types_.call().op()->is(Trait::kLooksUp) && inputs_.size() == 1 && !shape->empty();
  // So does a vector of parameters, so that layers which differ only in those can share a kernel.
  const bool is_parameter = types_.call().attrs.contains("block_size") && !shape->empty();
  if (const auto* constant = arg->as<ConstantNode>();
      constant && constant->value.size() == 1 && !is_table && !is_parameter) {
    return {prim_const(constant->value.get(0)), *shape};
  }
  return read(name, arg, type);
}

PrimExprs LoopContext::broadcast_indices(const PrimExprs& shape, const PrimExprs& target, Indices indices) {
  PrimExprs result;
  const size_t skipped = target.size() - shape.size();
  for (size_t i = 0; i < shape.size(); ++i) {
    const PrimExpr& index = indices[skipped + i];
    // An extent that is only perhaps 1 becomes a stride of 0 or 1, so the loop stays linear.
    const bool is_whole = types_.analyzer().can_prove_equal(shape[i], target[skipped + i]);
    result.push_back(is_whole ? index : index * select(eq(shape[i], 1), 0, 1));
  }
  return result;
}

PrimExpr LoopContext::broadcast(const Array& array, Indices indices) {
  return array[broadcast_indices(array.shape(), result_shape(), indices)];
}

PrimExpr LoopContext::checked_index(const PrimExpr& index, const PrimExpr& extent, size_t arg) {
  const PrimExpr given = cast(kInt64, index);
  const PrimExpr lowest = index->dtype.is_signed() ? 0 - extent : PrimExpr(0);
  return checked(logical_and(given >= lowest, given < extent), select(given < 0, given + extent, given),
                 codes::kIndexOutOfRange,
                 strf("{} is given index {{}} in {}, which is out of range for an axis of extent {{}}",
                      types_.op_name(), types_.arg_name(arg)),
                 {given, extent});
}

void LoopContext::output(FunctionRef<PrimExpr(Indices)> element) {
  const Buffer buffer = output_buffer();
  emit(short_name(*types_.call().op()), buffer->shape,
       [&](Indices at) { return Body{store(buffer, at, element(at))}; });
}

void LoopContext::output(const Array& array) {
  const int position = array.buffer() ? index_of(allocations_, array.buffer()) : -1;
  if (position < 0 || array.dtype() != result_dtype(results_made_))
    return output([&](Indices at) { return array[at]; });
  RELAXC_ASSERT(types_.analyzer().can_prove_equal(array.shape(), result_shape(results_made_)));
  allocations_.erase(allocations_.begin() + position);
  results_[results_made_++] = array.buffer();
}

Buffer LoopContext::output_buffer() { return results_.at(results_made_++); }

LoweredCall lower_call(const CallNode& call) {
  try {
    const OpDef& op = *call.op();
    LoopContext context(call);
    if (op.element) {
      context.output([&](Indices at) { return op.element(context, at); });
    } else {
      op.loops(context);
    }
    RELAXC_ASSERT(context.results_made_ == context.results_.size());
    Types results = mapped(context.results_, [](const Buffer& b) { return Type(tensor_type(b->shape, b->dtype)); });
    return {context.finish(context.results_), context.input_values_,
            context.result_type_->is<TupleType>() ? tuple_type(std::move(results)) : results.front()};
  } catch (Error& error) {
    throw error.locate(call.span);
  }
}

PrimExprs at_axes(const PrimExprs& all, const std::vector<int>& axes) {
  return mapped(axes, [&](int axis) { return all[axis]; });
}

PrimExprs without_axes(const PrimExprs& all, const std::vector<int>& axes) {
  PrimExprs rest;
  for (int axis = 0; axis < std::ssize(all); ++axis) {
    if (!contains(axes, axis)) rest.push_back(all[axis]);
  }
  return rest;
}

PrimExprs merge_axes(const PrimExprs& rest, const PrimExprs& inserted, const std::vector<int>& axes) {
  PrimExprs all;
  auto next = rest.begin();
  for (int axis = 0; axis < std::ssize(rest) + std::ssize(inserted); ++axis) {
    const int position = index_of(axes, axis);
    all.push_back(position >= 0 ? inserted[position] : *next++);
  }
  return all;
}

}  // namespace relaxc
