#include "schedule/emit/nest_builder.h"

#include "arith/build.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// The outermost condition in `expr` that can be tested before `vars` have values.
PrimExpr uniform_condition(const PrimExpr& expr, const PrimExprs& vars) {
  const PrimExprs& parts = expr->operands;
  if (expr->kind == PrimKind::kIfThenElse) {
    if (is_speculable(parts[0]) && !uses_any(parts[0], vars)) return parts[0];
  }
  for (const PrimExpr& operand : parts) {
    if (PrimExpr found = uniform_condition(operand, vars)) return found;
  }
  return {};
}

}  // namespace

Body NestBuilder::loop(const std::string& name, const PrimExpr& extent, AtIndex body, LoopKind kind) {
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

Body NestBuilder::blocks(const Axis& axis, const PrimExpr& from, int size, bool overlaps, AtIndex whole, AtIndex rest,
                         LoopKind kind) {
  const std::string& hint = axis.var->text;
  const PrimExpr count = analyzer.simplify(axis.extent - from);
  if (!overlaps || analyzer.can_prove_divisible(count, size)) {
    const PrimExpr done = analyzer.simplify(floordiv(count, size));
    const Body bulk = loop(hint, done, [&](const PrimExpr& index) { return whole(from + index * size); }, kind);
    if (analyzer.can_prove_divisible(count, size)) return bulk;
    const PrimExpr end = analyzer.simplify(from + done * size);
    return concatenated(bulk, when(logical_and(end < axis.extent, count > 0), [&] { return rest(end); }));
  }
  const auto one_block = [&](const PrimExpr& index) {
    const PrimExpr start = analyzer.simplify(minimum(from + index * size, axis.extent - size));
    if (start.as_int()) return whole(start);
    const PrimVar first = prim_var(hint + "_first");
    analyzer.bind_range(first, 0, axis.extent - size + 1);
    return concatenated({let_stmt(first, start)}, whole(first));
  };
  return choose(
      axis.extent >= size, [&] { return loop(hint, ceildiv(count, size), one_block, kind); },
      [&] { return when(count > 0, [&] { return rest(from); }); });
}

Body NestBuilder::vector_loop(const Axis& axis, const PrimExpr& from, int lanes, Tail tail,
                              FunctionRef<Body(Vectorizer&)> body, LoopKind kind) {
  const auto whole = [&](const PrimExpr& first) {
    Vectorizer vectorizer(analyzer, axis.var, first, lanes);
    return body(vectorizer);
  };
  const auto rest = [&](const PrimExpr& first) {
    const PrimExpr left = analyzer.simplify(axis.extent - first);
    const int64_t narrow = tail == Tail::kMasked ? 0 : left.as_int().value_or(0);
    Vectorizer vectorizer = narrow > 0 ? Vectorizer(analyzer, axis.var, first, static_cast<int>(narrow))
                                       : Vectorizer(analyzer, axis.var, first, lanes, left);
    return body(vectorizer);
  };
  return blocks(axis, from, lanes, tail == Tail::kOverlapping, whole, rest, kind);
}

Body NestBuilder::choose(const PrimExpr& condition, FunctionRef<Body()> if_true, FunctionRef<Body()> if_false) {
  const PrimExpr simple = analyzer.simplify(condition);
  if (simple->kind == PrimKind::kConst) return simple.is_int(0) ? if_false() : if_true();
  Body then_body = if_true();
  return {if_stmt(simple, std::move(then_body), if_false())};
}

Body NestBuilder::when(const PrimExpr& condition, FunctionRef<Body()> body) {
  return choose(condition, body, [] { return Body(); });
}

Body NestBuilder::branches(const PrimExpr& expr, const PrimExprs& vars, int& splits,
                           FunctionRef<Body(const PrimExpr&)> body) {
  const PrimExpr condition = splits > 0 ? uniform_condition(expr, vars) : PrimExpr();
  if (!condition) return body(expr);
  --splits;
  const auto side = [&](bool holds) { return branches(assuming(expr, condition, holds), vars, splits, body); };
  return choose(condition, [&] { return side(true); }, [&] { return side(false); });
}

PrimExpr NestBuilder::name(const std::string& hint, const PrimExpr& value, Body& body) {
  PrimExpr simple = analyzer.simplify(value);
  if (simple->operands.empty()) return simple;
  PrimVar var = prim_var(hint);
  analyzer.bind(var, simple);
  body.push_back(let_stmt(var, simple));
  return var;
}

}  // namespace relaxc
