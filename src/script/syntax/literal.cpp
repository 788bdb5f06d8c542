#include "script/syntax/literal.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "script/codes.h"
#include "script/syntax/lexer.h"

namespace relaxc::script {
namespace {

/// As in Python, the code points from here on stand for bytes that are not UTF-8.
constexpr char32_t kEscapedBytes = 0xDC00;

void append_utf8(std::string& out, char32_t c) {
  if (c < 0x80 || (c >= kEscapedBytes + 0x80 && c <= kEscapedBytes + 0xFF)) {
    out += static_cast<char>(c & 0xFF);
    return;
  }
  const int extra = c < 0x800 ? 1 : (c < 0x10000 ? 2 : 3);
  out += static_cast<char>((0xFF80 >> extra) | (c >> (6 * extra)));
  for (int i = extra; i-- > 0;) out += static_cast<char>(0x80 | ((c >> (6 * i)) & 0x3F));
}

/// Consumes what follows a backslash.
void read_escape(std::string_view& rest, std::string& out) {
  constexpr std::string_view kLetters = "\\'\"abfnrtv";
  constexpr std::string_view kMeanings = "\\'\"\a\b\f\n\r\t\v";
  const char c = rest.front();
  const bool is_octal = c >= '0' && c <= '7';
  if (is_octal || c == 'x' || c == 'u' || c == 'U') {
    const size_t length = is_octal ? 3 : (c == 'x' ? 2 : (c == 'u' ? 4 : 8));
    const std::string_view digits = rest.substr(is_octal ? 0 : 1, length);
    uint32_t value = 0;
    const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), value, is_octal ? 8 : 16).ptr;
    if ((!is_octal && static_cast<size_t>(end - digits.data()) != length) || value > 0x10FFFF) {
      throw Error(codes::kSyntax, {}, "`\\{}{}` is not a valid escape", c, digits);
    }
    append_utf8(out, value);
    rest.remove_prefix(end - rest.data());
  } else if (c == '\n' || c == '\r') {
    rest.remove_prefix(rest.starts_with("\r\n") ? 2 : 1);
  } else if (const size_t known = kLetters.find(c); known != std::string_view::npos) {
    out += kMeanings[known];
    rest.remove_prefix(1);
  } else {
    out += '\\';
  }
}

std::string_view prefix_of(std::string_view token) { return token.substr(0, token.find_first_of("\"'")); }

/// The letters that are safe in a name: not all of Unicode's, but the common alphabets.
bool is_letter(char32_t c) {
  constexpr std::pair<char32_t, char32_t> kRanges[] = {
      {'A', 'Z'},       {'_', '_'},       {'a', 'z'},      {0xC0, 0xD6},   {0xD8, 0xF6},
      {0xF8, 0x24F},    {0x391, 0x3A1},   {0x3A3, 0x3CE},  {0x400, 0x481}, {0x3041, 0x3096},
      {0x30A1, 0x30FA}, {0x4E00, 0x9FFF}, {0xAC00, 0xD7A3}};
  return std::ranges::any_of(kRanges, [&](const auto& range) { return c >= range.first && c <= range.second; });
}

}  // namespace

CodePoint decode_utf8(std::string_view text) {
  const auto first = static_cast<unsigned char>(text[0]);
  if (first < 0x80) return {first, 1};
  const size_t length = first >= 0xF0 ? 4 : (first >= 0xE0 ? 3 : 2);
  if (first < 0xC2 || first > 0xF4 || text.size() < length) return {};
  char32_t value = first & (0x7F >> length);
  for (size_t i = 1; i < length; ++i) {
    if ((text[i] & 0xC0) != 0x80) return {};
    value = value << 6 | (text[i] & 0x3F);
  }
  constexpr char32_t kLeast[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool is_valid = value >= kLeast[length] && value <= 0x10FFFF && (value < 0xD800 || value > 0xDFFF);
  return is_valid ? CodePoint{value, length} : CodePoint{};
}

std::variant<int64_t, uint64_t, double> read_number(std::string_view token) {
  std::string digits(token);
  std::erase(digits, '_');
  const char* const end = digits.data() + digits.size();
  const int marker = digits.size() > 2 && digits[0] == '0' ? digits[1] | 0x20 : 0;
  const int base = marker == 'x' ? 16 : (marker == 'o' ? 8 : (marker == 'b' ? 2 : 10));
  uint64_t integer = 0;
  const auto whole = std::from_chars(digits.data() + (base == 10 ? 0 : 2), end, integer, base);
  if (whole.ptr == end) {
    if (whole.ec != std::errc()) throw Error(codes::kLimit, {}, "{} does not fit in 64 bits", token);
    if (integer > INT64_MAX) return integer;
    return static_cast<int64_t>(integer);
  }
  double real = 0;
  const auto fraction = std::from_chars(digits.data(), end, real);
  if (fraction.ptr != end) throw Error(codes::kSyntax, {}, "`{}` is not an integer or a real number", token);
  if (fraction.ec == std::errc()) return real;
  return digits.find('-') == std::string::npos ? HUGE_VAL : 0.0;
}

bool is_formatted_string(std::string_view token) { return prefix_of(token).find_first_of("fF") != std::string::npos; }

std::string read_string(std::string_view token) {
  const std::string_view prefix = prefix_of(token);
  const bool is_raw = prefix.find_first_of("rR") != std::string_view::npos;
  token.remove_prefix(prefix.size());
  const size_t quotes = token.size() >= 6 && token[1] == token[0] && token[2] == token[0] ? 3 : 1;
  std::string_view rest = token.substr(quotes, token.size() - 2 * quotes);
  std::string out;
  while (!rest.empty()) {
    const auto plain = std::ranges::find_if(rest, [&](char c) { return c == '\r' || (c == '\\' && !is_raw); });
    out.append(rest.begin(), plain);
    if (plain == rest.end()) break;
    const char special = *plain;
    rest.remove_prefix(plain - rest.begin() + 1);
    if (special == '\r') {
      if (!rest.starts_with('\n')) out += '\n';
    } else if (!rest.empty()) {
      read_escape(rest, out);
    }
  }
  return out;
}

std::string string_literal(std::string_view text) {
  std::string out = "\"";
  while (!text.empty()) {
    const auto [c, length] = decode_utf8(text);
    if (length == 0) {
      out += strf("\\u{:04x}", static_cast<uint32_t>(kEscapedBytes) + static_cast<unsigned char>(text[0]));
    } else if (c == '"' || c == '\\' || c == '\n') {
      out += {'\\', c == '\n' ? 'n' : text[0]};
    } else if (c < ' ' || c == 0x7F) {
      out += strf("\\x{:02x}", static_cast<uint32_t>(c));
    } else {
      out += text.substr(0, length);
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return out + '"';
}

std::string as_identifier(std::string_view name) {
  std::string out;
  while (!name.empty()) {
    const auto [c, length] = decode_utf8(name);
    const bool is_digit = c >= '0' && c <= '9';
    if (is_digit && out.empty()) out += '_';
    out += is_digit || is_letter(c) ? name.substr(0, length) : "_";
    name.remove_prefix(std::max<size_t>(length, 1));
  }
  return out.empty() || is_python_keyword(out) ? out + "_" : out;
}

}  // namespace relaxc::script
