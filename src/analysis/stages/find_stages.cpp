// From loops to stages. Each store is given a loop nest of its own, and the stores to one buffer are then composed into
// one stage. That keeps the meaning if a loop that two stores share indexes, at one position, whatever passes between
// them.

#include "analysis/stages/find_stages.h"

#include <unordered_set>

#include "analysis/data_arithmetic.h"
#include "arith/analyzer.h"
#include "arith/build.h"
#include "arith/evaluate.h"
#include "ir/stmt_traverse.h"
#include "support/containers.h"

namespace relaxc {
namespace {

using enum PrimKind;

bool is_dense(const Buffer& buffer) {
  return buffer->strides.empty() && !buffer->elem_offset && !buffer->dtype.is_vector();
}

struct Write {
  Axes loops;
  /// The loops on whose first iteration alone it happens.
  PrimExprs only_at_first;
  Buffer buffer;
  PrimExprs indices;
  PrimExpr value;
};

class StageFinder {
 public:
  StageFinder(const PrimFuncNode& func, Marks marks) : marks_(marks) {
    for (const PrimParam& param : func.params) {
      if (param.buffer) analyzer_.assume_extents(param.buffer->shape);
    }
  }

  std::optional<Stages> run(const Body& body) {
    walk(body, [&](const Stmt& stmt) {
      if (const auto* write = stmt->as<StoreStmt>()) written_.insert(write->buffer);
    });
    if (!std::ranges::all_of(written_, is_dense) || !gather(body) || !can_separate()) return std::nullopt;
    if (!std::ranges::all_of(writes_, [&](const Write& write) { return compose(write); })) return std::nullopt;
    return std::move(found_);
  }

 private:
  /// A buffer allocated inside loops gets a dimension for each of them.
  struct Expansion {
    Buffer buffer;
    PrimExprs leading;
  };

  /// Index arithmetic is exact, so it can be redone in int64 whatever its dtype was.
  PrimExpr as_index(const PrimExpr& expr) {
    const auto widen = [&](const auto& self, const PrimExpr& e) -> PrimExpr {
      if (e->kind == kCast && is_index_dtype(e->dtype) && !has_load(e) && is_index_dtype(e->operands[0]->dtype)) {
        return self(self, e->operands[0]);
      }
      if (!is_index_dtype(e->dtype) || e->kind < kAdd || e->kind > kMax) return cast(kInt64, e);
      return rebuild(e, mapped(e->operands, [&](const PrimExpr& operand) { return self(self, operand); }));
    };
    return analyzer_.simplify(widen(widen, expr));
  }

  std::pair<Buffer, PrimExprs> access(const Buffer& buffer, const PrimExprs& indices) {
    const PrimExprs wide = mapped(indices, [&](const PrimExpr& index) { return as_index(index); });
    const Expansion* expansion = find_in(expansions_, buffer);
    return expansion ? std::pair(expansion->buffer, concatenated(expansion->leading, wide)) : std::pair(buffer, wide);
  }

  PrimExpr translate(const PrimExpr& expr) {
    return rewrite(expr, [&](const PrimExpr& node) {
      if (const PrimExpr* value = find_in(values_, node)) return *value;
      if (node->kind != kLoad) return node;
      const auto [buffer, indices] = access(node->buffer, node->indices());
      return load(buffer, indices);
    });
  }

  static bool is_plain(const PrimExpr& expr) {
    return !any_node(expr, [](const PrimExpr& e) {
      return e->dtype.is_vector() || e->dtype.is_handle() || e->kind == kCall || e->kind == kLet ||
             (e->buffer && (e->mask() || !is_dense(e->buffer)));
    });
  }

  bool is_invariant(const PrimExpr& expr) const {
    return !has_load(expr) && std::ranges::none_of(loops_, [&](const Axis& axis) { return uses_var(expr, axis.var); });
  }

  bool gather(const Body& body) {
    return std::ranges::all_of(body, [&](const Stmt& stmt) {
      bool plain = true;
      for_each_expr(stmt, [&](const PrimExpr& expr) { plain &= is_plain(expr); });
      return plain && gather(stmt);
    });
  }

