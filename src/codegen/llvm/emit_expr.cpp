// Expressions other than arithmetic and memory access: leaves, conditions, checks and calls.

#include <llvm/IR/MDBuilder.h>

#include <bit>

#include "arith/build.h"
#include "codegen/llvm/emitter.h"
#include "runtime/kernel_abi.h"
#include "support/codes.h"
#include "support/containers.h"

namespace relaxc {

using llvm::Value;

ExprEmitter::ExprEmitter(llvm::Function* function, Value* context, const Target& target)
    : ir(llvm::BasicBlock::Create(function->getContext(), "entry", function)),
      function_(function),
      context_(context),
      target_(target) {
  llvm::FastMathFlags flags;
  flags.setAllowContract();
  ir.setFastMathFlags(flags);
}

llvm::BasicBlock* ExprEmitter::new_block(const char* name) {
  return llvm::BasicBlock::Create(ir.getContext(), name, function_);
}

llvm::AllocaInst* ExprEmitter::stack_memory(llvm::Type* type) {
  llvm::BasicBlock& entry = function_->getEntryBlock();
  return llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(type);
}

llvm::Type* ExprEmitter::register_type(DType dtype) {
  if (dtype.is_handle()) return ir.getPtrTy();
  if (!is_computable(dtype)) throw Error(codes::kUnsupported, {}, "values of dtype {} cannot be compiled", dtype);
  constexpr int kMostLanes = 1024;  // LLVM's time grows faster than their number.
  if (dtype.lanes > kMostLanes)
    throw Error(codes::kLimit, {}, "a vector has {} lanes, but at most {} can be compiled", dtype.lanes, kMostLanes);
  llvm::Type* const element = dtype.is_float() ? (dtype.bits == 64 ? ir.getDoubleTy() : ir.getFloatTy())
                                               : ir.getIntNTy(dtype.is_bool() ? 1 : dtype.bits);
  return dtype.is_vector() ? llvm::FixedVectorType::get(element, dtype.lanes) : element;
}

Value* ExprEmitter::to_slot(Value* value, DType dtype) {
  if (dtype.is_handle()) return ir.CreatePtrToInt(value, ir.getInt64Ty());
  return ir.CreateIntCast(ir.CreateBitCast(to_memory(value, dtype), ir.getIntNTy(dtype.bits)), ir.getInt64Ty(),
                          dtype.is_signed());
}

Value* ExprEmitter::from_slot(Value* bits, DType dtype) {
  if (dtype.is_handle()) return ir.CreateIntToPtr(bits, ir.getPtrTy());
  return from_memory(ir.CreateBitCast(ir.CreateTrunc(bits, ir.getIntNTy(dtype.bits)), memory_type(dtype)), dtype);
}

Value* ExprEmitter::splat(Value* value, int lanes) {
  return lanes == 1 || value->getType()->isVectorTy() ? value : ir.CreateVectorSplat(lanes, value);
}

Value* ExprEmitter::expand(Value* value, DType dtype, FunctionRef<PrimExpr(const PrimExpr&)> formula) {
  const PrimVar x = prim_var("x", dtype);
  values[x] = value;
  return emit(formula(x));
}

Value* ExprEmitter::active(Value* mask, int lanes) {
  if (!active_lanes_) return mask;
  const bool has_these_lanes = active_lanes_->getType() == register_type(kBool.with_lanes(lanes));
  Value* const outer = has_these_lanes ? active_lanes_ : splat(ir.CreateOrReduce(active_lanes_), lanes);
  return mask ? ir.CreateAnd(mask, outer) : outer;
}

Value* ExprEmitter::emit(const PrimExpr& expr) {
  const PrimExprs& operands = expr->operands;
  const int lanes = expr->dtype.lanes;
  switch (expr->kind) {
    case PrimKind::kConst: return emit_constant(expr->value);
    case PrimKind::kString: return ir.CreateGlobalString(expr->text);
    case PrimKind::kVar:
      if (Value* const* value = find_in(values, expr)) return *value;
      throw Error(codes::kUnsupported, expr->span, "`{}` has no value in compiled code", expr);
    case PrimKind::kLoad: return emit_load(expr);
    case PrimKind::kCall: return emit_call(expr);
    case PrimKind::kLet: values[operands[0]] = emit(operands[1]); return emit(operands[2]);
    case PrimKind::kBroadcast: return splat(emit(operands[0]), lanes);
    case PrimKind::kRamp: {
      Value* const steps =
          ir.CreateMul(splat(emit(operands[1]), lanes), ir.CreateStepVector(register_type(expr->dtype)));
      return ir.CreateAdd(splat(emit(operands[0]), lanes), steps);
    }
    case PrimKind::kCast: return emit_cast(expr);
    case PrimKind::kReinterpret: {
      if (expr->dtype.is_handle() || operands[0]->dtype.is_handle()) {
        throw Error(codes::kUnsupported, expr->span, "an address cannot be reinterpreted in compiled code");
      }
      Value* const stored = to_memory(emit(operands[0]), operands[0]->dtype);
      return from_memory(ir.CreateBitCast(stored, memory_type(expr->dtype)), expr->dtype);
    }
    case PrimKind::kSelect: {
      Value* const condition = emit(operands[0]);
      Value* const then_value = emit(operands[1]);
      return ir.CreateSelect(condition, then_value, emit(operands[2]));
    }
    case PrimKind::kIfThenElse: return emit_conditional(expr);
    case PrimKind::kAnd:
    case PrimKind::kOr: {
      const bool may_fail = any_node(operands[1], [](const PrimExpr& e) {
        return e->buffer || e->kind == PrimKind::kCheck || e->kind == PrimKind::kCall || is_division(e->kind);
      });
      if (!may_fail) return emit_operation(expr);
      const bool is_and = expr->kind == PrimKind::kAnd;
      return emit(if_then_else(is_and ? operands[0] : logical_not(operands[0]), operands[1], prim_bool(!is_and)));
    }
    case PrimKind::kCheck:
      require(emit(operands[0]), expr->code, expr->text, {operands.begin() + 2, operands.end()});
      return emit(operands[1]);
    case PrimKind::kPrefetch: {
      constexpr int kIntoL2 = 2;
      Value* const address = locate(operands[0]->buffer, operands[0]->indices(), {}).base;
      return ir.CreateIntrinsic(llvm::Intrinsic::prefetch, {ir.getPtrTy()},
                                {address, ir.getInt32(0), ir.getInt32(kIntoL2), ir.getInt32(1)});
    }
    default: return emit_operation(expr);
  }
}

Value* ExprEmitter::emit_constant(const Scalar& value) {
  llvm::Type* const type = register_type(value.dtype);
  if (value.dtype.is_float()) return llvm::ConstantFP::get(type, value.real);
  return llvm::ConstantInt::get(type, value.to_bits());
}

Value* ExprEmitter::emit_conditional(const PrimExpr& expr) {
  Value* const condition = emit(expr->operands[0]);
  if (!condition->getType()->isVectorTy()) {
    return choose(condition, [&] { return emit(expr->operands[1]); }, [&] { return emit(expr->operands[2]); });
  }
  // Each side runs with the other's lanes switched off, so that they neither read memory nor fail.
  const auto side = [&](Value* lanes, const PrimExpr& value) {
    Value* const outer = std::exchange(active_lanes_, active(lanes, expr->dtype.lanes));
    Value* const result = emit(value);
    active_lanes_ = outer;
    return result;
  };
  Value* const then_value = side(condition, expr->operands[1]);
  return ir.CreateSelect(condition, then_value, side(ir.CreateNot(condition), expr->operands[2]));
}

Value* ExprEmitter::choose(Value* condition, FunctionRef<Value*()> if_true, FunctionRef<Value*()> if_false) {
  if (const auto* known = llvm::dyn_cast<llvm::ConstantInt>(condition)) return known->isOne() ? if_true() : if_false();
  llvm::BasicBlock* const starts[] = {new_block("then"), new_block("else")};
  llvm::BasicBlock* const after = new_block("join");
  ir.CreateCondBr(condition, starts[0], starts[1]);
  std::vector<std::pair<Value*, llvm::BasicBlock*>> results;
  for (llvm::BasicBlock* start : starts) {
    ir.SetInsertPoint(start);
    Value* const result = start == starts[0] ? if_true() : if_false();
    results.emplace_back(result, ir.GetInsertBlock());
    ir.CreateBr(after);
  }
  ir.SetInsertPoint(after);
  if (results[0].first->getType()->isVoidTy()) return results[0].first;
  llvm::PHINode* const phi = ir.CreatePHI(results[0].first->getType(), 2);
  for (const auto& [result, block] : results) phi->addIncoming(result, block);
  return phi;
}

Value* ExprEmitter::call_runtime(size_t offset, llvm::Type* result, std::vector<Value*> args) {
  args.insert(args.begin(), context_);
  Value* const callee = ir.CreateLoad(ir.getPtrTy(), ir.CreateConstGEP1_64(ir.getInt8Ty(), context_, offset));
  const std::vector<llvm::Type*> params = mapped(args, [](Value* arg) { return arg->getType(); });
  return ir.CreateCall(llvm::FunctionType::get(result, params, false), callee, args);
}

void ExprEmitter::require(Value* condition, Code code, const std::string& message, const PrimExprs& details) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(condition->getType());
  const int lanes = vector ? static_cast<int>(vector->getNumElements()) : 1;
  Value* const failures = ir.CreateBitCast(active(ir.CreateNot(condition), lanes), ir.getIntNTy(lanes));
  if (const auto* known = llvm::dyn_cast<llvm::Constant>(failures); known && known->isNullValue()) return;
  llvm::BasicBlock* const failure = new_block("fail");
  llvm::BasicBlock* const success = new_block("checked");
  ir.CreateCondBr(ir.CreateIsNotNull(failures), failure, success,
                  llvm::MDBuilder(ir.getContext()).createUnlikelyBranchWeights());

