#include <unordered_set>

#include "analysis/aliases.h"
#include "analysis/effects.h"
#include "analysis/operations.h"
#include "arith/build.h"
#include "eval/evaluator.h"
#include "ir/mutator.h"
#include "ir/stmt_traverse.h"
#include "ir/traverse.h"
#include "ops/loop_context.h"
#include "runtime/thread_pool.h"
#include "support/containers.h"
#include "support/side_by_side.h"
#include "transform/cleanup.h"
#include "transform/fold_cost.h"
#include "transform/passes.h"
#include "transform/quantized.h"

namespace relaxc {
namespace {

/// Up to this many bytes in and out, interpreting a kernel is quicker than compiling it.
constexpr size_t kMaxInterpretedBytes = 16 << 10;
/// A result may be this large, or this many times its inputs. Beyond that it is cheaper to compute than to store.
constexpr size_t kFreeBytes = 1 << 20;
constexpr size_t kMaxGrowth = 4;
/// Packed weights may be this many times larger still, since they are padded after they are transformed.
constexpr size_t kPackingAllowance = 4;
/// What all the results in a function may add to the size of their inputs, besides `kMaxGrowth` times its constants.
constexpr size_t kFreeTotalBytes = 64 << 20;
/// A kernel may take this many steps, and more for each byte in and out. Beyond the first, it is not interpreted.
constexpr double kFreeSteps = 1 << 18;
constexpr double kStepsPerByte = 1 << 10;

bool is_constant(const Expr& expr) {
  switch (expr->kind) {
    case ExprKind::kTuple: return std::ranges::all_of(expr->to<TupleNode>().fields, is_constant);
    case ExprKind::kShape: return constant_extents(expr->to<ShapeNode>().extents).has_value();
    case ExprKind::kPrimValue: return expr->to<PrimValueNode>().value->kind == PrimKind::kConst;
    default:
      return expr->is<ConstantNode>() || expr->is<StringNode>() || expr->is<DTypeNode>() || expr->is<GlobalNode>();
  }
}

/// Tensors whose size is not known count for nothing.
size_t bytes_of(const Type& type) {
  if (const auto* tensor = type->as<TensorType>()) {
    const std::optional<Extents> shape = tensor->shape ? constant_extents(*tensor->shape) : std::nullopt;
    return shape ? Tensor::size_in_bytes(tensor->dtype, *shape) : 0;
  }
  size_t total = 0;
  if (const auto* tuple = type->as<TupleType>()) {
    for (const Type& field : tuple->fields) total += bytes_of(field);
  }
  return total;
}

Expr as_expr(const Value& value) {
  if (const auto* shape = value.as<Extents>()) return make_shape({shape->begin(), shape->end()});
  if (const auto* scalar = value.as<Scalar>()) return make_prim_value(prim_const(*scalar));
  if (const auto* fields = value.as<Values>()) return make_tuple(mapped(*fields, as_expr));
  return make_constant(value.tensor());
}

/// Whether running `func` surely ends, and does nothing but fill its outputs.
bool is_safe_to_run(const PrimFuncNode& func) {
  bool is_safe = true;
  walk(func.body, [&](const Stmt& stmt) { is_safe &= !stmt->is<WhileStmt>(); });
  walk_exprs(func.body, [&](const PrimExpr& expr) { is_safe &= !is_opaque_call(expr); });
  return is_safe;
}

void collect_constants(const Expr& value, std::unordered_set<Expr>& constants) {
  if (value->is<ConstantNode>()) constants.insert(value);
  if (value->is<CallNode>() || value->is<TupleNode>())
    for_each_child(value, [&](const Expr& child) { collect_constants(child, constants); });
}

using CompiledKernels = std::unordered_map<Expr, Callable, StructuralHash, StructuralEqual>;

/// Most weights differ in their first bytes.
struct StartHash {
  size_t operator()(std::string_view bytes) const {
    constexpr size_t kStart = 1024;
    return std::hash<std::string_view>()(bytes.substr(0, kStart)) ^ bytes.size();
  }
};
/// Nothing but kernels sees packed weights, so those that are equal can share their memory.
using PackedWeights = std::unordered_map<std::string_view, Bytes, StartHash>;

class Folder : public Mutator {
 public:
  Folder(Builder& builder, const Function& function, const KernelCompiler& compile, CompiledKernels& compiled,
         PackedWeights& packed)
      : Mutator(builder),
        aliases_(function, builder.module()),
        compile_(compile),
        compiled_(compiled),
        packed_(packed) {
    std::unordered_set<Expr> constants;
    for_each_binding(function, [&](const Binding& binding) { collect_constants(binding.value, constants); });
    for (const Expr& constant : constants) room_ += kMaxGrowth * bytes_of(constant->type);
    if (compile) compile_ahead(function);
  }

 private:
  /// Compiles, on several threads, the kernels of the calls whose arguments are constants already.
  void compile_ahead(const Function& function) {
    const size_t room = room_;
    surveyed_.emplace();
    for_each_binding(function, [&](const Binding& binding) {
      if (!binding.cast && binding.value->is<CallNode>()) fold(binding.value->to<CallNode>());
    });
    const auto entries = std::exchange(surveyed_, std::nullopt).value();
    room_ = room;
    run_side_by_side(entries.size(), available_threads(), [&](size_t i) {
      try {
        entries[i]->second = compile_(entries[i]->first->as<PrimFuncNode>());
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it is tried again in its turn.
      }
    });
  }

