#pragma once

#include <memory>
#include <string>

#include "driver/pipeline.h"
#include "runtime/executable.h"

namespace relaxc {

struct CompileOptions {
  PassOptions passes;
  /// Its instruments see the pipeline as a pass called `sequential`, and then each pass in that.
  PassContext context = {};
  /// If not empty, the folder that gets each stage as TVMScript, and each kernel's plan, LLVM IR and assembly.
  std::string dump_dir;
};

/// Checks the module, runs the pipeline and generates code.
Program compile_program(const Module& module, const CompileOptions& options = {});

/// The same, loaded to run on `threads` threads, or all if that is 0. Code for another machine can only be saved.
std::shared_ptr<const Executable> compile(const Module& module, const CompileOptions& options = {}, int threads = 0);

}  // namespace relaxc