  bool gather(const Stmt& stmt) {
    switch (stmt->kind) {
      case StmtKind::kStore: {
        const auto& write = stmt->to<StoreStmt>();
        const auto [buffer, indices] =
            access(write.buffer, mapped(write.indices, [&](const PrimExpr& i) { return translate(i); }));
        writes_.push_back({loops_, only_at_first_, buffer, indices, as_data(translate(write.value))});
        return !write.mask;
      }
      case StmtKind::kLet: {
        const auto& binding = stmt->to<LetStmt>();
        constexpr uint32_t kLargestCopied = 200;
        const PrimExpr value = values_[binding.var] = translate(binding.value);
        return value->size <= kLargestCopied &&
               !any_node(binding.value, [&](const PrimExpr& e) { return written_.contains(e->buffer); });
      }
      case StmtKind::kEvaluate: {
        const PrimExpr value = translate(stmt->to<EvaluateStmt>().value);
        if (value->kind != kConst) found_.checks.push_back(evaluate(value));
        return value->kind == kConst || (loops_.empty() && !has_load(value));
      }
      case StmtKind::kBuffer: return stmt->to<BufferStmt>().allocates && expand(stmt->to<BufferStmt>().buffer);
      case StmtKind::kFor: return gather_loop(stmt->to<ForStmt>());
      case StmtKind::kIf: {
        const auto& branch = stmt->to<IfStmt>();
        const PrimExprs outer = only_at_first_;
        const bool is_regular =
            branch.else_body.empty() && is_first_iteration(translate(branch.condition)) && gather(branch.then_body);
        only_at_first_ = outer;
        return is_regular;
      }
      default: return false;
    }
  }

  bool expand(const Buffer& buffer) {
    const PrimExprs shape = mapped(buffer->shape, [&](const PrimExpr& extent) { return as_index(translate(extent)); });
    const Buffer expanded = make_buffer(buffer->name, buffer->dtype, concatenated(extents_of(loops_), shape));
    expansions_[buffer] = {expanded, vars_of(loops_)};
    found_.intermediates.push_back(expanded);
    return is_dense(buffer) && std::ranges::all_of(shape, [&](const PrimExpr& extent) { return is_invariant(extent); });
  }

  bool gather_loop(const ForStmt& nest) {
    const Axis axis{prim_var(nest.var->text), as_index(translate(nest.extent))};
    const bool is_scheduled = marks_ == Marks::kHonoured && nest.loop_kind != LoopKind::kSerial;
    if (is_scheduled || nest.step || !is_invariant(axis.extent)) return false;
    const bool is_trivial = axis.extent.is_int(1);
    const PrimExpr first = as_index(translate(nest.min));
    values_[nest.var] = cast(nest.var->dtype, is_trivial ? first : first + axis.var);
    analyzer_.bind_range(axis.var, 0, axis.extent);
    if (!is_trivial) loops_.push_back(axis);
    const bool is_regular = !has_load(first) && gather(nest.body);
    if (!is_trivial) loops_.pop_back();
    return is_regular;
  }

  bool is_first_iteration(const PrimExpr& condition) {
    if (condition->kind == kAnd)
      return is_first_iteration(condition->operands[0]) && is_first_iteration(condition->operands[1]);
    if (condition->kind != kEq || !is_index_dtype(condition->operands[0]->dtype)) return condition.is_int(1);
    const PrimExpr difference = as_index(condition->operands[0] - condition->operands[1]);
    if (difference.is_int(0)) return true;
    only_at_first_.push_back(difference);
    return contains(vars_of(loops_), difference);
  }

  bool can_separate() const {
    std::unordered_map<Buffer, std::vector<const Write*>> writers;
    for (const Write& write : writes_) writers[write.buffer].push_back(&write);
    // `later` meets the buffer of `earlier` at `indices`.
    const auto agree = [](const Write& earlier, const Write& later, const PrimExprs& indices) {
      return std::ranges::all_of(earlier.loops, [&](const Axis& loop) {
        if (!contains(vars_of(later.loops), loop.var)) return true;
        const int position = index_of(earlier.indices, loop.var);
        return position >= 0 ? indices[position] == loop.var
                             : contains(earlier.only_at_first, loop.var) && later.buffer == earlier.buffer;
      });
    };
    for (const Write& write : writes_) {
      for (const Write* other : writers[write.buffer]) {
        if (other < &write && !agree(*other, write, write.indices)) return false;
      }
      const bool reads_too_early = any_node(write.value, [&](const PrimExpr& e) {
        if (e->kind != kLoad) return false;
        if (e->buffer == write.buffer) return !same_trees(e->indices(), write.indices);
        if (!writers.contains(e->buffer)) return contains(found_.intermediates, e->buffer);
        return std::ranges::any_of(writers[e->buffer],
                                   [&](const Write* w) { return w > &write || !agree(*w, write, e->indices()); });
      });
      if (reads_too_early) return false;
    }
    return true;
  }

