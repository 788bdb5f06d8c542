#pragma once

#include <concepts>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "arith/prim_kind.h"
#include "support/error.h"
#include "support/function_ref.h"
#include "support/ref.h"
#include "support/scalar.h"
#include "support/span.h"

namespace relaxc {

struct PrimExprNode;
struct BufferNode;
using Buffer = Ref<BufferNode>;

/// A scalar or vector expression: an extent in a shape, or a value in TensorIR. Build them with "arith/build.h".
/// `==` is identity, as for every node.
class PrimExpr : public Ref<PrimExprNode> {
 public:
  PrimExpr() = default;
  PrimExpr(Ref<PrimExprNode> node) : Ref(std::move(node)) {}
  /// An int64 constant.
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  PrimExpr(T value) : PrimExpr(int64_constant(static_cast<int64_t>(value))) {}

  /// The value, if this is a constant integer or bool that fits an int64.
  std::optional<int64_t> as_int() const;
  bool is_int(int64_t value) const { return as_int() == value; }
  bool is_var() const;

 private:
  static PrimExpr int64_constant(int64_t value);
};

}  // namespace relaxc

template <>
struct std::hash<relaxc::PrimExpr> : std::hash<relaxc::Ref<relaxc::PrimExprNode>> {};

namespace relaxc {

/// A `PrimExpr` of kind `kVar`. Variables have identity; the name is only a hint.
using PrimVar = PrimExpr;
using PrimExprs = std::vector<PrimExpr>;
using PrimVarSet = std::unordered_set<PrimVar>;
using Substitution = std::unordered_map<PrimVar, PrimExpr>;

/// All kinds share one layout, so that traversal needs no dispatch.
///
/// | kind        | operands                       | payload                                                          |
/// | kConst      |                                | `value`                                                          |
/// | kString     |                                | `text`                                                           |
/// | kVar        |                                | `text` is the name, `serial` the order of creation               |
/// | kLoad       | indices, then perhaps a mask   | `buffer`; lanes that are masked off are not read and give 0      |
/// | kCall       | arguments                      | `text` names an opaque intrinsic, such as `call_extern`          |
/// | kLet        | variable, value, body          |                                                                  |
/// | kRamp       | base, stride                   | the lanes of `dtype`                                             |
/// | kSelect     | condition, then, else          | may evaluate both sides; `kIfThenElse` evaluates only one        |
/// | kCheck      | condition, value, details...   | the value, or the error `code` with `text` filled by the details |
/// | kPrefetch   | a load, which is not performed | void; the address may lie outside the buffer                     |
struct PrimExprNode : Object {
  PrimKind kind = PrimKind::kConst;
  DType dtype;
  /// Of the expression as a tree. The size saturates.
  uint32_t depth = 1;
  uint32_t size = 1;
  PrimExprs operands;
  Scalar value;
  uint64_t serial = 0;
  std::string text;
  Code code;
  Buffer buffer;
  Span span;

  /// Of a load.
  PrimExprs indices() const;
  /// Of a load; null if it has none.
  PrimExpr mask() const;
};

/// A view of memory as an array. Buffers have identity, and two with the same `data` are aliases.
struct BufferNode : Object {
  std::string name;
  DType dtype;
  PrimExprs shape;
  /// A variable of dtype handle.
  PrimVar data;
  /// In elements. Empty for a dense row-major layout.
  PrimExprs strides;
  /// Null for none.
  PrimExpr elem_offset;
  std::string scope = "global";
  int align = 64;
  int offset_factor = 1;
  Span span;
};

/// Expressions nested deeper than this are refused, which lets every algorithm on them recurse.
inline constexpr uint32_t kMaxExprDepth = 1000;

/// Completes a node whose kind, dtype, operands and payload are set. Neither folds nor checks types.
PrimExpr finish_node(PrimExprNode node);

PrimExpr with_span(const PrimExpr& expr, const Span& span);

/// `expr` with `fn` applied to each operand, or `expr` itself if none changed. Does not fold.
PrimExpr map_operands(const PrimExpr& expr, FunctionRef<PrimExpr(const PrimExpr&)> fn);

/// Rebuilds `expr` from the leaves up; `fn` sees each node after its operands were rebuilt.
PrimExpr rewrite(const PrimExpr& expr, FunctionRef<PrimExpr(const PrimExpr&)> fn);

/// Visits `expr` and everything in it, operands first.
void walk(const PrimExpr& expr, FunctionRef<void(const PrimExpr&)> visit);
bool any_node(const PrimExpr& expr, FunctionRef<bool(const PrimExpr&)> test);

/// A null `expr` stays null. Does not look inside buffers.
PrimExpr substitute(const PrimExpr& expr, const Substitution& values);
PrimExprs substitute(const PrimExprs& exprs, const Substitution& values);

bool uses_var(const PrimExpr& expr, const PrimVar& var);
/// Appends the free variables of `expr` that are not in `vars` yet, in order of appearance.
void collect_vars(const PrimExpr& expr, PrimExprs& vars);

/// A total order on expressions as trees, in which variables and buffers keep their identity. It depends on the
/// order in which variables were made, but not on addresses.
int compare(const PrimExpr& a, const PrimExpr& b);
inline bool same_tree(const PrimExpr& a, const PrimExpr& b) { return compare(a, b) == 0; }
bool same_trees(const PrimExprs& a, const PrimExprs& b);

/// A short form for messages: `n * 4 + 1`.
std::string to_string(const PrimExpr& expr);

}  // namespace relaxc
