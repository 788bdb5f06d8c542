#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "frontend/codes.h"

namespace relaxc::llm {

using Json = nlohmann::json;

/// Raises an `Error` at `place` unless `text` is a JSON object.
Json parse_object(std::string_view text, const Span& place);

/// Named values from a model's configuration. It knows which have been read, so that none is passed over. Null counts
/// as missing. `T` is bool, int64_t, double, std::string, or a vector of one of those.
class Settings {
 public:
  /// Messages put `prefix` before a name.
  Settings(Json values, Span place, std::string prefix = {});
  static Settings of_file(const std::string& path);

  std::vector<std::string> names() const;
  /// Adds those of `defaults` that are not there, even as null.
  void fall_back_on(const Json& defaults) { values_.insert(defaults.begin(), defaults.end()); }
  template <class T>
  std::optional<T> find(const std::string& name);
  template <class T>
  T get(const std::string& name, const T& fallback) {
    return find<T>(name).value_or(fallback);
  }
  template <class T>
  T get(const std::string& name) {
    if (std::optional<T> value = find<T>(name)) return std::move(*value);
    throw error(name, "is missing");
  }
  /// An extent, from 1 to `most`.
  int64_t count(const std::string& name, std::optional<int64_t> fallback = {}, int64_t most = 1 << 24);
  /// A finite number above 0.
  double positive(const std::string& name, std::optional<double> fallback = {});
  /// Missing if the setting is.
  std::optional<double> find_positive(const std::string& name);
  /// Missing if it is 0, by which GGUF turns a setting off.
  std::optional<double> positive_or_off(const std::string& name, double fallback = 0);
  /// The name of a file beside the one that has the settings.
  std::string file_name(const std::string& name);
  /// One integer or a list of them, or none.
  std::vector<int64_t> integers(const std::string& name);
  /// The first of `choices` is the default.
  std::string choice(const std::string& name, const std::vector<std::string>& choices);
  /// Raises an `Error` if it has another value than `supported`.
  void require(const std::string& name, const Json& supported);
  /// The settings in an object, which are none if it is missing.
  Settings part(const std::string& name);

  /// Accepts those that fit one of the `patterns`, since they make no difference.
  void ignore(std::initializer_list<const char*> patterns);
  void require_all_read() const;
  /// `complaint` follows the name.
  Error error(const std::string& name, const std::string& complaint, Code code = codes::kInvalidModel) const;

 private:
  /// Null if it is missing.
  const Json* take(const std::string& name);

  Json values_;
  Span place_;
  std::string prefix_;
  std::set<std::string> read_;
};

}  // namespace relaxc::llm
