#include "codegen/llvm/native.h"

#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/OptBisect.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <algorithm>
#include <atomic>
#include <numeric>

#include "analysis/lower_to_loops.h"
#include "codegen/llvm/emitter.h"
#include "codegen/llvm/masked_loads.h"
#include "codegen/llvm/prepare.h"
#include "codegen/llvm/step_counter.h"
#include "codegen/llvm/threads.h"
#include "ir/stmt_traverse.h"
#include "runtime/image.h"
#include "runtime/thread_pool.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// Schedules have made the loops and the vectors, so what is left is to put values in registers and tidy up.
constexpr const char* kPasses =
    "function(sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>,loop-mssa(licm),early-cse<memssa>,"
    "simplifycfg)";

/// Upper bounds on what LLVM allocates: to set itself up, and for each instruction of a kernel.
constexpr size_t kBytesPerThread = size_t{12} << 20;
constexpr size_t kBytesPerInstruction = size_t{4} << 10;

/// Leaves LLVM at the start of its next pass, once nobody is waiting for the result.
class Exit final : public llvm::OptPassGate {
 public:
  explicit Exit(const Cancellation& abandoned) : abandoned_(abandoned) {}

  bool isEnabled() const override {
    leave_if_abandoned();
    return false;
  }
  void leave_if_abandoned() const {
    if (abandoned_.is_cancelled()) throw Cancelled();
  }

 private:
  const Cancellation& abandoned_;
};

struct Output {
  std::string object;
  std::string ir;
  std::string assembly;
  std::exception_ptr failure;
};

LlvmPtr<llvm::TargetMachine> make_machine(const Target& target) {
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
  std::string features;
  for (const std::string& name : target.extensions) features += strf("+{},", name);
  // LLVM would take these apart to shorten chains, but schedules keep enough sums to hide them.
  if (triple.starts_with("x86")) features += "+fast-dpwssd";
  return LlvmPtr<llvm::TargetMachine>(
      backend->createTargetMachine(triple, target.cpu, features, {}, llvm::Reloc::PIC_));
}

void optimize(llvm::Module& module, llvm::TargetMachine& machine, const Exit& exit) {
  struct Optimizer {
    llvm::PassInstrumentationCallbacks callbacks;
    llvm::LoopAnalysisManager loops;
    llvm::FunctionAnalysisManager functions;
    llvm::CGSCCAnalysisManager components;
    llvm::ModuleAnalysisManager modules;
    llvm::ModulePassManager passes;
  };
  const LlvmPtr<Optimizer> optimizer(new Optimizer);
  auto& [callbacks, loops, functions, components, modules, passes] = *optimizer;
  callbacks.registerBeforeNonSkippedPassCallback([&](llvm::StringRef, const llvm::Any&) { exit.leave_if_abandoned(); });
  llvm::PassBuilder builder(&machine, {}, std::nullopt, &callbacks);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  llvm::cantFail(builder.parsePassPipeline(passes, kPasses));
  passes.run(module, modules);
}

std::string emit_file(llvm::Module& module, llvm::TargetMachine& machine, llvm::CodeGenFileType type) {
  llvm::SmallString<0> content;
  llvm::raw_svector_ostream stream(content);
  const LlvmPtr<llvm::legacy::PassManager> passes(new llvm::legacy::PassManager);
  const bool is_refused = machine.addPassesToEmitFile(*passes, stream, nullptr, type);
  RELAXC_ASSERT(!is_refused);
  passes->run(module);
  return std::string(content);
}

/// The positions of `kernels`, largest first, so that no thread is left with a long one at the end.
std::vector<size_t> largest_first(const std::vector<NamedKernel>& kernels) {
  const std::vector<size_t> sizes = mapped(kernels, [](const NamedKernel& kernel) {
    size_t size = 0;
    walk(kernel.func->body,
         [&](const Stmt& stmt) { for_each_expr(stmt, [&](const PrimExpr& e) { size += e->size; }); });
    return size;
  });
  std::vector<size_t> order(kernels.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(), [&](size_t i) { return std::pair(sizes[i], i); });
  return order;
}

