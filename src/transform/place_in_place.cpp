// The graph is pure until fusion is over, so nothing before this has to know that memory is overwritten. Here the
// kernel that updates a slice of state gets that state as its output, and the planner then visits only the slice.
// A scatter starts by copying its input, and that is left out. State that is written back may also get a copy.

#include "analysis/aliases.h"
#include "analysis/effects.h"
#include "analysis/patterns.h"
#include "analysis/uses.h"
#include "arith/analyzer.h"
#include "ir/codes.h"
#include "ir/mutator.h"
#include "ir/stmt_traverse.h"
#include "ops/registry.h"
#include "support/containers.h"
#include "transform/cleanup.h"
#include "transform/kernel_binding.h"
#include "transform/passes.h"
#include "transform/write_back.h"

namespace relaxc {
namespace {

/// The axis of an update that is no slice.
constexpr int kAnywhere = -1;

/// Whether `stmt` is a nest that copies `source` to `target`.
bool is_copy(const Stmt& stmt, const Buffer& source, const Buffer& target) {
  if (const auto* nest = stmt->as<ForStmt>()) return nest->body.size() == 1 && is_copy(nest->body[0], source, target);
  const auto* block = stmt->as<BlockStmt>();
  const auto* write = block && block->body.size() == 1 ? block->body[0]->as<StoreStmt>() : nullptr;
  return write && write->buffer == target && write->value->kind == PrimKind::kLoad && write->value->buffer == source &&
         same_trees(write->indices, write->value->operands);
}

/// Whether `kernel` is one of our own that copies its input `position` to its output, and then changes only the copy.
bool is_scatter(const BoundKernel& kernel, int position) {
  const PrimFuncNode& func = *kernel.func;
  const auto* root = func.body.size() == 1 ? func.body[0]->as<BlockStmt>() : nullptr;
  const Body& body = root && root->name == "root" ? root->body : func.body;
  if (kernel.call.returns_tuple || !func.attrs.flag(attr::kInBounds)) return false;
  const Buffer& state = func.params[position].buffer;
  const Buffer& output = func.params[kernel.call.inputs.size()].buffer;
  size_t reads = 0;
  walk_exprs(body, [&](const PrimExpr& part) { reads += part->buffer == state ? 1 : 0; });
  const auto first = std::ranges::find_if(body, [](const Stmt& stmt) { return !stmt->is<EvaluateStmt>(); });
  return reads == 1 && body.end() - first > 1 && is_copy(*first, state, output) &&
         Analyzer().can_prove_equal(state->shape, output->shape);
}

/// The axis along which `kernel` updates a slice of its input `position`, if it reads that for nothing else.
std::optional<int> updated_axis(const BoundKernel& kernel, int position) {
  if (is_scatter(kernel, position)) return kAnywhere;
  const std::optional<Stages> found = kernel.call.returns_tuple ? std::nullopt : stages_as_written(*kernel.func);
  if (!found || found->stages.empty()) return std::nullopt;
  const Buffer& state = kernel.func->params[position].buffer;
  size_t reads = 0;
  for (const Stage& stage : found->stages) reads += loads_of(stage, state).size();
  const Stage& last = found->stages.back();
  const std::optional<SliceUpdate> update = as_slice_update(last);
  const bool suits = update && update->source == state && reads == 1 &&
                     last.output == kernel.func->params[kernel.call.inputs.size()].buffer &&
                     Analyzer().can_prove_equal(state->shape, last.output->shape);
  return suits ? std::optional(update->axis) : std::nullopt;
}

/// Puts the state in the place of the output.
class Overwriter final : public StmtMutator {
 public:
  Overwriter(Buffer state, Buffer output) : state_(std::move(state)), output_(std::move(output)) {
    buffers[output_] = state_;
    vars[output_->data] = state_->data;
  }

 private:
  void visit(const Stmt& stmt, Body& out) override {
    if (!is_copy(stmt, state_, output_)) StmtMutator::visit(stmt, out);
  }

  Buffer state_;
  Buffer output_;
};

PrimFunc writing_over(const BoundKernel& kernel, int position) {
  std::vector<PrimParam> params = kernel.func->params;
  const auto output = params.begin() + std::ssize(kernel.call.inputs);
  Overwriter copier(params[position].buffer, output->buffer);
  params.erase(output);
  Attrs attrs = kernel.func->attrs;
  attrs.erase(attr::kGlobalSymbol);
  const PrimFunc func = make_prim_func(params, copier.mutate(kernel.func->body), attrs, kVoid, kernel.func->span);
  StmtMutator refresher;
  refresher.refreshes = true;
  return refresher.mutate(func);
}

bool uses(const Binding& binding, FunctionRef<bool(const Var&)> is_meant) {
  bool found = false;
  for_each_var_use(binding, [&](const Var& var) { found |= is_meant(var); });
  return found;
}

class Placer {
 public:
  Placer(Builder& builder, const Function& function)
      : builder_(builder), function_(function), aliases_(function, builder.module()) {
    for (const BindingBlock& block : function->sequence().blocks) append(bindings_, block.bindings);
    for (const Binding& binding : bindings_) values_[binding.var] = binding.value;
    const Expr result = resolved(function->sequence().result);
    results_ = mapped(result->is<TupleNode>() ? result->to<TupleNode>().fields : Exprs{result},
                      [&](const Expr& field) { return resolved(field); });
  }