  void visit(const Binding& binding) override {
    if (binding.cast || binding.value->is<FunctionNode>() || aliases_.touches_written(binding))
      return Mutator::visit(binding);
    Expr value = mutate(binding.value);
    if (const auto* item = value->as<TupleItemNode>(); item && is_constant(item->tuple)) {
      value = Expr(item->tuple->to<TupleNode>().fields[item->index]);
    } else if (const Expr folded = value->is<CallNode>() ? fold(value->to<CallNode>()) : Expr()) {
      value = folded;
    }
    rebind(binding, value);
    if (is_constant(value) && !value->is<GlobalNode>()) replace(binding.var, value);
  }

  /// Null if the call stays.
  Expr fold(const CallNode& call) {
    const OpDef* op = call.op();
    if (!op || op->effect != Effect::kPure || decodes_weights(call)) return {};
    if (const auto extents = extents_of(call.type); extents && call.type->is<ShapeType>()) return make_shape(*extents);
    const auto* kernel = call.is_op("call_tir") ? builder().module().resolve<PrimFuncNode>(call.args[0]) : nullptr;
    const bool is_computation =
        op->has_loops() || op->expand || op->name == "tensor_to_shape" || op->name == "shape_to_tensor";
    if (!(kernel ? is_safe_to_run(*kernel) : is_computation) || !std::ranges::all_of(call.args, is_constant)) return {};
    bool is_closed = true;
    for_each_extent(call.type, [&](const PrimExpr& extent) { is_closed &= extent.as_int().has_value(); });
    if (!is_closed) return {};
    try {
      std::unordered_set<Expr> constants;
      collect_constants(&call, constants);
      size_t input = 0;
      for (const Expr& constant : constants) input += bytes_of(constant->type);
      const size_t output = bytes_of(call.type);
      const size_t charged = kernel && kernel->attrs.flag(kPacksWeights) ? output / kPackingAllowance : output;
      if (charged > kFreeBytes && charged / kMaxGrowth > input) return {};
      if (call.is_op("reshape"))
        return as_expr(call.args[0]->to<ConstantNode>().value.reshaped(value_of(call.args[1]).shape()));
      const size_t growth = charged - std::min(charged, input);
      if (growth > room_) return {};
      const std::optional<LoweredCall> lowered = op->has_loops() ? std::optional(lower_call(call)) : std::nullopt;
      const PrimFuncNode* loops = lowered ? lowered->kernel.func.get() : kernel;
      const auto bytes = static_cast<double>(input + output);
      const double steps = loops ? estimated_steps(*loops, std::sqrt(bytes)) : 0;
      if (steps > kFreeSteps + kStepsPerByte * bytes) return {};
      room_ -= growth;
      const bool compiles = compile_ && (input + output > kMaxInterpretedBytes || steps > kFreeSteps);
      if (compiles && kernel && call.args.size() == 2)
        return run(kernel, call.args[1]->to<TupleNode>().fields, call.type);
      if (compiles && lowered) return run(lowered->kernel.func, lowered->inputs, lowered->result_type);
      return surveyed_ ? Expr() : as_expr(value_of(&call));
    } catch (const Error&) {
      return {};  // It will fail again if it is ever reached.
    }
  }

  Value value_of(const Expr& closed) { return evaluate(builder().module(), closed); }

  Expr run(const PrimFunc& kernel, const Exprs& inputs, const Type& result) {
    const auto [entry, is_new] = compiled_.try_emplace(kernel);
    if (surveyed_) {
      if (is_new) surveyed_->push_back(&*entry);
      return {};
    }
    Values outputs;
    for (const Type& output : flatten_once(result)) {
      const auto* tensor = output->as<TensorType>();
      const std::optional<Extents> shape = tensor && tensor->shape ? constant_extents(*tensor->shape) : std::nullopt;
      if (!shape || tensor->dtype.is_void()) return {};
      outputs.emplace_back(Tensor::allocate(tensor->dtype, *shape));
    }
    if (!entry->second) entry->second = compile_(kernel);
    entry->second(concatenated(mapped(inputs, [&](const Expr& input) { return value_of(input); }), outputs));
    if (kernel->attrs.flag(kPacksWeights) && outputs.size() == 1) {
      Tensor packed = outputs[0].tensor();
      packed.bytes = packed_.try_emplace(packed.bytes.view(), packed.bytes).first->second;
      return make_constant(packed);
    }
    return as_expr(result->is<TupleType>() ? Value(outputs) : outputs[0]);
  }

  Aliases aliases_;
  const KernelCompiler& compile_;
  CompiledKernels& compiled_;
  PackedWeights& packed_;
  /// While there is one, nothing is run, and the kernels that would be compiled are only listed.
  std::optional<std::vector<CompiledKernels::value_type*>> surveyed_;
  size_t room_ = kFreeTotalBytes;
};

}  // namespace

Module fold_constants(const Module& module, const KernelCompiler& compile) {
  CompiledKernels compiled;
  PackedWeights packed;
  return map_functions(module, [&](Builder& builder, const Function& function) {
    return remove_dead_bindings(Folder(builder, function, compile, compiled, packed).mutate(function));
  });
}

}  // namespace relaxc
