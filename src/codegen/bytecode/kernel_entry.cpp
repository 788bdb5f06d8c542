#include "codegen/bytecode/kernel_entry.h"

#include <unordered_map>

#include "analysis/operations.h"
#include "arith/analyzer.h"
#include "arith/build.h"
#include "codegen/bytecode/function_writer.h"
#include "ir/stmt_traverse.h"
#include "support/codes.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// What `func` does with memory, by the data variable of its buffer. It only reads any that is left out.
std::unordered_map<PrimVar, Use> uses_of(const PrimFuncNode& func) {
  std::unordered_map<PrimVar, Use> uses;
  std::vector<const SubBuffer*> parts;
  walk(func.body, [&](const Stmt& stmt) {
    if (const auto* write = stmt->as<StoreStmt>()) uses[write->buffer->data] = Use::kWrite;
    if (const auto* block = stmt->as<BlockStmt>()) {
      for (const SubBuffer& part : block->sub_buffers) parts.push_back(&part);
    }
  });
  walk_exprs(func.body, [&](const PrimExpr& expr) {
    if (expr.is_var() && expr->dtype.is_handle()) uses.emplace(expr, Use::kUnknown);
  });
  for (const SubBuffer* part : reversed(parts)) {
    const Use* use = find_in(uses, part->buffer->data);
    if (!use) continue;
    Use& of_whole = uses[part->source.buffer->data];
    if (of_whole != Use::kWrite) of_whole = *use;
  }
  return uses;
}

/// Checks the arguments against the parameters of `func`, and defines all that those define.
void match_arguments(FunctionWriter& out, const std::string& name, const PrimFunc& func) {
  std::vector<FunctionWriter::Match> matches;
  for (const PrimParam& param : func->params) {
    if (!param.buffer && param.var->dtype.is_handle()) continue;
    // Built by hand, since extents here may be narrower than the int64 of a Relax type.
    TensorType tensor;
    if (param.buffer) {
      tensor.dtype = param.buffer->dtype;
      tensor.rank = static_cast<int>(param.buffer->shape.size());
      tensor.shape = param.buffer->shape;
    }
    matches.push_back({static_cast<int32_t>(&param - func->params.data()),
                       param.buffer ? Type(make(tensor)) : prim_type(param.var),
                       strf("`{}` of `{}`", param.buffer ? param.buffer->name : param.var->text, name)});
  }
  out.match(matches, [](const Var&) -> int32_t { RELAXC_UNREACHABLE(); });

  const std::unordered_map<PrimVar, Use> uses = uses_of(*func);
  for (int32_t i = 0; i < std::ssize(func->params); ++i) {
    const auto& [var, buffer] = func->params[i];
    if (!buffer && var->dtype.is_handle()) out.define(var, out.slot_of(0));
    if (!buffer) continue;
    const Use use = uses.contains(buffer->data) ? uses.at(buffer->data) : Use::kRead;
    out.define(buffer->data, out.write_slot(Opcode::kData, static_cast<int32_t>(use), {i}));
    // Tensors are dense, so strides and an offset can only name or restate that.
    const auto settle = [&](const PrimExpr& declared, const PrimExpr& dense) {
      if (declared.is_var() && !out.is_defined(declared)) return out.define(declared, out.slot_of(dense));
      if (Analyzer().can_prove_equal(declared, dense)) return;
      throw Error(codes::kUnsupported, func->span, "`{}` of `{}` is not dense, but tensors always are", buffer->name,
                  name);
    };
    for (auto stride = buffer->strides.begin(); stride != buffer->strides.end(); ++stride) {
      settle(*stride, product({buffer->shape.begin() + (stride - buffer->strides.begin()) + 1, buffer->shape.end()}));
    }
    if (buffer->elem_offset) settle(buffer->elem_offset, 0);
  }
}

ProgramFunction compile_counter(ProgramWriter& program, const std::string& name, const PrimFunc& func,
                                const PrimExpr& operations) {
  FunctionWriter out(program, name + ".operations", func);
  match_arguments(out, name, func);
  out.write({.opcode = Opcode::kReturn,
             .operands = {out.write_value(Opcode::kScalar, 0, {out.slot_of(cast(kInt64, operations))}, kInt64)}});
  return out.finish();
}

}  // namespace

void define_kernel_entry(ProgramWriter& program, const std::string& name, const PrimFunc& func) {
  const int32_t kernel = program.kernel(name, func);
  FunctionWriter out(program, name, func);
  match_arguments(out, name, func);
  const int32_t slot = out.write_slot(
      Opcode::kLaunch, kernel, mapped(kernel_inputs(*func), [&](const PrimVar& input) { return out.slot_of(input); }));
  const int32_t result = func->result_dtype.is_void() ? program.constant(Value(Values()))
                                                      : out.write_value(Opcode::kScalar, 0, {slot}, func->result_dtype);
  out.write({.opcode = Opcode::kReturn, .operands = {result}});
  program.define(out.finish());
  if (const PrimExpr operations = stated_operations(*func)) {
    program.define_counter(kernel, compile_counter(program, name, func, operations));
  }
}

}  // namespace relaxc
