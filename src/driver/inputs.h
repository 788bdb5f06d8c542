#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/expr.h"
#include "runtime/value.h"

namespace relaxc {

struct Inputs {
  Values args;
  /// What was made up, in sentences for the user.
  std::vector<std::string> notes;
};

/// Arguments for a function whose parameters have these names and types. Those that are not in `given` are generated,
/// the same each time: floats between -1 and 1, and integers 0 or 1, which are valid as indices and masks. A symbol
/// takes its value from `dims`, else from a given tensor, else it is 1.
Inputs complete_inputs(const std::vector<std::string>& names, const Types& types,
                       const std::map<std::string, Tensor>& given, const std::map<std::string, int64_t>& dims);

}  // namespace relaxc
