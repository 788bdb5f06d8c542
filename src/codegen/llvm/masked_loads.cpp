// Without AVX-512, LLVM 19 loads a whole vector if the mask turns out to be a constant whose first and last lanes are
// not zero. By then only the sign of a lane counts, so one that is off need not be zero, and the load can leave its
// page. A mask that is not plainly constant is therefore passed through a fence, which nothing can see through.

#include "codegen/llvm/masked_loads.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

namespace relaxc {

void protect_masked_loads(llvm::Module& module, const Target& target) {
  if (target.cpu != "x86-64-v3") return;
  constexpr unsigned kMask = 2;
  for (llvm::Function& function : module) {
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      auto* const load = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
      if (!load || load->getIntrinsicID() != llvm::Intrinsic::masked_load) continue;
      llvm::Value* const mask = load->getArgOperand(kMask);
      const unsigned bits = load->getType()->getScalarSizeInBits();
      // Narrower elements are loaded one by one.
      if (llvm::isa<llvm::Constant>(mask) || bits < 32) continue;
      llvm::IRBuilder<> ir(load);
      llvm::Type* const integers = mask->getType()->getWithNewBitWidth(bits);
      llvm::Type* const floats = integers->getWithNewType(bits == 32 ? ir.getFloatTy() : ir.getDoubleTy());
      llvm::Value* const hidden =
          ir.CreateArithmeticFence(ir.CreateBitCast(ir.CreateSExt(mask, integers), floats), floats);
      load->setArgOperand(kMask, ir.CreateIsNeg(ir.CreateBitCast(hidden, integers)));
    }
  }
}

}  // namespace relaxc
