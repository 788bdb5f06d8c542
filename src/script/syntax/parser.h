#pragma once

#include <initializer_list>
#include <vector>

#include "script/syntax/tree.h"
#include "support/error.h"

namespace relaxc::script {

/// Python's grammar, by recursive descent. Use it through `SyntaxTree`.
class Parser {
 public:
  Parser(const Ref<Source>& source, std::pmr::memory_resource& arena);

  const Node* file();
  const Node* lone_expression();

 private:
  /// Counts one level of nesting for as long as it lives.
  class Nested {
   public:
    Nested(Parser& parser, int& depth, int limit);
    Nested(const Nested&) = delete;
    Nested& operator=(const Nested&) = delete;
    ~Nested() { --depth_; }

   private:
    int& depth_;
  };

  // parse_expression.cpp
  Token advance();
  bool accept(std::string_view spelling);
  void expect(std::string_view spelling);
  std::string_view expect_name();
  Span span_of(const Token& token) const;
  [[noreturn]] void fail(std::string_view expected) const;
  /// A node from `begin` to the last token consumed, whose children are those on `pending_` from `mark` on.
  Node* collect(Syntax kind, Position begin, size_t mark, std::string_view text = {});
  Node* node(Syntax kind, Position begin, std::initializer_list<const Node*> children, std::string_view text = {});

  bool starts_expression() const;
  /// One expression, or a tuple without brackets. No operator looser than `least` is consumed.
  const Node* expressions(int least = 0);
  const Node* targets();
  /// An expression that may be starred.
  const Node* item(int least = 0);
  const Node* expression();
  const Node* operation(int least);
  const Node* comparison(const Node* first, Position begin);
  const Node* primary();
  const Node* atom();
  const Node* bracketed();
  /// One item between brackets, of any of the forms that calls, subscripts and displays take.
  const Node* element(char bracket);
  const Node* comprehension(const Node* element, Position begin, std::string_view bracket);
  /// Pushes the elements up to the closing bracket. Returns whether there was a comma.
  bool elements(const Token& opening, char form);
  const Node* parameters(std::string_view closing);

  // parse_statement.cpp
  void statements();
  void statement();
  void recover();
  const Node* suite();
  const Node* else_suite();
  const Node* compound();
  const Node* conditional();
  const Node* definition();
  const Node* other_compound();
  bool at_match_statement() const;
  void simple_statements();
  const Node* simple();
  const Node* assignment();
  const Node* import();
  const Node* dotted_name();

  Ref<Source> source_;
  std::pmr::memory_resource& arena_;
  Lexer lexer_;
  Token token_;
  Position last_end_;
  std::vector<const Node*> pending_;
  std::vector<Diagnostic> errors_;
  int expression_depth_ = 0;
  int bracket_depth_ = 0;
  int statement_depth_ = 0;
};

}  // namespace relaxc::script
