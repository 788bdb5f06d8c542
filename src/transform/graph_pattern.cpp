#include "transform/graph_pattern.h"

#include <algorithm>

#include "ir/op.h"

namespace relaxc {

struct GraphPattern::Node {
  enum class Kind : uint8_t { kAnything, kNumber, kCall, kEither, kCounted };

  Kind kind;
  std::vector<GraphPattern> parts;
  std::string_view name;
  bool commutes = false;
  std::optional<double> number;
  int uses = 0;
};

GraphPattern::GraphPattern(Node node) : node_(std::make_shared<const Node>(std::move(node))) {}

GraphPattern::GraphPattern(double number) : GraphPattern(Node{.kind = Node::Kind::kNumber, .number = number}) {}

GraphPattern GraphPattern::anything() { return GraphPattern(Node{Node::Kind::kAnything}); }

GraphPattern GraphPattern::any_number() { return GraphPattern(Node{Node::Kind::kNumber}); }

GraphPattern GraphPattern::call(std::string_view name, std::vector<GraphPattern> args) {
  return GraphPattern(Node{Node::Kind::kCall, std::move(args), name});
}

GraphPattern GraphPattern::with_uses(int count) const {
  return GraphPattern(Node{.kind = Node::Kind::kCounted, .parts = {*this}, .uses = count});
}

GraphPattern operator|(const GraphPattern& first, const GraphPattern& second) {
  return GraphPattern(GraphPattern::Node{GraphPattern::Node::Kind::kEither, {first, second}});
}

GraphPattern operator+(const GraphPattern& a, const GraphPattern& b) {
  return GraphPattern(GraphPattern::Node{GraphPattern::Node::Kind::kCall, {a, b}, "add", true});
}

GraphPattern operator*(const GraphPattern& a, const GraphPattern& b) {
  return GraphPattern(GraphPattern::Node{GraphPattern::Node::Kind::kCall, {a, b}, "multiply", true});
}

Expr Captures::find(const Graph& graph, const GraphPattern& pattern, const Expr& value,
                    FunctionRef<Expr(const Captures&)> accept) {
  const auto* tensor = value->type->as<TensorType>();
  Captures captures(graph, tensor ? tensor->rank : 0);
  Expr result;
  captures.match(pattern, value, [&] { return static_cast<bool>(result = accept(captures)); });
  return result;
}

Expr Captures::operator[](const GraphPattern& part) const {
  const auto found = std::ranges::find(captured_, part.node_.get(), [](const auto& each) { return each.first; });
  return found == captured_.end() ? Expr() : found->second;
}

double Captures::number(const GraphPattern& part) const { return as_scalar((*this)[part], rank_).value(); }

const CallNode& Captures::call(const GraphPattern& part) const { return *graph_.call((*this)[part], part.node_->name); }

bool Captures::match(const GraphPattern& part, const Expr& value, Rest rest) {
  if (const Expr earlier = (*this)[part]) return earlier == value && rest();
  captured_.emplace_back(part.node_.get(), value);
  const bool matches = match_inside(*part.node_, value, rest);
  captured_.pop_back();
  return matches;
}

bool Captures::match_inside(const GraphPattern::Node& node, const Expr& value, Rest rest) {
  using enum GraphPattern::Node::Kind;
  switch (node.kind) {
    case kAnything: return rest();
    case kNumber: {
      const std::optional<double> number = as_scalar(value, rank_);
      return number && (!node.number || number == node.number) && rest();
    }
    case kEither: return match(node.parts[0], value, rest) || match(node.parts[1], value, rest);
    case kCounted: return graph_.uses(value) == node.uses && match(node.parts[0], value, rest);
    case kCall: break;
  }
  const CallNode* found = graph_.call(value, node.name);
  if (!found || found->args.size() != node.parts.size()) return false;
  return match_args(node, found->args, 0, rest) ||
         (node.commutes && match_args(node, {found->args[1], found->args[0]}, 0, rest));
}

bool Captures::match_args(const GraphPattern::Node& node, const Exprs& args, size_t first, Rest rest) {
  if (first == args.size()) return rest();
  return match(node.parts[first], args[first], [&] { return match_args(node, args, first + 1, rest); });
}

}  // namespace relaxc
