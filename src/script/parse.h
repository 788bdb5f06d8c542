#pragma once

#include <vector>

#include "ir/module.h"
#include "script/dialect.h"

namespace relaxc {

namespace script {
class Host;
}

struct ParseOptions {
  /// A text that names its dialect in a comment is read in that one, whatever this says.
  Dialect dialect = Dialect::kAuto;
  /// Whether to run `check_well_formed` on each module whose decorator does not turn that off.
  bool check = true;
  /// The Python around the text, if there is any.
  const script::Host* host = nullptr;
};

/// The modules of a file, in order. Each `@I.ir_module` class is one. A run of functions outside classes makes one,
/// until a name is used again. Other Python is skipped, and nothing is run.
///
/// Raises one `Error` with every diagnostic, in order of place. Time is linear in the text.
std::vector<Module> parse_modules(const Ref<Source>& source, const ParseOptions& options = {});

/// The last module of a file.
Module parse_module(const Ref<Source>& source, const ParseOptions& options = {});

}  // namespace relaxc
