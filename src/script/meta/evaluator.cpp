#include "script/meta/evaluator.h"

#include "arith/build.h"
#include "script/codes.h"
#include "script/meta/builtin.h"
#include "script/meta/convert.h"
#include "script/meta/operators.h"
#include "script/syntax/literal.h"
#include "support/cancellation.h"
#include "support/containers.h"

namespace relaxc::script {
namespace {

/// A file may take this many steps, and more for each of its bytes, so that only what it computes can run out.
constexpr int64_t kFreeSteps = kMaxSequenceLength;
constexpr int64_t kStepsPerByte = 8;
/// Of a string or an array.
constexpr int64_t kBytesPerStep = 16;
/// Looking for a near name in a larger scope would make many errors take quadratic time.
constexpr size_t kMaxSuggestionScope = 2000;

/// Whoever gets a value may copy it or walk it, so each time it is evaluated it costs a step for each of its parts.
void pay_for(Evaluator& evaluator, const Value& value) {
  const auto* text = value.as<std::string>();
  evaluator.spend(1 + (text ? std::ssize(*text) / kBytesPerStep : 0));
  if (!value.as<Item>()) return;
  if (const auto* sequence = value.as<Sequence>()) {
    for (const Value& item : sequence->items) pay_for(evaluator, item);
  } else if (const auto* dict = value.as<Dict>()) {
    for (const auto& [key, item] : dict->entries) pay_for(evaluator, tuple_of({key, item}));
  } else if (const auto* array = value.as<Boxed<Tensor>>()) {
    evaluator.spend(std::ssize(array->value.bytes) / kBytesPerStep);
  }
}

}  // namespace

const Value* Scope::find(std::string_view name) const {
  for (const Scope* each = this; each; each = each->outer.get()) {
    if (const Value* value = find_in(each->names, name)) return value;
  }
  return nullptr;
}

PrimVar Symbols::find(std::string_view name) const {
  const PrimVar* symbol = find_in(by_name, name);
  return symbol ? *symbol : (outer ? outer->find(name) : PrimVar());
}

PrimVar Symbols::find_or_add(std::string_view name, DType dtype, const Span& span) {
  if (PrimVar symbol = find(name)) return symbol;
  return by_name.emplace(name, prim_var(std::string(name), dtype, span)).first->second;
}

Evaluator::Nested::Nested(Evaluator& evaluator, int levels) : depth_(evaluator.depth_, evaluator.depth_ + levels) {
  if (evaluator.depth_ <= kMaxSyntaxDepth) return;
  throw Error(codes::kLimit, evaluator.span(), "this is nested more than {} levels deep", kMaxSyntaxDepth);
}

Evaluator::Evaluator(Ref<Source> source, Dialect dialect, const Item& predefined, const Host* host)
    : scope(std::make_shared<Scope>()),
      source_(std::move(source)),
      dialect_(dialect),
      predefined_(predefined),
      host_(host) {}

Span Evaluator::span_of(const Node& node) const {
  if (in_quotes_ && !quoting_site_) return {};
  const Node& place = in_quotes_ ? *quoting_site_ : node;
  return {source_, place.begin.line, place.begin.column, place.end.line, place.end.column};
}

void Evaluator::define(std::string_view name, Value value) {
  check_size(value);
  scope->names.insert_or_assign(name, std::move(value));
}

std::weak_ptr<Scope> Evaluator::capture() { return *captured_.insert(scope).first; }

std::string Evaluator::next_name(std::string_view fallback) {
  if (pending_names.empty()) return std::string(fallback);
  const std::string_view name = pending_names.back();
  pending_names.pop_back();
  return std::string(name);
}

void Evaluator::spend(int64_t steps) {
  stop_if_asked();
  const int64_t most = kFreeSteps + (source_ ? kStepsPerByte * std::ssize(source_->text()) : 0);
  steps_ += std::min(steps, most + 1);
  if (steps_ > most) throw Error(codes::kLimit, span(), "the script takes more than {} steps to evaluate", most);
}

Value Evaluator::evaluate(const Node& node) {
  const bool is_indexed = site_ && site_->kind == Syntax::kSubscript && site_->children[0] == &node;
  const Override site(site_, &node);
  const Nested nested(*this);
  try {
    Value value = evaluate_node(node);
    // Of a list that is indexed, only the item is paid for.
    if (!is_indexed || !value.as<Sequence>()) pay_for(*this, value);
    return value;
  } catch (Error& error) {
    error.locate(span_of(node));
    throw;
  }
}

Value Evaluator::evaluate_node(const Node& node) {
  switch (node.kind) {
    case Syntax::kName: return lookup(node.text);
    case Syntax::kNumber: return std::visit([](auto number) { return Value(number); }, read_number(node.text));
    case Syntax::kString: return evaluate_string(node);
    case Syntax::kConstant: return node.text == "True" || node.text == "False" ? Value(node.text == "True") : Value();
    case Syntax::kDict: return evaluate_dict(node);
    case Syntax::kAttribute: return get_attribute(*this, evaluate(node[0]), node.text);
    case Syntax::kCall: return evaluate_call(node);
    case Syntax::kUnary: return apply_unary(*this, node.text, evaluate(node[0]));
    case Syntax::kBinary: return evaluate_binary(node);
    case Syntax::kComparison: return evaluate_comparison(node);
    case Syntax::kConditional: return evaluate_conditional(node);
    case Syntax::kLambda: return evaluate_lambda(node);
    case Syntax::kComprehension: return evaluate_comprehension(node);
    case Syntax::kSubscript: {
      const Value object = evaluate(node[0]);
      return get_item(*this, object, evaluate(node[1]));
    }
    case Syntax::kSlice:
    case Syntax::kPair:
    case Syntax::kTuple:
    case Syntax::kList:
    case Syntax::kSet: {
      Values items;
      items.reserve(node.children.size());
      for (const Node* item : node.children) item ? append_item(*item, items) : items.push_back({});
      if (node.kind == Syntax::kSlice) return make_item<Slice>(items[0], items[1], items[2]);
      return make_item<Sequence>(std::move(items), node.kind == Syntax::kTuple);
    }
    case Syntax::kOther: throw Error(codes::kUnsupported, {}, "TVMScript has no `{}`", node.text);
    default: throw Error(codes::kSyntax, {}, "this cannot stand here");
  }
}

Value Evaluator::lookup(std::string_view name) {
  const bool names_symbols = symbols && symbols->is_open && in_quotes_;
  const Value* value = scope->find(name);
  if (names_symbols && !(value && (value->as<PrimExpr>() || value->as<TypeVariable>()))) {
    if (symbols->quoted_names.contains(std::string(name)))
      return symbols->find_or_add(name, symbols->quoted_dtype, span());
  }
  if (!value) return lookup_outside(name);
  if (!value->as<Item>()) return *value;
  if (const auto* unusable = value->as<Unusable>()) throw Error(unusable->why);
  if (const auto* scalar = value->as<MutableScalar>()) return load(scalar->cell, {prim_const(kInt32, 0)});
  const auto* variable = value->as<TypeVariable>();
  return variable && symbols ? symbols->find_or_add(variable->name, kInt64, span()) : *value;
}

Value Evaluator::lookup_outside(std::string_view name) {
  if (PrimVar symbol = symbols ? symbols->find(name) : PrimVar()) return symbol;
  if (std::optional<Value> value = host_ ? host_->lookup(name) : std::nullopt) return *std::move(value);
  if (std::optional<Value> value = predefined_.attribute(*this, name)) return *std::move(value);
  if (reader) reader->explain_undefined(name);
  Error error(codes::kUndefinedName, {}, "`{}` is not defined", name);
  if (in_quotes_) throw error.help("a symbolic variable is defined by standing alone as an extent of a parameter");
  if (module && module->find(name))
    throw error.help("reach a function of the module through the class, as in `cls.{}`", name);
  std::vector<std::string> candidates = predefined_.attribute_names();
  for (const Scope* each = scope.get(); each && each->names.size() <= kMaxSuggestionScope; each = each->outer.get()) {
    for (const auto& [known, value] : each->names) candidates.emplace_back(known);
  }
  std::ranges::sort(candidates);
  throw error.suggest(name, candidates);
}

Value Evaluator::evaluate_text(std::string_view text) {
  auto tree = quoted_trees_.find(text);
  try {
    if (tree == quoted_trees_.end()) {
      const Ref<Source> source = make(Source("", std::string(text)));
      tree = quoted_trees_.try_emplace(std::string(text), source, SyntaxTree::Goal::kExpression).first;
    }
  } catch (const Error& error) {
    throw Error(codes::kSyntax, span(), "in \"{}\": {}", text.substr(0, 80), error.diagnostics().front().message);
  }
  const Override site(quoting_site_, in_quotes_ ? quoting_site_ : site_);
  const Override in_quotes(in_quotes_, true);
  return evaluate(tree->second.root());
}

Value Evaluator::evaluate_quoted(std::string_view text) {
  if (!symbols || !symbols->is_open) {
    throw Error(codes::kMisplaced, span(), "an extent can be quoted only in a signature, but this is \"{}\"", text)
        .help("declare each variable with `n = T.int64()`, and leave out the quotes");
  }
  if (is_identifier(text)) symbols->quoted_names.emplace(text);
  return evaluate_text(text);
}

Value Evaluator::evaluate_string(const Node& node) {
  std::string text = read_string(node.text);
  if (is_formatted_string(node.text)) {
    const std::string pattern = std::exchange(text, {});
    for (size_t i = 0; i < pattern.size(); ++i) {
      const bool is_doubled = (pattern[i] == '{' || pattern[i] == '}') && pattern[i + 1] == pattern[i];
      if (is_doubled || pattern[i] != '{') {
        text += pattern[is_doubled ? ++i : i];
        continue;
      }
      const size_t end = std::min(pattern.find('}', i), pattern.size());
      text += python_text(evaluate_text(std::string_view(pattern).substr(i + 1, end - i - 1)));
      i = end;
    }
  }
  for (const Node* next : node.children) text += *evaluate_string(*next).as<std::string>();
  return text;
}

void Evaluator::append_item(const Node& node, Values& out) {
  if (node.kind != Syntax::kStarred || node.text != "*") return out.push_back(evaluate(node));
  const Values items = to_values(evaluate(node[0]));
  spend(std::ssize(items));
  append(out, items);
}

Value Evaluator::evaluate_dict(const Node& node) {
  Dict::Entries entries;
  for (const Node* entry : node.children) {
    if (entry->kind == Syntax::kPair) {
      Value key = evaluate((*entry)[0]);
      entries.emplace_back(std::move(key), evaluate((*entry)[1]));
      continue;
    }
    const Value more = evaluate(entry->text == "**" ? (*entry)[0] : *entry);
    if (!more.as<Dict>()) throw wrong_value("a dict", more);
    append(entries, more.as<Dict>()->entries);
  }
  return make_item<Dict>(std::move(entries));
}

Value Evaluator::evaluate_call(const Node& node) {
  const Value callee = evaluate(node[0]);
  Arguments arguments;
  arguments.positional.reserve(node.children.size() - 1);
  for (const Node* argument : node.children.subspan(1)) {
    if (argument->kind == Syntax::kKeyword) {
      arguments.keywords.emplace_back(argument->text, evaluate((*argument)[0]));
    } else if (argument->kind == Syntax::kStarred && argument->text == "**") {
      const Value more = evaluate((*argument)[0]);
      if (!more.as<Dict>()) throw wrong_value("a dict", more);
      for (const auto& [key, value] : more.as<Dict>()->entries) arguments.keywords.emplace_back(to_text(key), value);
    } else if (arguments.keywords.empty() || argument->kind == Syntax::kStarred) {
      append_item(*argument, arguments.positional);
    } else {
      throw Error(codes::kSyntax, span_of(*argument), "a positional argument cannot follow a keyword argument");
    }
  }
  return call(callee, arguments);
}

Value Evaluator::call(const Value& callee, const Arguments& arguments) {
  if (const auto* function = callee.as<Expr>()) return call_function(*this, *function, arguments);
  const auto* item = callee.as<Item>();
  if (std::optional<Value> result = item ? item->call(*this, arguments) : std::nullopt) return *std::move(result);
  throw Error(codes::kNotCallable, span(), "{} cannot be called", describe(callee));
}

Value Evaluator::evaluate_binary(const Node& node) {
  Value left = evaluate(node[0]);
  if (const bool is_or = node.text == "or"; is_or || node.text == "and") {
    if (const std::optional<bool> holds = python_truth(left)) return *holds == is_or ? left : evaluate(node[1]);
  }
  return apply_binary(*this, node.text, left, evaluate(node[1]));
}

Value Evaluator::evaluate_comparison(const Node& node) {
  Value left = evaluate(node[0]);
  Value result = true;
  for (const Node* link : node.children.subspan(1)) {
    if (python_truth(result) == false) break;
    Value right = evaluate((*link)[0]);
    Value holds = apply_comparison(*this, link->text, left, right);
    result = python_truth(result) ? std::move(holds) : apply_binary(*this, "and", result, holds);
    left = std::move(right);
  }
  return result;
}

Value Evaluator::evaluate_conditional(const Node& node) {
  const Value condition = evaluate(node[0]);
  if (const std::optional<bool> holds = python_truth(condition)) return evaluate(node[*holds ? 1 : 2]);
  const PrimExpr then_value = to_prim(*this, evaluate(node[1]));
  return if_then_else(to_prim(*this, condition), then_value, to_prim(*this, evaluate(node[2])));
}

Value Evaluator::evaluate_lambda(const Node& node) { return make_item<Lambda>(node, capture()); }

std::optional<Value> Lambda::call(Evaluator& evaluator, const Arguments& arguments) const {
  evaluator.spend();
  const Evaluator::Nested nested(evaluator, 4);
  const Override inside(evaluator.scope, std::make_shared<Scope>(Scope{scope.lock()}));
  evaluator.bind_parameters((*node)[0], "the lambda", arguments);
  return evaluator.evaluate((*node)[1]);
}

void Evaluator::bind_parameters(const Node& parameters, std::string_view function, const Arguments& arguments) {
  Signature signature;
  for (const Node* parameter : parameters.children) {
    if (parameter->kind == Syntax::kParameter) {
      signature.add(parameter->text, !parameter->children[1]);
    } else {
      parameter->text == "*" ? signature.add_rest() : signature.add_keywords();
    }
  }
  const Bound bound = signature.bind(function, arguments);
  size_t position = 0;
  for (const Node* parameter : parameters.children) {
    if (parameter->kind == Syntax::kParameter) {
      const Value* given = bound.named[position++];
      define(parameter->text, given ? *given : evaluate((*parameter)[1]));
    } else if (parameter->text == "*") {
      define((*parameter)[0].text, tuple_of({bound.rest.begin(), bound.rest.end()}));
    } else {
      const auto as_entry = [](const auto* keyword) { return std::pair<Value, Value>(*keyword); };
      define((*parameter)[0].text, make_item<Dict>(mapped(bound.keywords, as_entry)));
    }
  }
}

Value Evaluator::evaluate_comprehension(const Node& node) {
  const Override inside(scope, inner_scope());
  Values items;
  comprehend(node, 1, items);
  if (node[0].kind != Syntax::kPair) return list_of(std::move(items));
  return make_item<Dict>(mapped(items, [](const Value& pair) {
    return std::pair(pair.as<Sequence>()->items[0], pair.as<Sequence>()->items[1]);
  }));
}

void Evaluator::comprehend(const Node& node, size_t clause, Values& out) {
  const Nested nested(*this);
  if (clause == node.children.size()) return out.push_back(evaluate(node[0]));
  if (node[clause].kind != Syntax::kFor) {
    if (to_bool(evaluate(node[clause]))) comprehend(node, clause + 1, out);
    return;
  }
  for (const Value& item : to_values(evaluate(node[clause][1]))) {
    spend();
    unpack(node[clause][0], item, [&](const Node& name, const Value& part) { define(name.text, part); });
    comprehend(node, clause + 1, out);
  }
}

void Evaluator::unpack(const Node& target, const Value& value, FunctionRef<void(const Node&, const Value&)> assign) {
  if (target.kind != Syntax::kTuple && target.kind != Syntax::kList) return assign(target, value);
  Values items = to_values(value);
  const Nodes parts = target.children;
  const auto starred = std::ranges::find(parts, Syntax::kStarred, &Node::kind);
  if (starred != parts.end() && items.size() + 1 >= parts.size()) {
    const auto first = items.begin() + (starred - parts.begin());
    const auto last = first + (std::ssize(items) + 1 - std::ssize(parts));
    const Value gathered = list_of({first, last});
    items.insert(items.erase(first, last), gathered);
  }
  if (items.size() != parts.size()) {
    throw Error(codes::kArgumentCount, span_of(target), "{} cannot take {}", counted(parts.size(), "name"),
                counted(items.size(), "value"));
  }
  for (size_t i = 0; i < parts.size(); ++i) {
    unpack(parts[i]->kind == Syntax::kStarred ? (*parts[i])[0] : *parts[i], items[i], assign);
  }
}

}  // namespace relaxc::script
