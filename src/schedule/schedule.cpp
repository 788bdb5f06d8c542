#include "schedule/schedule.h"

#include <map>
#include <set>

#include "analysis/aliases.h"
#include "analysis/lower_to_loops.h"
#include "analysis/operations.h"
#include "analysis/stages/strided_copy.h"
#include "analysis/uses.h"
#include "analysis/weights.h"
#include "arith/analyzer.h"
#include "arith/build.h"
#include "ir/mutator.h"
#include "ir/stmt_traverse.h"
#include "ir/traverse.h"
#include "ops/kernel.h"
#include "ops/registry.h"
#include "schedule/emit/emit_cpu.h"
#include "schedule/plan/plan_cpu.h"
#include "schedule/shared_tables.h"
#include "support/containers.h"
#include "support/side_by_side.h"

namespace relaxc {
namespace {

/// In an operator's own indices a divisor is 0 only when no element exists. Saying that it is at least 1 spares the
/// division its check, which would keep it inside inner loops.
class DivisorBounder : public StmtMutator {
 public:
  explicit DivisorBounder(const PrimFuncNode& func) {
    for (const PrimParam& param : func.params) {
      if (param.buffer) analyzer_.assume_extents(param.buffer->shape);
    }
  }

  using StmtMutator::mutate;

  PrimExpr mutate(const PrimExpr& expr) override {
    PrimExpr result = StmtMutator::mutate(expr);
    return result && result->kind == PrimKind::kLoad
               ? map_operands(result, [&](const PrimExpr& e) { return bounded(e); })
               : result;
  }

 private:
  void visit(const Stmt& stmt, Body& out) override {
    StmtMutator::visit(stmt, out);
    if (!stmt->is<StoreStmt>()) return;
    out.back() = edit(out.back()->to<StoreStmt>(), [&](StoreStmt& write) {
      write.indices = mapped(write.indices, [&](const PrimExpr& i) { return bounded(i); });
    });
  }

  PrimExpr bounded(const PrimExpr& index) {
    if (index->kind == PrimKind::kCheck || index->kind == PrimKind::kLoad) return index;  // It is data.
    PrimExpr result = map_operands(index, [&](const PrimExpr& operand) { return bounded(operand); });
    if (!is_division(result->kind) || result->dtype != kInt64) return result;
    const PrimExpr& divisor = result->operands[1];
    if (divisor.as_int() || !analyzer_.can_prove(divisor >= 0)) return result;
    return exact_op(result->kind, {result->operands[0], maximum(divisor, 1)});
  }

