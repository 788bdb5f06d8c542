#include "script/syntax/lexer.h"

#include <algorithm>
#include <utility>

#include "script/syntax/literal.h"
#include "support/cancellation.h"

namespace relaxc::script {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_ascii_word(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || is_digit(c); }
bool is_ascii(char c) { return static_cast<unsigned char>(c) < 0x80; }
bool is_quote(char c) { return c == '"' || c == '\''; }

/// Spaces, quotes, dashes and signs that word processors put in place of ASCII's.
bool is_punctuation(char32_t c) {
  return c < 0xC0 ? c != 0xAA && c != 0xB5 && c != 0xBA
                  : c == 0xD7 || c == 0xF7 || (c >= 0x2000 && c <= 0x206F) || (c >= 0x2190 && c <= 0x2BFF) ||
                        (c >= 0x3000 && c <= 0x3004) || c == 0xFEFF || (c >= 0xFF01 && c <= 0xFF20);
}

}  // namespace

bool is_python_keyword(std::string_view word) {
  static constexpr std::string_view kKeywords[] = {
      "False", "None",     "True",  "and",    "as",   "assert", "async",  "await",    "break",
      "class", "continue", "def",   "del",    "elif", "else",   "except", "finally",  "for",
      "from",  "global",   "if",    "import", "in",   "is",     "lambda", "nonlocal", "not",
      "or",    "pass",     "raise", "return", "try",  "while",  "with",   "yield"};
  if (word.size() < 2 || word.size() > 8) return false;
  return std::ranges::any_of(kKeywords,
                             [&](std::string_view keyword) { return keyword[0] == word[0] && keyword == word; });
}

Lexer::Lexer(std::string_view text) : text_(text) {
  if (text_.starts_with("\xEF\xBB\xBF")) at_ = line_start_ = 3;
}

void Lexer::step() {
  if (at_line_break()) {
    at_ += peek() == '\r' && peek(1) == '\n' ? 2 : 1;
    ++line_;
    line_start_ = at_;
    return;
  }
  if ((static_cast<unsigned char>(peek()) & 0xC0) == 0x80) ++line_start_;
  ++at_;
}

void Lexer::skip_blanks() {
  while (true) {
    const char c = peek();
    if (c == ' ' || c == '\t' || c == '\f') {
      ++at_;
    } else if (c == '#') {
      while (!at_end() && !at_line_break()) step();
    } else if (c == '\\' && (peek(1) == '\n' || peek(1) == '\r')) {
      ++at_;
      step();
    } else if (brackets_ > 0 && at_line_break()) {
      step();
    } else {
      return;
    }
  }
}

void Lexer::start_line() {
  Indent indent;
  for (; !at_end(); step()) {
    indent = {};
    for (; peek() == ' ' || peek() == '\t'; ++at_, ++indent.characters) {
      indent.width = peek() == ' ' ? indent.width + 1 : (indent.width / 8 + 1) * 8;
    }
    skip_blanks();
    if (!at_line_break()) break;
  }
  at_line_start_ = at_end();
  if (indents_.empty()) indents_.push_back(indent);
  if (at_end()) indent = indents_.front();
  if (indent.width > indents_.back().width) {
    is_misaligned_ = indent.characters <= indents_.back().characters;
    indents_.push_back(indent);
    pending_ = 1;
    return;
  }
  // A line between two levels stays in the inner one, so that the lines after it are not blamed too.
  for (; indents_.size() > 1 && indent.width <= indents_[indents_.size() - 2].width; --pending_) indents_.pop_back();
  is_misaligned_ = indent.width != indents_.back().width || indent.characters != indents_.back().characters;
}

