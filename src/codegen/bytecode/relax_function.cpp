// Relax to bytecode.

#include "codegen/codegen.h"

#include "analysis/uses.h"
#include "arith/build.h"
#include "codegen/bytecode/function_writer.h"
#include "codegen/bytecode/kernel_entry.h"
#include "codegen/bytecode/scan_loop.h"
#include "ir/codes.h"
#include "ir/lattice.h"
#include "ir/op.h"
#include "ops/kernel.h"
#include "ops/loop.h"
#include "runtime/builtins.h"
#include "support/containers.h"

namespace relaxc {
namespace {

using Operands = std::vector<int32_t>;

/// Explains why the operator of `call` was not lowered.
[[noreturn]] void refuse(const CallNode& call) {
  const OpDef& op = *call.op();
  for (const Expr& arg : op.has_loops() || op.expand ? call.args : Exprs()) {
    for (const Type& type : flatten_once(arg->type)) {
      const auto* tensor = type->as<TensorType>();
      const auto* shape = type->as<ShapeType>();
      const bool is_vague =
          tensor ? tensor->rank == kUnknownRank || tensor->dtype.is_void() : shape && shape->rank == kUnknownRank;
      if (!is_vague) continue;
      throw Error(codes::kUnknownShape, call.span,
                  "{} needs the rank and dtype of {} to be compiled, but it is only known to be {}", op.name,
                  describe(arg), arg->type)
          .help("say what it is with `R.match_cast`");
    }
  }
  throw Error(codes::kUnsupported, call.span, "{} cannot be compiled for one CPU", op.name);
}

class FunctionCompiler {
 public:
  FunctionCompiler(ProgramWriter& program, const std::string& name, const Function& function)
      : program_(program), out_(program, name, function), uses_left_(count_uses(function)) {
    std::vector<FunctionWriter::Match> params;
    for (const Var& param : function->params) {
      registers_[param] = static_cast<int32_t>(params.size());
      params.push_back({registers_[param], param->type, strf("`{}`", param->name)});
    }
    out_.set_place(function->span);
    match(params);
    const int32_t result = compile(function->sequence());
    out_.set_place(function->span);
    if (!is_base_of(function->result_type, function->body->type)) {
      match({{result, function->result_type, strf("the result of `{}`", name)}});
    }
    out_.write({.opcode = Opcode::kReturn, .operands = {result}});
  }

  ProgramFunction finish() { return out_.finish(); }

 private:
  void match(const std::vector<FunctionWriter::Match>& matches) {
    out_.match(matches, [&](const Var& var) { return registers_.at(var); });
  }

  int32_t compile(const SeqNode& sequence) {
    for (const BindingBlock& block : sequence.blocks) {
      for (const Binding& binding : block.bindings) {
        try {
          compile(binding);
        } catch (Error& error) {
          throw error.locate(binding.span);
        }
      }
    }
    return operand(sequence.result);
  }

  void compile(const Binding& binding) {
    out_.set_place(binding.value->is<CallNode>() ? binding.value->span.or_else(binding.span) : binding.span);
    const Operands outer = std::exchange(temporaries_, {});
    const int32_t result = registers_[binding.var] = compile(binding.value);
    if (binding.cast) match({{result, binding.cast, describe(binding.value)}});

    // A register is reused once its last user has run. The bindings inside an `if` count for themselves.
    for (const int32_t temporary : std::exchange(temporaries_, outer)) out_.free_register(temporary);
    if (binding.value->is<IfNode>()) return;
    for_each_var_use(binding, [&](const Var& var) {
      if (--uses_left_[var] == 0) out_.free_register(registers_.at(var));
    });
    if (!uses_left_.contains(binding.var)) out_.free_register(result);
  }

  /// Returns a new register, or a constant.
  int32_t compile(const Expr& value) {
    switch (value->kind) {
      case ExprKind::kVar: return out_.write_value(Opcode::kMove, 0, {operand(value)});
      case ExprKind::kConstant: return program_.constant(value->to<ConstantNode>().value);
      case ExprKind::kString: return program_.constant(value->to<StringNode>().value);
      case ExprKind::kDType: return program_.constant(value->to<DTypeNode>().value);
      case ExprKind::kExternFunc: {
        const auto& named = value->to<ExternFuncNode>();
        if (names_kernel(program_.module(), named)) return compile(program_.module().global(named.symbol));
        return out_.write_value(Opcode::kExtern, program_.text(named.symbol), {});
      }
      case ExprKind::kTuple: return out_.write_value(Opcode::kTuple, 0, operands(value->to<TupleNode>().fields));
      case ExprKind::kGlobal: {
        const std::string& name = value->to<GlobalNode>().name;
        const Expr function = program_.module().find(name);
        return function->is<ExternFuncNode>() ? compile(function)
                                              : out_.write_value(Opcode::kFunction, program_.function(name), {});
      }
      case ExprKind::kShape: {
        const PrimExprs& extents = value->to<ShapeNode>().extents;
        if (const std::optional<Extents> known = constant_extents(extents)) return program_.constant(*known);
        return out_.write_value(Opcode::kShape, 0, mapped(extents, [&](const PrimExpr& e) { return out_.slot_of(e); }));
      }
      case ExprKind::kPrimValue: {
        const PrimExpr& prim = value->to<PrimValueNode>().value;
        if (prim->kind == PrimKind::kConst) return program_.constant(prim->value);
        return out_.write_value(Opcode::kScalar, 0, {out_.slot_of(prim)}, prim->dtype);
      }
      case ExprKind::kTupleItem: {
        const auto& item = value->to<TupleItemNode>();
        return out_.write_value(Opcode::kField, static_cast<int32_t>(item.index), {operand(item.tuple)});
      }
      case ExprKind::kIf: return compile_if(value->to<IfNode>());
      case ExprKind::kCall: return compile_call(value->to<CallNode>());
      default: throw Error(codes::kUnsupported, value->span, "{} cannot be compiled as a value", describe(value));
    }
  }

