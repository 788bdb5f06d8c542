#include "runtime/executable.h"

#include "runtime/machine.h"
#include "runtime/read_ahead.h"
#include "runtime/thread_pool.h"
#include "support/codes.h"
#include "support/containers.h"

namespace relaxc {
namespace {

constexpr int kMaxThreads = 1024;

std::vector<std::string> public_names(const Program& program) {
  std::vector<std::string> names;
  for (const ProgramFunction& function : program.functions) {
    if (function.is_public) names.push_back(function.name);
  }
  return names;
}

bool has_unknown_use(const ProgramFunction& function) {
  return std::ranges::any_of(function.code, [](const Instruction& instruction) {
    return instruction.opcode == Opcode::kData && instruction.index == static_cast<int32_t>(Use::kUnknown);
  });
}

Error none_runs_here(const std::vector<Program>& programs) {
  const auto reason = [](const Program& program) {
    return strf("for {}, but this machine lacks {}", program.cpu.name, join(program.cpu.unmet()));
  };
  return Error(codes::kIncompatibleArtifact, {}, "the code is {}", join(mapped(programs, reason), "; and "))
      .help("compile the model on this machine, or with a `--target` that it has");
}

}  // namespace

const Program* choose_program(const std::vector<Program>& programs) {
  for (const Program& program : reversed(programs)) {
    if (program.cpu.unmet().empty()) return &program;
  }
  return nullptr;
}

std::shared_ptr<Executable> Executable::load(Program program, int threads) {
  std::vector<Program> programs;
  programs.push_back(std::move(program));
  return load(std::move(programs), threads);
}

std::shared_ptr<Executable> Executable::load(std::vector<Program> programs, int threads) {
  if (!choose_program(programs)) throw none_runs_here(programs);
  std::shared_ptr<Executable> executable(new Executable(std::move(programs)));
  executable->set_threads(threads);
  return executable;
}

std::shared_ptr<Executable> Executable::for_another_machine(std::vector<Program> programs) {
  return std::shared_ptr<Executable>(new Executable(std::move(programs)));
}

std::shared_ptr<Executable> Executable::load(const Bytes& file, const std::string& name, int threads,
                                             const LoadOptions& options) {
  try {
    const int copiers = std::min(threads > 0 ? threads : kMaxThreads, available_threads());
    return load(decode_artifact(file, options, copiers), threads);
  } catch (Error& error) {
    throw error.locate(name.empty() ? Span() : Span::named(name));
  }
}

void Executable::set_threads(int threads) {
  if (threads < 0 || threads > kMaxThreads) {
    throw Error(codes::kInvalidArgument, {}, "the number of threads must be from 1 to {}, but is {}", kMaxThreads,
                threads);
  }
  threads_ = threads == 0 ? available_threads() : threads;
}

Executable::Executable(std::vector<Program> programs)
    : programs_(std::move(programs)),
      runs_here_(choose_program(programs_) != nullptr),
      program_(runs_here_ ? *choose_program(programs_) : programs_.front()),
      image_(runs_here_ ? program_.image : Bytes()) {
  if (const std::vector<std::string> names = public_names(program_); names.size() == 1)
    only_public_ = &function(names[0]);
  upcoming_ = mapped(program_.functions, [&](const auto& function) { return upcoming_weights(program_, function); });
  has_unknown_uses_ = std::ranges::any_of(program_.functions, has_unknown_use);
  for (size_t i = 0; runs_here_ && i < program_.kernels.size(); ++i) kernels_.push_back(image_.kernel(i));
  for (const std::string& name : program_.builtins) {
    builtins_.push_back(find_builtin(name));
    if (!builtins_.back()) throw Error(codes::kUnsupported, {}, "this runtime does not implement `{}`", name);
  }
}

const ProgramFunction& Executable::function(std::string_view name) const {
  for (const ProgramFunction& candidate : program_.functions) {
    if (candidate.is_public && candidate.name == name) return candidate;
  }
  const std::vector<std::string> names = public_names(program_);
  Error error(codes::kUndefinedName, {}, "there is no public function `{}`", name);
  throw names.empty() ? std::move(error) : error.help("the public functions are: {}", join(names));
}

const ProgramFunction& Executable::entry() const { return only_public_ ? *only_public_ : function("main"); }

Value Executable::call(const ProgramFunction& function, Arguments args, Profile* profile) const {
  if (!runs_here_) throw none_runs_here(programs_);
  return Machine(*this, profile).run(function, args);
}

}  // namespace relaxc
