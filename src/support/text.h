#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>
#include <unordered_map>
#include <variant>
#include <vector>

namespace relaxc {

/// One argument of `strf`: a number, a string, or anything with a `to_string` beside it.
struct FormatArg {
  template <class T>
  FormatArg(const T& arg) {
    if constexpr (std::is_convertible_v<const T&, std::string_view>) {
      value = std::string(std::string_view(arg));
    } else if constexpr (std::same_as<T, char>) {
      value = std::string(1, arg);
    } else if constexpr (std::unsigned_integral<T>) {
      value = static_cast<uint64_t>(arg);
    } else if constexpr (std::integral<T>) {
      value = static_cast<int64_t>(arg);
    } else if constexpr (std::floating_point<T>) {
      value = static_cast<double>(arg);
    } else {
      value = to_string(arg);
    }
  }

  std::variant<int64_t, uint64_t, double, std::string> value;
};

/// A {fmt} pattern whose number of fields is checked at compile time.
template <size_t Fields>
struct Pattern {
  consteval Pattern(const char* pattern) : text(pattern) {
    size_t fields = 0;
    for (size_t i = 0; i < text.size(); ++i) {
      if (text[i] != '{') continue;
      if (text[i + 1] == '{') {
        ++i;
      } else {
        ++fields;
      }
    }
    if (fields != Fields) fields_and_arguments_differ_in_number();
  }
  static void fields_and_arguments_differ_in_number();

  std::string_view text;
};

std::string vstrf(std::string_view pattern, std::initializer_list<FormatArg> args);

/// Formats as {fmt} does, without making every file compile {fmt}.
template <class... Args>
std::string strf(Pattern<sizeof...(Args)> pattern, const Args&... args) {
  return vstrf(pattern.text, {FormatArg(args)...});
}

template <class Range>
std::string join(const Range& items, std::string_view separator = ", ") {
  std::string result;
  bool first = true;
  for (const auto& item : items) {
    if (!first) result += separator;
    first = false;
    result += strf("{}", item);
  }
  return result;
}

/// The pieces between the separators, of which there is at least one.
std::vector<std::string> split(std::string_view text, char separator);

/// The items as Python writes a tuple: `()`, `(4,)`, `(n, 4)`.
template <class Range>
std::string tuple_text(const Range& items) {
  return "(" + join(items) + (items.size() == 1 ? ",)" : ")");
}

/// "1 argument", "2 arguments". Give `plural` where adding an s does not make it.
std::string counted(size_t count, std::string_view noun, std::string_view plural = {});

/// Replaces each `{}` in `pattern` with the next value, and leaves any other text alone. For users' own patterns.
std::string fill_placeholders(std::string_view pattern, const std::vector<std::string>& values);

/// The candidate that `name` is most likely a misspelling of, or an empty string.
std::string nearest_name(std::string_view name, const std::vector<std::string>& candidates);

/// Hands out names that differ from each other: `x`, `x1`, `x2`.
class NameSupply {
 public:
  void reserve(const std::string& name) { next_suffix_.try_emplace(name, 1); }
  std::string fresh(const std::string& hint);

 private:
  std::unordered_map<std::string, int64_t> next_suffix_;
};

/// Whether `name` is `pattern`, or fits it as a shell would have it.
bool matches(const std::string& name, const std::string& pattern);

}  // namespace relaxc
