// Statements, and the functions that kernels and their parallel loops become.

#include <llvm/IR/MDBuilder.h>

#include "arith/build.h"
#include "codegen/llvm/emitter.h"
#include "codegen/llvm/native.h"
#include "codegen/llvm/step_counter.h"
#include "codegen/llvm/stop_points.h"
#include "ir/stmt_traverse.h"
#include "runtime/kernel_abi.h"
#include "support/bytes.h"
#include "support/cancellation.h"
#include "support/codes.h"
#include "support/containers.h"

namespace relaxc {
namespace {

using llvm::Value;

/// Larger buffers come from the runtime, so that kernels run on small stacks.
constexpr int64_t kMaxStackBuffer = 8192;
/// How many copies of a statement `T.unroll` loops may make between them.
constexpr int64_t kMaxUnrolling = 256;

/// What all the functions of one kernel share.
struct KernelScope {
  llvm::Module& module;
  const Target& target;
  /// Whether different data variables are known to hold different memory.
  bool is_noalias;
  StopPoints stop_points;
};

llvm::Function* declare(const KernelScope& scope, const std::string& name, const std::vector<llvm::Type*>& params) {
  llvm::FunctionType* const type =
      llvm::FunctionType::get(llvm::Type::getInt32Ty(scope.module.getContext()), params, false);
  llvm::Function* const function = llvm::Function::Create(type, llvm::Function::InternalLinkage, name, scope.module);
  const std::string vector_bits = std::to_string(scope.target.vector_bytes * 8);
  function->addFnAttr("prefer-vector-width", vector_bits);
  function->addFnAttr("min-legal-vector-width", vector_bits);
  function->addFnAttr("tune-cpu", "generic");
  function->setDoesNotThrow();
  return function;
}

class BodyEmitter {
 public:
  /// Starts a function of the context, `fixed` and the values of `inputs`. Being parameters is what lets the inputs
  /// that are buffers be marked as not aliasing.
  BodyEmitter(const KernelScope& scope, const std::string& name, const std::vector<llvm::Type*>& fixed,
              const PrimExprs& inputs, const std::vector<Value*>& examples)
      : scope_(scope),
        function_(declare(scope, name, concatenated(fixed, mapped(examples, [](Value* v) { return v->getType(); })))),
        exprs_(function_, function_->getArg(0), scope.target),
        counter_(exprs_, function_->getArg(0)) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      llvm::Argument* const arg = function_->getArg(fixed.size() + i);
      arg->setName(inputs[i]->text.substr(0, 40));
      if (scope.is_noalias && inputs[i]->dtype.is_handle()) arg->addAttr(llvm::Attribute::NoAlias);
      exprs_.values[inputs[i]] = arg;
    }
  }

  /// As the function `(context, slots, inputs...)`.
  llvm::Function* emit_kernel(const PrimFuncNode& func) {
    result_dtype_ = func.result_dtype;
    emit(func.body);
    return finish();
  }

 private:
  struct Loop {
    llvm::BasicBlock* next;
    llvm::BasicBlock* after;
    size_t allocations;
  };

  /// One iteration of a loop or more, and the blocks from which they are entered and to which they lead.
  struct Stretch {
    llvm::BasicBlock* before;
    Value* begin;
    Value* end;
    llvm::BasicBlock* after;
  };

  llvm::IRBuilder<>& ir() { return exprs_.ir; }

  llvm::Function* finish() {
    ir().CreateRet(ir().getInt32(0));
    return function_;
  }

  void emit(const Body& body) {
    const size_t outer = allocations_.size();
    for (const Stmt& stmt : body) {
      try {
        emit(stmt);
      } catch (Error& error) {
        throw error.locate(stmt->span);
      }
    }
    release_from(outer);
    allocations_.resize(outer);
  }

