#include "script/codes.h"
#include "script/syntax/parser.h"

namespace relaxc::script {
namespace {

// How tightly operators bind.
constexpr int kOr = 1;
constexpr int kAnd = 2;
constexpr int kNot = 3;
constexpr int kCompare = 4;
constexpr int kBitOr = 5;
constexpr int kSign = 11;
constexpr int kPower = 12;

/// An operand in brackets takes two levels.
constexpr int kMaxParserDepth = 2 * kMaxSyntaxDepth;

/// The forms of `Parser::elements` besides the three displays.
constexpr char kArguments = 'a';
constexpr char kIndices = 'i';

/// 0 if the token is not a binary operator.
int precedence_of(const Token& token) {
  if (token.kind == TokenKind::kKeyword) {
    if (token.is("or")) return kOr;
    if (token.is("and")) return kAnd;
    return token.is("in") || token.is("not") || token.is("is") ? kCompare : 0;
  }
  if (token.kind != TokenKind::kSymbol || token.is(",") || token.is(")")) return 0;
  static constexpr std::pair<std::string_view, int> kOperators[] = {
      {"+", 9},         {"-", 9},         {"*", 10},        {"/", 10},       {"//", 10},
      {"%", 10},        {"@", 10},        {"<", kCompare},  {">", kCompare}, {"<=", kCompare},
      {">=", kCompare}, {"==", kCompare}, {"!=", kCompare}, {"|", kBitOr},   {"^", 6},
      {"&", 7},         {"<<", 8},        {">>", 8},        {"**", kPower}};
  for (const auto& [spelling, precedence] : kOperators) {
    if (spelling[0] == token.text[0] && token.is(spelling)) return precedence;
  }
  return 0;
}

}  // namespace

Parser::Nested::Nested(Parser& parser, int& depth, int limit) : depth_(depth) {
  if (depth_ >= limit) {
    throw Error(codes::kLimit, parser.span_of(parser.token_), "this is nested too deeply");
  }
  ++depth_;
}

Parser::Parser(const Ref<Source>& source, std::pmr::memory_resource& arena)
    : source_(source), arena_(arena), lexer_(source->text()), token_(lexer_.next()) {}

Token Parser::advance() {
  if (!token_.text.empty()) last_end_ = token_.end;
  return std::exchange(token_, lexer_.next());
}

bool Parser::accept(std::string_view spelling) {
  if (!token_.is(spelling)) return false;
  advance();
  return true;
}

void Parser::expect(std::string_view spelling) {
  if (!accept(spelling)) fail(strf("`{}`", spelling));
}

std::string_view Parser::expect_name() {
  if (token_.kind != TokenKind::kName) fail("a name");
  return advance().text;
}

Span Parser::span_of(const Token& token) const {
  return {source_, token.begin.line, token.begin.column, token.end.line, token.end.column};
}

void Parser::fail(std::string_view expected) const {
  if (token_.kind == TokenKind::kError) throw Error(codes::kSyntax, span_of(token_), "{}", token_.text);
  std::string found = token_.kind == TokenKind::kString ? "a string" : strf("`{}`", token_.text);
  if (token_.text.empty()) found = token_.kind == TokenKind::kIndent ? "an indented line" : "the end of the line";
  if (token_.kind == TokenKind::kDedent || token_.kind == TokenKind::kEnd) found = "the end of the block";
  throw Error(codes::kSyntax, span_of(token_), "expected {}, but found {}", expected, found);
}

Node* Parser::collect(Syntax kind, Position begin, size_t mark, std::string_view text) {
  std::pmr::polymorphic_allocator<> allocator(&arena_);
  const size_t count = pending_.size() - mark;
  const Node** children = count == 0 ? nullptr : allocator.allocate_object<const Node*>(count);
  for (size_t i = 0; i < count; ++i) children[i] = pending_[mark + i];
  pending_.resize(mark);
  return new (allocator.allocate_object<Node>()) Node{kind, text, {children, count}, begin, last_end_};
}

Node* Parser::node(Syntax kind, Position begin, std::initializer_list<const Node*> children, std::string_view text) {
  const size_t mark = pending_.size();
  for (const Node* child : children) pending_.push_back(child);
  return collect(kind, begin, mark, text);
}

const Node* Parser::lone_expression() {
  const Node* result = expressions();
  if (token_.kind != TokenKind::kNewline) fail("the end of the expression");
  return result;
}

bool Parser::starts_expression() const {
  switch (token_.kind) {
    case TokenKind::kName:
    case TokenKind::kNumber:
    case TokenKind::kString: return true;
    case TokenKind::kSymbol:
      return token_.is("...") || (token_.text.size() == 1 && std::string_view("([{-+~*").find(token_.text[0]) < 7);
    case TokenKind::kKeyword:
      return token_.is("None") || token_.is("True") || token_.is("False") || token_.is("not") || token_.is("lambda") ||
             token_.is("await") || token_.is("yield");
    default: return false;
  }
}

const Node* Parser::expressions(int least) {
  const Position begin = token_.begin;
  const Node* first = item(least);
  if (!token_.is(",")) return first;
  const size_t mark = pending_.size();
  pending_.push_back(first);
  while (accept(",") && starts_expression()) pending_.push_back(item(least));
  return collect(Syntax::kTuple, begin, mark);
}

const Node* Parser::targets() { return expressions(kBitOr); }

const Node* Parser::item(int least) {
  if (!token_.is("*") && !token_.is("**")) return least == 0 ? expression() : operation(least);
  const Token star = advance();
  return node(Syntax::kStarred, star.begin, {least == 0 ? expression() : operation(least)}, star.text);
}

const Node* Parser::expression() {
  const Position begin = token_.begin;
  const Node* value = operation(kOr);
  if (!token_.is("if") && !token_.is(":=")) return value;
  const Nested nested(*this, expression_depth_, kMaxParserDepth);
  if (advance().is(":=")) return node(Syntax::kOther, begin, {value, expression()}, ":=");
  const Node* condition = operation(kOr);
  expect("else");
  return node(Syntax::kConditional, begin, {condition, value, expression()});
}

const Node* Parser::operation(int least) {
  const Nested nested(*this, expression_depth_, kMaxParserDepth);
  const Position begin = token_.begin;
  const Node* left = nullptr;
  if (token_.is("-") || token_.is("+") || token_.is("~") || (least <= kNot && token_.is("not"))) {
    const std::string_view sign = advance().text;
    left = node(Syntax::kUnary, begin, {operation(sign == "not" ? kNot : kSign)}, sign);
  } else {
    left = primary();
  }
  for (int precedence = 0; (precedence = precedence_of(token_)) >= least;) {
    if (precedence == kCompare) {
      left = comparison(left, begin);
      continue;
    }
    const std::string_view spelling = advance().text;
    left = node(Syntax::kBinary, begin, {left, operation(precedence == kPower ? kSign : precedence + 1)}, spelling);
  }
  return left;
}

const Node* Parser::comparison(const Node* first, Position begin) {
  const size_t mark = pending_.size();
  pending_.push_back(first);
  while (precedence_of(token_) == kCompare) {
    const Token start = advance();
    std::string_view spelling = start.text;
    if (start.is("is") && accept("not")) spelling = "is not";
    if (start.is("not")) {
      expect("in");
      spelling = "not in";
    }
    pending_.push_back(node(Syntax::kUnary, start.begin, {operation(kBitOr)}, spelling));
  }
  return collect(Syntax::kComparison, begin, mark);
}

const Node* Parser::primary() {
  const Position begin = token_.begin;
  const Node* value = atom();
  while (true) {
    if (accept(".")) {
      value = node(Syntax::kAttribute, begin, {value}, expect_name());
    } else if (token_.is("(")) {
      const size_t mark = pending_.size();
      pending_.push_back(value);
      elements(advance(), kArguments);
      value = collect(Syntax::kCall, begin, mark);
    } else if (token_.is("[")) {
      const size_t mark = pending_.size();
      const Token opening = advance();
      if (token_.is("]")) fail("an index");
      const bool is_tuple = elements(opening, kIndices) || pending_.back()->kind == Syntax::kStarred;
      const Node* index = is_tuple ? collect(Syntax::kTuple, opening.begin, mark) : pending_.back();
      pending_.resize(mark);
      value = node(Syntax::kSubscript, begin, {value, index});
    } else {
      return value;
    }
  }
}

const Node* Parser::atom() {
  const Position begin = token_.begin;
  if (token_.kind == TokenKind::kName) return node(Syntax::kName, begin, {}, advance().text);
  if (token_.kind == TokenKind::kNumber) return node(Syntax::kNumber, begin, {}, advance().text);
  if (token_.kind == TokenKind::kString) {
    const std::string_view text = advance().text;
    const size_t mark = pending_.size();
    while (token_.kind == TokenKind::kString) pending_.push_back(node(Syntax::kString, begin, {}, advance().text));
    return collect(Syntax::kString, begin, mark, text);
  }
  if (token_.is("(") || token_.is("[") || token_.is("{")) return bracketed();
  if (token_.is("None") || token_.is("True") || token_.is("False") || token_.is("...")) {
    return node(Syntax::kConstant, begin, {}, advance().text);
  }
  if (accept("lambda")) return node(Syntax::kLambda, begin, {parameters(":"), expression()});
  if (!token_.is("await") && !token_.is("yield")) fail("an expression");
  const std::string_view keyword = advance().text;
  accept("from");
  if (keyword == "await") return node(Syntax::kOther, begin, {operation(kPower)}, keyword);
  return node(Syntax::kOther, begin, {starts_expression() ? expressions() : nullptr}, keyword);
}

const Node* Parser::bracketed() {
  const Token opening = advance();
  const char bracket = opening.text[0];
  const size_t mark = pending_.size();
  const bool has_comma = elements(opening, bracket);
  const Node* first = pending_.size() > mark ? pending_[mark] : nullptr;
  const bool is_comprehension = first && first->kind == Syntax::kComprehension && first->text == opening.text &&
                                first->begin.line == opening.begin.line && first->begin.column == opening.begin.column;
  if (first && !has_comma && (bracket == '(' || is_comprehension)) {
    pending_.pop_back();
    return first;
  }
  if (bracket != '{') return collect(bracket == '(' ? Syntax::kTuple : Syntax::kList, opening.begin, mark);
  const bool is_dict = !first || first->kind == Syntax::kPair || first->text == "**";
  return collect(is_dict ? Syntax::kDict : Syntax::kSet, opening.begin, mark);
}

bool Parser::elements(const Token& opening, char form) {
  const Nested nested(*this, bracket_depth_, kMaxSyntaxDepth);
  const std::string_view closing = opening.is("(") ? ")" : (opening.is("[") ? "]" : "}");
  bool has_comma = false;
  while (!token_.is(closing) && token_.kind != TokenKind::kNewline) {
    const Node* next = element(form);
    if (token_.is("for") || token_.is("async")) next = comprehension(next, opening.begin, opening.text);
    pending_.push_back(next);
    if (!accept(",")) break;
    has_comma = true;
  }
  if (accept(closing)) return has_comma;
  if (token_.kind == TokenKind::kNewline) {
    throw Error(codes::kSyntax, span_of(opening), "this `{}` is never closed", opening.text);
  }
  try {
    fail(strf("`,` or `{}`", closing));
  } catch (Error& error) {
    if (token_.begin.line != opening.begin.line) error.note(span_of(opening), "`{}` is opened here", opening.text);
    throw;
  }
}

const Node* Parser::element(char bracket) {
  const Position begin = token_.begin;
  const Node* value = bracket == kIndices && token_.is(":") ? nullptr : item();
  if (bracket == kIndices && accept(":")) {
    const Node* stop = starts_expression() ? expression() : nullptr;
    return node(Syntax::kSlice, begin, {value, stop, accept(":") && starts_expression() ? expression() : nullptr});
  }
  if (bracket == kArguments && value->kind == Syntax::kName && accept("=")) {
    return node(Syntax::kKeyword, begin, {expression()}, value->text);
  }
  if (bracket == '{' && accept(":")) return node(Syntax::kPair, begin, {value, expression()});
  if (bracket == '(' && accept("as")) return node(Syntax::kAs, begin, {value, operation(kBitOr)});
  return value;
}

const Node* Parser::comprehension(const Node* element, Position begin, std::string_view bracket) {
  const size_t mark = pending_.size();
  pending_.push_back(element);
  while (token_.is("for") || token_.is("if") || accept("async")) {
    const Token keyword = advance();
    if (keyword.is("if")) {
      pending_.push_back(operation(kOr));
      continue;
    }
    const Node* target = targets();
    expect("in");
    pending_.push_back(node(Syntax::kFor, keyword.begin, {target, operation(kOr)}));
  }
  return collect(Syntax::kComprehension, begin, mark, bracket);
}

const Node* Parser::parameters(std::string_view closing) {
  const Position begin = token_.begin;
  const size_t mark = pending_.size();
  while (!token_.is(closing)) {
    const Token start = token_;
    const bool is_starred = accept("*") || accept("**");
    if (!accept("/") && (!is_starred || token_.kind == TokenKind::kName)) {
      const std::string_view name = expect_name();
      const Position end = last_end_;
      const Node* annotation = closing != ":" && accept(":") ? item() : nullptr;
      Node* parameter = node(Syntax::kParameter, start.begin, {annotation, accept("=") ? expression() : nullptr}, name);
      parameter->end = end;
      pending_.push_back(is_starred ? node(Syntax::kStarred, start.begin, {parameter}, start.text) : parameter);
    }
    if (!accept(",")) break;
  }
  if (!accept(closing)) fail(strf("`,` or `{}`", closing));
  return collect(Syntax::kGroup, begin, mark);
}

}  // namespace relaxc::script
