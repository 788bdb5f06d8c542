// Elementwise operators on several operands, which broadcast as NumPy's do and never promote.

#include <numbers>

#include "ops/common.h"
#include "ops/families.h"
#include "ops/gradient.h"

namespace relaxc {
namespace {

using enum PrimKind;
using Combine = PrimExpr (*)(const PrimExpr&, const PrimExpr&);

/// Which operands an operator takes, and what it gives.
enum class Signature : uint8_t { kNumbers, kFloats, kIntegers, kComparison };

/// Either operand may be a prim value, and two of them give one.
template <Signature S>
Type infer_binary(TypeContext& c) {
  const Ref<TensorType> a = tensor_or_prim(c, 0);
  const Ref<TensorType> b = tensor_or_prim(c, 1);
  const DType dtype = a->dtype.is_void() || b->dtype.is_void() ? kVoid : a->dtype;
  if (S != Signature::kComparison && !dtype.is_void() && a->dtype != b->dtype) {
    throw c
        .error(codes::kDTypeMismatch, "{} needs operands of one dtype, but {} is {} and {} is {}", c.op_name(),
               c.arg_name(0), a->dtype, c.arg_name(1), b->dtype)
        .help("convert one with `R.astype`");
  }
  if (S == Signature::kFloats && !dtype.is_void() && !dtype.is_float()) {
    throw c.wrong_argument(0, codes::kDTypeMismatch, "floats");
  }
  // Other compilers type these calls, and fail only when they come to compile them.
  if (S == Signature::kIntegers && dtype.is_float() && c.wants_exact()) {
    throw c.wrong_argument(0, codes::kDTypeMismatch, "integers");
  }
  const DType result = S == Signature::kComparison ? kBool : dtype;
  if (c.arg(0)->type->is<PrimType>() && c.arg(1)->type->is<PrimType>()) return prim_type(result);
  return broadcast_result(c, {a, b}, result);
}

/// Only comparisons take two dtypes. They compare in one that holds both, as far as there is one.
template <Combine F>
PrimExpr in_one_dtype(const PrimExpr& a, const PrimExpr& b) {
  if (a->dtype == b->dtype) return F(a, b);
  const DType common =
      a->dtype.is_float() || b->dtype.is_float() || a->dtype == kUInt64 || b->dtype == kUInt64 ? kFloat64 : kInt64;
  return F(cast(common, a), cast(common, b));
}

template <Signature S, Combine F>
Expr combine_prim_values(TypeContext& c) {
  const auto* a = c.arg(0)->type->as<PrimType>();
  const auto* b = c.arg(1)->type->as<PrimType>();
  if (!a || !b || !a->value || !b->value) return {};
  return make_prim_value(cast(infer_binary<S>(c)->template to<PrimType>().dtype, in_one_dtype<F>(a->value, b->value)));
}

template <Combine F, Signature S = Signature::kNumbers>
OpDef elementwise(std::string_view name, std::string_view doc, decltype(OpDef::gradient) gradient = no_gradient) {
  return {.name = name,
          .doc = doc,
          .params = {"x1", "x2"},
          .trait = Trait::kElementwise,
          .canonical = combine_prim_values<S, F>,
          .infer = infer_binary<S>,
          .element = [](LoopContext& c,
                        Indices i) { return in_one_dtype<F>(c.broadcast(c.input(0), i), c.broadcast(c.input(1), i)); },
          .gradient = gradient};
}

template <PrimKind Kind>
PrimExpr apply(const PrimExpr& a, const PrimExpr& b) {
  return binary(Kind, a, b);
}

/// Bools count as 0 and 1, and any result but 0 is true.
template <PrimKind Kind>
PrimExpr arithmetic(const PrimExpr& a, const PrimExpr& b) {
  return a->dtype.is_bool() ? binary(Kind, cast(kInt8, a), cast(kInt8, b)) : binary(Kind, a, b);
}

template <PrimKind Kind>
PrimExpr on_truths(const PrimExpr& a, const PrimExpr& b) {
  return binary(Kind, cast(kBool, a), cast(kBool, b));
}

/// By repeated squaring, which wraps as multiplication does.
PrimExpr integer_power(const PrimExpr& base, const PrimExpr& exponent) {
  const DType dtype = base->dtype;
  const auto has_bit = [&](int bit) { return ne(binary(kBitAnd, binary(kShiftRight, exponent, bit), 1), 0); };
  const auto from_bit = [&](const auto& self, int bit, const PrimExpr& square) -> PrimExpr {
    if (bit == dtype.bits || binary(kShiftRight, exponent, bit).is_int(0)) return prim_const(dtype, 1);
    const PrimVar factor = prim_var(strf("power{}", bit), dtype);
    return let(factor, square, select(has_bit(bit), factor, 1) * self(self, bit + 1, factor * factor));
  };
  const PrimExpr result = from_bit(from_bit, 0, base);
  return dtype.is_signed() ? select(logical_and(exponent < 0, ne(unary(kAbs, base), 1)), 0, result) : result;
}

PrimExpr power(const PrimExpr& a, const PrimExpr& b) {
  const double exponent = b->kind == kConst ? b->value.as_double() : 0;
  if (a->dtype.is_bool()) return logical_or(a, logical_not(b));
  if (exponent == 1) return a;
  if (exponent == 2) return a * a;
  if (exponent == 3) return widened(a) * widened(a) * widened(a);
  if (!a->dtype.is_float()) return integer_power(a, b);
  return exponent == -1 ? 1 / a : binary(kPow, a, b);
}

PrimExpr log_add_exp(const PrimExpr& x1, const PrimExpr& x2) {
  const PrimExpr a = widened(x1);
  const PrimExpr b = widened(x2);
  // Equal infinities have no difference.
  return maximum(a, b) + select(eq(a, b), std::numbers::ln2, unary(kLog1p, unary(kExp, -unary(kAbs, a - b))));
}

Type infer_where(TypeContext& c) {
  const TensorType& condition = c.tensor(0);
  if (or_else(condition.dtype, kBool) != kBool) throw c.wrong_argument(0, codes::kDTypeMismatch, "a bool tensor");
  return broadcast_result(c, {&condition, &c.tensor(1), &c.tensor(2)}, c.common_dtype(1, 2));
}

Type infer_fma(TypeContext& c) {
  const TensorTypes operands = {&c.tensor(0), &c.tensor(1), &c.tensor(2)};
  const DType dtype = shared_dtype(c, operands);
  const int rank = std::max({operands[0]->rank, operands[1]->rank, operands[2]->rank});
  if (rank == kUnknownRank) return c.result_of_rank(rank, dtype);
  const PrimExprs shape = extents_at_rank(c, 0, rank);
  for (const size_t arg : {1, 2}) {
    const PrimExprs other = extents_at_rank(c, arg, rank);
    for (int axis = 0; axis < rank; ++axis) {
      require_equal(c, shape[axis], other[axis], "does not broadcast, but is given extents {} and {}");
    }
  }
  return operands[0]->shape_var ? c.result_like(*operands[0], dtype) : c.result(shape, dtype);
}

using G = const GradientContext&;

/// `Parts` gives the gradients with respect to both operands, as they are broadcast.
template <auto Parts>
Exprs by_parts(GradientContext& g) {
  const auto [first, second] = Parts(g);
  return {g.fit(first, 0), g.fit(second, 1)};
}

std::pair<Formula, Formula> remainder_parts(G g) { return {g.dy(), g.dy() * ((g.y() - g.x(0)) / g.x(1)).op("round")}; }

std::pair<Formula, Formula> power_parts(G g) {
  return {g.dy() * g.x(1) * g.x(0).call("power", {g.x(1) - 1}), g.dy() * g.y() * g.x(0).op("log")};
}

/// Of two equal operands, the first takes all.
std::pair<Formula, Formula> extremum_parts(G g) {
  const Formula is_first = g.bound(g.x(0).call("equal", {g.y()}));
  return {g.dy().where(is_first), g.dy().like(0).where(is_first, g.dy())};
}

std::pair<Formula, Formula> angle_parts(G g) {
  const Formula scaled = g.bound(g.dy() / (g.x(0) * g.x(0) + g.x(1) * g.x(1)));
  return {scaled * g.x(1), -scaled * g.x(0)};
}

}  // namespace

OpFamily binary_ops() {
  using enum Signature;
  static const OpDef ops[] = {
      elementwise<arithmetic<kAdd>>("add", "The sum.", by_parts<[](G g) { return std::pair(g.dy(), g.dy()); }>),
      elementwise<arithmetic<kSub>>("subtract", "The difference.",
                                    by_parts<[](G g) { return std::pair(g.dy(), -g.dy()); }>),
      elementwise<arithmetic<kMul>>("multiply", "The product.",
                                    by_parts<[](G g) { return std::pair(g.dy() * g.x(1), g.dy() * g.x(0)); }>),
      elementwise<arithmetic<kDiv>>("divide", "The quotient. On integers it rounds towards zero.",
                                    by_parts<[](G g) { return std::pair(g.dy() / g.x(1), -g.dy() * g.y() / g.x(1)); }>),
      elementwise<arithmetic<kFloorDiv>>("floor_divide", "The quotient, rounded down."),
      elementwise<arithmetic<kMod>>("mod", "The remainder with the sign of `x1`.", by_parts<remainder_parts>),
      elementwise<arithmetic<kFloorMod>>("floor_mod", "The remainder with the sign of `x2`.",
                                         by_parts<remainder_parts>),
      elementwise<power>("power", "`x1` to the power `x2`. On integers, a negative power rounds towards zero.",
                         by_parts<power_parts>),
      elementwise<arithmetic<kMin>>("minimum", "The smaller, or NaN if either is.", by_parts<extremum_parts>),
      elementwise<arithmetic<kMax>>("maximum", "The larger, or NaN if either is.", by_parts<extremum_parts>),
      elementwise<apply<kAtan2>, kFloats>("atan2", "The angle of the point (`x2`, `x1`).", by_parts<angle_parts>),
      elementwise<log_add_exp, kFloats>("log_add_exp", "`log(exp(x1) + exp(x2))`, without overflow.", by_parts<[](G g) {
                                          return std::pair(g.dy() * (g.x(0) - g.y()).op("exp"),
                                                           g.dy() * (g.x(1) - g.y()).op("exp"));
                                        }>),
      elementwise<apply<kEq>, kComparison>("equal", "Whether `x1 == x2`."),
      elementwise<apply<kNe>, kComparison>("not_equal", "Whether `x1 != x2`."),
      elementwise<arithmetic<kLt>, kComparison>("less", "Whether `x1 < x2`."),
      elementwise<arithmetic<kLe>, kComparison>("less_equal", "Whether `x1 <= x2`."),
      elementwise<arithmetic<kGt>, kComparison>("greater", "Whether `x1 > x2`."),
      elementwise<arithmetic<kGe>, kComparison>("greater_equal", "Whether `x1 >= x2`."),
      elementwise<on_truths<kBitAnd>>("logical_and", "Whether both are non-zero, in the operands' dtype."),
      elementwise<on_truths<kBitOr>>("logical_or", "Whether either is non-zero, in the operands' dtype."),
      elementwise<on_truths<kBitXor>>("logical_xor", "Whether exactly one is non-zero, in the operands' dtype."),
      elementwise<apply<kBitAnd>, kIntegers>("bitwise_and", "The bits that are set in both."),
      elementwise<apply<kBitOr>, kIntegers>("bitwise_or", "The bits that are set in either."),
      elementwise<apply<kBitXor>, kIntegers>("bitwise_xor", "The bits that are set in exactly one."),
      elementwise<arithmetic<kShiftLeft>, kIntegers>("left_shift", "`x1 << x2`. An oversized shift gives 0."),
      elementwise<arithmetic<kShiftRight>, kIntegers>("right_shift", "`x1 >> x2`. An oversized shift leaves the sign."),
      {.name = "where",
       .doc = "`x1` where `condition` holds, and `x2` elsewhere.",
       .params = {"condition", "x1", "x2"},
       .trait = Trait::kElementwise,
       .infer = infer_where,
       .element =
           [](LoopContext& c, Indices i) {
             return select(c.broadcast(c.input(0), i), c.broadcast(c.input(1), i), c.broadcast(c.input(2), i));
           },
       .gradient = [](GradientContext& g) -> Exprs {
         return {nullptr, g.fit(g.dy().where(g.x(0)), 1), g.fit(g.dy().like(0).where(g.x(0), g.dy()), 2)};
       }},
      {.name = "masked_fill",
       .doc = "`x`, with the scalar `value` where `mask` holds.",
       .params = {"x", "mask", "value"},
       .canonical =
           [](TypeContext& c) {
             return call_op("where", {c.arg(1), call_op("full_like", {c.arg(0), c.arg(2)}), c.arg(0)});
           }},
      {.name = "ewise_fma",
       .doc = "`x1 * x2 + x3`, on tensors of one shape.",
       .params = {"x1", "x2", "x3"},
       .trait = Trait::kElementwise,
       .infer = infer_fma,
       .element = [](LoopContext& c,
                     Indices i) { return widened(c.input(0)[i]) * widened(c.input(1)[i]) + widened(c.input(2)[i]); },
       .gradient = [](GradientContext& g) -> Exprs { return {g.dy() * g.x(1), g.dy() * g.x(0), g.dy()}; }},
  };
  return ops;
}

}  // namespace relaxc
