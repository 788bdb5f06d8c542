#include "ir/lattice.h"

#include <algorithm>

#include "arith/build.h"
#include "ir/codes.h"
#include "ir/equal.h"
#include "support/containers.h"

namespace relaxc {
namespace {

using enum BaseCheck;

/// Compares one fact that either type may leave unknown.
BaseCheck check_fact(bool base_knows, bool derived_knows, bool agree) {
  if (!base_knows) return kPass;
  if (!derived_knows) return kTooVague;
  return agree ? kPass : kContradiction;
}

BaseCheck check_rank(int base, int derived) {
  return check_fact(base != kUnknownRank, derived != kUnknownRank, base == derived);
}

BaseCheck check_value(const PrimExpr& base, const PrimExpr& derived, Analyzer& analyzer) {
  if (analyzer.can_prove_equal(base, derived)) return kPass;
  return base->kind == PrimKind::kConst && derived->kind == PrimKind::kConst ? kContradiction : kAtRunTime;
}

BaseCheck check_extents(const std::optional<PrimExprs>& base, const std::optional<PrimExprs>& derived,
                        Analyzer& analyzer) {
  if (!base) return kPass;
  if (!derived) return base->empty() ? kPass : kAtRunTime;
  if (base->size() != derived->size()) return kContradiction;
  BaseCheck result = kPass;
  for (size_t i = 0; i < base->size(); ++i) result = std::min(result, check_value((*base)[i], (*derived)[i], analyzer));
  return result;
}

BaseCheck check_each(const Types& base, const Types& derived, Analyzer& analyzer) {
  if (base.size() != derived.size()) return kContradiction;
  BaseCheck result = kPass;
  for (size_t i = 0; i < base.size(); ++i) result = std::min(result, base_check(base[i], derived[i], analyzer));
  return result;
}

BaseCheck check_tensor(const TensorType& base, const TensorType& derived, Analyzer& analyzer) {
  const BaseCheck result = std::min({
      check_fact(!base.dtype.is_void(), !derived.dtype.is_void(), base.dtype == derived.dtype),
      check_rank(base.rank, derived.rank),
      check_fact(bool(base.device), bool(derived.device), same_device(base.device, derived.device)),
  });
  if (base.shape_var && base.shape_var == derived.shape_var) return result;
  const std::optional<PrimExprs> extents = extents_of(&base);
  if (base.shape_var && !extents) return std::min(result, kAtRunTime);
  return std::min(result, check_extents(extents, extents_of(&derived), analyzer));
}

BaseCheck check_function(const FuncType& base, const FuncType& derived, Analyzer& analyzer) {
  if (base.pure && !derived.pure) return kContradiction;
  if (!base.params) {
    if (base.derivation == FuncType::Derivation::kNone) return base_check(base.result, derived.result, analyzer);
    return base.derivation == derived.derivation ? kPass : kAtRunTime;
  }
  if (!derived.params) return kAtRunTime;
  if (structural_equal(func_type(*base.params, base.result), func_type(*derived.params, derived.result))) return kPass;
  const BaseCheck params = check_each(*base.params, *derived.params, analyzer);
  return std::min(params == kTooVague ? kAtRunTime : params, base_check(base.result, derived.result, analyzer));
}

/// `param`, with the extents of `given` wherever neither is a number. Comparing a callee's symbols with its caller's
/// takes long, and shows nothing.
Type without_own_formulas(const Type& param, const Type& given) {
  const auto* own = param->as<TensorType>();
  const auto* other = given->as<TensorType>();
  if (!own || !other || !own->shape || !other->shape || own->rank != other->rank) return param;
  PrimExprs shape = *own->shape;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (!shape[i].as_int() && !(*other->shape)[i].as_int()) shape[i] = (*other->shape)[i];
  }
  return tensor_type(shape, own->dtype, own->device);
}

std::optional<Types> join_each(const Types& a, const Types& b, Analyzer& analyzer) {
  if (a.size() != b.size()) return std::nullopt;
  Types result;
  for (size_t i = 0; i < a.size(); ++i) result.push_back(join_types(a[i], b[i], analyzer));
  return result;
}

Type join_functions(const FuncType& a, const FuncType& b, Analyzer& analyzer) {
  const bool pure = a.pure && b.pure;
  if (a.derivation != FuncType::Derivation::kNone || b.derivation != FuncType::Derivation::kNone) {
    return opaque_func_type(object_type(), pure,
                            a.derivation == b.derivation ? a.derivation : FuncType::Derivation::kNone);
  }
  const Type result = join_types(a.result, b.result, analyzer);
  const std::optional<Types> params = a.params && b.params ? join_each(*a.params, *b.params, analyzer) : std::nullopt;
  return params ? func_type(*params, result, pure) : opaque_func_type(result, pure);
}

}  // namespace

