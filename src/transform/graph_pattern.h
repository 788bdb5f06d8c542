#pragma once

#include <memory>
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

  /// The same, but only where the value has exactly so many uses. With one, absorbing it saves computing it.
  GraphPattern with_uses(int count) const;

  friend GraphPattern operator|(const GraphPattern& first, const GraphPattern& second);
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
  static Expr find(const Graph& graph, const GraphPattern& pattern, const Expr& value,
                   FunctionRef<Expr(const Captures&)> accept);

  /// What `part` matched. Null if it lies in an alternative that was not taken.
  Expr operator[](const GraphPattern& part) const;
  /// The same for a part that matched a number, or a call.
  double number(const GraphPattern& part) const;
  const CallNode& call(const GraphPattern& part) const;

 private:
  /// Matches whatever is left of the whole pattern.
  using Rest = FunctionRef<bool()>;

  Captures(const Graph& graph, int rank) : graph_(graph), rank_(rank) {}

  bool match(const GraphPattern& part, const Expr& value, Rest rest);
  bool match_inside(const GraphPattern::Node& node, const Expr& value, Rest rest);
  bool match_args(const GraphPattern::Node& node, const Exprs& args, size_t first, Rest rest);

  const Graph& graph_;
  int rank_;
  std::vector<std::pair<const GraphPattern::Node*, Expr>> captured_;
};

}  // namespace relaxc
