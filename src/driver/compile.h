#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "driver/pipeline.h"
#include "runtime/executable.h"

namespace relaxc {

struct CompileOptions {
  PassOptions passes;
  /// Names of passes to run in place of the CPU pipeline.
  std::optional<std::vector<std::string>> pipeline;
  /// Whether to run the checker around every pass. The input is always checked.
  bool checks_passes = false;
  /// If not empty, the folder that gets each stage as TVMScript, and each kernel's LLVM IR and assembly.
  std::string dump_dir;
};

/// Runs the pipeline and generates code.
Program compile_program(const Module& module, const CompileOptions& options = {});

/// The same, loaded to run on `threads` threads, or all if that is 0. The target must be one that this machine runs.
std::shared_ptr<const Executable> compile(const Module& module, const CompileOptions& options = {}, int threads = 0);

}  // namespace relaxc
