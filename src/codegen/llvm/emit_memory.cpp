// Loads and stores, and the form that values have in memory.

#include "arith/analyzer.h"
#include "arith/build.h"
#include "codegen/llvm/emitter.h"
#include "codegen/llvm/formulas.h"

namespace relaxc {
namespace {

using llvm::Value;

/// Tensors may lie at any address: in a mapped file, or in a caller's array.
const llvm::Align kUnaligned(1);

bool is_half(DType dtype) { return dtype.is_float() && dtype.bits == 16; }

}  // namespace

llvm::Type* ExprEmitter::memory_type(DType dtype) {
  const bool as_bits = dtype.is_bool() || is_half(dtype);
  return register_type(as_bits ? DType::unsigned_integer(dtype.bits).with_lanes(dtype.lanes) : dtype);
}

Value* ExprEmitter::to_memory(Value* value, DType dtype) {
  if (dtype.is_bool()) return ir.CreateZExt(value, memory_type(dtype));
  if (!is_half(dtype)) return value;
  if (dtype.element() == kFloat16 && target_.converts_float16) {
    return ir.CreateBitCast(ir.CreateFPTrunc(value, value->getType()->getWithNewType(ir.getHalfTy())),
                            memory_type(dtype));
  }
  return expand(value, kFloat32.with_lanes(dtype.lanes),
                [&](const PrimExpr& x) { return narrow_float_bits(dtype, x); });
}

Value* ExprEmitter::from_memory(Value* stored, DType dtype) {
  if (dtype.is_bool()) return ir.CreateIsNotNull(stored);
  if (!is_half(dtype)) return stored;
  if (dtype.element() == kFloat16 && target_.converts_float16) {
    return ir.CreateFPExt(ir.CreateBitCast(stored, stored->getType()->getWithNewType(ir.getHalfTy())),
                          register_type(dtype));
  }
  return expand(stored, kUInt16.with_lanes(dtype.lanes), [&](const PrimExpr& x) { return widen_float_bits(dtype, x); });
}

ExprEmitter::Access ExprEmitter::locate(const Buffer& buffer, const PrimExprs& indices, const PrimExpr& mask) {
  // A ramp in the last index is split off, so that the rest of the offset stays scalar.
  PrimExprs first = indices;
  PrimExpr stride;
  if (!indices.empty() && indices.back()->kind == PrimKind::kRamp) {
    first.back() = indices.back()->operands[0];
    stride =
        cast(kInt64, indices.back()->operands[1]) * (buffer->strides.empty() ? PrimExpr(1) : buffer->strides.back());
  }
  PrimExpr offset = flat_offset(buffer, first);
  if (offset->dtype.is_vector()) {
    offset = flat_offset(buffer, indices);
    stride = {};
  } else if (indices.size() > 1) {
    offset = Analyzer().simplify(offset);
  }
  const int lanes = stride ? indices.back()->dtype.lanes : offset->dtype.lanes;
  llvm::Type* const element = memory_type(buffer->dtype);
  Value* const address = ir.CreateGEP(element, emit(buffer->data), emit(offset));
  Access access{.stride = stride, .mask = active(mask ? emit(mask) : nullptr, lanes)};
  if (offset->dtype.is_vector()) {
    access.addresses = address;
  } else {
    access.base = address;
    if (stride && !stride.is_int(1)) access.addresses = ir.CreateGEP(element, address, emit(ramp(0, stride, lanes)));
  }
  return access;
}

Value* ExprEmitter::emit_load(const PrimExpr& load) {
  if (Value* const shuffled = load_pattern(load)) return from_memory(shuffled, load->dtype);
  const Access access = locate(load->buffer, load->indices(), load->mask());
  llvm::Type* const type = memory_type(load->dtype);
  llvm::Constant* const zero = llvm::Constant::getNullValue(type);
  const auto contiguous = [&]() -> Value* {
    const auto whole = [&] { return ir.CreateAlignedLoad(type, access.base, kUnaligned); };
    if (!access.mask) return whole();
    if (!access.stride) return choose(access.mask, whole, [&] { return zero; });
    return ir.CreateMaskedLoad(type, access.base, kUnaligned, access.mask, zero);
  };
  const auto scattered = [&] { return ir.CreateMaskedGather(type, access.addresses, kUnaligned, access.mask, zero); };
  if (!access.addresses) return from_memory(contiguous(), load->dtype);
  if (!access.stride || access.stride.as_int()) return from_memory(scattered(), load->dtype);
  return from_memory(choose(emit(eq(access.stride, 1)), contiguous, scattered), load->dtype);
}

void ExprEmitter::emit_store(const StoreStmt& store) {
  Value* const value = to_memory(emit(store.value), store.value->dtype);
  const Access access = locate(store.buffer, store.indices, store.mask);
  const auto whole = [&] { return ir.CreateAlignedStore(value, access.base, kUnaligned); };
  if (access.addresses) {
    ir.CreateMaskedScatter(value, access.addresses, kUnaligned, access.mask);
  } else if (!access.mask) {
    whole();
  } else if (access.stride) {
    ir.CreateMaskedStore(value, access.base, kUnaligned, access.mask);
  } else {
    choose(access.mask, whole, [&] { return ir.CreateIntrinsic(llvm::Intrinsic::donothing, {}, {}); });
  }
}

}  // namespace relaxc