  void emit(const Stmt& stmt) {
    stop_if_asked();
    switch (stmt->kind) {
      case StmtKind::kStore: return exprs_.emit_store(stmt->to<StoreStmt>());
      case StmtKind::kLet: exprs_.values[stmt->to<LetStmt>().var] = exprs_.emit(stmt->to<LetStmt>().value); return;
      case StmtKind::kBuffer:
        return stmt->to<BufferStmt>().allocates ? emit_allocation(stmt->to<BufferStmt>().buffer) : void();
      case StmtKind::kEvaluate: exprs_.emit(stmt->to<EvaluateStmt>().value); return;
      case StmtKind::kAssert:
        return exprs_.require(exprs_.emit(stmt->to<AssertStmt>().condition), codes::kAssertionFailed,
                              stmt->to<AssertStmt>().message);
      case StmtKind::kFor: return emit_for(stmt->to<ForStmt>());
      case StmtKind::kWhile: return emit_while(stmt->to<WhileStmt>());
      case StmtKind::kIf: return emit_if(stmt->to<IfStmt>());
      case StmtKind::kJump: return emit_jump(stmt->to<JumpStmt>());
      case StmtKind::kAttr:
        if (stmt->to<AttrStmt>().thread_var) refuse_gpu_threads();
        return emit(stmt->to<AttrStmt>().body);
      case StmtKind::kBlock: RELAXC_UNREACHABLE();
    }
  }

  [[noreturn]] static void refuse_gpu_threads() {
    throw Error(codes::kUnsupported, {}, "GPU threads cannot be compiled for a CPU")
        .help("use `T.parallel` or a plain loop");
  }

  void emit_allocation(const Buffer& buffer) {
    // The size saturates, so that an absurd one fails to be allocated instead of wrapping around.
    const PrimExprs extents =
        buffer->strides.empty() && !buffer->elem_offset
            ? buffer->shape
            : PrimExprs{flat_offset(buffer, mapped(buffer->shape, [](const PrimExpr& n) { return n - 1; })) + 1};
    const std::optional<Extents> known =
        constant_extents(mapped(extents, [](const PrimExpr& n) { return maximum(n, 0); }));
    if (known && Tensor::size_in_bytes(buffer->dtype, *known) <= kMaxStackBuffer) {
      llvm::AllocaInst* const memory =
          exprs_.stack_memory(llvm::ArrayType::get(ir().getInt8Ty(), Tensor::size_in_bytes(buffer->dtype, *known)));
      memory->setAlignment(llvm::Align(Bytes::kAlignment));
      exprs_.values[buffer->data] = memory;
      return;
    }
    Value* bytes = ir().getInt64(buffer->dtype.size());
    for (const PrimExpr& extent : extents) {
      Value* const factor = exprs_.emit(maximum(cast(kInt64, extent), 0));
      Value* const product = ir().CreateBinaryIntrinsic(llvm::Intrinsic::smul_with_overflow, bytes, factor);
      bytes = ir().CreateSelect(ir().CreateExtractValue(product, 1), ir().getInt64(INT64_MAX),
                                ir().CreateExtractValue(product, 0));
    }
    Value* const memory = exprs_.call_runtime(offsetof(KernelContext, allocate), ir().getPtrTy(), {bytes});
    llvm::cast<llvm::CallInst>(memory)->addRetAttr(llvm::Attribute::NoAlias);
    exprs_.propagate_failure(ir().CreateIsNull(memory));
    exprs_.values[buffer->data] = allocations_.emplace_back(memory);
  }

  void release_from(size_t first) {
    if (first >= allocations_.size()) return;
    exprs_.call_runtime(offsetof(KernelContext, release), ir().getVoidTy(), {allocations_[first]});
  }

  void emit_if(const IfStmt& branch) {
    Value* const condition = exprs_.emit(branch.condition);
    if (const auto* known = llvm::dyn_cast<llvm::ConstantInt>(condition)) {
      return emit(known->isOne() ? branch.then_body : branch.else_body);
    }
    llvm::BasicBlock* const then_block = exprs_.new_block("then");
    llvm::BasicBlock* const else_block = exprs_.new_block("else");
    llvm::BasicBlock* const after = exprs_.new_block("endif");
    ir().CreateCondBr(condition, then_block, else_block);
    emit_in(then_block, branch.then_body, after);
    emit_in(else_block, branch.else_body, after);
    ir().SetInsertPoint(after);
  }

  void emit_in(llvm::BasicBlock* block, const Body& body, llvm::BasicBlock* next) {
    ir().SetInsertPoint(block);
    emit(body);
    ir().CreateBr(next);
  }

  void emit_loop_body(llvm::BasicBlock* block, const Body& body, llvm::BasicBlock* next, llvm::BasicBlock* after) {
    loops_.push_back({next, after, allocations_.size()});
    emit_in(block, body, next);
    loops_.pop_back();
  }

