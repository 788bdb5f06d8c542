#include "codegen/llvm/addresses.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/Utils/Local.h>

#include <map>

namespace relaxc {
namespace {

using llvm::Value;

/// Values and their coefficients, modulo 2^64.
using Terms = std::vector<std::pair<Value*, uint64_t>>;

/// In bytes.
struct Address {
  Value* start = nullptr;
  Terms fixed;
  Terms varying;
  uint64_t constant = 0;
};

class AddressSimplifier {
 public:
  explicit AddressSimplifier(const llvm::Loop& loop)
      : loop_(loop), layout_(loop.getHeader()->getModule()->getDataLayout()) {}

  void run() {
    llvm::SmallVector<llvm::WeakTrackingVH> replaced;
    for (llvm::Instruction& access : *loop_.getHeader()) {
      if (!llvm::isa<llvm::LoadInst, llvm::StoreInst, llvm::IntrinsicInst>(access)) continue;
      for (llvm::Use& use : access.operands()) {
        const std::optional<Address> address = take_apart(use);
        if (!address) continue;
        replaced.emplace_back(use.get());
        use = put_together(*address, access);
      }
    }
    llvm::RecursivelyDeleteTriviallyDeadInstructionsPermissive(replaced);
  }

 private:
  std::optional<Address> take_apart(Value* pointer) const {
    if (!pointer->getType()->isPointerTy()) return std::nullopt;
    Address address{pointer};
    while (const auto* const step = llvm::dyn_cast<llvm::GetElementPtrInst>(address.start)) {
      llvm::MapVector<Value*, llvm::APInt> terms;
      llvm::APInt constant(64, 0);
      if (!step->collectOffset(layout_, 64, terms, constant)) return std::nullopt;
      address.constant += constant.getZExtValue();
      for (const auto& [value, scale] : terms) {
        if (!value->getType()->isIntegerTy(64)) return std::nullopt;
        add(value, scale.getZExtValue(), address);
      }
      address.start = step->getOperand(0);
    }
    return loop_.isLoopInvariant(address.start) && !address.varying.empty() ? std::optional(address) : std::nullopt;
  }

  void add(Value* value, uint64_t scale, Address& address, int depth = 0) const {
    namespace m = llvm::PatternMatch;
    constexpr int kDeepest = 6;
    const bool is_fixed = loop_.isLoopInvariant(value);
    Value* a = nullptr;
    Value* b = nullptr;
    const llvm::APInt* number = nullptr;
    if (m::match(value, m::m_APInt(number))) {
      address.constant += scale * number->getZExtValue();
    } else if (depth < kDeepest && m::match(value, m::m_AddLike(m::m_Value(a), m::m_Value(b))) &&
               (!is_fixed || llvm::isa<llvm::Constant>(b))) {
      add(a, scale, address, depth + 1);
      add(b, scale, address, depth + 1);
    } else if (!is_fixed && m::match(value, m::m_Mul(m::m_Value(a), m::m_APInt(number)))) {
      add(a, scale * number->getZExtValue(), address, depth);
    } else if (!is_fixed && m::match(value, m::m_Shl(m::m_Value(a), m::m_APInt(number))) && number->ult(64)) {
      add(a, scale << number->getZExtValue(), address, depth);
    } else {
      (is_fixed ? address.fixed : address.varying).emplace_back(value, scale);
    }
  }

  Value* put_together(const Address& address, llvm::Instruction& access) {
    Value*& base = bases_[{address.start, address.fixed}];
    if (!base) {
      llvm::IRBuilder<> before(loop_.getLoopPredecessor()->getTerminator());
      // The pointer itself stays in sight, since it tells which accesses can be reordered.
      base = address.fixed.empty()
                 ? address.start
                 : before.CreatePtrAdd(address.start, before.CreateFreeze(total(before, address.fixed)));
    }
    llvm::IRBuilder<> ir(&access);
    Value*& sum = sums_[{base, address.varying}];
    if (!sum) sum = ir.CreatePtrAdd(base, total(ir, address.varying));
    return address.constant == 0 ? sum : ir.CreatePtrAdd(sum, ir.getInt64(address.constant));
  }

  static Value* total(llvm::IRBuilder<>& ir, const Terms& terms) {
    Value* sum = nullptr;
    for (const auto& [value, scale] : llvm::reverse(terms)) {
      Value* const term = scale == 1 ? value : ir.CreateMul(value, ir.getInt64(scale));
      sum = sum ? ir.CreateAdd(sum, term) : term;
    }
    return sum;
  }

  const llvm::Loop& loop_;
  const llvm::DataLayout& layout_;
  std::map<std::pair<Value*, Terms>, Value*> bases_;
  std::map<std::pair<Value*, Terms>, Value*> sums_;
};

}  // namespace

void simplify_addresses(const llvm::Loop& loop) {
  if (loop.getNumBlocks() == 1 && loop.getLoopPredecessor()) AddressSimplifier(loop).run();
}

}  // namespace relaxc
