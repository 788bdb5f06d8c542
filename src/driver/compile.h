#pragma once

#include <memory>
#include <string>

#include "driver/pipeline.h"
#include "runtime/executable.h"

namespace relaxc {

struct CompileOptions {
  PassOptions passes;
  /// Off for a module that has been lowered already.
  bool runs_pipeline = true;
  /// If not empty, the folder that gets each stage as TVMScript, and each kernel's LLVM IR and assembly.
  std::string dump_dir;
};

/// Checks the module, runs the pipeline and generates code.
Program compile_program(const Module& module, const CompileOptions& options = {});

/// The same, loaded to run on `threads` threads, or all if that is 0. The target must be one that this machine runs.
std::shared_ptr<const Executable> compile(const Module& module, const CompileOptions& options = {}, int threads = 0);

}  // namespace relaxc
