#include "eval/evaluator.h"

#include "analysis/uses.h"
#include "eval/prim_func.h"
#include "eval/relax_frame.h"
#include "ir/codes.h"
#include "ops/loop.h"
#include "ops/loop_context.h"
#include "runtime/builtins.h"
#include "runtime/registry.h"
#include "support/cancellation.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// Counts the calls under way on this thread, so that endless recursion is an error before the stack runs out.
class CallDepth {
 public:
  static constexpr int kLimit = 1000;

  CallDepth() {
    if (depth() == kLimit) throw Error(codes::kLimit, {}, "calls are nested more than {} deep", kLimit);
    ++depth();
  }
  CallDepth(const CallDepth&) = delete;
  CallDepth& operator=(const CallDepth&) = delete;
  ~CallDepth() { --depth(); }

 private:
  static int& depth() {
    thread_local int calls = 0;
    return calls;
  }
};

/// An expression that stands for `value` in a call at concrete shapes. Each variable that it makes is bound in `frame`.
Expr concrete_argument(const Expr& original, const Value& value, RelaxFrame& frame) {
  if (original && original->is<ConstantNode>()) return original;
  if (const auto* scalar = value.as<Scalar>()) return make_prim_value(prim_const(*scalar));
  if (const auto* shape = value.as<Extents>()) return make_shape({shape->begin(), shape->end()});
  if (const auto* text = value.as<std::string>()) return make_string(*text);
  if (const auto* dtype = value.as<DType>()) return make_dtype(*dtype);
  if (const auto* fields = value.as<Values>()) {
    const TupleNode* written = original ? original->as<TupleNode>() : nullptr;
    Exprs parts;
    for (const Value& field : *fields) {
      parts.push_back(concrete_argument(written ? written->fields[parts.size()] : Expr(), field, frame));
    }
    return make_tuple(std::move(parts));
  }
  const auto* tensor = value.as<Tensor>();
  if (tensor && !is_computable(tensor->dtype))
    throw Error(codes::kUnsupported, {}, "cannot compute with {}", tensor->dtype);
  const Type type = tensor ? tensor_type({tensor->shape.begin(), tensor->shape.end()}, tensor->dtype) : object_type();
  const Var var = make_var(original && original->is<VarNode>() ? original->to<VarNode>().name : "a field", type);
  frame.bind(var, value);
  return var;
}

/// Checks what the type rule of `call` assumed about the symbols in its arguments, in order to give the type it gave.
void check_requirements(const CallNode& call, RelaxFrame& frame) {
  TypeContext context(call);
  call.op()->infer(context);
  for (const PrimExpr& requirement : context.requirements()) {
    if (frame.can_evaluate(requirement)) frame.evaluate(requirement);
  }
}

class Evaluator {
 public:
  explicit Evaluator(const Module& module) : module_(module) {}

  Value call_global(std::string_view name, Arguments args) {
    const Expr function = module_.find(name);
    if (!function)
      throw Error(codes::kUndefinedName, {}, "there is no function `{}`", name).suggest(name, module_.names());
    if (const auto* kernel = function->as<PrimFuncNode>()) return run_prim_func(*kernel, name, args);
    if (const auto* registered = function->as<ExternFuncNode>()) return registered_function(registered->symbol)(args);
    return call_function(function->to<FunctionNode>(), name, args, RelaxFrame());
  }

  Value evaluate(const Expr& expr, RelaxFrame& frame) {
    switch (expr->kind) {
      case ExprKind::kVar: return frame[expr->as<VarNode>()];
      case ExprKind::kConstant: return expr->to<ConstantNode>().value;
      case ExprKind::kShape: return frame.evaluate(expr->to<ShapeNode>().extents);
      case ExprKind::kPrimValue: return frame.evaluate(expr->to<PrimValueNode>().value);
      case ExprKind::kString: return expr->to<StringNode>().value;
      case ExprKind::kDType: return expr->to<DTypeNode>().value;
      case ExprKind::kTuple: return Value(evaluate(expr->to<TupleNode>().fields, frame));
      case ExprKind::kTupleItem: return project(expr->to<TupleItemNode>(), frame);
      case ExprKind::kCall: return call(expr->to<CallNode>(), frame);
      case ExprKind::kIf: {
        const auto& branch = expr->to<IfNode>();
        return evaluate(evaluate(branch.condition, frame).truth() ? branch.then_branch : branch.else_branch, frame);
      }
      case ExprKind::kSeq: return run(expr->to<SeqNode>(), frame);
      default: return function_value(expr, {}, frame);
    }
  }

