#include "codegen/native.h"

#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <atomic>
#include <thread>

#include "analysis/loop_form.h"
#include "codegen/llvm.h"
#include "codegen/masked_loads.h"
#include "runtime/image.h"
#include "runtime/thread_pool.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// Schedules have made the loops and the vectors, so what is left is to put values in registers and tidy up.
constexpr const char* kPasses =
    "function(sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>,loop-mssa(licm),early-cse<memssa>,"
    "simplifycfg)";

struct Output {
  std::string object;
  std::string ir;
  std::string assembly;
  std::exception_ptr failure;
};

std::unique_ptr<llvm::TargetMachine> make_machine(const Target& target) {
  [[maybe_unused]] static const bool is_initialized = [] {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
    return true;
  }();
  std::string problem;
  const std::string triple(target.triple);
  const llvm::Target* const backend = llvm::TargetRegistry::lookupTarget(triple, problem);
  RELAXC_ASSERT(backend);
  return std::unique_ptr<llvm::TargetMachine>(
      backend->createTargetMachine(triple, target.cpu, "", {}, llvm::Reloc::PIC_));
}

void optimize(llvm::Module& module, llvm::TargetMachine& machine) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  llvm::ModulePassManager passes;
  llvm::cantFail(builder.parsePassPipeline(passes, kPasses));
  passes.run(module, modules);
}

std::string emit_file(llvm::Module& module, llvm::TargetMachine& machine, llvm::CodeGenFileType type) {
  llvm::SmallString<0> content;
  llvm::raw_svector_ostream stream(content);
  llvm::legacy::PassManager passes;
  const bool is_refused = machine.addPassesToEmitFile(passes, stream, nullptr, type);
  RELAXC_ASSERT(!is_refused);
  passes.run(module);
  return std::string(content);
}

Output compile_one(const PrimFunc& func, size_t index, const Target& target, llvm::TargetMachine& machine,
                   bool as_text) {
  llvm::LLVMContext context;
  context.setDiscardValueNames(!as_text);
  llvm::Module module("kernel", context);
  module.setTargetTriple(machine.getTargetTriple().str());
  module.setDataLayout(machine.createDataLayout());
  try {
    emit_kernel(module, Image::symbol_of(index), lower_to_loops(func), target);
  } catch (Error& error) {
    throw error.locate(func->span);
  }
  std::string problems;
  llvm::raw_string_ostream report(problems);
  if (llvm::verifyModule(module, &report)) fail_assertion(problems, __FILE_NAME__, __LINE__);
  optimize(module, machine);
  protect_masked_loads(module, target);

  Output output;
  if (as_text) {
    llvm::raw_string_ostream(output.ir) << module;
    output.assembly = emit_file(*llvm::CloneModule(module), machine, llvm::CodeGenFileType::AssemblyFile);
  }
  output.object = emit_file(module, machine, llvm::CodeGenFileType::ObjectFile);
  return output;
}

}  // namespace

PrimExprs kernel_inputs(const PrimFuncNode& func) {
  PrimExprs inputs =
      mapped(func.params, [](const PrimParam& param) { return param.buffer ? param.buffer->data : param.var; });
  for (const PrimParam& param : func.params) {
    if (!param.buffer) continue;
    for (const PrimExpr& part :
         concatenated(concatenated(param.buffer->shape, param.buffer->strides), {param.buffer->elem_offset})) {
      if (part.is_var() && !contains(inputs, part)) inputs.push_back(part);
    }
  }
  return inputs;
}

Bytes compile_kernels(const std::vector<NamedKernel>& kernels, const Target& target, const Dump& dump) {
  if (kernels.empty()) return {};
  std::vector<Output> outputs(kernels.size());
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    std::unique_ptr<llvm::TargetMachine> machine;
    for (size_t i = 0; (i = next++) < kernels.size();) {
      try {
        if (!machine) machine = make_machine(target);
        outputs[i] = compile_one(kernels[i].func, i, target, *machine, static_cast<bool>(dump));
      } catch (...) {
        outputs[i].failure = std::current_exception();
      }
    }
  };
  {
    // Always on new threads, whose stacks are as large as LLVM needs whatever the caller's is.
    std::vector<std::jthread> threads(std::min<size_t>(available_threads(), kernels.size()));
    for (std::jthread& thread : threads) thread = std::jthread(work);
  }
  std::vector<std::string> objects;
  for (size_t i = 0; i < kernels.size(); ++i) {
    if (outputs[i].failure) std::rethrow_exception(outputs[i].failure);
    objects.push_back(std::move(outputs[i].object));
    if (!dump) continue;
    dump(kernels[i].name + ".ll", outputs[i].ir);
    dump(kernels[i].name + ".s", outputs[i].assembly);
  }
  return link_shared_object(objects);
}

}  // namespace relaxc
