#include "arith/build.h"
#include "ir/mutator.h"
#include "ops/loop_context.h"
#include "support/containers.h"
#include "transform/passes.h"

namespace relaxc {
namespace {

/// `type` with a new symbol for each extent or value that it leaves open. Null if it leaves a rank or dtype open.
Type with_symbols(const Type& type) {
  const auto symbols = [](int rank) {
    PrimExprs extents;
    for (int axis = 0; axis < rank; ++axis) extents.push_back(prim_var(strf("d{}", axis)));
    return extents;
  };
  if (const auto* tensor = type->as<TensorType>()) {
    if (tensor->rank == kUnknownRank || tensor->dtype.is_void()) return {};
    return extents_of(type) ? type : Type(tensor_type(symbols(tensor->rank), tensor->dtype, tensor->device));
  }
  if (const auto* shape = type->as<ShapeType>()) {
    return shape->extents ? type : (shape->rank == kUnknownRank ? Type() : shape_type(symbols(shape->rank)));
  }
  if (const auto* prim = type->as<PrimType>()) return prim->value ? type : prim_type(prim_var("value", prim->dtype));
  if (const auto* tuple = type->as<TupleType>()) {
    const Types fields = mapped(tuple->fields, with_symbols);
    return fields == tuple->fields ? type : (contains(fields, Type()) ? Type() : tuple_type(fields));
  }
  return type->is<DTensorType>() ? Type() : type;
}

Expr with_known_shape(Builder& builder, const Expr& arg) {
  if (const auto* tuple = arg->as<TupleNode>()) {
    return make_tuple(mapped(tuple->fields, [&](const Expr& field) { return with_known_shape(builder, field); }));
  }
  const Type known = with_symbols(arg->type);
  return known == arg->type ? arg : Expr(builder.match_cast(arg, known, arg->to<VarNode>().name));
}

/// `call` on arguments whose shapes are all known, or null if they cannot be.
Call with_known_shapes(Builder& builder, const CallNode& call) {
  if (!with_symbols(make_tuple(call.args)->type)) return {};
  return edit(call, [&](CallNode& known) {
    known.args = mapped(call.args, [&](const Expr& arg) { return with_known_shape(builder, arg); });
    known.type = infer_call_type(known);
  });
}

const OpDef* op_of(const Expr& value) { return value->is<CallNode>() ? value->to<CallNode>().op() : nullptr; }

Expr lower(Builder& builder, const Expr& value) {
  const OpDef* op = op_of(value);
  const Call call = op && op->has_loops() ? with_known_shapes(builder, value->to<CallNode>()) : Call();
  if (!call) return {};
  // Arithmetic on prim values needs no kernel: now that they have names, its canonical form is an expression of those.
  if (call->type->is<PrimType>()) return with_type(call, {});
  const LoweredCall lowered = lower_call(*call);
  const std::string name(op->name.substr(op->name.rfind('.') + 1));
  return with_span(call_kernel(builder, name, lowered.kernel, lowered.inputs, lowered.result_type), call->span);
}

}  // namespace

Module legalize_ops(const Module& module) {
  Module result = module;
  // What an operator expands to is lowered on the next round.
  for (bool has_expanded = true; std::exchange(has_expanded, false);) {
    result = rewrite_values(result, [&](Builder& builder, const Expr& value) {
      const OpDef* op = op_of(value);
      const Call call = op && op->expand ? with_known_shapes(builder, value->to<CallNode>()) : Call();
      const Expr expansion = call ? op->expand(builder, *call) : Expr();
      has_expanded |= static_cast<bool>(expansion);
      return expansion ? expansion : lower(builder, value);
    });
  }
  return result;
}

}  // namespace relaxc
