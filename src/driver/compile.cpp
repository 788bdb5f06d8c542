#include "driver/compile.h"

#include <cctype>
#include <filesystem>
#include <utility>

#include "codegen/codegen.h"
#include "driver/progress.h"
#include "driver/shared_weights.h"
#include "driver/targets.h"
#include "runtime/allocator.h"
#include "script/print.h"
#include "support/codes.h"
#include "support/containers.h"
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

/// Code for `target`, with weights in the form that suits `leader`.
Program compile_for(const Target& target, const Target& leader, const Module& module, const CompileOptions& options,
                    const std::string& dump_dir) {
  std::optional<Dumper> dumper;
  PassContext context = options.context;
  PassOptions pass_options = options.passes;
  pass_options.target = target;
  Dump dump;
  if (!dump_dir.empty()) {
    context.instruments.push_back(&dumper.emplace(dump_dir));
    dump = [&files = *dumper](const std::string& name, std::string_view content) { files.write(name, content); };
    pass_options.on_plan = [&](const std::string& name, std::string_view plan) { dump(name + ".plan", plan); };
  }
  std::vector<Pass> passes = cpu_pipeline(pass_options);
  // The size of Winograd's tiles follows the width of vectors, and each size has weights of its own.
  const Pass winograd = passes_named({"ApplyWinograd"}, {.target = leader}).front();
  std::ranges::replace_if(passes, [&](const Pass& pass) { return pass.name == winograd.name; }, winograd);
  Progress progress(passes.size() + 1);
  context.instruments.push_back(&progress);
  const Pass pipeline{"sequential", [&](const Module& given) { return context.run_enabled(passes, given); }};
  Module lowered = options.context.run(pipeline, module);
  progress.begin_step("generating code");
  Program program = generate_program(std::move(lowered), target, dump);
  release_cached_memory();  // Folding has left copies of the weights there.
  return program;
}

std::vector<Program> compile_for_each(const Module& module, const CompileOptions& options) {
  // A whole number of vectors on every target, so that all can read the same packed weights.
  constexpr int kSharedPanelWidth = 16;
  const Target& widest = *std::ranges::max_element(options.targets, {}, &Target::vector_bytes);
  std::optional<SharedWeights> shared;
  const auto is_done = [&](const std::string& name) {
    return shared &&
           std::ranges::any_of(shared->programs(), [&](const Program& done) { return done.cpu.name == name; });
  };
  // Extensions go first: if they turn out to be of no use, their base is done.
  for (Target target : reversed(options.targets)) {
    if (is_done(target.name())) continue;
    target.panel_width = kSharedPanelWidth;
    const std::string dump_dir = options.dump_dir.empty() ? "" : strf("{}/{}", options.dump_dir, target.name());
    Program program = compile_for(target, widest, module, options, dump_dir);
    if (!shared) {
      shared.emplace(std::move(program));
    } else if (!is_done(program.cpu.name)) {
      shared->add(std::move(program));
    }
  }
  std::vector<Program> programs = std::move(shared.value()).finish();
  std::ranges::sort(programs, is_more_portable, &Program::cpu);
  return programs;
}

}  // namespace

std::vector<Program> compile_programs(const Module& module, const CompileOptions& options) {
  require_well_formed(module);
  if (options.targets.size() > 1) return compile_for_each(module, options);
  const Target& target = options.targets.empty() ? options.passes.target : options.targets.front();
  std::vector<Program> programs;
  programs.push_back(compile_for(target, target, module, options, options.dump_dir));
  return programs;
}

std::shared_ptr<const Executable> compile(const Module& module, const CompileOptions& options, int threads) {
  std::vector<Program> programs = compile_programs(module, options);
  return choose_program(programs) ? Executable::load(std::move(programs), threads)
                                  : Executable::for_another_machine(std::move(programs));
}

}  // namespace relaxc
