#include "script/codes.h"
#include "script/syntax/parser.h"
#include "support/containers.h"

namespace relaxc::script {
namespace {

/// A file with more is hardly Python.
constexpr size_t kMaxErrors = 20;

Node* placed_at(const Token& token, Node* node) {
  node->begin = token.begin;
  node->end = token.end;
  return node;
}

}  // namespace

const Node* Parser::file() {
  if (source_->text().find('\0') != std::string::npos) {
    throw Error(codes::kSyntax, Span{source_}, "this file is not UTF-8 text").help("save it as UTF-8");
  }
  statements();
  if (!errors_.empty()) throw Error(std::move(errors_));
  return collect(Syntax::kGroup, {}, 0);
}

void Parser::statements() {
  while (token_.kind != TokenKind::kDedent && token_.kind != TokenKind::kEnd && errors_.size() < kMaxErrors) {
    const size_t mark = pending_.size();
    try {
      statement();
    } catch (const Error& error) {
      append(errors_, error.diagnostics());
      pending_.resize(mark);
      recover();
    }
  }
}

/// Skips the rest of the line, the block under it, and the clauses that go on with it.
void Parser::recover() {
  int depth = 0;
  while (token_.kind != TokenKind::kEnd && (depth > 0 || token_.kind != TokenKind::kDedent)) {
    const TokenKind skipped = advance().kind;
    depth += skipped == TokenKind::kIndent ? 1 : (skipped == TokenKind::kDedent ? -1 : 0);
    if (depth > 0 || (skipped != TokenKind::kNewline && skipped != TokenKind::kDedent)) continue;
    const bool goes_on = token_.is("else") || token_.is("elif") || token_.is("except") || token_.is("finally");
    if (token_.kind != TokenKind::kIndent && !goes_on) return;
  }
}

void Parser::statement() {
  if (token_.kind == TokenKind::kIndent) fail("a statement");
  const Nested nested(*this, statement_depth_, kMaxStatementDepth);
  const Node* result = compound();
  result ? pending_.push_back(result) : simple_statements();
}

const Node* Parser::suite() {
  expect(":");
  const Position begin = token_.begin;
  const size_t mark = pending_.size();
  if (token_.kind != TokenKind::kNewline) {
    simple_statements();
    return collect(Syntax::kGroup, begin, mark);
  }
  const Token line_end = advance();
  if (token_.kind == TokenKind::kIndent) {
    advance();
    statements();
    advance();
  } else {
    errors_.push_back({codes::kSyntax, span_of(line_end), "expected an indented block after this line"});
  }
  return collect(Syntax::kGroup, begin, mark);
}

const Node* Parser::else_suite() { return accept("else") ? suite() : nullptr; }

/// Null if the statement is a simple one.
const Node* Parser::compound() {
  if (token_.kind == TokenKind::kName) return token_.is("match") && at_match_statement() ? other_compound() : nullptr;
  if (token_.is("@") || token_.is("def") || token_.is("class")) return definition();
  if (token_.is("if")) return conditional();
  if (token_.is("try") || token_.is("async")) return other_compound();
  const Token keyword = token_;
  if (accept("while")) return placed_at(keyword, node(Syntax::kWhile, {}, {expression(), suite(), else_suite()}));
  if (accept("for")) {
    const Node* target = targets();
    expect("in");
    return placed_at(keyword, node(Syntax::kFor, {}, {target, expressions(), suite(), else_suite()}));
  }
  if (!accept("with")) return nullptr;
  const size_t mark = pending_.size();
  do {
    const Node* value = expression();
    if (value->kind == Syntax::kTuple) {
      append(pending_, value->children);
    } else {
      pending_.push_back(accept("as") ? node(Syntax::kAs, value->begin, {value, primary()}) : value);
    }
  } while (accept(","));
  return placed_at(keyword, node(Syntax::kWith, {}, {collect(Syntax::kGroup, keyword.begin, mark), suite()}));
}

const Node* Parser::conditional() {
  const Token keyword = advance();
  const Node* condition = expression();
  const Node* body = suite();
  if (!token_.is("elif")) return placed_at(keyword, node(Syntax::kIf, {}, {condition, body, else_suite()}));
  const Nested nested(*this, statement_depth_, kMaxStatementDepth);
  const Node* rest = node(Syntax::kGroup, keyword.begin, {conditional()});
  return placed_at(keyword, node(Syntax::kIf, {}, {condition, body, rest}));
}

const Node* Parser::definition() {
  const Position begin = token_.begin;
  const size_t mark = pending_.size();
  while (accept("@")) {
    pending_.push_back(expression());
    if (token_.kind != TokenKind::kNewline) fail("the end of the line");
    advance();
  }
  const Node* decorators = collect(Syntax::kGroup, begin, mark);
  accept("async");
  if (!token_.is("def") && !token_.is("class")) fail("`def` or `class`");
  const bool is_class = advance().is("class");
  const Token name = token_;
  expect_name();
  const Node* type_parameters = accept("[") ? parameters("]") : node(Syntax::kGroup, begin, {});
  if (is_class) {
    if (token_.is("(")) elements(advance(), 'a');
    const Node* bases = collect(Syntax::kGroup, begin, mark);
    return placed_at(name, node(Syntax::kClass, {}, {decorators, bases, suite()}, name.text));
  }
  expect("(");
  const Node* params = parameters(")");
  const Node* result = accept("->") ? expression() : nullptr;
  return placed_at(name, node(Syntax::kDef, {}, {decorators, type_parameters, params, result, suite()}, name.text));
}

/// `match` is a keyword only at the start of a line that ends in a colon.
bool Parser::at_match_statement() const {
  Lexer ahead = lexer_;
  Token last;
  for (Token token; (token = ahead.next()).kind != TokenKind::kNewline && token.kind != TokenKind::kEnd;) last = token;
  return last.is(":");
}

/// `try`, `match` or `async`. Of their headers, only the end is found.
const Node* Parser::other_compound() {
  const Token keyword = token_;
  const auto clause = [&] {
    for (int brackets = 0; brackets > 0 || !token_.is(":"); advance()) {
      if (token_.text.empty() || token_.kind == TokenKind::kError) fail("`:`");
      if (token_.is("(") || token_.is("[") || token_.is("{")) ++brackets;
      if (token_.is(")") || token_.is("]") || token_.is("}")) --brackets;
    }
  };
  const size_t mark = pending_.size();
  clause();
  if (keyword.is("match")) {
    advance();
    advance();
    if (token_.kind != TokenKind::kIndent) fail("an indented block");
    for (advance(); token_.is("case"); pending_.push_back(suite())) clause();
    if (token_.kind != TokenKind::kDedent) fail("`case`");
    advance();
  } else {
    pending_.push_back(suite());
    for (; token_.is("except") || token_.is("else") || token_.is("finally"); pending_.push_back(suite())) clause();
  }
  return placed_at(keyword, collect(Syntax::kOther, {}, mark, keyword.text));
}

void Parser::simple_statements() {
  do {
    pending_.push_back(simple());
  } while (accept(";") && token_.kind != TokenKind::kNewline);
  if (token_.kind != TokenKind::kNewline) fail("the end of the line");
  advance();
}

const Node* Parser::simple() {
  const Position begin = token_.begin;
  if (token_.kind != TokenKind::kKeyword) return assignment();
  if (token_.is("import") || token_.is("from")) return import();
  if (token_.is("pass") || token_.is("break") || token_.is("continue")) {
    return node(Syntax::kJump, begin, {}, advance().text);
  }
  if (accept("return")) return node(Syntax::kReturn, begin, {starts_expression() ? expressions() : nullptr});
  if (accept("assert")) return node(Syntax::kAssert, begin, {expression(), accept(",") ? expression() : nullptr});
  if (!token_.is("raise") && !token_.is("del") && !token_.is("global") && !token_.is("nonlocal")) return assignment();
  const std::string_view keyword = advance().text;
  const Node* operand = starts_expression() ? expressions() : nullptr;
  return node(Syntax::kOther, begin, {operand, accept("from") ? expression() : nullptr}, keyword);
}

const Node* Parser::assignment() {
  const Position begin = token_.begin;
  const Node* first = expressions();
  if (first->kind == Syntax::kName && first->text == "type" && token_.kind == TokenKind::kName) {
    const Node* alias = primary();
    expect("=");
    return node(Syntax::kOther, begin, {alias, expression()}, "type");
  }
  if (accept(":")) return node(Syntax::kAnnotated, begin, {first, expression(), accept("=") ? expressions() : nullptr});
  if (token_.kind == TokenKind::kSymbol && token_.text.size() > 1 && token_.text.back() == '=') {
    const std::string_view spelling = advance().text;
    return node(Syntax::kAugmented, begin, {first, expressions()}, spelling.substr(0, spelling.size() - 1));
  }
  if (!token_.is("=")) return node(Syntax::kExpression, begin, {first});
  const size_t mark = pending_.size();
  pending_.push_back(first);
  while (accept("=")) pending_.push_back(expressions());
  return collect(Syntax::kAssign, begin, mark);
}

const Node* Parser::dotted_name() {
  const Token first = token_;
  std::string_view last = expect_name();
  while (accept(".")) last = expect_name();
  return node(Syntax::kName, first.begin, {}, {first.text.data(), last.data() + last.size()});
}

const Node* Parser::import() {
  const Position begin = token_.begin;
  std::string_view module;
  if (accept("from")) {
    while (accept(".") || accept("...")) module = ".";
    if (token_.kind == TokenKind::kName) {
      const std::string_view path = dotted_name()->text;
      if (module.empty()) module = path;
    }
  }
  expect("import");
  const size_t mark = pending_.size();
  if (accept("*")) return collect(Syntax::kImport, begin, mark, module);
  const bool has_brackets = accept("(");
  do {
    const Node* name = dotted_name();
    pending_.push_back(accept("as") ? node(Syntax::kAs, name->begin, {name, dotted_name()}) : name);
  } while (accept(",") && !token_.is(")"));
  if (has_brackets) expect(")");
  return collect(Syntax::kImport, begin, mark, module);
}

}  // namespace relaxc::script
