#include "schedule/nest_builder.h"

#include "arith/build.h"
#include "support/containers.h"

namespace relaxc {
namespace {

size_t count_divisions(const Stage& stage) {
  size_t count = 0;
  map_exprs(stage, [&](const PrimExpr& expr) {
    walk(expr, [&](const PrimExpr& node) { count += is_division(node->kind) ? 1 : 0; });
    return expr;
  });
  return count;
}

/// The outermost condition in `expr` that can be tested before `var` has a value, whether or not it would be reached.
PrimExpr uniform_condition(const PrimExpr& expr, const PrimVar& var) {
  const auto must_wait = [&](const PrimExpr& e) {
    return e == var || e->buffer || e->kind == PrimKind::kCheck || e->dtype.is_float() ||
           (is_division(e->kind) && e->operands[1].as_int().value_or(0) == 0);
  };
  if (expr->kind == PrimKind::kIfThenElse && !any_node(expr->operands[0], must_wait)) return expr->operands[0];
  for (const PrimExpr& operand : expr->operands) {
    if (PrimExpr found = uniform_condition(operand, var)) return found;
  }
  return {};
}

}  // namespace

Body NestBuilder::loop(const std::string& name, const PrimExpr& extent, FunctionRef<Body(const PrimExpr&)> body,
                       LoopKind kind) {
  const PrimExpr count = analyzer.simplify(extent);
  if (count.as_int().value_or(1) <= 0) return {};
  if (count.is_int(1)) return body(0);
  const PrimVar var = prim_var(name);
  analyzer.bind_range(var, 0, count);
  Body inner = body(var);
  return inner.empty() ? inner : Body{relaxc::loop(var, count, std::move(inner), kind)};
}

Body NestBuilder::loops(const Axes& axes, FunctionRef<Body(const Substitution&)> body, LoopKind kind) {
  Substitution values;
  const auto nest = [&](const auto& self, size_t depth) -> Body {
    if (depth == axes.size()) return body(values);
    return loop(
        axes[depth].var->text, axes[depth].extent,
        [&](const PrimExpr& index) -> Body {
          values[axes[depth].var] = index;
          return self(self, depth + 1);
        },
        kind);
  };
  return nest(nest, 0);
}

Body NestBuilder::vector_loop(const Axis& axis, int lanes, FunctionRef<Body(Vectorizer&)> body, LoopKind kind) {
  const PrimExpr whole = analyzer.simplify(floordiv(axis.extent, lanes));
  Body result = loop(
      axis.var->text, whole,
      [&](const PrimExpr& index) {
        Vectorizer vectorizer(analyzer, axis.var, index * lanes, lanes);
        return body(vectorizer);
      },
      kind);
  const PrimExpr rest = analyzer.simplify(axis.extent - whole * lanes);
  const PrimExpr has_rest = analyzer.simplify(logical_and(rest > 0, axis.extent > 0));
  if (has_rest.is_int(0)) return result;
  Vectorizer vectorizer(analyzer, axis.var, whole * lanes, lanes, rest);
  append(result, has_rest.is_int(1) ? body(vectorizer) : Body{if_stmt(has_rest, body(vectorizer))});
  return result;
}

Body NestBuilder::choose(const PrimExpr& condition, FunctionRef<Body()> if_true, FunctionRef<Body()> if_false) {
  const PrimExpr simple = analyzer.simplify(condition);
  if (simple->kind == PrimKind::kConst) return simple.is_int(0) ? if_false() : if_true();
  Body then_body = if_true();
  return {if_stmt(simple, std::move(then_body), if_false())};
}

Body NestBuilder::branches(const PrimExpr& expr, const PrimVar& var, FunctionRef<Body(const PrimExpr&)> body) {
  constexpr int kMaxBranches = 6;
  int branches = 0;
  const auto split = [&](const auto& self, const PrimExpr& rest) -> Body {
    const PrimExpr condition = branches < kMaxBranches ? uniform_condition(rest, var) : PrimExpr();
    if (!condition) return body(rest);
    ++branches;
    const auto side = [&](size_t operand) {
      return self(
          self, rewrite(rest, [&](const PrimExpr& e) {
            return e->kind == PrimKind::kIfThenElse && same_tree(e->operands[0], condition) ? e->operands[operand] : e;
          }));
    };
    return choose(condition, [&] { return side(1); }, [&] { return side(2); });
  };
  return split(split, expr);
}

Body NestBuilder::parallel_tiles(const Axes& axes, const PrimExprs& sizes,
                                 FunctionRef<Body(const std::vector<Tile>&)> body) {
  Body result;
  PrimExprs steps;
  PrimExprs counts;
  for (size_t i = 0; i < axes.size(); ++i) {
    steps.push_back(name(axes[i].var->text + "_tile", axes[i].extent.is_int(1) ? PrimExpr(1) : sizes[i], result));
    counts.push_back(name(axes[i].var->text + "_tiles", ceildiv(maximum(axes[i].extent, 0), steps[i]), result));
  }
  const auto task_body = [&](const PrimExpr& task) {
    Body inner;
    std::vector<Tile> tiles;
    for (const PrimExpr& position : unflatten(task, counts)) {
      const size_t i = tiles.size();
      const PrimExpr index = name(axes[i].var->text, position, inner);
      if (index.is_var() && index != task) analyzer.bind_range(index, 0, counts[i]);
      const PrimExpr first = analyzer.simplify(index * steps[i]);
      const bool is_whole = analyzer.can_prove_divisible(axes[i].extent, steps[i]);
      tiles.push_back(
          {first,
           is_whole ? steps[i] : name(axes[i].var->text + "_count", minimum(axes[i].extent - first, steps[i]), inner)});
    }
    return concatenated(inner, body(tiles));
  };
  return concatenated(result, loop("task", product(counts), task_body, LoopKind::kParallel));
}

PrimExpr NestBuilder::name(const std::string& hint, const PrimExpr& value, Body& body) {
  PrimExpr simple = analyzer.simplify(value);
  if (simple->operands.empty()) return simple;
  PrimVar var = prim_var(hint);
  analyzer.bind(var, simple);
  body.push_back(let_stmt(var, simple));
  return var;
}

PrimExpr NestBuilder::positive(const std::string& hint, const PrimExpr& value, Body& body) {
  PrimExpr simple = analyzer.simplify(maximum(value, 1));
  if (simple->operands.empty()) return simple;
  PrimVar var = prim_var(hint);
  analyzer.assume(var >= 1);
  body.push_back(let_stmt(var, simple));
  return var;
}

PrimExpr NestBuilder::at(const PrimExpr& expr, const Substitution& values) {
  return rewrite(expr, [&](const PrimExpr& node) {
    if (const PrimExpr* value = find_in(values, node)) return *value;
    return node->kind == PrimKind::kLoad ? load(node->buffer, analyzer.simplify(node->indices())) : node;
  });
}

Stage NestBuilder::at(const Stage& stage, const Substitution& values) {
  Stage result = map_exprs(stage, [&](const PrimExpr& expr) { return at(expr, values); });
  result.indices = analyzer.simplify(result.indices);
  return result;
}

Stmt NestBuilder::store_at(const Stage& stage, const Substitution& values) {
  return store(stage.output, analyzer.simplify(substitute(stage.indices, values)), at(stage.value, values));
}

Stage NestBuilder::restricted(const Stage& stage, const Axes& axes, const std::vector<Tile>& tiles) {
  Substitution values;
  Axes remaining;
  for (const Axis& axis : stage.axes) {
    const int position = index_of(vars_of(axes), axis.var);
    if (position < 0) {
      remaining.push_back(axis);
      continue;
    }
    const auto& [first, count] = tiles[position];
    values[axis.var] = first;
    if (count.is_int(1)) continue;
    const Axis& part = remaining.emplace_back(Axis{fresh_copy(axis.var), count});
    analyzer.bind_range(part.var, 0, count);
    values[axis.var] = first + part.var;
  }
  Stage result = at(stage, values);
  result.axes = std::move(remaining);
  return result;
}

Axis NestBuilder::fused(const Axes& axes, Substitution& values) {
  if (axes.size() == 1) return axes[0];
  PrimExprs extents = extents_of(axes);
  for (PrimExpr& extent : extents) extent = analyzer.simplify(maximum(extent, 0));
  Axis whole{prim_var(axes.empty() ? "unit" : axes[0].var->text), analyzer.simplify(product(extents))};
  analyzer.bind_range(whole.var, 0, whole.extent);
  const PrimExprs indices = unflatten(whole.var, extents);
  for (size_t i = 0; i < axes.size(); ++i) values[axes[i].var] = indices[i];
  return whole;
}

Stage NestBuilder::coalesced(Stage stage) {
  const auto coalesce = [&](const auto& axes_of) {
    for (size_t i = axes_of(stage).size(); i-- > 1;) {
      Substitution values;
      const Axis whole = fused({axes_of(stage)[i - 1], axes_of(stage)[i]}, values);
      Stage candidate = at(stage, values);
      if (count_divisions(candidate) > count_divisions(stage)) continue;
      Axes& axes = axes_of(candidate);
      axes[i - 1] = whole;
      axes.erase(axes.begin() + static_cast<ptrdiff_t>(i));
      stage = std::move(candidate);
    }
  };
  coalesce([](Stage& s) -> Axes& { return s.axes; });
  if (stage.reduction) coalesce([](Stage& s) -> Axes& { return s.reduction.value().axes; });
  return stage;
}

Stage NestBuilder::with_groups_split(Stage stage) {
  for (size_t i = stage.reduction ? stage.axes.size() : 0; i-- > 0;) {
    const Axis whole = stage.axes[i];
    int64_t size = 0;
    walk(work_of(stage), [&](const PrimExpr& e) {
      if (e->kind == PrimKind::kFloorDiv && e->operands[0] == whole.var) size = e->operands[1].as_int().value_or(0);
    });
    if (size <= 1 || !analyzer.can_prove_divisible(whole.extent, size)) continue;
    const Axes parts = {{prim_var("group"), analyzer.simplify(floordiv(whole.extent, size))},
                        {fresh_copy(whole.var), size}};
    for (const Axis& part : parts) analyzer.bind_range(part.var, 0, part.extent);
    stage = at(stage, {{whole.var, parts[0].var * size + parts[1].var}});
    stage.axes[i] = parts[1];
    stage.axes.insert(stage.axes.begin() + static_cast<ptrdiff_t>(i), parts[0]);
  }
  return stage;
}

bool NestBuilder::is_contiguous(const PrimExpr& expr, const PrimVar& var) {
  return !any_node(expr, [&](const PrimExpr& node) {
    if (node->kind != PrimKind::kLoad) return false;
    const std::optional<Analyzer::Linear> linear = analyzer.as_linear(node->operands[0], var);
    if (!linear) return true;
    const Interval stride = analyzer.bounds(linear->stride);
    return stride.min < 0 || stride.max > 1;
  });
}

}  // namespace relaxc