  ir.SetInsertPoint(failure);
  Value* const lane = ir.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, failures, ir.getFalse());
  Value* const numbers = stack_memory(llvm::ArrayType::get(ir.getInt64Ty(), details.size()));
  for (size_t i = 0; i < details.size(); ++i) {
    Value* detail = emit(cast(kInt64.with_lanes(details[i]->dtype.lanes), details[i]));
    if (details[i]->dtype.is_vector()) detail = ir.CreateExtractElement(detail, lane);
    ir.CreateStore(detail, ir.CreateConstGEP1_64(ir.getInt64Ty(), numbers, i));
  }
  call_runtime(
      offsetof(KernelContext, fail), ir.getVoidTy(),
      {ir.CreateGlobalString(code.name), ir.CreateGlobalString(message), numbers, ir.getInt64(details.size())});
  ir.CreateRet(ir.getInt32(1));
  ir.SetInsertPoint(success);
}

void ExprEmitter::propagate_failure(Value* has_failed) {
  llvm::BasicBlock* const failure = new_block("failed");
  llvm::BasicBlock* const success = new_block("succeeded");
  ir.CreateCondBr(has_failed, failure, success, llvm::MDBuilder(ir.getContext()).createUnlikelyBranchWeights());
  ir.SetInsertPoint(failure);
  ir.CreateRet(ir.getInt32(1));
  ir.SetInsertPoint(success);
}