  Analyzer analyzer_;
};

PrimFunc finish(const PrimFunc& func, std::vector<PrimParam> params, Body body) {
  Attrs attrs = func->attrs;
  attrs.set(attr::kIsScheduled, true);
  attrs.erase(attr::kOpPattern);
  StmtMutator copier;
  copier.refreshes = true;
  return copier.mutate(
      make_prim_func(std::move(params), std::move(body), std::move(attrs), func->result_dtype, func->span));
}

/// A kernel that makes an argument of another, from some of that one's original arguments.
struct Packer {
  PrimFunc func;
  std::vector<int> sources;
  std::optional<PackedTable> table;
};

struct Scheduled {
  PrimFunc func;
  /// For its first arguments.
  std::vector<Packer> packers;
  /// The original arguments that it no longer needs.
  std::set<int> dropped;
  /// As text, if it is wanted.
  std::string plan;
};

/// A kernel that runs `stage`, which covers its output, on `inputs`.
PrimFunc packing_kernel(const Stage& stage, std::vector<PrimParam> inputs, const Target& target) {
  Stmt nest = store(stage.output, stage.indices, stage.value);
  for (const Axis& axis : reversed(stage.axes)) nest = loop(axis.var, axis.extent, {nest});
  inputs.push_back(buffer_param(stage.output));
  const PrimFunc packer = make_prim_func(
      inputs, {nest},
      {{std::string(attr::kNoAlias), true}, {std::string(attr::kInBounds), true}, {std::string(kPacksWeights), true}});
  // It runs once, so a small copy is not worth a schedule.
  return finish(packer, inputs, StridedCopy::of(packer) ? packer->body : emit_cpu(plan_cpu(*packer, target), target));
}

/// The memory that `body` uses, by the variables that hold it.
PrimVarSet memory_of(const Body& body) {
  PrimVarSet used;
  walk(body, [&](const Stmt& stmt) {
    if (const auto* write = stmt->as<StoreStmt>()) used.insert(write->buffer->data);
  });
  walk_exprs(body, [&](const PrimExpr& e) { used.insert(e->buffer ? e->buffer->data : e); });
  return used;
}

/// The arguments whose contents are known, by their positions.
using KnownArguments = std::map<int, ConstantFacts>;

Scheduled schedule_kernel(const PrimFunc& original, const KnownArguments& constants, bool buffers_are_distinct,
                          const ScheduleOptions& options) {
  const PrimFunc func = lower_to_loops(original);
  const std::vector<Buffer> buffers = mapped(func->params, [](const PrimParam& param) { return param.buffer; });
  PlanOptions own{.seed = options.seed};
  for (const auto& [position, facts] : constants) own.constants[buffers[position]] = facts;
  const KernelPlan plan = buffers_are_distinct ? plan_cpu(*func, options.target, own) : plan_as_written(*func);
  Body body = emit_cpu(plan, options.target);
  const bool is_staged =
      std::ranges::any_of(plan.steps, [](const PlanStep& step) { return !std::holds_alternative<Stmt>(step.what); });
  if (is_staged && original->attrs.flag(attr::kInBounds)) body = DivisorBounder(*func).mutate(body);

  Scheduled result{.plan = options.on_plan ? to_string(plan) : ""};
  std::vector<PrimParam> params;
  const PrimVarSet used = plan.precomputed.empty() ? PrimVarSet() : memory_of(body);
  for (const Stage& stage : plan.precomputed) {
    if (!used.contains(stage.output->data)) continue;
    std::vector<int> sources;
    for (const PrimExpr& load : loads_of(stage)) {
      if (const int source = index_of(buffers, load->buffer); !contains(sources, source)) sources.push_back(source);
    }
    params.push_back(buffer_param(stage.output));
    const auto table = std::ranges::find(plan.tables, stage.output, &PackedTable::panels);
    result.packers.push_back(
        {packing_kernel(stage, mapped(sources, [&](int i) { return func->params[i]; }), options.target), sources,
         table == plan.tables.end() ? std::nullopt : std::optional(*table)});
    std::ranges::copy_if(sources, std::inserter(result.dropped, result.dropped.end()),
                         [&](int i) { return !used.contains(buffers[i]->data); });
  }
  for (int i = 0; i < std::ssize(buffers); ++i) {
    if (!result.dropped.contains(i)) params.push_back(func->params[i]);
  }
  result.func = finish(is_staged ? with_attr(func, attr::kNoAlias, true)->as<PrimFuncNode>() : func.get(),
                       std::move(params), std::move(body));
  return result;
}

/// The kernels that some call may hand the same memory twice, once to write. `call_tir` never does.
std::set<std::string> kernels_given_aliases(const Module& module) {
  std::set<std::string> names;
  for (const auto& [name, function] : module.functions) {
    if (!function->is<FunctionNode>()) continue;
    const Aliases aliases(function->as<FunctionNode>(), module);
    std::map<std::string, int> unexplained;
    walk(function, [&](const Expr& expr) {
      if (const auto* global = expr->as<GlobalNode>()) ++unexplained[global->name];
      const std::optional<KernelCall> call = as_kernel_call(expr);
      if (!call) return;
      const auto holder = [&](const Expr& e) {
        return e->is<VarNode>() ? Expr(aliases.representative(e->as<VarNode>())) : e;
      };
      const Exprs holders = mapped(call->inputs, holder);
      const auto is_alone = [&](int64_t i) { return i < 0 || std::ranges::count(holders, holders[i]) == 1; };
      if (std::ranges::all_of(call->in_place, is_alone)) --unexplained[call->callee->to<GlobalNode>().name];
    });
    for (const auto& [callee, count] : unexplained) {
      if (count > 0) names.insert(callee);
    }
  }
  return names;
}

class Scheduler {
 public:
  Scheduler(const Module& module, const ScheduleOptions& options)
      : module_(module), options_(options), given_aliases_(kernels_given_aliases(module)), tables_(module) {
    for (const auto& [name, function] : module.functions) {
      if (!function->is<FunctionNode>() || !attrs_of(function).contains(kPackedBy)) continue;
      for (const Var& var : known_before_inputs(function->as<FunctionNode>(), module)) weights_.insert(var);
    }
  }