 private:
  Values evaluate(const Exprs& exprs, RelaxFrame& frame) {
    return mapped(exprs, [&](const Expr& expr) { return evaluate(expr, frame); });
  }

  Value project(const TupleItemNode& item, RelaxFrame& frame) {
    const Value tuple = evaluate(item.tuple, frame);
    if (item.index >= 0 && item.index < std::ssize(tuple.tuple())) return tuple.tuple()[item.index];
    throw Error(codes::kIndexOutOfRange, item.span, "{} has no field {}", describe(tuple), item.index);
  }

  Value run(const SeqNode& sequence, RelaxFrame& frame) {
    for (const BindingBlock& block : sequence.blocks) {
      for (const Binding& binding : block.bindings) {
        try {
          run(binding, frame);
        } catch (Error& error) {
          throw error.locate(binding.span.or_else(binding.value->span));
        }
      }
    }
    return evaluate(sequence.result, frame);
  }

  void run(const Binding& binding, RelaxFrame& frame) {
    stop_if_asked();
    const Expr& expr = binding.value;
    Value value = expr->is<FunctionNode>() ? function_value(expr, binding.var, frame) : evaluate(expr, frame);
    if (binding.cast) {
      frame.define_symbols(binding.cast, value);
      frame.check(binding.cast, value, describe(expr));
    }
    frame.bind(binding.var, std::move(value));
  }

  /// `frame` holds what the function captured.
  Value call_function(const FunctionNode& function, std::string_view name, Arguments args, RelaxFrame frame) {
    const CallDepth depth;
    const Vars& params = function.params;
    if (args.size() != params.size()) {
      throw Error(codes::kArgumentCount, {}, "`{}` takes {}, but is given {}", name, counted(params.size(), "argument"),
                  args.size());
    }
    for (size_t i = 0; i < args.size(); ++i) {
      frame.bind(params[i], args[i]);
      frame.define_symbols(params[i]->type, args[i]);
    }
    for (size_t i = 0; i < args.size(); ++i) frame.check(params[i]->type, args[i], strf("`{}`", params[i]->name));
    Value result = evaluate(function.body, frame);
    if (function.result_type) frame.check(function.result_type, result, strf("the result of `{}`", name));
    return result;
  }

  /// A local function with what it captured. It is given itself when it is called, so that it holds no cycle.
  struct Closure {
    Value operator()(Arguments args) const {
      RelaxFrame frame = *captured;
      if (self) frame.bind(self, Value(Callable(*this)));
      return Evaluator(module).call_function(*function, self ? self->name : "function", args, std::move(frame));
    }

    std::shared_ptr<const Module> module;
    Function function;
    Var self;
    std::shared_ptr<const RelaxFrame> captured;
  };

  explicit Evaluator(const std::shared_ptr<const Module>& module) : module_(*module), shared_(module) {}

  /// A function as a value, which may outlive the module that the evaluator was given. `self` may be null.
  Value function_value(const Expr& expr, const Var& self, const RelaxFrame& frame) {
    if (const auto* registered = expr->as<ExternFuncNode>()) {
      if (names_kernel(module_, *registered)) return function_value(module_.global(registered->symbol), self, frame);
      return Value([symbol = registered->symbol](Arguments args) { return registered_function(symbol)(args); });
    }
    if (!shared_) shared_ = std::make_shared<const Module>(module_);
    if (const auto* local = expr->as<FunctionNode>()) {
      return Value(Callable(Closure{shared_, local, self, std::make_shared<const RelaxFrame>(frame)}));
    }
    if (!expr->is<GlobalNode>()) throw Error(codes::kNotCallable, expr->span, "{} is not a value", describe(expr));
    return Value([module = shared_, name = expr->to<GlobalNode>().name](Arguments args) {
      return Evaluator(module).call_global(name, args);
    });
  }

  Value invoke(const Expr& callee, Arguments args, RelaxFrame& frame) {
    if (const auto* global = callee->as<GlobalNode>()) return call_global(global->name, args);
    const Value function = evaluate(callee, frame);
    return (function.as<std::string>() ? registered_function(function.string()) : function.function())(args);
  }

  Value call(const CallNode& call, RelaxFrame& frame) {
    if (!call.op()) return invoke(call.callee, evaluate(call.args, frame), frame);
    try {
      return call_operator(call, frame);
    } catch (Error& error) {
      throw error.locate(call.span);
    }
  }

