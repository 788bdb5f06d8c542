#include "ir/expr.h"

#include <algorithm>

#include "ir/op.h"
#include "ir/stmt.h"
#include "support/containers.h"

namespace relaxc {
namespace {

template <class Node>
Ref<Node> finish(Node&& node, Type type, Span span) {
  node.type = std::move(type);
  node.span = std::move(span);
  return make(std::forward<Node>(node));
}

/// The types of `exprs`, if all have one.
template <class Range>
std::optional<Types> types_of(const Range& exprs) {
  Types types = mapped(exprs, [](const auto& expr) { return expr->type; });
  return contains(types, Type()) ? std::nullopt : std::optional(std::move(types));
}

Expr edit_header(const Expr& expr, FunctionRef<void(ExprNode&)> change) {
  switch (expr->kind) {
    case ExprKind::kVar: RELAXC_UNREACHABLE();
    case ExprKind::kGlobal: return edit(expr->to<GlobalNode>(), change);
    case ExprKind::kConstant: return edit(expr->to<ConstantNode>(), change);
    case ExprKind::kShape: return edit(expr->to<ShapeNode>(), change);
    case ExprKind::kPrimValue: return edit(expr->to<PrimValueNode>(), change);
    case ExprKind::kString: return edit(expr->to<StringNode>(), change);
    case ExprKind::kDType: return edit(expr->to<DTypeNode>(), change);
    case ExprKind::kExternFunc: return edit(expr->to<ExternFuncNode>(), change);
    case ExprKind::kOp: return edit(expr->to<OpNode>(), change);
    case ExprKind::kTuple: return edit(expr->to<TupleNode>(), change);
    case ExprKind::kTupleItem: return edit(expr->to<TupleItemNode>(), change);
    case ExprKind::kCall: return edit(expr->to<CallNode>(), change);
    case ExprKind::kIf: return edit(expr->to<IfNode>(), change);
    case ExprKind::kSeq: return edit(expr->to<SeqNode>(), change);
    case ExprKind::kFunction: return edit(expr->to<FunctionNode>(), change);
    case ExprKind::kPrimFunc: return edit(expr->to<PrimFuncNode>(), change);
  }
  RELAXC_UNREACHABLE();
}

}  // namespace

const OpDef* CallNode::op() const { return callee->is<OpNode>() ? callee->to<OpNode>().def : nullptr; }

bool CallNode::is_op(std::string_view name) const { return op() && op()->name == name; }

Var make_var(std::string name, Type type, bool is_dataflow, Span span) {
  VarNode node;
  node.name = std::move(name);
  node.is_dataflow = is_dataflow;
  return finish(std::move(node), std::move(type), std::move(span));
}

Expr make_global(std::string name, Type type, Span span) {
  GlobalNode node;
  node.name = std::move(name);
  return finish(std::move(node), std::move(type), std::move(span));
}

Expr make_constant(Tensor value, Span span) {
  Type type = tensor_type(PrimExprs(value.shape.begin(), value.shape.end()), value.dtype);
  ConstantNode node;
  node.value = std::move(value);
  return finish(std::move(node), std::move(type), std::move(span));
}

Expr make_shape(const PrimExprs& extents, Span span) {
  ShapeNode node;
  node.extents = as_extents(extents);
  Type type = shape_type(node.extents);
  return finish(std::move(node), std::move(type), std::move(span));
}

Expr make_prim_value(PrimExpr value, Span span) {
  Type type = prim_type(value);
  PrimValueNode node;
  node.value = std::move(value);
  return finish(std::move(node), std::move(type), std::move(span));
}

Expr make_string(std::string value, Span span) {
  StringNode node;
  node.value = std::move(value);
  return finish(std::move(node), object_type(), std::move(span));
}

Expr make_dtype(DType value, Span span) {
  DTypeNode node;
  node.value = value;
  return finish(std::move(node), object_type(), std::move(span));
}

Expr make_extern_func(std::string symbol, Span span) {
  ExternFuncNode node;
  node.symbol = std::move(symbol);
  return finish(std::move(node), opaque_func_type(object_type(), false, FuncType::Derivation::kTypeArgs),
                std::move(span));
}

Expr make_op(const OpDef& def) {
  OpNode node;
  node.def = &def;
  return make(std::move(node));
}

Expr make_tuple(Exprs fields, Span span) {
  std::optional<Types> types = types_of(fields);
  TupleNode node;
  node.fields = std::move(fields);
  return finish(std::move(node), types ? tuple_type(std::move(*types)) : Type(), std::move(span));
}

Expr make_tuple_item(Expr tuple, int64_t index, Span span) {
  TupleItemNode node;
  node.tuple = std::move(tuple);
  node.index = index;
  return finish(std::move(node), {}, std::move(span));
}

Call make_call(Expr callee, Exprs args, Attrs attrs, Types type_args, Span span) {
  CallNode node;
  node.callee = std::move(callee);
  node.args = std::move(args);
  node.attrs = node.op() ? complete_attrs(*node.op(), attrs, span) : std::move(attrs);
  node.type_args = std::move(type_args);
  return finish(std::move(node), {}, std::move(span));
}

Expr make_if(Expr condition, Expr then_branch, Expr else_branch, Span span) {
  IfNode node;
  node.condition = std::move(condition);
  node.then_branch = std::move(then_branch);
  node.else_branch = std::move(else_branch);
  return finish(std::move(node), {}, std::move(span));
}

Expr make_seq(std::vector<BindingBlock> blocks, Expr result, Span span) {
  SeqNode node;
  node.blocks = std::move(blocks);
  node.result = std::move(result);
  return finish(std::move(node), {}, std::move(span));
}

Function make_function(Vars params, Expr body, Type result_type, bool pure, Attrs attrs, Span span) {
  std::optional<Types> param_types = types_of(params);
  Type type = param_types && result_type ? func_type(std::move(*param_types), result_type, pure) : Type();
  FunctionNode node;
  node.params = std::move(params);
  node.body = std::move(body);
  node.result_type = std::move(result_type);
  node.pure = pure;
  node.attrs = std::move(attrs);
  return finish(std::move(node), std::move(type), std::move(span));
}

Expr with_type(const Expr& expr, Type type) {
  return type == expr->type ? expr : edit_header(expr, [&](ExprNode& node) { node.type = std::move(type); });
}

Expr with_span(const Expr& expr, Span span) {
  return edit_header(expr, [&](ExprNode& node) { node.span = std::move(span); });
}

bool is_leaf(const Expr& expr) {
  if (const auto* tuple = expr->as<TupleNode>()) return std::ranges::all_of(tuple->fields, is_leaf);
  return expr->kind < ExprKind::kTuple;
}

const CallNode* as_op_call(const Expr& expr, std::string_view name) {
  const CallNode* call = expr ? expr->as<CallNode>() : nullptr;
  return call && call->is_op(name) ? call : nullptr;
}

std::string describe(const Expr& expr) {
  switch (expr->kind) {
    case ExprKind::kVar: return strf("`{}`", expr->to<VarNode>().name);
    case ExprKind::kGlobal: return strf("`{}`", expr->to<GlobalNode>().name);
    case ExprKind::kExternFunc: return strf("`{}`", expr->to<ExternFuncNode>().symbol);
    case ExprKind::kOp: return strf("`R.{}`", expr->to<OpNode>().def->name);
    case ExprKind::kPrimValue: return strf("`{}`", expr->to<PrimValueNode>().value);
    case ExprKind::kShape: return strf("the shape {}", tuple_text(expr->to<ShapeNode>().extents));
    case ExprKind::kConstant: return "the constant";
    case ExprKind::kString: return "the string";
    case ExprKind::kDType: return "the dtype";
    case ExprKind::kTuple: return "the tuple";
    case ExprKind::kCall: return "the call of " + describe(expr->to<CallNode>().callee);
    case ExprKind::kFunction:
    case ExprKind::kPrimFunc: return "the function";
    default: return "the expression";
  }
}

}  // namespace relaxc
