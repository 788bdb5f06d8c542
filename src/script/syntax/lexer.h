#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace relaxc::script {

/// Lines and columns count from 1, columns in code points.
struct Position {
  uint32_t line = 1;
  uint32_t column = 1;
};

enum class TokenKind : uint8_t { kName, kKeyword, kNumber, kString, kSymbol, kNewline, kIndent, kDedent, kEnd, kError };

struct Token {
  TokenKind kind = TokenKind::kEnd;
  /// As written. For an error, the message.
  std::string_view text;
  Position begin;
  Position end;

  /// Whether this is the keyword or symbol `spelling`.
  bool is(std::string_view spelling) const { return text == spelling; }
};

/// Cuts Python into tokens, one at a time. A copy goes on from the same place.
/// The first statement sets the margin, so text that is indented as a whole is read as if it were not.
class Lexer {
 public:
  explicit Lexer(std::string_view text);

  Token next();

 private:
  char peek(size_t ahead = 0) const { return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0'; }
  bool at_end() const { return at_ >= text_.size(); }
  bool at_line_break() const { return peek() == '\n' || peek() == '\r'; }
  Position position() const { return {line_, static_cast<uint32_t>(at_ - line_start_ + 1)}; }
  /// Steps over one byte, or one line break.
  void step();
  void skip_blanks();
  /// Measures the next line that has a token, and queues the indents or dedents that it causes.
  void start_line();

  Token finish(TokenKind kind) const { return {kind, text_.substr(start_, at_ - start_), begin_, position()}; }
  Token fail(std::string_view message) const { return {TokenKind::kError, message, begin_, position()}; }
  Token word();
  Token number();
  Token string(bool is_formatted);
  Token symbol();

  struct Indent {
    /// With tabs as wide as 8 columns and as 1. Both must give the same nesting.
    size_t width = 0;
    size_t characters = 0;
  };

  std::string_view text_;
  size_t at_ = 0;
  size_t start_ = 0;
  Position begin_;
  uint32_t line_ = 1;
  /// Moves on with each UTF-8 continuation byte, so that columns count code points.
  size_t line_start_ = 0;
  std::vector<Indent> indents_;
  /// Indents if positive, dedents if negative.
  int pending_ = 0;
  bool is_misaligned_ = false;
  bool at_line_start_ = true;
  int brackets_ = 0;
};

bool is_python_keyword(std::string_view word);

}  // namespace relaxc::script
