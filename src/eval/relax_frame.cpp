#include "eval/relax_frame.h"

#include "ir/codes.h"
#include "support/containers.h"

namespace relaxc {

const Value& RelaxFrame::operator[](const Var& var) const {
  if (const Value* value = find_in(values_, var)) return *value;
  throw Error(codes::kUndefinedName, var->span, "`{}` is used, but has no value", var->name);
}

bool RelaxFrame::can_evaluate(const PrimExpr& expr) const {
  return !any_node(expr, [&](const PrimExpr& e) { return e.is_var() && !symbols_.is_bound(e); });
}

Extents RelaxFrame::evaluate(const PrimExprs& extents) {
  return mapped(extents, [&](const PrimExpr& extent) { return symbols_.integer(extent); });
}

Extents RelaxFrame::shape_of(const TensorType& type) {
  return type.shape ? evaluate(*type.shape) : (*this)[type.shape_var].shape();
}

void RelaxFrame::define_symbols(const Type& type, const Value& value) {
  const auto define = [&](const PrimExpr& symbol, const Scalar& number) {
    if (symbol && symbol.is_var() && !symbols_.is_bound(symbol)) symbols_.bind(symbol, number);
  };
  const auto define_all = [&](const std::optional<PrimExprs>& extents, const Extents& actual) {
    for (size_t i = 0; extents && extents->size() == actual.size() && i < actual.size(); ++i) {
      define((*extents)[i], {kInt64, actual[i]});
    }
  };
  if (type->is<PrimType>() && value.as<Scalar>()) define(type->to<PrimType>().value, value.scalar());
  if (type->is<ShapeType>() && value.as<Extents>()) define_all(type->to<ShapeType>().extents, value.shape());
  if (type->is<TensorType>() && value.as<Tensor>()) define_all(type->to<TensorType>().shape, value.tensor().shape);
  if (type->is<TupleType>() && value.as<Values>()) {
    const Types& fields = type->to<TupleType>().fields;
    for (size_t i = 0; i < std::min(fields.size(), value.tuple().size()); ++i)
      define_symbols(fields[i], value.tuple()[i]);
  }
}

void RelaxFrame::check(const Type& type, const Value& value, const std::string& what) {
  if (const std::optional<Mismatch> mismatch = compare(type, value)) {
    throw Error(mismatch->code, {}, "{} must be {}, but is {}{}", what, type, describe(value), mismatch->detail);
  }
}

std::optional<RelaxFrame::Mismatch> RelaxFrame::compare(int rank, const std::optional<PrimExprs>& extents,
                                                        const Extents& actual) {
  if (rank != kUnknownRank && rank != std::ssize(actual)) return Mismatch{codes::kRankMismatch};
  for (size_t axis = 0; extents && axis < actual.size(); ++axis) {
    const PrimExpr& extent = (*extents)[axis];
    // A symbol is left without a value only by a mismatch elsewhere, which is the one to report.
    if (!can_evaluate(extent)) continue;
    const int64_t wanted = symbols_.integer(extent);
    if (wanted == actual[axis]) continue;
    return Mismatch{codes::kShapeMismatch, extent.as_int() ? "" : strf(", where {} is {}", extent, wanted)};
  }
  return std::nullopt;
}

std::optional<RelaxFrame::Mismatch> RelaxFrame::compare(const Type& type, const Value& value) {
  const auto unless = [](bool holds, Code code) { return holds ? std::nullopt : std::optional(Mismatch{code}); };
  switch (type->kind) {
    case TypeKind::kObject: return std::nullopt;
    case TypeKind::kFunc: return unless(value.as<Callable>() != nullptr, codes::kTypeMismatch);
    case TypeKind::kDTensor: throw Error(codes::kUnsupported, {}, "a distributed tensor cannot be computed on one CPU");
    case TypeKind::kPrim: {
      const auto& prim = type->to<PrimType>();
      if (prim.dtype.is_handle()) return std::nullopt;
      if (!value.as<Scalar>()) break;
      if (value.scalar().dtype != prim.dtype) return Mismatch{codes::kDTypeMismatch};
      return unless(!prim.value || evaluate(prim.value).to_bits() == value.scalar().to_bits(), codes::kShapeMismatch);
    }
    case TypeKind::kShape:
      if (!value.as<Extents>()) break;
      return compare(type->to<ShapeType>().rank, type->to<ShapeType>().extents, value.shape());
    case TypeKind::kTensor: {
      const auto& wanted = type->to<TensorType>();
      const auto* tensor = value.as<Tensor>();
      if (!tensor) break;
      if (!wanted.dtype.is_void() && wanted.dtype != tensor->dtype) return Mismatch{codes::kDTypeMismatch};
      if (wanted.shape_var) return unless(shape_of(wanted) == tensor->shape, codes::kShapeMismatch);
      return compare(wanted.rank, wanted.shape, tensor->shape);
    }
    case TypeKind::kTuple: {
      const Types& fields = type->to<TupleType>().fields;
      // A function that is declared to give nothing may give None.
      if (fields.empty() && value.is_null()) return std::nullopt;
      if (!value.as<Values>() || value.tuple().size() != fields.size()) break;
      for (size_t i = 0; i < fields.size(); ++i) {
        std::optional<Mismatch> mismatch = compare(fields[i], value.tuple()[i]);
        if (!mismatch) continue;
        mismatch->detail = strf(", of which field {} is {}{}", i, describe(value.tuple()[i]), mismatch->detail);
        return mismatch;
      }
      return std::nullopt;
    }
  }
  return Mismatch{codes::kTypeMismatch};
}

}  // namespace relaxc
