#include "driver/compile.h"

#include <cctype>
#include <filesystem>
#include <utility>

#include "codegen/codegen.h"
#include "driver/progress.h"
#include "runtime/allocator.h"
#include "script/print.h"
#include "support/codes.h"
#include "support/file.h"

namespace relaxc {
namespace {

class Dumper : public PassInstrument {
 public:
  explicit Dumper(std::string folder) : folder_(std::move(folder)) {
    std::error_code problem;
    std::filesystem::create_directories(folder_, problem);
    if (problem) throw Error(codes::kIo, Span::named(folder_), "cannot create the folder: {}", problem.message());
  }

  /// Files are numbered in the order in which they are made. Names come from the program, so they are made harmless.
  void write(std::string name, std::string_view content) {
    constexpr size_t kLongestName = 160;
    std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.'; }, '_');
    if (name.size() > kLongestName) name.erase(kLongestName / 2, name.size() - kLongestName);
    write_file(strf("{}/{:03}-{}", folder_, count_++, name), content);
  }

  void before(const Pass& /*pass*/, const Module& module) override {
    if (count_ == 0) write("input.py", print_script(module));
  }
  void after(const Pass& pass, const Module& module) override { write(pass.name + ".py", print_script(module)); }

 private:
  std::string folder_;
  int count_ = 0;
};

}  // namespace

Program compile_program(const Module& module, const CompileOptions& options) {
  require_well_formed(module);
  std::optional<Dumper> dumper;
  PassContext context = options.context;
  PassOptions pass_options = options.passes;
  Dump dump;
  if (!options.dump_dir.empty()) {
    context.instruments.push_back(&dumper.emplace(options.dump_dir));
    dump = [&files = *dumper](const std::string& name, std::string_view content) { files.write(name, content); };
    pass_options.on_plan = [&](const std::string& name, std::string_view plan) { dump(name + ".plan", plan); };
  }
  const std::vector<Pass> passes = cpu_pipeline(pass_options);
  Progress progress(passes.size() + 1);
  context.instruments.push_back(&progress);
  const Pass pipeline{"sequential", [&](const Module& given) { return context.run_enabled(passes, given); }};
  Module lowered = options.context.run(pipeline, module);
  progress.begin_step("generating code");
  Program program = generate_program(std::move(lowered), options.passes.target, dump);
  release_cached_memory();  // Folding has left copies of the weights there.
  return program;
}

std::shared_ptr<const Executable> compile(const Module& module, const CompileOptions& options, int threads) {
  Program program = compile_program(module, options);
  return program.cpu.unmet().empty() ? Executable::load(std::move(program), threads)
                                     : Executable::for_another_machine(std::move(program));
}

}  // namespace relaxc
