#include "schedule/shared_tables.h"

#include "analysis/lower_to_loops.h"
#include "arith/build.h"
#include "ir/stmt_traverse.h"
#include "ir/traverse.h"
#include "ops/kernel.h"
#include "ops/registry.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// Panels are slower to look up in, which a smaller table does not make up for.
constexpr size_t kSmallestTable = 1 << 14;

/// The kernel of `value`, if that calls one which only picks elements by data and maps them.
PrimFunc as_lookup(const Module& module, const Expr& value) {
  const CallNode* call = as_op_call(value, "call_tir");
  const PrimFunc func = call ? module.resolve<PrimFuncNode>(call->args[0]) : nullptr;
  if (!func || !func->attrs.flag(attr::kInBounds) || func->attrs.flag(attr::kIsScheduled)) return {};
  bool looks_up = false;
  bool multiplies = false;
  walk_exprs(func->body,
             [&](const PrimExpr& e) { looks_up |= e->buffer && std::ranges::any_of(e->operands, has_load); });
  walk(func->body, [&](const Stmt& stmt) {
    const auto* block = stmt->as<BlockStmt>();
    multiplies |= block && std::ranges::count(block->axes, AxisKind::kReduce, &BlockAxis::kind) > 0;
  });
  return looks_up && !multiplies ? func : PrimFunc();
}

bool is_same(const Tensor& a, const Tensor& b) {
  return a.dtype == b.dtype && a.shape == b.shape &&
         (a.bytes.data() == b.bytes.data() || a.bytes.view() == b.bytes.view());
}

bool is_transpose(const Tensor& a, const Tensor& b) {
  if (a.dtype != b.dtype || a.shape != Extents(Ints{b.shape[1], b.shape[0]})) return false;
  const size_t size = a.dtype.size();
  const auto element = [&](const Tensor& matrix, int64_t row, int64_t column) {
    return matrix.bytes.view().substr((row * matrix.shape[1] + column) * size, size);
  };
  // In strips, so that both stay in cache.
  constexpr int64_t kStrip = 64;
  for (int64_t first = 0; first < b.shape[0]; first += kStrip) {
    for (int64_t column = 0; column < b.shape[1]; ++column) {
      for (int64_t row = first; row < std::min(first + kStrip, b.shape[0]); ++row) {
        if (element(a, column, row) != element(b, row, column)) return false;
      }
    }
  }
  return true;
}

const Tensor& tensor_of(const Expr& constant) { return constant->to<ConstantNode>().value; }

class Redirector : public StmtMutator {
 public:
  using StmtMutator::mutate;

  PrimExpr mutate(const PrimExpr& expr) override {
    PrimExpr result = StmtMutator::mutate(expr);
    const PackedTable* const* table = result && result->buffer ? find_in(tables, result->buffer) : nullptr;
    if (!table) return result;
    const PrimExprs at = result->indices();
    return substitute((*table)->element, {{(*table)->indices[0], at[0]}, {(*table)->indices[1], at[1]}});
  }

  std::unordered_map<Buffer, const PackedTable*> tables;
};

}  // namespace

SharedTables::SharedTables(const Module& module) {
  for (const auto& [name, function] : module.functions) {
    if (!function->is<FunctionNode>()) continue;
    walk(function, [&](const Expr& expr) {
      const std::optional<KernelCall> call = as_kernel_call(expr);
      for (const Expr& input : call ? call->inputs : Exprs()) {
        const bool is_large = input->is<ConstantNode>() && tensor_of(input).shape.size() == 2 &&
                              tensor_of(input).bytes.size() >= kSmallestTable;
        if (is_large && as_lookup(module, expr)) tables_.push_back({input});
      }
    });
  }
}

bool SharedTables::is_looked_up(const Tensor& constant) const {
  return std::ranges::any_of(tables_, [&](const Table& table) {
    return is_same(constant, tensor_of(table.constant)) || is_transpose(constant, tensor_of(table.constant));
  });
}

void SharedTables::add_panels(const Expr& source, const PrimFunc& packer, const PackedTable& packed) {
  for (Table& table : tables_) {
    const bool is_transposed = !is_same(tensor_of(source), tensor_of(table.constant));
    if (table.packer || (is_transposed && !is_transpose(tensor_of(source), tensor_of(table.constant)))) continue;
    table = {table.constant, packer, source, packed};
    if (is_transposed) std::ranges::reverse(table.packed.indices);
  }
}

Expr SharedTables::reading_panels(Builder& builder, const Expr& value) const {
  const auto table_of = [&](const Expr& input) {
    const auto found = std::ranges::find(tables_, input, &Table::constant);
    return found != tables_.end() && found->packer ? &*found : nullptr;
  };
  const std::optional<KernelCall> call = as_kernel_call(value);
  const PrimFunc lookup =
      call && std::ranges::any_of(call->inputs, table_of) ? as_lookup(builder.module(), value) : PrimFunc();
  if (!call || !lookup) return {};
  const PrimFunc loops = lower_to_loops(lookup);
  std::vector<PrimParam> params = loops->params;
  Exprs inputs = call->inputs;
  Redirector redirector;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Table* table = table_of(inputs[i]);
    if (!table) continue;
    const Buffer& panels = table->packed.panels;
    const auto is_taken = [&](const PrimParam& param) { return param.buffer == panels; };
    if (std::ranges::any_of(params, is_taken)) continue;
    redirector.tables[params[i].buffer] = &table->packed;
    params[i] = buffer_param(panels);
    inputs[i] =
        call_kernel(builder, "pack", {table->packer, {}}, {table->source}, tensor_type(panels->shape, panels->dtype));
  }
  Attrs attrs = loops->attrs;
  attrs.erase(attr::kGlobalSymbol);
  StmtMutator copier;
  copier.refreshes = true;
  const PrimFunc func =
      copier.mutate(make_prim_func(params, redirector.mutate(loops->body), attrs, kVoid, loops->span));
  const Expr global = builder.add_function(call->callee->to<GlobalNode>().name + "_in_panels", func);
  return edit(value->to<CallNode>(), [&](CallNode& redirected) {
    redirected.args[0] = global;
    redirected.args[1] = make_tuple(inputs);
  });
}

}  // namespace relaxc