Token Lexer::next() {
  stop_if_asked();
  if (at_line_start_ && pending_ == 0) start_line();
  skip_blanks();
  start_ = at_;
  begin_ = position();
  if (pending_ != 0) {
    const bool indents = pending_ > 0;
    pending_ += indents ? -1 : 1;
    return finish(indents ? TokenKind::kIndent : TokenKind::kDedent);
  }
  if (std::exchange(is_misaligned_, false)) return fail("this line's indentation matches no enclosing level");
  if (at_end() && at_line_start_) return finish(TokenKind::kEnd);
  if (at_end() || at_line_break()) {
    const Token token = finish(TokenKind::kNewline);
    if (!at_end()) step();
    at_line_start_ = true;
    brackets_ = 0;
    return token;
  }
  const char c = peek();
  if (is_digit(c) || (c == '.' && is_digit(peek(1)))) return number();
  if (is_ascii_word(c) || !is_ascii(c)) return word();
  return is_quote(c) ? string(false) : symbol();
}

Token Lexer::word() {
  while (true) {
    while (is_ascii_word(peek())) ++at_;
    if (is_ascii(peek())) break;
    const auto [character, length] = decode_utf8(text_.substr(at_));
    const bool is_letter = length != 0 && !is_punctuation(character);
    if (!is_letter && at_ > start_) break;
    for (size_t i = 0; i < std::max<size_t>(length, 1); ++i) step();
    if (length == 0) return fail("this is not UTF-8 text");
    if (!is_letter) return fail("this character is not ASCII, and cannot be part of a name");
  }
  const std::string_view text = text_.substr(start_, at_ - start_);
  if (is_quote(peek()) && text.size() <= 2 && text.find_first_not_of("rRbBuUfFtT") == std::string_view::npos) {
    return string(text.find_first_of("fFtT") != std::string_view::npos);
  }
  return finish(is_python_keyword(text) ? TokenKind::kKeyword : TokenKind::kName);
}

Token Lexer::number() {
  const bool is_hexadecimal = peek() == '0' && (peek(1) == 'x' || peek(1) == 'X');
  bool has_point = false;
  while (is_ascii_word(peek()) || (peek() == '.' && !std::exchange(has_point, true))) {
    const bool is_exponent = !is_hexadecimal && (peek() == 'e' || peek() == 'E');
    at_ += is_exponent && (peek(1) == '+' || peek(1) == '-') ? 2 : 1;
  }
  return finish(TokenKind::kNumber);
}

Token Lexer::string(bool is_formatted) {
  const char quote = peek();
  const size_t quotes = peek(1) == quote && peek(2) == quote ? 3 : 1;
  at_ += quotes;
  // Inside the braces of a formatted string, quotes open strings of their own.
  int braces = 0;
  char inner_quote = 0;
  while (!at_end() && (quotes == 3 || !at_line_break())) {
    const char c = peek();
    if (braces == 0 && c == quote && (quotes == 1 || (peek(1) == quote && peek(2) == quote))) {
      at_ += quotes;
      return finish(TokenKind::kString);
    }
    step();
    if (c == '\\' && !at_end() && peek() != '{') {
      step();
    } else if (braces > 0 && (inner_quote != 0 || is_quote(c))) {
      inner_quote = inner_quote == 0 ? c : (c == inner_quote ? '\0' : inner_quote);
    } else if (is_formatted && c == '{') {
      braces == 0 && peek() == '{' ? ++at_ : ++braces;
    } else if (braces > 0 && c == '}') {
      --braces;
    }
  }
  brackets_ = 0;
  return fail("this string is never closed");
}

Token Lexer::symbol() {
  const char c = text_[at_++];
  switch (c) {
    case '(':
    case '[':
    case '{': ++brackets_; break;
    case ')':
    case ']':
    case '}': brackets_ = std::max(brackets_ - 1, 0); break;
    case ',':
    case ';':
    case '~': break;
    case '.': at_ += peek() == '.' && peek(1) == '.' ? 2 : 0; break;
    case '-': at_ += peek() == '>' || peek() == '=' ? 1 : 0; break;
    case '*':
    case '/':
    case '<':
    case '>': at_ += peek() == c ? 1 : 0; [[fallthrough]];
    case '+':
    case '%':
    case '&':
    case '|':
    case '^':
    case '@':
    case '=':
    case '!':
    case ':': at_ += peek() == '=' ? 1 : 0; break;
    default: return fail(c == '\0' ? "this is not UTF-8 text" : "this character has no meaning in Python");
  }
  return finish(TokenKind::kSymbol);
}

}  // namespace relaxc::script
