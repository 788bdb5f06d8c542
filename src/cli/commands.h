#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "ir/module.h"
#include "script/dialect.h"

// Each command is its options and a function. Only cli.cpp knows how they are spelled.

namespace relaxc::cli {

inline constexpr int kSuccess = 0;
inline constexpr int kBadInput = 1;
inline constexpr int kBadUsage = 2;
inline constexpr int kInternalError = 70;

struct Console {
  /// Writes the diagnostics to `err`.
  void report(const Error& error) const;

  std::ostream& out;
  std::ostream& err;
  bool has_colour = false;
};

/// The modules in a file, checked.
std::vector<Module> load_modules(const std::string& path, Dialect dialect);

struct CheckCommand {
  int run(const Console& console) const;

  std::vector<std::string> files;
  std::string format = "text";
  Dialect dialect = Dialect::kAuto;
};

struct PrintCommand {
  int run(const Console& console) const;

  std::string file;
  /// Empty for the console.
  std::string output;
  Dialect dialect = Dialect::kAuto;
  Dialect emit = Dialect::kClassic;
  bool with_constants = false;
};

}  // namespace relaxc::cli
