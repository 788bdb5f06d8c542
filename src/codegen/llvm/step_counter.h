#pragma once

#include "codegen/llvm/emitter.h"

namespace relaxc {

/// Emits the counting and asking that `stop_points.h` describes, into one function.
class StepCounter {
 public:
  /// `context` is the function's `KernelContext*`.
  StepCounter(ExprEmitter& exprs, llvm::Value* context) : exprs_(exprs), context_(context) {}

  void count(llvm::Value* steps);
  /// Returns from the function if the call has been cancelled, and otherwise starts counting again.
  void ask();
  void ask_if_due();

 private:
  llvm::AllocaInst* steps_left();

  ExprEmitter& exprs_;
  llvm::Value* context_;
  llvm::AllocaInst* steps_left_ = nullptr;
};

/// Defines what the counters of all kernels call. Just one module of a shared object must have that.
void define_asking_function(llvm::Module& module);

}  // namespace relaxc
