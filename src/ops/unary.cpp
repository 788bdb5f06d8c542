// Elementwise operators on one tensor: mathematical functions, conversions and activations.

#include <numbers>

#include "ops/common.h"
#include "ops/families.h"

namespace relaxc {
namespace {

using enum PrimKind;
using Map = PrimExpr (*)(const PrimExpr&);
using Rule = decltype(OpDef::infer);

const Attr<DType> kDType("dtype");
const Attr<DType> kParamDType("dtype", kFloat32);
const Attr<double> kAlpha("alpha", 0.01);
const Attr<double> kBeta("beta", 1.0);
const Attr<double> kThreshold("threshold", 20.0);
const Attr<int64_t> kChannelAxis("axis", 1);
const Attr<double> kRate("rate", 0.5);

template <Map F>
OpDef elementwise(std::string_view name, std::string_view doc, Rule infer = infer_same) {
  return {.name = name,
          .doc = doc,
          .params = {name.starts_with("nn.") ? "data" : "x"},
          .trait = Trait::kElementwise,
          .infer = infer,
          .element = [](LoopContext& c, Indices i) { return F(widened(c.input(0)[i])); }};
}

template <PrimKind Kind>
PrimExpr apply(const PrimExpr& x) {
  return unary(Kind, x);
}

template <PrimKind Kind>
OpDef on_floats(std::string_view doc) {
  return elementwise<apply<Kind>>(prim_op(Kind).name, doc, infer_same_float);
}

Type infer_test(TypeContext& c) { return c.result_like(c.tensor(0), kBool); }

PrimExpr negative(const PrimExpr& x) { return x->dtype.is_bool() ? x : -x; }
PrimExpr absolute(const PrimExpr& x) { return x->dtype.is_bool() ? x : unary(kAbs, x); }
PrimExpr square(const PrimExpr& x) { return x->dtype.is_bool() ? x : x * x; }
PrimExpr sign(const PrimExpr& x) { return x->dtype.is_bool() ? x : select(x > 0, 1, select(x < 0, -1, x)); }
PrimExpr is_false(const PrimExpr& x) { return logical_not(cast(kBool, x)); }

PrimExpr relu(const PrimExpr& x) { return x->dtype.is_bool() ? x : maximum(x, 0); }
PrimExpr gelu(const PrimExpr& x) { return x * (unary(kErf, x * (1 / std::numbers::sqrt2)) * 0.5 + 0.5); }
PrimExpr silu(const PrimExpr& x) { return x * unary(kSigmoid, x); }

PrimExpr gelu_tanh(const PrimExpr& x) {
  constexpr double kRootOfTwoOverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  // `(1 + tanh(u)) / 2` is `sigmoid(2 * u)`, which does not cancel where `u` is negative.
  return x * unary(kSigmoid, x * (x * x * (2 * 0.044715 * kRootOfTwoOverPi) + 2 * kRootOfTwoOverPi));
}

PrimExpr selu(const PrimExpr& x) {
  return select(x > 0, x, (unary(kExp, x) - 1) * 1.6732632423543772) * 1.0507009873554805;
}

PrimExpr softplus(LoopContext& c, Indices i) {
  const PrimExpr x = widened(c.input(0)[i]);
  const PrimExpr scaled = x * c.attr(kBeta);
  const PrimExpr smooth = maximum(scaled, 0) + unary(kLog1p, unary(kExp, -unary(kAbs, scaled)));
  return select(scaled > c.attr(kThreshold), x, smooth / c.attr(kBeta));
}

Type infer_prelu(TypeContext& c) {
  const TensorType& x = c.float_tensor(0);
  c.common_dtype(0, 1);
  const PrimExprs slopes = extents_at_rank(c, 1, 1);
  if (is_ranked(x)) require_broadcasts_to(c, 1, slopes, {c.extents(x)[c.axis(c.attr(kChannelAxis), x.rank)]});
  return &x;
}

PrimExpr prelu(LoopContext& c, Indices i) {
  const Array& x = c.input(0);
  const Array& alpha = c.input(1);
  const int axis = c.types().axis(c.attr(kChannelAxis), x.rank());
  return select(x[i] > 0, x[i], x[i] * alpha[c.broadcast_indices(alpha.shape(), {x.shape()[axis]}, {i[axis]})]);
}

Type infer_clip(TypeContext& c) {
  c.prim(1);
  c.prim(2);
  return &c.tensor(0);
}

/// `bound` as the nearest value of `dtype`.
PrimExpr saturated(DType dtype, const PrimExpr& bound) {
  if (dtype.is_float() || bound->dtype.is_float() || dtype == kInt64) return cast(dtype, bound);
  const int64_t highest = dtype == kUInt64 ? INT64_MAX : Scalar::highest(dtype).integer;
  return cast(dtype, clamped(cast(kInt64, bound), Scalar::lowest(dtype).integer, highest));
}

PrimExpr clip(LoopContext& c, Indices i) {
  const DType dtype = c.result_dtype();
  return clamped(c.input(0)[i], saturated(dtype, c.scalar(1)), saturated(dtype, c.scalar(2)));
}

PrimExpr unchanged(LoopContext& c, Indices i) { return c.input(0)[i]; }

void dropout_loops(LoopContext& c) {
  c.output(c.input(0));
  c.output([](Indices) { return PrimExpr(1); });
}

}  // namespace

OpFamily unary_ops() {
  static const OpDef ops[] = {
      elementwise<absolute>("abs", "The absolute value."),
      elementwise<negative>("negative", "`-x`."),
      elementwise<sign>("sign", "-1, 0 or 1, or NaN."),
      elementwise<square>("square", "`x * x`."),
      elementwise<apply<kFloor>>("floor", "Rounds down."),
      elementwise<apply<kCeil>>("ceil", "Rounds up."),
      elementwise<apply<kTrunc>>("trunc", "Rounds towards zero."),
      elementwise<apply<kNearbyint>>("round", "Rounds to the nearest integer, and a tie to the even one."),
      elementwise<apply<kBitNot>>("bitwise_not", "Inverts every bit."),
      elementwise<is_false>("logical_not", "Whether `x` is zero, in the dtype of `x`."),
      elementwise<apply<kIsNan>>("isnan", "Whether `x` is NaN.", infer_test),
      elementwise<apply<kIsInf>>("isinf", "Whether `x` is infinite.", infer_test),
      elementwise<apply<kIsFinite>>("isfinite", "Whether `x` is neither infinite nor NaN.", infer_test),
      on_floats<kExp>("The exponential."),
      on_floats<kLog>("The natural logarithm."),
      on_floats<kSqrt>("The square root."),
      on_floats<kRsqrt>("`1 / sqrt(x)`."),
      on_floats<kErf>("The error function."),
      on_floats<kSigmoid>("`1 / (1 + exp(-x))`."),
      on_floats<kSin>("The sine."),
      on_floats<kCos>("The cosine."),
      on_floats<kTan>("The tangent."),
      on_floats<kAsin>("The inverse sine."),
      on_floats<kAcos>("The inverse cosine."),
      on_floats<kAtan>("The inverse tangent."),
      on_floats<kSinh>("The hyperbolic sine."),
      on_floats<kCosh>("The hyperbolic cosine."),
      on_floats<kTanh>("The hyperbolic tangent."),
      on_floats<kAsinh>("The inverse hyperbolic sine."),
      on_floats<kAcosh>("The inverse hyperbolic cosine."),
      on_floats<kAtanh>("The inverse hyperbolic tangent."),
      {.name = "astype",
       .doc = "Converts to `dtype`. Integers wrap; a float saturates to an integer, and NaN becomes 0.",
       .params = {"x", kDType},
       .trait = Trait::kElementwise,
       .infer = [](TypeContext& c) -> Type { return c.result_like(c.tensor(0), c.attr(kDType)); },
       .element = unchanged},
      {.name = "builtin.change_precision",
       .doc =
           "As `astype`, for a conversion that serves only to store or to compute. Between float32 and a 16-bit float, "
           "a chain of arithmetic may go round it, and keep the digits.",
       .params = {"x", kDType},
       .trait = Trait::kElementwise,
       .infer = [](TypeContext& c) -> Type { return c.result_like(c.tensor(0), c.attr(kDType)); },
       .element = unchanged},
      {.name = "wrap_param",
       .doc = "A parameter, converted to `dtype`.",
       .params = {"data", kParamDType},
       .trait = Trait::kElementwise,
       .infer = [](TypeContext& c) -> Type { return c.result_like(c.tensor(0), c.attr(kParamDType)); },
       .element = unchanged},
      {.name = "clip",
       .doc = "Limits `x` to the range from `min` to `max`.",
       .params = {"x", {"min", Param::Kind::kLeaf}, {"max", Param::Kind::kLeaf}},
       .trait = Trait::kElementwise,
       .infer = infer_clip,
       .element = clip},
      elementwise<relu>("nn.relu", "`max(data, 0)`."),
      elementwise<gelu>("nn.gelu", "`data` times the standard normal distribution function of it.", infer_same_float),
      elementwise<gelu_tanh>("nn.gelu_tanh", "The approximation of `nn.gelu` by `tanh`.", infer_same_float),
      elementwise<silu>("nn.silu", "`data * sigmoid(data)`.", infer_same_float),
      elementwise<selu>("nn.selu", "The scaled exponential linear unit.", infer_same_float),
      {.name = "nn.relu6",
       .doc = "`clip(data, 0, 6)`.",
       .params = {"data"},
       .canonical = [](TypeContext& c) { return call_op("clip", {c.arg(0), make_prim_value(0), make_prim_value(6)}); }},
      {.name = "nn.leakyrelu",
       .doc = "Keeps positive elements, and scales the rest by `alpha`.",
       .params = {"data", kAlpha},
       .trait = Trait::kElementwise,
       .infer = infer_same_float,
       .element =
           [](LoopContext& c, Indices i) {
             const PrimExpr x = widened(c.input(0)[i]);
             return select(x > 0, x, x * c.attr(kAlpha));
           }},
      {.name = "nn.prelu",
       .doc = "Keeps positive elements, and scales the rest by the entry of `alpha` for their position along `axis`.",
       .params = {"data", "alpha", kChannelAxis},
       .trait = Trait::kAlongAxis,
       .infer = infer_prelu,
       .element = prelu},
      {.name = "nn.softplus",
       .doc = "`log(1 + exp(beta * data)) / beta`, or `data` where `beta * data` is above `threshold`.",
       .params = {"data", kBeta, kThreshold},
       .trait = Trait::kElementwise,
       .infer = infer_same_float,
       .element = softplus},
      {.name = "nn.dropout",
       .doc = "Dropout at inference: `data` itself, and a mask of ones.",
       .params = {"data", kRate},
       .infer = [](TypeContext& c) { return tuple_type(Types(2, &c.tensor(0))); },
       .loops = dropout_loops},
  };
  return ops;
}

}  // namespace relaxc
