#include "codegen/llvm/step_counter.h"

#include <llvm/IR/MDBuilder.h>

#include "codegen/llvm/stop_points.h"
#include "runtime/kernel_abi.h"

namespace relaxc {
namespace {

/// A function that returns an `int32_t`, and that the kernels of one shared object can call.
llvm::Function* declare(llvm::Module& module, const char* name, llvm::ArrayRef<llvm::Type*> params) {
  auto* const type = llvm::FunctionType::get(llvm::Type::getInt32Ty(module.getContext()), params, false);
  llvm::Function* const function = llvm::Function::Create(type, llvm::Function::ExternalLinkage, name, module);
  function->setVisibility(llvm::Function::HiddenVisibility);
  function->setDoesNotThrow();
  return function;
}

/// A function of the context, which is not 0 if the call is to stop. It saves the general registers itself, so that
/// loops can keep values in all of them.
llvm::Function* asking_function(llvm::Module& module) {
  static constexpr const char* kName = "relaxc.is_to_stop";
  if (llvm::Function* const known = module.getFunction(kName)) return known;
  llvm::Function* const function = declare(module, kName, {llvm::PointerType::get(module.getContext(), 0)});
  function->setCallingConv(llvm::CallingConv::PreserveMost);
  return function;
}

}  // namespace

void define_asking_function(llvm::Module& module) {
  llvm::IRBuilder<> ir(module.getContext());
  const auto begin = [&](llvm::Function* function) {
    ir.SetInsertPoint(llvm::BasicBlock::Create(ir.getContext(), "entry", function));
    return function;
  };
  llvm::PointerType* const pointer = ir.getPtrTy();
  llvm::Type* const index = ir.getInt64Ty();
  llvm::Function* const task = begin(declare(module, "relaxc.empty_task", {pointer, pointer, index, index}));
  ir.CreateRet(ir.getInt32(0));

  // It runs a parallel loop of no iterations, which every release's runtime can do.
  llvm::Function* const function = begin(asking_function(module));
  llvm::Value* const context = function->getArg(0);
  llvm::Value* const member = ir.CreateConstGEP1_64(ir.getInt8Ty(), context, offsetof(KernelContext, parallel_for));
  ir.CreateRet(ir.CreateCall(llvm::FunctionType::get(ir.getInt32Ty(), {pointer, pointer, pointer, index}, false),
                             ir.CreateLoad(pointer, member),
                             {context, task, llvm::ConstantPointerNull::get(pointer), ir.getInt64(0)}));
}

llvm::AllocaInst* StepCounter::steps_left() {
  if (steps_left_) return steps_left_;
  steps_left_ = exprs_.stack_memory(exprs_.ir.getInt64Ty());
  llvm::IRBuilder<>(steps_left_->getParent(), std::next(steps_left_->getIterator()))
      .CreateStore(exprs_.ir.getInt64(kStepsBetweenStops), steps_left_);
  return steps_left_;
}

void StepCounter::count(llvm::Value* steps) {
  llvm::IRBuilder<>& ir = exprs_.ir;
  ir.CreateStore(ir.CreateSub(ir.CreateLoad(ir.getInt64Ty(), steps_left()), steps), steps_left());
}

void StepCounter::ask() {
  llvm::IRBuilder<>& ir = exprs_.ir;
  llvm::CallInst* const answer = ir.CreateCall(asking_function(*ir.GetInsertBlock()->getModule()), {context_});
  answer->setCallingConv(llvm::CallingConv::PreserveMost);
  exprs_.propagate_failure(ir.CreateIsNotNull(answer));
  ir.CreateStore(ir.getInt64(kStepsBetweenStops), steps_left());
}

void StepCounter::ask_if_due() {
  llvm::IRBuilder<>& ir = exprs_.ir;
  llvm::BasicBlock* const due = exprs_.new_block("ask");
  llvm::BasicBlock* const after = exprs_.new_block("counted");
  ir.CreateCondBr(ir.CreateIsNeg(ir.CreateLoad(ir.getInt64Ty(), steps_left())), due, after,
                  llvm::MDBuilder(ir.getContext()).createUnlikelyBranchWeights());
  ir.SetInsertPoint(due);
  ask();
  ir.CreateBr(after);
  ir.SetInsertPoint(after);
}

}  // namespace relaxc
