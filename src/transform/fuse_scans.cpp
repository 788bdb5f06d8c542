// The kernel keeps the state in its outputs. Each step runs the kernels of the body, writes the pieces to their rows,
// and then copies the new state over the old.

#include "analysis/uses.h"
#include "ir/lattice.h"
#include "ir/mutator.h"
#include "ir/regions.h"
#include "ir/traverse.h"
#include "ops/common.h"
#include "ops/loop.h"
#include "transform/cleanup.h"
#include "transform/kernel_joiner.h"
#include "transform/passes.h"

namespace relaxc {
namespace {

using Buffers = KernelJoiner::Buffers;

/// Beside the work of a longer body, the bytecode costs nothing, and its kernels compile in parallel.
constexpr size_t kMostBindings = 48;

class ScanJoiner {
 public:
  ScanJoiner(Builder& builder, const Scan& scan, const FunctionNode& step)
      : builder_(builder), scan_(scan), step_(step), joiner_(builder.module()) {}

  /// Null if the loop has to stay as it is.
  Expr join(const std::string& name) {
    if (!bind_params() || !joiner_.add(step_.sequence())) return {};
    const Buffers results = joiner_.buffers_of(step_.sequence().result);
    if (results.size() != state_.size() + scan_.joined.size()) return {};
    Body body = joiner_.body;
    Buffers outputs = state_;
    if (!write_pieces({results.begin() + std::ssize(state_), results.end()}, outputs, body) ||
        !write_state(results, body))
      return {};
    for (const Expr& constant : joiner_.constants) take_input(constant, joiner_.buffers_of(constant)[0]);
    BlockStmt block;
    block.name = "step";
    block.axes = {{index_, AxisKind::kScan, {0, count_}, prim_var("step")}};
    block.allocations = joiner_.allocations;
    block.body = body;
    const Body all =
        rooted({}, concatenated(start_, {loop(block.axes[0].value, count_, {with_inferred_regions(block)})}));
    Kernel kernel = joiner_.kernel(inputs_, outputs, all);
    kernel.scalars = substitute(kernel.scalars, symbols_);
    const Types types = mapped(outputs, [&](const Buffer& out) -> Type {
      return tensor_type(Analyzer().simplify(substitute(out->shape, symbols_)), out->dtype);
    });
    const Expr call = call_kernel(builder_, name, kernel, args_, types.size() == 1 ? types[0] : tuple_type(types));
    return as_results(builder_.emit(call), types);
  }

 private:
  void take_input(const Expr& arg, const Buffer& buffer) {
    args_.push_back(arg);
    inputs_.push_back(buffer);
  }

  bool bind_params() {
    const PrimExprs position = extents_of(step_.params[0]->type).value_or(PrimExprs());
    const PrimExprs count = extents_of(scan_.count->type).value_or(PrimExprs());
    if (position.size() != 1 || !position[0].is_var() || count.empty()) return false;
    index_ = position[0];
    const Exprs given = concatenated(scan_.state, scan_.inputs);
    for (size_t i = 0; i < given.size(); ++i) match_symbols(step_.params[i + 1]->type, given[i]->type, symbols_);
    count_ = count[0].as_int() ? count[0] : prim_var("count");
    if (count_.is_var()) symbols_[count_] = count[0];
    for (size_t i = 0; i < given.size(); ++i) {
      const Var& param = step_.params[i + 1];
      const std::optional<PrimExprs> expected = extents_of(param->type);
      const std::optional<PrimExprs> actual = extents_of(given[i]->type);
      if (!expected || !actual || param->type->kind != given[i]->type->kind || !is_invariant(*expected) ||
          !Analyzer().can_prove_equal(substitute(*expected, symbols_), *actual))
        return false;
      if (param->type->is<ShapeType>()) continue;
      if (!joiner_.define(param) || param->type->to<TensorType>().dtype != given[i]->type->to<TensorType>().dtype)
        return false;
      const Buffer own = joiner_.buffers_of(param)[0];
      if (i >= scan_.state.size()) {
        take_input(given[i], own);
        continue;
      }
      take_input(given[i], make_buffer("initial", own->dtype, own->shape));
      start_.push_back(copy_nest(inputs_.back(), state_.emplace_back(own)));
    }
    return !symbols_.contains(index_);
  }