  /// `with_write_backs` has been applied for `written_back`.
  Function run(const Vars& state, const Vars& written_back) {
    std::vector<Ints> tied;
    for (int64_t i = 0; i < std::ssize(function_->params); ++i) {
      const Var& param = function_->params[i];
      if (const int position = index_of(written_back, param); position >= 0) {
        const int64_t result = std::ssize(results_) - std::ssize(written_back) + position;
        tied.push_back({i, result, write_back(param, results_[result])});
      } else if (contains(state, param)) {
        tied.push_back(concatenated({i}, place(param)));
      }
    }
    return edit(*function_, [&](FunctionNode& node) {
      node.body = edit(node.sequence(), [&](SeqNode& body) { body.blocks = {{false, bindings_}}; });
      node.attrs.erase(attr::kState);
      node.attrs.erase(attr::kWrittenBack);
      node.attrs.set(attr::kTied, tied);
    });
  }

 private:
  /// `expr` before the bindings and casts that only rename it.
  Expr resolved(Expr expr) const {
    for (const Expr* value = nullptr; (value = find_in(values_, expr));) {
      if ((*value)->is<TupleNode>()) return *value;
      if (!(*value)->is<VarNode>()) break;
      expr = *value;
    }
    return expr;
  }

  /// The position of the result that `state` becomes, and the axis of its updates.
  Ints place(const Var& state) {
    Exprs ends;
    std::vector<int64_t> positions;
    for (int64_t i = 0; i < std::ssize(results_); ++i) {
      add_leaves(results_[i], ends);
      positions.resize(ends.size(), i);
    }
    const auto [result, axis] = place_updates(state, ends);
    // A `State` takes out the results that it holds, so it cannot hold one that lies inside another.
    if (contains(results_, Expr(result))) return {index_of(results_, Expr(result)), axis};
    return {positions[index_of(ends, Expr(result))], kAnywhere};
  }

  void add_leaves(const Expr& value, Exprs& leaves) const {
    if (!value->is<TupleNode>()) return leaves.push_back(value);
    for (const Expr& field : value->to<TupleNode>().fields) add_leaves(resolved(field), leaves);
  }

  /// Drops the kernel that gives `copy` if the updates that lead to it can be in place, and otherwise makes it write
  /// over `state`. Gives the axis of the updates.
  int write_back(const Var& state, const Expr& copy) {
    const auto binding = [&]() -> Binding& {
      return *std::ranges::find(bindings_, Var(copy->as<VarNode>()), &Binding::var);
    };
    const BoundKernel kernel = bind_kernel(builder_.module(), binding().value).value();
    const std::vector<Binding> before = bindings_;
    try {
      binding().value = kernel.call.inputs[1];
      return place_updates(state, {resolved(kernel.call.inputs[1])}).second;
    } catch (const Error& refusal) {
      if (refusal.code() != codes::kInvalidArgument) throw;
      bindings_ = before;
      make_in_place(binding(), kernel, 0);
      return kAnywhere;
    }
  }

  /// Follows the updates of `state` to one of `ends`, and gives that and their axis.
  std::pair<Var, int> place_updates(const Var& state, const Exprs& ends) {
    Var current = state;
    std::optional<int> axis;
    while (!axis || !contains(ends, Expr(current))) {
      const std::optional<std::pair<Var, int>> next = place_update(state, current);
      if (!next || axis.value_or(next->second) != next->second) {
        throw Error(codes::kInvalidArgument, state->span.or_else(function_->span),
                    "the state `{}` must be returned with a slice of one axis updated, or scattered into", state->name)
            .help(
                "`R.update_slice`, `R.slice_scatter` and `R.index_put` do that, as do ONNX's TensorScatter and "
                "GroupQueryAttention, outside any branch or loop");
      }
      std::tie(current, axis) = *next;
    }
    return {current, axis.value()};
  }

  void make_in_place(Binding& update, const BoundKernel& kernel, int position) {
    const auto& call = update.value->to<CallNode>();
    Exprs args = call.args;
    args[0] =
        builder_.add_function(kernel.call.callee->to<GlobalNode>().name + "_in_place", writing_over(kernel, position));
    const Expr in_place = call_op("call_tir_inplace", args, {{"inplace_indices", Ints{position}}}, call.type_args);
    update.value = with_span(with_type(in_place, call.type), call.span);
  }

