#include "driver/compile.h"

#include <filesystem>

#include "cli/commands.h"
#include "cli/host.h"
#include "driver/load.h"
#include "driver/targets.h"
#include "llm/import.h"
#include "runtime/artifact/artifact.h"
#include "support/file.h"

namespace relaxc::cli {

CompileOptions CompileFlags::resolved() const {
  return {.passes = {.quantization = quantize ? quantization_named(*quantize) : Quantization::kNone},
          .dump_dir = dump_dir,
          .targets = targets_named(targets)};
}

int CompileCommand::run(const Console& /*console*/) const {
  if (std::error_code absent; std::filesystem::equivalent(file, output, absent)) {
    throw Error(codes::kInvalidArgument, Span::named(output),
                "the artifact would replace the file that it is made from");
  }
  const CompileOptions options = compiling.resolved();
  std::error_code absent;
  const std::string path = host && !std::filesystem::exists(file, absent) ? host->download(file) : file;
  ReadOptions own = reading;
  own.quantization = options.passes.quantization;
  // Nothing outlives this command, so the model is mapped and not copied.
  Module module =
      (is_meant_as_language_model(path) ? load_modules(path, own) : load_modules(read_file(path), path, own)).back();
  if (!dims.empty()) module = PassContext().run_enabled(passes_named({"BindSymbolicVars"}, {.dims = dims}), module);
  save_artifact(compile_programs(module, options), output);
  return kSuccess;
}

}  // namespace relaxc::cli
