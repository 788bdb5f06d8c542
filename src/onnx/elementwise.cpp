// ONNX operators that work element by element.

#include <limits>

#include "onnx/quantized.h"
#include "onnx/translators.h"

namespace relaxc::onnx {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// An operator of one input that Relax has as it is.
Translator unary(std::string_view op_type, int64_t since, std::string_view name) {
  return {op_type, since, [name](NodeContext& c) -> Exprs { return {c.op(name, {c.input(0)})}; }};
}

Translator binary(std::string_view op_type, int64_t since, std::string_view name) {
  return {op_type, since, [name](NodeContext& c) -> Exprs { return {c.elementwise(name, {c.input(0), c.input(1)})}; }};
}

Expr combine_all(NodeContext& c, std::string_view name) {
  Expr result;
  for (const Expr& input : c.inputs()) result = result ? c.elementwise(name, {result, input}) : input;
  return result;
}

Translator variadic(std::string_view op_type, std::string_view name) {
  return {op_type, 6, [name](NodeContext& c) -> Exprs { return {combine_all(c, name)}; }};
}

/// The operator `name` on `x` and a number.
Expr with(NodeContext& c, std::string_view name, const Expr& x, double number) {
  return c.op(name, {x, scalar_like(x, number)});
}

/// `first`, plus the other inputs.
Term total(NodeContext& c, const Term& first) {
  Term sum = first;
  for (size_t i = 1; i < c.input_count(); ++i) sum = sum + c.term(i).widened();
  return sum;
}

Exprs sum(NodeContext& c) {
  if (c.input_count() <= 2) return {combine_all(c, "add")};
  return {total(c, c.term(0).widened()).astype(c.term(0).dtype())};
}

Exprs mean(NodeContext& c) {
  return {(total(c, c.term(0).widened()) / static_cast<double>(c.input_count())).astype(c.term(0).dtype())};
}

/// Whether `x` is a small constant that `dtype` holds exactly.
bool is_exact_in(const Term& x, DType dtype) {
  const std::optional<PrimExprs> elements = x.graph().elements_of(x);
  return elements && std::ranges::all_of(*elements, [&](const PrimExpr& element) {
           return element->kind == PrimKind::kConst &&
                  element->value.cast(dtype).as_double() == element->value.as_double();
         });
}

/// A dtype that rounds neither the base nor the exponent.
DType power_dtype(DType base, const Term& exponent) {
  const DType other = exponent.dtype();
  if (!base.is_float() && other.is_float()) return kFloat64;
  if (base == other || is_exact_in(exponent, base)) return base;
  if (!base.is_float()) return kInt64;
  return base.bits <= 32 && other.bits <= (other.is_float() ? 32 : 16) ? kFloat32 : kFloat64;
}

Exprs power(NodeContext& c) {
  const Term base = c.term(0);
  const DType working = power_dtype(base.dtype(), c.term(1));
  return {base.astype(working).with("power", c.term(1).astype(working)).astype(base.dtype())};
}

Exprs mod(NodeContext& c) { return {c.elementwise(c.flag("fmod") ? "mod" : "floor_mod", {c.input(0), c.input(1)})}; }

Exprs bit_shift(NodeContext& c) {
  const auto direction = c.get<std::string>("direction");
  if (direction != "LEFT" && direction != "RIGHT")
    throw Error(codes::kInvalidModel, {}, "'{}' is no direction", direction);
  return {c.elementwise(direction == "LEFT" ? "left_shift" : "right_shift", {c.input(0), c.input(1)})};
}

Exprs is_inf(NodeContext& c) {
  const bool negative = c.flag("detect_negative", true);
  const bool positive = c.flag("detect_positive", true);
  if (negative && positive) return {c.op("isinf", {c.input(0)})};
  return {with(c, negative || positive ? "equal" : "greater", c.input(0), negative ? -kInfinity : kInfinity)};
}

/// To `small`, or if that is null to `dtype`.
Exprs cast_to(NodeContext& c, const SmallType* small, DType dtype) {
  const bool saturates = c.flag("saturate", true);
  const std::string rounding = c.choice("round_mode", {"up", "down", "nearest"});
  c.give_small_type(small);
  if (small && small == c.small_type(0)) return {c.input(0)};
  const Term x = numbers_in(c, 0);
  if (small) return {encoded(x, *small, saturates, rounding)};
  return {x.dtype() == dtype ? x : x.op("astype", {{"dtype", dtype}})};
}

Exprs cast_to_strings(NodeContext& c) {
  if (!c.holds_strings(0)) throw Error(codes::kUnsupported, {}, "numbers cannot be cast to strings");
  c.give_strings();
  return cast_to(c, nullptr, StringTable::kCodeDType);
}

Exprs cast_to_named(NodeContext& c) {
  const auto data_type = c.get<int64_t>("to");
  if (data_type == kStringType) return cast_to_strings(c);
  return cast_to(c, find_small_type(data_type), held_dtype(data_type));
}

Exprs cast_like(NodeContext& c) {
  if (c.holds_strings(1)) return cast_to_strings(c);
  const SmallType* small = c.small_type(1);
  return cast_to(c, small, c.term(1).dtype());
}

/// Equal strings have equal codes.
Exprs equal(NodeContext& c) {
  if (c.holds_strings(0) != c.holds_strings(1))
    throw Error(codes::kDTypeMismatch, {}, "strings cannot be compared with numbers");
  return {c.elementwise("equal", {c.input(0), c.input(1)})};
}

Exprs clip_by_attributes(NodeContext& c) {
  constexpr double kHighest = std::numeric_limits<float>::max();
  return {with(c, "minimum", with(c, "maximum", c.input(0), c.get("min", -kHighest)), c.get("max", kHighest))};
}

Exprs clip_by_inputs(NodeContext& c) {
  Expr x = c.input(0);
  if (c.has_input(1)) x = c.op("maximum", {x, c.graph().reshape(c.input(1), {})});
  if (c.has_input(2)) x = c.op("minimum", {x, c.graph().reshape(c.input(2), {})});
  return {x};
}

Term gelu(NodeContext& c, const Term& x) {
  return x.op(c.choice("approximate", {"none", "tanh"}) == "tanh" ? "nn.gelu_tanh" : "nn.gelu");
}

Term hard_sigmoid(const Term& x, double alpha, double beta) {
  return (x * alpha + beta).call("clip", {make_prim_value(0), make_prim_value(1)});
}

Exprs prelu(NodeContext& c) {
  const Expr& x = c.input(0);
  return {c.elementwise("where", {with(c, "less", x, 0), c.elementwise("multiply", {x, c.input(1)}), x})};
}

/// The rounding error of `1 + x` cancels in the quotient.
Term log_of_one_plus(NodeContext& /*c*/, const Term& x) {
  const Term sum = x + 1.0;
  const Term is_plain = sum.with("equal", 1.0).with("logical_or", x.with("equal", kInfinity));
  return x.where(is_plain, sum.op("log") * (x / (sum - 1.0)));
}

/// Near 0, by a form that does not cancel.
Term exp_minus_one(NodeContext& /*c*/, const Term& x) {
  const Term power = x.op("exp");
  return ((x * 0.5).op("tanh") * (power + 1.0)).where(x.op("abs").with("less", 1.0), power - 1.0);
}

Term elu(NodeContext& c, const Term& x, double alpha) {
  return x.where(x.with("greater", 0.0), exp_minus_one(c, x) * alpha);
}

Term selu(NodeContext& c, const Term& x) {
  return elu(c, x, c.get("alpha", 1.6732631921768188)) * c.get("gamma", 1.0507010221481323);
}

Term celu(NodeContext& c, const Term& x) {
  const double alpha = c.get("alpha", 1.0);
  return x.where(x.with("greater", 0.0), exp_minus_one(c, x / alpha) * alpha);
}

Term shrink(NodeContext& c, const Term& x) {
  const double bias = c.get("bias", 0.0);
  const double limit = c.get("lambd", 0.5);
  return (x + bias).where(x.with("less", -limit), (x - bias).where(x.with("greater", limit), 0.0));
}

Term swish(NodeContext& c, const Term& x) { return x * (x * c.get("alpha", 1.0)).op("sigmoid"); }

}  // namespace