  void emit_while(const WhileStmt& nest) {
    llvm::BasicBlock* const test = exprs_.new_block("while");
    llvm::BasicBlock* const body = exprs_.new_block("do");
    llvm::BasicBlock* const after = exprs_.new_block("endwhile");
    ir().CreateBr(test);
    ir().SetInsertPoint(test);
    count_iteration(nest);
    ir().CreateCondBr(exprs_.emit(cast(kBool, nest.condition)), body, after);
    emit_loop_body(body, nest.body, test, after);
    ir().SetInsertPoint(after);
  }

  void emit_jump(const JumpStmt& jump) {
    if (jump.target == JumpStmt::Target::kReturn) {
      if (jump.value && !result_dtype_.is_void()) {
        ir().CreateStore(exprs_.to_slot(exprs_.emit(cast(result_dtype_, jump.value)), result_dtype_),
                         function_->getArg(1));
      }
      ir().CreateRet(ir().getInt32(0));
    } else {
      RELAXC_ASSERT(!loops_.empty());
      release_from(loops_.back().allocations);
      ir().CreateBr(jump.target == JumpStmt::Target::kBreak ? loops_.back().after : loops_.back().next);
    }
    ir().SetInsertPoint(exprs_.new_block("unreachable"));
  }

  void emit_for(const ForStmt& nest) {
    if (nest.loop_kind == LoopKind::kThreadBinding) refuse_gpu_threads();
    const PrimExpr extent = cast(kInt64, nest.extent);
    const PrimExpr step = nest.step ? cast(kInt64, nest.step) : PrimExpr(1);
    Value* const first = exprs_.emit(cast(kInt64, nest.min));
    Value* const stride = exprs_.emit(
        checked(step > 0, step, codes::kInvalidArgument, "a loop's step must be positive, but is {}", {step}));
    Value* const count = exprs_.emit(ceildiv(extent, step));
    bool jumps = false;
    walk(nest.body, [&](const Stmt& stmt) { jumps |= stmt->is<JumpStmt>(); });

    if (nest.loop_kind == LoopKind::kParallel && !is_task_ && !jumps) return emit_parallel(nest, first, stride, count);
    const auto* known = llvm::dyn_cast<llvm::ConstantInt>(count);
    const int64_t copies = known ? known->getSExtValue() : INT64_MAX;
    if (nest.loop_kind != LoopKind::kUnrolled || jumps || copies > kMaxUnrolling / unrolling_) {
      return emit_iterations(nest, first, stride, ir().getInt64(0), count);
    }
    const int64_t outer = std::exchange(unrolling_, unrolling_ * std::max<int64_t>(copies, 1));
    for (int64_t i = 0; i < copies; ++i) {
      set_variable(nest, first, stride, ir().getInt64(i));
      emit(nest.body);
      count_iteration(nest);
    }
    unrolling_ = outer;
  }

  void set_variable(const ForStmt& nest, Value* first, Value* stride, Value* iteration) {
    Value* const value = ir().CreateNSWAdd(first, ir().CreateNSWMul(iteration, stride));
    exprs_.values[nest.var] = ir().CreateTrunc(value, exprs_.register_type(nest.var->dtype));
  }

  void count_iteration(const StmtNode& loop) {
    const StopPoint* point = find_in(scope_.stop_points, &loop);
    if (!point) return;
    counter_.count(ir().getInt64(point->steps));
    counter_.ask_if_due();
  }

  Value* length_between(Value* begin, Value* end) {
    return ir().CreateBinaryIntrinsic(llvm::Intrinsic::smax, ir().CreateSub(end, begin), ir().getInt64(0));
  }

  void emit_iterations(const ForStmt& nest, Value* first, Value* stride, Value* begin, Value* end) {
    const StopPoint* point = find_in(scope_.stop_points, &nest);
    const bool is_whole = point && point->stretch == StopPoint::kWholeLoop;
    if (point && point->stretch > 1 && !is_whole) return emit_in_stretches(nest, first, stride, begin, end, *point);
    if (is_whole) counter_.count(ir().CreateMul(length_between(begin, end), ir().getInt64(point->steps)));
    const Stretch all{ir().GetInsertBlock(), begin, end, exprs_.new_block("endfor")};
    llvm::BasicBlock* const body = exprs_.new_block("for");
    ir().CreateCondBr(ir().CreateICmpSLT(begin, end), body, all.after);
    ir().SetInsertPoint(body);
    emit_stretch(nest, first, stride, all, !is_whole);
  }