  Module run() {
    schedule_ahead();
    if (!tables_.empty()) share_tables();
    Module result = rewrite_values(
        module_, [&](Builder& builder, const Expr& value) { return with_packed_weights(builder, value); });
    std::unordered_set<std::string> used;
    for (const auto& [name, function] : result.functions) {
      for (const std::string& callee : referenced_globals(function)) used.insert(callee);
    }
    for (const auto& [name, function] : module_.functions) {
      if (!needs_schedule(function)) continue;
      if (specialized_.contains(name) && !used.contains(name) && !is_public(function)) {
        result.functions.erase(name);
      } else {
        const Scheduled& kernel = scheduled(name, {});
        result.functions[name] = kernel.func;
        if (options_.on_plan) options_.on_plan(name, kernel.plan);
      }
    }
    return result;
  }

 private:
  using Cache = std::map<std::pair<std::string, KnownArguments>, Scheduled>;

  static bool needs_schedule(const Expr& function) {
    return function->is<PrimFuncNode>() && !attrs_of(function).flag(attr::kIsScheduled);
  }

  const Scheduled& scheduled(const std::string& name, const KnownArguments& constants) {
    const auto [entry, is_new] = cache_.try_emplace({name, constants});
    if (!is_new) return entry->second;
    return entry->second = schedule(name, constants);
  }

  Scheduled schedule(const std::string& name, const KnownArguments& constants) const {
    const PrimFunc func = module_.find(name)->as<PrimFuncNode>();
    try {
      return schedule_kernel(func, constants, func->attrs.flag(attr::kNoAlias) || !given_aliases_.contains(name),
                             options_);
    } catch (Error& error) {
      throw error.locate(func->span);
    }
  }

  /// Schedules the kernels that are called, on several threads. One that fails is left to fail again in its turn, so
  /// that the error is always the same.
  void schedule_ahead() {
    std::vector<Cache::iterator> entries;
    for_each_kernel_call([&](const KernelCall& call) {
      const PrimFunc func = module_.resolve<PrimFuncNode>(call.callee);
      if (!func || !needs_schedule(func)) return;
      const auto [entry, is_new] = cache_.try_emplace({call.callee->to<GlobalNode>().name, known_arguments(call)});
      if (is_new) entries.push_back(entry);
    });
    run_side_by_side(entries.size(), options_.threads, [&](size_t i) {
      try {
        entries[i]->second = schedule(entries[i]->first.first, entries[i]->first.second);
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
      }
    });
    std::erase_if(cache_, [](const auto& entry) { return !entry.second.func; });
  }

  void for_each_kernel_call(FunctionRef<void(const KernelCall&)> visit) const {
    for (const auto& [name, function] : module_.functions) {
      if (!function->is<FunctionNode>()) continue;
      walk(function, [&](const Expr& expr) {
        if (const std::optional<KernelCall> call = as_kernel_call(expr)) visit(*call);
      });
    }
  }

