#include "codegen/llvm/prepare.h"

#include <llvm/Analysis/CFG.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/Cloning.h>

namespace relaxc {
namespace {

/// Even an empty function goes through a hundred passes.
void inline_into_only_caller(llvm::Function& function) {
  auto* const call = function.hasOneUse() ? llvm::dyn_cast<llvm::CallInst>(function.user_back()) : nullptr;
  if (!call || call->getCalledFunction() != &function || call->getCallingConv() != llvm::CallingConv::C) return;
  llvm::InlineFunctionInfo unused;
  if (llvm::InlineFunction(*call, unused, false, nullptr, false).isSuccess()) function.eraseFromParent();
}

/// Hides how the addresses that `loop` takes from outside were computed. Strength reduction would otherwise weigh every
/// way to regroup their terms, and give up if there are too many.
void hide_bases(const llvm::Loop& loop, const llvm::DataLayout& layout) {
  llvm::IRBuilder<> ir(loop.getLoopPredecessor()->getTerminator());
  llvm::DenseMap<llvm::Value*, llvm::Value*> hidden;
  for (llvm::BasicBlock* block : loop.blocks()) {
    for (llvm::Instruction& address : *block) {
      if (!llvm::isa<llvm::GetElementPtrInst>(address)) continue;
      llvm::Use& start = address.getOperandUse(0);
      if (!llvm::isa<llvm::GetElementPtrInst>(start) || !start->getType()->isPointerTy() ||
          !loop.isLoopInvariant(start))
        continue;
      // Constants stay in sight, so that neighbours share a register.
      llvm::APInt offset(64, 0);
      llvm::Value* const base = start->stripAndAccumulateConstantOffsets(layout, offset, true);
      llvm::Value*& copy = hidden[base];
      if (!copy) copy = ir.CreateFreeze(base);
      start = offset.isZero() ? copy : ir.CreatePtrAdd(copy, ir.getInt(offset));
    }
  }
}

/// Whether it has no loop, and computes only scalar integers: as one that shares out tasks.
bool is_bookkeeping(llvm::Function& function) {
  llvm::SmallVector<std::pair<const llvm::BasicBlock*, const llvm::BasicBlock*>> back_edges;
  llvm::FindFunctionBackedges(function, back_edges);
  return back_edges.empty() && llvm::none_of(llvm::instructions(function), [](const llvm::Instruction& instruction) {
           return instruction.getType()->isVectorTy() || instruction.getType()->isFloatingPointTy();
         });
}

}  // namespace

void prepare_for_back_end(llvm::Module& module) {
  for (llvm::Function& function : llvm::make_early_inc_range(module)) {
    if (function.isDeclaration()) continue;
    if (is_bookkeeping(function)) {
      // It runs once for a launch or a task, so code that is quick to make will do.
      function.addFnAttr(llvm::Attribute::OptimizeNone);
      function.addFnAttr(llvm::Attribute::NoInline);
      inline_into_only_caller(function);
      continue;
    }
    const llvm::DominatorTree dominators(function);
    const llvm::LoopInfo loops(dominators);
    for (const llvm::Loop* loop : loops.getLoopsInPreorder()) {
      if (loop->isInnermost() && loop->getLoopPredecessor()) hide_bases(*loop, module.getDataLayout());
    }
  }
}

}  // namespace relaxc
