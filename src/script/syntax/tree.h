#pragma once

#include <memory>
#include <memory_resource>
#include <span>
#include <string_view>

#include "script/syntax/lexer.h"
#include "support/function_ref.h"
#include "support/span.h"

namespace relaxc::script {

/// After each kind: its `text` in quotes, then its children. Those marked `?` may be null.
enum class Syntax : uint8_t {
  kName,           ///< "name"
  kNumber,         ///< "token"
  kString,         ///< "token", the strings that follow it
  kConstant,       ///< "None", "True", "False" or "..."
  kTuple,          ///< items
  kList,           ///< items
  kSet,            ///< items
  kDict,           ///< pairs and `**` items
  kPair,           ///< key, value
  kAttribute,      ///< "name", object
  kSubscript,      ///< object, index
  kSlice,          ///< start?, stop?, step?
  kCall,           ///< callee, arguments
  kKeyword,        ///< "name", value
  kStarred,        ///< "*" or "**", value
  kUnary,          ///< "operator", operand
  kBinary,         ///< "operator", left, right
  kComparison,     ///< first operand, then a kUnary for each comparison
  kConditional,    ///< condition, then, else
  kLambda,         ///< parameters, body
  kComprehension,  ///< "opening bracket", element, then a kFor (target, iterable) or a condition for each clause
  kAs,             ///< value, target
  kParameter,      ///< "name", annotation?, default?; inside a kStarred if it is starred
  kGroup,          ///< a list: statements, parameters, decorators
  kExpression,     ///< value
  kAssign,         ///< targets, value
  kAnnotated,      ///< target, annotation, value?
  kAugmented,      ///< "operator", target, value
  kReturn,         ///< value?
  kJump,           ///< "pass", "break" or "continue"
  kAssert,         ///< condition, message?
  kIf,             ///< condition, then, else?
  kWhile,          ///< condition, body, else?
  kFor,            ///< target, iterable, body, else?
  kWith,           ///< items, body
  kDef,            ///< "name", decorators, type parameters, parameters, result?, body
  kClass,          ///< "name", decorators, bases, body
  kImport,         ///< "module" (empty without `from`), then a kName with a dotted path, or a kAs, for each item
  kOther,          ///< "keyword" of a construct that TVMScript never uses, and its parts
};

struct Node {
  Syntax kind;
  std::string_view text;
  std::span<const Node* const> children;
  /// Of a compound statement, only its keyword or, for a definition, its name.
  Position begin;
  Position end;

  const Node& operator[](size_t i) const { return *children[i]; }
  const Node& last() const { return *children.back(); }
};

using Nodes = std::span<const Node* const>;

/// Brackets, operators and statements nested deeper than this are refused, so that no input exhausts the stack.
inline constexpr int kMaxSyntaxDepth = 1100;
inline constexpr int kMaxStatementDepth = 200;

/// The syntax of a Python file. Chains such as `a + b + c + ...` may be of any length, so a recursive reader of the
/// tree must count its own depth.
class SyntaxTree {
 public:
  enum class Goal : uint8_t { kFile, kExpression };

  /// Raises one `Error` with every syntax error.
  explicit SyntaxTree(Ref<Source> source, Goal goal = Goal::kFile);

  /// A kGroup of statements, or the expression.
  const Node& root() const { return *root_; }
  const Ref<Source>& source() const { return source_; }

 private:
  Ref<Source> source_;
  std::pmr::monotonic_buffer_resource arena_;
  const Node* root_ = nullptr;
};

/// Visits `root` and all that is in it, in no particular order and without recursion.
void for_each_node(const Node& root, FunctionRef<void(const Node&)> visit);

/// Visits the names that assigning to `target` binds.
void for_each_target(const Node& target, FunctionRef<void(const Node&)> visit);

/// Visits the names that an assignment or a definition binds. Other statements have none.
void for_each_assigned_name(const Node& statement, FunctionRef<void(const Node&)> visit);

}  // namespace relaxc::script