  /// The loops that index what `write` writes. Missing unless each has an index to itself, and an intermediate is
  /// covered.
  std::optional<Axes> axes_of(const Write& write) {
    Axes axes;
    for (size_t i = 0; i < write.indices.size(); ++i) {
      const PrimExpr& index = write.indices[i];
      const int loop = index_of(vars_of(write.loops), index);
      const auto varies = [&](const PrimExpr& e) {
        return e->buffer || e->kind == kCheck || contains(vars_of(write.loops), e);
      };
      if (loop < 0 ? any_node(index, varies) : contains(vars_of(axes), index) || contains(write.only_at_first, index))
        return std::nullopt;
      if (loop >= 0) axes.push_back(write.loops[loop]);
      if (!contains(found_.intermediates, write.buffer)) continue;
      const PrimExpr extent = loop >= 0 ? write.loops[loop].extent : PrimExpr(1);
      if ((loop < 0 && !index.is_int(0)) || !analyzer_.can_prove_equal(extent, as_index(write.buffer->shape[i])))
        return std::nullopt;
    }
    return axes;
  }

  /// A stage stores at each point of its axes, even where another of the loops is empty and `write` never happens.
  bool may_always_store(const Write& write) {
    const auto surely_runs = [&](const Axis& loop) {
      return contains(write.indices, loop.var) || analyzer_.can_prove(loop.extent > 0);
    };
    if (std::ranges::all_of(write.loops, surely_runs)) return true;
    for (size_t i = 0; i < write.indices.size(); ++i) {
      const PrimExpr& index = write.indices[i];
      if (!analyzer_.can_prove(index >= 0) || !analyzer_.can_prove(index < as_index(write.buffer->shape[i])))
        return false;
    }
    return true;
  }

  /// Adds `write` to the stage of its buffer, which then moves to the end.
  bool compose(const Write& write) {
    const std::optional<Axes> axes = axes_of(write);
    if (!axes || !may_always_store(write)) return false;
    Stage stage{write.buffer, write.indices, *axes};
    Axes reduced;
    for (const Axis& loop : write.loops) {
      if (contains(write.only_at_first, loop.var) && uses_var(write.value, loop.var)) return false;
      if (!contains(write.indices, loop.var) && !contains(write.only_at_first, loop.var)) reduced.push_back(loop);
    }

    PrimExpr before = load(write.buffer, write.indices);
    const auto is_own = [&](const PrimExpr& e) { return e->kind == kLoad && e->buffer == write.buffer; };
    if (const auto earlier = std::ranges::find(found_.stages, write.buffer, &Stage::output);
        earlier != found_.stages.end()) {
      Substitution renaming;
      if (!analyzer_.can_prove_equal(extents_of(earlier->axes), extents_of(stage.axes))) return false;
      for (size_t i = 0; i < stage.axes.size(); ++i) renaming[earlier->axes[i].var] = stage.axes[i].var;
      const Stage renamed = map_exprs(*earlier, [&](const PrimExpr& e) { return substitute(e, renaming); });
      if (!same_trees(renamed.indices, write.indices) || !write.only_at_first.empty() ||
          (renamed.reduction && !reduced.empty()))
        return false;
      before = renamed.value;
      stage.reduction = renamed.reduction;
      found_.stages.erase(earlier);
    } else if (any_node(write.value, is_own) && (contains(found_.intermediates, write.buffer))) {
      return false;
    }

    stage.value = write.value;
    if (!reduced.empty()) {
      const PrimExprs& operands = write.value->operands;
      const bool subtracts = plain_form(write.value->kind) == kSub && is_own(operands[0]);
      const PrimKind combiner = subtracts ? kAdd : plain_form(write.value->kind);
      if (combiner != kAdd && combiner != kMul && combiner != kMin && combiner != kMax) return false;
      const PrimExpr& term = operands[is_own(operands[0]) ? 1 : 0];
      if (!std::ranges::any_of(operands, is_own) || any_node(term, is_own)) return false;
      stage.reduction = Reduction{reduced, combiner, term, prim_var("total", term->dtype)};
      const bool starts_empty = !subtracts && same_tree(before, prim_const(identity_of(combiner, term->dtype)));
      stage.value =
          starts_empty ? stage.reduction->result : exact_op(write.value->kind, {before, stage.reduction->result});
    } else {
      stage.value = rewrite(stage.value, [&](const PrimExpr& e) { return is_own(e) ? before : e; });
    }
    constexpr uint32_t kLargestValue = 5000;
    found_.stages.push_back(std::move(stage));
    return found_.stages.back().value->size <= kLargestValue;
  }

  Marks marks_;
  Stages found_;
  Analyzer analyzer_;
  std::vector<Write> writes_;
  std::unordered_set<Buffer> written_;
  std::unordered_map<Buffer, Expansion> expansions_;
  Substitution values_;
  Axes loops_;
  PrimExprs only_at_first_;
};

}  // namespace

std::optional<Stages> find_stages(const PrimFuncNode& func, const Body& body, Marks marks) {
  if (func.attrs.flag(attr::kKeepsLoops)) return std::nullopt;
  return StageFinder(func, marks).run(body);
}

}  // namespace relaxc
