#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>

// Python's literals and names, in both directions. A malformed literal raises an `Error` with no place.

namespace relaxc::script {

struct CodePoint {
  char32_t value = 0;
  /// In bytes; 0 if they are not UTF-8.
  size_t length = 0;
};

/// The first character of `text`, which is not empty.
CodePoint decode_utf8(std::string_view text);

/// An integer is unsigned only if it is too large to be signed.
std::variant<int64_t, uint64_t, double> read_number(std::string_view token);

/// What a string token stands for. The fields of a formatted string are left as they are.
std::string read_string(std::string_view token);
bool is_formatted_string(std::string_view token);

/// A literal that `read_string` turns back into exactly `text`, whatever its bytes.
std::string string_literal(std::string_view text);

/// `name` if Python takes it as a name, else something like it that Python does.
std::string as_identifier(std::string_view name);
inline bool is_identifier(std::string_view name) { return as_identifier(name) == name; }

}  // namespace relaxc::script
