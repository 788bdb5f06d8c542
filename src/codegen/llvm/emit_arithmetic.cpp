// Arithmetic and conversions. Nothing here is undefined or traps: see arith/evaluate.cpp for what each operation means.

#include <llvm/IR/IntrinsicsX86.h>

#include <bit>
#include <cmath>
#include <numeric>

#include "arith/build.h"
#include "arith/evaluate.h"
#include "codegen/llvm/emitter.h"
#include "codegen/llvm/formulas.h"
#include "support/codes.h"

namespace relaxc {
namespace {

using llvm::Value;
using Predicate = llvm::CmpInst::Predicate;
namespace Intrinsic = llvm::Intrinsic;
using enum PrimKind;

Predicate predicate_of(PrimKind comparison, DType dtype) {
  constexpr Predicate kFloat[] = {Predicate::FCMP_OEQ, Predicate::FCMP_UNE, Predicate::FCMP_OLT,
                                  Predicate::FCMP_OLE, Predicate::FCMP_OGT, Predicate::FCMP_OGE};
  constexpr Predicate kSigned[] = {Predicate::ICMP_EQ,  Predicate::ICMP_NE,  Predicate::ICMP_SLT,
                                   Predicate::ICMP_SLE, Predicate::ICMP_SGT, Predicate::ICMP_SGE};
  constexpr Predicate kUnsigned[] = {Predicate::ICMP_EQ,  Predicate::ICMP_NE,  Predicate::ICMP_ULT,
                                     Predicate::ICMP_ULE, Predicate::ICMP_UGT, Predicate::ICMP_UGE};
  const size_t position = static_cast<size_t>(comparison) - static_cast<size_t>(kEq);
  return (dtype.is_float() ? kFloat : (dtype.is_signed() ? kSigned : kUnsigned))[position];
}

}  // namespace

Value* ExprEmitter::emit_operation(const PrimExpr& expr) {
  const DType dtype = expr->operands[0]->dtype;
  for (const size_t side : {1, 0}) {
    if (plain_form(expr->kind) != kAdd || !is_dot(expr->operands[side]->kind)) continue;
    const PrimExpr& dot = expr->operands[side];
    Value* const sum = emit(expr->operands[1 - side]);
    Value* const first = emit(dot->operands[0]);
    return add_dots(dot->kind, sum, first, emit(dot->operands[1]));
  }
  Value* const a = emit(expr->operands[0]);
  if (is_dot(expr->kind)) return add_dots(expr->kind, nullptr, a, emit(expr->operands[1]));
  if (expr->kind == kAddHalves) return add_halves(a, emit(expr->operands[1]));
  if (is_lane_reduction(expr->kind)) return reduce_lanes(combiner_of(expr->kind), dtype, a);
  return apply(expr->kind, dtype, a, expr->operands.size() > 1 ? emit(expr->operands[1]) : nullptr);
}

Value* ExprEmitter::apply(PrimKind kind, DType dtype, Value* a, Value* b) {
  if (is_comparison(kind)) return ir.CreateCmp(predicate_of(kind, dtype), a, b);
  if (!dtype.is_float()) return on_integers(plain_form(kind), dtype, a, b);
  Value* const result = on_floats(kind, dtype, a, b);
  return prim_op(kind).result == PrimOp::Result::kBool ? result : round_to(result, dtype);
}

Value* ExprEmitter::round_to(Value* value, DType dtype) { return from_memory(to_memory(value, dtype), dtype); }

Value* ExprEmitter::on_floats(PrimKind kind, DType dtype, Value* a, Value* b) {
  const DType held = dtype.bits == 64 ? dtype : kFloat32.with_lanes(dtype.lanes);
  const auto number = [&](double value) { return llvm::ConstantFP::get(a->getType(), value); };
  const auto unary_intrinsic = [&](Intrinsic::ID id) { return ir.CreateUnaryIntrinsic(id, a); };
  switch (kind) {
    case kAdd: return ir.CreateFAdd(a, b);
    case kSub: return ir.CreateFSub(a, b);
    case kMul: return ir.CreateFMul(a, b);
    case kDiv: return ir.CreateFDiv(a, b);
    case kMod: return call_libm("fmod", a, b);
    case kFloorDiv: return ir.CreateUnaryIntrinsic(Intrinsic::floor, round_to(ir.CreateFDiv(a, b), dtype));
    case kFloorMod: {
      Value* const rest = call_libm("fmod", a, b);
      Value* const signs_differ = ir.CreateXor(ir.CreateFCmpOLT(rest, number(0)), ir.CreateFCmpOLT(b, number(0)));
      return ir.CreateSelect(ir.CreateAnd(ir.CreateFCmpONE(rest, number(0)), signs_differ), ir.CreateFAdd(rest, b),
                             rest);
    }
    case kMin:
    case kMax: {
      // `a < b ? a : b` is one instruction, and gives `b` if either is NaN. Only a NaN in `a` needs more.
      if (llvm::isa<llvm::Constant>(b)) std::swap(a, b);
      Value* const plain = ir.CreateSelect(kind == kMin ? ir.CreateFCmpOLT(a, b) : ir.CreateFCmpOGT(a, b), a, b);
      return ir.CreateSelect(ir.CreateFCmpUNO(a, a), a, plain);
    }
    case kAbs: return unary_intrinsic(Intrinsic::fabs);
    case kFloor: return unary_intrinsic(Intrinsic::floor);
    case kCeil: return unary_intrinsic(Intrinsic::ceil);
    case kTrunc: return unary_intrinsic(Intrinsic::trunc);
    case kRound: return unary_intrinsic(Intrinsic::round);
    case kNearbyint: return unary_intrinsic(Intrinsic::nearbyint);
    case kSqrt: return unary_intrinsic(Intrinsic::sqrt);
    case kRsqrt: return ir.CreateFDiv(number(1), unary_intrinsic(Intrinsic::sqrt));
    case kSigmoid: return expand(a, held, [](const PrimExpr& x) { return 1 / (1 + unary(kExp, -x)); });
    case kCopysign: return ir.CreateBinaryIntrinsic(Intrinsic::copysign, a, b);
    case kNextafter: {
      const PrimVar towards = prim_var("y", dtype);
      values[towards] = b;
      return expand(a, dtype, [&](const PrimExpr& x) { return next_after(x, towards); });
    }
    case kIsNan: return ir.CreateFCmpUNO(a, a);
    case kIsInf: return ir.CreateFCmpOEQ(unary_intrinsic(Intrinsic::fabs), llvm::ConstantFP::getInfinity(a->getType()));
    case kIsFinite:
      return ir.CreateFCmpOLT(unary_intrinsic(Intrinsic::fabs), llvm::ConstantFP::getInfinity(a->getType()));
    default: break;
  }
  const PrimVar x = prim_var("x", held);
  const PrimExpr formula = held.bits == 32 ? float32_formula(kind, x, target_.fuses_multiply_add) : PrimExpr();
  if (!formula) return call_libm(std::string(prim_op(kind).name), a, b);
  values[x] = a;
  if (kind == kExp && target_.scales_floats && held.lanes == target_.lanes(kFloat32)) {
    constexpr int kCurrentRounding = 4;
    const auto [fraction, exponent] = exp_before_scaling(x);
    return ir.CreateIntrinsic(
        Intrinsic::x86_avx512_mask_scalef_ps_512, {},
        {emit(fraction), emit(exponent), a, ir.getInt16(UINT16_MAX), ir.getInt32(kCurrentRounding)});
  }
  Value* const near = emit(formula);
  const PrimExpr is_beyond = is_beyond_formula(kind, x);
  if (!is_beyond) return near;
  Value* const beyond = emit(is_beyond);
  return choose(
      dtype.is_vector() ? ir.CreateOrReduce(beyond) : beyond,
      [&] { return ir.CreateSelect(beyond, call_libm(std::string(prim_op(kind).name), a, b), near); },
      [&] { return near; });
}

Value* ExprEmitter::call_libm(std::string name, Value* a, Value* b) {
  llvm::Type* const element = a->getType()->getScalarType();
  if (element->isFloatTy()) name += 'f';
  const std::vector<llvm::Type*> params(b ? 2 : 1, element);
  const llvm::FunctionCallee callee =
      function_->getParent()->getOrInsertFunction(name, llvm::FunctionType::get(element, params, false));
  const auto call = [&](Value* x, Value* y) {
    llvm::CallInst* const result = y ? ir.CreateCall(callee, {x, y}) : ir.CreateCall(callee, {x});
    result->setDoesNotAccessMemory();  // Nothing reads errno.
    return result;
  };
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(a->getType());
  if (!vector) return call(a, b);
  Value* result = a;
  for (uint64_t lane = 0; lane < vector->getNumElements(); ++lane) {
    Value* const x = ir.CreateExtractElement(a, lane);
    result = ir.CreateInsertElement(result, call(x, b ? ir.CreateExtractElement(b, lane) : nullptr), lane);
  }
  return result;
}

Value* ExprEmitter::on_integers(PrimKind kind, DType dtype, Value* a, Value* b) {
  if (dtype.is_bool() && kind != kNot && kind != kBitNot && (kind < kAnd || kind > kBitXor)) {
    const DType byte = kUInt8.with_lanes(dtype.lanes);
    return ir.CreateIsNotNull(on_integers(kind, byte, to_memory(a, dtype), b ? to_memory(b, dtype) : nullptr));
  }
  if (is_division(kind)) return divide(kind, dtype, a, b);
  const bool is_signed = dtype.is_signed();
  const auto number = [&](uint64_t value) { return llvm::ConstantInt::get(a->getType(), value); };
  switch (kind) {
    case kAdd: return ir.CreateAdd(a, b);
    case kSub: return ir.CreateSub(a, b);
    case kMul: return ir.CreateMul(a, b);
    case kMin: return ir.CreateBinaryIntrinsic(is_signed ? Intrinsic::smin : Intrinsic::umin, a, b);
    case kMax: return ir.CreateBinaryIntrinsic(is_signed ? Intrinsic::smax : Intrinsic::umax, a, b);
    case kAbs: return is_signed ? ir.CreateBinaryIntrinsic(Intrinsic::abs, a, ir.getFalse()) : a;
    case kAnd:
    case kBitAnd: return ir.CreateAnd(a, b);
    case kOr:
    case kBitOr: return ir.CreateOr(a, b);
    case kBitXor: return ir.CreateXor(a, b);
    case kNot:
    case kBitNot: return ir.CreateNot(a);
    case kShiftLeft:
    case kShiftRight: {
      Value* const fits = ir.CreateICmpULT(b, number(dtype.bits));
      if (kind == kShiftRight && is_signed) return ir.CreateAShr(a, ir.CreateSelect(fits, b, number(dtype.bits - 1)));
      return ir.CreateSelect(fits, kind == kShiftLeft ? ir.CreateShl(a, b) : ir.CreateLShr(a, b), number(0));
    }
    case kPopcount: return ir.CreateUnaryIntrinsic(Intrinsic::ctpop, a);
    case kClz: return ir.CreateBinaryIntrinsic(Intrinsic::ctlz, a, ir.getFalse());
    default: RELAXC_UNREACHABLE();
  }
}

Value* ExprEmitter::divide(PrimKind kind, DType dtype, Value* a, Value* b) {
  const auto number = [&](int64_t value) { return llvm::ConstantInt::getSigned(a->getType(), value); };
  const bool wants_quotient = kind == kDiv || kind == kFloorDiv;
  const bool floors = kind == kFloorDiv || kind == kFloorMod;
  if (const auto* constant = llvm::dyn_cast<llvm::Constant>(b); constant && floors && dtype.is_signed()) {
    const auto* step =
        llvm::dyn_cast_or_null<llvm::ConstantInt>(dtype.is_vector() ? constant->getSplatValue() : constant);
    if (step && !step->isNegative() && step->getValue().isPowerOf2()) {
      return wants_quotient ? ir.CreateAShr(a, step->getValue().logBase2()) : ir.CreateAnd(a, step->getZExtValue() - 1);
    }
  }
  Value* const is_zero = ir.CreateIsNull(b);
  require(ir.CreateNot(is_zero), codes::kDivisionByZero, "integer division by zero");
  if (!dtype.is_signed()) {
    Value* const divisor = ir.CreateSelect(is_zero, number(1), b);  // Lanes that are off may hold anything.
    return wants_quotient ? ir.CreateUDiv(a, divisor) : ir.CreateURem(a, divisor);
  }
  Value* const negates = ir.CreateICmpEQ(b, number(-1));
  Value* const divisor = ir.CreateSelect(ir.CreateOr(is_zero, negates), number(1), b);
  Value* quotient = ir.CreateSelect(negates, ir.CreateNeg(a), ir.CreateSDiv(a, divisor));
  Value* rest = ir.CreateSRem(a, divisor);
  if (floors) {
    Value* const adjusts = ir.CreateAnd(ir.CreateIsNotNull(rest), ir.CreateIsNeg(ir.CreateXor(rest, b)));
    quotient = ir.CreateSelect(adjusts, ir.CreateSub(quotient, number(1)), quotient);
    rest = ir.CreateSelect(adjusts, ir.CreateAdd(rest, b), rest);
  }
  return wants_quotient ? quotient : rest;
}

Value* ExprEmitter::reduce_lanes(PrimKind combiner, DType dtype, Value* vector) {
  if (!dtype.is_vector()) return vector;
  for (; dtype.lanes % 2 == 0 && dtype.lanes > 2; dtype.lanes /= 2) {
    std::vector<int> low(dtype.lanes / 2);
    std::vector<int> high(dtype.lanes / 2);
    std::iota(low.begin(), low.end(), 0);
    std::iota(high.begin(), high.end(), dtype.lanes / 2);
    Value* const first = ir.CreateShuffleVector(vector, low);
    vector = apply(combiner, dtype.with_lanes(dtype.lanes / 2), first, ir.CreateShuffleVector(vector, high));
  }
  Value* result = ir.CreateExtractElement(vector, uint64_t{0});
  for (uint64_t lane = 1; lane < dtype.lanes; ++lane) {
    result = apply(combiner, dtype.element(), result, ir.CreateExtractElement(vector, lane));
  }
  return result;
}

/// For integers of up to 16 bits, both of whose ends are floats. NaN becomes 0.
Value* ExprEmitter::clamp_to(Value* value, DType to) {
  const auto number = [&](const Scalar& x) { return llvm::ConstantFP::get(value->getType(), x.as_double()); };
  Value* const lowest = number(Scalar::lowest(to.element()));
  Value* const highest = number(Scalar::highest(to.element()));
  // Each of these selections is one instruction, and the first sends NaN to `lowest`.
  if (to.is_signed()) value = ir.CreateSelect(ir.CreateFCmpORD(value, value), value, number({}));
  value = ir.CreateSelect(ir.CreateFCmpOGT(value, lowest), value, lowest);
  return ir.CreateSelect(ir.CreateFCmpOLT(value, highest), value, highest);
}

Value* ExprEmitter::emit_cast(const PrimExpr& cast) {
  const PrimExpr& operand = cast->operands[0];
  const DType to = cast->dtype;
  if (operand->kind != kNearbyint || operand->dtype.element() != kFloat32 || !to.is_integer() || to.bits > 16)
    return convert(emit(operand), operand->dtype, to);
  // Adding this rounds a small number to an integer, and leaves that in the lowest bits.
  constexpr double kShifter = 0x1.8p23;
  Value* const within = clamp_to(emit(operand->operands[0]), to);
  Value* const shifted = ir.CreateFAdd(within, llvm::ConstantFP::get(within->getType(), kShifter));
  return ir.CreateTrunc(ir.CreateBitCast(shifted, register_type(kInt32.with_lanes(to.lanes))), register_type(to));
}

/// LLVM's own saturating conversions take a vector apart.
Value* ExprEmitter::saturate(Value* value, DType to) {
  const auto number = [&](double x) { return llvm::ConstantFP::get(value->getType(), x); };
  const double beyond = std::ldexp(1, to.is_signed() ? to.bits - 1 : to.bits);
  Value* const lowest = number(to.is_signed() ? -beyond : 0);
  if (to.bits <= 16)
    return ir.CreateTrunc(ir.CreateFPToSI(clamp_to(value, to), register_type(kInt32.with_lanes(to.lanes))),
                          register_type(to));
  Value* const raised = ir.CreateSelect(ir.CreateFCmpOLT(value, lowest), lowest, value);
  Value* const fitting = ir.CreateSelect(ir.CreateFCmpOLT(value, number(beyond)), raised, number(0));
  llvm::Type* const type = register_type(to);
  const llvm::APInt highest =
      to.is_signed() ? llvm::APInt::getSignedMaxValue(to.bits) : llvm::APInt::getMaxValue(to.bits);
  return ir.CreateSelect(ir.CreateFCmpOGE(value, number(beyond)), llvm::ConstantInt::get(type, highest),
                         to.is_signed() ? ir.CreateFPToSI(fitting, type) : ir.CreateFPToUI(fitting, type));
}

Value* ExprEmitter::convert(Value* value, DType from, DType to) {
  llvm::Type* const type = register_type(to);
  if (to.is_bool()) {
    return from.is_float() ? ir.CreateFCmpUNE(value, llvm::ConstantFP::getZero(value->getType()))
                           : ir.CreateIsNotNull(value);
  }
  if (!to.is_float()) {
    if (!from.is_float()) return ir.CreateIntCast(value, type, from.is_signed());
    return saturate(value, to);
  }
  if (!from.is_float())
    return round_to(from.is_signed() ? ir.CreateSIToFP(value, type) : ir.CreateUIToFP(value, type), to);
  return round_to(from.bits == 64 && to.bits == 16 ? expand(value, from, round_to_odd) : ir.CreateFPCast(value, type),
                  to);
}

}  // namespace relaxc
