#include "transform/graph_pattern.h"

#include <algorithm>

#include "ir/lattice.h"
#include "ir/op.h"
#include "support/containers.h"

namespace relaxc {

struct GraphPattern::Node {
  enum class Kind : uint8_t {
    kAnything,
    kNumber,
    kCall,
    kTuple,
    kField,
    kFunction,
    kTest,
    kTyped,
    kEither,
    kBoth,
    kNot,
    kCounted
  };

  Kind kind;
  std::vector<GraphPattern> parts;
  /// Of a call. If it is empty, the first part is the callee.
  std::string_view name;
  bool commutes = false;
  std::optional<double> number;
  int uses = 0;
  bool is_open = false;
  std::optional<int64_t> index;
  std::function<bool(const Expr&)> test;
  Type type;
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

GraphPattern GraphPattern::call_of(GraphPattern callee, std::vector<GraphPattern> args, bool is_open) {
  return GraphPattern(
      Node{.kind = Node::Kind::kCall, .parts = concatenated({std::move(callee)}, args), .is_open = is_open});
}

GraphPattern GraphPattern::tuple(std::vector<GraphPattern> fields, bool in_order) {
  return GraphPattern(Node{.kind = Node::Kind::kTuple, .parts = std::move(fields), .commutes = !in_order});
}

GraphPattern GraphPattern::field(GraphPattern tuple, std::optional<int64_t> index) {
  return GraphPattern(Node{.kind = Node::Kind::kField, .parts = {std::move(tuple)}, .index = index});
}

GraphPattern GraphPattern::function(std::vector<GraphPattern> params, GraphPattern body) {
  return GraphPattern(Node{Node::Kind::kFunction, concatenated(std::move(params), {std::move(body)})});
}

GraphPattern GraphPattern::such_that(std::function<bool(const Expr&)> test) {
  return GraphPattern(Node{.kind = Node::Kind::kTest, .test = std::move(test)});
}

GraphPattern GraphPattern::of_type(Type type) {
  return GraphPattern(Node{.kind = Node::Kind::kTyped, .type = std::move(type)});
}

GraphPattern operator&(const GraphPattern& first, const GraphPattern& second) {
  return GraphPattern(GraphPattern::Node{GraphPattern::Node::Kind::kBoth, {first, second}});
}

GraphPattern operator~(const GraphPattern& rejected) {
  return GraphPattern(GraphPattern::Node{GraphPattern::Node::Kind::kNot, {rejected}});
}

Expr Captures::find(const ValueSource& graph, const GraphPattern& pattern, const Expr& value,
                    FunctionRef<Expr(const Captures&)> accept) {
  const auto* tensor = value->type ? value->type->as<TensorType>() : nullptr;
  Captures captures(graph, tensor ? tensor->rank : 0);
  Expr result;
  captures.match(pattern, value, [&] { return captures.types_agree() && (result = accept(captures)); });
  return result;
}

Expr Captures::find_among(const ValueSource& graph, const std::vector<GraphPattern>& patterns, const Exprs& candidates,
                          FunctionRef<Expr(const Captures&)> accept) {
  Captures captures(graph, 0);
  Expr result;
  captures.match_in_any_order(patterns, candidates,
                              [&] { return captures.types_agree() && (result = accept(captures)); });
  return result;
}

Expr Captures::operator[](const GraphPattern& part) const {
  const auto found = std::ranges::find(captured_, part.identity(), [](const auto& each) { return each.first; });
  return found == captured_.end() ? Expr() : found->second;
}

double Captures::number(const GraphPattern& part) const { return as_scalar((*this)[part], rank_).value(); }

const CallNode& Captures::call(const GraphPattern& part) const {
  return graph_.definition((*this)[part])->to<CallNode>();
}

bool Captures::match(const GraphPattern& part, const Expr& value, Rest rest) {
  if (const Expr earlier = (*this)[part]) {
    const bool is_same = earlier == value || (value->is<OpNode>() && structural_equal(earlier, value));
    return is_same && rest();
  }
  captured_.emplace_back(part.identity(), value);
  const bool matches = match_inside(*part.node_, value, rest);
  captured_.pop_back();
  return matches;
}

bool Captures::match_inside(const GraphPattern::Node& node, const Expr& value, Rest rest) {
  using enum GraphPattern::Node::Kind;
  const std::vector<GraphPattern>& parts = node.parts;
  switch (node.kind) {
    case kAnything: return rest();
    case kNumber: {
      const std::optional<double> number = as_scalar(value, rank_);
      return number && (!node.number || number == node.number) && rest();
    }
    case kEither: return match(parts[0], value, rest) || match(parts[1], value, rest);
    case kBoth: return match(parts[0], value, [&] { return match(parts[1], value, rest); });
    case kNot: return !match(parts[0], value, [&] { return types_agree(); }) && rest();
    case kCounted: return graph_.uses(value) == node.uses && match(parts[0], value, rest);
    case kTest: return (node.test(value) || node.test(graph_.definition(value))) && rest();
    case kTyped: {
      if (!value->type) return false;
      types_.emplace_back(node.type, value->type);
      const bool matches = rest();
      types_.pop_back();
      return matches;
    }
    default: break;
  }
  const Expr found = graph_.definition(value);
  if (const auto* call = found->as<CallNode>()) return node.kind == kCall && match_call(node, *call, rest);
  if (const auto* item = found->as<TupleItemNode>())
    return node.kind == kField && node.index.value_or(item->index) == item->index && match(parts[0], item->tuple, rest);
  if (const auto* tuple = found->as<TupleNode>(); tuple && node.kind == kTuple && tuple->fields.size() == parts.size())
    return node.commutes ? match_in_any_order(parts, tuple->fields, rest) : match_in_order(parts, tuple->fields, rest);
  const auto* function = found->as<FunctionNode>();
  if (!function || node.kind != kFunction || function->params.size() + 1 != parts.size()) return false;
  return match_in_order(
      parts, concatenated(Exprs(function->params.begin(), function->params.end()), {function->sequence().result}),
      rest);
}

bool Captures::match_call(const GraphPattern::Node& node, const CallNode& call, Rest rest) {
  const bool has_callee = node.name.empty();
  if (!has_callee && !call.is_op(node.name)) return false;
  const std::span<const GraphPattern> args = std::span(node.parts).subspan(has_callee ? 1 : 0);
  if (node.is_open ? call.args.size() < args.size() : call.args.size() != args.size()) return false;
  const bool commutes = has_callee ? call.is_op("add") || call.is_op("multiply") : node.commutes;
  const auto match_args = [&] {
    return match_in_order(args, call.args, rest) ||
           (commutes && call.args[0] != call.args[1] && match_in_order(args, Exprs{call.args[1], call.args[0]}, rest));
  };
  return has_callee ? match(node.parts[0], call.callee, match_args) : match_args();
}

bool Captures::match_in_order(std::span<const GraphPattern> parts, std::span<const Expr> values, Rest rest) {
  if (parts.empty()) return rest();
  return match(parts[0], values[0], [&] { return match_in_order(parts.subspan(1), values.subspan(1), rest); });
}

bool Captures::match_in_any_order(std::span<const GraphPattern> parts, const Exprs& values, Rest rest) {
  if (parts.empty()) return rest();
  for (size_t i = 0; i < values.size(); ++i) {
    const auto match_others = [&] {
      Exprs others = values;
      others.erase(others.begin() + static_cast<ptrdiff_t>(i));
      return match_in_any_order(parts.subspan(1), others, rest);
    };
    if (match(parts[0], values[i], match_others)) return true;
  }
  return false;
}

bool Captures::types_agree() const {
  Substitution symbols;
  for (const auto& [wanted, met] : types_) match_symbols(wanted, met, symbols);
  return std::ranges::all_of(types_, [&](const auto& each) {
    const Type wanted = map_type(
        each.first, [&](const PrimExpr& extent) { return substitute(extent, symbols); },
        [](const Var& var) { return var; });
    return is_base_of(wanted, each.second);
  });
}

}  // namespace relaxc