  /// All that concerns the first stretch comes before the loop, from where it can be hoisted.
  void emit_in_stretches(const ForStmt& nest, Value* first, Value* stride, Value* begin, Value* end,
                         const StopPoint& point) {
    const auto length_from = [&](Value* start) {
      return ir().CreateBinaryIntrinsic(llvm::Intrinsic::smin, length_between(start, end),
                                        ir().getInt64(point.stretch));
    };
    Value* const first_length = length_from(begin);
    Value* const first_stop = ir().CreateAdd(begin, first_length);
    counter_.count(ir().CreateMul(first_length, ir().getInt64(point.steps)));
    llvm::BasicBlock* const before = ir().GetInsertBlock();
    llvm::BasicBlock* const head = exprs_.new_block("stretch");
    llvm::BasicBlock* const body = exprs_.new_block("for");
    llvm::BasicBlock* const more = exprs_.new_block("more");
    llvm::BasicBlock* const after = exprs_.new_block("endfor");
    ir().CreateCondBr(ir().CreateICmpSLT(begin, end), head, after);

    ir().SetInsertPoint(head);
    llvm::PHINode* const start = ir().CreatePHI(ir().getInt64Ty(), 2, "start");
    llvm::PHINode* const stop = ir().CreatePHI(ir().getInt64Ty(), 2, "stop");
    start->addIncoming(begin, before);
    stop->addIncoming(first_stop, before);
    ir().CreateBr(body);
    ir().SetInsertPoint(body);
    emit_stretch(nest, first, stride, {head, start, stop, exprs_.new_block("endstretch")}, false);
    ir().CreateCondBr(ir().CreateICmpNE(stop, end), more, after,
                      llvm::MDBuilder(ir().getContext()).createUnlikelyBranchWeights());

    ir().SetInsertPoint(more);
    counter_.ask();
    start->addIncoming(stop, ir().GetInsertBlock());
    stop->addIncoming(ir().CreateAdd(stop, length_from(stop)), ir().GetInsertBlock());
    ir().CreateBr(head);
    ir().SetInsertPoint(after);
  }

  /// Tests at the bottom, so that what is invariant can be hoisted without further passes.
  void emit_stretch(const ForStmt& nest, Value* first, Value* stride, const Stretch& stretch, bool counts_each) {
    llvm::BasicBlock* const body = ir().GetInsertBlock();
    llvm::BasicBlock* const next = exprs_.new_block("next");
    llvm::PHINode* const iteration = ir().CreatePHI(ir().getInt64Ty(), 2, nest.var->text.substr(0, 40));
    set_variable(nest, first, stride, iteration);
    emit_loop_body(body, nest.body, next, stretch.after);
    ir().SetInsertPoint(next);
    if (counts_each) count_iteration(nest);
    Value* const following = ir().CreateAdd(iteration, ir().getInt64(1), "", true, true);
    ir().CreateCondBr(ir().CreateICmpNE(following, stretch.end), body, stretch.after);
    iteration->addIncoming(stretch.begin, stretch.before);
    iteration->addIncoming(following, ir().GetInsertBlock());
    ir().SetInsertPoint(stretch.after);
  }

  /// The variables from outside that `body` needs.
  PrimExprs captures(const Body& body) {
    PrimExprs used;
    const auto use_buffer = [&](const Buffer& buffer) {
      for (const PrimExpr& part :
           concatenated(concatenated(buffer->shape, buffer->strides), {buffer->data, buffer->elem_offset})) {
        if (part) collect_vars(part, used);
      }
    };
    walk(body, [&](const Stmt& stmt) {
      if (const auto* write = stmt->as<StoreStmt>()) use_buffer(write->buffer);
    });
    walk_exprs(body, [&](const PrimExpr& expr) {
      if (expr->buffer) use_buffer(expr->buffer);
      if (expr.is_var()) collect_vars(expr, used);
    });
    std::erase_if(used, [&](const PrimVar& var) { return !exprs_.values.contains(var); });
    return used;
  }