  bool is_invariant(const PrimExprs& shape) const {
    PrimExprs vars;
    for (const PrimExpr& extent : shape) collect_vars(extent, vars);
    return std::ranges::all_of(vars, [&](const PrimVar& var) { return symbols_.contains(var); });
  }

  bool write_pieces(const Buffers& pieces, Buffers& outputs, Body& body) const {
    for (size_t i = 0; i < pieces.size(); ++i) {
      const Buffer& piece = pieces[i];
      const PrimExprs before = extents_of(scan_.joined[i]->type).value_or(PrimExprs());
      if (before.empty() || !before[0].is_int(0) || !is_invariant(piece->shape) || piece->shape.empty() ||
          piece->dtype != scan_.joined[i]->type->to<TensorType>().dtype ||
          !Analyzer().can_prove_equal(subrange(before, 1), substitute(subrange(piece->shape, 1), symbols_)))
        return false;
      outputs.push_back(make_buffer("joined", piece->dtype, concatenated({count_}, piece->shape)));
      body.push_back(copy_nest(piece, outputs.back(), {index_}));
    }
    return true;
  }

  bool write_state(const Buffers& results, Body& body) const {
    for (size_t i = 0; i < state_.size(); ++i) {
      if (results[i] == state_[i]) continue;
      // One that takes over from another would be read after that has been written over.
      if (contains(state_, results[i]) || results[i]->dtype != state_[i]->dtype ||
          !Analyzer().can_prove_equal(results[i]->shape, state_[i]->shape))
        return false;
      body.push_back(copy_nest(results[i], state_[i]));
    }
    return true;
  }

  Expr as_results(const Var& outputs, const Types& types) {
    Exprs results;
    for (size_t i = 0; i < types.size(); ++i) {
      const Expr output = types.size() == 1 ? Expr(outputs) : make_tuple_item(outputs, static_cast<int64_t>(i));
      const PrimExprs shape = extents_of(types[i]).value();
      results.push_back(
          i < state_.size()
              ? output
              : call_op("reshape", {output, make_shape(replaced(subrange(shape, 1), 0, shape[0] * shape[1]))}));
    }
    return make_tuple(results);
  }

  Builder& builder_;
  const Scan& scan_;
  const FunctionNode& step_;
  KernelJoiner joiner_;
  PrimVar index_;
  PrimExpr count_;
  /// The caller's value for each symbol of the kernel.
  Substitution symbols_;
  Exprs args_;
  Buffers inputs_;
  Buffers state_;
  Body start_;
};

}  // namespace

Module fuse_scans(const Module& module) {
  std::vector<std::string> absorbed;
  const Module result = rewrite_values(module, [&](Builder& builder, const Expr& value) -> Expr {
    const std::optional<Scan> scan = as_scan(value);
    // With no state, the steps would be computed side by side, and so would all their intermediates be kept.
    if (!scan || scan->is_conditional || scan->state.empty()) return {};
    const FunctionNode* step = module.resolve<FunctionNode>(scan->body);
    size_t bindings = 0;
    if (step) for_each_binding(Function(step), [&](const Binding&) { ++bindings; });
    if (!step || bindings > kMostBindings) return {};
    const std::string& name = scan->body->to<GlobalNode>().name;
    const Expr fused = ScanJoiner(builder, *scan, *step).join("scan_" + name);
    if (fused) append(absorbed, concatenated({name}, referenced_globals(Function(step))));
    return fused;
  });
  return absorbed.empty() ? module : remove_if_unused(result, absorbed);
}

}  // namespace relaxc