std::span<const Translator> elementwise_translators() {
  using C = NodeContext;
  static const Translator translators[] = {
      unary("Abs", 6, "abs"),
      unary("Acos", 7, "acos"),
      unary("Acosh", 9, "acosh"),
      unary("Asin", 7, "asin"),
      unary("Asinh", 9, "asinh"),
      unary("Atan", 7, "atan"),
      unary("Atanh", 9, "atanh"),
      unary("BitwiseNot", 18, "bitwise_not"),
      unary("Ceil", 6, "ceil"),
      unary("Cos", 7, "cos"),
      unary("Cosh", 9, "cosh"),
      unary("Erf", 9, "erf"),
      unary("Exp", 6, "exp"),
      unary("Floor", 6, "floor"),
      unary("IsNaN", 9, "isnan"),
      unary("Log", 6, "log"),
      unary("Neg", 6, "negative"),
      unary("Not", 1, "logical_not"),
      unary("Relu", 6, "nn.relu"),
      unary("Round", 11, "round"),
      unary("Sigmoid", 6, "sigmoid"),
      unary("Sign", 9, "sign"),
      unary("Sin", 7, "sin"),
      unary("Sinh", 9, "sinh"),
      unary("Softplus", 1, "nn.softplus"),
      unary("Sqrt", 6, "sqrt"),
      unary("Tan", 7, "tan"),
      unary("Tanh", 6, "tanh"),
      binary("Add", 7, "add"),
      binary("And", 7, "logical_and"),
      binary("BitwiseAnd", 18, "bitwise_and"),
      binary("BitwiseOr", 18, "bitwise_or"),
      binary("BitwiseXor", 18, "bitwise_xor"),
      binary("Div", 7, "divide"),
      {"Equal", 7, equal},
      binary("Greater", 7, "greater"),
      binary("GreaterOrEqual", 12, "greater_equal"),
      binary("Less", 7, "less"),
      binary("LessOrEqual", 12, "less_equal"),
      binary("Mul", 7, "multiply"),
      binary("Or", 7, "logical_or"),
      binary("Sub", 7, "subtract"),
      binary("Xor", 7, "logical_xor"),
      variadic("Max", "maximum"),
      variadic("Min", "minimum"),
      {"Sum", 6, sum},
      {"Mean", 6, mean},
      {"Pow", 7, power},
      {"Mod", 10, mod},
      {"BitShift", 11, bit_shift},
      {"IsInf", 10, is_inf},
      moving({"Where", 9, [](C& c) -> Exprs { return {c.elementwise("where", {c.input(0), c.input(1), c.input(2)})}; }},
             1),
      moving({"Identity", 1, [](C& c) -> Exprs { return {c.value(0)}; }}),
      {"Cast", 6, cast_to_named},
      {"CastLike", 15, cast_like},
      {"Clip", 6, clip_by_attributes},
      {"Clip", 11, clip_by_inputs},
      {"Reciprocal", 6, [](C& c) -> Exprs { return {c.op("divide", {scalar_like(c.input(0), 1), c.input(0)})}; }},
      {"Gelu", 20, [](C& c) -> Exprs { return {gelu(c, c.term(0))}; }},
      {"PRelu", 7, prelu},
      formula("HardSigmoid", 6,
              [](C& c, const Term& x) { return hard_sigmoid(x, c.get("alpha", 0.2), c.get("beta", 0.5)); }),
      formula("HardSwish", 14, [](C&, const Term& x) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); }),
      formula("LeakyRelu", 6,
              [](C& c, const Term& x) { return x.op("nn.leakyrelu", {{"alpha", c.get("alpha", 0.01)}}); }),
      formula("Softsign", 1, [](C&, const Term& x) { return x / (x.op("abs") + 1.0); }),
      formula("Log1p", 29, log_of_one_plus),
      formula("Expm1", 29, exp_minus_one),
      formula("Elu", 6, [](C& c, const Term& x) { return elu(c, x, c.get("alpha", 1.0)); }),
      formula("Selu", 6, selu),
      formula("Celu", 12, celu),
      formula("Shrink", 9, shrink),
      formula("Swish", 24, swish),
      formula("SwiGLU", 28, [](C& c, const Term& x) { return swish(c, x) * c.term(1).widened(); }),
      formula("GeGLU", 29, [](C& c, const Term& x) { return gelu(c, x) * c.term(1).widened(); }),
      formula("Mish", 18, [](C&, const Term& x) { return x * x.op("nn.softplus").op("tanh"); }),
      formula("ThresholdedRelu", 1,
              [](C& c, const Term& x) { return x.where(x.with("greater", c.get("alpha", 1.0)), 0.0); }),
  };
  return translators;
}

}  // namespace relaxc::onnx