  void emit_parallel(const ForStmt& nest, Value* first, Value* stride, Value* count) {
    const PrimExprs inputs = concatenated({prim_var("first"), prim_var("stride")}, captures(nest.body));
    exprs_.values[inputs[0]] = first;
    exprs_.values[inputs[1]] = stride;
    // Constants are not passed, so that the task is compiled for them.
    PrimExprs passed = inputs;
    std::erase_if(passed, [&](const PrimVar& var) { return llvm::isa<llvm::Constant>(exprs_.values.at(var)); });
    const std::vector<Value*> captured = mapped(passed, [&](const PrimVar& var) { return exprs_.values.at(var); });

    llvm::Type* const pointer = ir().getPtrTy();
    llvm::Type* const index = ir().getInt64Ty();
    BodyEmitter task(scope_, "task", {pointer, index, index}, passed, captured);
    for (const PrimVar& var : inputs) task.exprs_.values.try_emplace(var, exprs_.values.at(var));
    task.is_task_ = true;
    task.emit_iterations(nest, task.exprs_.values.at(inputs[0]), task.exprs_.values.at(inputs[1]),
                         task.function_->getArg(1), task.function_->getArg(2));

    auto* const layout =
        llvm::StructType::get(ir().getContext(), mapped(captured, [](Value* v) { return v->getType(); }));
    llvm::Function* const entry = declare(scope_, "task_entry", {pointer, pointer, index, index});
    llvm::IRBuilder<> unpack(llvm::BasicBlock::Create(ir().getContext(), "entry", entry));
    std::vector<Value*> args = {entry->getArg(1), entry->getArg(2), entry->getArg(3)};
    Value* const closure = exprs_.stack_memory(layout);
    for (unsigned i = 0; i < captured.size(); ++i) {
      ir().CreateStore(captured[i], ir().CreateStructGEP(layout, closure, i));
      args.push_back(unpack.CreateLoad(captured[i]->getType(), unpack.CreateStructGEP(layout, entry->getArg(0), i)));
    }
    unpack.CreateRet(unpack.CreateCall(task.finish(), args));
    Value* const iterations = ir().CreateBinaryIntrinsic(llvm::Intrinsic::smax, count, ir().getInt64(0));
    exprs_.propagate_failure(ir().CreateIsNotNull(
        exprs_.call_runtime(offsetof(KernelContext, parallel_for), ir().getInt32Ty(), {entry, closure, iterations})));
  }

  const KernelScope& scope_;
  llvm::Function* function_;
  ExprEmitter exprs_;
  StepCounter counter_;
  DType result_dtype_;
  bool is_task_ = false;
  int64_t unrolling_ = 1;
  std::vector<Loop> loops_;
  /// From the runtime, and still alive.
  std::vector<Value*> allocations_;
};

}  // namespace

void emit_kernel(llvm::Module& module, const std::string& symbol, const PrimFunc& func, const Target& target) {
  const KernelScope scope{module, target, func->attrs.flag(attr::kNoAlias), plan_stop_points(func->body)};
  llvm::Type* const pointer = llvm::PointerType::get(module.getContext(), 0);
  llvm::Function* const entry = declare(scope, symbol, {pointer, pointer});
  entry->setLinkage(llvm::Function::ExternalLinkage);
  llvm::Value* const slots = entry->getArg(0);
  ExprEmitter unpack(entry, entry->getArg(1), target);

  const PrimExprs inputs = kernel_inputs(*func);
  std::vector<llvm::Value*> values;
  for (const PrimVar& input : inputs) {
    if (input->dtype.is_vector())
      throw Error(codes::kUnsupported, input->span, "the parameter `{}` is a vector", input);
    llvm::Value* const slot = unpack.ir.CreateConstGEP1_64(unpack.ir.getInt64Ty(), slots, values.size());
    values.push_back(unpack.from_slot(unpack.ir.CreateLoad(unpack.ir.getInt64Ty(), slot), input->dtype));
  }
  llvm::Function* const body = BodyEmitter(scope, "body", {pointer, pointer}, inputs, values).emit_kernel(*func);
  unpack.ir.CreateRet(unpack.ir.CreateCall(body, concatenated({entry->getArg(1), slots}, values)));
}

}  // namespace relaxc
