#pragma once

#include <iosfwd>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "driver/compile.h"
#include "driver/load.h"
#include "ir/module.h"
#include "script/dialect.h"

// Each command is its options and a function. Only cli.cpp knows how they are spelled.

namespace relaxc::cli {

class Host;
class Peer;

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

/// What `--input` and `--dim` give, by name.
struct GivenValues {
  std::map<std::string, Tensor> read_inputs() const;

  std::map<std::string, std::string> input_files;
  std::map<std::string, int64_t> dims;
};

/// How a model is compiled.
struct CompileFlags {
  /// Raises an `Error` for a name that does not exist.
  CompileOptions resolved() const;

  /// With commas between them.
  std::string targets = "host";
  std::optional<std::string> quantize;
  std::string dump_dir;
};

struct CheckCommand {
  int run(const Console& console) const;

  std::vector<std::string> files;
  std::string format = "text";
  ReadOptions reading;
};

struct PrintCommand {
  int run(const Console& console) const;

  std::string file;
  /// Empty for the console.
  std::string output;
  ReadOptions reading;
  Dialect emit = Dialect::kClassic;
  bool with_constants = false;
  std::vector<std::string> passes;
  std::string target = "host";
  /// For `BindParams` and `BindSymbolicVars`.
  GivenValues given;
};

struct CompileCommand {
  int run(const Console& console) const;

  std::string file;
  std::string output;
  ReadOptions reading;
  CompileFlags compiling;
  /// The dimensions that the code is specialised for.
  std::map<std::string, int64_t> dims;
  /// Null in the native command.
  Host* host = nullptr;
};

struct InspectCommand {
  int run(const Console& console) const;

  std::string file;
  std::string format = "text";
  bool verify_weights = false;
};

/// What `run`, `bench` and `compare` have in common.
struct CallOptions {
  std::string file;
  /// Empty for `main`, or the only public function.
  std::string function;
  GivenValues given;
  std::string output;
  /// 0 for all.
  int threads = 0;
  ReadOptions reading;
  CompileFlags compiling;
  /// A model that is compiled here has its weights in huge pages anyway.
  bool huge_pages = false;
  bool verify_weights = false;
};

struct RunCommand : CallOptions {
  int run(const Console& console) const;
};

struct BenchCommand : CallOptions {
  int run(const Console& console) const;

  bool profiles = false;
  /// Empty for none.
  std::string trace;
};

struct CompareCommand : CallOptions {
  int run(const Console& console) const;

  /// Null in the native command.
  Peer* peer = nullptr;
  /// For it to say what to run instead.
  std::vector<std::string> command_line;
};

}  // namespace relaxc::cli