BaseCheck base_check(const Type& base, const Type& derived, Analyzer& analyzer) {
  if (base == derived || base->is<ObjectType>()) return kPass;
  if (base->kind != derived->kind) return derived->is<ObjectType>() ? kTooVague : kContradiction;
  switch (base->kind) {
    case TypeKind::kObject: return kPass;
    case TypeKind::kPrim: {
      const auto& b = base->to<PrimType>();
      const auto& d = derived->to<PrimType>();
      if (b.dtype != d.dtype) return kContradiction;
      return !b.value ? kPass : (!d.value ? kAtRunTime : check_value(b.value, d.value, analyzer));
    }
    case TypeKind::kShape: {
      const auto& b = base->to<ShapeType>();
      const auto& d = derived->to<ShapeType>();
      return std::min(check_rank(b.rank, d.rank), check_extents(b.extents, d.extents, analyzer));
    }
    case TypeKind::kTensor: return check_tensor(base->to<TensorType>(), derived->to<TensorType>(), analyzer);
    case TypeKind::kDTensor: {
      const auto& b = base->to<DTensorType>();
      const auto& d = derived->to<DTensorType>();
      const bool alike = structural_equal(base, dtensor_type(b.tensor, d.mesh, d.placement));
      return std::min(alike ? kPass : kTooVague, check_tensor(*b.tensor, *d.tensor, analyzer));
    }
    case TypeKind::kTuple: return check_each(base->to<TupleType>().fields, derived->to<TupleType>().fields, analyzer);
    case TypeKind::kFunc: return check_function(base->to<FuncType>(), derived->to<FuncType>(), analyzer);
  }
  RELAXC_UNREACHABLE();
}

bool is_base_of(const Type& base, const Type& derived) {
  Analyzer analyzer;
  return base_check(base, derived, analyzer) == kPass;
}

Type join_types(const Type& a, const Type& b, Analyzer& analyzer) {
  if (a->kind != b->kind) return object_type();
  if (structural_equal(a, b)) return a;
  const std::optional<PrimExprs> extents = extents_of(a);
  const std::optional<PrimExprs> others = extents_of(b);
  const bool extents_agree = extents && others && analyzer.can_prove_equal(*extents, *others);
  switch (a->kind) {
    case TypeKind::kPrim: {
      const auto& x = a->to<PrimType>();
      const auto& y = b->to<PrimType>();
      if (x.dtype != y.dtype) return object_type();
      return x.value && y.value && analyzer.can_prove_equal(x.value, y.value) ? a : prim_type(x.dtype);
    }
    case TypeKind::kShape: {
      const int rank = a->to<ShapeType>().rank;
      return extents_agree ? a : shape_type_of_rank(rank == b->to<ShapeType>().rank ? rank : kUnknownRank);
    }
    case TypeKind::kTensor: {
      const auto& x = a->to<TensorType>();
      const auto& y = b->to<TensorType>();
      const DType dtype = x.dtype == y.dtype ? x.dtype : kVoid;
      const Ref<VDevice> device = same_device(x.device, y.device) ? x.device : nullptr;
      if (x.shape_var && x.shape_var == y.shape_var) return tensor_type_shaped_by(x.shape_var, dtype, device);
      if (extents && extents_agree) return tensor_type(*extents, dtype, device);
      return tensor_type_of_rank(x.rank == y.rank ? x.rank : kUnknownRank, dtype, device);
    }
    case TypeKind::kTuple: {
      const std::optional<Types> fields = join_each(a->to<TupleType>().fields, b->to<TupleType>().fields, analyzer);
      return fields ? tuple_type(*fields) : object_type();
    }
    case TypeKind::kFunc: return join_functions(a->to<FuncType>(), b->to<FuncType>(), analyzer);
    default: return object_type();
  }
}

