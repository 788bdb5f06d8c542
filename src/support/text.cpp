#include "support/text.h"

#include <fnmatch.h>

#include <algorithm>
#include <numeric>

#define FMT_HEADER_ONLY
#include <fmt/args.h>
#include <fmt/format.h>

namespace relaxc {
namespace {

/// Edit distance in which swapping two neighbours counts as one edit.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> older(b.size() + 1);
  std::vector<size_t> previous(b.size() + 1);
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    older.swap(previous);
    previous.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({previous[j] + 1, row[j - 1] + 1, previous[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      const bool swapped = i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1];
      if (swapped) row[j] = std::min(row[j], older[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::string vstrf(std::string_view pattern, std::initializer_list<FormatArg> args) {
  fmt::dynamic_format_arg_store<fmt::format_context> store;
  for (const FormatArg& arg : args) std::visit([&](const auto& value) { store.push_back(value); }, arg.value);
  return fmt::vformat(pattern, store);
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> pieces(1);
  for (const char c : text) {
    if (c == separator) {
      pieces.emplace_back();
    } else {
      pieces.back() += c;
    }
  }
  return pieces;
}

std::string counted(size_t count, std::string_view noun, std::string_view plural) {
  if (count == 1) return strf("1 {}", noun);
  return plural.empty() ? strf("{} {}s", count, noun) : strf("{} {}", count, plural);
}

std::string fill_placeholders(std::string_view pattern, const std::vector<std::string>& values) {
  std::string result;
  for (const std::string& value : values) {
    const size_t field = pattern.find("{}");
    if (field == std::string_view::npos) break;
    result.append(pattern.substr(0, field)).append(value);
    pattern.remove_prefix(field + 2);
  }
  return result.append(pattern);
}

std::string nearest_name(std::string_view name, const std::vector<std::string>& candidates) {
  std::string best;
  size_t limit = std::min<size_t>((name.size() + 1) / 3, 3) + 1;
  for (const std::string& candidate : candidates) {
    if (candidate.size() >= name.size() + limit || name.size() >= candidate.size() + limit) continue;
    const size_t distance = edit_distance(name, candidate);
    if (distance == 0 || distance >= limit) continue;
    best = candidate;
    limit = distance;
  }
  return best;
}

std::string NameSupply::fresh(const std::string& hint) {
  if (next_suffix_.try_emplace(hint, 1).second) return hint;
  const bool ends_in_digit = !hint.empty() && hint.back() >= '0' && hint.back() <= '9';
  while (true) {
    std::string name = hint + (ends_in_digit ? "_" : "") + std::to_string(next_suffix_[hint]++);
    if (next_suffix_.try_emplace(name, 1).second) return name;
  }
}

bool matches(const std::string& name, const std::string& pattern) {
  return name == pattern || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

}  // namespace relaxc
