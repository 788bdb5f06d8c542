#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "transform/graph_rewriter.h"

namespace relaxc {

/// Some operators and how they are connected. `x * call("sigmoid", {x})` is one, where `x` is `anything()`.
///
/// Each part captures what it matches, and a part that appears twice must match the same value both times. `+` and `*`
/// match their operands in either order.
class GraphPattern {
 public:
  /// A constant with this one element, which does not raise the rank of the whole match.
  GraphPattern(double number);

  static GraphPattern anything();
  static GraphPattern any_number();
  /// `name` must outlive the pattern.
  static GraphPattern call(std::string_view name, std::vector<GraphPattern> args);
  /// A call of whatever `callee` matches. If it `is_open`, more arguments may follow.
  static GraphPattern call_of(GraphPattern callee, std::vector<GraphPattern> args, bool is_open);
  static GraphPattern tuple(std::vector<GraphPattern> fields, bool in_order);
  /// Any field, if there is no `index`.
  static GraphPattern field(GraphPattern tuple, std::optional<int64_t> index);
  static GraphPattern function(std::vector<GraphPattern> params, GraphPattern body);
  /// Whatever `test` accepts, as it is written or as it is defined.
  static GraphPattern such_that(std::function<bool(const Expr&)> test);
  /// A value of `type`. Each symbol in that stands for one extent throughout the whole pattern.
  static GraphPattern of_type(Type type);

  /// Tells parts apart.
  const void* identity() const { return node_.get(); }

  /// The same, but only where the value has exactly so many uses. With one, absorbing it saves computing it.
  GraphPattern with_uses(int count) const;

  friend GraphPattern operator|(const GraphPattern& first, const GraphPattern& second);
  friend GraphPattern operator&(const GraphPattern& first, const GraphPattern& second);
  friend GraphPattern operator~(const GraphPattern& rejected);
  friend GraphPattern operator+(const GraphPattern& a, const GraphPattern& b);
  friend GraphPattern operator*(const GraphPattern& a, const GraphPattern& b);
  friend GraphPattern operator-(const GraphPattern& a, const GraphPattern& b) { return call("subtract", {a, b}); }
  friend GraphPattern operator/(const GraphPattern& a, const GraphPattern& b) { return call("divide", {a, b}); }

 private:
  friend class Captures;
  struct Node;

  explicit GraphPattern(Node node);

  std::shared_ptr<const Node> node_;
};

/// One way in which a pattern matches.
class Captures {
 public:
  /// Gives `accept` each way in which `pattern` matches `value`, and returns the first result that is not null.
  static Expr find(const ValueSource& graph, const GraphPattern& pattern, const Expr& value,
                   FunctionRef<Expr(const Captures&)> accept);
  /// The same for `patterns` together, each of which matches another of `candidates`.
  static Expr find_among(const ValueSource& graph, const std::vector<GraphPattern>& patterns, const Exprs& candidates,
                         FunctionRef<Expr(const Captures&)> accept);

  /// What each part matched, by its identity, outer parts first.
  const std::vector<std::pair<const void*, Expr>>& all() const { return captured_; }
  const ValueSource& graph() const { return graph_; }

  /// What `part` matched. Null if it lies in an alternative that was not taken.
  Expr operator[](const GraphPattern& part) const;
  /// The same for a part that matched a number, or a call.
  double number(const GraphPattern& part) const;
  const CallNode& call(const GraphPattern& part) const;

 private:
  /// Matches whatever is left of the whole pattern.
  using Rest = FunctionRef<bool()>;

  Captures(const ValueSource& graph, int rank) : graph_(graph), rank_(rank) {}

  bool match(const GraphPattern& part, const Expr& value, Rest rest);
  bool match_inside(const GraphPattern::Node& node, const Expr& value, Rest rest);
  bool match_call(const GraphPattern::Node& node, const CallNode& call, Rest rest);
  bool match_in_order(std::span<const GraphPattern> parts, std::span<const Expr> values, Rest rest);
  bool match_in_any_order(std::span<const GraphPattern> parts, const Exprs& values, Rest rest);
  bool types_agree() const;

  const ValueSource& graph_;
  int rank_;
  std::vector<std::pair<const void*, Expr>> captured_;
  /// Those that are wanted and those that were met. They are compared last, when every symbol has a value.
  std::vector<std::pair<Type, Type>> types_;
};

}  // namespace relaxc
