// Elementwise operators on one tensor: mathematical functions, conversions and activations.

#include <numbers>

#include "ops/common.h"
#include "ops/families.h"
#include "ops/gradient.h"

namespace relaxc {
namespace {

using enum PrimKind;
using Map = PrimExpr (*)(const PrimExpr&);
using Rule = decltype(OpDef::infer);
using Gradient = decltype(OpDef::gradient);
using F = const Formula&;

constexpr double kRootOfTwoOverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double kGeluCubic = 0.044715;
constexpr double kSeluAlpha = 1.6732632423543772;
constexpr double kSeluScale = 1.0507009873554805;

const Attr<DType> kDType("dtype");
const Attr<DType> kParamDType("dtype", kFloat32);
const Attr<double> kAlpha("alpha", 0.01);
const Attr<double> kBeta("beta", 1.0);
const Attr<double> kThreshold("threshold", 20.0);
const Attr<int64_t> kChannelAxis("axis", 1);
const Attr<double> kRate("rate", 0.5);

template <Map Function>
OpDef elementwise(std::string_view name, std::string_view doc, Gradient gradient = no_gradient,
                  Rule infer = infer_same) {
  return {.name = name,
          .doc = doc,
          .params = {name.starts_with("nn.") ? "data" : "x"},
          .trait = Trait::kElementwise,
          .infer = infer,
          .element = [](LoopContext& c, Indices i) { return Function(widened(c.input(0)[i])); },
          .gradient = gradient};
}

template <PrimKind Kind>
PrimExpr apply(const PrimExpr& x) {
  return unary(Kind, x);
}

/// `Slope` is given the argument and the result.
template <PrimKind Kind, auto Slope>
OpDef on_floats(std::string_view doc) {
  return elementwise<apply<Kind>>(prim_op(Kind).name, doc, by_slope<Slope>, infer_same_float);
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
  // `(1 + tanh(u)) / 2` is `sigmoid(2 * u)`, which does not cancel where `u` is negative.
  return x * unary(kSigmoid, x * (x * x * (2 * kGeluCubic * kRootOfTwoOverPi) + 2 * kRootOfTwoOverPi));
}

PrimExpr selu(const PrimExpr& x) { return select(x > 0, x, (unary(kExp, x) - 1) * kSeluAlpha) * kSeluScale; }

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

OpDef marker(std::string_view name, std::string_view doc, Gradient gradient) {
  return {.name = name,
          .doc = doc,
          .params = {"input"},
          .trait = Trait::kView,
          .infer = [](TypeContext& c) { return c.arg(0)->type; },
          .expand = [](Builder&, const CallNode& call) { return call.args[0]; },
          .gradient = gradient};
}

Exprs same_gradient(GradientContext& g) { return {g.dy()}; }

Exprs gelu_gradient(GradientContext& g) {
  const Formula x = g.x();
  const Formula density = (x * x * -0.5).op("exp") * (kRootOfTwoOverPi / 2);
  return {g.dy() * ((x * (1 / std::numbers::sqrt2)).op("erf") * 0.5 + 0.5 + x * density)};
}

Exprs gelu_tanh_gradient(GradientContext& g) {
  const Formula x = g.x();
  const Formula gate = g.bound((x * (x * x * kGeluCubic + 1) * (2 * kRootOfTwoOverPi)).op("sigmoid"));
  return {g.dy() * (gate + g.y() * (1 - gate) * (x * x * (3 * kGeluCubic) + 1) * (2 * kRootOfTwoOverPi))};
}

Exprs silu_gradient(GradientContext& g) {
  const Formula gate = g.bound(g.x().op("sigmoid"));
  return {g.dy() * (gate + g.y() * (1 - gate))};
}

Exprs prelu_gradient(GradientContext& g) {
  PrimExprs along(g.shape().size(), 1);
  along[g.axes(kChannelAxis.name)[0]] = g.shape(1)[0];
  const Formula is_positive = g.bound(g.x() > 0);
  const Formula by_slope = g.dy().like(0).where(is_positive, g.dy() * g.x());
  return {g.dy().where(is_positive, g.dy() * g.x(1).reshape(along)),
          g.fit(by_slope, g.shape(), along).reshape(g.shape(1))};
}

Exprs converted_gradient(GradientContext& g) {
  return {g.dy().op("astype", {{"dtype", g.call().args[0]->type->to<TensorType>().dtype}})};
}

Exprs softplus_gradient(GradientContext& g) {
  const Formula scaled = g.bound(g.x() * g.attr(kBeta));
  return {g.dy().where(scaled > g.attr(kThreshold), g.dy() * scaled.op("sigmoid"))};
}

}  // namespace

OpFamily unary_ops() {
  static const OpDef ops[] = {
      elementwise<absolute>("abs", "The absolute value.", by_slope<[](F x, F) { return x.op("sign"); }>),
      elementwise<negative>("negative", "`-x`.", [](GradientContext& g) -> Exprs { return {-g.dy()}; }),
      elementwise<sign>("sign", "-1, 0 or 1, or NaN."),
      elementwise<square>("square", "`x * x`.", by_slope<[](F x, F) { return x * 2; }>),
      elementwise<apply<kFloor>>("floor", "Rounds down."),
      elementwise<apply<kCeil>>("ceil", "Rounds up."),
      elementwise<apply<kTrunc>>("trunc", "Rounds towards zero."),
      elementwise<apply<kNearbyint>>("round", "Rounds to the nearest integer, and a tie to the even one."),
      elementwise<apply<kBitNot>>("bitwise_not", "Inverts every bit."),
      elementwise<is_false>("logical_not", "Whether `x` is zero, in the dtype of `x`."),
      elementwise<apply<kIsNan>>("isnan", "Whether `x` is NaN.", no_gradient, infer_test),
      elementwise<apply<kIsInf>>("isinf", "Whether `x` is infinite.", no_gradient, infer_test),
      elementwise<apply<kIsFinite>>("isfinite", "Whether `x` is neither infinite nor NaN.", no_gradient, infer_test),
      on_floats<kExp, [](F, F y) { return y; }>("The exponential."),
      on_floats<kLog, [](F x, F) { return 1 / x; }>("The natural logarithm."),
      on_floats<kSqrt, [](F, F y) { return 0.5 / y; }>("The square root."),
      on_floats<kRsqrt, [](F, F y) { return y * y * y * -0.5; }>("`1 / sqrt(x)`."),
      on_floats<kErf, [](F x, F) { return (-(x * x)).op("exp") * (2 * std::numbers::inv_sqrtpi); }>(
          "The error function."),
      on_floats<kSigmoid, [](F, F y) { return y * (1 - y); }>("`1 / (1 + exp(-x))`."),
      on_floats<kSin, [](F x, F) { return x.op("cos"); }>("The sine."),
      on_floats<kCos, [](F x, F) { return -x.op("sin"); }>("The cosine."),
      on_floats<kTan, [](F, F y) { return y * y + 1; }>("The tangent."),
      on_floats<kAsin, [](F x, F) { return (1 - x * x).op("rsqrt"); }>("The inverse sine."),
      on_floats<kAcos, [](F x, F) { return -(1 - x * x).op("rsqrt"); }>("The inverse cosine."),
      on_floats<kAtan, [](F x, F) { return 1 / (x * x + 1); }>("The inverse tangent."),
      on_floats<kSinh, [](F x, F) { return x.op("cosh"); }>("The hyperbolic sine."),
      on_floats<kCosh, [](F x, F) { return x.op("sinh"); }>("The hyperbolic cosine."),
      on_floats<kTanh, [](F, F y) { return 1 - y * y; }>("The hyperbolic tangent."),
      on_floats<kAsinh, [](F x, F) { return (x * x + 1).op("rsqrt"); }>("The inverse hyperbolic sine."),
      on_floats<kAcosh, [](F x, F) { return (x * x - 1).op("rsqrt"); }>("The inverse hyperbolic cosine."),
      on_floats<kAtanh, [](F x, F) { return 1 / (1 - x * x); }>("The inverse hyperbolic tangent."),
      {.name = "astype",
       .doc = "Converts to `dtype`. Integers wrap; a float saturates to an integer, and NaN becomes 0.",
       .params = {"x", kDType},
       .trait = Trait::kElementwise,
       .infer = [](TypeContext& c) -> Type { return c.result_like(c.tensor(0), c.attr(kDType)); },
       .element = unchanged,
       .gradient = converted_gradient},
      {.name = "builtin.change_precision",
       .doc =
           "As `astype`, for a conversion that serves only to store or to compute. Between float32 and a 16-bit float, "
           "a chain of arithmetic may go round it, and keep the digits.",
       .params = {"x", kDType},
       .trait = Trait::kElementwise,
       .infer = [](TypeContext& c) -> Type { return c.result_like(c.tensor(0), c.attr(kDType)); },
       .element = unchanged,
       .gradient = converted_gradient},
      {.name = "wrap_param",
       .doc = "A parameter, converted to `dtype`.",
       .params = {"data", kParamDType},
       .trait = Trait::kElementwise,
       .infer = [](TypeContext& c) -> Type { return c.result_like(c.tensor(0), c.attr(kParamDType)); },
       .element = unchanged,
       .gradient = converted_gradient},
      {.name = "clip",
       .doc = "Limits `x` to the range from `min` to `max`.",
       .params = {"x", {"min", Param::Kind::kLeaf}, {"max", Param::Kind::kLeaf}},
       .trait = Trait::kElementwise,
       .infer = infer_clip,
       .element = clip,
       .gradient = [](GradientContext& g) -> Exprs { return {g.dy().where(g.x().call("equal", {g.y()}))}; }},
      elementwise<relu>("nn.relu", "`max(data, 0)`.",
                        [](GradientContext& g) -> Exprs { return {g.dy().where(g.x() > 0)}; }),
      elementwise<gelu>("nn.gelu", "`data` times the standard normal distribution function of it.", gelu_gradient,
                        infer_same_float),
      elementwise<gelu_tanh>("nn.gelu_tanh", "The approximation of `nn.gelu` by `tanh`.", gelu_tanh_gradient,
                             infer_same_float),
      elementwise<silu>("nn.silu", "`data * sigmoid(data)`.", silu_gradient, infer_same_float),
      elementwise<selu>("nn.selu", "The scaled exponential linear unit.",
                        by_slope<[](F x, F y) { return x.like(kSeluScale).where(x > 0, y + kSeluScale * kSeluAlpha); }>,
                        infer_same_float),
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
           },
       .gradient = [](GradientContext& g) -> Exprs { return {g.dy().where(g.x() > 0, g.dy() * g.attr(kAlpha))}; }},
      {.name = "nn.prelu",
       .doc = "Keeps positive elements, and scales the rest by the entry of `alpha` for their position along `axis`.",
       .params = {"data", "alpha", kChannelAxis},
       .trait = Trait::kAlongAxis,
       .infer = infer_prelu,
       .element = prelu,
       .gradient = prelu_gradient},
      {.name = "nn.softplus",
       .doc = "`log(1 + exp(beta * data)) / beta`, or `data` where `beta * data` is above `threshold`.",
       .params = {"data", kBeta, kThreshold},
       .trait = Trait::kElementwise,
       .infer = infer_same_float,
       .element = softplus,
       .gradient = softplus_gradient},
      marker("grad.no_grad", "`input` itself, through which no gradient flows.", no_gradient),
      marker("grad.start_checkpoint", "`input` itself. TVM would compute what follows again for its gradient.",
             same_gradient),
      marker("grad.end_checkpoint", "`input` itself. It ends what `grad.start_checkpoint` starts.", same_gradient),
      {.name = "nn.dropout",
       .doc = "Dropout at inference: `data` itself, and a mask of ones.",
       .params = {"data", kRate},
       .infer = [](TypeContext& c) { return tuple_type(Types(2, &c.tensor(0))); },
       .loops = dropout_loops,
       .gradient = [](GradientContext& g) -> Exprs { return {make_tuple_item(g.dy(), 0)}; }},
  };
  return ops;
}

}  // namespace relaxc
