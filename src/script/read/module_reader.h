#pragma once

#include "script/read/body_reader.h"

namespace relaxc::script {

/// A module while it is read, and afterwards.
struct OpenModule {
  Module module;
  /// What `cls.name` gives, by the name of the `def`.
  std::map<std::string, Value, std::less<>> members;
  /// Whether no decorator has turned the checker off.
  bool checks = true;
  /// Whether it only gathers functions that stand outside any class.
  bool is_bare = false;
  /// The lines of the functions that had errors, which the checker would only repeat.
  std::vector<std::pair<uint32_t, uint32_t>> faulty_lines;
};

/// Reads an `@I.ir_module` class into `open`, and gives the class's name its meaning.
void read_class(Evaluator& evaluator, Report& report, const Definition& definition,
                const std::shared_ptr<OpenModule>& open);

/// Adds a function that stands outside any class to `open`, and gives its name its meaning.
void read_bare_function(Evaluator& evaluator, Report& report, const Definition& definition, OpenModule& open);

}  // namespace relaxc::script
