#pragma once

#include <gtest/gtest.h>

#include "ir/equal.h"
#include "script/parse.h"
#include "script/print.h"

namespace relaxc {

inline Module parse_text(const std::string& text, const ParseOptions& options = {}) {
  return parse_module(make(Source("test.py", text)), options);
}

/// Expects `module` to print and parse back equal in both dialects.
inline void expect_round_trip(const Module& module, bool check = true) {
  const bool has_tir_vars = print_script(module).find("tir_vars=") != std::string::npos;
  for (const Dialect dialect : {Dialect::kClassic, Dialect::kCurrent}) {
    const std::string text = print_script(module, {.dialect = dialect, .with_constants = true});
    try {
      const std::optional<Difference> difference = first_difference(module, parse_text(text, {.check = check}));
      // The current dialect keeps only the meaning of `tir_vars`.
      if (!difference || (has_tir_vars && dialect == Dialect::kCurrent)) continue;
      ADD_FAILURE() << "read back, this differs in " << difference->where << " at " << to_string(difference->second)
                    << ":\n"
                    << text;
    } catch (const Error& error) {
      ADD_FAILURE() << error.what() << "\nwhen reading back:\n" << text;
    }
  }
}

}  // namespace relaxc