Type erase_to_well_defined(const Type& type, FunctionRef<PrimExpr(const PrimVar&)> on_symbol,
                           FunctionRef<Var(const Var&)> on_var) {
  if (const auto* func = type->as<FuncType>()) {
    // Its parameters bind their own symbols, but a closure's type may also mention those that it captured.
    const PrimExprs own = definable_symbols(tuple_type(func->params.value_or(Types())));
    const auto erase = [&](const Type& part) {
      return erase_to_well_defined(part, [&](const PrimVar& s) { return contains(own, s) ? s : on_symbol(s); }, on_var);
    };
    FuncType erased = *func;
    erased.result = erase(func->result);
    if (func->params) erased.params = mapped(*func->params, erase);
    return erased.result == func->result && erased.params == func->params ? type : Type(make(std::move(erased)));
  }
  if (const auto* tuple = type->as<TupleType>()) {
    Types fields = mapped(tuple->fields, [&](const Type& f) { return erase_to_well_defined(f, on_symbol, on_var); });
    return fields == tuple->fields ? type : tuple_type(std::move(fields));
  }
  const auto on_expr = [&](const PrimExpr& expr) -> PrimExpr {
    PrimExprs symbols;
    collect_vars(expr, symbols);
    Substitution values;
    for (const PrimVar& symbol : symbols) {
      const PrimExpr value = on_symbol(symbol);
      if (!value) return {};
      if (value != symbol) values[symbol] = cast(symbol->dtype, value);
    }
    return values.empty() ? expr : Analyzer().simplify(substitute(expr, values));
  };
  return map_type(type, on_expr, on_var);
}

void match_symbols(const Type& pattern, const Type& actual, Substitution& symbols) {
  const auto match = [&](const PrimExpr& wanted, const PrimExpr& given) {
    if (wanted.is_var() && given && given->dtype == wanted->dtype) symbols.try_emplace(wanted, given);
  };
  if (pattern->kind != actual->kind) return;
  if (const auto* prim = pattern->as<PrimType>()) return match(prim->value, actual->to<PrimType>().value);
  if (const auto* tuple = pattern->as<TupleType>()) {
    const Types& fields = actual->to<TupleType>().fields;
    for (size_t i = 0; i < std::min(fields.size(), tuple->fields.size()); ++i) {
      match_symbols(tuple->fields[i], fields[i], symbols);
    }
    return;
  }
  const std::optional<PrimExprs> wanted = extents_of(pattern);
  const std::optional<PrimExprs> given = extents_of(actual);
  if (!wanted || !given || wanted->size() != given->size()) return;
  for (size_t i = 0; i < wanted->size(); ++i) match((*wanted)[i], (*given)[i]);
}

Type derive_call_result(const FuncType& callee, const CallNode& call, Analyzer& analyzer) {
  if (!callee.params) {
    if (callee.derivation != FuncType::Derivation::kTypeArgs || call.type_args.empty()) return callee.result;
    return call.type_args.size() == 1 ? call.type_args[0] : tuple_type(call.type_args);
  }
  const Types& params = *callee.params;
  if (params.size() != call.args.size()) {
    throw Error(codes::kArgumentCount, call.span, "{} takes {}, but is given {}", describe(call.callee),
                counted(params.size(), "argument"), call.args.size());
  }
  Substitution symbols;
  for (size_t i = 0; i < params.size(); ++i) {
    if (!call.args[i]->type) throw Error(codes::kMissingType, call.span, "{} has no type", describe(call.args[i]));
    match_symbols(params[i], call.args[i]->type, symbols);
  }
  const auto at_call = [&](const Type& type) {
    const auto on_symbol = [&](const PrimVar& symbol) {
      return symbols.contains(symbol) ? symbols[symbol] : PrimExpr();
    };
    return erase_to_well_defined(type, on_symbol, [](const Var&) { return Var(); });
  };
  for (size_t i = 0; i < params.size(); ++i) {
    const Type& given = call.args[i]->type;
    const bool never_fits = base_check(without_own_formulas(params[i], given), given, analyzer) < kAtRunTime;
    const Type expected = never_fits ? params[i] : at_call(params[i]);
    const BaseCheck verdict = base_check(expected, given, analyzer);
    if (verdict >= kAtRunTime) continue;
    Error error(mismatch_code(expected, given), call.span, "argument {} of {} must be {}, but {} is {}", i + 1,
                describe(call.callee), expected, describe(call.args[i]), given);
    throw verdict == kTooVague ? error.help("say what it is with `R.match_cast`") : std::move(error);
  }
  return at_call(callee.result);
}

Code mismatch_code(const Type& expected, const Type& actual) {
  const auto* a = expected->as<TensorType>();
  const auto* b = actual->as<TensorType>();
  if (!a || !b || !same_device(a->device, b->device)) return codes::kTypeMismatch;
  if (!a->dtype.is_void() && a->dtype != b->dtype) return codes::kDTypeMismatch;
  return a->rank != b->rank ? codes::kRankMismatch : codes::kShapeMismatch;
}

}  // namespace relaxc
