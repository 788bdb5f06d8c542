// Dot products of words, by the target's own unit for them, or else exactly by the nearest that it has.

#include <llvm/Analysis/VectorUtils.h>

#include "codegen/llvm/emitter.h"

namespace relaxc {
namespace {

using llvm::Value;

constexpr int kWordBytes = 4;

int lanes_of(const Value* words) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(words->getType());
  return vector ? static_cast<int>(vector->getNumElements()) : 1;
}

}  // namespace

Value* ExprEmitter::add_dots(PrimKind kind, Value* sum, Value* a, Value* b) {
  const int lanes = lanes_of(a);
  if (kind == PrimKind::kDotS16High) {
    Value* const high = ir.CreateAShr(ir.CreateBitCast(b, register_type(kInt16.with_lanes(2 * lanes))), 8);
    return add_dots(PrimKind::kDotS16S16, sum, a, ir.CreateBitCast(high, a->getType()));
  }
  if (kind == PrimKind::kDotS16Low) {
    Value* const bytes = ir.CreateBitCast(ir.CreateTrunc(b, register_type(kInt16.with_lanes(lanes))),
                                          register_type(kInt8.with_lanes(2 * lanes)));
    Value* const halves = ir.CreateSExt(bytes, register_type(kInt16.with_lanes(2 * lanes)));
    return add_dots(PrimKind::kDotS16S16, sum, a, ir.CreateBitCast(halves, a->getType()));
  }
  const auto unit_for = [&](DType first, DType second) {
    return lanes == 1 ? nullptr : target_.dot_unit(first, second, kind == PrimKind::kDotPairs, lanes * kWordBytes);
  };
  const DotOperands narrow = operands_of_dot(kind);
  if (const DotUnit* own = unit_for(narrow.a, narrow.b)) return call_unit(*own, sum, a, b);
  if (narrow.a.bits > 8 || kind == PrimKind::kDotPairs) return add_plain_dots(kind, sum, a, b);

  // Flipping the top bit of a byte changes its signedness, and adds or subtracts 128. The second product takes that
  // out again, and is the same for all the words that meet the other operand.
  const auto flipped = [](DType dtype) { return dtype == kInt8 ? kUInt8 : kInt8; };
  Value* const tops = llvm::ConstantInt::get(a->getType(), 0x80808080);
  if (const DotUnit* other = unit_for(flipped(narrow.a), narrow.b))
    return ir.CreateSub(call_unit(*other, sum, ir.CreateXor(a, tops), b), call_unit(*other, nullptr, tops, b));
  if (const DotUnit* other = unit_for(narrow.a, flipped(narrow.b)))
    return ir.CreateSub(call_unit(*other, sum, a, ir.CreateXor(b, tops)), call_unit(*other, nullptr, a, tops));

  const DotUnit* const wide = unit_for(kInt16, kInt16);
  if (!wide) return add_plain_dots(kind, sum, a, b);
  for (const bool is_odd : {false, true}) {
    const auto widened = [&](Value* words, DType dtype) {
      Value* const halves = ir.CreateBitCast(words, register_type(kInt16.with_lanes(2 * lanes)));
      if (dtype.is_signed()) return ir.CreateAShr(is_odd ? halves : ir.CreateShl(halves, 8), 8);
      return is_odd ? ir.CreateLShr(halves, 8) : ir.CreateAnd(halves, UINT8_MAX);
    };
    Value* const first = ir.CreateBitCast(widened(a, narrow.a), a->getType());
    sum = call_unit(*wide, sum, first, ir.CreateBitCast(widened(b, narrow.b), a->getType()));
  }
  return sum;
}

/// Takes the lanes in as many turns as the unit needs, of which the last may have some to spare.
Value* ExprEmitter::call_unit(const DotUnit& unit, Value* sum, Value* a, Value* b) {
  const int lanes = lanes_of(a);
  const int width = unit.vector_bytes / kWordBytes;
  const auto id = llvm::Function::lookupIntrinsicID(unit.intrinsic);
  llvm::Type* const words = register_type(kInt32.with_lanes(width));
  llvm::Type* const parts = register_type(unit.a.with_lanes(width * kInt32.bits / unit.a.bits));
  llvm::Function* const callee = llvm::Intrinsic::getDeclaration(
      function_->getParent(), id,
      llvm::Intrinsic::isOverloaded(id) ? std::vector{words, parts} : std::vector<llvm::Type*>());
  std::vector<Value*> operands = {a, b};
  if (unit.form == DotUnit::Form::kAccumulating)
    operands.insert(operands.begin(), sum ? std::exchange(sum, nullptr) : llvm::Constant::getNullValue(a->getType()));
  std::vector<Value*> turns;
  for (int first = 0; first < lanes; first += width) {
    const int used = std::min(lanes - first, width);
    std::vector<Value*> args;
    for (Value* const operand : operands) {
      Value* const own = ir.CreateShuffleVector(operand, llvm::createSequentialMask(first, used, width - used));
      args.push_back(ir.CreateBitCast(own, callee->getArg(args.size())->getType()));
    }
    turns.push_back(ir.CreateBitCast(ir.CreateCall(callee, args), words));
  }
  Value* const joined = turns.size() == 1 ? turns[0] : llvm::concatenateVectors(ir, turns);
  Value* const result = ir.CreateShuffleVector(joined, llvm::createSequentialMask(0, lanes, 0));
  return sum ? kept_in_order(ir.CreateAdd(sum, result)) : result;
}

Value* ExprEmitter::add_halves(Value* a, Value* b) {
  llvm::Type* const halves = register_type(kInt16.with_lanes(2 * lanes_of(a)));
  return kept_in_order(
      ir.CreateBitCast(ir.CreateAdd(ir.CreateBitCast(a, halves), ir.CreateBitCast(b, halves)), a->getType()));
}

/// Without a fence LLVM reorders a chain of additions, and then lacks the registers for what waits.
Value* ExprEmitter::kept_in_order(Value* words) {
  llvm::Type* const floats = register_type(kFloat32.with_lanes(lanes_of(words)));
  return ir.CreateBitCast(ir.CreateArithmeticFence(ir.CreateBitCast(words, floats), floats), words->getType());
}

Value* ExprEmitter::add_plain_dots(PrimKind kind, Value* sum, Value* a, Value* b) {
  const DotOperands narrow = operands_of_dot(kind);
  const auto part = [&](Value* words, DType dtype, int i) {
    Value* const raised = ir.CreateShl(words, kInt32.bits - (i + 1) * dtype.bits);
    const int rest = kInt32.bits - dtype.bits;
    return dtype.is_signed() ? ir.CreateAShr(raised, rest) : ir.CreateLShr(raised, rest);
  };
  const auto product = [&](int i) {
    Value* const first = part(a, narrow.a, i);
    return ir.CreateMul(first, part(b, narrow.b, i));
  };
  for (int i = 0; i < narrow.depth(); i += 2) {
    Value* const even = product(i);
    Value* pair = ir.CreateAdd(even, product(i + 1));
    if (kind == PrimKind::kDotPairs) {
      pair = ir.CreateBinaryIntrinsic(llvm::Intrinsic::smin, pair, llvm::ConstantInt::get(a->getType(), INT16_MAX));
      pair =
          ir.CreateBinaryIntrinsic(llvm::Intrinsic::smax, pair, llvm::ConstantInt::getSigned(a->getType(), INT16_MIN));
      pair = i == 0 ? ir.CreateAnd(pair, UINT16_MAX) : ir.CreateShl(pair, 16);
    }
    sum = sum ? ir.CreateAdd(sum, pair) : pair;
  }
  return sum;
}

}  // namespace relaxc
