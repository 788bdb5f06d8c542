#include <numeric>

#include "arith/build.h"
#include "schedule/emit/nests.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// Names the parts of `expr` that ignore `var`, are always evaluated, and that LLVM could not take out of a loop
/// because they may fail or depend on what does.
PrimExpr with_invariants_named(const PrimExpr& expr, const PrimVar& var, Body& lets) {
  if (!any_node(expr, [](const PrimExpr& e) { return e->kind == PrimKind::kCheck; })) return expr;
  const auto name_parts = [&](const auto& self, const PrimExpr& e) -> PrimExpr {
    if (!uses_var(e, var)) {
      if (is_speculable(e) || e->operands.empty()) return e;
      const PrimVar name = prim_var("same", e->dtype);
      lets.push_back(let_stmt(name, e));
      return name;
    }
    const bool is_lazy = e->kind == PrimKind::kIfThenElse || e->kind == PrimKind::kAnd || e->kind == PrimKind::kOr;
    return is_lazy ? e : map_operands(e, [&](const PrimExpr& operand) { return self(self, operand); });
  };
  return name_parts(name_parts, expr);
}

class MapEmitter {
 public:
  MapEmitter(NestBuilder& builder, const MapNest& nest) : builder_(builder), nest_(nest), splits_(nest.splits) {}

  Body emit() {
    const Stage& stage = nest_.stage;
    if (stage.axes.empty()) return {store(stage.output, stage.indices, stage.value)};
    const Axes outer = all_but_last(stage.axes, nest_.folded + 1);
    const Axes inner(stage.axes.begin() + std::ssize(outer), stage.axes.end());
    return builder_.loops(outer, [&](const Substitution& values) {
      Stage row = builder_.at(stage, values);
      row.axes = inner;
      return builder_.branches(PrimExpr(row.value), vars_of(inner), splits_, [&](const PrimExpr& value) {
        row.value = value;
        return nest_.folded > 0 ? in_folds(row) : in_pieces(row, 0, inner[0].extent);
      });
    });
  }

 private:
  /// A condition in `expr` that changes once along `var`.
  std::optional<std::pair<PrimExpr, Threshold>> find_threshold(const PrimExpr& expr, const PrimVar& var,
                                                               bool is_condition = false) {
    if (is_condition && is_comparison(expr->kind)) {
      const std::optional<Threshold> threshold = as_threshold(builder_.analyzer, expr, var);
      return threshold ? std::optional(std::pair(expr, *threshold)) : std::nullopt;
    }
    for (const PrimExpr& part : expr->operands) {
      const bool is_tested = expr->kind == PrimKind::kIfThenElse ? &part == expr->operands.data() : is_condition;
      if (auto found = find_threshold(part, var, is_tested)) return found;
    }
    return std::nullopt;
  }

  /// The stretch of `row` from `begin` up to `end`, cut wherever a condition changes.
  Body in_pieces(const Stage& row, const PrimExpr& begin, const PrimExpr& end) {
    if (builder_.analyzer.can_prove(end <= begin)) return {};
    const auto found = splits_ > 0 ? find_threshold(row.value, row.axes[0].var) : std::nullopt;
    if (!found) return in_vectors(row, begin, end);
    --splits_;
    const auto& [condition, threshold] = *found;
    Body body;
    const PrimExpr cut = builder_.name("cut", minimum(maximum(threshold.cut, begin), end), body);
    for (const bool is_after : {false, true}) {
      Stage piece = row;
      const PrimExpr value = assuming(row.value, condition, is_after == threshold.holds_from_cut);
      append(body, builder_.branches(value, {row.axes[0].var}, splits_, [&](const PrimExpr& rest) {
        piece.value = rest;
        return is_after ? in_pieces(piece, cut, end) : in_pieces(piece, begin, cut);
      }));
    }
    return body;
  }

  Body in_vectors(const Stage& row, const PrimExpr& begin, const PrimExpr& end) {
    const Axis axis{fresh_copy(row.axes[0].var), builder_.analyzer.simplify(end - begin)};
    const Substitution shift = {{row.axes[0].var, begin + axis.var}};
    Body body;
    const PrimExpr value = with_invariants_named(substitute(row.value, shift), axis.var, body);
    const bool has_names = !body.empty();
    const auto put = [&](Vectorizer& v) { return Body{v.store(row.output, substitute(row.indices, shift), value)}; };
    append(body, builder_.vector_loop(axis, 0, nest_.lanes, nest_.tail, put, unrolled_if(nest_.unrolls)));
    return has_names ? builder_.when(axis.extent > 0, [&] { return body; }) : body;
  }

  /// Takes as many points of the first axis of `rows` at a time as make whole vectors with the others.
  Body in_folds(const Stage& rows) {
    const Axis& outer = rows.axes[0];
    const auto size = static_cast<int>(product(extents_of({rows.axes.begin() + 1, rows.axes.end()})).as_int().value());
    const int together = nest_.lanes / std::gcd(size, nest_.lanes);
    const auto points = [&](const PrimExpr& first, int count) {
      const PrimVar position = prim_var("position");
      const PrimExprs indices = unflatten(position, extents_of(rows.axes));
      Substitution values = {{outer.var, first + indices[0]}};
      for (size_t i = 1; i < indices.size(); ++i) values[rows.axes[i].var] = indices[i];
      Body body;
      for (int done = 0; done < count * size; done += nest_.lanes) {
        Vectorizer vectorizer(builder_.analyzer, position, done, std::min(nest_.lanes, count * size - done));
        body.push_back(vectorizer.store(rows.output, substitute(rows.indices, values), substitute(rows.value, values)));
      }
      return body;
    };
    const auto singly = [&](const PrimExpr& first) {
      return builder_.loop(outer.var->text, outer.extent - first,
                           [&](const PrimExpr& i) { return points(first + i, 1); });
    };
    return builder_.blocks(
        outer, 0, together, nest_.tail == Tail::kOverlapping,
        [&](const PrimExpr& first) { return points(first, together); }, singly);
  }

  NestBuilder& builder_;
  const MapNest& nest_;
  int splits_;
};

}  // namespace

Body emit_nest(NestBuilder& builder, const MapNest& nest) { return MapEmitter(builder, nest).emit(); }

}  // namespace relaxc