Value* ExprEmitter::emit_call(const PrimExpr& call) {
  const std::string& name = call->text;
  const DType dtype = call->dtype.is_void() ? kInt32 : call->dtype;
  if (name == "likely" && call->operands.size() == 1) return emit(call->operands[0]);
  if (name == "assume" || name == "undef") return llvm::Constant::getNullValue(register_type(dtype));
  const bool is_packed = name == "call_packed";
  const bool is_extern = name == "call_extern" || name == "call_pure_extern";
  if (!(is_packed || is_extern) || call->operands.empty() || call->operands[0]->kind != PrimKind::kString) {
    throw Error(codes::kUnsupported, call->span, "`T.{}` cannot be compiled for a CPU", name);
  }
  const PrimExprs operands(call->operands.begin() + 1, call->operands.end());
  const std::vector<Value*> args = mapped(operands, [&](const PrimExpr& operand) { return emit(operand); });
  if (is_extern) {
    const std::vector<llvm::Type*> params = mapped(args, [](Value* arg) { return arg->getType(); });
    llvm::FunctionType* const type = llvm::FunctionType::get(register_type(dtype), params, false);
    return ir.CreateCall(function_->getParent()->getOrInsertFunction(call->operands[0]->text, type), args);
  }
  Value* const slots = stack_memory(llvm::ArrayType::get(ir.getInt64Ty(), args.size() + 1));
  Value* const dtypes = stack_memory(llvm::ArrayType::get(ir.getInt32Ty(), args.size() + 1));
  for (size_t i = 0; i <= args.size(); ++i) {
    const DType each = i < args.size() ? operands[i]->dtype : dtype;
    if (each.is_vector() || (each.is_handle() && (i == args.size() || operands[i]->kind != PrimKind::kString))) {
      throw Error(codes::kUnsupported, call->span, "`T.call_packed` can pass only numbers and strings");
    }
    ir.CreateStore(ir.getInt32(std::bit_cast<uint32_t>(each)), ir.CreateConstGEP1_64(ir.getInt32Ty(), dtypes, i));
    if (i < args.size()) ir.CreateStore(to_slot(args[i], each), ir.CreateConstGEP1_64(ir.getInt64Ty(), slots, i));
  }
  Value* const status = call_runtime(offsetof(KernelContext, call_packed), ir.getInt32Ty(),
                                     {emit(call->operands[0]), dtypes, slots, ir.getInt64(args.size())});
  propagate_failure(ir.CreateIsNotNull(status));
  return from_slot(ir.CreateLoad(ir.getInt64Ty(), slots), dtype);
}

}  // namespace relaxc
