#include "script/meta/operators.h"

#include <cmath>

#include "arith/build.h"
#include "arith/evaluate.h"
#include "ir/equal.h"
#include "script/codes.h"
#include "script/meta/convert.h"
#include "script/meta/items.h"
#include "support/containers.h"

namespace relaxc::script {
namespace {

using enum PrimKind;

struct Operator {
  std::string_view symbol;
  PrimKind kind;
  /// On tensors; empty if it has no meaning there.
  std::string_view relax_op = {};
};

constexpr Operator kOperators[] = {
    {"+", kAdd, "add"},
    {"-", kSub, "subtract"},
    {"*", kMul, "multiply"},
    {"/", kDiv, "divide"},
    {"//", kFloorDiv, "floor_divide"},
    {"%", kFloorMod, "mod"},
    {"**", kPow, "power"},
    {"<", kLt, "less"},
    {"<=", kLe, "less_equal"},
    {">", kGt, "greater"},
    {">=", kGe, "greater_equal"},
    {"==", kEq},
    {"!=", kNe},
    {"and", kAnd},
    {"or", kOr},
    {"&", kBitAnd},
    {"|", kBitOr},
    {"^", kBitXor},
    {"<<", kShiftLeft},
    {">>", kShiftRight},
};

Error wrong_operands(std::string_view symbol, const Value& a, const Value& b) {
  return Error(codes::kInvalidOperand, {}, "`{}` cannot combine {} with {}", symbol, describe(a), describe(b));
}

const Operator& operator_of(std::string_view symbol, const Value& a, const Value& b) {
  const auto* found = std::ranges::find(kOperators, symbol, &Operator::symbol);
  if (found == std::end(kOperators)) throw wrong_operands(symbol, a, b);
  return *found;
}

bool is_scalar(const Value& value) {
  if (value.as<PrimExpr>() || value.is_number()) return true;
  if (const auto* expr = value.as<Expr>()) return (*expr)->type && (*expr)->type->is<PrimType>();
  return value.as<BufferSlice>() || value.as<Declaration>() || value.as<Alias>();
}

/// In the classic dialect, two Relax scalars are combined by a Relax operator.
bool are_scalars(const Evaluator& e, const Value& a, const Value& b) {
  return is_scalar(a) && is_scalar(b) && (e.is_current() || !a.as<Expr>() || !b.as<Expr>());
}

Value on_tensors(Evaluator& e, const Operator& op, const Value& a, const Value& b) {
  Error error = wrong_operands(op.symbol, a, b);
  if (!a.as<Expr>() && !b.as<Expr>()) throw error;
  if (op.kind == kEq || op.kind == kNe)
    throw error.help("compare tensors with `R.{}`", op.kind == kEq ? "equal" : "not_equal");
  if (op.relax_op.empty()) throw error;
  const auto is_operand = [&](const Value& value) {
    return value.as<Expr>() || (e.is_current() && value.as<PrimExpr>());
  };
  if (!is_operand(a) || !is_operand(b)) throw error.help("make a tensor of a number with `R.const`");
  return call_operator(e, op.relax_op, {a, b});
}

Value on_integers(PrimKind kind, int64_t a, int64_t b) {
  __extension__ using Wide = __int128;
  constexpr Wide kTooLarge = Wide{UINT64_MAX} + 1;
  Wide result = 1;
  switch (kind) {
    case kAdd: result = Wide{a} + b; break;
    case kSub: result = Wide{a} - b; break;
    case kMul: result = Wide{a} * b; break;
    case kShiftLeft: result = a == 0 ? 0 : (b >= 64 ? kTooLarge : Wide{a} * (Wide{1} << b)); break;
    case kPow:
      if (a >= -1 && a <= 1) return b == 0 || (a == -1 && b % 2 == 0) ? int64_t{1} : a;
      for (; b > 0 && result < kTooLarge && result > -kTooLarge; --b) result *= a;
      break;
    default: return evaluate_op(kind, Scalar::of(kInt64, a), Scalar::of(kInt64, b))->integer;
  }
  if (result < INT64_MIN || result >= kTooLarge) throw Error(codes::kLimit, {}, "the result does not fit in 64 bits");
  return result > INT64_MAX ? Value(static_cast<uint64_t>(result)) : Value(static_cast<int64_t>(result));
}

Value on_numbers(const Operator& op, const Value& a, const Value& b) {
  const double x = *a.as_real();
  const double y = *b.as_real();
  if (is_division(op.kind) && y == 0) throw Error(codes::kDivisionByZero, {}, "this divides by zero");
  const bool is_bitwise = op.kind >= kBitAnd && op.kind <= kShiftRight;
  if (a.as_int() && b.as_int() && op.kind != kDiv && (y >= 0 || (op.kind != kPow && op.kind < kShiftLeft))) {
    return on_integers(op.kind, *a.as_int(), *b.as_int());
  }
  if (const auto* large = a.as<uint64_t>(); large && op.kind == kSub && b.as_int() >= 0) {
    const uint64_t difference = *large - *b.as_int();
    return difference > INT64_MAX ? Value(difference) : Value(static_cast<int64_t>(difference));
  }
  const bool would_round = (a.as<uint64_t>() || b.as<uint64_t>()) && !a.as<double>() && !b.as<double>();
  if (is_bitwise || would_round) throw wrong_operands(op.symbol, a, b);
  return evaluate_op(op.kind, Scalar::of(kFloat64, x), Scalar::of(kFloat64, y))->real;
}

Value on_scalars(const Operator& op, const PrimExpr& x, const PrimExpr& y) {
  if (op.kind == kDiv && x->dtype.is_signed() && y->dtype.is_signed()) {
    throw Error(codes::kInvalidOperand, {}, "`/` between integers does not say how to round")
        .help("write `//` to round down, or `T.truncdiv` to round towards zero");
  }
  if (is_division(op.kind) && y.is_int(0) && !x->dtype.is_float())
    throw Error(codes::kDivisionByZero, {}, "this divides by zero");
  return binary(op.kind, x, y);
}

/// `+` and `*` on lists, tuples and strings.
std::optional<Value> on_sequences(Evaluator& e, PrimKind kind, const Value& a, const Value& b) {
  if (kind == kMul && a.as_int()) return on_sequences(e, kind, b, a);
  const auto* text = a.as<std::string>();
  const auto* sequence = a.as<Sequence>();
  const auto combine = [&](const auto& first, const auto* second) {
    auto result = kind == kAdd ? first : std::decay_t<decltype(first)>();
    const auto& repeated = kind == kAdd ? *second : first;
    for (int64_t count = kind == kAdd ? 1 : *b.as_int(); count > 0 && !repeated.empty(); --count) {
      result.insert(result.end(), repeated.begin(), repeated.end());
      if (std::ssize(result) > kMaxSequenceLength) throw Error(codes::kLimit, {}, "the result is too long");
    }
    e.spend(std::ssize(result));
    return result;
  };
  const bool repeats = kind == kMul && b.as_int();
  if (text && (repeats || (kind == kAdd && b.as<std::string>()))) return combine(*text, b.as<std::string>());
  if (!sequence || !(repeats || (kind == kAdd && b.as<Sequence>()))) return std::nullopt;
  return make_item<Sequence>(combine(sequence->items, repeats ? nullptr : &b.as<Sequence>()->items),
                             sequence->is_tuple);
}

/// Unlike arithmetic, a comparison does not promote: a literal takes the other operand's dtype.
Value compare_scalars(Evaluator& e, const Operator& op, const Value& a, const Value& b) {
  PrimExpr x = to_prim(e, a);
  PrimExpr y = to_prim(e, b);
  const auto adapt = [](const Value& literal, PrimExpr& expr, DType dtype) {
    if (dtype.is_handle() || (literal.as<double>() && !dtype.is_float())) return;
    const Scalar converted =
        (literal.as<double>() ? Scalar::of(kFloat64, *literal.as<double>()) : expr->value).cast(dtype.element());
    if (dtype.is_float() || converted.integer == expr->value.integer) expr = prim_const(converted);
  };
  if (a.is_number()) adapt(a, x, y->dtype);
  if (b.is_number()) adapt(b, y, x->dtype);
  if (x->dtype.element() != y->dtype.element() && x->kind != kConst && y->kind != kConst) {
    throw Error(codes::kDTypeMismatch, {}, "`{}` cannot compare `{}`, which is {}, with `{}`, which is {}", op.symbol,
                x, x->dtype, y, y->dtype)
        .help("convert one with `T.Cast`");
  }
  return binary(op.kind, x, y);
}

}  // namespace

Value apply_unary(Evaluator& e, std::string_view symbol, const Value& operand) {
  if (const std::optional<bool> holds = python_truth(operand); holds && symbol == "not") return !*holds;
  if (operand.is_number()) {
    if (symbol == "+") return operand;
    if (const auto* real = operand.as<double>(); real && symbol == "-") return -*real;
    if (const auto* large = operand.as<uint64_t>(); large && symbol == "-" && *large == uint64_t{1} << 63)
      return INT64_MIN;
    if (const std::optional<int64_t> integer = operand.as_int())
      return on_integers(kSub, symbol == "-" ? 0 : -1, *integer);
  } else if (is_scalar(operand) && (e.is_current() || !operand.as<Expr>())) {
    const PrimExpr x = to_prim(e, operand);
    return symbol == "+" ? x : (symbol == "-" ? -x : unary(symbol == "~" ? kBitNot : kNot, x));
  } else if (operand.as<Expr>() && symbol == "-") {
    return call_operator(e, "negative", {operand});
  }
  throw Error(codes::kInvalidOperand, {}, "`{}` cannot be applied to {}", symbol, describe(operand));
}

Value apply_binary(Evaluator& e, std::string_view symbol, const Value& a, const Value& b) {
  const Operator& op = operator_of(symbol, a, b);
  if (a.is_number() && b.is_number()) return on_numbers(op, a, b);
  if (are_scalars(e, a, b)) {
    const PrimExpr x = to_prim(e, a);
    return on_scalars(op, x, to_prim(e, b));
  }
  if (std::optional<Value> result = on_sequences(e, op.kind, a, b)) return *std::move(result);
  return on_tensors(e, op, a, b);
}

Value apply_comparison(Evaluator& e, std::string_view symbol, const Value& a, const Value& b) {
  if (symbol == "is" || symbol == "is not") return python_equal(a, b) == (symbol == "is");
  if (symbol == "in" || symbol == "not in") {
    const bool found =
        a.as<std::string>() && b.as<std::string>()
            ? b.as<std::string>()->find(*a.as<std::string>()) != std::string::npos
            : std::ranges::any_of(to_values(b), [&](const Value& item) { return python_equal(a, item); });
    return found == (symbol == "in");
  }
  const Operator& op = operator_of(symbol, a, b);
  if (a.is_number() && b.is_number()) {
    const DType dtype = a.as_int() && b.as_int() ? kInt64 : kFloat64;
    return !evaluate_op(op.kind, to_scalar(a, dtype), to_scalar(b, dtype))->is_zero();
  }
  if (are_scalars(e, a, b)) return compare_scalars(e, op, a, b);
  if ((op.kind == kEq || op.kind == kNe) && !a.as<Expr>() && !b.as<Expr>())
    return python_equal(a, b) == (op.kind == kEq);
  return on_tensors(e, op, a, b);
}

std::optional<bool> python_truth(const Value& value) {
  if (const std::optional<double> number = value.as_real()) return *number != 0;
  if (value.as<Expr>() || is_scalar(value)) return std::nullopt;
  if (const auto* text = value.as<std::string>()) return !text->empty();
  if (const auto* sequence = value.as<Sequence>()) return !sequence->items.empty();
  if (const auto* dict = value.as<Dict>()) return !dict->entries.empty();
  return !value.is_none();
}

bool python_equal(const Value& a, const Value& b) {
  const auto both = [&]<class T>(const T* first) { return first && b.as<T>(); };
  if (a.as_int() && b.as_int()) return a.as_int() == b.as_int();
  if (a.is_number() || b.is_number()) return a.as_real() == b.as_real();
  if (both(a.as<std::string>())) return *a.as<std::string>() == *b.as<std::string>();
  if (both(a.as<PrimExpr>())) return same_tree(*a.as<PrimExpr>(), *b.as<PrimExpr>());
  if (both(a.as<Buffer>())) return *a.as<Buffer>() == *b.as<Buffer>();
  if (both(a.as<Expr>())) return *a.as<Expr>() == *b.as<Expr>();
  if (both(a.as<Type>())) return structural_equal(*a.as<Type>(), *b.as<Type>());
  if (both(a.as<Sequence>())) return std::ranges::equal(a.as<Sequence>()->items, b.as<Sequence>()->items, python_equal);
  return both(a.as<Item>()) ? a.as<Item>() == b.as<Item>() : a.is_none() && b.is_none();
}

std::string python_text(const Value& value) {
  if (value.is_none()) return "None";
  if (const auto* text = value.as<std::string>()) return *text;
  if (const auto* flag = value.as<bool>()) return *flag ? "True" : "False";
  if (const auto* integer = value.as<int64_t>()) return std::to_string(*integer);
  if (const auto* large = value.as<uint64_t>()) return std::to_string(*large);
  if (const auto* real = value.as<double>()) return to_string(Scalar::of(kFloat64, *real));
  if (const auto* expr = value.as<PrimExpr>()) return to_string(*expr);
  throw wrong_value("a string or a number", value);
}

}  // namespace relaxc::script
