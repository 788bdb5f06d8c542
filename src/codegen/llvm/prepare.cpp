#include "codegen/llvm/prepare.h"

#include <llvm/Analysis/CFG.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "codegen/llvm/addresses.h"

namespace relaxc {
namespace {

/// Even an empty function goes through a hundred passes.
void inline_into_only_caller(llvm::Function& function) {
  auto* const call = function.hasOneUse() ? llvm::dyn_cast<llvm::CallInst>(function.user_back()) : nullptr;
  if (!call || call->getCalledFunction() != &function || call->getCallingConv() != llvm::CallingConv::C) return;
  llvm::InlineFunctionInfo unused;
  if (llvm::InlineFunction(*call, unused, false, nullptr, false).isSuccess()) function.eraseFromParent();
}

/// Whether it has no loop, and computes only scalar integers: as one that shares out tasks.
bool is_bookkeeping(llvm::Function& function) {
  llvm::SmallVector<std::pair<const llvm::BasicBlock*, const llvm::BasicBlock*>> back_edges;
  llvm::FindFunctionBackedges(function, back_edges);
  return back_edges.empty() && llvm::none_of(llvm::instructions(function), [](const llvm::Instruction& instruction) {
           return instruction.getType()->isVectorTy() || instruction.getType()->isFloatingPointTy();
         });
}

/// Keeps strength reduction away from `loop`. It takes long, and only an innermost loop is the faster for it.
void hide_counters(const llvm::Loop& loop) {
  llvm::BasicBlock* const latch = loop.getLoopLatch();
  if (!latch) return;
  for (llvm::PHINode& phi : loop.getHeader()->phis()) {
    auto* const next = llvm::dyn_cast<llvm::BinaryOperator>(phi.getIncomingValueForBlock(latch));
    if (!next || !phi.getType()->isIntegerTy()) continue;
    llvm::Value* const hidden = llvm::IRBuilder<>(next->getNextNode()).CreateFreeze(next);
    next->replaceUsesWithIf(hidden, [&](const llvm::Use& use) { return use.getUser() != hidden; });
  }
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
    } else {
      const llvm::DominatorTree dominators(function);
      const llvm::LoopInfo loops(dominators);
      for (const llvm::Loop* loop : loops.getLoopsInPreorder()) {
        simplify_addresses(*loop);
        if (!loop->isInnermost()) hide_counters(*loop);
      }
    }
  }
}

}  // namespace relaxc
