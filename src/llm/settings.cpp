#include "llm/settings.h"

#include <cmath>

#include "support/containers.h"
#include "support/file.h"

namespace relaxc::llm {
namespace {

std::string shown(const Json& value) {
  constexpr size_t kLongest = 60;
  const std::string text = value.dump(-1, ' ', true, Json::error_handler_t::replace);
  return text.size() > kLongest ? text.substr(0, kLongest) + "..." : text;
}

template <class T>
bool holds(const Json& value) {
  if constexpr (std::is_same_v<T, bool>) {
    return value.is_boolean();
  } else if constexpr (std::is_same_v<T, int64_t>) {
    return value.is_number_integer() && (!value.is_number_unsigned() || value.get<uint64_t>() <= INT64_MAX);
  } else if constexpr (std::is_same_v<T, double>) {
    return value.is_number();
  } else if constexpr (std::is_same_v<T, std::string>) {
    return value.is_string();
  } else {
    return value.is_array() && std::ranges::all_of(value, holds<typename T::value_type>);
  }
}

template <class T>
std::string kind_name() {
  if constexpr (std::is_same_v<T, std::string>) {
    return "a string";
  } else if constexpr (std::is_arithmetic_v<T>) {
    return std::is_same_v<T, bool> ? "true or false" : (std::is_integral_v<T> ? "an integer" : "a number");
  } else {
    return "a list in which each item is " + kind_name<typename T::value_type>();
  }
}

bool is_deeper_than(const Json& value, int depth) {
  if (!value.is_structured()) return false;
  return depth == 0 || std::ranges::any_of(value, [&](const Json& item) { return is_deeper_than(item, depth - 1); });
}

}  // namespace

Json parse_object(std::string_view text, const Span& place) {
  constexpr size_t kLongest = 32 << 20;
  if (text.size() > kLongest)
    throw Error(codes::kLimit, place, "the JSON has {} bytes, but the most is {}", text.size(), kLongest);
  Json value;
  try {
    value = Json::parse(text);
  } catch (const Json::exception& problem) {
    const std::string_view reason = problem.what();
    throw Error(codes::kInvalidModel, place, "the JSON is malformed: {}", reason.substr(reason.find("] ") + 2));
  }
  if (!value.is_object()) throw Error(codes::kInvalidModel, place, "the JSON must be an object");
  // Parsing does not recurse, but copying and printing do.
  constexpr int kDeepest = 64;
  if (is_deeper_than(value, kDeepest))
    throw Error(codes::kInvalidModel, place, "the JSON is nested more than {} deep", kDeepest);
  return value;
}

Settings::Settings(Json values, Span place, std::string prefix)
    : values_(std::move(values)), place_(std::move(place)), prefix_(std::move(prefix)) {}

Settings Settings::of_file(const std::string& path) {
  return {parse_object(copy_file(path).view(), Span::named(path)), Span::named(path)};
}

std::vector<std::string> Settings::names() const {
  std::vector<std::string> names;
  for (const auto& entry : values_.items()) names.push_back(entry.key());
  return names;
}

const Json* Settings::take(const std::string& name) {
  read_.insert(name);
  const auto found = values_.find(name);
  return found == values_.end() || found->is_null() ? nullptr : &*found;
}

template <class T>
std::optional<T> Settings::find(const std::string& name) {
  const Json* value = take(name);
  if (!value) return std::nullopt;
  if (!holds<T>(*value)) throw error(name, strf("must be {}, but is {}", kind_name<T>(), shown(*value)));
  return value->get<T>();
}

template std::optional<bool> Settings::find(const std::string&);
template std::optional<int64_t> Settings::find(const std::string&);
template std::optional<double> Settings::find(const std::string&);
template std::optional<std::string> Settings::find(const std::string&);
template std::optional<std::vector<int64_t>> Settings::find(const std::string&);
template std::optional<std::vector<double>> Settings::find(const std::string&);
template std::optional<std::vector<std::string>> Settings::find(const std::string&);

int64_t Settings::count(const std::string& name, std::optional<int64_t> fallback, int64_t most) {
  const int64_t value = fallback ? get(name, *fallback) : get<int64_t>(name);
  if (value < 1 || value > most) throw error(name, strf("must be from 1 to {}, but is {}", most, value));
  return value;
}

double Settings::positive(const std::string& name, std::optional<double> fallback) {
  const double value = fallback ? get(name, *fallback) : get<double>(name);
  if (!(value > 0) || !std::isfinite(value)) throw error(name, strf("must be finite and above 0, but is {}", value));
  return value;
}

std::optional<double> Settings::find_positive(const std::string& name) {
  return take(name) ? std::optional(positive(name)) : std::nullopt;
}

std::optional<double> Settings::positive_or_off(const std::string& name, double fallback) {
  return get(name, fallback) == 0 ? std::nullopt : std::optional(positive(name, fallback));
}

std::string Settings::file_name(const std::string& name) {
  auto value = get<std::string>(name);
  if (value.find_first_of(std::string("/\0", 2)) != std::string::npos)
    throw error(name, "must name a file in this folder");
  return value;
}

std::vector<int64_t> Settings::integers(const std::string& name) {
  const Json* value = take(name);
  return value && !value->is_array() ? std::vector{get<int64_t>(name)} : get<std::vector<int64_t>>(name, {});
}

std::string Settings::choice(const std::string& name, const std::vector<std::string>& choices) {
  std::string value = get(name, choices.front());
  if (contains(choices, value)) return value;
  throw error(name, strf("is {}, which is not supported", shown(value)), codes::kUnsupported)
      .help("the choices are: {}", join(choices));
}

void Settings::require(const std::string& name, const Json& supported) {
  const Json* value = take(name);
  if (value && *value != supported)
    throw error(name, strf("is {}, but only {} is supported", shown(*value), shown(supported)), codes::kUnsupported);
}

Settings Settings::part(const std::string& name) {
  const Json* value = take(name);
  if (value && !value->is_object()) throw error(name, strf("must be an object, but is {}", shown(*value)));
  return {value ? *value : Json::object(), place_, prefix_ + name + "."};
}

void Settings::ignore(std::initializer_list<const char*> patterns) {
  for (const auto& entry : values_.items()) {
    if (std::ranges::any_of(patterns, [&](const char* pattern) { return matches(entry.key(), pattern); }))
      read_.insert(entry.key());
  }
}

void Settings::require_all_read() const {
  for (const auto& entry : values_.items()) {
    if (read_.contains(entry.key()) || entry.value().is_null()) continue;
    throw error(entry.key(), strf("is not understood; its value is {}", shown(entry.value())), codes::kUnsupported)
        .help("if it makes no difference to what the model computes, remove it");
  }
}

Error Settings::error(const std::string& name, const std::string& complaint, Code code) const {
  return {code, place_, "the setting `{}{}` {}", prefix_, name, complaint};
}

}  // namespace relaxc::llm