  /// Empty unless `call` runs a kernel that is yet to be scheduled.
  KnownArguments known_arguments(const KernelCall& call) {
    const PrimFunc func = module_.resolve<PrimFuncNode>(call.callee);
    const Target& target = options_.target;
    const bool may_saturate = target.dot_unit(kUInt8, kInt8, true) && !target.dot_unit(kUInt8, kInt8);
    KnownArguments constants;
    for (int i = 0; func && needs_schedule(func) && i < std::ssize(call.inputs); ++i) {
      const Buffer& buffer = func->params[i].buffer;
      const auto* constant = call.inputs[i]->as<ConstantNode>();
      if (!buffer || !constant_extents(buffer->shape)) continue;
      if (weights_.contains(call.inputs[i])) constants[i] = {};
      if (!constant) continue;
      if (!facts_.contains(call.inputs[i])) facts_[call.inputs[i]] = ConstantFacts::of(constant->value, may_saturate);
      constants[i] = facts_[call.inputs[i]];
      constants[i].is_table = tables_.is_looked_up(constant->value);
    }
    return constants;
  }

  void share_tables() {
    const auto is_table = [&](const Expr& input) {
      return input->is<ConstantNode>() && tables_.is_looked_up(input->to<ConstantNode>().value);
    };
    for_each_kernel_call([&](const KernelCall& call) {
      const KnownArguments constants = known_arguments(call);
      if (constants.empty() || std::ranges::none_of(call.inputs, is_table)) return;
      for (const Packer& packer : scheduled(call.callee->to<GlobalNode>().name, constants).packers) {
        if (packer.table) tables_.add_panels(call.inputs[packer.sources[0]], packer.func, *packer.table);
      }
    });
    module_ = rewrite_values(module_, [&](Builder& builder, const Expr& value) {
      const Expr redirected = tables_.reading_panels(builder, value);
      if (redirected) specialized_.insert(value->to<CallNode>().args[0]->to<GlobalNode>().name);
      return redirected;
    });
  }

  Expr with_packed_weights(Builder& builder, const Expr& value) {
    const std::optional<KernelCall> call = as_kernel_call(value);
    const KnownArguments constants = call ? known_arguments(*call) : KnownArguments();
    if (!call || constants.empty()) return {};
    const std::string& name = call->callee->to<GlobalNode>().name;
    const Exprs& inputs = call->inputs;
    const Scheduled& kernel = scheduled(name, constants);
    if (kernel.packers.empty()) {
      cache_.try_emplace({name, {}}, kernel);  // With nothing to pack, the constants made no difference.
      return {};
    }
    specialized_.insert(name);

    Exprs args;
    for (const auto& [packer, sources, table] : kernel.packers) {
      const Buffer& packed = packer->params.back().buffer;
      args.push_back(call_kernel(builder, "pack", {packer, {}}, mapped(sources, [&](int i) { return inputs[i]; }),
                                 tensor_type(packed->shape, packed->dtype)));
    }
    Ints in_place = call->in_place;
    for (int i = 0; i < std::ssize(inputs); ++i) {
      if (const int result = index_of(call->in_place, i); result >= 0) in_place[result] = std::ssize(args);
      if (!kernel.dropped.contains(i)) args.push_back(inputs[i]);
    }
    const Expr anonymous = edit(*kernel.func, [](PrimFuncNode& node) { node.attrs.erase(attr::kGlobalSymbol); });
    const Expr global = builder.add_function(name + "_packed", anonymous);
    const std::string& own_name = global->to<GlobalNode>().name;
    if (options_.on_plan && reported_.insert(own_name).second) options_.on_plan(own_name, kernel.plan);
    return edit(value->to<CallNode>(), [&](CallNode& packed) {
      if (packed.is_op("call_tir_inplace")) packed.attrs.set("inplace_indices", in_place);
      packed.args[0] = global;
      packed.args[1] = make_tuple(args);
    });
  }

  Module module_;
  const ScheduleOptions& options_;
  std::set<std::string> given_aliases_;
  SharedTables tables_;
  /// They are not known, but are packed only once.
  std::unordered_set<Expr> weights_;
  Cache cache_;
  /// They take a pass over the elements, and are asked for several times.
  std::unordered_map<Expr, ConstantFacts> facts_;
  std::set<std::string> specialized_;
  std::set<std::string> reported_;
};

}  // namespace

Module schedule_kernels(const Module& module, const ScheduleOptions& options) {
  return Scheduler(module, options).run();
}

}  // namespace relaxc