  int32_t temporary(int32_t operand) { return temporaries_.emplace_back(operand); }

  int32_t operand(const Expr& leaf) {
    return leaf->is<VarNode>() ? registers_.at(leaf->as<VarNode>()) : temporary(compile(leaf));
  }

  Operands operands(const Exprs& leaves) {
    return mapped(leaves, [&](const Expr& leaf) { return operand(leaf); });
  }

  int32_t compile_if(const IfNode& branch) {
    const size_t test = out_.write({.opcode = Opcode::kJumpUnless, .operands = {operand(branch.condition)}});
    const int32_t result = out_.new_register();
    const auto compile_branch = [&](const Expr& body) {
      out_.in_branch(
          [&] { out_.write({.opcode = Opcode::kMove, .result = result, .operands = {compile(body->to<SeqNode>())}}); });
    };
    compile_branch(branch.then_branch);
    const size_t exit = out_.write({.opcode = Opcode::kJump});
    out_.land(test);
    compile_branch(branch.else_branch);
    out_.land(exit);
    return result;
  }

  int32_t call_function(const Expr& callee, Operands args) {
    if (callee->is<GlobalNode>() && !program_.module().resolve<ExternFuncNode>(callee)) {
      return out_.write_value(Opcode::kCall, program_.function(callee->to<GlobalNode>().name), std::move(args));
    }
    return out_.write_value(Opcode::kCallValue, 0, concatenated({operand(callee)}, args));
  }

  int32_t call_builtin(std::string_view name, Operands args) {
    return out_.write_value(Opcode::kBuiltin, program_.builtin(std::string(name)), std::move(args));
  }

  int32_t compile_call(const CallNode& call) {
    if (const std::optional<KernelCall> parts = as_kernel_call(&call)) return compile_with_outputs(*parts);
    if (const std::optional<Scan> scan = as_scan(&call)) return compile_scan(*scan, call.type);
    if (call.is_op("call_dps_packed")) {
      KernelCall parts{.callee = call.args[0],
                       .inputs = call.args[1]->to<TupleNode>().fields,
                       .returns_tuple = call.type->is<TupleType>()};
      for (const Type& output : flatten_once(call.type_args[0])) parts.outputs.emplace_back(output->as<TensorType>());
      parts.in_place.assign(parts.outputs.size(), -1);
      return compile_with_outputs(parts);
    }
    const OpDef* op = call.op();
    if (op && !find_builtin(op->name)) refuse(call);
    const int32_t result =
        op ? call_builtin(op->name, operands(call.args)) : call_function(call.callee, operands(call.args));
    // The type of what a registered function or a closure returns is only a claim.
    if (!call.type_args.empty())
      match({{result, call.type, "the result of " + describe(op ? call.args[0] : call.callee)}});
    return result;
  }

  int32_t compile_scan(const Scan& scan, const Type& type) {
    const ScanOperands given{operand(scan.count), operands(scan.state), operands(scan.joined), operands(scan.inputs),
                             scan.is_conditional};
    const int32_t result =
        write_scan(program_, out_, given, [&](Operands args) { return call_function(scan.body, std::move(args)); });
    match({{result, type, "the result of builtin.scan"}});
    return result;
  }

  int32_t compile_with_outputs(const KernelCall& call) {
    const Operands inputs = operands(call.inputs);
    Operands args = inputs;
    Operands results;
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      if (call.in_place[i] >= 0) {
        results.push_back(inputs[call.in_place[i]]);
        continue;
      }
      const Ref<TensorType>& type = call.outputs[i];
      if (!type || type->dtype.is_void()) {
        throw Error(codes::kUnknownShape, {}, "an output cannot be allocated unless it is a tensor with a dtype");
      }
      const int32_t shape = operand(type->shape ? make_shape(*type->shape) : Expr(type->shape_var));
      results.push_back(temporary(call_builtin("builtin.alloc_tensor", {shape, program_.constant(type->dtype)})));
      args.push_back(results.back());
    }
    if (call.trailing_scalars) {
      const int32_t scalars = operand(call.trailing_scalars);
      const auto* kernel = program_.module().resolve<PrimFuncNode>(call.callee);
      for (int32_t i = 0; i < call.trailing_scalars->type->to<ShapeType>().rank; ++i) {
        const DType dtype =
            kernel && args.size() < kernel->params.size() ? kernel->params[args.size()].var->dtype : kInt64;
        args.push_back(
            temporary(out_.write_value(Opcode::kScalar, 0, {out_.write_slot(Opcode::kExtent, i, {scalars})}, dtype)));
      }
    }
    temporary(call_function(call.callee, std::move(args)));
    return out_.write_value(call.returns_tuple ? Opcode::kTuple : Opcode::kMove, 0, std::move(results));
  }

  ProgramWriter& program_;
  FunctionWriter out_;
  std::unordered_map<Var, int32_t> registers_;
  std::unordered_map<Var, int> uses_left_;
  /// Registers that the current binding needs only for itself.
  Operands temporaries_;
};

}  // namespace

Program generate_program(Module module, const Target& target, const Dump& dump) {
  ProgramWriter program(module);
  for (const auto& [name, function] : module.functions) {
    try {
      if (const auto* relax = function->as<FunctionNode>())
        program.define(FunctionCompiler(program, name, relax).finish());
      if (const auto* kernel = function->as<PrimFuncNode>()) define_kernel_entry(program, name, kernel);
    } catch (Error& error) {
      throw error.locate(function->span);
    }
  }
  module = {};
  return program.finish(target, dump);
}

}  // namespace relaxc