/// Kernels, and what they compile to. Threads that are left behind keep it alive.
struct Batch {
  /// Compiles kernels until none is left.
  void work(const Cancellation& abandoned) {
    size_t turn = next++;
    if (turn >= kernels.size()) return;
    try {
      const MemoryClaim claim(kBytesPerThread);
      if (!claim.is_granted()) throw std::bad_alloc();
      const LlvmPtr<llvm::TargetMachine> machine = make_machine(target);
      do {
        outputs[order[turn]] = compile(order[turn], *machine, abandoned);
      } while (!outputs[order[turn]].failure && (turn = next++) < kernels.size());
    } catch (...) {
      outputs[order[turn]].failure = std::current_exception();
    }
    next = kernels.size();  // Every kernel before one that failed has been taken, so the first failure is known.
  }

  /// A failure that leaves LLVM's objects sound is returned, so that they are freed.
  Output compile(size_t index, llvm::TargetMachine& machine, const Cancellation& abandoned) const {
    Exit exit(abandoned);
    const LlvmPtr<llvm::LLVMContext> context(new llvm::LLVMContext);
    context->setDiscardValueNames(!as_text);
    context->setOptPassGate(exit);
    const LlvmPtr<llvm::Module> module(new llvm::Module("kernel", *context));
    module->setTargetTriple(machine.getTargetTriple().str());
    module->setDataLayout(machine.createDataLayout());
    const PrimFunc& func = kernels[index].func;
    try {
      emit_kernel(*module, Image::symbol_of(index), lower_to_loops(func), target);
    } catch (Error& error) {
      return {.failure = std::make_exception_ptr(error.locate(func->span))};
    } catch (const Cancelled&) {
      return {.failure = std::current_exception()};
    }
    if (index == 0) define_asking_function(*module);
    const MemoryClaim claim(kBytesPerInstruction * module->getInstructionCount());
    if (!claim.is_granted()) return {.failure = std::make_exception_ptr(std::bad_alloc())};
    std::string problems;
    llvm::raw_string_ostream report(problems);
    if (llvm::verifyModule(*module, &report)) fail_assertion(problems, __FILE_NAME__, __LINE__);
    optimize(*module, machine, exit);
    protect_masked_loads(*module, target);
    prepare_for_back_end(*module);

    Output output;
    if (as_text) {
      llvm::raw_string_ostream(output.ir) << *module;
      const LlvmPtr<llvm::Module> copy(llvm::CloneModule(*module).release());
      output.assembly = emit_file(*copy, machine, llvm::CodeGenFileType::AssemblyFile);
    }
    output.object = emit_file(*module, machine, llvm::CodeGenFileType::ObjectFile);
    return output;
  }

  std::vector<NamedKernel> kernels;
  Target target;
  bool as_text;
  std::vector<Output> outputs = std::vector<Output>(kernels.size());
  std::vector<size_t> order = largest_first(kernels);
  std::atomic<size_t> next = 0;
};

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
  const std::shared_ptr<Batch> batch(new Batch{kernels, target, static_cast<bool>(dump)});
  run_on_llvm_threads(std::min<size_t>(available_threads(), kernels.size()),
                      [batch](const Cancellation& abandoned) { batch->work(abandoned); });
  std::vector<Output>& outputs = batch->outputs;
  for (const size_t i : batch->order) {
    if (outputs[i].failure) std::rethrow_exception(outputs[i].failure);
  }
  std::vector<std::string> objects;
  for (size_t i = 0; i < kernels.size(); ++i) {
    objects.push_back(std::move(outputs[i].object));
    if (!dump) continue;
    dump(kernels[i].name + ".ll", outputs[i].ir);
    dump(kernels[i].name + ".s", outputs[i].assembly);
  }
  return link_shared_object(objects);
}

}  // namespace relaxc