  /// Makes the last update of `current` write over it, and gives its result and its axis.
  std::optional<std::pair<Var, int>> place_update(const Var& state, const Var& current) {
    const auto is_old = [&](const Var& var) {
      return aliases_.representative(var) == aliases_.representative(current);
    };
    for (auto update = bindings_.end(); update-- != bindings_.begin();) {
      const std::optional<BoundKernel> kernel =
          uses(*update, is_old) ? bind_kernel(builder_.module(), update->value) : std::nullopt;
      if (!kernel) continue;
      const Exprs& inputs = kernel->call.inputs;
      const int position = index_of(mapped(inputs, [&](const Expr& input) { return resolved(input); }), Expr(current));
      const auto shares = [&](const Expr& input) { return input->is<VarNode>() && is_old(input->as<VarNode>()); };
      const std::optional<int> axis =
          position >= 0 && std::ranges::count_if(inputs, shares) == 1 ? updated_axis(*kernel, position) : std::nullopt;
      if (!axis) continue;
      make_in_place(*update, *kernel, position);
      const Var result = update->var;
      move_after_readers(update, state, is_old);
      return std::pair(result, *axis);
    }
    return std::nullopt;
  }

  /// What follows from `update` moves with it.
  void move_after_readers(std::vector<Binding>::iterator update, const Var& state,
                          FunctionRef<bool(const Var&)> is_old) {
    const auto refusal = [&] {
      return Error(codes::kInvalidArgument, update->span,
                   "the state `{}` cannot be updated in place, since it is needed as it was afterwards", state->name);
    };
    for_each_var_use(function_->sequence().result, [&](const Var& var) {
      if (is_old(var)) throw refusal().note(var->span, "this is returned, and shares its memory");
    });
    auto end = update + 1;
    for (auto later = end; later != bindings_.end(); ++later) {
      if (uses(*later, is_old)) end = later + 1;
    }
    VarSet follows = {update->var};
    for (auto later = update + 1; later != end; ++later) {
      if (!uses(*later, [&](const Var& var) { return follows.contains(var); })) continue;
      follows.insert(later->var);
      if (!uses(*later, is_old) && !later->cast && effect_of(later->value) == Effect::kPure) continue;
      throw refusal().note(later->span,
                           "this needs the update, and comes no later than the last use of what it overwrites");
    }
    std::vector<Binding> sorted;
    for (const bool moves : {false, true})
      std::copy_if(update, end, std::back_inserter(sorted),
                   [&](const Binding& each) { return follows.contains(each.var) == moves; });
    std::ranges::copy(sorted, update);
  }

  Builder& builder_;
  const Function& function_;
  Aliases aliases_;
  std::vector<Binding> bindings_;
  std::unordered_map<Expr, Expr> values_;
  Exprs results_;
};

/// The parameters that an attribute names.
Vars named_by(std::string_view key, const Function& function) {
  if (!function->attrs.contains(key)) return {};
  const AttrValue& given = function->attrs[key];
  const auto params = mapped(function->params, [](const Var& param) { return param->name; });
  return mapped(given.as<AttrList>() ? *given.as<AttrList>() : AttrList{given}, [&](const AttrValue& entry) {
    const auto* name = entry.as<std::string>();
    if (!name) throw Error(codes::kInvalidArgument, function->span, "`{}` must name parameters, but is {}", key, given);
    if (contains(params, *name)) return function->params[index_of(params, *name)];
    throw Error(codes::kUndefinedName, function->span, "the state `{}` is no parameter", *name).suggest(*name, params);
  });
}

bool has_state(const Expr& function) {
  return attrs_of(function).contains(attr::kState) || attrs_of(function).contains(attr::kWrittenBack);
}

}  // namespace

Module place_in_place(const Module& module) {
  if (std::ranges::none_of(module.functions, [](const auto& entry) { return has_state(entry.second); })) return module;
  std::vector<std::string> replaced;
  const Module result = map_functions(to_non_dataflow(module), [&](Builder& builder, const Function& function) {
    if (!has_state(function)) return function;
    const Vars written_back = named_by(attr::kWrittenBack, function);
    const Function ended = with_write_backs(builder, function, written_back);
    append(replaced, referenced_globals(ended));
    return Placer(builder, ended).run(named_by(attr::kState, function), written_back);
  });
  for (const auto& [name, function] : result.functions) {
    for (const std::string& callee : referenced_globals(function)) {
      if (!attrs_of(result.find(callee)).contains(attr::kTied)) continue;
      throw Error(codes::kUnsupported, function->span, "`{}` has state, so only callers outside the module can call it",
                  callee);
    }
  }
  return remove_if_unused(result, replaced);
}

}  // namespace relaxc