  Value call_operator(const CallNode& call, RelaxFrame& frame) {
    const OpDef& op = *call.op();
    if (op.name.starts_with("call_tir") || op.name == "call_dps_packed") {
      return call_with_outputs(call, frame);
    }
    if (const std::optional<Scan> scan = as_scan(&call)) return run(*scan, call.type, frame);
    const Values args = evaluate(call.args, frame);
    Builtin& builtin = builtins_[&op];
    if (!builtin) builtin = find_builtin(op.name);
    if (builtin) return builtin(args);
    if (!op.has_loops() && !op.expand && op.infer) {
      throw Error(codes::kUnsupported, {}, "R.{} can be checked and printed, but not run", op.name);
    }
    if (call.type && op.infer) check_requirements(call, frame);
    Value result = compute(call, args);
    if (call.type) frame.check(call.type, result, strf("the result of {}", op.name));
    return result;
  }

  Value run(const Scan& scan, const Type& type, RelaxFrame& frame) {
    Values state = evaluate(scan.state, frame);
    Values growing = mapped(evaluate(scan.joined, frame), [](const Value& first) { return Value(Values{first}); });
    const Values inputs = evaluate(scan.inputs, frame);
    const int64_t count = evaluate(scan.count, frame).shape()[0];
    for (int64_t i = 0; i < count; ++i) {
      stop_if_asked();
      const Value step = invoke(scan.body, concatenated(concatenated({Value(Extents{i})}, state), inputs), frame);
      auto next = step.tuple().begin();
      for (Value& each : state) each = *next++;
      for (Value& each : growing) each = find_builtin("builtin.grow")(Values{each, *next++});
      if (scan.is_conditional && !next->truth()) break;
    }
    Value result(concatenated(state, mapped(growing, [](const Value& each) { return each.tuple()[0]; })));
    frame.check(type, result, "the result of builtin.scan");
    return result;
  }

  Value call_with_outputs(const CallNode& call, RelaxFrame& frame) {
    Values args = evaluate(call.args[1], frame).tuple();
    const AttrValue& in_place = call.attrs["inplace_indices"];
    Values results;
    for (const Type& output : flatten_once(call.type_args[0])) {
      const int64_t input = in_place.is_none() ? -1 : AttrTraits<Ints>::read(in_place)[results.size()];
      const auto* type = output->as<TensorType>();
      if (!type) throw Error(codes::kUnsupported, {}, "cannot allocate {}", output);
      if (input < 0) args.emplace_back(poisoned_tensor(type->dtype, frame.shape_of(*type)));
      // A constant belongs to the module, and must be the same on the next call.
      const auto* written = call.args[1]->as<TupleNode>();
      if (input >= 0 && written && written->fields[input]->is<ConstantNode>())
        args[input] = args[input].tensor().clone();
      results.push_back(input < 0 ? args.back() : args[input]);
    }
    if (call.args.size() > 2) {
      const Value scalars = evaluate(call.args[2], frame);
      for (const int64_t scalar : scalars.shape()) args.emplace_back(Scalar{kInt64, scalar});
    }
    invoke(call.args[0], args, frame);
    return call.type_args[0]->is<TupleType>() ? Value(std::move(results)) : results.front();
  }

  /// Runs the operator's own definition, made for the shapes that the arguments have now.
  static Value compute(const CallNode& call, const Values& args) {
    RelaxFrame frame;
    Exprs operands;
    for (size_t i = 0; i < args.size(); ++i) operands.push_back(concrete_argument(call.args[i], args[i], frame));
    Builder builder;
    builder.begin_sequence();
    Expr result = builder.normalize(make_call(call.callee, operands, call.attrs, call.type_args, call.span));
    if (const CallNode* concrete = as_op_call(result, call.op()->name); concrete && call.op()->expand) {
      result = call.op()->expand(builder, *concrete);
    } else if (concrete) {
      const LoweredCall lowered = lower_call(*concrete);
      const std::string name(call.op()->name);
      result = call_kernel(builder, name, lowered.kernel, lowered.inputs, lowered.result_type);
    }
    const Expr body = builder.end_sequence(result);
    return Evaluator(builder.module()).evaluate(body, frame);
  }

  const Module& module_;
  /// A copy of the module, made once a function value needs one.
  std::shared_ptr<const Module> shared_;
  std::unordered_map<const OpDef*, Builtin> builtins_;
};

}  // namespace

Value evaluate(const Module& module, std::string_view function, Arguments args) {
  return Evaluator(module).call_global(function, args);
}

Value evaluate(const Module& module, const Expr& closed) {
  RelaxFrame frame;
  return Evaluator(module).evaluate(closed, frame);
}

}  // namespace relaxc
