#pragma once

#include <memory>
#include <string>
#include <vector>

#include "driver/pipeline.h"
#include "runtime/executable.h"

namespace relaxc {

struct CompileOptions {
  PassOptions passes;
  /// Its instruments see the pipeline as a pass called `sequential`, and then each pass in that.
  PassContext context = {};
  /// If not empty, the folder that gets each stage as TVMScript, and each kernel's plan, LLVM IR and assembly.
  /// Of several targets, each has a folder in that.
  std::string dump_dir;
  /// If not empty, these take the place of `passes.target`. They are as `targets_named` gives them.
  std::vector<Target> targets = {};
};

/// Checks the module, and for each target runs the pipeline and generates code. The programs are as an artifact holds
/// them. Targets that differ only in extensions for which the module has no use give one program.
std::vector<Program> compile_programs(const Module& module, const CompileOptions& options = {});

/// The same, loaded to run on `threads` threads, or all if that is 0. Code for another machine can only be saved.
std::shared_ptr<const Executable> compile(const Module& module, const CompileOptions& options = {}, int threads = 0);

}  // namespace relaxc
