#pragma once

#include <memory>

#include "cli/commands.h"
#include "runtime/executable.h"

namespace relaxc::cli {

/// A file compiled or loaded, and the arguments for one of its functions.
struct PreparedCall {
  /// Tells the console which inputs it made up.
  PreparedCall(const CallOptions& options, const Console& console);

  Value operator()(Profile* profile = nullptr) const { return executable->call(*function, args, profile); }
  /// The parts of `result` that are not tuples, with the names that the source gives them, or `output0`, `output1`.
  std::vector<std::pair<std::string, Value>> named(const Value& result) const;
  void save(const Value& result, const std::string& path) const;

  std::shared_ptr<const Executable> executable;
  const ProgramFunction* function;
  Values args;
  bool is_from_artifact = false;
  /// Spent compiling or loading.
  double preparing_seconds = 0;
};

}  // namespace relaxc::cli
