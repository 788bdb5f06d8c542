// The expressions of TensorIR.

#include <cmath>
#include <mutex>
#include <set>

#include "arith/build.h"
#include "script/codes.h"
#include "script/library/library.h"
#include "script/meta/convert.h"
#include "script/meta/operators.h"
#include "script/spelling.h"
#include "support/containers.h"

namespace relaxc::script {
namespace {

using enum PrimKind;

PrimExpr plain(PrimKind kind, DType dtype, PrimExprs operands) {
  PrimExprNode node;
  node.kind = kind;
  node.dtype = dtype;
  node.operands = std::move(operands);
  return finish_node(std::move(node));
}

/// A variable like `expr`. A constructor checks and promotes it as it would `expr`, but can fold nothing.
PrimExpr stand_in(const PrimExpr& expr) {
  return prim_var(expr->kind == kConst ? to_string(expr) : "the operand", expr->dtype);
}

PrimExpr unfolded(PrimKind kind, PrimExprs operands) {
  if (operands.size() == 1) {
    const DType dtype = operands[0]->dtype;
    if (dtype.is_float() || prim_op(kind).domain != PrimOp::Domain::kFloat) return exact_op(kind, std::move(operands));
    return unary(kind, is_transcendental(kind) ? cast(kFloat32.with_lanes(dtype.lanes), operands[0]) : operands[0]);
  }
  if (operands[0]->dtype == operands[1]->dtype) return exact_op(kind, std::move(operands));
  const DType dtype = (stand_in(operands[0]) + stand_in(operands[1]))->dtype;
  return exact_op(kind, {cast(dtype, operands[0]), cast(dtype, operands[1])});
}

/// The operation as a function: it promotes, and folds only if a capitalised constructor can keep it from that.
BuiltinFunction function_of(PrimKind kind) {
  return [kind](Evaluator& e, const Bound& a) -> Value {
    PrimExprs operands = {to_prim(e, a[0])};
    if (prim_op(kind).arity == 2) operands.push_back(to_prim(e, a[1]));
    if (exact_constructor(kind).empty()) return unfolded(kind, std::move(operands));
    return binary(kind, operands[0], operands[1]);
  };
}

BuiltinFunction constructor_of(PrimKind kind) {
  return [kind](Evaluator& e, const Bound& a) -> Value {
    PrimExprs operands = mapped(a.named, [&](const Value* operand) { return to_prim(e, *operand); });
    for (size_t i = 0; i < operands.size(); ++i) {
      const DType other = operands[operands.size() - 1 - i]->dtype;
      if (a[i].as<int64_t>() && other == kInt64) operands[i] = cast(other, operands[i]);
    }
    return exact_op(kind, std::move(operands));
  };
}

void add_operations(Library& library) {
  auto& [I, R, T, X] = library;
  for (const PrimOp& op : prim_ops()) {
    const std::string_view exact = exact_constructor(op.kind);
    if (!exact.empty()) T.define(exact, op.arity == 1 ? "a" : "a, b", constructor_of(op.kind));
    if (exact == op.name || op.kind == kRound) continue;
    (is_unstable(op.kind) ? X : T).define(op.name, op.arity == 1 ? "x, dtype=" : "x, y, dtype=", function_of(op.kind));
  }
  X.define("round_away", "x", function_of(kRound));
  T.define("round", "x, dtype=", [](Evaluator& e, const Bound& a) {
    return function_of(e.is_current() ? kNearbyint : kRound)(e, a);
  });
  constexpr std::pair<std::string_view, std::string_view> kSynonyms[] = {{"fabs", "abs"},
                                                                         {"power", "pow"},
                                                                         {"div", "truncdiv"},
                                                                         {"indexdiv", "floordiv"},
                                                                         {"indexmod", "floormod"},
                                                                         {"LShift", "shift_left"},
                                                                         {"RShift", "shift_right"},
                                                                         {"BitwiseAnd", "bitwise_and"},
                                                                         {"BitwiseOr", "bitwise_or"},
                                                                         {"BitwiseXor", "bitwise_xor"},
                                                                         {"BitwiseNot", "bitwise_not"}};
  for (const auto& [synonym, name] : kSynonyms) T.set(synonym, T.members.at(name));
  T.define("ceildiv", "lhs, rhs", [](Evaluator& e, const Bound& a) -> Value {
    const PrimExpr divisor = to_prim(e, a[1]);
    return floordiv(to_prim(e, a[0]) + divisor - 1, divisor);
  });
  T.define("fma", "x, y, z", [](Evaluator& e, const Bound& a) -> Value {
    const PrimExprs operands = mapped(a.named, [&](const Value* operand) { return to_prim(e, *operand); });
    return operands[0] * operands[1] + operands[2];
  });
  T.define("ldexp", "x1, x2", [](Evaluator& e, const Bound& a) -> Value {
    const PrimExpr x = to_prim(e, a[0]);
    return x * unary(kExp2, cast(x->dtype, to_prim(e, a[1])));
  });
  for (const PrimKind kind : {kAnd, kOr}) {
    T.define(kind == kAnd ? "all" : "any", "*args", [kind](Evaluator& e, const Bound& a) -> Value {
      PrimExpr result = prim_bool(kind == kAnd);
      for (const Value& item : a.rest) result = binary(kind, result, to_prim(e, item));
      return result;
    });
  }
}

BuiltinFunction conditional(PrimKind kind) {
  return [kind](Evaluator& e, const Bound& a) -> Value {
    const PrimExpr condition = a[0].as_int() ? prim_bool(to_bool(a[0])) : to_prim(e, a[0]);
    const PrimExpr then_value = to_prim(e, a[1]);
    const PrimExpr else_value = to_prim(e, a[2]);
    const bool is_constant = condition->kind == kConst && condition->dtype.is_bool();
    const PrimExpr node = select(is_constant ? stand_in(condition) : condition, then_value, else_value);
    return plain(kind, node->dtype, {condition, node->operands[1], node->operands[2]});
  };
}

Value exact_cast(Evaluator& e, const Bound& a) {
  const DType dtype = to_dtype(a[0]);
  const PrimExpr value = to_prim(e, a[1]);
  if (dtype.is_handle() || value->dtype.is_handle()) return reinterpret(dtype, value);
  PrimExpr folded = cast(dtype, value);
  return dtype.lanes == value->dtype.lanes && (folded->kind != kCast || folded == value) ? plain(kCast, dtype, {value})
                                                                                         : folded;
}

/// `T.reinterpret(dtype, value)`, where the dtype may also follow as a keyword.
Value reinterpretation(Evaluator& e, const Bound& a) {
  Values given(a.rest.begin(), a.rest.end());
  if (!a[0].is_none()) given.insert(given.begin(), a[0]);
  if (!a[1].is_none()) given.push_back(a[1]);
  if (given.size() != 2) throw Error(codes::kArgumentCount, {}, "T.reinterpret takes a dtype and a value");
  return reinterpret(to_dtype(given[0]), to_prim(e, given[1]));
}

int to_lanes(const Value& value) { return static_cast<int>(std::clamp<int64_t>(to_int(value), 0, INT32_MAX)); }

Value let_expression(Evaluator& e, const Bound& a) {
  const auto* where = a[1].as<Dict>();
  if (!where || where->entries.size() != 1) throw wrong_value("a dict of one variable and its value", a[1]);
  return let(to_prim(e, where->entries[0].first), to_prim(e, where->entries[0].second), to_prim(e, a[0]));
}

/// A `Code` does not own its name.
Code lasting_code(const std::string& name) {
  static std::mutex mutex;
  static std::set<std::string> names;
  const std::scoped_lock lock(mutex);
  return {*names.insert(name).first};
}

PrimExprs to_operands(Evaluator& e, std::span<const Value> values) {
  return mapped(values, [&](const Value& value) { return to_call_argument(e, value); });
}

Value check(Evaluator& e, const Bound& a) {
  const PrimExpr condition = to_prim(e, a[0]);
  const PrimExpr node = checked(stand_in(condition), to_prim(e, a[1]), lasting_code(to_text(a[2])), to_text(a[3]),
                                to_operands(e, a.rest));
  return map_operands(node,
                      [&](const PrimExpr& operand) { return operand == node->operands[0] ? condition : operand; });
}

BuiltinFunction intrinsic(const Intrinsic& entry) {
  return [entry](Evaluator& e, const Bound& a) -> Value {
    std::span<const Value> given = a.rest;
    DType dtype = a[0].is_none() ? entry.dtype : to_dtype(a[0]);
    const bool takes_dtype = entry.result == Intrinsic::Result::kGivenFirst && a[0].is_none();
    if (given.empty() && (takes_dtype || entry.result == Intrinsic::Result::kOfFirstOperand)) {
      throw Error(codes::kArgumentCount, {}, "T.{} needs an argument", entry.name);
    }
    if (takes_dtype) dtype = to_dtype(std::exchange(given, given.subspan(1))[0]);
    PrimExprs operands = to_operands(e, given);
    if (entry.result == Intrinsic::Result::kOfFirstOperand) dtype = operands[0]->dtype;
    return opaque_call(dtype, std::string(entry.name), std::move(operands));
  };
}

Value call_intrinsic(Evaluator& e, const Bound& a) {
  const std::string key = attr_key_in(Dialect::kClassic, to_text(a[1]));
  const std::string name = key.starts_with("tir.") ? key.substr(4) : key;
  const auto op = std::ranges::find(prim_ops(), name, &PrimOp::name);
  PrimExprs operands = to_operands(e, a.rest);
  if (op != prim_ops().end() && op->arity == std::ssize(operands)) return unfolded(op->kind, std::move(operands));
  return opaque_call(to_dtype(a[0]), name, std::move(operands));
}

Value masked_load(Evaluator& e, const Bound& a) {
  if (!a[1].as<Buffer>() || a.rest.empty()) throw wrong_value("a buffer, its indices and a mask", a[1]);
  PrimExprs indices = to_operands(e, a.rest.first(a.rest.size() - 1));
  return load(*a[1].as<Buffer>(), std::move(indices), to_prim(e, a.rest.back()));
}

Value index_map(Evaluator& e, const Bound& a) {
  const DType dtype = a[2].is_none() ? kInt64 : to_dtype(a[2]);
  IndexMap map = *to_index_map(e, a[0], dtype);
  if (!a[1].is_none()) map.inverse = to_index_map(e, a[1], dtype);
  return make_item<Boxed<AttrValue>>(make(std::move(map)), "an index map");
}

/// Only ever the node of an attribute, so it is kept as one.
Value reducer(Evaluator& e, const Bound& a) {
  const PrimExprs identity = to_operands(e, as_values(a[1]));
  if (identity.empty()) throw wrong_value("an identity for each value", a[1]);
  const Attrs parts = {{"combiner", to_index_map(e, a[0], identity[0]->dtype)}, {"identity", identity}};
  return make_item<Boxed<AttrValue>>(parts, "a reducer");
}

Value declaration(Evaluator& e, const std::string& name, const Value& dtype) {
  return make_item<Declaration>(prim_var(name, to_dtype(dtype), e.span()));
}

DType number_dtype(const Value& value) { return to_scalar(false, to_dtype(value)).dtype; }

}  // namespace

void add_tir_expressions(Library& library) {
  add_operations(library);
  auto& [I, R, T, X] = library;
  for_each_part("int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64 bool handle void",
                " ", [&](std::string_view name) { library.tir.set(name, make_item<ScalarType>(*DType::parse(name))); });
  constexpr std::pair<std::string_view, DType> kShortNames[] = {
      {"boolean", kBool},  {"i8", kInt8},     {"i16", kInt16},  {"i32", kInt32},  {"i64", kInt64},
      {"u8", kUInt8},      {"u16", kUInt16},  {"u32", kUInt32}, {"u64", kUInt64}, {"f16", kFloat16},
      {"bf16", kBFloat16}, {"f32", kFloat32}, {"f64", kFloat64}};
  for (const auto& [name, dtype] : kShortNames) T.set(name, make_item<ScalarType>(dtype));
  T.set("let", make_item<LetAnnotation>());
  T.define_type("Ptr", "dtype=, storage_scope=", [](Evaluator& e, const Bound&) {
    return declaration(e, "p", std::string("handle"));
  });
  T.define("var", "dtype, name=", [](Evaluator& e, const Bound& a) { return declaration(e, "v", a[0]); });
  T.define("Var SizeVar", "name, dtype",
           [](Evaluator& e, const Bound& a) { return declaration(e, to_text(a[0]), a[1]); });
  T.define("IntImm FloatImm", "dtype, value",
           [](Evaluator&, const Bound& a) -> Value { return prim_const(to_scalar(a[1], to_dtype(a[0]))); });
  T.define("const", "value, dtype=", [](Evaluator& e, const Bound& a) -> Value {
    return a[1].is_none() ? to_prim(e, a[0]) : prim_const(to_scalar(a[0], to_dtype(a[1])));
  });
  T.define("StringImm", "value", [](Evaluator&, const Bound& a) -> Value { return prim_string(to_text(a[0])); });
  T.define("min_value", "dtype",
           [](Evaluator&, const Bound& a) -> Value { return prim_const(Scalar::lowest(number_dtype(a[0]))); });
  T.define("max_value", "dtype",
           [](Evaluator&, const Bound& a) -> Value { return prim_const(Scalar::highest(number_dtype(a[0]))); });
  T.define("infinity", "dtype",
           [](Evaluator&, const Bound& a) -> Value { return prim_const(to_scalar(HUGE_VAL, to_dtype(a[0]))); });

  T.define("Cast", "dtype, value", exact_cast);
  T.define("cast", "value, dtype",
           [](Evaluator& e, const Bound& a) -> Value { return cast(to_dtype(a[1]), to_prim(e, a[0])); });
  T.define("reinterpret", "*operands, dtype=, value=", reinterpretation);
  T.define("Select", "condition, true_value, false_value", conditional(kSelect));
  T.define("if_then_else", "cond, t, f, dtype=", conditional(kIfThenElse));
  T.define("Let", "expr, where", let_expression);
  T.define("Ramp ramp", "base, stride, lanes", [](Evaluator& e, const Bound& a) -> Value {
    return ramp(to_prim(e, a[0]), to_prim(e, a[1]), to_lanes(a[2]));
  });
  T.define("Broadcast broadcast", "value, lanes",
           [](Evaluator& e, const Bound& a) -> Value { return broadcast(to_prim(e, a[0]), to_lanes(a[1])); });
  T.define("BufferLoad", "buffer, indices", [](Evaluator& e, const Bound& a) { return get_item(e, a[0], a[1]); });
  T.define("masked_load", "dtype, buffer, *indices_and_mask", masked_load);
  T.define("index_map", "mapping, inverse_index_map=, index_dtype=", index_map);
  T.define("comm_reducer", "combiner, identity, name=", reducer);
  T.define("iter_var", "v, dom=, iter_type=, thread_tag=", [](Evaluator&, const Bound& a) { return a[0]; });
  T.define("call_intrin", "dtype, func_name, *args", call_intrinsic);
  T.define("call_tir", "global_var, *args",
           [](Evaluator& e, const Bound& a) { return e.call(a[0], Arguments{Values(a.rest.begin(), a.rest.end())}); });
  T.define("tvm_struct_get", "arr, index, field, dtype", [](Evaluator& e, const Bound& a) -> Value {
    return opaque_call(to_dtype(a[3]), "tvm_struct_get", to_operands(e, Values{a[0], a[1], a[2]}));
  });
  for (const Intrinsic& entry : intrinsics()) T.define(entry.name, "*args, dtype=", intrinsic(entry));
  for_each_part("tvm_call_packed tvm_call_cpacked tvm_call_packed_lowered tvm_call_cpacked_lowered", " ",
                [&](std::string_view name) { library.tir.set(name, library.tir.members.at(name.substr(4))); });

  X.define("check", "condition, value, code, message, *details", check);
  X.define("prefetch", "element", [](Evaluator& e, const Bound& a) -> Value { return prefetch(to_prim(e, a[0])); });
  X.define("range", "min, extent", [](Evaluator& e, const Bound& a) {
    return make_item<Boxed<IndexRange>>(IndexRange{to_prim(e, a[0]), to_prim(e, a[1])}, "a range");
  });
}

}  // namespace relaxc::script
