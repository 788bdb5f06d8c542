#pragma once

// The private interface of the code that speaks to LLVM.

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <string>
#include <unordered_map>

#include "ir/stmt.h"
#include "target/target.h"

namespace relaxc {

/// Emits expressions into one LLVM function, which returns 1 when it fails.
///
/// In registers a bool is an `i1`, and a 16-bit float is a `float` that holds a value of that format.
class ExprEmitter {
 public:
  /// `context` is the function's `KernelContext*`.
  ExprEmitter(llvm::Function* function, llvm::Value* context, const Target& target);

  llvm::Value* emit(const PrimExpr& expr);
  void emit_store(const StoreStmt& store);
  /// Fails the kernel unless every lane of `condition` holds.
  void require(llvm::Value* condition, Code code, const std::string& message, const PrimExprs& details = {});
  /// Returns from the function if `has_failed`; the failure has been reported.
  void propagate_failure(llvm::Value* has_failed);

  /// Calls the member of `KernelContext` at `offset`, passing the context first.
  llvm::Value* call_runtime(size_t offset, llvm::Type* result, std::vector<llvm::Value*> args);
  llvm::AllocaInst* stack_memory(llvm::Type* type);
  llvm::BasicBlock* new_block(const char* name);
  llvm::Type* register_type(DType dtype);
  /// To and from the 64 bits of a slot.
  llvm::Value* to_slot(llvm::Value* value, DType dtype);
  llvm::Value* from_slot(llvm::Value* bits, DType dtype);

  llvm::IRBuilder<> ir;
  std::unordered_map<PrimVar, llvm::Value*> values;

 private:
  /// Where the elements of an access lie: at `base`, or `stride` apart from it, or each at its own address.
  struct Access {
    llvm::Value* base = nullptr;
    PrimExpr stride;
    llvm::Value* addresses = nullptr;
    llvm::Value* mask = nullptr;
  };

  // emit_expr.cpp
  llvm::Value* emit_constant(const Scalar& value);
  llvm::Value* emit_call(const PrimExpr& call);
  llvm::Value* emit_conditional(const PrimExpr& expr);
  llvm::Value* choose(llvm::Value* condition, FunctionRef<llvm::Value*()> if_true,
                      FunctionRef<llvm::Value*()> if_false);
  llvm::Value* splat(llvm::Value* value, int lanes);
  /// Emits the expression that `formula` builds around a variable of `dtype` that holds `value`.
  llvm::Value* expand(llvm::Value* value, DType dtype, FunctionRef<PrimExpr(const PrimExpr&)> formula);
  /// `mask` within the lanes that enclosing vector conditions leave on. Null for all.
  llvm::Value* active(llvm::Value* mask, int lanes);

  // emit_memory.cpp
  llvm::Type* memory_type(DType dtype);
  llvm::Value* to_memory(llvm::Value* value, DType dtype);
  llvm::Value* from_memory(llvm::Value* stored, DType dtype);
  Access locate(const Buffer& buffer, const PrimExprs& indices, const PrimExpr& mask);
  llvm::Value* emit_load(const PrimExpr& load);

  // emit_pattern.cpp
  /// A load whose lanes lie at constant offsets, as it is in memory. Null if it is not one that shuffles can make.
  llvm::Value* load_pattern(const PrimExpr& load);

  // emit_dot.cpp
  /// `sum`, unless that is null, plus the dot products of the words `a` and `b`.
  llvm::Value* add_dots(PrimKind kind, llvm::Value* sum, llvm::Value* a, llvm::Value* b);
  llvm::Value* call_unit(const DotUnit& unit, llvm::Value* sum, llvm::Value* a, llvm::Value* b);
  llvm::Value* add_halves(llvm::Value* a, llvm::Value* b);
  llvm::Value* kept_in_order(llvm::Value* words);
  llvm::Value* add_plain_dots(PrimKind kind, llvm::Value* sum, llvm::Value* a, llvm::Value* b);

  // emit_arithmetic.cpp
  llvm::Value* emit_operation(const PrimExpr& expr);
  llvm::Value* apply(PrimKind kind, DType dtype, llvm::Value* a, llvm::Value* b);
  llvm::Value* on_floats(PrimKind kind, DType dtype, llvm::Value* a, llvm::Value* b);
  llvm::Value* on_integers(PrimKind kind, DType dtype, llvm::Value* a, llvm::Value* b);
  llvm::Value* divide(PrimKind kind, DType dtype, llvm::Value* a, llvm::Value* b);
  llvm::Value* call_libm(std::string name, llvm::Value* a, llvm::Value* b);
  llvm::Value* reduce_lanes(PrimKind combiner, DType dtype, llvm::Value* vector);
  llvm::Value* convert(llvm::Value* value, DType from, DType to);
  llvm::Value* emit_cast(const PrimExpr& cast);
  llvm::Value* clamp_to(llvm::Value* value, DType to);
  llvm::Value* saturate(llvm::Value* value, DType to);
  llvm::Value* round_to(llvm::Value* value, DType dtype);

  llvm::Function* function_;
  llvm::Value* context_;
  const Target& target_;
  llvm::Value* active_lanes_ = nullptr;
};

/// Defines `symbol` in `module` as a `KernelFunction` that runs `func`, which has no blocks.
void emit_kernel(llvm::Module& module, const std::string& symbol, const PrimFunc& func, const Target& target);

}  // namespace relaxc
