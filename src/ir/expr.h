#pragma once

#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "ir/attr.h"
#include "ir/type.h"
#include "support/tensor.h"

// The nodes of Relax. They can hold an ill-formed program: the constructors here type only the leaves, `Builder`
// restores normal form and fills in the rest, and `check_well_formed` finds what is still wrong.

namespace relaxc {

struct OpDef;

// clang-format off
enum class ExprKind : uint8_t {
  kVar, kGlobal, kConstant, kShape, kPrimValue, kString, kDType, kExternFunc, kOp, kTuple,
  kTupleItem, kCall, kIf, kSeq, kFunction, kPrimFunc,
};
// clang-format on

struct ExprNode : Tagged<ExprKind> {
  using Tagged::Tagged;

  /// Null until inferred, and always for an operator.
  Type type;
  Span span;
};

using Expr = Ref<ExprNode>;
using Exprs = std::vector<Expr>;

/// Variables have identity; the name is a hint, except that callers know a function's parameters by it.
struct VarNode : Member<ExprNode, ExprKind::kVar> {
  std::string name;
  /// Visible only inside its own dataflow block.
  bool is_dataflow = false;
};
using Vars = std::vector<Var>;
using VarSet = std::unordered_set<Var>;

/// A reference to a function of the module, by name. Its type is what was known of the function when it was made.
struct GlobalNode : Member<ExprNode, ExprKind::kGlobal> {
  std::string name;
};

struct ConstantNode : Member<ExprNode, ExprKind::kConstant> {
  Tensor value;
};

struct ShapeNode : Member<ExprNode, ExprKind::kShape> {
  PrimExprs extents;
};

struct PrimValueNode : Member<ExprNode, ExprKind::kPrimValue> {
  PrimExpr value;
};

struct StringNode : Member<ExprNode, ExprKind::kString> {
  std::string value;
};

struct DTypeNode : Member<ExprNode, ExprKind::kDType> {
  DType value;
};

/// A function registered with the runtime under `symbol`.
struct ExternFuncNode : Member<ExprNode, ExprKind::kExternFunc> {
  std::string symbol;
  Attrs attrs;
};

struct OpNode : Member<ExprNode, ExprKind::kOp> {
  const OpDef* def = nullptr;
};

struct TupleNode : Member<ExprNode, ExprKind::kTuple> {
  Exprs fields;
};

struct TupleItemNode : Member<ExprNode, ExprKind::kTupleItem> {
  Expr tuple;
  int64_t index = 0;
};

struct CallNode : Member<ExprNode, ExprKind::kCall> {
  Expr callee;
  Exprs args;
  /// A call of an operator has an entry for each attribute that the operator declares.
  Attrs attrs;
  Types type_args;

  /// Null unless the callee is an operator.
  const OpDef* op() const;
  bool is_op(std::string_view name) const;
};
using Call = Ref<CallNode>;

struct IfNode : Member<ExprNode, ExprKind::kIf> {
  Expr condition;
  Expr then_branch;
  Expr else_branch;
};

/// `var = value`, or `var = R.match_cast(value, cast)`.
struct Binding {
  Var var;
  Expr value;
  Type cast;
  Span span;
};

struct BindingBlock {
  bool is_dataflow = false;
  std::vector<Binding> bindings;
};

struct SeqNode : Member<ExprNode, ExprKind::kSeq> {
  std::vector<BindingBlock> blocks;
  Expr result;
};

struct FunctionNode : Member<ExprNode, ExprKind::kFunction> {
  Vars params;
  Expr body;
  /// Null until inferred.
  Type result_type;
  bool pure = true;
  Attrs attrs;

  /// The body of a function in normal form.
  const SeqNode& sequence() const { return body->to<SeqNode>(); }
};
using Function = Ref<FunctionNode>;

Var make_var(std::string name, Type type, bool is_dataflow = false, Span span = {});
Expr make_global(std::string name, Type type, Span span = {});
Expr make_constant(Tensor value, Span span = {});
Expr make_shape(const PrimExprs& extents, Span span = {});
Expr make_prim_value(PrimExpr value, Span span = {});
Expr make_string(std::string value, Span span = {});
Expr make_dtype(DType value, Span span = {});
Expr make_extern_func(std::string symbol, Span span = {});
Expr make_op(const OpDef& def);
/// Typed if all its fields are.
Expr make_tuple(Exprs fields, Span span = {});
Expr make_tuple_item(Expr tuple, int64_t index, Span span = {});
/// For an operator, `attrs` are checked against its record and completed with its defaults.
Call make_call(Expr callee, Exprs args, Attrs attrs = {}, Types type_args = {}, Span span = {});
Expr make_if(Expr condition, Expr then_branch, Expr else_branch, Span span = {});
Expr make_seq(std::vector<BindingBlock> blocks, Expr result, Span span = {});
/// Typed if its parameters and its result are.
Function make_function(Vars params, Expr body, Type result_type, bool pure = true, Attrs attrs = {}, Span span = {});

/// The same expression with another type or span. Not for variables, whose copy would be another variable.
Expr with_type(const Expr& expr, Type type);
Expr with_span(const Expr& expr, Span span);

/// Whether `expr` may be an operand in normal form.
bool is_leaf(const Expr& expr);

/// `expr` as a call of the operator `name`, or null. `expr` may be null.
const CallNode* as_op_call(const Expr& expr, std::string_view name);

/// How a message refers to `expr`: "`x`", "the constant".
std::string describe(const Expr& expr);

}  // namespace relaxc
