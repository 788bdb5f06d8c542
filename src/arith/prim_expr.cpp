#include "arith/prim_expr.h"

#include <algorithm>
#include <tuple>

#include "support/cancellation.h"
#include "support/codes.h"
#include "support/containers.h"

namespace relaxc {
namespace {

template <class T>
int order(const T& a, const T& b) {
  return a < b ? -1 : (b < a ? 1 : 0);
}

std::string describe(const PrimExpr& expr, int context);

std::string describe_operation(const PrimExpr& expr, int context) {
  const PrimOp& op = prim_op(expr->kind);
  const PrimExprs& operands = expr->operands;
  const bool truncates = expr->kind == PrimKind::kDiv && !expr->dtype.is_float();
  if (op.symbol.empty() || truncates) return strf("{}({})", op.name, join(operands));
  const std::string text = op.arity == 1 ? strf("{}{}", op.symbol, describe(operands[0], op.precedence))
                                         : strf("{} {} {}", describe(operands[0], op.precedence), op.symbol,
                                                describe(operands[1], op.precedence + 1));
  return op.precedence < context ? "(" + text + ")" : text;
}

std::string describe(const PrimExpr& expr, int context) {
  const PrimExprs& operands = expr->operands;
  switch (expr->kind) {
    case PrimKind::kConst: return to_string(expr->value);
    case PrimKind::kString: return strf("\"{}\"", expr->text);
    case PrimKind::kVar: return expr->text;
    case PrimKind::kLoad: return strf("{}[{}]", expr->buffer->name, join(expr->indices()));
    case PrimKind::kCall: return strf("{}({})", expr->text, join(operands));
    case PrimKind::kLet: return strf("(let {} = {} in {})", operands[0], operands[1], operands[2]);
    case PrimKind::kRamp: return strf("ramp({}, {})", join(operands), expr->dtype.lanes);
    case PrimKind::kBroadcast:
    case PrimKind::kCast: return strf("{}({})", expr->dtype, operands[0]);
    case PrimKind::kReinterpret: return strf("reinterpret({}, {})", expr->dtype, operands[0]);
    case PrimKind::kSelect:
    case PrimKind::kIfThenElse: return strf("({} if {} else {})", operands[1], operands[0], operands[2]);
    case PrimKind::kCheck: return describe(operands[1], context);
    case PrimKind::kPrefetch: return strf("prefetch({})", operands[0]);
    default: return describe_operation(expr, context);
  }
}

}  // namespace

PrimExpr PrimExpr::int64_constant(int64_t value) {
  PrimExprNode node;
  node.dtype = kInt64;
  node.value = {kInt64, value};
  return make(std::move(node));
}

std::optional<int64_t> PrimExpr::as_int() const {
  const PrimExprNode* node = get();
  if (!node || node->kind != PrimKind::kConst || node->dtype.is_float()) return std::nullopt;
  if (node->dtype.is_unsigned() && node->value.integer < 0) return std::nullopt;
  return node->value.integer;
}

bool PrimExpr::is_var() const { return *this && get()->kind == PrimKind::kVar; }

PrimExprs PrimExprNode::indices() const { return {operands.begin(), operands.begin() + std::ssize(buffer->shape)}; }

PrimExpr PrimExprNode::mask() const { return operands.size() > buffer->shape.size() ? operands.back() : PrimExpr(); }

PrimExpr finish_node(PrimExprNode node) {
  stop_if_asked();
  node.depth = 1;
  node.size = 1;
  for (const PrimExpr& operand : node.operands) {
    node.depth = std::max(node.depth, operand->depth + 1);
    node.size = std::min<uint32_t>(node.size + operand->size, INT32_MAX);
  }
  if (node.depth > kMaxExprDepth) {
    throw Error(codes::kLimit, node.span, "a scalar expression is nested more than {} levels deep", kMaxExprDepth);
  }
  return make(std::move(node));
}

PrimExpr with_span(const PrimExpr& expr, const Span& span) {
  if (expr.is_var()) return expr;  // A copy would be another variable.
  return edit(*expr, [&](PrimExprNode& node) { node.span = span; });
}

PrimExpr map_operands(const PrimExpr& expr, FunctionRef<PrimExpr(const PrimExpr&)> fn) {
  if (expr->operands.empty()) return expr;
  PrimExprs operands = mapped(expr->operands, fn);
  if (operands == expr->operands) return expr;
  PrimExprNode node = *expr;
  node.operands = std::move(operands);
  return finish_node(std::move(node));
}

PrimExpr rewrite(const PrimExpr& expr, FunctionRef<PrimExpr(const PrimExpr&)> fn) {
  return fn(map_operands(expr, [&](const PrimExpr& operand) { return rewrite(operand, fn); }));
}

void walk(const PrimExpr& expr, FunctionRef<void(const PrimExpr&)> visit) {
  for (const PrimExpr& operand : expr->operands) walk(operand, visit);
  visit(expr);
}

bool any_node(const PrimExpr& expr, FunctionRef<bool(const PrimExpr&)> test) {
  return test(expr) || std::ranges::any_of(expr->operands, [&](const PrimExpr& e) { return any_node(e, test); });
}

PrimExpr substitute(const PrimExpr& expr, const Substitution& values) {
  if (!expr || values.empty()) return expr;
  return rewrite(expr, [&](const PrimExpr& node) {
    const PrimExpr* value = node.is_var() ? find_in(values, node) : nullptr;
    return value ? *value : node;
  });
}

PrimExprs substitute(const PrimExprs& exprs, const Substitution& values) {
  return mapped(exprs, [&](const PrimExpr& expr) { return substitute(expr, values); });
}

bool uses_var(const PrimExpr& expr, const PrimVar& var) {
  return any_node(expr, [&](const PrimExpr& node) { return node == var; });
}

void collect_vars(const PrimExpr& expr, PrimExprs& vars) {
  if (expr.is_var() && !contains(vars, expr)) vars.push_back(expr);
  for (const PrimExpr& operand : expr->operands) collect_vars(operand, vars);
  if (expr->kind == PrimKind::kLet) std::erase(vars, expr->operands[0]);
}

int compare(const PrimExpr& a, const PrimExpr& b) {
  if (a == b) return 0;
  const auto header = [](const PrimExprNode& node) {
    const uint64_t payload = node.kind == PrimKind::kConst ? node.value.to_bits()
                             : node.buffer                 ? node.buffer->data->serial
                                                           : node.serial;
    return std::tuple(node.kind, node.dtype.kind, node.dtype.bits, node.dtype.lanes, payload, node.operands.size());
  };
  if (const int result = order(header(*a), header(*b))) return result;
  if (const int result = a->text.compare(b->text)) return result;
  if (a->buffer != b->buffer) {
    const int by_name = a->buffer->name.compare(b->buffer->name);
    return by_name != 0 ? by_name : order(a->buffer.get(), b->buffer.get());
  }
  for (size_t i = 0; i < a->operands.size(); ++i) {
    if (const int result = compare(a->operands[i], b->operands[i])) return result;
  }
  return 0;
}

bool same_trees(const PrimExprs& a, const PrimExprs& b) { return std::ranges::equal(a, b, same_tree); }

std::string to_string(const PrimExpr& expr) { return describe(expr, 0); }

}  // namespace relaxc
